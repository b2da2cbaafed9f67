"""Where parcels are: their outlines, search by position, and overlays."""
