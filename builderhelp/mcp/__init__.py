"""The wire: messages, validation, methods, listening and older clients. No I/O."""
