"""Files that hold records: their owner's alone, and whole or not there."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from builderhelp.api.errors import SiteError


@contextmanager
def private_file(path: Path) -> Iterator[IO[bytes]]:
    """It takes the place of `path` once the block has ended and all of it is on disk."""
    if not path.parent.is_dir():
        raise SiteError(f"There is no folder {path.parent}. Make it, or name another file.")
    with tempfile.TemporaryDirectory(prefix=f".{path.name}.", dir=path.parent) as folder:
        draft = Path(folder, "draft")
        draft.touch(mode=0o600)
        with draft.open("wb") as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(path)
