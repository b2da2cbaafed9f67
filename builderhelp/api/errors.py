"""The failures that are meant to be read: by an operator, or by a caller's model."""

from collections.abc import Collection, Iterable
from difflib import get_close_matches


class SiteError(Exception):
    """A fault in a site's files or in a command. The message says what, where, and what to do."""


class ToolError(Exception):
    """A call that cannot succeed as made. The caller reads the message, so it says how to mend the call."""


class NotFound(ToolError):
    """Something that does not exist, or that the caller may not know exists: the two read the same."""


class Unavailable(ToolError):
    """A source that cannot answer now. The caller reads the reason, so it holds no secret or address."""


def suggest(given: str, known: Iterable[str]) -> str:
    """A sentence for an error message: the likely intended name, or else all of them."""
    names = sorted(known)
    if close := get_close_matches(given, names, n=1):
        return f'Did you mean "{close[0]}"?'
    return f"Use one of: {', '.join(names)}." if names else "There are none."


def require_known(kind: str, name: str | None, known: Collection[str]) -> None:
    """None stands for a name that was not given, and passes."""
    if name is not None and name not in known:
        raise SiteError(f'No {kind} "{name}". {suggest(name, known)}')
