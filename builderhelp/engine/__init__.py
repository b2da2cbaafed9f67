"""The catalog, running a tool, assembling a packet, and freshness."""

from builderhelp.engine.footprint import import_without

import_without("structlog", "rich")  # whose tracebacks would also print local variables, rows and all
