"""Whether a text tells an amount of money. A false alarm withholds one cell, so this errs that way."""

import re

_CURRENCY = r"[$€£¥₹]|\b(?:usd|cad|eur|gbp)"
_SPENDING = (
    r"costs?|quoted?|bids?|paid|pay|priced?|(?:back|up)?charged?|billed|invoiced|owe[ds]?|margin|mark-?up|"
    r"profit|net|fee|credit|allowance|budget|rebate|discount|total"
)
_LEADS_A_CODE = (
    r"lots?|units?|apt|suite|room|no|number|model|series|plan|size|type|code|job|permit|ticket|order|claim|item|"
    r"box|route|zip|ext|call|in|since|until|from|by|of|on|before|after|x"
)
_UNIT = r"sq|sf|s\.f|ft|feet|lf|btu|gal|gp[fm]|cfm|lb|lumen|watt|psi|ac|acre|hours?|hrs?|miles?|grain|tv|uhd"
_FIGURE = r"\d[\d,.]{0,20}+(?![/-]?\d)"
_AMOUNT = re.compile(
    rf"""(?:{_CURRENCY})\ ?[-(.]?\d
    | \b(?:{_SPENDING})\b(?:\W{{1,3}}(?:us|was|is|of|at|about|approx|around|only|them|him|her)\b){{0,3}}
        \W{{1,3}}{_FIGURE}
    | \b(?!(?:{_LEADS_A_CODE})\b)(?-i:[a-z][a-z0-9]{{1,20}}+)[:=]?\ [1-9]\d\d
        (?:\d{{1,4}}+(?![\w/-]|[.,:]\d|\ ?(?:{_UNIT}|series|rpm|(?-i:[A-Z]))) | (?=\Z|[.,;)](?!\d)))
    | (?<![\w./#-])[1-9]\d{{2,6}}\ (?:more|less|extra|over|under|off)\b
    | \d\ ?(?:[$€£¥₹]|(?:usd|cad|eur|gbp|dollars?|bucks|euros?|grand|net|ea|each)\b)
    | \d\ ?(?:/|per\ )\ ?(?:sf|sq|lf|ft|yd|hr|hour|unit|ea)
    | \d\ ?%\ (?:margin|mark-?up|profit)
    | (?<![\w./#-])(?:\d{{1,3}}(?:\.\d)?k|\d{{1,3}}(?:,\d{{3}}){{1,4}}(?:\.\d\d)?|[1-9]\d{{1,8}}\.\d\d)
        (?![\w/\"'-]|[.,]\d|\ ?(?:{_UNIT}|x|in\b|inch|seer))
    | ^[\[{{](?=\D*+\d).*[\]}}]\Z""",
    re.IGNORECASE | re.VERBOSE | re.DOTALL,
)
_has_digit = re.compile(r"\d").search
_is_figure = re.compile(r"[-(]?[1-9]\d{2,8}(?:\.\d+)?\)?").fullmatch


def tells_amount(text: str, among_codes: bool = False) -> bool:
    """As `$4.50/sf`, `sub quoted 1200` and `12k` do, and JSON with a digit. Which digits does not matter.

    So does `4200` alone, but for in a column of codes.
    """
    if _has_digit(text) is None:
        return False
    return _AMOUNT.search(text) is not None or (not among_codes and _is_figure(text) is not None)


def is_amount_cell(value: object, among_codes: bool) -> bool:
    """A number, a list or an object may be a cost, whatever it holds."""
    return tells_amount(value, among_codes) if isinstance(value, str) else not isinstance(value, bool)
