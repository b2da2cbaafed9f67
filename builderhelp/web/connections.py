"""What this server adds to uvicorn's handling of a connection."""

from typing import Any

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol


class Connection(HttpToolsProtocol):
    def _close_streams(self) -> None:
        # uvicorn waits for open responses before it tells the application to stop, and a stream never ends.
        app: Any = self.app
        while not hasattr(app, "worker"):
            app = app.app
        if not app.worker.endpoint.listeners.is_closed:
            app.worker.endpoint.listeners.close()

    def retire(self, within: float) -> None:
        self._close_streams()
        super().retire(within)

    def shutdown(self) -> None:
        self._close_streams()
        super().shutdown()
