"""Running a tool, a resource or a prompt."""
