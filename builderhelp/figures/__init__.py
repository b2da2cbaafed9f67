"""The operator's weekly figures, for `builderhelp report` and the dashboard alike."""
