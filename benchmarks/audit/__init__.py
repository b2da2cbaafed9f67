"""The dashboard, `builderhelp audit` and `builderhelp report` on a long audit trail."""
