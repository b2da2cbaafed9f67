import ast
import re
from pathlib import Path

import pytest

import builderhelp
from builderhelp.cli.customer import import_ as import_customers
from builderhelp.cli.imports import import_
from builderhelp.web.dashboard.wording import CONTROLS, for_a_page
from tests.web.dashboard.conftest import TERMINAL_WORDS

ROOT = Path(builderhelp.__file__).parent
ACTIONS = (
    "customer_lists customers filing grants invitations people refresh sales source_labels upload_process"
)
# The summary is for a terminal: a page lays the report out itself.
MODULES = [
    *(path for path in ROOT.glob("importer/**/*.py") if path.stem not in ("summary", "source_file")),
    *(path for path in ROOT.glob("values/*.py") if path.stem != "toml_file"),
    *(ROOT / f"admin/{name}.py" for name in ACTIONS.split()),
]


def sentences(node):
    if isinstance(node, ast.JoinedStr):
        yield "".join(part.value if isinstance(part, ast.Constant) else "x" for part in node.values)
    elif isinstance(node, ast.Constant):
        yield from [node.value] * (isinstance(node.value, str) and " " in node.value)
    elif not (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)):
        for child in ast.iter_child_nodes(node):
            yield from sentences(child)


def test_no_message_that_can_reach_a_page_names_an_option_or_a_command_there():
    messages = [text for path in MODULES for text in sentences(ast.parse(path.read_text()))]
    naming = [text for text in messages if TERMINAL_WORDS.search(text) and re.search("[a-z]{2} ", text)]
    assert len(naming) > 50
    assert [text for text in naming if TERMINAL_WORDS.search(said := for_a_page(text)) or not said] == []


def test_each_option_of_an_import_has_a_control():
    options = {
        option.opts[0].removeprefix("--")
        for command in (import_, import_customers)
        for option in command.params
    }
    assert options - CONTROLS.keys() == {
        "files",
        "site",
        "json",
        "dry-run",
        "undo",
        "forget",
        "section",
        "stale-after",
    }


@pytest.mark.parametrize(
    ("message", "said"),
    [
        ("If that is meant, add --force.", "If that is meant, tick “Take it anyway”."),
        ('Try --parcel "Lot No".', "Choose “Lot No” under “Parcel id column”."),
        (
            "Add --map end_date=COL; or --map end_date= to go without.",
            "Choose a column for “End date”; or “None” for “End date” to go without.",
        ),
        (
            "as in --only 'Order Status=Approved'; put",
            "as in “Approved” for “Order Status” under “Which rows count”; put",
        ),
        ("Add --dates day-first.", "Choose “day-first” under “Order of dates”."),
        ("It is down. Try `builderhelp source test roll ID`.", "It is down."),
        ('The cell "a--b" is odd.', 'The cell "a--b" is odd.'),
    ],
)
def test_advice_names_the_control_on_the_page(message, said):
    assert for_a_page(message) == said
