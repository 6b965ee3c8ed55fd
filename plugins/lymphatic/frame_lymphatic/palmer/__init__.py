"""The method of Palmer 2016, chapter 5."""
