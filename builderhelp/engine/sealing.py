"""State that travels with the client: unreadable, tamper-proof, and of use to one caller alone."""

import base64
import hashlib
from typing import TypeVar

import msgspec
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESSIV

T = TypeVar("T")


class BrokenSeal(Exception):
    """Altered, or sealed for another purpose, caller or site."""


class Sealer:
    def __init__(self, site_secret: bytes) -> None:
        self._cipher = AESSIV(hashlib.sha512(b"builderhelp seal\0" + site_secret).digest())

    def seal(self, value: object, *bound_to: str) -> str:
        sealed = self._cipher.encrypt(msgspec.json.encode(value), [msgspec.json.encode(bound_to)])
        return base64.urlsafe_b64encode(sealed).rstrip(b"=").decode()

    def open(self, sealed: str, kind: type[T], *bound_to: str) -> T:
        try:
            data = base64.b64decode(sealed + "=" * (-len(sealed) % 4), altchars=b"-_", validate=True)
            return msgspec.json.decode(self._cipher.decrypt(data, [msgspec.json.encode(bound_to)]), type=kind)
        except (ValueError, InvalidTag):
            raise BrokenSeal from None
