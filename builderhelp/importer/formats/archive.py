"""A zip, with the table somewhere in it."""

import re
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from fnmatch import fnmatchcase
from pathlib import PurePosixPath
from typing import BinaryIO
from zipfile import ZipFile, ZipInfo

from msgspec.structs import replace

from builderhelp.api import SiteError
from builderhelp.importer.formats.header import Sought, filled, likeliest_header
from builderhelp.importer.formats.other_formats import NotATable, refuse_other_package
from builderhelp.importer.formats.table import Beside, Grid, GridRows, top_rows

MAX_UNZIPPED_BYTES = 4 << 30
MAX_GROWTH = 500  # a padded DBF grows a hundredfold
MAX_TABLES = 200
_SMALL_BYTES = 16 << 20  # harmless, however much it has grown
_LISTED = 12
_OF_A_WORKBOOK = re.compile(r"\[Content_Types\]\.xml|xl/.*|mimetype|content\.xml")
_LITTER = re.compile(r"(?:^|/)(?:__MACOSX/|\.(?!\.?/)|~\$|Thumbs\.db$|desktop\.ini$)|/$", re.IGNORECASE)
_NO_TABLE = re.compile(
    r".*\.(?:sh[px]|sb[nx]|prj|cpg|q(?:ix|pj|md|ml)|a(?:i[hn]|tx)|fb[nx]|lyrx?|[cm]dx|ndx|dbt|fpt|ini"
    r"|xml|html?|pdf|docx?|rtf|md|png|jpe?g|gif|tiff?)",
    re.IGNORECASE,
)
_ABOUT_THE_TABLE = re.compile(
    r"read[ _-]?me|layout|dictionary|metadata|licen[cs]e\b|disclaimer|schema|code[ _-]?book", re.IGNORECASE
)

Read = Callable[[BinaryIO, str, Beside, ExitStack], Grid]  # from a file and its name


def is_archive(file: BinaryIO) -> bool:
    """As against a workbook, which is a zip too."""
    with _unzipping(), ZipFile(file) as archive:
        names = archive.namelist()
    if not any(map(_OF_A_WORKBOOK.fullmatch, names)):
        return True
    refuse_other_package(names)
    return False


def read_archive(file: BinaryIO, sought: Sought, member: str | None, read: Read, stack: ExitStack) -> Grid:
    archive = stack.enter_context(ZipFile(file))
    files = [one for one in archive.infolist() if not _LITTER.search(_name(one))]
    tables = _named(files, member) if member else _possible_tables(files)
    _refuse_unreadable(tables)

    def grid_of(table: ZipInfo, keep: ExitStack) -> Grid:
        def unpacked(one: ZipInfo) -> BinaryIO:
            _refuse_unreadable([one])
            copy = keep.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
            with _unzipping(), archive.open(one) as packed:
                shutil.copyfileobj(packed, copy)
                copy.seek(0)
            return copy

        def beside(suffix: str) -> BinaryIO | None:
            return next(
                (unpacked(one) for one in files if _path(one) == _path(table).with_suffix(suffix)), None
            )

        return read(unpacked(table), _name(table), beside, keep)

    chosen = tables[0] if len(tables) == 1 else _choose(tables, sought, grid_of)
    with _within(chosen):
        grid = grid_of(chosen, stack)

    def batches() -> Iterator[GridRows]:
        with _within(chosen):
            yield from grid.batches

    others = [one for one in files if one is not chosen and not _NO_TABLE.fullmatch(_name(one))]
    note = f'Read "{_name(chosen)}" in the zip, and not {_listed(others)}; --member picks another.'
    return replace(grid, batches=batches(), notes=(note,) * bool(others and not member) + grid.notes)


def _name(member: ZipInfo) -> str:
    return member.filename.replace("\\", "/")


def _path(member: ZipInfo) -> PurePosixPath:
    return PurePosixPath(_name(member).lower().strip("/") or "unnamed")


def _listed(members: Sequence[ZipInfo]) -> str:
    names = ", ".join(f'"{_name(one)}"' for one in members[:_LISTED])
    return names + f" and {len(members) - _LISTED:,} more" * (len(members) > _LISTED)


def _named(files: Sequence[ZipInfo], member: str) -> list[ZipInfo]:
    """By its path, its name or a pattern, since a county may put the day in the name."""
    exact = re.sub(r"(?i)\.shp$", ".dbf", member.replace("\\", "/"))
    given = exact.lower()
    found = (
        [one for one in files if _name(one) == exact]
        or [one for one in files if given in (str(_path(one)), _path(one).name)]
        or [
            one
            for one in files
            if any(fnmatchcase(name, given) for name in (str(_path(one)), _path(one).name))
        ]
    )
    if len(found) != 1:
        fault = f'several files that fit "{member}"' if found else f'no file "{member}"'
        raise SiteError(f"it holds {fault}. Give --member one of: {_listed(found or files)}.")
    return found


def _possible_tables(files: Sequence[ZipInfo]) -> list[ZipInfo]:
    refuse_other_package([_name(one) for one in files])
    tables = [one for one in files if not _NO_TABLE.fullmatch(_name(one))]
    if not tables:
        held = f"no table, only {_listed(files)}" if files else "nothing"
        raise NotATable(f"it is a zip that holds {held}. Ask for the table as CSV, Excel or DBF.")
    # A layout lists the table's headings, and so would pass for it.
    return [one for one in tables if not _ABOUT_THE_TABLE.search(_path(one).name)] or tables


def _refuse_unreadable(tables: Sequence[ZipInfo]) -> None:
    """The sizes that a zip states are safe to trust, since no more than that is ever unpacked."""
    if any(one.flag_bits & 1 for one in tables):
        raise SiteError("it is a zip with a password. Unpack it first.")
    if any(one.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for one in tables):
        raise SiteError("it is a zip packed by Deflate64 or another rare method. Unpack it first.")
    size, packed = sum(one.file_size for one in tables), sum(one.compress_size for one in tables)
    advice = "Name the table with --member, or unpack it first." if len(tables) > 1 else "Unpack it first."
    if size > MAX_UNZIPPED_BYTES:
        raise SiteError(f"it unpacks to over {MAX_UNZIPPED_BYTES >> 30} GB. {advice}")
    if size > max(_SMALL_BYTES, packed * MAX_GROWTH):
        raise SiteError(f"it unpacks to over {MAX_GROWTH} times its size, as no table does. {advice}")
    if len(tables) > MAX_TABLES:
        raise SiteError(f"it holds over {MAX_TABLES} files that may be tables. {advice}")


def _choose(
    tables: Sequence[ZipInfo], sought: Sought, grid_of: Callable[[ZipInfo, ExitStack], Grid]
) -> ZipInfo:
    fits: dict[ZipInfo, tuple[bool, bool, bool]] = {}
    damaged, doubtful, refusals = [], [], []
    for table in tables:
        try:
            with ExitStack() as stack:
                rows = top_rows(grid_of(table, stack)).cells
        except NotATable as error:
            refusals.append(f'"{_name(table)}": {error}')
        except SiteError:
            damaged.append(table)  # it may be the one that is meant
        else:
            if not rows and _path(table).suffix not in ("", ".txt", ".log"):
                damaged.append(table)  # an export that failed must not give way to last year's
            has_wanted, likely = sought.fit(rows)
            has_columns = sum(filled(row) > 1 for row in rows) * 2 > sum(map(any, rows))
            if likeliest_header(rows, sought) != likeliest_header(rows, Sought()):
                doubtful.append(table)  # a list of the table's columns has their names below its own header
            fits[table] = has_wanted, has_wanted or likely > 0, has_wanted or has_columns
    best = max(fits.values(), default=None)
    fitting = [one for one in tables if one in damaged or (one in fits and fits[one] == best)]
    if refusals and not damaged and not any(best or ()):
        raise NotATable(f"it holds no table that can be read. {refusals[0]}")
    if len(fitting) == 1 and fitting[0] in doubtful:
        fitting += [one for one in fits if one not in fitting and any(fits[one])]
    if len(fitting) > 1:
        raise SiteError(f"it holds several tables. Give --member one of: {_listed(fitting)}.")
    return fitting[0]


@contextmanager
def _within(member: ZipInfo) -> Iterator[None]:
    try:
        yield
    except SiteError as error:
        raise SiteError(f'"{_name(member)}" in the zip: {error}') from None


@contextmanager
def _unzipping() -> Iterator[None]:
    try:
        yield
    except (zipfile.BadZipFile, zlib.error, EOFError, ValueError, NotImplementedError) as error:
        raise SiteError(
            f"it cannot be read as a workbook or a zip ({error}). It may be cut short: get it again."
        ) from None
    except OSError as error:
        raise SiteError(f"it cannot be unpacked in {tempfile.gettempdir()}: {error.strerror}.") from None
