"""What a field's name says about its cells."""

from typing import Literal

Hint = Literal["money", "date", "identifier"]


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_MONEY = _words(
    "amount amt cost costs price prices fee fees total subtotal valuation margin markup profit budget "
    "allowance deposit balance payment retainage"
)
# Not "approved", "completed" or "installed": those head amounts too, and 45000 would become a day in 2023.
_DATE = _words("date dated datum dt issued finaled expires expiry expiration opened created modified updated")
_WORDY = _words("type method status description desc note notes name category terms comment comments")
_IDENTIFIER = _words("id zip zipcode postal postcode plz phone fax mobile serial sku apn pin fips geoid ssn")
_IDENTIFIER_AT_END = _words(
    "ids no nr num nbr number code key ref reference model lot block unit apt suite account acct parcel "
    "permit job book page tract objectid oid fid tel telephone"
)
_IDENTIFIER_SUFFIXES = ("number", "zip", "zipcode", "phone", "parcelid", "permitid", "permitno", "parcelno")


def hint_of(heading: str, field: str) -> Hint | None:
    words = [word.rstrip("0123456789") for word in field.split("_") if not word.isdigit()] or [field]
    last = words[-1]
    if last in _MONEY or (_MONEY.intersection(words) and {"per", "to"}.intersection(words)):
        return "money"  # cost per unit, cost to date
    if "per" not in words and (
        heading.endswith("#") or last in _IDENTIFIER_AT_END or last.endswith(_IDENTIFIER_SUFFIXES)
    ):
        return "identifier"
    happened = last in ("on", "at") and "".join(words[:-1]).endswith("ed")  # signed on, but not add on
    if happened or last in _DATE or last.endswith("date") or words[0] == "date":
        return "money" if _MONEY.intersection(words) and last in _DATE - {"date", "dt"} else "date"
    if _MONEY.intersection(words) and last not in _IDENTIFIER and last not in _WORDY:
        return "money"
    return "identifier" if _IDENTIFIER.intersection(words) else None
