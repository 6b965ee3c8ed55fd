"""The procedural chest CT."""
