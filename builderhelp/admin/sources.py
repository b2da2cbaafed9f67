"""Every source of a site with its health, for `source list` and the dashboard."""

from msgspec import Struct

from builderhelp.site.open_site import OpenSite


class Listed(Struct, kw_only=True):
    name: str
    driver: str
    section: str
    jurisdictions: list[str]
    state: str
    detail: str = ""
    warnings: list[str] = []
    milliseconds: int | None = None
    stored_rows: int | None = None
    stored_at: float | None = None


async def list_sources(site: OpenSite) -> list[Listed]:
    """Asks every live source, so it can take as long as the longest of their deadlines."""
    assembly, now = site.loader.assembly, site.services.clock()
    healths = {health.name: health for health in await site.loader.live.health()}
    listed = []
    for name, file in assembly.source_files.items():
        own = [source for source in site.snapshot.sources if source.name == name]
        places = sorted(
            {place for source in own for place in source.jurisdictions or () if place not in source.in_part}
        )
        one = Listed(
            name=name,
            driver=file.definition.driver,
            section=file.section,
            jurisdictions=places,
            state="empty",
        )
        generations = assembly.state.imported[name].generations if name in assembly.state.imported else ()
        if any(source.origin.stored for source in own):
            one.stored_rows = sum(generation.row_count for generation in generations)
            one.stored_at = min(generation.imported_at for generation in generations)
            is_stale = now - one.stored_at >= file.seconds("stale_after")
            one.state = "stale" if is_stale else "ok"
        if health := healths.get(name):
            one.state, one.detail, one.milliseconds = health.state, health.detail, health.milliseconds
            one.warnings = list(health.warnings)
            if generations and one.stored_at is None:
                one.warnings.append(
                    "Its file has changed since its copy was made, which is unused: sync it again."
                )
        listed.append(one)
    for problem in site.loader.problems:
        if (part := getattr(problem, "part", "")).startswith("sources/"):
            name = part.removeprefix("sources/").removesuffix(".toml")
            listed.append(
                Listed(
                    name=name, driver="", section="", jurisdictions=[], state="broken", detail=str(problem)
                )
            )
    return listed
