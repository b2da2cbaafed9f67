"""The demo's documents: PDFs filed once for many homes, and a few notes for each. All are invented."""

from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path

from builderhelp.demo.homes import CUSTOMERS, HOMES, Home
from builderhelp.demo.pdf import pdf_of

_INVENTED = "This document is invented, for BuilderHelp's demo."
_FILED_ONCE = {
    "Home warranty": "_all",
    "Furnace manual": "_by/equipment.model/NF-960",
    "Water heater manual": "_by/equipment.model/EW-50G",
    "Association rules": "_by/job.community/Heron Meadows",
}


def _notes(home: Home) -> Iterator[tuple[str, str]]:
    yield "shared/Plans", f"The {home.plan} plan: two floors, a basement and a two-car garage."
    yield "shared/Survey", f"Lot {home.lot}, {home.community}. A 10 ft drainage easement runs along the rear."
    yield "Bid comparison", "For staff alone: three framing bids, of which the lowest was taken."
    if home.customer:
        agreement = f"{CUSTOMERS[home.customer]} buys lot {home.lot}, {home.community}."
        yield f"customers/{home.customer}/Purchase agreement", agreement


def _documents() -> Iterator[tuple[str, bytes]]:
    for name, folder in _FILED_ONCE.items():
        text = (files(__package__) / "papers" / f"{name.lower().replace(' ', '_')}.md").read_text("utf-8")
        yield f"{folder}/{name}.pdf", pdf_of(text.split("# ")[1:], _INVENTED)  # each heading begins a page
    for home in HOMES:
        for name, text in _notes(home):
            title = name.rpartition("/")[2]
            yield f"job/{home.job}/{name}.md", f"# {title}\n\n{_INVENTED}\n\n{text}\n".encode()


def write_documents(root: Path) -> None:
    for name, body in _documents():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(body)
