"""A site's TOML file, read into a struct, with errors that name the file and the line."""

import os
import re
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

import msgspec

from builderhelp.api import Secret
from builderhelp.api.errors import SiteError, suggest

T = TypeVar("T")


class BrokenPart(SiteError):
    """A fault that lies in one file or plugin, which the running server can then do without."""

    def __init__(self, part: str, message: str, line: int | None = None) -> None:
        super().__init__(f"{part}{f':{line}' if line else ''}: {message}")
        self.part = part


class LacksSecret(BrokenPart):
    """No fault for a command that does not use the part: cron seldom has the server's environment."""


def is_unset_secret(value: object) -> bool:
    return isinstance(value, str) and value.startswith("env:") and not os.environ.get(value[4:])


class _UnsetSecret(Secret):
    def __init__(self, reference: str) -> None:
        self.variable = reference.removeprefix("env:")

    def reveal(self) -> str:
        raise SiteError(f"The environment variable {self.variable} is not set.")


def _decode_secret(may_be_unset: bool, kind: type, value: Any) -> Any:
    if kind is Secret:
        return _UnsetSecret(value) if may_be_unset and is_unset_secret(value) else Secret(value)
    raise NotImplementedError


class TomlFile:
    def __init__(self, path: str, text: str) -> None:
        self.path = path
        self.text = text
        try:
            self.data = tomllib.loads(text)
        except (ValueError, RecursionError) as error:  # a number of thousands of digits is no TOMLDecodeError
            line = re.search(r"line (\d+)", str(error))
            raise BrokenPart(path, f"Not valid TOML: {error}.", (line and int(line[1])) or None) from None

    def error(self, message: str, *where: str) -> BrokenPart:
        """`where` is the keys, and perhaps the value, that lead to the fault."""
        uncommented = re.sub(r"(?m)^\s*?#.*$", lambda comment: "\n" * comment[0].count("\n"), self.text)
        found_at = None
        for word in where:
            pattern = re.compile(rf"(?<![\w:-]){re.escape(word)}(?![\w:-])")
            if match := pattern.search(uncommented, found_at or 0):
                found_at = match.start()
        line = 1 if found_at is None else uncommented.count("\n", 0, found_at) + 1
        return BrokenPart(self.path, message, line)

    @contextmanager
    def blame(self, *where: str) -> Iterator[None]:
        """Gives any `SiteError` inside the place of these keys."""
        try:
            yield
        except BrokenPart:
            raise
        except SiteError as error:
            raise self.error(str(error), *where) from None

    def convert(
        self, value: Any, kind: type[T], *where: str, other_keys: tuple[str, ...] = (), lazily: bool = False
    ) -> T:
        """`value`, found under the keys in `where`, as `kind`. An unknown key is an error.

        So is a secret that is not set; or `lazily`, not until it is revealed.
        """
        if isinstance(value, Mapping) and issubclass(kind, msgspec.Struct):
            known = kind.__struct_encode_fields__
            for key in value:
                if key not in known:
                    raise self.error(
                        f'Unknown key "{key}". {suggest(key, (*known, *other_keys))}', *where, key
                    )
        try:
            return msgspec.convert(value, kind, dec_hook=partial(_decode_secret, lazily))
        except msgspec.ValidationError as error:
            message, _, path = str(error).partition(" - at ")
            keys = re.findall(r"\.([\w-]+)", path) + re.findall(r"unknown field `(.+?)`", message)
            named = ".".join((*where, *keys))
            raise self.error(f"{named}: {message}." if named else f"{message}.", *where, *keys) from None


@contextmanager
def blaming(name: str) -> Iterator[None]:
    """Puts a file's name before any fault that is found in it."""
    try:
        yield
    except BrokenPart:
        raise
    except SiteError as error:
        error.args = (f"{name}: {error}",)  # in place, so that a question stays one
        raise
