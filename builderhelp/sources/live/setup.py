"""The keys of sources/NAME.toml that every live source has, and the line to its back end that they set up."""

from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from builderhelp.access.rows import PUBLIC_RECORD_SCOPES
from builderhelp.api.driver_http import BadSetting
from builderhelp.api.drivers import Driver, Reader, Setup
from builderhelp.api.errors import suggest
from builderhelp.api.ids import IdRules, field_name
from builderhelp.api.offers import OPEN
from builderhelp.api.settings import Secret, seconds
from builderhelp.sources.definition import SourceDefinition, SourceFile
from builderhelp.sources.live.backend import BackEnd, LiveContext
from builderhelp.sources.live.cells import Conventions
from builderhelp.sources.live.client import CachePolicy, LiveClient
from builderhelp.sources.live.http import SourceHttp
from builderhelp.sources.live.retry import show
from builderhelp.sources.live.shape import IdSpelling, LiveSpec
from builderhelp.values.dates import DateOrder
from builderhelp.values.numbers import DecimalMark

FRESH_FOR = "1m"


class LiveKeys(Struct, frozen=True, kw_only=True):
    full_ids: bool = False
    ask_as: list[str] | None = None
    newest_by: str | None = None
    dates: DateOrder | None = None
    decimal: DecimalMark = "point"
    timeout: str | None = None
    serve_stale_for: str = "0s"
    concurrency: Annotated[int, Meta(ge=1, le=256)] = 8
    allow_http: bool = False


def with_defaults(source: SourceFile, driver: Driver) -> SourceFile:
    """Fills in what the file leaves unsaid. A default about a field that is not served is dropped."""
    defaults = {"fresh_for": FRESH_FOR, **driver.defaults}
    keys = {**defaults, **source.file.data}
    served = set(map(field_name, keys.get("fields", ())))
    for key, table in defaults.items():
        if isinstance(table, dict):
            own = {name: value for name, value in table.items() if field_name(name) in served}
            keys[key] = own | source.file.data.get(key, {})
    shared = {key: value for key, value in keys.items() if key in SourceDefinition.__struct_fields__}
    return msgspec.structs.replace(source, definition=source.file.convert(shared, SourceDefinition))


def live_keys(source: SourceFile) -> LiveKeys:
    given = source.driver_keys
    return source.file.convert(
        {key: given[key] for key in LiveKeys.__struct_fields__ if key in given}, LiveKeys
    )


def _driver_settings(source: SourceFile, driver: Driver) -> Struct:
    own = {key: value for key, value in source.driver_keys.items() if key not in LiveKeys.__struct_fields__}
    others = (*SourceDefinition.__struct_fields__, *LiveKeys.__struct_fields__)
    return source.file.convert(own, driver.settings, other_keys=others)


def open_reader(
    source: SourceFile, driver: Driver, folder: Path, keys: IdSpelling
) -> tuple[Reader, SourceHttp]:
    """Does no I/O."""
    file = source.file
    settings = _driver_settings(source, driver)
    web = SourceHttp(live_keys(source).allow_http)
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
    )
    try:
        return driver.reader(settings, setup), web
    except BadSetting as error:
        raise file.error(web.scrubbed(str(error)), error.key) from None
    except Exception as error:
        fault = web.scrubbed(f"{type(error).__name__}: {error}")
        raise file.error(f"The driver failed to start: {fault}", "driver") from None


def open_client(source: SourceFile, driver: Driver, folder: Path, context: LiveContext) -> LiveClient:
    file, definition, live = source.file, source.definition, live_keys(source)
    # First, so that a misspelt key is named rather than what it leaves unset.
    _driver_settings(source, driver)
    keys = _keys(source, live)
    reader, web = open_reader(source, driver, folder, keys)

    def duration(key: str, text: str) -> float:
        with file.blame(key):
            return seconds(text)

    _check_fields(source, driver, live)
    types: dict[str, Any] = {field_name(column): kind for column, kind in definition.types.items()}
    spec = LiveSpec(
        keys=keys,
        fields=definition.fields,
        customer=definition.customer,
        owner_column=driver.owner_column,
        types={field: kind for field, kind in types.items() if kind != "unknown"},
        newest_by=live.newest_by,
        labelled={field_name(column) for column, label in definition.labels.items() if label != OPEN},
        conventions=Conventions(
            dates=live.dates,
            decimal=live.decimal,
            numbers_are_withheld=source.scope not in PUBLIC_RECORD_SCOPES,
        ),
        locate=lambda message, key, value: str(file.error(message, key, value)),
    )
    cache_policy = CachePolicy(
        fresh_for=duration("fresh_for", definition.fresh_for or FRESH_FOR),
        serve_stale_for=duration("serve_stale_for", live.serve_stale_for),
        concurrency=live.concurrency,
    )
    timeout = duration("timeout", live.timeout) if live.timeout else None
    return LiveClient(source.name, BackEnd(reader, web, spec, context, timeout), cache_policy, context)


def _keys(source: SourceFile, live: LiveKeys) -> IdSpelling:
    file, definition = source.file, source.definition
    if not definition.parcel:
        if not definition.customer:
            raise file.error('Say which column holds the parcel id: parcel = "COLUMN".', "driver")
        for key in ("jurisdiction", "full_ids", "id_rules", "ask_as"):
            if key in file.data:
                raise file.error(f'{key} is about parcel ids. Remove it, or add parcel = "COLUMN".', key)
        return IdSpelling(columns=(definition.customer,), is_customer=True)
    if definition.jurisdiction is None and not live.full_ids:
        raise file.error(
            'Neighbouring counties share parcel ids, so say whose these are: jurisdiction = "NAME". '
            "If the source holds JURISDICTION:ID, set full_ids = true.",
            "parcel",
        )
    if definition.id_rules and live.ask_as is None:
        raise file.error(
            "id_rules respell the ids that come back. Add ask_as, the rules that turn the site's spelling "
            "into the source's, or ask_as = [] if the source finds an id as the site spells it.",
            "id_rules",
        )
    with file.blame("id_rules"):
        id_rules = IdRules(definition.id_rules)
    with file.blame("ask_as"):
        ask_as = IdRules(live.ask_as or ())
    columns = (definition.parcel,) if isinstance(definition.parcel, str) else tuple(definition.parcel)
    return IdSpelling(columns=columns, full_ids=live.full_ids, id_rules=id_rules, ask_as=ask_as)


def _check_fields(source: SourceFile, driver: Driver, live: LiveKeys) -> None:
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
    if live.newest_by and field_name(live.newest_by) not in served:
        advice = suggest(live.newest_by, served.values())
        raise file.error(f'newest_by names "{live.newest_by}", which is not a field. {advice}', "newest_by")
    if definition.stale_after is not None:
        raise file.error("stale_after is for imports. See fresh_for and serve_stale_for.", "stale_after")
    if driver.owner_column and definition.rows is not None:
        raise file.error(f"The {driver.name} driver says whose each row is. Remove rows.", "rows")
