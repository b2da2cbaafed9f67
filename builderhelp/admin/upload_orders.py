"""What a page asks of the process that reads files for it, and what that process finds."""

from msgspec import Struct

from builderhelp.admin.invitations import Invitation
from builderhelp.api import CallRecord
from builderhelp.importer.options import ImportOptions
from builderhelp.importer.report import ImportReport
from builderhelp.store.activity.refreshes import Step
from builderhelp.store.records.customer_lists import ListOptions


class SourceOrder(Struct, frozen=True, tag=True):
    options: ImportOptions  # without its file
    is_about_customers: bool = False  # and so names no home


class CustomersOrder(Struct, frozen=True, tag=True):
    options: ListOptions
    force: bool
    dry_run: bool


class PeopleOrder(Struct, frozen=True, tag=True):
    usual_role: str | None


class RefreshOrder(Struct, frozen=True, tag=True):
    names: tuple[str, ...]


Order = SourceOrder | CustomersOrder | PeopleOrder | RefreshOrder


class Job(Struct, frozen=True):
    order: Order
    file: str
    person: str | None


class SampledColumn(Struct, frozen=True):
    name: str  # as an option names it
    examples: list[str]
    values: list[str]  # all of them, where they are few enough to choose among


class Findings(Struct, kw_only=True):
    error: str | None = None
    warnings: list[str] = []  # to be read before going on
    sheets: list[str] = []
    sheet: str | None = None  # the one that was read
    columns: list[SampledColumn] = []
    matched: dict[str, str] = {}  # the column of each field of the template
    undecided: str | None = None  # the column whose values someone must choose among
    report: ImportReport | None = None
    lines: list[str] = []  # the report of a customer list
    invitations: list[Invitation] = []
    steps: list[Step] = []  # of a refresh
    records: list[CallRecord] = []  # for the audit trail
    previewed: str = ""
