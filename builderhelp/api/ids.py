"""Parcel ids, the rules that bring their spellings together, and field names."""

import re
from collections.abc import Callable, Iterable
from functools import partial

from builderhelp.api.errors import SiteError, suggest

JOB = "job"  # stands in for the jurisdiction of a job that has no parcel number yet
MAX_ID_LENGTH = 200
JURISDICTION = re.compile(r"[a-z][a-z0-9_-]{0,49}")

_PLACEHOLDER = re.compile(r"[\W0_]*|n/?a|tb[ad]|none|null|unknown|pending|#n/a|#ref!|#value!", re.IGNORECASE)
_PUNCTUATION = re.compile(r"[\W_]+")
_WORD_START = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_NAMED_RULES: dict[str, Callable[[str], str]] = {
    "trim": str.strip,
    "drop-punctuation": partial(_PUNCTUATION.sub, ""),
    "upper": str.upper,
    "strip-zeros": lambda text: text.lstrip("0"),
}


def field_name(column: str) -> str:
    """A column's name in snake_case: `SaleAmount` and `SALE AMOUNT` are both `sale_amount`."""
    return _PUNCTUATION.sub("_", _WORD_START.sub("_", column)).strip("_").lower()


def split_parcel_id(parcel_id: str) -> tuple[str | None, str]:
    """The jurisdiction, if the id names one, and the id within it."""
    prefix, colon, rest = parcel_id.partition(":")
    jurisdiction = prefix.strip().lower()
    if colon and JURISDICTION.fullmatch(jurisdiction):
        return jurisdiction, rest.strip()
    return None, parcel_id.strip()


def is_placeholder(local_id: str) -> bool:
    """Whether this is what people type where there is no id: nothing, `0`, `N/A`, `TBD`."""
    return _PLACEHOLDER.fullmatch(local_id.strip()) is not None


class IdRules:
    """Turns a source's spelling of an id into the one that the site joins on. With no rule it only trims.

    Besides the named rules, `pad:9` restores leading zeros, and `PATTERN=>TEMPLATE` rewrites an id
    that matches the pattern as a whole: `(\\d+)-(\\d+)=>{1:0>3}{2:0>4}`.
    """

    def __init__(self, rules: Iterable[str] = ()) -> None:
        self.rules = tuple(rules)
        self._steps = [_step(rule) for rule in self.rules]

    def __call__(self, local_id: str) -> str:
        local_id = local_id.strip()
        for step in self._steps:
            local_id = step(local_id)
        return local_id

    def each(self, local_ids: Iterable[str]) -> list[str]:
        """The same for many ids, more quickly."""
        for step in (str.strip, *self._steps):
            local_ids = map(step, local_ids)
        return list(local_ids)

    def __repr__(self) -> str:
        return f"IdRules({self.rules!r})"


def _step(rule: str) -> Callable[[str], str]:
    if rule in _NAMED_RULES:
        return _NAMED_RULES[rule]
    if padding := re.fullmatch(r"pad:(\d{1,2})", rule):
        width = int(padding[1])
        return lambda text: text.rjust(width, "0")
    if "=>" in rule:
        return _rewrite(*rule.rsplit("=>", 1))
    raise SiteError(f'No id rule "{rule}". {suggest(rule, [*_NAMED_RULES, "pad:N", "PATTERN=>TEMPLATE"])}')


def _rewrite(pattern_text: str, template: str) -> Callable[[str], str]:
    try:
        pattern = re.compile(pattern_text)
        template.format(*["0"] * (pattern.groups + 1))
    except (re.error, ValueError, LookupError, AttributeError) as error:
        raise SiteError(
            f'The id rule "{pattern_text}=>{template}" does not work: {error}. '
            "Write a regular expression, then a template that names its groups as {1}, {2:0>3}."
        ) from None

    def rewrite(text: str) -> str:
        match = pattern.fullmatch(text)
        return template.format(text, *match.groups("")) if match else text

    return rewrite
