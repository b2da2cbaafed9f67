"""Which columns say where a parcel is or what it is called, and the addresses that a row's cells make up."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Literal

from builderhelp.values.address_words import word_set
from builderhelp.values.columns import TableColumn, fold
from builderhelp.values.street_address import STATES, Address, address_in

Part = Literal[
    "address", "location", "number", "letter", "before", "street", "type", "after", "unit", "line", "town",
    "zip", "name",
]  # fmt: skip

_SITE = (
    "(?:situs|site|property|prop|parcel|par|job|project|proj|home|house|lot|location|loc|physical|phys|"
    "premises?|prem|service|work|permit|building|bldg|construction|install(?:ation)?|delivery|e?911|civic)"
)
_OF = rf"(?:{_SITE}|primary|main|full|complete|formatted|original|official|legal|std|standard|new|unit|the)*"
_ADDRESS = "(?:address|addres|adress|addr|adrs?|add)"
_STREET = "(?:street|str|st|road|rd)"
_NUMBER = "(?:number|numb|num|nbr|nmbr|no|nr)"
_WITHIN = rf"{_OF}{_ADDRESS}?{_STREET}?"
_DIRECTION = "(?:dir|direction(?:al)?)"
# The first that fits a whole heading, less its spaces and signs, says which part the column holds.
_PARTS: dict[Part, str] = {
    "name": rf"lot(?:{_NUMBER}|id)?|lot(?:and)?block|block(?:{_NUMBER}|lot)?|homesite{_NUMBER}?"
    rf"|(?:subdivision|subdiv|subd|community|neighborhood|development)(?:name)?|job(?:name|id|code|{_NUMBER})?"
    r"|(?:project|house)name",
    "line": rf"{_OF}{_STREET}?(?:{_ADDRESS}|{_STREET})(?:line|ln)?[23]",
    "unit": rf"{_OF}{_ADDRESS}?(?:unit|apt|apartment|suite)+(?:{_NUMBER}|id)?",
    "letter": rf"{_WITHIN}(?:{_NUMBER}(?:suffix|suf|sfx)|fraction|frac|half)",
    "number": rf"{_OF}(?:{_ADDRESS}|{_STREET}|house|hse|situs|civic)+{_NUMBER}|house|loc{_NUMBER}",
    "after": rf"{_WITHIN}(?:(?:post|suffix|suf){_DIRECTION}|{_DIRECTION}suffix|quadrant)",
    "before": rf"{_WITHIN}(?:(?:pre|prefix)?{_DIRECTION}|{_DIRECTION}prefix)|{_OF}{_STREET}prefix",
    "type": rf"{_OF}{_ADDRESS}?{_STREET}(?:(?:post)?type?|suffix|suf|sfx)|(?:situs|{_ADDRESS})suf(?:fix)?",
    "address": rf"{_OF}{_STREET}?{_ADDRESS}(?:{_OF}|line|ln|text|string)1?|situs1?|jobsite|premises"
    rf"|{_OF}{_SITE}(?:location|loc)|fullstreet",
    "street": rf"{_OF}{_ADDRESS}?(?:{_STREET}(?:name|nam|nme?)(?:full)?|street1?)"
    rf"|(?:{_SITE}|{_ADDRESS})+{_STREET}|st",
    "location": r"(?:location|loc)1?|site|property",
    "town": rf"{_OF}{_ADDRESS}?(?:city|town)(?:name|state(?:zip)?)?",
    "zip": rf"{_OF}{_ADDRESS}?(?:zip|postal|post)(?:code|5)?",
}
OF_A_STREET: tuple[Part, ...] = ("number", "letter", "before", "street", "type", "after")
_TRADE = "vendor|supplier|contr(?:actor)?(?!act|ol)|subcon|company|business|firm|installer|manufacturer|trade"
_ANOTHERS = (
    rf"{_TRADE}|mail|(?<![tdr])own|bill|remit|ship|forward|buyer|purchaser|seller|grant(?:or|ee)|taxpayer|"
    "customer|client|applicant|contact|tenant|borrower|lender|bank|agent|realtor|broker|attorney|architect|"
    "engineer|designer|inspector|builder|developer|office|title|escrow|insur|employer|warehouse|showroom|"
    "payee|careof|current|previous|prior|former|compar|hoa|manage|web|url"
)
_FREE_TEXT = word_set("note notes comment comments description desc memo remarks item subject")
_IN_A_ROOM = word_set(
    "room item product selection option finish color colour manufacturer brand model serial equipment "
    "appliance fixture material issue problem defect claim punch trade task"
)
_MEASURES = word_set("ea each sf lf sy cy ls hr hrs sq sqft ft lot day gal ton box pc pcs")


def is_address(cell: str) -> bool:
    """Whether it starts with a house number and a street."""
    address = address_in(cell) if cell.lstrip()[:1].isdigit() else None
    return address is not None and address.is_whole


@lru_cache(maxsize=1024)
def part_of(name: str) -> Part | None:
    """What a heading says that its column holds."""
    folded = fold(name)[:60]
    return next((part for part, pattern in _PARTS.items() if re.fullmatch(pattern, folded)), None)


def searched_fields(columns: Sequence[TableColumn], samples: Mapping[str, Sequence[str]]) -> list[str]:
    """Those that say where a parcel is or what it is called. One with no samples goes by its heading."""
    parts = {one.field: part for one in columns if (part := part_of(one.field) or part_of(one.title))}
    for field in _of_other_parties(columns, parts):
        del parts[field]
    is_placed = not {"address", "street"}.isdisjoint(parts.values())
    in_rooms = any(_IN_A_ROOM.intersection(one.field.split("_")) for one in columns)
    for column in columns:
        part, cells = parts.get(column.field), samples.get(column.field)
        if part == "location":
            by_heading = column.field.startswith("loc") and not (is_placed or in_rooms)
            if _share(map(is_address, cells)) > 0.3 if cells else by_heading:
                parts[column.field] = "address"
            else:
                del parts[column.field]
        elif part and cells and _belies(part, cells):
            del parts[column.field]
    if {"address", "street"}.isdisjoint(parts.values()):
        # Beside a column that is headed as the site's address, another is most likely someone else's.
        strangers = _of_other_parties(columns, dict.fromkeys(samples, "address"))
        for column in columns:
            is_free = not _FREE_TEXT.isdisjoint(column.field.split("_"))
            if is_free or _is_anothers(column) or column.field in strangers:
                continue
            if _share(map(is_address, samples.get(column.field, ()))) > 0.6:
                parts[column.field] = "address"
                break
    alone = ("name", "unit", "number") if {"address", "street"}.isdisjoint(parts.values()) else _PARTS
    return [one.field for one in columns if parts.get(one.field) in alone]


def _is_anothers(column: TableColumn) -> bool:
    return re.search(_ANOTHERS, fold(f"{column.field} {column.title}")) is not None


def _of_other_parties(columns: Sequence[TableColumn], parts: Mapping[str, Part]) -> list[str]:
    """A plain `Address` or `City` is whose the columns before it are."""
    names = [fold(column.field) for column in columns]
    of_the_site = {field for field in parts if re.match(_SITE, fold(field))}
    has_own = any(parts[field] in ("address", "street") for field in of_the_site)
    is_directory = any(re.search("phone|email", name) for name in names) and not any(
        re.search("permit|buyer|closing|plan", name) for name in names
    )
    found, follows_party = [], False
    for column, name in zip(columns, names, strict=True):
        if column.field in of_the_site or parts.get(column.field) == "name":
            follows_party = False
        elif _is_anothers(column):
            follows_party = (
                has_own
                or bool(re.search("addr|street|^mail", name) and "email" not in name)
                or (is_directory and (follows_party or re.search(_TRADE, name) is not None))
            )
        elif column.field in parts:
            is_own_street = parts[column.field] in ("address", "location", *OF_A_STREET)
            if (is_own_street and not (has_own or is_directory)) or parts[column.field] == "location":
                follows_party = False
            if follows_party:
                found.append(column.field)
    return found


def _share(verdicts: Iterable[bool]) -> float:
    counted = list(verdicts)
    return sum(counted) / len(counted) if counted else 0


def _belies(part: Part, cells: Sequence[str]) -> bool:
    """Whether the cells are not what the heading says: e-mail addresses, states, or units of measure."""
    if part == "unit":
        return _share(fold(cell) in _MEASURES for cell in cells) > 0.5
    if part == "before":
        return _share(fold(cell)[:1] in ("n", "s", "e", "w") for cell in cells) < 0.5
    if part in ("address", "street"):
        return _share("@" in cell or "://" in cell or fold(cell) in STATES for cell in cells) > 0.5
    return False


def cell_text(value: object) -> str:
    """A house number that was stored as 220.0 is 220."""
    text = str(value)
    whole, point, fraction = text.partition(".")
    return whole if point and whole.isdigit() and not fraction.strip("0") else text


def address_in_cell(field: str, text: str) -> Address | None:
    """Under a heading that promises no address, only one that ends as a street does."""
    address = address_in(text)
    return address if address and (address.is_whole or part_of(field) in ("address", "street")) else None


def addresses_of(row: Iterable[tuple[str, object]]) -> list[Address]:
    """From a row's searched cells, each with its field. An address may be in one cell or across several."""
    parts: dict[Part | None, str] = {}
    wholes: list[tuple[str, str]] = []
    for field, value in row:
        if value is not None and (text := cell_text(value).strip()):
            part = part_of(field)
            is_number = part == "street" and text.isdigit() and fold(field).endswith(("street", "st"))
            parts.setdefault("number" if is_number else part, text)  # a field's name drops the # of Street #
            if part in (None, "address", "location", "name", "line"):
                wholes.append((field, text))
    texts = [text for field, text in wholes if address_in_cell(field, text)]
    if "address" in parts and not texts:  # then it holds the number alone, or the street alone
        parts.setdefault("street" if "number" in parts else "number", parts["address"])
    if "street" in parts:
        if (
            "number" in parts
            and parts["street"].startswith(f"{parts['number']} ")
            and is_address(parts["street"])
        ):
            del parts["number"]  # the street's cell has it too
        texts.append(" ".join(parts[part] for part in OF_A_STREET if part in parts))
    after = [f"unit {parts['unit']}"] if parts.get("unit", "0") not in ("0", "-", "N/A") else []
    after += [text for part in ("line", "town", "zip") if (text := parts.get(part, "")) and text not in texts]
    return [address for text in texts if (address := address_in(", ".join([text, *after])))]
