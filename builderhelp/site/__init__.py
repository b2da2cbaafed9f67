"""A site's settings, policies, sources and plugins, read into one snapshot, and again on each change."""
