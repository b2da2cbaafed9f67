"""BuilderHelp's speed, measured beside its peers. Run `python -m benchmarks --help`."""

import sys

OURS = "BuilderHelp"


class BenchmarkError(Exception):
    """The benchmark cannot go on, or its figures would mean nothing."""


def say(progress: str) -> None:
    print(progress, file=sys.stderr)
