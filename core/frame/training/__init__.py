"""Training a pipeline on a data set, and comparing pipelines."""
