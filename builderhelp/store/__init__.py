"""Tables, migrations and the change feed, on SQLite or PostgreSQL."""
