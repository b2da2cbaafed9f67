"""Settings, sources, policies and plugins, read into one snapshot."""
