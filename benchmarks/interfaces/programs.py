"""From starting the server to its first answer, and from starting each kind of command to its end."""

import time
from collections.abc import Iterator

from benchmarks import answers, work
from benchmarks.commands import cost
from benchmarks.interfaces.timing import Bench, Timing, summary
from benchmarks.processes import Command
from benchmarks.site import BUILDERHELP
from benchmarks.workloads import LIST

_ROUNDS = 3


def measure(bench: Bench) -> Iterator[Timing]:
    site, seconds, cpu_seconds = bench.site, [], 0.0
    for _ in range(_ROUNDS):
        began = time.perf_counter()
        with site.serving(bench.plan.core) as server:
            answers.ask(server, LIST.request, site.staff)
            seconds.append(time.perf_counter() - began)
            cpu_seconds += server.cpu_seconds()
    yield summary("builderhelp serve, to its first answer", seconds, cpu_seconds)

    tiny = site.folder / "tiny.csv"
    tiny.write_text("parcel,note\n1,Invented\n")
    commands: dict[str, Command] = {
        "token": ["--role=office"],
        "customer add": ["newcomer-{round}"],
        "audit": ["--parcel", work.parcel_id(0)],
        "report": [],
        "import": [tiny, "--as=tiny", "--jurisdiction=tiny", "--parcel=parcel"],
        "check": [],
    }
    for name, options in commands.items():
        command = [BUILDERHELP, *name.split(), *options]
        costs = [
            cost([str(part).replace("{round}", str(n)) for part in command], site.environment)
            for n in range(_ROUNDS)
        ]
        used = sum(each.processor_seconds for each in costs)
        yield summary(f"builderhelp {name}", [each.seconds for each in costs], used)
