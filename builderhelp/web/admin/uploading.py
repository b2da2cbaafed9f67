"""An upload: choose a file, preview who would see which column, then import it."""

import hashlib
import re
import tempfile
from pathlib import Path

import msgspec

from builderhelp.api.errors import SiteError
from builderhelp.api.ids import JOB
from builderhelp.api.offers import OPEN
from builderhelp.importer.options import ImportOptions
from builderhelp.sources.definition import checked_source_name
from builderhelp.store.activity import uploads
from builderhelp.values.columns import TableColumn
from builderhelp.values.id_columns import likely_customer, plain_parcel
from builderhelp.web.admin.desk import Desk, Done, Page
from builderhelp.web.admin.importer import Order, Outcome, SampledColumn, run_import

LEFT_OUT = "-"
_CHOICES = ("jurisdiction", "customer", "rows", "scope", "sheet", "dates", "decimal")


async def show(desk: Desk) -> Page:
    assembly = desk.site.loader.assembly
    names = [name for name, file in assembly.source_files.items() if file.is_import]
    return Page("upload.html", {"sources": sorted(names)})


async def receive(desk: Desk) -> Page:
    activity, file, name = desk.site.store.activity, desk.file, desk.form.text("name")
    if file is None or not file.filename:
        raise SiteError("Choose a file to upload.")
    checked_source_name(name)
    id = await uploads.keep_upload(activity, desk.admin, file.read, desk.now)
    try:
        options = _options(desk, file.filename)
        outcome = await _run(desk, id, Order(options, columns_only=_is_new(desk)))
        if not outcome.columns:
            raise SiteError(outcome.error)
    except BaseException:
        await uploads.forget_uploads(activity, desk.now, desk.admin)
        raise
    return _preview(desk, id, options, outcome)


async def preview(desk: Desk) -> Page:
    id, options = desk.form.text("upload"), _options(desk, desk.form.text("file_name"))
    return _preview(desk, id, options, await _run(desk, id, Order(options, columns_only=False)))


async def run(desk: Desk) -> Page:
    id, options = desk.form.text("upload"), _options(desk, desk.form.text("file_name"))
    if desk.form.text("previewed") != _fingerprint(desk, options):
        page = await preview(desk)
        caution = (
            "Nothing was imported: the choices, or the site, changed after the preview. Check this new one."
        )
        return Page(page.template, {**page.values, "caution": caution})
    outcome = await _run(desk, id, Order(msgspec.structs.replace(options, dry_run=False), columns_only=False))
    if outcome.report is None:
        return _preview(desk, id, options, outcome)
    desk.record("import", f"{options.file.name} as {options.name}")
    await uploads.forget_uploads(desk.site.store.activity, desk.now, desk.admin)
    await desk.worker.refresh()
    return Page("imported.html", {"outcome": outcome, "file_name": options.file.name})


async def discard(desk: Desk) -> Done:
    await uploads.forget_uploads(desk.site.store.activity, desk.now, desk.admin)
    return Done("Discarded the upload. Nothing was changed.")


def _is_new(desk: Desk) -> bool:
    return desk.form.text("name") not in desk.site.loader.assembly.source_files


def _options(desk: Desk, file_name: str) -> ImportOptions:
    """For a dry run. The file has its name, and as yet no folder."""
    form = desk.form
    labels = form.prefixed("label:")
    left_out = {field for field, label in labels.items() if label == LEFT_OUT}
    labels = {field: label for field, label in labels.items() if field not in left_out}
    fields = list(labels)  # a source that exists serves a further column only once it is named
    if _is_new(desk):
        fields = [field for field in form.all("column") if field not in left_out]
        if left_out and not fields:
            raise SiteError("Every column was left out. Upload the file again, and keep at least one.")
    given = {
        **{choice: form.text(choice) or None for choice in _CHOICES},
        "file": re.sub(r"[/\\\x00-\x1f]", "_", file_name)[-60:].lstrip(".") or "upload",
        "name": form.text("name"),
        "parcel": form.all("parcel") or None,
        "id_rules": form.all("id_rule") or None,
        "labels": labels,
        "fields": fields,
        "force": bool(form.text("force")),
        "dry_run": True,
    }
    try:
        return msgspec.convert(given, ImportOptions, dec_hook=lambda _, name: Path(name))
    except msgspec.ValidationError as error:
        raise SiteError(f"That choice is not one of those offered: {error}.") from None


def _fingerprint(desk: Desk, options: ImportOptions) -> str:
    """Only what was previewed is imported: the same file and choices, under the same roles."""
    previewed = desk.site.snapshot.digest, options
    return hashlib.sha256(msgspec.json.encode(previewed, enc_hook=str, order="sorted")).hexdigest()


async def _run(desk: Desk, id: str, order: Order) -> Outcome:
    with tempfile.TemporaryDirectory(prefix="builderhelp-upload-") as folder:
        path = Path(folder) / order.options.file
        with path.open("wb") as file:
            if not await uploads.copy_upload(desk.site.store.activity, id, desk.admin, desk.now, file):
                raise SiteError("That upload has expired, or a later one took its place. Upload it again.")
        placed = msgspec.structs.replace(order.options, file=path)
        return await run_import(desk.site.site, Order(placed, order.columns_only))


def _preview(desk: Desk, id: str, options: ImportOptions, outcome: Outcome) -> Page:
    snapshot, is_new = desk.site.snapshot, _is_new(desk)
    places = sorted(snapshot.jurisdictions - {JOB})
    chosen = {choice: desk.form.all(choice) for choice in (*_CHOICES, "parcel")}
    if is_new and desk.file:
        columns = [TableColumn(one.heading, one.field) for one in outcome.columns]
        for choice, likely in (("parcel", plain_parcel(columns)), ("customer", likely_customer(columns))):
            chosen[choice] = [likely.field] if likely else []
        if len(places) == 1:
            chosen["jurisdiction"] = places
    return Page(
        "preview.html",
        {
            "upload": id,
            "options": options,
            "outcome": outcome,
            "columns": outcome.columns or [SampledColumn(one, one, []) for one in desk.form.all("column")],
            "error": outcome.error,
            "chosen": chosen,
            "is_new": is_new,
            "previewed": _fingerprint(desk, options),
            "jurisdictions": places,
            "scopes": [scope for scope in sorted(snapshot.scopes) if scope.endswith(":read")],
            "labels": [OPEN, *sorted(snapshot.labels)],
            "meanings": snapshot.labels,
            "left_out": LEFT_OUT,
        },
    )
