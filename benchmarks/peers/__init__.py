"""The same service on other MCP libraries, each as fast as that library allows."""
