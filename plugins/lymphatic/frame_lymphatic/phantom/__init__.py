"""A confocal stack of a lymphatic vessel, with its exact walls."""
