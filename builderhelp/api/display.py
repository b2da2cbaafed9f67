"""How a section is set out for a person: in the chat, in a browser and on paper."""

from collections.abc import Mapping, Sequence
from typing import Literal

from msgspec import Struct

Format = Literal["money", "percent", "number", "plain", "date", "bytes", "flag"]
ANY_VALUE = "*"


class Display(Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """It has no say in who sees what. A field that the reader's rows lack is passed over."""

    title: str | None = None
    source: str | None = None  # where the source's own title would mean nothing to a reader
    position: int | None = None  # among the sections, the lowest first
    lead: Sequence[str] = ()  # these come first, and stand for a row in the summary
    omit: Sequence[str] = ()  # those that only a program can use
    order: Sequence[str] = ()  # rows ascend by these
    headings: Mapping[str, str] = {}
    formats: Mapping[str, Format] = {}
    headline: bool = False  # whether the leading fields go under the home's address
    starts: str | None = None  # the first day on which a row is in force
    ends: str | None = None  # and the last
    # Either makes rows open items: those with one of these values, and those with none of these.
    open_when: Mapping[str, Sequence[str]] | None = None
    open_unless: Mapping[str, Sequence[str]] | None = None
