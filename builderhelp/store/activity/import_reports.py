"""The report of each source's last import."""

from typing import TypeVar

import msgspec
from sqlalchemy import Column, Double, Table, Text, delete, select

from builderhelp.store import tables
from builderhelp.store.backends.database import Database

T = TypeVar("T")

import_reports = Table(
    "import_reports",
    tables.activity,
    Column("source", tables.Id, primary_key=True),
    Column("at", Double, nullable=False),
    Column("report", Text, nullable=False),
)


async def keep_report(database: Database, source: str, report: object, now: float) -> None:
    text = msgspec.json.encode(report).decode()
    async with database.writing() as connection:
        await connection.execute(database.upsert(import_reports, source=source, at=now, report=text))


async def read_report(database: Database, source: str, kind: type[T]) -> tuple[float, T] | None:
    """With its time. One in another version's shape counts as none."""
    async with database.reading() as connection:
        row = (await connection.execute(select(import_reports).filter_by(source=source))).first()
    try:
        return None if row is None else (row.at, msgspec.json.decode(row.report, type=kind))
    except msgspec.ValidationError:
        return None


async def forget_reports(database: Database, source: str | None = None) -> None:
    """One source's, or all."""
    every = delete(import_reports)
    async with database.writing() as connection:
        await connection.execute(every if source is None else every.filter_by(source=source))
