"""The network that finds a wall on unrolled strips."""
