"""What follows when the job sheet gives a job its parcel, or corrects it."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from builderhelp.api import SiteError
from builderhelp.api.ids import JOB
from builderhelp.importer.plan import ImportPlan
from builderhelp.importer.site_ids import SiteIds
from builderhelp.store.records.aliases import Move, plan_moves
from builderhelp.store.records.jobs import Placing
from builderhelp.values.wording import counted, some_of


async def plan_placings(
    plan: ImportPlan, parcels_of: Mapping[str, Sequence[str]], site: SiteIds, notes: list[str]
) -> tuple[list[Placing], list[Move]]:
    """`parcels_of` has each job's parcels as the file gives them. Of several, a job keeps the one it has."""
    sheets = plan.job_sheets
    if plan.found.name not in sheets:
        return [], []
    before = {job: parcel for job, parcel in site.renamed.items() if job.startswith(f"{JOB}:")}
    given = {job: parcels[0] for job, parcels in parcels_of.items() if before.get(job) not in parcels}
    if disputed := given.keys() & before.keys() if len(sheets) > 1 else ():
        notes.append(f"Left on the parcel that another source gave it: {some_of(sorted(disputed))}.")
        given = {job: parcel for job, parcel in given.items() if job not in disputed}
    if spread := [job for job in given if len(parcels_of[job]) > 1]:
        notes.append(f"On several parcels, so rows keyed on the job go to the first: {some_of(spread)}.")
    jobs_before, jobs_after = _by_parcel(before), _by_parcel(before | given)
    placings = [
        Placing(
            job,
            before.get(job, job),
            new,
            len(jobs_before[before.get(job, job)]) <= 1 == len(jobs_after[new]),
        )
        for job, new in given.items()
    ]
    # Where jobs shared a parcel, as on a tract not yet split, nothing says whose each link is.
    followed = {one.old: one.new for one in placings if len(jobs_before[one.old]) <= 1}
    if parted := [one.job for one in placings if one.old not in followed and one.old in site.links]:
        notes.append(f"Off a parcel that other jobs shared, so link their buyers again: {some_of(parted)}.")
    if not plan.options.allow_merges:
        in_use = await site.with_rows([one.old for one in placings if len(jobs_after[one.new]) > 1])
        if clashes := list(_clashes(placings, followed, site, in_use | site.held, jobs_after)):
            raise SiteError(
                f"it puts {counted(len(clashes), 'job')} on another customer's parcel: {some_of(clashes)}. "
                "Correct the parcel number or, if it is right, add --allow-merges."
            )
    aliases_of_jobs = {one for one in site.holdings if one.kind == "alias" and one.holder in before}
    return placings, plan_moves(set(site.holdings) - aliases_of_jobs, followed)


def _by_parcel(parcel_of: Mapping[str, str]) -> defaultdict[str, list[str]]:
    jobs = defaultdict(list)
    for job, parcel in parcel_of.items():
        jobs[parcel].append(job)
    return jobs


def _clashes(
    placings: Sequence[Placing],
    followed: Mapping[str, str],
    site: SiteIds,
    in_use: set[str],
    jobs_on: Mapping[str, Sequence[str]],
) -> Iterator[str]:
    holders: defaultdict[str, set[str]] = defaultdict(set)  # once the links have moved
    for parcel, links in site.links.items():
        holders[followed.get(parcel, parcel)].update(link.customer for link in links)
    for one in placings:
        own = {link.customer for link in site.links.get(one.old, ())}
        # A buyer may be linked to the parcel ahead of the job sheet, but then it is no other job's.
        is_apart = own or (one.old in in_use and len(jobs_on[one.new]) > 1)
        if is_apart and (others := holders[one.new] - own):
            yield f"{one.job} on {one.new} (held by {' and '.join(sorted(others))})"
