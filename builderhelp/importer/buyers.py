"""Who a row of a customer list is about. A name is no id: two people may share it."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

from msgspec import Struct

from builderhelp.api.ids import is_placeholder
from builderhelp.store.records.customer_lists import StoredLink
from builderhelp.values.columns import fold

_LETTERS = re.compile(r"[^\W\d_]+")
_UNSOLD_WORDS = frozenset(
    _LETTERS.findall(
        """spec specs unsold available avail model inventory open vacant none no not yet for sale sold to be
        market showcase show qmi quick move in ready on hold reserved builder owned own stock sales office
        center trailer parking home homes house lot unit buyer customer client owner under construction
        contract pending future unassigned unreleased released presale pre tbd tba determined n a na closed"""
    )
)
_BEGINS_UNSOLD = re.compile(r"\W*(spec|unsold|available|model|inventory|qmi)(?![^\W\d_]|,)", re.IGNORECASE)
_FELL_THROUGH = re.compile(
    r"\b(cancel(l?ed|lation)|^cancel$|cxl|terminated|rescinded|void(ed)?|withdrawn|busted"
    r"|fell (through|out)|fall ?out)\b",
    re.IGNORECASE,
)
_FOR_SALE = re.compile(r"\b(unsold|not sold|available|for sale)\b", re.IGNORECASE)
_AND = re.compile(r"&|/|\+|\band\b")
_ASIDE = re.compile(r"\(.*?\)")
_NO_PART_OF_A_NAME = {"the", "mr", "mrs", "ms", "dr", "family", "residence"}
_OF_A_SALE = re.compile(
    r"\b(contract|sale|sales|buyer|deal|purchase|job|by|status|home|for|not)\b|[\W\d]", re.IGNORECASE
)
_COMPANY = re.compile(r"\b(l\.?l\.?[cp]|inc|corp(oration)?|l\.?p|ltd)\.?$", re.IGNORECASE)


def begins_unsold(cell: str) -> bool:
    return _BEGINS_UNSOLD.match(cell) is not None or _FELL_THROUGH.search(cell) is not None


def is_no_buyer(cell: str) -> bool:
    """What builders type on an unsold home. `A-102` and `Ann Hold` are buyers."""
    if is_placeholder(cell) or begins_unsold(cell):
        return True
    words = _LETTERS.findall(cell.lower())
    return _UNSOLD_WORDS.issuperset(words) and len("".join(words)) > 2 and not re.search(r"\d", cell)


def says_unsold(status: str) -> bool:
    """Not `Spec` or `Model`, which a home stays when it is sold, nor `Inspection cancelled`."""
    rest, found = re.subn(f"{_FELL_THROUGH.pattern}|{_FOR_SALE.pattern}", "", status, flags=re.IGNORECASE)
    others = _LETTERS.findall(_OF_A_SALE.sub(" ", rest).lower())
    return bool(found) and (_UNSOLD_WORDS - {"closed"}).union(["financing"]).issuperset(others)


def is_company(name: str) -> bool:
    return _COMPANY.search(name) is not None


def reads_as_name(cell: str, ids_are_expected: bool) -> bool:
    """`Ada Ames` always does, `C-1042` and `ames` never, and `Ames` where no id is expected."""
    if not _LETTERS.search(cell):
        return False
    if re.search(r"[^\W\d_]{2}[\s,&]+[^\W\d_]|[^\W\d_]\.?\s+[^\W\d_]{2}", cell):
        return True
    return not (ids_are_expected or cell.islower() or re.search(r"\d", cell))


def _people(name: str) -> list[frozenset[str]]:
    """The words of each one's name: `Ames, Jo & Sam` and `Jo and Sam Ames` are both Jo Ames and Sam Ames."""
    parts = [part for part in _AND.split(_ASIDE.sub("", name.casefold())) if _LETTERS.search(part)]
    words = [[word for word in _LETTERS.findall(part) if word not in _NO_PART_OF_A_NAME] for part in parts]
    surname = (words[0][:1] if "," in parts[0] else words[-1][-1:]) if parts else []
    return [frozenset(own + surname * (len(own) == 1)) for own in words if own]


def is_same_buyer(written: str, name: str) -> bool:
    """For a name on a home that `name` holds. A surname will do, but not an id or another's first name."""
    if re.search(r"\d", written + name):
        return fold(written) == fold(name)
    return any(
        one == other
        or (len(one) == 1 and one < other)
        or (min(len(one), len(other)) > 1 and _but_initials(one, other))
        for one in _people(written)
        for other in _people(name)
    )


def _but_initials(one: frozenset[str], other: frozenset[str]) -> bool:
    return (one < other or other < one) and all(len(word) == 1 for word in one ^ other)


def share_a_surname(names: Collection[str]) -> bool:
    last = [_LETTERS.findall(name.casefold().partition(",")[0])[-1:] for name in names]
    return all(last) and all(one == last[0] for one in last)


def is_another_name(one: str, other: str) -> bool:
    """A new spelling, a marriage or a second buyer keeps a word of the old name."""
    words = [
        {word for word in _LETTERS.findall(name.casefold()) if len(word) > 1} - {"and"}
        for name in (one, other)
    ]
    return all(words) and words[0].isdisjoint(words[1]) and fold(one) != fold(other)


class NamedRow(Struct, frozen=True):
    name: str
    homes: frozenset[str]  # the ids of its one home: its parcel's and its job's
    contacts: frozenset[str]


def customers_named(
    rows: Sequence[NamedRow], names: Mapping[str, str], links: Sequence[StoredLink], in_use: Collection[str]
) -> list[str | None]:
    """Each row's customer, or None where a namesake may be meant.

    A new customer's id is the name as written, so that other exports' rows that bear it are theirs. `names`
    are the site's customers, and `in_use` those who have a link or for whom someone acts.
    """
    holders: dict[tuple[str, str], str] = {}
    current: defaultdict[str, list[str]] = defaultdict(list)
    for one in sorted(links, key=lambda one: one.link.until is None):
        for home in filter(None, (one.link.parcel, one.job)):
            current[home] += [one.link.customer] * (one.link.until is None)
            for name in filter(None, (one.link.customer, names.get(one.link.customer))):
                holders[home, fold(name)] = one.link.customer
    for row in rows:  # a name that is respelled, or gains a spouse, is still its home's holder
        for held_by in (customer for home in row.homes for customer in current[home]):
            was = names.get(held_by) or held_by
            if is_same_buyer(row.name, was) and is_same_buyer(was, row.name):
                for home in row.homes:
                    holders.setdefault((home, fold(row.name)), held_by)
    taken = {fold(customer): customer for customer in in_use}

    namesakes: defaultdict[str, list[NamedRow]] = defaultdict(list)
    users: defaultdict[str, set[str]] = defaultdict(set)
    for row in rows:
        namesakes[fold(row.name)].append(row)
        for contact in row.contacts:
            users[contact].add(fold(row.name))

    found: dict[NamedRow, str | None] = {}
    for name, group in namesakes.items():
        # What shows two rows to be one buyer's. A number that several buyers have is the sales office's.
        signs = {
            row: [*sorted(row.homes), *(one for one in sorted(row.contacts) if len(users[one]) == 1)]
            for row in group
        }
        known = {sign: holders[sign, name] for row in group for sign in row.homes if (sign, name) in holders}
        for row in group:
            if holder := next((known[home] for home in sorted(row.homes) if home in known), None):
                known = dict.fromkeys(signs[row], holder) | known
        is_one = len(group) == 1 or bool(set.intersection(*map(set, signs.values())))
        for row in group:
            holder = next((known[sign] for sign in signs[row] if sign in known), None)
            if holder is None and is_company(row.name):
                holder = taken.get(name, group[0].name)
            elif holder is None and is_one and name not in taken:
                holder = group[0].name
            found[row] = holder
    return [found[row] for row in rows]
