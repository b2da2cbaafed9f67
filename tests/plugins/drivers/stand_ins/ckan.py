"""A resource in a CKAN DataStore."""

import json
from datetime import date

from tests.plugins.drivers.stand_ins.server import Response, StandIn, is_number

RESOURCE = "6f1c2a9e-0b57-4d55-9a3e-7c41d2e8b0aa"


def error(status, kind, **details):
    return Response({"success": False, "error": {"__type": kind, **details}}, status)


class Ckan(StandIn):
    def __init__(self, rows, rows_max=32_000, estimates=False):
        super().__init__()
        self.url = f"{self.root}/dataset/permits/resource/{RESOURCE}"
        self.rows = [{"_id": number, **row} for number, row in enumerate(rows, 1)]
        self.rows_max, self.estimates = rows_max, estimates
        self.types = {name: self._type(name) for name in dict.fromkeys(n for row in self.rows for n in row)}

    def _type(self, name):
        value = next((row[name] for row in self.rows if row.get(name) is not None), "")
        return "timestamp" if isinstance(value, date) else "numeric" if is_number(value) else "text"

    def answer(self, request):
        params = request.params
        if not request.path.endswith("/action/datastore_search") or params.get("resource_id") != RESOURCE:
            return error(404, "Not Found Error")
        filters, names = params.get("filters", {}), params.get("fields", list(self.types))
        filters = json.loads(filters) if isinstance(filters, str) else filters
        names = names.split(",") if isinstance(names, str) else names
        if unknown := {*filters, *names} - self.types.keys():
            return error(409, "Validation Error", fields=[f'field "{name}" not in table' for name in unknown])
        if any(self.types[name] == "numeric" and not is_number(value) for name, value in filters.items()):
            return error(409, "Validation Error", query=["invalid input syntax for type numeric"])
        rows = [row for row in self.rows if all(row.get(name) == value for name, value in filters.items())]
        offset, limit = int(params.get("offset", 0)), min(int(params.get("limit", 100)), self.rows_max)
        if "sort" not in params and offset:
            rows.reverse()  # nothing promises the same order twice
        result = {
            "fields": [{"id": name, "type": self.types[name]} for name in names],
            "records": [
                {name: _sent(row.get(name)) for name in names} for row in rows[offset : offset + limit]
            ],
            "total": len(rows) // 2 if self.estimates else len(rows),
            "total_was_estimated": self.estimates,
            "_links": {"next": f"{request.path}?resource_id={RESOURCE}&offset={offset + limit}"},
        }
        return Response({"success": True, "result": result})


def _sent(value):
    return f"{value:%Y-%m-%dT%H:%M:%S}" if isinstance(value, date) else value
