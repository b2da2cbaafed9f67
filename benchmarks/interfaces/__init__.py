"""Each interface that `wrk` does not drive, timed from one client, one request at a time."""
