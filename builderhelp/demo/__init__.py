"""An invented builder, and a tour of what agents see of it."""
