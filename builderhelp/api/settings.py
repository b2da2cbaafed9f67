"""Values in settings: lengths of time, and secrets."""

import os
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


class Secret:
    """A setting written as `"env:NAME"`, whose value comes from the environment and never prints."""

    def __init__(self, reference: str) -> None:
        if not isinstance(reference, str) or not reference.startswith("env:"):
            raise ValueError('Secrets stay out of files: write "env:NAME" and set NAME in the environment')
        self.variable = reference.removeprefix("env:")
        if not os.environ.get(self.variable):
            raise ValueError(f"The environment variable {self.variable} is not set")
        self._value = os.environ[self.variable]

    def reveal(self) -> str:
        return self._value

    def __repr__(self) -> str:
        return f"Secret(env:{self.variable})"
