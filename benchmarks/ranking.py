"""How often a right page is among a search's five, on a folder of documents with labelled questions."""

import asyncio
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

import msgspec

from benchmarks import BenchmarkError, answers, say
from benchmarks.goals import Verdict, at_least
from benchmarks.processes import run
from benchmarks.site import BUILDERHELP, Site
from benchmarks.work import Size
from benchmarks.workloads import tool_call
from builderhelp.admin.documents import IndexReport, index_documents
from builderhelp.documents.meaning import DEFAULT_MODEL, NO_MODEL
from builderhelp.site.folder import Site as Folder
from builderhelp.site.open_site import open_site

GOALS = {"by keyword": (NO_MODEL, 80), "with semantic": (DEFAULT_MODEL, 90)}
SETTING = "BUILDERHELP_SEMANTIC_MODEL"


class Question(msgspec.Struct):
    question: str  # as a person would ask
    query: str  # as an agent would search
    file: str
    pages: list[int]


class Questions(msgspec.Struct):
    questions: list[Question]


async def _index(site: Site, model: str) -> IndexReport:
    async with open_site(Folder(site.root, {**site.environment, SETTING: model})) as opened:
        return await index_documents(opened)


def measure(folder: Path) -> Iterator[Verdict]:
    questions = msgspec.json.decode((folder / "questions.json").read_bytes(), type=Questions).questions
    with tempfile.TemporaryDirectory(prefix="builderhelp-bench-") as scratch:
        site = Site(Path(scratch), Size(1, 1), {})
        run([BUILDERHELP, "init", site.root], site.environment)
        for command in ("source template documents", "customer add ann", "customer link ann example:1"):
            run([BUILDERHELP, *command.split()], site.environment)
        shutil.copytree(folder, site.root / "documents/_all", ignore=shutil.ignore_patterns("*.json"))
        token = site.token("--role", "homeowner", "--customer", "ann")
        for kind, (model, goal) in GOALS.items():
            if (report := asyncio.run(_index(site, model))).faults:
                raise BenchmarkError(report.faults[0])
            for path, reason in report.unread:
                say(f"{path}: {reason}")
            with site.serving(None, {SETTING: model}) as server:
                for wording in ("question", "query"):
                    right = 0
                    for one in questions:
                        search = tool_call(
                            "search_documents", parcel_id="example:1", query=getattr(one, wording)
                        )
                        found = answers.ask(server, search, token)["passages"]
                        right += any(hit["name"] == one.file and hit["page"] in one.pages for hit in found)
                    subject = f"{kind}, each {wording}: {right} of {len(questions)}"
                    yield at_least(subject, 100 * right / len(questions), goal, "%")
