"""Geometry on the ground, without I/O. Only `shapes` and `projection` load a library."""
