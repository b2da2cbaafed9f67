"""`plugin`."""

from pathlib import Path
from string import Template

import click

from builderhelp.admin.operator import Operator
from builderhelp.api import API_VERSION, SiteError
from builderhelp.cli.options import operating
from builderhelp.cli.printing import json_option, print_json, print_table
from builderhelp.sources.definition import SOURCE_NAME

_SKELETON = Path(__file__).with_name("plugin_skeleton")

plugin_group = click.Group("plugin")


@plugin_group.command()
@click.argument("folder", metavar="NAME", type=click.Path(file_okay=False, path_type=Path))
def new(folder: Path) -> None:
    """Make an installable package, with a passing test, in the folder NAME."""
    name = folder.name.lower().replace("-", "_").removeprefix("builderhelp_")
    if not SOURCE_NAME.fullmatch(name):
        raise SiteError(
            f'"{folder.name}" cannot name a plugin. Start with a letter; use letters, digits and "_".'
        )
    if folder.exists() and any(folder.iterdir()):
        raise SiteError(f"{folder} is not empty. Choose another name.")
    module = f"builderhelp_{name}"
    words = {"name": name, "dashed": name.replace("_", "-"), "module": module, "api": API_VERSION}
    made = {"pyproject": "pyproject.toml", "module": f"{module}/__init__.py", "test": f"tests/test_{name}.py"}
    for template, path in made.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(Template((_SKELETON / f"{template}.txt").read_text()).substitute(words))
    click.echo(f"Made {folder}. Edit {made['module']} there, run `pytest`, then `pip install .`")
    click.echo("Its tests need BuilderHelp's `testing` extra.")


@plugin_group.command("list")
@json_option
@operating
async def list_(operator: Operator, as_json: bool) -> None:
    """List the plugins that this site loads, and what each gives it."""
    loaded = await operator.site()
    plugins = loaded.loader.assembly.plugins
    gifts = [
        {
            "tools": [tool.name for tool in plugin.tools],
            "resources": [resource.uri for resource in plugin.resources],
            "prompts": [prompt.name for prompt in plugin.prompts],
            "drivers": [driver.name for driver in plugin.drivers],
            "tables": [plugin.tables.name] if plugin.tables else [],
        }
        for plugin in plugins
    ]
    listed = [
        (plugin.code.name, plugin.code.origin, given) for plugin, given in zip(plugins, gifts, strict=True)
    ]
    if as_json:
        print_json([{"name": name, "origin": origin, **given} for name, origin, given in listed])
        return
    rows = [
        (name, origin, "; ".join(f"{kind}: {', '.join(names)}" for kind, names in given.items() if names))
        for name, origin, given in listed
    ]
    print_table(("Plugin", "Origin", "Gives"), rows)
