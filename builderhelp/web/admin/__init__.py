"""The dashboard at /admin."""
