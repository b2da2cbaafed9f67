"""Documents: the files that a driver's rows stand for, and what a caller gets of them."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence

from msgspec import Struct

from builderhelp.api.results import Row


class Passage(Struct):
    name: str
    uri: str
    page: int
    text: str


class Unsearched(Struct, frozen=True):
    name: str
    reason: str


class Passages(Struct, omit_defaults=True):
    """Best first. What `unsearched` lists may hold an answer too."""

    passages: list[Passage]
    unsearched: list[Unsearched] | None = None


class Document(ABC):
    """A file that the caller's rows list. Its methods raise `NotFound` if it has gone since."""

    __slots__ = ()
    name: str
    uri: str

    @abstractmethod
    async def content(self) -> bytes:
        """Raises `ToolError` for a file that is too large to send."""

    @abstractmethod
    async def pages(self) -> list[str | None]:
        """The text of each, or None for a scan that is not read. Raises `ToolError` if there is no text."""


class Documents(Struct, frozen=True):
    found: Sequence[Document]
    outage: str | None = None  # why there may be more


class File(Struct, frozen=True):
    path: str  # the driver's own name for it, which ends as the file's name does
    size: int
    stamp: str | None  # changes whenever the bytes do. None while that cannot be promised.
    customer: str | None = None  # whose own it is, for exports and erasure


class SharedFolder(Struct, frozen=True):
    """Files for each parcel that has a row with this value in this field. With no section, for all."""

    path: str
    section: str = ""
    field: str = ""
    value: str = ""


class ParcelFolder(Struct, frozen=True):
    """With `buyer`, it is that id's only if `Setup.is_buyer` says so."""

    path: str
    id: str
    buyer: str = ""


class Files(ABC):
    """The files behind a reader's rows, each of which has a `name` and a `uri`.

    The methods may block, since they run in threads. They raise `SourceDown`.
    """

    max_bytes: int

    @abstractmethod
    def walk(self) -> Iterator[File]:
        """Every file, to be indexed."""

    @abstractmethod
    def find(self, parcel_id: str, uri: str) -> File | None:
        """The file of one of that parcel's rows as it is now, or None if it has gone."""

    @abstractmethod
    def read(self, file: File) -> bytes | None:
        """At most one byte over `max_bytes`, or None if it has gone."""

    def shared_folders(self) -> Sequence[SharedFolder]:
        return ()

    def shared_rows(self, parcel_id: str, folder: SharedFolder) -> list[Row]:
        """For a parcel that the core has found the folder to be for."""
        return []

    def is_bare(self) -> bool:
        """Whether there is not even a folder, as where a share is not mounted."""
        return False

    def parcel_folders(self) -> Iterator[ParcelFolder]:
        """For `check`: each parcel's folder, once for each way to read its name."""
        return iter(())

    def misfiled(self) -> Iterator[tuple[str, str]]:
        """For `check`: each path that no one is served, and what to do about it."""
        return iter(())


class Filing(Struct, frozen=True, kw_only=True):
    """Whom a file is for: one home; each home with this value in this field; or, with neither, every home."""

    home: str = ""
    buyer: str = ""  # the name on that home's folder, where it is a buyer's
    customer: str | None = None  # of that home, alone
    is_for_staff: bool = False
    section: str = ""
    field: str = ""
    value: str = ""


class WritableFiles(Files):
    """Those that the dashboard can add to and delete from."""

    def buyer_named(self, home: str) -> str:
        """The name on the folder that may be this parcel's, if that bears one."""
        return ""

    @abstractmethod
    def path_for(self, filing: Filing, name: str) -> str:
        """Its `home` is a full parcel id."""

    @abstractmethod
    def filing_of(self, file: File) -> Filing: ...

    @abstractmethod
    def write(self, path: str, body: bytes) -> None:
        """In one step, in place of any file that is there."""

    @abstractmethod
    def delete(self, path: str) -> None: ...
