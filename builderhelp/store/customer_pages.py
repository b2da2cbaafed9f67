"""Customers a page at a time, for a site that has more than one page can hold."""

from sqlalchemy import or_, select

from builderhelp.store import tables
from builderhelp.store.database import Database
from builderhelp.store.directory import CustomerRecord
from builderhelp.store.reading import link_of


async def find_customers(database: Database, text: str, after: str, limit: int) -> list[CustomerRecord]:
    """Those whose id, name or parcel id holds `text`, in order of id."""
    customers, links = tables.customers.c, tables.links.c
    query = select(tables.customers).where(customers.id > after).order_by(customers.id).limit(limit)
    if text:
        holders = select(links.customer).where(links.parcel.icontains(text, autoescape=True))
        named = (column.icontains(text, autoescape=True) for column in (customers.id, customers.name))
        query = query.where(or_(*named, customers.id.in_(holders)))
    async with database.reading() as connection:
        found = {id: CustomerRecord(id, name, []) for id, name in await connection.execute(query)}
        held = select(links.customer, links.parcel, links.since, links.until).where(links.customer.in_(found))
        for row in await connection.execute(held.order_by(links.parcel)):
            found[row.customer].links.append(link_of(row))
    return list(found.values())
