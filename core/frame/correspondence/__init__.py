"""Dense correspondence between meshes (Palmer 2016, chapter 3)."""
