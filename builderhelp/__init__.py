"""BuilderHelp: a home builder's records and public parcel records behind one MCP URL."""

__version__ = "0.1.0"
