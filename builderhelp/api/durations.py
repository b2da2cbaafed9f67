"""Lengths of time as people write them in settings and on the command line."""

import re

from builderhelp.api.errors import SiteError

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}
_DURATION = re.compile(r"(\d{1,9}(?:\.\d+)?) ?([smhd])")


def seconds(duration: str) -> float:
    """`"90s"`, `"5m"`, `"8h"` or `"30d"` in seconds."""
    match = _DURATION.fullmatch(duration.strip().lower())
    if match is None:
        raise SiteError(f'"{duration}" is not a length of time. Write a number and s, m, h or d, as in "8h".')
    return float(match[1]) * _SECONDS[match[2]]
