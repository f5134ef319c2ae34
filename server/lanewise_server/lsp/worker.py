"""The analysis process: takes orders on stdin, and reports on stdout."""

import gc
import os
import sys
import threading
from collections import deque
from queue import Empty, SimpleQueue
from typing import BinaryIO

from msgspec import msgpack

from lanewise.engine import Cancelled
from lanewise_server.lsp import messages
from lanewise_server.lsp.messages import Client, Closed, DiskChanged, Order, Query, Report, Snapshot, Withdrawn
from lanewise_server.lsp.session import Session

# Not every editor watches files for us, so an idle worker looks for changes on disk itself.
IDLE_SECONDS = 1.0
# A collection in the middle of an analysis would double its time. They are made between analyses instead.
EDITS_BETWEEN_COLLECTIONS = 16


def main() -> None:
    reports = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # So that a stray print cannot corrupt a report.
    gc.disable()
    gc.freeze()
    Worker(Inbox(sys.stdin.buffer), reports).run()


class Inbox:
    """Reads orders on a thread of its own, so that an analysis can see an edit arrive."""

    def __init__(self, stream: BinaryIO) -> None:
        self._orders: SimpleQueue[Order] = SimpleQueue()
        self._changes_read = 0
        self._changes_taken = 0
        threading.Thread(target=self._read, args=(stream,), daemon=True).start()

    def has_change(self) -> bool:
        """Whether an order is waiting that may make work in progress worthless."""
        return self._changes_read != self._changes_taken

    def take(self, timeout: float) -> Order | None:
        try:
            order = self._orders.get(timeout=timeout)
        except Empty:
            return None
        self._changes_taken += isinstance(order, Snapshot | Client)
        return order

    def _read(self, stream: BinaryIO) -> None:
        decoder: msgpack.Decoder[Order] = msgpack.Decoder(Order)
        try:
            while header := stream.read(messages.LENGTH.size):
                order = decoder.decode(stream.read(*messages.LENGTH.unpack(header)))
                self._changes_read += isinstance(order, Snapshot | Client)
                self._orders.put(order)
        finally:
            os._exit(0)  # The server has gone, and no work is worth finishing.


class Worker:
    """First the diagnostics of the document edited last, then the queries, then the other documents."""

    def __init__(self, inbox: Inbox, reports: BinaryIO) -> None:
        self._inbox = inbox
        self._reports = reports
        self._session = Session(self._send, inbox.has_change)
        self._edited: str | None = None
        self._queries: deque[Query] = deque()
        self._unchecked: list[str] = []
        self._edits_since_collection = 0

    def run(self) -> None:
        while True:
            working = self._edited or self._queries or self._unchecked
            if order := self._inbox.take(0 if working else IDLE_SECONDS):
                self._obey(order)
            elif working:
                self._work()
            else:
                self._collect(1)
                self._unchecked = list(self._session.documents)

    def _obey(self, order: Order) -> None:
        match order:
            case Query():
                self._queries.append(order)
                return
            case Withdrawn():
                self._queries = deque(query for query in self._queries if query.id != order.id)
                return
            case Snapshot():
                self._session.edit(order)
                self._edited = order.uri
                self._edits_since_collection += 1
            case Closed():
                self._session.close(order.uri)
            case Client():
                self._session.configure(order)
            case DiskChanged():
                self._session.disk_changed()
        self._unchecked = list(self._session.documents)

    def _work(self) -> None:
        """One step. If an edit interrupts it, it stays to be done."""
        try:
            if self._edited:
                self._session.refresh(self._edited)
                self._edited = None
            elif self._queries:
                self._send(self._session.answer(self._queries[0]))
                self._queries.popleft()
            else:
                self._session.refresh(self._unchecked[-1])
                self._unchecked.pop()
        except Cancelled:
            pass
        self._collect(EDITS_BETWEEN_COLLECTIONS)

    def _collect(self, after_edits: int) -> None:
        if self._edits_since_collection >= after_edits:
            self._edits_since_collection = 0
            gc.collect()

    def _send(self, report: Report) -> None:
        self._reports.write(report.framed())
        self._reports.flush()


if __name__ == "__main__":
    main()
