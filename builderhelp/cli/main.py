"""The `builderhelp` command. It imports only the command that was asked for, and so starts quickly."""

import atexit
import gc
from importlib import import_module
from pathlib import Path
from typing import Any

import click

from builderhelp import __version__

_COMMANDS = Path(__file__).with_name("commands")


def _modules() -> dict[str, Path]:
    return {path.stem.rstrip("_"): path for path in sorted(_COMMANDS.glob("[a-z]*.py"))}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_modules())

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        path = _modules().get(cmd_name)
        return import_module(f"builderhelp.cli.commands.{path.stem}").command if path else None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        summaries = [
            (name, path.read_text(encoding="utf-8").partition("\n")[0].strip('"'))
            for name, path in _modules().items()
        ]
        with formatter.section("Commands"):
            formatter.write_dl(summaries)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except Exception as error:
            from builderhelp.cli.failures import explained

            raise explained(error) from None


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110}
)
@click.version_option(__version__)
@click.option(
    "--site", type=click.Path(path_type=Path), help="The site's folder. Else BUILDERHELP_SITE, else here."
)
@click.pass_context
def main(context: click.Context, site: Path | None) -> None:
    """A home builder's records and public parcel records behind one MCP URL."""
    atexit.register(gc.freeze)  # collecting the loaded modules at exit is a sixth of a short command's time
    context.obj = site
