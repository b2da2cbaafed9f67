"""How long the command line takes: to start, and to import a large file."""

import secrets
import statistics
import sys
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path

import msgspec

from benchmarks import say, work
from benchmarks.goals import Verdict, at_most
from benchmarks.processes import Command, program, run
from benchmarks.site import BUILDERHELP, import_command


class Cost(msgspec.Struct, frozen=True):
    seconds: float
    peak_bytes: int


def _cost(command: Command, extra: Mapping[str, str] = {}) -> Cost:
    stopwatch = Path(__file__).with_name("stopwatch.py")
    return msgspec.json.decode(run([sys.executable, "-I", stopwatch, *command], extra), type=Cost)


def start_up(rounds: int) -> Iterator[Verdict]:
    commands: list[Command] = [[BUILDERHELP, "--help"], [sys.executable, "-c", "pass"]]
    runs = [[_cost(command).seconds for command in commands] for _ in range(rounds)]
    ours, bare = map(statistics.median, zip(*runs, strict=True))
    yield Verdict("builderhelp --help", ours * 1e3, " ms")
    yield Verdict("python -c pass", bare * 1e3, " ms")
    yield at_most("builderhelp --help, against python -c pass", ours / bare, 10)


def large_import(rows: int, rounds: int, extra: Mapping[str, str]) -> Iterator[Verdict]:
    with tempfile.TemporaryDirectory() as name:
        whole, tenth = Path(name, "whole.csv"), Path(name, "tenth.csv")
        for path, count in ((whole, rows), (tenth, rows // 10)):
            work.write_csv(path, work.LOOKUP_SECTION, work.Size(count // work.ROWS_A_SECTION, customers=200))
        runs = []
        for number in range(rounds):
            say(f"Round {number + 1} of {rounds}")
            runs.append((_our_import(whole, extra), _sqlite_import(whole)))
        small = _our_import(tenth, extra)
    ours, theirs = (statistics.median(cost.seconds for cost in costs) for costs in zip(*runs, strict=True))
    peak = max(cost.peak_bytes for cost, _ in runs)
    yield Verdict(f"builderhelp import, {rows:,} rows", ours, " s")
    yield Verdict("sqlite3 .import and an index", theirs, " s")
    yield at_most("import, against sqlite3", ours / theirs, 4)
    yield Verdict("import's peak memory", peak / 1e6, " MB")
    yield Verdict("the same with a tenth of the rows", small.peak_bytes / 1e6, " MB")


def _our_import(file: Path, extra: Mapping[str, str]) -> Cost:
    with tempfile.TemporaryDirectory() as folder:
        site = Path(folder, "site")
        # One key for all of these sites, so that each can take over the PostgreSQL database of the last.
        extra = {"BUILDERHELP_SITE": str(site), "BUILDERHELP_SECRET_KEY": "invented" * 4, **extra}
        run([BUILDERHELP, "init", site], extra)
        new_source = msgspec.structs.replace(work.LOOKUP_SECTION, name=f"rows_{secrets.token_hex(4)}")
        return _cost(import_command(file, new_source), extra)


def _sqlite_import(file: Path) -> Cost:
    with tempfile.TemporaryDirectory() as folder:
        steps = [f'.import --csv "{file}" records', "CREATE INDEX by_parcel ON records (parcel)"]
        return _cost([program("sqlite3"), "-bail", Path(folder, "records.db"), *steps])
