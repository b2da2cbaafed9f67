"""An invented street. Ames sold 101 to Boyd and lives at 102; Cole lives at 103; nobody holds 104."""

from contextlib import contextmanager

from builderhelp.testing import ScratchSite

CUSTOMERS = """\
customer,name,parcel,from,until
ames,Ada Ames,test:101,2019-01-01,2024-06-01
boyd,Ben Boyd,test:101,2024-06-01,
ames,Ada Ames,test:102,2024-06-01,
cole,Cy Cole,test:103,,
"""


def lay_out(site):
    lots = [{"parcel": f"10{n}", "address": f"{n} Elm Street", "deed_name": f"Deed {n}"} for n in range(1, 5)]
    site.add_rows(
        "lots", lots, "--scope=property:read", "--label=deed_name=personal", "--id-rule=drop-punctuation"
    )
    draws = [
        {"parcel": "101", "buyer": "ames", "memo": "Ames framing draw", "paid": 41001, "margin": 7001},
        {"parcel": "101", "buyer": "boyd", "memo": "Boyd deck draw", "paid": 42002, "margin": 7002},
        {"parcel": "103", "buyer": "cole", "memo": "Cole roofing draw", "paid": 43003, "margin": 7003},
    ]
    site.add_rows("draws", draws, "--scope=finance:read", "--customer=buyer", "--label=paid=price")
    equipment = [{"parcel": "101", "buyer": "ames", "item": "Furnace", "paid": 5100}]
    options = ["--scope=warranty:read", "--customer=buyer", "--rows=inherited", "--label=paid=price"]
    site.add_rows("equipment", equipment, *options)
    site.run("customer", "import", site.write("../customers.csv", CUSTOMERS))
    return site


@contextmanager
def laid_out(tmp_path_factory):
    with ScratchSite(tmp_path_factory.mktemp("street") / "site") as site:
        yield lay_out(site)


def plugin(body):
    """A plugin that offers everything that `body` declares."""
    head = "import msgspec\nfrom typing import Annotated\nfrom builderhelp import *\n"
    hooks = "".join(
        f"\n@hookimpl\ndef builderhelp_{hook}():\n"
        f"    return [one for one in globals().values() if isinstance(one, {kinds})]\n"
        for hook, kinds in (("tools", "(Tool, Lookup)"), ("resources", "Resource"), ("prompts", "Prompt"))
    )
    return head + body + hooks
