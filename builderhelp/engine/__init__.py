"""The catalog, running a tool, assembling a packet, and freshness."""
