"""Backing a site up, and bringing it back."""
