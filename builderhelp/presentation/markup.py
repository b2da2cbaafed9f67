"""The one set of templates, which escape every value, and their style sheet."""

from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from builderhelp.presentation.cells import MARKS
from builderhelp.presentation.chapters import PAGE_ROWS

if TYPE_CHECKING:
    import jinja2

FOLDER = Path(__file__).parent


@cache
def _templates(*folders: Path) -> "jinja2.Environment":
    import jinja2  # a server on stdio may never need it

    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader([*folders, FOLDER]),
        autoescape=True,
        auto_reload=False,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.globals.update(page_rows=PAGE_ROWS, marks=MARKS)
    return templates


def render(template: Path, **values: Any) -> str:
    """A template from any folder, which may import home.html and include home.css."""
    return _templates(template.parent).get_template(template.name).render(values)
