"""Whether a text tells an amount of money. A false alarm withholds one cell, so this errs that way."""

import re

_CURRENCY = r"[$€£¥₹]|\b(?:usd|cad|eur|gbp)"
_SPENDING = (
    r"costs?|quoted?|bids?|paid|pay|priced?|(?:back|up)?charged?|billed|invoiced|owe[ds]?|margin|mark-?up|"
    r"profit|net|fee|credit|allowance|budget|rebate|discount|total"
)
_UNIT = r"sq|sf|s\.f|ft|feet|lf|btu|gal|gp[fm]|cfm|lb|lumen|watt|psi|ac|acre|hours?|hrs?|miles?|grain|tv|uhd"
_FIGURE = r"\d[\d,.]{0,20}+(?![/-]?\d)"
_AMOUNT = re.compile(
    rf"""(?:{_CURRENCY})\ ?[-(.]?\d
    | \b(?:{_SPENDING})\b(?:\W{{1,3}}(?:us|was|is|of|at|about|approx|around|only|them|him|her)\b){{0,3}}
        \W{{1,3}}{_FIGURE}
    | \d\ ?(?:[$€£¥₹]|(?:usd|cad|eur|gbp|dollars?|bucks|euros?|grand|net|ea|each)\b)
    | \d\ ?(?:/|per\ )\ ?(?:sf|sq|lf|ft|yd|hr|hour|unit|ea)
    | \d\ ?%\ (?:margin|mark-?up|profit)
    | (?<![\w./#-])(?:\d{{1,3}}(?:\.\d)?k|\d{{1,3}}(?:,\d{{3}}){{1,4}}(?:\.\d\d)?|\d{{3,9}}\.\d\d)
        (?![\w/-]|[.,]\d|\ ?(?:{_UNIT}))
    | ^[\[{{](?=\D*+\d).*[\]}}]\Z""",
    re.IGNORECASE | re.VERBOSE | re.DOTALL,
)
_has_digit = re.compile(r"\d").search


def tells_amount(text: str) -> bool:
    """As `$4.50/sf`, `sub quoted 1200` and `12k` do, and JSON with a digit. Which digits does not matter."""
    return _has_digit(text) is not None and _AMOUNT.search(text) is not None


def is_amount_cell(value: object) -> bool:
    """A number, a list or an object may be a cost, whatever it holds."""
    return tells_amount(value) if isinstance(value, str) else not isinstance(value, bool)
