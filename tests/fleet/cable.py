"""A loopback relay between one replica and the test's PostgreSQL, which can fail as a network does."""

import asyncio
import threading
from contextlib import suppress


class Cable:
    def __init__(self, port):
        self._to = port
        self._fault = None
        self._lines = set()
        self._lost = set()  # these stay open, and never carry a byte again
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)

    def __enter__(self):
        self._thread.start()
        self._server = self._run(asyncio.start_server(self._relay, "127.0.0.1", 0))
        self.port = self._server.sockets[0].getsockname()[1]
        return self

    def __exit__(self, *_):
        self._run(self._close())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def url_for(self, url):
        return url.replace(f":{self._to}/", f":{self.port}/")

    def fail(self, fault):
        """A "reset" closes every connection, a "silence" swallows all that is sent, and None mends it."""
        self._run(self._fail(fault))

    def _run(self, work):
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()

    async def _fail(self, fault):
        self._fault = fault
        if fault == "silence":
            self._lost |= self._lines
        elif fault == "reset":
            for line in self._lines:
                line.transport.abort()

    async def _close(self):
        self._server.close()
        await self._fail("reset")
        await asyncio.gather(*asyncio.all_tasks() - {asyncio.current_task()}, return_exceptions=True)

    async def _relay(self, reader, writer):
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", self._to)
        self._lines |= {writer, far_writer}
        await self._fail(self._fault)
        await asyncio.gather(self._carry(reader, far_writer), self._carry(far_reader, writer))
        self._lines -= {writer, far_writer}

    async def _carry(self, reader, writer):
        with suppress(OSError):
            while data := await reader.read(1 << 16):
                if writer not in self._lost:
                    writer.write(data)
        writer.close()
