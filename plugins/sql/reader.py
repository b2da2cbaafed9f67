"""One table or view. Names come from the database's own catalog, and ids are bound: no SQL is ever text."""

import hashlib
from collections.abc import Mapping
from contextlib import aclosing
from typing import Any
from uuid import UUID

import sqlalchemy as sa
from sqlalchemy.types import TypeEngine

from builderhelp import MAX_ROWS, Column, Description, Kind, Match, Pages, Query, Reader, Rejected, Row, Setup

from .connecting import Database

_WIDEST_PADDING = 255
_KINDS: list[tuple[tuple[type, ...], Kind]] = [
    ((sa.Boolean,), "boolean"),
    ((sa.Integer, sa.Numeric, sa.Float), "number"),
    ((sa.Date, sa.DateTime), "date"),
    ((sa.String, sa.Uuid), "text"),
]


class Table(Reader):
    def __init__(self, database: Database, name: str, schema: str | None, setup: Setup) -> None:
        self._database = database
        self._name, self._schema = name, schema
        self._show = setup.show
        self._types: Mapping[str, TypeEngine[Any]] = {}
        self._primary_key: list[str] = []

    async def describe(self) -> Description:
        return await self._database.run(self._reflect)

    def _reflect(self, connection: sa.Connection) -> Description:
        catalog, name, schema = sa.inspect(connection), self._name, self._schema
        if not name or not catalog.has_table(name, schema):
            names = sorted([*catalog.get_table_names(schema), *catalog.get_view_names(schema)])
            fault = f'The database has no table "{name}".' if name else "No table is named."
            raise Rejected(f"{fault} Set table to one of: {', '.join(names[:100])}.")
        self._types = {column["name"]: column["type"] for column in catalog.get_columns(name, schema)}
        self._primary_key = catalog.get_pk_constraint(name, schema)["constrained_columns"]
        indexes = catalog.get_indexes(name, schema, include_auto_indexes=True)
        leading = {*self._primary_key[:1], *(index["column_names"][0] for index in indexes)}
        is_view = name in catalog.get_view_names(schema)
        columns = [
            Column(
                column,
                _kind(kind),
                indexed=None if is_view else column in leading,
                proposed=not isinstance(kind, sa.LargeBinary),
            )
            for column, kind in self._types.items()
        ]
        return Description(columns)

    async def rows(self, query: Query) -> Pages:
        names = [column.name for column in query.columns] or list(self._types)
        # Untyped, so that values come as they are stored: one odd date in SQLite spoils no other row.
        columns: list[sa.ColumnClause[Any]] = [
            sa.column(name) for name in dict.fromkeys([*names, *self._primary_key])
        ]
        statement = sa.select(*columns).select_from(sa.table(self._name, schema=self._schema))
        if not query.matches and not query.is_sample:
            async with aclosing(self._database.scan(statement, query.page_size)) as pages:
                async for page in pages:
                    yield page
            return
        conditions = [condition for match in query.matches if (condition := self._fits(match)) is not None]
        if len(conditions) < len(query.matches):
            return
        statement = statement.where(*conditions).order_by(*map(sa.column, self._primary_key))
        statement = statement.limit(query.page_size if query.is_sample else MAX_ROWS + 1)

        def read(connection: sa.Connection) -> list[Row]:
            return [dict(row) for row in connection.execute(statement).mappings()]

        self._show(lambda: _shown(statement, self._database.dialect))
        rows = await self._database.run(read)
        yield rows if self._primary_key else sorted(rows, key=_digest)

    def _fits(self, match: Match) -> sa.ColumnElement[bool] | None:
        """A condition that can use the column's index. None if the column cannot hold such an id."""
        column, kind = sa.column(match.column.name, sa.types.NullType()), self._types[match.column.name]
        text, number = match.text, match.number
        is_small = isinstance(number, int) and abs(number) < 2**63
        if self._database.dialect.name == "sqlite":
            # Any column may hold text or numbers, and padded text does not equal its trimmed self.
            padded = column.between(text, text + " " * _WIDEST_PADDING)
            return sa.or_(padded, column == number) if is_small and str(number) == text else padded
        if match.column.kind == "number":
            return (
                None
                if number is None
                else column == sa.literal(number, sa.BigInteger() if is_small else sa.Numeric())
            )
        if isinstance(kind, sa.Uuid):
            try:
                return column == sa.literal(UUID(text), sa.Uuid())
            except ValueError:
                return None
        if not isinstance(kind, sa.String) or isinstance(kind, sa.Enum):
            return sa.cast(column, sa.Text()) == text
        return column.in_([text, text.ljust(min(kind.length or 0, _WIDEST_PADDING))])

    async def close(self) -> None:
        await self._database.close()


def _digest(row: Row) -> bytes:
    """A stable order that, unlike one by the values, does not rank the rows by a hidden field."""
    return hashlib.blake2b(repr(list(row.values())).encode(), digest_size=8).digest()


def _kind(kind: TypeEngine[Any]) -> Kind:
    if "MONEY" in type(kind).__name__:
        return "number"
    return next((ours for theirs, ours in _KINDS if isinstance(kind, theirs)), "unknown")


def _shown(statement: sa.Select[Any], dialect: sa.Dialect) -> str:
    compiled = statement.compile(dialect=dialect, compile_kwargs={"render_postcompile": True})
    return " ".join(f"{compiled} {list(compiled.params.values())}".split())
