"""Cells that would make a phantom parcel: several ids in one, and words."""

import re
from collections.abc import Sequence

from builderhelp.api.ids import IdRules
from builderhelp.importer.report import Reason
from builderhelp.importer.site_ids import SiteIds
from builderhelp.values.survey import shapes_of

_SEPARATORS = re.compile(r"[,;|&]| and ")
_MAY_BE_SEVERAL = re.compile(r"(?<=\d) ?[ /] ?(?=\d)")  # if the site knows each part
_MOST_SPACED = 200  # of a batch; with more, that is how the county writes its ids
_NO_PARCEL = re.compile(
    r"(?=.*[^\W\d]{3})\D*|(?:common|hoa|open space|right.of.way|see|various|multiple|unassigned)\b.*",
    re.IGNORECASE,
)


def _oddity(written: str) -> Reason | None:
    """By its shape alone."""
    if _NO_PARCEL.fullmatch(written):
        return Reason.WORDS
    parts = _SEPARATORS.split(written)
    return Reason.SEVERAL_IDS if sum(any(map(str.isdigit, part)) for part in parts) > 1 else None


class OddIds:
    def __init__(self, site: SiteIds) -> None:
        self._site = site
        self._usual: set[Reason] | None = None  # as the first ids that hold any show

    def among(self, jurisdiction: str, rules: IdRules, ids: Sequence[str]) -> dict[str, Reason]:
        """Some counties do write ids with commas, or in letters."""
        if not any(_oddity(one) or _MAY_BE_SEVERAL.search(one) for one in set(shapes_of(ids))):
            return {}
        odd = {one: reason for one in set(ids) if (reason := _oddity(one))}
        spaced = [one for one in set(ids) - odd.keys() if _MAY_BE_SEVERAL.search(one)]
        spaced = spaced if len(spaced) <= _MOST_SPACED else []
        parts = {one: rules.each(_SEPARATORS.split(one)) for one in odd}
        parts |= {one: rules.each(_MAY_BE_SEVERAL.split(one)) for one in spaced}
        known = self._site.known(
            jurisdiction, [*rules.each(parts), *(part for own in parts.values() for part in own)]
        )
        odd |= {one: Reason.SEVERAL_IDS for one in spaced if known.issuperset(parts[one])}
        if self._usual is None and ids:
            reasons, distinct = list(odd.values()), len(set(ids))
            self._usual = {reason for reason in set(reasons) if reasons.count(reason) * 2 > distinct}
            is_uniform = distinct >= 5 and reasons.count(Reason.SEVERAL_IDS) * 10 > distinct * 9
            if not is_uniform or any(known.intersection(own) for own in parts.values() if len(own) > 1):
                self._usual.discard(Reason.SEVERAL_IDS)
        return {
            one: reason
            for one, reason in odd.items()
            if reason not in (self._usual or ()) and rules(one) not in known
        }
