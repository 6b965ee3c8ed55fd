"""What the segmentation offers, by name, so that listing it imports nothing."""

from frame import Entry

ENTRIES: list[Entry] = []
