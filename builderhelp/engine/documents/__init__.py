"""A caller's documents: those that their rows list, and the passages in them that answer."""
