"""Every name that `from builderhelp import ...` gives a plugin."""

from builderhelp.api.caller import Caller
from builderhelp.api.calling import (
    BadSetting,
    CannotList,
    Garbled,
    Http,
    Rejected,
    Reply,
    Service,
    SourceDown,
)
from builderhelp.api.content import Audio, Content, Contents, Embedded, Image, Link, Message, Text
from builderhelp.api.drivers import (
    MAX_ROWS,
    Column,
    Description,
    Driver,
    Kind,
    Match,
    Pages,
    Query,
    Reader,
    Setup,
)
from builderhelp.api.errors import NotFound, SiteError, ToolError, Unavailable
from builderhelp.api.handles import Context, Customer, Parcel
from builderhelp.api.hooks import API_VERSION, CallRecord, hookimpl
from builderhelp.api.ids import field_name
from builderhelp.api.marks import describe, header, label
from builderhelp.api.offers import Deprecation, Lookup, Prompt, Resource, Tool, lookup, prompt, resource, tool
from builderhelp.api.questions import Form, Roots, Sample, Visit
from builderhelp.api.results import RESULT_BYTES, Packet, ParcelMatch, ParcelMatches, Row, RowFilter, Section
from builderhelp.api.secrets import Secret
from builderhelp.api.tables import Database, Statements, Tables, Transaction

__all__ = [
    "API_VERSION",
    "MAX_ROWS",
    "RESULT_BYTES",
    "Audio",
    "BadSetting",
    "CallRecord",
    "Caller",
    "CannotList",
    "Column",
    "Content",
    "Contents",
    "Context",
    "Customer",
    "Database",
    "Deprecation",
    "Description",
    "Driver",
    "Embedded",
    "Form",
    "Garbled",
    "Http",
    "Image",
    "Kind",
    "Link",
    "Lookup",
    "Match",
    "Message",
    "NotFound",
    "Packet",
    "Pages",
    "Parcel",
    "ParcelMatch",
    "ParcelMatches",
    "Prompt",
    "Query",
    "Reader",
    "Rejected",
    "Reply",
    "Resource",
    "Roots",
    "Row",
    "RowFilter",
    "Sample",
    "Secret",
    "Section",
    "Service",
    "Setup",
    "SiteError",
    "SourceDown",
    "Statements",
    "Tables",
    "Text",
    "Tool",
    "ToolError",
    "Transaction",
    "Unavailable",
    "Visit",
    "describe",
    "field_name",
    "header",
    "hookimpl",
    "label",
    "lookup",
    "prompt",
    "resource",
    "tool",
]
