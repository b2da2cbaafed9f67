"""Queries a layer, and gets every row of it whether or not its server can page."""

from collections.abc import AsyncIterator, Mapping
from typing import Any
from urllib.parse import urlencode
from zoneinfo import ZoneInfo

from msgspec import Struct

from builderhelp import (
    GEOMETRY,
    BadSetting,
    Description,
    Garbled,
    Geometry,
    Pages,
    Query,
    Reader,
    Rejected,
    Reply,
    Row,
    Secret,
    Setup,
    SourceDown,
)

from .layer import Field, Layer, Meanings, SpatialReference

_LONGEST_GET = 1800  # IIS, in front of many servers, refuses a query string over 2,048 characters
_OLD_SERVERS_LIMIT = 1000
_IDS_A_REQUEST = 500
_DEGREES = 4326
_POLYGONS = "esriGeometryPolygon"
_ABOUT_THE_REPLY = ("outFields", "returnGeometry", "outSR", "geometryPrecision", "timeReferenceUnknownClient")

Parameters = Mapping[str, str | int]


class Feature(Struct):
    attributes: Row
    geometry: dict[str, Any] | None = None


class FeatureSet(Struct, rename="camel"):
    features: list[Feature]
    fields: list[Field] | None = None
    exceeded_transfer_limit: bool | None = None
    spatial_reference: SpatialReference | None = None


class ObjectIds(Struct, rename="camel"):
    object_ids: list[int] | None
    exceeded_transfer_limit: bool = False


def _fault_in(body: Any) -> SourceDown | None:
    error = body.get("error") if isinstance(body, dict) else None
    if not error:
        return None
    code = error.get("code") if isinstance(error, dict) else None
    passes = isinstance(code, int) and (code == 429 or code >= 500)
    return (SourceDown if passes else Rejected)(f"ArcGIS error: {error}")


class ArcGis(Reader):
    def __init__(
        self, url: str, token: Secret | None, zone: str | None, outlines: bool, setup: Setup
    ) -> None:
        self._gives_outlines = outlines
        self._url = url.partition("?")[0].rstrip("/").removesuffix("/query")
        self._service = setup.http.service(
            self._url,
            headers={"X-Esri-Authorization": f"Bearer {token.reveal()}"} if token else None,
            fault_in=_fault_in,
        )
        try:
            self._zone = ZoneInfo(zone) if zone else None
        except (KeyError, ValueError, OSError):
            raise BadSetting(
                "timezone", f'No time zone "{zone}". Write one such as "America/Chicago".'
            ) from None
        self._layer = Layer()
        self._meanings = Meanings(self._layer, self._zone)

    async def describe(self) -> Description:
        try:
            layer = (await self._service.request(self._url, {"f": "json"})).read(Layer)
        except Rejected:
            # A proxy may pass on queries alone. If the fault is another, the query meets it too.
            layer = self._layer
        if layer.fields is None and (parts := [*(layer.layers or ()), *(layer.tables or ())]):
            listed = ", ".join(f"/{part.id} ({part.name})" for part in parts[:50])
            raise Rejected(f"The url is that of a whole service. End it with one of its layers: {listed}.")
        self._layer, self._meanings = layer, Meanings(layer, self._zone)
        return Description(
            self._meanings.columns() or None, layer.name, layer.extent.stated() if layer.extent else None
        )

    async def rows(self, query: Query) -> Pages:
        if self._layer.fields is None:
            await self.describe()  # a refusal that has passed must not leave codes and dates unread
        layer, meanings = self._layer, self._meanings
        where = query.condition()
        if where is None:
            return
        names = [*(column.name for column in query.columns), layer.object_id, layer.subtyped_by]
        asked: dict[str, str | int] = {
            "where": where or "1=1",
            "outFields": ",".join(dict.fromkeys(filter(None, names))) if query.columns else "*",
            "returnGeometry": "false",
        }
        if layer.dates_in_unknown_timezone:
            asked["timeReferenceUnknownClient"] = "true"
        asked |= self._of_geometry(layer, query)
        async for page in self._pages(layer, asked, query.page_size):
            stored = [feature.attributes for feature in page.features]
            rows = meanings.rows(stored, page.fields or (), [column.name for column in query.ids])
            crs = page.spatial_reference.crs if page.spatial_reference else None  # some servers ignore outSR
            for row, feature in zip(rows, page.features, strict=True):
                if feature.geometry and query.with_geometry:
                    row[GEOMETRY] = Geometry(feature.geometry, None if crs == str(_DEGREES) else crs)
            yield rows

    def _of_geometry(self, layer: Layer, query: Query) -> dict[str, str | int]:
        in_degrees: dict[str, str | int] = {
            "returnGeometry": "true",
            "outSR": _DEGREES,
            "geometryPrecision": 8,
        }
        if query.envelope is None:
            has_shapes = layer.geometry_type in (_POLYGONS, "esriGeometryPoint")
            return in_degrees if query.with_geometry and has_shapes and self._gives_outlines else {}
        if layer.fields is not None and layer.geometry_type != _POLYGONS:
            raise Rejected("An overlay needs a layer of polygons, and this is not one.")
        return in_degrees | {
            "geometry": ",".join(map(str, query.envelope)),
            "geometryType": "esriGeometryEnvelope",
            "spatialRel": "esriSpatialRelIntersects",
            "inSR": _DEGREES,
        }

    async def _pages(self, layer: Layer, asked: Parameters, page_size: int) -> AsyncIterator[FeatureSet]:
        can, object_id = layer.advanced_query_capabilities, layer.object_id
        paging: dict[str, str | int] = {}
        if object_id and layer.supports_advanced_queries and can.supports_order_by:
            paging["orderByFields"] = object_id
        limit = layer.max_record_count or _OLD_SERVERS_LIMIT
        if paging and can.supports_pagination and page_size < limit:
            paging["resultRecordCount"] = limit = page_size
        seen: set[object] = set()
        offset = 0
        while True:
            page = (await self._query({**asked, **paging})).read(FeatureSet)
            count = len(page.features)
            offset += count
            if object_id:
                page.features = _unseen(page.features, object_id, seen)
            yield page
            has_repeats = len(page.features) < count
            # The oldest servers stop at their limit without a word.
            is_cut = count == limit if page.exceeded_transfer_limit is None else page.exceeded_transfer_limit
            if not (is_cut or has_repeats):
                return
            if has_repeats or not count or not can.supports_pagination or (object_id and not paging):
                break
            paging["resultOffset"] = offset
        if not object_id:
            raise Rejected("The layer has more rows than one reply holds, and neither paging nor object ids.")
        async for page in self._by_object_id(asked, object_id, seen, min(limit, _IDS_A_REQUEST)):
            yield page

    async def _by_object_id(
        self, asked: Parameters, object_id: str, seen: set[object], size: int
    ) -> AsyncIterator[FeatureSet]:
        """For a server whose paging cannot be trusted: the list of ids has no limit."""
        which = {name: value for name, value in asked.items() if name not in _ABOUT_THE_REPLY}
        listed = (await self._query({**which, "returnIdsOnly": "true"})).read(ObjectIds)
        if listed.exceeded_transfer_limit:
            raise Rejected("The layer cannot page, and has more object ids than one reply holds.")
        missing = sorted(set(listed.object_ids or ()) - seen)
        for start in range(0, len(missing), size):
            wanted = missing[start : start + size]
            while wanted:
                page = (await self._query({**asked, "objectIds": ",".join(map(str, wanted))})).read(
                    FeatureSet
                )
                page.features = _unseen(page.features, object_id, seen)
                if not page.features:
                    raise Garbled(f"It lists the object id {wanted[0]}, and does not send that row.")
                yield page
                wanted = [one for one in wanted if one not in seen]

    async def _query(self, parameters: Parameters) -> Reply:
        parameters = {**parameters, "f": "json"}
        if len(urlencode(parameters)) > _LONGEST_GET:
            return await self._service.request(f"{self._url}/query", form=parameters)
        return await self._service.request(f"{self._url}/query", parameters)


def _unseen(features: list[Feature], object_id: str, seen: set[object]) -> list[Feature]:
    fresh = []
    for feature in features:
        number = feature.attributes.get(object_id)
        if number is None or number not in seen:
            seen.add(number)
            fresh.append(feature)
    return fresh
