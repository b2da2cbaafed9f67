"""A `where` clause, run by a real SQL engine, so that a quoting mistake has its real effect."""

import re
import sqlite3
from decimal import Decimal


class BadWhere(Exception):
    pass


class Filter:
    def __init__(self, rows, columns, numbers):
        self._numbers = numbers
        self._database = sqlite3.connect(":memory:", check_same_thread=False)
        self._database.execute(f"CREATE TABLE t ({', '.join(f'[{column}]' for column in columns)})")
        cells = ([_storable(row.get(column)) for column in columns] for row in rows)
        self._database.executemany(f"INSERT INTO t VALUES ({', '.join('?' * len(columns))})", cells)

    def positions(self, where):
        # SQLite compares anything with anything. The services do not.
        for name, quote in re.findall(r"`?([a-zA-Z]\w*)`? = ('?)", re.sub(r"'(?:[^']|'')*'", "''", where)):
            if bool(quote) == (name in self._numbers):
                raise BadWhere(f"Type mismatch for {name}")
        try:
            return [number - 1 for (number,) in self._database.execute(f"SELECT rowid FROM t WHERE {where}")]
        except sqlite3.Error as error:
            raise BadWhere(str(error)) from None


def _storable(value):
    return (
        float(value)
        if isinstance(value, Decimal | float)
        else value
        if isinstance(value, int | None)
        else str(value)
    )
