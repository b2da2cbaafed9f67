"""Outlines: importing them, finding one by a point, and laying two overlays on a packet's."""

import math
import random
import resource
import shutil
import struct
import time
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, islice
from pathlib import Path
from statistics import median

import pyproj
import shapefile
import shapely
from shapely.geometry import shape

from benchmarks import BenchmarkError, answers, say, work
from benchmarks.goals import Verdict, at_most
from benchmarks.processes import Server, run
from benchmarks.site import BUILDERHELP, Site, import_command
from benchmarks.workloads import Request, tool_call

_CRS, _EAST, _NORTH = "EPSG:2284", 11_200_000, 3_800_000  # Virginia's State Plane, in feet
_WIDTH, _DEPTH = 70, 120
_SAMPLE = 1000
_HOMES = work.Size(_SAMPLE, 1)  # the parcels that have a packet's sections
_OVERLAYS = {"zoning": 1500, "flood": 4000}  # and the width of their polygons
_PUBLIC = ["--jurisdiction", work.JURISDICTION, "--public-record", "--scope", "property:read"]


def _corner(number: int, count: int) -> tuple[int, int]:
    """Neighbours have unrelated numbers, so that the homes are all over the county."""
    row, column = divmod(number * 2_654_435_761 % count, math.isqrt(count))
    return _EAST + column * _WIDTH, _NORTH + row * _DEPTH


def _write_map(path: Path, features: Iterator[tuple[Sequence[str], list[tuple[float, float]]]]) -> Path:
    """Packed here, since pyshp takes longer to write a county than all that is timed."""
    shp, shx, dbf = (bytearray() for _ in range(3))
    for number, ((code, address), ring) in enumerate(features, 1):
        xs, ys = zip(*ring, strict=True)
        box = min(xs), min(ys), max(xs), max(ys)
        body = struct.pack(f"<i4d3i{2 * len(ring)}d", 5, *box, 1, len(ring), 0, *chain.from_iterable(ring))
        shx += struct.pack(">2i", 50 + len(shp) // 2, len(body) // 2)
        shp += struct.pack(">2i", number, len(body) // 2) + body
        dbf += f" {code:20}{address:30}".encode()
    for suffix, data in ((".shp", shp), (".shx", shx)):
        header = struct.pack(">i20xi", 9994, 50 + len(data) // 2) + struct.pack("<2i64x", 1000, 5)
        path.with_suffix(suffix).write_bytes(header + data)
    header = struct.pack("<4BL2H20x", 3, 126, 1, 1, len(shx) // 8, 97, 51)
    columns = (
        struct.pack("<11sc4xB15x", name, b"C", width) for name, width in ((b"CODE", 20), (b"ADDRESS", 30))
    )
    path.with_suffix(".dbf").write_bytes(header + b"".join(columns) + b"\r" + dbf)
    path.with_suffix(".prj").write_text(pyproj.CRS(_CRS).to_wkt("WKT1_ESRI"))
    return path


def _lots(count: int) -> Iterator[tuple[Sequence[str], list[tuple[float, float]]]]:
    """Of twelve vertices."""
    steps = [(0, 0), (0, 40), (1, 80), (0, 120), (20, 119), (45, 119), (70, 120), (70, 80), (69, 40), (70, 0)]
    for number in range(count):
        east, north = _corner(number, count)
        record = work.parcel_id(number).partition(":")[2], f"{number % 9000 + 1} Mill Rd"
        yield record, [(east + x, north + y) for x, y in (*steps, (35, 1), (0, 0))]


def _zones(count: int, width: int) -> Iterator[tuple[Sequence[str], list[tuple[float, float]]]]:
    """Squares of 400 vertices, which cover the county and cut across its lots."""
    side = math.isqrt(count) + 2
    for east in range(_EAST - 33, _EAST + side * _WIDTH, width):
        for north in range(_NORTH - 33, _NORTH + side * _DEPTH, width):
            square = shapely.box(east, north, east + width, north + width, ccw=False).segmentize(width / 100)
            yield (f"Z{(east + 3 * north) // width % 7}", ""), list(square.exterior.coords)


def _read_and_reproject(path: Path) -> float:
    """Processor seconds with pyshp, shapely and pyproj: those of the first 100,000 records, scaled to all."""
    began, transformer = time.process_time(), pyproj.Transformer.from_crs(_CRS, 4326, always_xy=True)
    with shapefile.Reader(path) as reader:
        count = len(reader)
        records = islice(reader.iterShapeRecords(), timed := min(count, 100_000))
        while batch := [shape(one.shape) for one in islice(records, 4000)]:
            shapely.transform(batch, transformer.transform, interleaved=False)
    return (time.process_time() - began) * count / timed


def _children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _latencies(server: Server, token: str, kinds: Sequence[Sequence[Request]]) -> list[float]:
    """The median of each kind, in milliseconds. They take turns, and no request is made twice."""
    seconds: list[list[float]] = [[] for _ in kinds]
    with answers.connect(server) as connection:
        for requests in zip(*kinds, strict=True):
            for own, request in zip(seconds, requests, strict=True):
                began = time.perf_counter()
                answers.result_of(connection, request, token)
                own.append(time.perf_counter() - began)
    return [1000 * median(own) for own in seconds]


def _costs(server: Server, token: str, kinds: Sequence[Sequence[Request]]) -> list[float]:
    """The server's processor seconds for each kind, which a busy machine disturbs less."""
    costs = []
    for requests in kinds:
        began = server.cpu_seconds()
        _latencies(server, token, [requests])
        costs.append(max(server.cpu_seconds() - began, 0.01))
    return costs


def measure(folder: Path, count: int, extra: Mapping[str, str], core: int | None) -> Iterator[Verdict]:
    site = Site(folder / "places", _HOMES, extra)
    shutil.rmtree(site.folder, ignore_errors=True)
    site.folder.mkdir(parents=True)
    say(f"Writing {count:,} outlines")
    lots = _write_map(site.folder / "lots.shp", _lots(count))
    run([BUILDERHELP, "init", site.root], site.environment)
    before = _children_seconds()
    run([BUILDERHELP, "import", lots, "--as", "lots", "--parcel", "CODE", *_PUBLIC], site.environment)
    ours = _children_seconds() - before
    yield at_most(
        f"an import ({ours:.1f} s), over reading and reprojecting", ours / _read_and_reproject(lots), 2
    )

    for name, width in _OVERLAYS.items():
        zones = _write_map(site.folder / f"{name}.shp", _zones(count, width))
        run([BUILDERHELP, "import", zones, "--as", f"{name}_map", "--overlay", *_PUBLIC], site.environment)
    for section in work.SECTIONS:
        work.write_csv(file := site.folder / f"{section.name}.csv", section, _HOMES)
        run(import_command(file, section), site.environment)
    site.read_into_memory()
    yield from _time_calls(site, count, core)


def _time_calls(site: Site, count: int, core: int | None) -> Iterator[Verdict]:
    token, to_degrees = site.token("--role", "admin"), pyproj.Transformer.from_crs(_CRS, 4326, always_xy=True)
    sample = random.Random(3).sample(range(count), _SAMPLE)
    points = []
    for east, north in (_corner(number, count) for number in sample):
        longitude, latitude = to_degrees.transform(east + 30, north + 50)
        points.append(tool_call("find_parcels", latitude=latitude, longitude=longitude))
    homes = [work.parcel_id(number) for number in range(_SAMPLE)]
    lookups = [tool_call(f"get_{work.LOOKUP_SECTION.name}", parcel_id=home) for home in homes]
    packets = [tool_call("get_owner_packet", parcel_id=home) for home in homes]
    with site.serving(core) as server:
        for number, point in zip(sample[:20], points, strict=False):
            found = [one["parcel_id"] for one in answers.ask(server, point, token)["parcels"]]
            if found != [work.parcel_id(number)]:
                raise BenchmarkError(f"The point on {work.parcel_id(number)} gave {found}.")
        sections = answers.ask(server, packets[0], token)["sections"]
        if any(
            abs(sum(row["share"] for row in sections[f"{one}_map"]["rows"]) - 1) > 0.01 for one in _OVERLAYS
        ):
            raise BenchmarkError(f"The overlays do not cover {homes[0]}.")
        lookup, point_ms, with_overlays = _latencies(server, token, [lookups, points, packets])
        lookup_cost, point_cost, overlays_cost = _costs(server, token, [lookups, points, packets])
        for name in ("lots", *(f"{one}_map" for one in _OVERLAYS)):
            run([BUILDERHELP, "source", "remove", name, "--force"], site.environment)
        time.sleep(1)
        lookup_again, plain = _latencies(server, token, [lookups, packets])
        (plain_cost,) = _costs(server, token, [packets])
    yield at_most("a point, over one lookup, in the server's time", point_cost / lookup_cost, None)
    yield at_most("two overlays, over no map, in the server's time", overlays_cost / plain_cost, None)
    yield at_most(f"a point ({point_ms:.2f} ms), over one lookup", point_ms / lookup, 2)
    # Each is held against the lookups of its own run, since the machine's pace may change between them.
    ratio = (with_overlays / lookup) / (plain / lookup_again)
    yield at_most(f"a packet with two overlays ({with_overlays:.2f} ms), over one with no map", ratio, 3)
