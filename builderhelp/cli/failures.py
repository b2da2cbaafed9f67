"""Turns what a command raised into one clear message."""

import sys

import click

from builderhelp.api.errors import SiteError, ToolError


def explained(error: Exception) -> Exception:
    """The error itself if it is click's own, or a bug."""
    if isinstance(error, SiteError | ToolError):
        return click.ClickException(str(error))
    if isinstance(error, OSError) and not isinstance(error, BrokenPipeError):
        return click.ClickException(f"{error.filename}: {error.strerror}." if error.filename else f"{error}.")
    sql_errors = sys.modules.get("sqlalchemy.exc")
    if sql_errors is not None and isinstance(error, sql_errors.DBAPIError):
        return click.ClickException(f"The store failed: {error.orig}. The step under way was rolled back.")
    return error
