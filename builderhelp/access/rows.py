"""Which rows of a source a caller sees."""

from enum import StrEnum
from typing import Literal

from builderhelp.access.reach import Reach, Standing
from builderhelp.api.offers import Ownership

Owner = Ownership | Literal["staff"]

PUBLIC_RECORD_SCOPES = frozenset({"property:read", "permits:read"})


class Sight(StrEnum):
    """How much of a row shows."""

    NONE = "none"
    WHOLE = "whole"  # every field whose labels the role reads
    UNNAMED = "unnamed"  # the same, less whose row it is
    PASSED_ON = "passed on"  # less its personal and price fields too


RowVerdict = tuple[Sight, str]

_STAFF = (Sight.WHOLE, "the role reaches all customers")
_UNDECLARED = (Sight.NONE, "the source does not say whose rows these are, so they are for staff")
_OWN = (Sight.WHOLE, "the row bears a customer of the caller's")
_FORMER = (Sight.NONE, "a former owner sees only rows that bear their customer id")
_OF_PARCEL = (Sight.UNNAMED, "the row is about a parcel that the caller reaches")
_OF_PARCEL_AND_ANOTHER = (Sight.PASSED_ON, "the row is about the parcel, and names another customer")
_NO_CUSTOMER = (Sight.NONE, "a customer's row that names no customer is for staff")
_INHERITED = (Sight.PASSED_ON, "the row passes on from an earlier owner")
_ANOTHERS = (Sight.NONE, "the row is another customer's")


def owner_of_rows(declared: Ownership | None, scope: str, names_customer: bool) -> Owner:
    if declared is not None:
        return declared
    if names_customer:
        return "customer"
    return "parcel" if scope in PUBLIC_RECORD_SCOPES else "staff"


def judge_row(owner: Owner, customer: str | None, reach: Reach, standing: Standing) -> RowVerdict:
    """What shows of a row on a parcel in reach, and why."""
    if reach.everything:
        return _STAFF
    if owner == "staff":
        return _UNDECLARED
    if customer in reach.customers:
        return _OWN
    if not standing.current:
        return _FORMER
    if owner == "parcel":
        return _OF_PARCEL if customer is None else _OF_PARCEL_AND_ANOTHER
    if customer is None:
        return _NO_CUSTOMER
    if owner == "inherited" and customer in standing.predecessors:
        return _INHERITED
    return _ANOTHERS
