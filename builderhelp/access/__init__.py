"""Pure decisions about who sees what. No I/O."""
