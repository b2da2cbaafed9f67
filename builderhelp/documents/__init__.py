"""A file's bytes into pages of text, and pages into the passages that answer. Nothing here knows a caller."""
