"""Checks a live source's definition, and opens the client that it describes. No I/O."""

from functools import partial
from pathlib import Path

import msgspec
from msgspec import Struct

from builderhelp.api import BadSetting, Description, Driver, Pages, Query, Reader, Rejected, Secret, Setup
from builderhelp.api.errors import suggest
from builderhelp.api.ids import IdRules, field_name
from builderhelp.engine.records import Records
from builderhelp.sources.definition import SourceDefinition, SourceFile, own_keys
from builderhelp.sources.live.backend import BackEnd, LiveContext
from builderhelp.sources.live.client import CachePolicy, LiveClient
from builderhelp.sources.live.files import is_buyer
from builderhelp.sources.live.http import SourceHttp
from builderhelp.sources.live.retry import show
from builderhelp.sources.live.shape import IdSpelling, LiveSpec
from builderhelp.values.toml_file import BrokenPart, is_unset_secret

FRESH_FOR = "1m"
OVERLAY_FRESH_FOR = "1h"  # a map changes a few times a year


def with_defaults(source: SourceFile, driver: Driver) -> SourceFile:
    """Fills in what the file leaves unsaid. A default about a field that is not served is dropped."""
    defaults = {"fresh_for": FRESH_FOR, **driver.defaults}
    if source.definition.overlay:
        defaults |= {"fresh_for": OVERLAY_FRESH_FOR, "rows": "parcel"}
    keys = {**defaults, **source.file.data}
    served = set(map(field_name, keys.get("fields", ())))
    for key, table in defaults.items():
        if isinstance(table, dict):
            own = {name: value for name, value in table.items() if field_name(name) in served}
            keys[key] = own | source.file.data.get(key, {})
    shared = {key: value for key, value in keys.items() if key in own_keys(driver.name)}
    return msgspec.structs.replace(source, definition=source.file.convert(shared, SourceDefinition))


def _driver_settings(source: SourceFile, driver: Driver, lazily: bool = False) -> Struct:
    others = own_keys(driver.name)
    return source.file.convert(source.driver_keys, driver.settings, other_keys=others, lazily=lazily)


def _names_unset_secret(value: object) -> bool:
    if isinstance(value, dict):
        return any(map(_names_unset_secret, value.values()))
    return is_unset_secret(value)


class _WithoutSecret(Reader):
    """Keeps the source's scope, section and copy in the site, for commands that never ask it."""

    def __init__(self, problem: BrokenPart) -> None:
        self._problem = problem

    async def describe(self) -> Description:
        raise Rejected(str(self._problem))

    def rows(self, query: Query) -> Pages:
        raise Rejected(str(self._problem))


def open_reader(
    source: SourceFile, driver: Driver, folder: Path, keys: IdSpelling, records: Records
) -> tuple[Reader, SourceHttp]:
    """Does no I/O."""
    file = source.file
    settings = _driver_settings(source, driver)
    web = SourceHttp(source.definition.allow_http)
    web.keep_secret([value for value in msgspec.structs.astuple(settings) if isinstance(value, Secret)])
    setup = Setup(
        name=source.name,
        section=source.section,
        scope=source.scope,
        full_ids=keys.full_ids,
        spell=keys.spell,
        folder=folder,
        http=web,
        show=lambda request: show(lambda: web.scrubbed(request())),
        is_buyer=partial(is_buyer, records),
    )
    try:
        return driver.reader(settings, setup), web
    except BadSetting as error:
        raise file.error(web.scrubbed(str(error)), error.key) from None
    except Exception as error:
        fault = web.scrubbed(f"{type(error).__name__}: {error}")
        raise file.error(f"The driver failed to start: {fault}", "driver") from None


def open_client(source: SourceFile, driver: Driver, folder: Path, context: LiveContext) -> LiveClient:
    # First, so that a misspelt key is named rather than what it leaves unset.
    _driver_settings(source, driver, lazily=True)
    keys = _without_ids(source, driver) if source.definition.overlay else _id_spelling(source)
    try:
        reader, web = open_reader(source, driver, folder, keys, context.records)
    except BrokenPart as problem:
        if context.needs_secrets or not _names_unset_secret(source.driver_keys):
            raise
        reader, web = _WithoutSecret(problem), SourceHttp(source.definition.allow_http)
    _check_fields(source, driver)
    policy = CachePolicy(
        fresh_for=source.seconds("fresh_for"),
        serve_stale_for=source.seconds("serve_stale_for"),
        concurrency=source.definition.concurrency,
    )
    spec = LiveSpec(source, keys, driver.owner_column)
    return LiveClient(
        source.name, BackEnd(reader, web, spec, context, source.seconds("timeout", 0)), policy, context
    )


def _without_ids(source: SourceFile, driver: Driver) -> IdSpelling:
    file = source.file
    if not driver.has_overlays:
        raise file.error(f"The {driver.name} driver has no overlays. Use `import --overlay`.", "overlay")
    for key in ("parcel", "customer", "full_ids", "id_rules", "ask_as"):
        if key in file.data:
            raise file.error(f"An overlay is joined by its polygons, and bears no id. Remove {key}.", key)
    return IdSpelling(columns=())


def _id_spelling(source: SourceFile) -> IdSpelling:
    file, definition = source.file, source.definition
    if not definition.parcel:
        if not definition.customer:
            raise file.error('Say which column holds the parcel id: parcel = "COLUMN".', "driver")
        for key in ("jurisdiction", "full_ids", "id_rules", "ask_as"):
            if key in file.data:
                raise file.error(f'{key} is about parcel ids. Remove it, or add parcel = "COLUMN".', key)
        return IdSpelling(columns=(definition.customer,), is_customer=True)
    if definition.jurisdiction is None and not definition.full_ids:
        raise file.error(
            'Neighbouring counties share parcel ids, so say whose these are: jurisdiction = "NAME". '
            "If the source holds JURISDICTION:ID, set full_ids = true.",
            "parcel",
        )
    if definition.id_rules and definition.ask_as is None:
        raise file.error(
            "id_rules respell the ids that come back. Add ask_as, the rules that turn the site's spelling "
            "into the source's, or ask_as = [] if the source finds an id as the site spells it.",
            "id_rules",
        )
    with file.blame("id_rules"):
        id_rules = IdRules(definition.id_rules)
    with file.blame("ask_as"):
        ask_as = IdRules(definition.ask_as or ())
    return IdSpelling(
        columns=tuple(definition.parcel_columns),
        full_ids=definition.full_ids,
        id_rules=id_rules,
        ask_as=ask_as,
    )


def _check_fields(source: SourceFile, driver: Driver) -> None:
    file, definition = source.file, source.definition
    if not definition.fields:
        raise file.error('List the columns to serve: fields = ["COLUMN", ...].', "fields")
    served: dict[str, str] = {}
    for column in definition.fields:
        field = field_name(column)
        if not field or served.setdefault(field, column) != column:
            raise file.error(
                f'"{column}" does not give a field name of its own. Leave it out.', "fields", column
            )
    if definition.newest_by and field_name(definition.newest_by) not in served:
        advice = suggest(definition.newest_by, served.values())
        raise file.error(
            f'newest_by names "{definition.newest_by}", which is not a field. {advice}', "newest_by"
        )
    if definition.stale_after is not None:
        raise file.error("stale_after is for imports. See fresh_for and serve_stale_for.", "stale_after")
    if driver.owner_column and definition.rows is not None:
        raise file.error(f"The {driver.name} driver says whose each row is. Remove rows.", "rows")
