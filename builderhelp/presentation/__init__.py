"""A home as a person reads it. It is given rows that are already the reader's, and decides no access."""
