"""Tables, migrations and the change feed, on SQLite or PostgreSQL."""

from builderhelp.engine.footprint import defer

defer("sqlalchemy.ext.asyncio", but_for="engine")  # the rest of it loads the whole ORM
