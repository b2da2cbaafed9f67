"""The one way to call out: what stands between a driver and a section."""
