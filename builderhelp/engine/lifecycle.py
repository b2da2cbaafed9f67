"""A tool's life: active, deprecated with a date and a replacement, removed."""

from datetime import date

from dateutil.relativedelta import relativedelta
from msgspec import Struct

from builderhelp.access.offers import Audience
from builderhelp.api.errors import SiteError
from builderhelp.api.offers import Deprecation

NOTICE_MONTHS = 12


class Notice(Struct, frozen=True):
    """Kept in the store, so that it outlasts the tool's plugin."""

    tool: str
    audience: Audience
    since: date
    removal: date
    replacement: str | None


def notice_for(tool: str, audience: Audience, deprecation: Deprecation, early_removal: bool) -> Notice:
    earliest = deprecation.since + relativedelta(months=NOTICE_MONTHS)
    removal = deprecation.removal or earliest
    if removal < earliest and not early_removal:
        raise SiteError(
            f"It would be removed on {removal}, less than {NOTICE_MONTHS} months after its notice. Move that "
            f"to {earliest} or later, or set early_removal = true under [tools.{tool}] in builderhelp.toml."
        )
    return Notice(tool, audience, deprecation.since, removal, deprecation.replacement)


def advice(notice: Notice) -> str:
    return f"Use {notice.replacement} instead." if notice.replacement else "It has no replacement."
