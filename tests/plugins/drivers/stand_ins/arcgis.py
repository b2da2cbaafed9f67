"""A layer of an ArcGIS feature service."""

from datetime import UTC, date, datetime, time

from tests.plugins.drivers.stand_ins.filtering import BadWhere, Filter
from tests.plugins.drivers.stand_ins.server import Response, StandIn, is_number

SERVICE = "/arcgis/rest/services/Permits/FeatureServer"


def error(code, message):
    return Response({"error": {"code": code, "message": message, "details": []}})


class ArcGis(StandIn):
    """`paging` is "works", "refused" (10.3 and later, on some data), "ignored" (before 10.3) or "silent"
    (before 10.1, which does not say that it has cut a reply)."""

    def __init__(self, rows, *, limit=1000, paging="works", short_by=0, token=None, fields=None, **layer):
        super().__init__()
        self.url = f"{self.root}{SERVICE}/0"
        self.rows = [{"OBJECTID": number, **row} for number, row in enumerate(rows, 1)]
        self.limit, self.paging, self.short_by, self.token = limit, paging, short_by, token
        self.ignores_where = False
        names = list(dict.fromkeys(name for row in self.rows for name in row))
        self.fields = [self._field(name) | (fields or {}).get(name, {}) for name in names]
        self.layer = {"name": "Building permits", "geometryType": "esriGeometryPoint", **layer}
        if paging != "silent":
            self.layer["maxRecordCount"] = limit
        if paging in ("works", "refused"):
            self.layer["advancedQueryCapabilities"] = {"supportsPagination": paging == "works"}
        numbers = {one["name"] for one in self.fields if one["type"].endswith(("OID", "Double"))}
        self._filter = Filter(self.rows, names, numbers)

    @property
    def queries(self):
        return [request.params for request in self.requests if request.path.endswith("/query")]

    def _field(self, name):
        value = next((row[name] for row in self.rows if row.get(name) is not None), "")
        kind = "Date" if isinstance(value, date) else "Double" if is_number(value) else "String"
        return {"name": name, "alias": name, "type": f"esriFieldType{'OID' if name == 'OBJECTID' else kind}"}

    def answer(self, request):
        if request.params.get("f") != "json":
            return Response(b"<html>ArcGIS REST Services Directory</html>")
        if self.token and request.headers["X-Esri-Authorization"] != f"Bearer {self.token}":
            return error(499, "Token Required")
        if request.path == SERVICE:
            return Response({"layers": [{"id": 0, "name": "Building permits"}], "tables": []})
        if request.path == f"{SERVICE}/0":
            return Response({**self.layer, "fields": self.fields})
        if request.path == f"{SERVICE}/0/query":
            return self._query(request.params)
        return error(400, "Invalid URL")

    def meets(self, row, params):
        return True

    def geometry(self, row, params):
        return {"x": 1, "y": 2}

    def projection(self, params):
        return 4326

    def _query(self, params):
        try:
            rows = [
                self.rows[at] for at in self._filter.positions("1" if self.ignores_where else params["where"])
            ]
        except BadWhere:
            return error(400, "Unable to complete operation.")
        rows = [row for row in rows if self.meets(row, params)]
        if "objectIds" in params:
            wanted = set(map(int, params["objectIds"].split(",")))
            rows = [row for row in rows if row["OBJECTID"] in wanted]
        if params.get("returnCountOnly") == "true":
            return Response({"count": len(rows)})
        if params.get("returnIdsOnly") == "true":
            return Response({"objectIds": [row["OBJECTID"] for row in rows] or None})
        if self.paging == "refused" and params.keys() & {"resultOffset", "resultRecordCount"}:
            return error(400, "Pagination is not supported.")
        pages = self.paging == "works"
        start = int(params.get("resultOffset", 0)) if pages else 0
        size = min(int(params.get("resultRecordCount", self.limit)), self.limit) if pages else self.limit
        size -= self.short_by if "objectIds" not in params else 0
        names = [one["name"] for one in self.fields]
        asked = names if params["outFields"] == "*" else params["outFields"].split(",")
        if not set(asked) <= set(names):
            return error(400, "Failed to execute query.")
        is_bare = params.get("returnGeometry", "").lower() == "false"
        features = [
            {"attributes": {name: _sent(row.get(name)) for name in asked}}
            | ({} if is_bare else {"geometry": self.geometry(row, params)})
            for row in rows[start : start + size]
        ]
        reply = {"fields": [one for one in self.fields if one["name"] in asked], "features": features}
        if not is_bare:
            reply["spatialReference"] = {"wkid": self.projection(params)}
        if start + size < len(rows) and self.paging != "silent":
            reply["exceededTransferLimit"] = True
        return Response(reply)


def _sent(value):
    if not isinstance(value, date):
        return value
    moment = value if isinstance(value, datetime) else datetime.combine(value, time(), UTC)
    return int(moment.timestamp() * 1000)
