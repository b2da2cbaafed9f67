"""One request, as a transport hands it to the protocol."""

from abc import ABC, abstractmethod
from collections.abc import Mapping

from msgspec import Struct

from builderhelp.engine.admission import Admission


class Exchange(ABC):
    __slots__ = ("admission", "headers", "now")

    admission: Admission
    headers: Mapping[bytes, bytes] | None  # None on a transport that has none
    now: float

    @property
    @abstractmethod
    def serves_older(self) -> bool:
        """Whether clients older than 2026-07-28 are served here today."""

    @abstractmethod
    async def send(self, message: bytes | None) -> None:
        """Sends a notification ahead of the reply, or with None a sign of life. Waits for a slow reader."""

    @abstractmethod
    def abandon(self) -> None:
        """Gives up on a reader that has stopped: nothing more is sent."""

    @abstractmethod
    async def readmit(self) -> Admission:
        """The caller as things now stand. Raises `NotAdmitted`."""


class Reply(Struct, gc=False):
    status: int
    body: bytes
    missing_scope: str | None = None
