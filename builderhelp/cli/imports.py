"""`import`."""

import gc
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import click
from msgspec.structs import replace

from builderhelp.admin.operator import Operator
from builderhelp.admin.sources import import_source, undo_last_import
from builderhelp.cli.options import COLUMN_TYPES, column_pairs, operating
from builderhelp.cli.printing import json_option, note, print_json
from builderhelp.importer.options import AskToShow, ImportOptions, Progress, Undecided, quietly
from builderhelp.importer.report import ImportReport
from builderhelp.importer.summary import import_summary, undo_summary


def _columns(_: click.Context, __: click.Parameter, given: str | None) -> tuple[str, ...] | None:
    return tuple(filter(None, map(str.strip, given.split(",")))) if given else None


def _rules(_: click.Context, __: click.Parameter, given: tuple[str, ...]) -> tuple[str, ...] | None:
    return tuple(rule for rule in given if rule != "trim") if given else None


def _pairs(_: click.Context, option: click.Parameter, given: tuple[str, ...]) -> tuple[str, ...] | None:
    """An empty one clears those that the source has."""
    if not all(one.partition("=")[0] and "=" in one for one in given if one):
        raise click.BadParameter(f"write {option.metavar}.")
    return tuple(filter(None, given)) if given else None


@click.command("import")
@click.argument("files", metavar="FILE...", nargs=-1)
@click.option(
    "--template", metavar="NAME", help="What the file is, such as warranties. `source template` lists them."
)
@click.option(
    "--as", "name", metavar="NAME", help="The source: its tool is get_NAME. The template's name unless given."
)
@click.option(
    "--map",
    multiple=True,
    metavar="FIELD=COL",
    callback=_pairs,
    help="The column for a field of the template.",
)
@click.option(
    "--only", multiple=True, metavar="COL=VALUE[,VALUE]", callback=_pairs, help="Take just these rows."
)
@click.option(
    "--except",
    "except_",
    multiple=True,
    metavar="COL=VALUE[,VALUE]",
    callback=_pairs,
    help="Leave these out.",
)
@click.option("--jurisdiction", metavar="J", help="The county or city that issued the parcel ids.")
@click.option("--jurisdiction-column", metavar="COL", help="The column that names it instead.")
@click.option("--parcel", metavar="COL[,COL...]", callback=_columns, help="The columns of the parcel id.")
@click.option("--parcel-separator", metavar="TEXT", help="What stands between several ids in one cell.")
@click.option("--job", metavar="COL", help="The column of the job number, with a parcel's or without.")
@click.option(
    "--address",
    metavar="COL[,COL...]",
    callback=_columns,
    help="The columns of a home's address, for rows with no id.",
)
@click.option("--via", metavar="SOURCE[.FIELD]", help="--parcel holds the number of a record in this source.")
@click.option(
    "--id-rule",
    "id_rules",
    multiple=True,
    metavar="RULE",
    callback=_rules,
    help="drop-punctuation, upper, strip-zeros, pad:N or PATTERN=>TEMPLATE, in order; trim for none.",
)
@click.option("--customer", metavar="COL", help="The column that says whose each row is.")
@click.option("--rows", type=click.Choice(["parcel", "customer", "inherited"]), help="Who may see a row.")
@click.option("--scope", help="The scope that reads it. NAME:read, which only admin holds, unless given.")
@click.option("--section", metavar="NAME", help="The packet's section, if it is not the source's name.")
@click.option(
    "--label",
    "labels",
    multiple=True,
    metavar="COL=LABEL",
    callback=column_pairs,
    help="open, personal, price, cost, staff, or one of the site's.",
)
@click.option(
    "--public-record", is_flag=True, help="It is a government's: all but people's details are open."
)
@click.option(
    "--field", "fields", multiple=True, metavar="COL", help="Serve this column; at first, only these."
)
@click.option(
    "--type",
    "types",
    multiple=True,
    metavar="COL=TYPE",
    callback=column_pairs,
    help=f"{', '.join(COLUMN_TYPES)}.",
)
@click.option("--sheet", metavar="S", help="The workbook's sheet, or the GeoPackage's layer.")
@click.option("--member", metavar="NAME", help="The file within a zip.")
@click.option("--separator", metavar="CHAR", help="What stands between the cells of a line.")
@click.option("--headings", metavar="A,B,...", callback=_columns, help="For a file with no header.")
@click.option("--no-header", is_flag=True, default=None, help="Its columns are then column_1 and so on.")
@click.option("--overlay", is_flag=True, help="Its rows are polygons with no parcel id, such as flood zones.")
@click.option("--crs", metavar="EPSG:N", help="The projection of its coordinates, if it states none.")
@click.option("--latitude", metavar="COL", help="The column of each parcel's latitude, if not so headed.")
@click.option("--longitude", metavar="COL", help="And of its longitude.")
@click.option("--no-outlines/--outlines", default=None, help="Take the rows without their shapes; or with.")
@click.option("--dates", type=click.Choice(["month-first", "day-first"]), help="How to read 01/02/2024.")
@click.option(
    "--decimal", type=click.Choice(["point", "comma"]), help="The decimal mark, for 1.234 and 1,234."
)
@click.option("--newest-by", metavar="COL", help="The date that orders a parcel's rows.")
@click.option("--stale-after", metavar="TIME", help="When the rows are marked stale, as in 36h.")
@click.option("--dry-run", is_flag=True, help="Report, and change nothing.")
@click.option("--force", is_flag=True, help="Take a file that is empty, or looks damaged.")
@click.option("--allow-merges", is_flag=True, help="Let id rules merge ids that differ.")
@click.option("--undo", is_flag=True, help="Bring back what the source's last import replaced.")
@json_option
@operating
async def import_(operator: Operator, undo: bool, as_json: bool, **options: Any) -> None:
    """Import a file, several, a pattern or an https address as a source, replacing its rows.

    To import again, give only the file and --as: the rest is kept in sources/NAME.toml.
    """
    options["name"] = options["name"] or options["template"]
    if not options["name"]:
        raise click.UsageError("Say what the file is with --template, or name the source with --as.")
    if undo and options["dry_run"]:
        raise click.UsageError("--undo has no dry run.")
    if undo:
        undone = await undo_last_import(operator, options["name"])
        _show(undone, undo_summary(undone), as_json)
    elif not options["files"]:
        raise click.UsageError("Missing argument 'FILE'.")
    else:
        await operator.site()  # so that its warnings come before the progress bar
        can_ask = sys.stdin.isatty() and sys.stdout.isatty() and not (as_json or options["dry_run"])
        report = await _import(operator, ImportOptions(**options), can_ask)
        _show(report, import_summary(report), as_json)
        for warning in report.warnings:
            note(f"Warning: {warning}")


async def _import(operator: Operator, options: ImportOptions, can_ask: bool) -> ImportReport:
    try:
        with _progress_bar() as (progress, ask), without_collecting():
            return await import_source(operator, options, progress, ask if can_ask else None)
    except Undecided as question:
        if not can_ask:
            raise
        click.echo(f"These rows are summed. Say which of them count, by {question.column!r}.")
        counting = [value for value in question.values if click.confirm(f"Do {value!r} rows count?", None)]
        if not counting or any(one.startswith(f"{question.column}=") for one in options.only or ()):
            raise
        only = (*(options.only or ()), f"{question.column}={','.join(counting)}")
        return await _import(operator, replace(options, only=only), can_ask)


def _show(report: object, lines: Iterable[str], as_json: bool) -> None:
    if as_json:
        print_json(report)
        return
    for line in lines:
        click.echo(line if line.isprintable() else repr(line)[1:-1])


def _ask(columns: Mapping[str, Sequence[str]]) -> list[str]:
    click.echo("Nothing says whether these columns are for homeowners. Those you do not show are for staff.")
    shown = []
    for heading, cells in columns.items():
        examples = ", ".join(repr(cell[:40]) for cell in cells[:3]) or "empty"
        choices = click.Choice(["y", "yes", "n", "no", "none"], case_sensitive=False)
        question = f"Show {heading!r} ({examples})? [y/N, or none for all the rest]"
        answer = click.prompt(question, "n", type=choices, show_choices=False, show_default=False)
        if answer == "none":
            break
        shown += [heading] * answer.startswith("y")
    return shown


@contextmanager
def _progress_bar() -> Iterator[tuple[Progress, AskToShow]]:
    if not sys.stderr.isatty():
        yield quietly, _ask
        return
    from rich import console, progress

    with progress.Progress(console=console.Console(stderr=True), transient=True) as bar:
        task = bar.add_task("Reading", total=1)

        def ask(columns: Mapping[str, Sequence[str]]) -> list[str]:
            bar.stop()
            shown = _ask(columns)
            bar.start()
            return shown

        yield lambda stage, done: bar.update(task, description=stage, completed=done), ask


@contextmanager
def without_collecting() -> Iterator[None]:
    """Millions of short-lived rows would have the collector walk every loaded module again and again."""
    threshold = gc.get_threshold()
    gc.set_threshold(100_000, *threshold[1:])
    try:
        yield
    finally:
        gc.set_threshold(*threshold)
