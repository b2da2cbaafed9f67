"""The audit trail. Records are kept a batch to a row, which makes writing one nearly free."""

from collections.abc import AsyncGenerator, Callable, Collection, Sequence

import msgspec
from msgspec import Struct
from sqlalchemy import delete, insert, or_, select

from builderhelp.api.hooks import CallRecord
from builderhelp.store import tables
from builderhelp.store.database import Database

ALLOWED = "allowed"
DENIED = "denied"

_REFUSAL = "\t"  # among a batch's names if any call in it was not allowed
_MAX_NAMES = 200  # in one statement
_BATCHES_A_READ = 50
_decode = msgspec.json.Decoder(list[CallRecord]).decode


class AuditQuery(Struct, frozen=True, kw_only=True):
    parcel: str | None = None  # in its stored spelling
    # A refused call is recorded with the id as it was typed. This says whether such an id means `parcel`.
    means_parcel: Callable[[str], bool] | None = None
    customer: str | None = None
    customers_parcels: Collection[str] = ()  # a call on one of these is a call on `customer`
    subject: str | None = None
    decision: str | None = None
    since: float = 0.0

    def matches(self, record: CallRecord) -> bool:
        return (
            record.at >= self.since
            and self.subject in (None, record.subject)
            and self.decision in (None, record.decision)
            and (self.parcel is None or self._is_on_parcel(record))
            and (self.customer is None or self._is_on_customer(record))
        )

    def _is_on_parcel(self, record: CallRecord) -> bool:
        if self.parcel in record.parcels:
            return True
        means = self.means_parcel
        return record.decision != ALLOWED and means is not None and any(map(means, record.parcels))

    def _is_on_customer(self, record: CallRecord) -> bool:
        return self.customer in record.customers or any(p in self.customers_parcels for p in record.parcels)

    def names(self) -> list[list[str]]:
        """A batch can hold a match only if it has a name from each of these lists."""
        wanted = [[self.subject]] if self.subject is not None else []
        if self.parcel is not None:
            wanted.append([self.parcel, _REFUSAL])
        if self.customer is not None and len(self.customers_parcels) <= _MAX_NAMES:
            wanted.append([self.customer, *self.customers_parcels])
        if self.decision not in (None, ALLOWED):
            wanted.append([_REFUSAL])
        return wanted


def batch_row(records: Sequence[CallRecord]) -> dict[str, object]:
    names = set()
    for record in records:
        names.add(record.subject)
        names.update(record.parcels, record.customers)
        if record.decision != ALLOWED:
            names.add(_REFUSAL)
    moments = [record.at for record in records]
    return {
        "first_at": min(moments),
        "last_at": max(moments),
        "names": "\n".join(["", *names, ""]).replace("\0", ""),
        "records": msgspec.json.encode(records),
    }


async def append(database: Database, records: Sequence[CallRecord]) -> None:
    async with database.writing() as connection:
        await connection.execute(insert(tables.audit_batches), batch_row(records))


async def search(database: Database, query: AuditQuery) -> AsyncGenerator[CallRecord, None]:
    """Newest first."""
    table = tables.audit_batches
    batches = select(table.c.id, table.c.records).where(table.c.last_at >= query.since)
    for names in query.names():
        holds = (table.c.names.contains(f"\n{name}\n", autoescape=True) for name in names)
        batches = batches.where(or_(*holds))
    batches = batches.order_by(table.c.id.desc()).limit(_BATCHES_A_READ)
    older = batches
    while True:
        async with database.reading() as connection:
            rows = (await connection.execute(older)).all()
        for _, encoded in rows:
            for record in reversed(_decode(encoded)):
                if query.matches(record):
                    yield record
        if len(rows) < _BATCHES_A_READ:
            return
        older = batches.where(table.c.id < rows[-1].id)


async def forget_before(database: Database, moment: float) -> None:
    async with database.writing() as connection:
        await connection.execute(delete(tables.audit_batches).where(tables.audit_batches.c.last_at < moment))
