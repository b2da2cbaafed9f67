"""Drivers: the plugins that serve a source from where its records live."""

from msgspec import Struct


class Driver(Struct, frozen=True, kw_only=True):
    name: str
