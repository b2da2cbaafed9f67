"""A loopback proxy that adds a token, since the suite sends none and the server has no mode without."""

import socket
import threading
from contextlib import contextmanager, suppress
from socketserver import StreamRequestHandler, ThreadingTCPServer
from urllib.parse import urlsplit


def _pour(read, destination):
    with suppress(OSError):
        while data := read(65536):
            destination.sendall(data)
    with suppress(OSError):
        destination.shutdown(socket.SHUT_RDWR)


@contextmanager
def adding_token(url, token):
    """Yields the proxy's root URL. The suite's own bytes, odd headers too, pass through unchanged."""
    target = urlsplit(url)
    # One request on each connection, so that the proxy need not find where the next begins.
    added = f"Authorization: Bearer {token}\r\nConnection: close\r\n".encode()

    class Relay(StreamRequestHandler):
        def handle(self):
            if request_line := self.rfile.readline():
                with socket.create_connection((target.hostname, target.port)) as server:
                    server.sendall(request_line + added)
                    replies = threading.Thread(target=_pour, args=(server.recv, self.connection))
                    replies.start()
                    _pour(self.rfile.read1, server)
                    replies.join()

    with ThreadingTCPServer(("127.0.0.1", 0), Relay) as proxy:
        proxy.daemon_threads = True
        threading.Thread(target=proxy.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{proxy.server_address[1]}"
        finally:
            proxy.shutdown()
