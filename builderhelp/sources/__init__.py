"""Where a section's rows come from: the store, a back end, or a plugin's lookup."""
