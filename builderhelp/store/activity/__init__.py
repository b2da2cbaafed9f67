"""What has happened: the audit trail, counters, running workers and uploads."""
