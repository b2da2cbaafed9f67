"""What all of a site's feeds share."""

from collections.abc import Callable
from datetime import UTC, tzinfo

from msgspec import Struct

from builderhelp.engine.records import Records
from builderhelp.engine.trail import Trail


class Surroundings(Struct, kw_only=True):
    """The last two follow the site's settings."""

    records: Records
    trail: Trail
    clock: Callable[[], float]
    timeout: float = 5.0
    zone: tzinfo = UTC
