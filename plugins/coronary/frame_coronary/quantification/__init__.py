"""From a lumen to centrelines, bifurcations, lesions and flow."""
