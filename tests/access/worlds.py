"""Random worlds for the model, and real sites made from them through the importer and the store."""

import csv
import json
from datetime import UTC, datetime, timedelta

from builderhelp.access.reach import Grant, Link
from builderhelp.store.records import directory
from tests.access.model import Source, World

NOW = datetime(2027, 3, 10, 12, tzinfo=UTC)
SCOPES = ["property:read", "permits:read", "finance:read", "warranty:read"]
LABELS = ["personal", "price", "cost", "legal"]
CUSTOMERS = ["cust-a", "cust-b", "cust-c", "cust-d"]
PARCELS = ["east:101", "east:102", "east:103", "west:101", "west:104"]
SUBJECTS = ["ann", "bob", "cyd"]

# It ignores the id and the caller, and leaves all the filtering to the core.
LOOKUP = """
from typing import Annotated
import msgspec
from builderhelp import Parcel, hookimpl, label, lookup

class Row(msgspec.Struct, kw_only=True):
    parcel_id: str
    {fields}

@lookup(scope={scope!r}, section={name!r}, rows={whose!r}, only_for={only_for!r})
async def get_{name}(parcel: Parcel) -> list[Row]:
    '''Every row.'''
    return msgspec.convert({rows!r}, list[Row])

@hookimpl
def builderhelp_tools():
    return [get_{name}]
"""


def some(chance, things, share):
    return [thing for thing in things if chance.random() < share]


def word(chance):
    """Found nowhere else, and not near enough to another for a search to take it for a typo."""
    return "zq" + "".join(chance.choices("bcdfghjklmnprstvw", k=12))


def random_world(chance):
    today = NOW.date()
    days = [None, None, *(today + timedelta(days) for days in (-300, -30, -1, 0, 1))]
    links = []
    for parcel in PARCELS:
        for customer in some(chance, CUSTOMERS, 0.45):
            since, until = chance.choice(days), chance.choice([None, *days])
            links.append((customer, parcel, *(sorted([since, until]) if since and until else (since, until))))
    targets = [(customer, None) for customer in CUSTOMERS] + [(None, parcel) for parcel in PARCELS]
    return World(
        today=today,
        roles={
            f"role{number}": (reach, some(chance, SCOPES, 0.8), some(chance, LABELS, 0.55))
            for number, reach in enumerate(["all", "own", "own", "granted", "granted"])
        },
        names={customer: word(chance) for customer in CUSTOMERS},
        links=links,
        grants=[
            (who, *target, chance.random() < 0.6) for who in SUBJECTS for target in some(chance, targets, 0.2)
        ],
        suppressed=some(chance, PARCELS, 0.25),
        sources=[
            random_source(chance, "first", whose="inherited"),
            random_source(chance, "second", is_long=True),
            random_source(chance, "third"),
            random_source(chance, "computed", is_lookup=True),
            random_source(chance, "account", whose="customer", keyed_on="customer"),
            hanging_source(chance),
        ],
    )


def random_source(chance, name, whose=None, keyed_on="parcel", is_long=False, is_lookup=False):
    whose = whose or chance.choice([None, None, "parcel", "parcel", "customer", "inherited"])
    names_buyer = whose in ("customer", "inherited") or chance.random() < 0.4
    rows = []
    for parcel in PARCELS if keyed_on == "parcel" else [None]:
        count = 40 if is_long and parcel == PARCELS[0] else chance.randint(2, 6)
        for index in range(count):
            note = word(chance) + " filler" * (300 if count == 40 else 0)
            row = {"note": note, "address": word(chance), "amount": chance.randrange(10**8, 10**9)}
            # The first row names one, since a customer column with no customer in it is taken for a slip.
            buyer = chance.choice(CUSTOMERS + [None] * bool(parcel and index)) if names_buyer else None
            rows.append(row | ({"parcel": parcel} if parcel else {}) | ({"buyer": buyer} if buyer else {}))
    return Source(
        name=name,
        scope=chance.choice(SCOPES),
        rows=rows,
        whose=whose,
        names_buyer=names_buyer,
        labels={
            field: chance.choice([*LABELS, "open"])
            for field in some(chance, ["note", "address", "amount"], 0.6)
        },
        only_for=some(chance, CUSTOMERS, 0.5) if chance.random() < 0.3 else None,
        keyed_on=keyed_on,
        is_lookup=is_lookup,
        names_fields=chance.random() < 0.5,
        is_public_record=not is_lookup and chance.random() < 0.2,
    )


def hanging_source(chance):
    """Rows of three imports. Each job has one buyer at the first, and perhaps another from the second."""
    source = random_source(chance, "invoices", whose=chance.choice(["customer", "inherited"]))
    source.hangs_off, source.buyers = True, {}
    for row in source.rows:
        is_first = row["parcel"] not in source.buyers
        first, later = source.buyers.setdefault(row["parcel"], chance.choices(CUSTOMERS, k=2))
        row["job"], row["since"] = f"J{row['parcel'][-1]}", 0 if is_first else chance.randrange(3)
        # One that comes with the change of buyer may be either's.
        row["buyer"] = [first, first if first == later else None, later][row["since"]]
    return source


def write_site(site, world):
    roles = "".join(
        f'[roles.{name}]\nreach = "{reach}"\nscopes = {json.dumps(scopes)}\nlabels = {json.dumps(labels)}\n'
        for name, (reach, scopes, labels) in world.roles.items()
    )
    site.write("policies/random.toml", f'[labels]\nlegal = "For counsel"\n{roles}')
    settings = ""
    for source in world.sources:
        if source.is_lookup:
            site.write(f"plugins/{source.name}.py", _lookup(source))
            continue
        _import(site, source)
        if source.only_for is not None:
            settings += f"[tools.get_{source.name}]\ncustomers = {json.dumps(source.only_for)}\n"
    site.write("builderhelp.toml", settings)


def _lookup(source):
    kinds = {"note": "str", "address": "str", "amount": "int"}
    fields = [
        f"{name}: Annotated[{kind}, label({source.labels[name]!r})]"
        if name in source.labels
        else f"{name}: {kind}"
        for name, kind in kinds.items()
    ] + ["customer_id: str | None = None"] * source.names_buyer
    renamed = {"parcel": "parcel_id", "buyer": "customer_id"}
    rows = [{renamed.get(key, key): value for key, value in row.items()} for row in source.rows]
    return LOOKUP.format(**{**vars(source), "fields": "\n    ".join(fields), "rows": rows})


def _import(site, source):
    """More than once: a label must not loosen, nor a row change hands, when a file comes again."""
    served = ["note", "address", "amount"]
    served += ["job"] if source.hangs_off else ["buyer"] * source.names_buyer
    options = ["--scope", source.scope, "--type=amount=number"] + ["--customer=buyer"] * ("buyer" in served)
    options += [f"--field={field}" for field in served if source.names_fields]
    options += [f"--label={field}={label}" for field, label in source.labels.items()]
    options += [f"--rows={source.whose}"] * bool(source.whose) + ["--public-record"] * source.is_public_record
    if not source.hangs_off:
        ids = ["county", "pin"] * (source.keyed_on == "parcel")
        options += ["--parcel=pin", "--jurisdiction-column=county"] * bool(ids)
        for given in (options, []):
            _import_rows(site, source.name, source.rows, [*ids, *served], given)
        return
    for night in range(3):
        jobs = [
            {"parcel": parcel, "job": f"J{parcel[-1]}", "buyer": buyers[night > 0]}
            for parcel, buyers in source.buyers.items()
        ]
        keys = ["--parcel=pin", "--jurisdiction-column=county", "--customer=buyer"]
        _import_rows(site, "jobs", jobs, ["county", "pin", "job", "buyer"], keys)
        for county in ("east", "west"):
            rows = [row for row in source.rows if row["since"] <= night and row["parcel"].startswith(county)]
            given = [] if night else [*options, "--parcel=job", "--via=jobs.job"]
            _import_rows(site, source.name, rows, served, [f"--jurisdiction={county}", *given])


def _import_rows(site, name, rows, columns, options):
    with (file := site.folder.parent / f"{name}.csv").open("w", newline="") as stream:
        writer = csv.DictWriter(stream, columns, extrasaction="ignore")
        writer.writeheader()
        for row in rows:
            county, _, pin = row.get("parcel", "").partition(":")
            writer.writerow({**row, "county": county, "pin": pin})
    site.run("import", file, "--as", name, *options)


async def fill_directory(database, world):
    await directory.link(database, [Link(*link) for link in world.links], world.names)
    now = NOW.timestamp()
    lives = [None, now + 1]
    grants = [
        Grant(subject, customer, parcel, lives[number % 2] if is_live else now)
        for number, (subject, customer, parcel, is_live) in enumerate(world.grants)
    ]
    await directory.add_grants(database, grants)
    for parcel in world.suppressed:
        await directory.set_suppressed(database, parcel, True)
