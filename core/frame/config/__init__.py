"""Pipelines as data: reading them, changing them with --set, and checking them."""
