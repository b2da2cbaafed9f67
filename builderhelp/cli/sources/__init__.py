"""The work behind the `source` commands."""
