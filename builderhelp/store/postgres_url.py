"""Checks a database URL before a driver sees it, since a driver's own complaint may quote the password."""

from importlib.util import find_spec
from urllib.parse import urlsplit

from builderhelp.api.errors import SiteError


def checked_place(url: str) -> str:
    """The host, port and database, which are safe to print."""
    try:
        parts = urlsplit(url)
        _ = parts.port
    except ValueError:
        parts = None
    # An unescaped character in a password moves the rest of it into the host, the path or the query.
    if (
        parts is None
        or not url.startswith(("postgresql://", "postgres://"))
        or url.count("@") != min(1, parts.netloc.count("@"))
    ):
        raise SiteError(
            "The database URL is malformed. Write database_url as "
            "postgresql://USER:PASSWORD@HOST:PORT/DATABASE, with any @ / ? # [ ] in the password "
            "percent-encoded. For SQLite, leave it unset."
        )
    if find_spec("asyncpg") is None:
        raise SiteError("PostgreSQL needs a driver. Install it: pip install 'builderhelp[postgres]'")
    return parts.netloc.rpartition("@")[2] + parts.path
