"""An upload: say what the file is, preview who would see what, then import it."""

import csv
import io
from collections import Counter

from litestar import get, post

from builderhelp.admin.import_findings import as_spreadsheet, findings_in
from builderhelp.admin.operator import Done
from builderhelp.admin.upload import read_upload
from builderhelp.admin.upload_orders import Findings
from builderhelp.api import SiteError
from builderhelp.importer.report import FieldReport
from builderhelp.sources.labelling import PASSED_OVER
from builderhelp.sources.templates.matching import JOB_NUMBER, headings_of
from builderhelp.store.activity import uploads
from builderhelp.values.columns import fold
from builderhelp.values.wording import counted
from builderhelp.web.dashboard.customers import Customers
from builderhelp.web.dashboard.import_choices import (
    NONE,
    Choices,
    jurisdictions_of,
    sheet_templates,
    values_by_column,
)
from builderhelp.web.dashboard.outcomes import Outcome, key_of
from builderhelp.web.dashboard.page import (
    ADMIN_PATH,
    TAKES_FILES,
    CurrentDashboard,
    Dashboard,
    PageWithActions,
)
from builderhelp.web.dashboard.sources import OneSource, report_values
from builderhelp.web.dashboard.wording import for_a_page
from builderhelp.web.session import Page

_OF_THE_COLUMNS = (
    "label:",
    "type:",
    "map:",
    "list:",
    "parcel",
    "job",
    "address",
    "customer",
    "only",
    "except",
    "chosen",
)


class Imports(PageWithActions):
    path = f"{ADMIN_PATH}/import"

    async def page(self, dashboard: Dashboard) -> Page:
        if dashboard.outcome.findings:
            return await _preview_page(dashboard, dashboard.outcome.findings)
        files, templates = dashboard.site.loader.assembly.source_files, sheet_templates()
        names = sorted(name for name, file in files.items() if file.is_import)
        return dashboard.page("upload.html", sources=names, templates=templates)

    @post("/upload", **TAKES_FILES)
    async def upload(self, dashboard: CurrentDashboard) -> Page:
        return await self.act(dashboard, _receive(dashboard))

    @post("/preview")
    async def preview(self, dashboard: CurrentDashboard) -> Page:
        return await self.act(dashboard, _preview(dashboard))

    @post("/import")
    async def run(self, dashboard: CurrentDashboard) -> Page:
        return await self.act(dashboard, _import(dashboard))

    @post("/discard")
    async def discard(self, dashboard: CurrentDashboard) -> Page:
        async def discarded() -> Done:
            if not await _forget_upload(dashboard):
                raise SiteError(
                    "That upload was no longer waiting. To take back an import, look under Sources."
                )
            return Done("Discarded the upload. Nothing was changed.")

        return await self.act(dashboard, discarded())

    @get("/findings")
    async def findings(self, dashboard: CurrentDashboard) -> Page:
        if not ((found := dashboard.outcome.findings) and found.report):
            return dashboard.not_found(
                "Nothing to download", "That preview is over an hour old. Upload the file again."
            )
        return dashboard.download(
            f"{found.report.source}-findings.csv", "text/csv", as_spreadsheet(found.report, for_a_page)
        )

    @get("/blank")
    async def blank(self, dashboard: CurrentDashboard) -> Page:
        for template in (one for one in sheet_templates() if one.name == dashboard.asked("kind")):
            csv.writer(text := io.StringIO()).writerow(template.columns)
            return dashboard.download(f"{template.name}.csv", "text/csv", text.getvalue().encode("utf-8-sig"))
        return dashboard.not_found("Nothing to download", "There is no such kind of file.")


async def _receive(dashboard: Dashboard) -> Outcome:
    site, fields = dashboard.site, dashboard.fields
    (choices := Choices(site, fields)).require_named()
    if not dashboard.files:
        raise SiteError("Choose a file to upload.")
    file = dashboard.files[0]
    upload = await uploads.keep_upload(site.store.activity, dashboard.admin, file.read, dashboard.session.now)
    fields |= {"upload": [upload], "file_name": [file.filename]}
    if len(places := jurisdictions_of(site)) == 1 and not (
        choices.is_list or choices.recipe.jurisdiction_column
    ):
        fields.setdefault("jurisdiction", places)
    outcome = await _preview(dashboard)
    # A message that names an option has an answer on the preview's page. Any other is about the file itself.
    if (found := outcome.findings) and not (
        found.columns or len(found.sheets) > 1 or "--" in (found.error or "")
    ):
        await _forget_upload(dashboard)
        raise SiteError(found.error)
    return outcome


async def _preview(dashboard: Dashboard, caution: str | None = None) -> Outcome:
    fields = dashboard.fields
    if suggested := fields.pop("take_rules", None):
        fields["id_rules"] = suggested[0].splitlines()
    if suggested := fields.pop("take_template", None):
        fields["kind"] = suggested
    if suggested or fields.get("sheet") != fields.pop("sheet_read", fields.get("sheet")):
        for name in [name for name in fields if name.startswith(_OF_THE_COLUMNS)]:
            del fields[name]
    choices = Choices(dashboard.site, fields)
    choices.require_named()
    try:
        order = choices.order(dry_run=True)
    except SiteError as error:  # the page needs the file's columns all the same
        plain = Choices(
            dashboard.site, {name: fields[name] for name in ("kind", "name", "sheet") if name in fields}
        )
        findings = await read_upload(
            dashboard.operator, choices.one("upload"), choices.one("file_name"), plain.order(dry_run=True)
        )
        findings.error, findings.report, findings.lines, findings.warnings = str(error), None, [], []
    else:
        findings = await read_upload(
            dashboard.operator, choices.one("upload"), choices.one("file_name"), order
        )
        findings.previewed = _fingerprint(dashboard, choices)
    return Outcome(findings=findings, error=findings.error or caution)


async def _import(dashboard: Dashboard) -> Outcome:
    choices = Choices(dashboard.site, dashboard.fields)
    if not choices.one("previewed"):
        return await _preview(
            dashboard, "Nothing was imported. Read the warnings, and tick the box to go ahead."
        )
    try:
        is_as_previewed = choices.one("previewed") == _fingerprint(dashboard, choices)
    except SiteError:
        is_as_previewed = False
    if not is_as_previewed:
        caution = (
            "Nothing was imported: the choices, or the site, changed after the preview. Check this new one."
        )
        return await _preview(dashboard, caution)
    order = choices.order(dry_run=False)
    found = await read_upload(dashboard.operator, choices.one("upload"), choices.one("file_name"), order)
    if found.error:
        return Outcome(findings=found, error=found.error)
    await _forget_upload(dashboard)
    if (report := found.report) is None:
        return dashboard.onward(Done("\n".join(found.lines), found.warnings), Customers.path)
    if faults := sum(group.count for group in findings_in(report) if group.is_fault):
        found.warnings.append(f"Rows and cells to look at: {faults:,}. They are listed below.")
    done = Done(
        f"Imported {report.rows_taken:,} of {counted(report.rows_read, 'row')} as {report.source}.",
        found.warnings,
    )
    return dashboard.onward(done, OneSource.path, name=report.source)


async def _forget_upload(dashboard: Dashboard) -> bool:
    upload = dashboard.fields.get("upload", [""])[0]
    return await uploads.forget_upload(dashboard.site.store.activity, upload, dashboard.admin)


def _fingerprint(dashboard: Dashboard, choices: Choices) -> str:
    """Only what was previewed is imported: the same file and choices, under the same roles."""
    return key_of(dashboard.site.snapshot.digest, choices.one("upload"), choices.order(dry_run=True))


def _column_rows(found: Findings) -> list[tuple[str, FieldReport | None, list[str]]]:
    """Each column, under a name that means it alone, with what the import made of it and some cells."""
    examples = {one.name: one.examples for one in found.columns}
    if found.report is None:
        return [(name, None, some) for name, some in examples.items()]
    times = Counter(fold(one.heading) for one in found.report.fields)
    return [
        (
            one.heading
            if one.heading and times[fold(one.heading)] == 1 and not one.name.startswith(PASSED_OVER)
            else one.name,
            one,
            examples.get(one.heading or one.name, []) if times[fold(one.heading)] == 1 else [],
        )
        for one in found.report.fields
    ]


def _filter_boxes(found: Findings, choices: Choices) -> dict[str, dict[str, bool]]:
    """For each column that rows can be chosen by, its values and whether each is ticked."""
    boxes = {one.name: dict.fromkeys(one.values, False) for one in found.columns if one.values}
    for column, values in values_by_column(choices.shown("only")).items():
        own = boxes.setdefault(next((name for name in boxes if fold(name) == fold(column)), column), {})
        for value in map(str.strip, values):
            own[next((one for one in own if one.casefold() == value.casefold()), value)] = True
    return boxes


async def _preview_page(dashboard: Dashboard, found: Findings) -> Page:
    site, choices = dashboard.site, Choices(dashboard.site, dashboard.outcome.fields)
    is_waiting = await uploads.is_waiting(site.store.activity, choices.one("upload"), dashboard.session.now)
    own_fields = headings_of(choices.template.name) if choices.template else {}
    return dashboard.page(
        "list_preview.html" if choices.is_list else "preview.html",
        found=found,
        choices=choices,
        is_waiting=is_waiting,
        none_mark=NONE,
        columns=[one.name for one in found.columns],
        column_rows=_column_rows(found),
        filter_boxes=_filter_boxes(found, choices),
        template_fields=[field for field in own_fields if field != JOB_NUMBER],
        jurisdictions=jurisdictions_of(site),
        other_sources=sorted(set(site.loader.assembly.state.imported) - {choices.name}),
        scopes={scope: meaning for scope, meaning in site.snapshot.scopes.items() if scope.endswith(":read")},
        meanings=site.snapshot.labels,
        **report_values(found.report),
    )
