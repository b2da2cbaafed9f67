"""Files as people save them, read into columns of tidy text."""
