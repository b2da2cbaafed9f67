"""What people write in cells, headings and site files, read alike wherever it comes from."""
