"""One module a command. The first line of each is its summary in the help."""
