"""Passwords: argon2id, off the event loop, and only so many at once."""

import asyncio
import secrets
import threading
import unicodedata
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from builderhelp.api import SiteError
from builderhelp.store.auth.throttles import Throttled

T = TypeVar("T")

MIN_LENGTH, MAX_LENGTH = 12, 256
MIN_DISTINCT = 5
MAX_WAITING = 64

_hashers = ThreadPoolExecutor(2, "passwords")  # each hash takes 64 MiB
_places = threading.BoundedSemaphore(MAX_WAITING)


def normalized(typed: str) -> str:
    """Keyboards spell accented letters in more ways than one.

    Ordering accents takes quadratic time, so text far longer than any name or password is cut first.
    """
    return unicodedata.normalize("NFKC", typed[: 4 * MAX_LENGTH])


def require_strong(password: str, name: str) -> None:
    if not MIN_LENGTH <= len(password) <= MAX_LENGTH:
        raise SiteError(f"Use {MIN_LENGTH} to {MAX_LENGTH} characters. A few unrelated words work well.")
    if len(set(password)) < MIN_DISTINCT or password.casefold() in name:
        raise SiteError("That password is too easy to guess. A few unrelated words work well.")


async def hash_password(password: str) -> str:
    return await _in_turn(_hash, password)


async def password_matches(password_hash: str | None, password: str) -> bool:
    """Takes as long without a hash, so that timing does not tell who has an account."""
    return await _in_turn(_matches, password, password_hash)


async def _in_turn(work: Callable[..., T], password: str, *others: object) -> T:
    if not _places.acquire(blocking=False):
        raise Throttled(5)
    try:
        spelled = normalized(password)
        return await asyncio.get_running_loop().run_in_executor(_hashers, work, spelled, *others)
    finally:
        _places.release()


def _hash(password: str) -> str:
    from argon2 import PasswordHasher

    return PasswordHasher().hash(password)


def _matches(password: str, password_hash: str | None) -> bool:
    from argon2 import PasswordHasher
    from argon2.exceptions import VerificationError

    if password_hash is None:
        _hash(secrets.token_hex())
        return False
    try:
        return PasswordHasher().verify(password_hash, password)
    except VerificationError:
        return False
