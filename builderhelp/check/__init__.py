"""What `builderhelp check` verifies, and what it finds. Nothing here writes to the site."""

from msgspec import Struct


class Finding(Struct, frozen=True):
    message: str  # the place, the fault and the next step
    is_warning: bool = False


def warning(message: str) -> Finding:
    return Finding(message, is_warning=True)
