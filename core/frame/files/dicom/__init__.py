"""Reading DICOM as hospitals export it. `reading` gives an image, and `description` lists what there is."""
