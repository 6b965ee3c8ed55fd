"""Lymphatic vessels in confocal stacks: both walls, diameters and thickness."""
