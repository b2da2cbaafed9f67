"""Tests a plugin's claim that a resource is the same for every caller."""

import hashlib
import re

from cachetools import LRUCache
from msgspec import Struct

from builderhelp.access.reach import Reach
from builderhelp.api import Caller

_MAX_WATCHED = 10_000
_MIN_IDENTIFIER = 3  # anything shorter turns up in unrelated text


class _Sighting(Struct):
    digest: bytes
    subject: str
    until: float
    confirmed: bool = False


class Contaminated(Exception):
    """The claim is false. The message names no caller."""


def _holds(body: bytes, name: str) -> bool:
    """As a word of its own, in JSON text: the customer "200" is not in "12000"."""
    word = name.encode()
    return word in body and bool(re.search(rb"(?:\W|\\[nrt])%b\W" % re.escape(word), body))


class ContaminationGuard:
    def __init__(self) -> None:
        self._seen: LRUCache[str, _Sighting] = LRUCache(_MAX_WATCHED)

    def is_confirmed(
        self, uri: str, body: bytes, caller: Caller, reach: Reach, now: float, until: float
    ) -> bool:
        """Whether two callers have now had these very bytes. Until they have, no cache may share them."""
        identifiers = (caller.subject, *reach.customers, *reach.parcels)
        named = (name for name in identifiers if len(name) >= _MIN_IDENTIFIER and _holds(body, name))
        # The body repeats the URI, and what the URI says is part of a cache's key.
        if any(not _holds(f" {uri} ".encode(), name) for name in named):
            raise Contaminated("it holds a caller's identifier")
        digest = hashlib.blake2b(body).digest()
        seen = self._seen.get(uri)
        if seen is not None and seen.digest == digest:
            seen.confirmed = seen.confirmed or seen.subject != caller.subject
            return seen.confirmed
        if seen is not None and now < seen.until and seen.subject != caller.subject:
            raise Contaminated("it differed between callers")
        self._seen[uri] = _Sighting(digest, caller.subject, until)
        return False

    def forget(self, uri: str | None = None) -> None:
        """For when a resource has changed for everyone."""
        if uri is None:
            self._seen.clear()
        else:
            self._seen.pop(uri, None)
