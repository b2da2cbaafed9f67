"""A spreadsheet of people to invite."""

from collections import defaultdict
from pathlib import Path

from builderhelp.api import SiteError
from builderhelp.importer.formats.files import open_grid
from builderhelp.importer.formats.table import read_table
from builderhelp.oauth.accounts import user_name
from builderhelp.values.toml_file import blaming


def read_people_list(file: Path, usual_role: str | None) -> dict[tuple[str, str], list[str]]:
    """The customers of each person and role."""
    customers: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
    with blaming(str(file)), open_grid(file, ["email"]) as grid:
        table = read_table(grid, ["email"])
        headings = [column.field for column in table.columns]
        if "email" not in headings:
            raise SiteError(f'it has no column "email", only {", ".join(headings)}.')
        for batch in table.batches:
            for line, *cells in zip(batch.lines, *batch.columns, strict=True):
                row = dict(zip(headings, cells, strict=True))
                role = row.get("role") or usual_role
                if not (role and row["email"]) or line in batch.overlong:
                    raise SiteError(f"row {line} needs an email, a role or --role, and no cell to spare.")
                customers[user_name(row["email"]), role] += filter(None, [row.get("customer")])
    return customers
