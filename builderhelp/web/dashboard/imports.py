"""An upload: choose a file, preview who would see which column, then import it."""

import hashlib
import re
from typing import Any

import msgspec
from litestar import post
from litestar.datastructures import UploadFile
from litestar.params import MultipartBody, URLEncodedBody

from builderhelp.admin.operator import Done
from builderhelp.admin.upload import SampledColumn, UploadOutcome, import_upload
from builderhelp.api import SiteError
from builderhelp.api.ids import JOB
from builderhelp.api.offers import OPEN
from builderhelp.importer.options import ImportOptions
from builderhelp.sources.definition import checked_source_name
from builderhelp.store.activity import uploads
from builderhelp.values.columns import TableColumn, likely_customer, plain_parcel
from builderhelp.web.dashboard.page import ADMIN_PATH, CurrentDashboard, Dashboard, PageWithActions, TypedForm
from builderhelp.web.session import Page, each_of

UPLOAD_MEGABYTES = 50
LEFT_OUT = "-"
_CHOICES = ("jurisdiction", "customer", "rows", "scope", "sheet", "dates", "decimal")


class ChoicesForm(TypedForm):
    """Each column's label comes beside these, as `label:FIELD`."""

    upload: str = ""
    file_name: str = ""
    name: str = ""
    sheet: str = ""
    jurisdiction: str = ""
    customer: str = ""
    rows: str = ""
    scope: str = ""
    dates: str = ""
    decimal: str = ""
    force: str = ""
    public_record: str = ""
    previewed: str = ""
    parcel: list[str] | str = ""
    id_rule: list[str] | str = ""
    column: list[str] | str = ""


class UploadForm(TypedForm):
    file: UploadFile | None = None
    name: str = ""
    sheet: str = ""


class Imports(PageWithActions):
    path = f"{ADMIN_PATH}/import"

    async def page(self, dashboard: Dashboard, **outcome: Any) -> Page:
        names = sorted(
            name for name, file in dashboard.site.loader.assembly.source_files.items() if file.is_import
        )
        return dashboard.page("upload.html", sources=names, upload_megabytes=UPLOAD_MEGABYTES, **outcome)

    @post(
        "/upload",
        request_max_body_size=(UPLOAD_MEGABYTES + 1) << 20,
        opt={"too_large": f"Past {UPLOAD_MEGABYTES} MB, use `builderhelp import`."},
    )
    async def upload(self, dashboard: CurrentDashboard, data: MultipartBody[UploadForm]) -> Page:
        return await self.act(dashboard, _receive(dashboard, data))

    @post("/preview")
    async def preview(self, dashboard: CurrentDashboard, data: URLEncodedBody[ChoicesForm]) -> Page:
        return await self.act(dashboard, _preview(dashboard, data))

    @post("/import")
    async def run(self, dashboard: CurrentDashboard, data: URLEncodedBody[ChoicesForm]) -> Page:
        return await self.act(dashboard, _import(dashboard, data))

    @post("/discard")
    async def discard(self, dashboard: CurrentDashboard) -> Page:
        await _forget_upload(dashboard)
        return dashboard.onward(Done("Discarded the upload. Nothing was changed."))


async def _receive(dashboard: Dashboard, sent: UploadForm) -> Page:
    if sent.file is None or not sent.file.filename:
        raise SiteError("Choose a file to upload.")
    form = ChoicesForm(name=checked_source_name(sent.name), sheet=sent.sheet, file_name=sent.file.filename)
    form.upload = await uploads.keep_upload(
        dashboard.site.store.activity, dashboard.admin, sent.file.read, dashboard.session.now
    )
    is_new = _is_new(dashboard, form)
    try:
        options = _options(dashboard, form)
        outcome = await import_upload(dashboard.operator, form.upload, options, columns_only=is_new)
        if not outcome.columns:
            raise SiteError(outcome.error)
    except BaseException:
        await _forget_upload(dashboard)
        raise
    if is_new:
        columns = [TableColumn(one.heading, one.field) for one in outcome.columns]
        form.parcel, form.customer = (
            one.field if one else "" for one in (plain_parcel(columns), likely_customer(columns))
        )
        if len(places := _jurisdictions(dashboard)) == 1:
            form.jurisdiction = places[0]
    return _preview_page(dashboard, form, options, outcome)


async def _preview(dashboard: Dashboard, form: ChoicesForm, **values: Any) -> Page:
    options = _options(dashboard, form)
    outcome = await import_upload(dashboard.operator, form.upload, options, columns_only=False)
    return _preview_page(dashboard, form, options, outcome, **values)


async def _import(dashboard: Dashboard, form: ChoicesForm) -> Page:
    options = _options(dashboard, form)
    if form.previewed != _fingerprint(dashboard, options):
        caution = (
            "Nothing was imported: the choices, or the site, changed after the preview. Check this new one."
        )
        return await _preview(dashboard, form, caution=caution)
    for_real = msgspec.structs.replace(options, dry_run=False)
    outcome = await import_upload(dashboard.operator, form.upload, for_real, columns_only=False)
    if outcome.report is None:
        return _preview_page(dashboard, form, options, outcome)
    await _forget_upload(dashboard)
    await dashboard.worker.refresh()
    return dashboard.page("imported.html", outcome=outcome, file_name=options.files[0])


async def _forget_upload(dashboard: Dashboard) -> None:
    await uploads.forget_uploads(dashboard.site.store.activity, dashboard.session.now, dashboard.admin)


def _is_new(dashboard: Dashboard, form: ChoicesForm) -> bool:
    return form.name not in dashboard.site.loader.assembly.source_files


def _jurisdictions(dashboard: Dashboard) -> list[str]:
    return sorted(dashboard.site.snapshot.jurisdictions - {JOB})


def _options(dashboard: Dashboard, form: ChoicesForm) -> ImportOptions:
    """For a dry run. The file has its name, and as yet no folder."""
    labels = {
        name.removeprefix("label:"): label
        for name, label in dashboard.form.items()
        if name.startswith("label:") and label
    }
    left_out = {field for field, label in labels.items() if label == LEFT_OUT}
    labels = {field: label for field, label in labels.items() if field not in left_out}
    if left_out and left_out.issuperset(each_of(form.column)):
        raise SiteError("Every column was left out. Upload the file again, and keep at least one.")
    given = {
        **{choice: getattr(form, choice) or None for choice in _CHOICES},
        "files": [re.sub(r"[/\\\x00-\x1f]", "_", form.file_name)[-60:].lstrip(".~") or "upload"],
        "name": form.name,
        "parcel": each_of(form.parcel) or None,
        "id_rules": each_of(form.id_rule) or None,
        "labels": labels,
        # A source that exists serves a further column only once it is named.
        "fields": [] if _is_new(dashboard, form) else list(labels),
        "left_out": sorted(left_out),
        "public_record": bool(form.public_record),
        "force": bool(form.force),
        "dry_run": True,
    }
    try:
        return msgspec.convert(given, ImportOptions)
    except msgspec.ValidationError as error:
        raise SiteError(f"That choice is not one of those offered: {error}.") from None


def _fingerprint(dashboard: Dashboard, options: ImportOptions) -> str:
    """Only what was previewed is imported: the same file and choices, under the same roles."""
    previewed = dashboard.site.snapshot.digest, options
    return hashlib.sha256(msgspec.json.encode(previewed, enc_hook=str, order="sorted")).hexdigest()


def _preview_page(
    dashboard: Dashboard, form: ChoicesForm, options: ImportOptions, outcome: UploadOutcome, **values: Any
) -> Page:
    snapshot = dashboard.site.snapshot
    return dashboard.page(
        "preview.html",
        outcome.error,
        upload=form.upload,
        options=options,
        outcome=outcome,
        columns=outcome.columns or [SampledColumn(one, one, []) for one in each_of(form.column)],
        chosen={choice: each_of(getattr(form, choice)) for choice in (*_CHOICES, "parcel")},
        is_new=_is_new(dashboard, form),
        previewed=_fingerprint(dashboard, options),
        jurisdictions=_jurisdictions(dashboard),
        scopes=[scope for scope in sorted(snapshot.scopes) if scope.endswith(":read")],
        labels=[OPEN, *sorted(snapshot.labels)],
        meanings=snapshot.labels,
        left_out=LEFT_OUT,
        **values,
    )
