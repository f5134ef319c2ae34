"""Standard input for the event loop. pygls's own reader changes threads three times for each message."""

import asyncio
import contextlib
import os
import sys
import threading

CHUNK_BYTES = 1 << 16


class Stdin(asyncio.StreamReader):
    def __init__(self) -> None:
        super().__init__()
        # A thread, because on Windows an event loop cannot watch an inherited pipe.
        threading.Thread(target=self._pump, args=(asyncio.get_running_loop(),), daemon=True).start()

    async def readexactly(self, n: int) -> bytes:
        await asyncio.sleep(0)  # The handler of the message before must start before an edit can overtake it.
        try:
            return await super().readexactly(n)
        except asyncio.IncompleteReadError:
            return b""

    def _pump(self, loop: asyncio.AbstractEventLoop) -> None:
        with contextlib.suppress(RuntimeError):  # The loop has closed.
            while chunk := os.read(sys.stdin.fileno(), CHUNK_BYTES):
                loop.call_soon_threadsafe(self.feed_data, chunk)
            loop.call_soon_threadsafe(self.feed_eof)
