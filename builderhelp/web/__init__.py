"""The HTTP server."""

from builderhelp.engine.footprint import defer

defer("yaml")  # Litestar imports it for OpenAPI pages, which are off
