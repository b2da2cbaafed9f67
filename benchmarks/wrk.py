"""One timed run of one workload against one server."""

import resource
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

import msgspec

from benchmarks import BenchmarkError, work
from benchmarks.processes import Server, pinned, program
from benchmarks.workloads import PARCEL, Workload

SCRIPT = Path(__file__).with_name("requests.lua")
HEAD_START_MS = 20


class Load(msgspec.Struct, frozen=True):
    size: work.Size
    seconds: int
    connections: int
    core: int | None


class Timing(msgspec.Struct, frozen=True):
    requests_a_second: float
    p50_ms: float
    p99_ms: float
    server_cpu_us: float
    """Processor time for each request, which a busy machine disturbs less than it does the rate."""
    response_bytes: float
    wrk_busy: float
    """The share of a core that wrk used. Near 1, wrk set the pace and not the server."""


class _Counts(msgspec.Struct, frozen=True):
    sent: int
    answered: int
    wrong: int
    lost: int
    bytes: int
    duration_us: int
    p50_us: int
    p99_us: int


def run(server: Server, workload: Workload, tokens: Sequence[str], load: Load, seed: int) -> Timing:
    with tempfile.TemporaryDirectory() as folder:
        token_file, plan = Path(folder, "tokens"), Path(folder, "plan.lua")
        token_file.write_text("\n".join(tokens))
        plan.write_text(_plan(server, workload, token_file, load, seed))
        options = ["-t1", f"-c{load.connections}", f"-d{load.seconds}s", "--timeout=30s", f"-s{SCRIPT}"]
        command = pinned([program("wrk"), *options, server.url, "--", str(plan)], load.core)
        server_before, wrk_before = server.cpu_seconds(), _children_cpu_seconds()
        ended = subprocess.run(command, capture_output=True, text=True, errors="replace")
        server_cpu, wrk_cpu = server.cpu_seconds() - server_before, _children_cpu_seconds() - wrk_before

    place = f"{server.name}, {workload.title}"
    if ended.returncode:
        raise BenchmarkError(f"{place}: wrk failed. {ended.stderr}{ended.stdout}")
    counts = msgspec.json.decode(ended.stdout.splitlines()[-1], type=_Counts)
    if counts.wrong or counts.lost or not counts.answered:
        raise BenchmarkError(
            f"{place}: {counts.wrong} of {counts.answered} responses were errors and {counts.lost} were lost."
            f" {ended.stderr}\n{server.last_words()}"
        )
    if workload.callers == "newcomers" and counts.sent > len(tokens):
        raise BenchmarkError(f"{place}: all {len(tokens)} new tokens were used. Raise NEW_TOKENS_A_SECOND.")
    seconds = counts.duration_us / 1e6 - HEAD_START_MS / 1e3
    return Timing(
        requests_a_second=counts.answered / seconds,
        p50_ms=counts.p50_us / 1e3,
        p99_ms=counts.p99_us / 1e3,
        server_cpu_us=server_cpu * 1e6 / counts.answered,
        response_bytes=counts.bytes / counts.answered,
        wrk_busy=wrk_cpu / seconds,
    )


def _children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _plan(server: Server, workload: Workload, token_file: Path, load: Load, seed: int) -> str:
    opening, rest = workload.request.as_http(server.port)
    plan = {
        "opening": opening,
        "pieces": rest.split(PARCEL),
        "parcel_format": work.PARCEL_ID_FORMAT,
        "parcels": load.size.parcels,
        "customers": load.size.customers,
        "connections": load.connections,
        "head_start_ms": HEAD_START_MS,
        "token_file": str(token_file),
        "use_tokens_once": workload.callers == "newcomers",
        "must_hold": workload.must_hold,
        "must_lack": workload.must_lack,
        "seed": seed,
    }
    return f"return {{{', '.join(f'{name} = {_lua(value)}' for name, value in plan.items())}}}"


def _lua(value: object) -> str:
    if isinstance(value, list | tuple):
        return f"{{{', '.join(map(_lua, value))}}}"
    return msgspec.json.encode(value).decode()
