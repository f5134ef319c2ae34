"""The analysis process: takes orders on stdin, and reports on stdout."""

import gc
import os
import sys
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import chain
from queue import Empty, SimpleQueue
from typing import BinaryIO

from msgspec import msgpack

from lanewise.engine import Cancelled
from lanewise_server.lsp import garbage, messages
from lanewise_server.lsp.messages import (
    Analysed,
    Answer,
    Built,
    Client,
    Closed,
    DiskChanged,
    Order,
    Query,
    Report,
    Snapshot,
    Withdrawn,
)
from lanewise_server.lsp.question import Postponed, Turn
from lanewise_server.lsp.session import Session
from lanewise_server.stack import with_room

# Not every editor can watch files for us, so an idle worker looks for changes on disk itself.
IDLE_SECONDS = 1.0
IDLE_WAITS = 5  # After so many of those, the user has turned to something else.
# The requests that an editor sends on new diagnostics have come by then.
FOLLOW_UP_SECONDS = 0.03
# After this long without an edit, a hover is likelier than another keystroke.
LULL_SECONDS = 0.4
# After the edited kernel of a large file, the others wait so long for another keystroke.
LINGER_SECONDS = 0.4
# Once an analysis has taken this long, a hover is answered from one kernel.
SLOW_SECONDS = 1.5
# How long a hover waits for a trace, before it is answered without.
PATIENCE_SECONDS = 0.4


def main() -> None:
    reports = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # So that a stray print cannot corrupt a report.
    gc.disable()  # A collection during an analysis would slow it greatly.
    gc.freeze()
    with_room(Worker(Inbox(sys.stdin.buffer), reports).run)


class Inbox:
    """Reads orders on a thread of its own, so that an analysis can see an edit arrive."""

    def __init__(self, stream: BinaryIO) -> None:
        self._arriving: SimpleQueue[Order] = SimpleQueue()
        self._seen: deque[Order] = deque()
        threading.Thread(target=self._read, args=(stream,), daemon=True).start()

    def waiting(self) -> deque[Order]:
        while not self._arriving.empty():
            self._seen.append(self._arriving.get())
        return self._seen

    def wait(self, timeout: float) -> bool:
        """Whether an order has come by then."""
        with suppress(Empty):
            self._seen.append(self._arriving.get(timeout=0 if self._seen else timeout))
        return bool(self._seen)

    def take(self, timeout: float) -> Order | None:
        try:
            return self._seen.popleft() if self._seen else self._arriving.get(timeout=timeout)
        except Empty:
            return None

    def _read(self, stream: BinaryIO) -> None:
        decoder: msgpack.Decoder[Order] = msgpack.Decoder(Order)
        try:
            while header := stream.read(messages.LENGTH.size):
                self._arriving.put(decoder.decode(stream.read(*messages.LENGTH.unpack(header))))
        finally:
            os._exit(0)  # The server has gone, and no work is worth finishing.


class Worker:
    """First the diagnostics of the document edited last, then queries, other documents, launches, and what can wait.

    A launch cannot be put aside and resumed, so queries are answered from inside it, when it asks whether to go on.
    """

    def __init__(self, inbox: Inbox, reports: BinaryIO) -> None:
        self._inbox = inbox
        self._reports = reports
        self._session = Session(self._send, self._interrupted, self._linger)
        self._edited: str | None = None
        self._queries: dict[Turn, list[Query]] = {turn: [] for turn in Turn}
        self._turn = Turn.AT_ONCE  # Of the step in progress.
        self._answering: Query | None = None  # Likewise.
        self._unchecked: list[str] = []
        self._fallbacks: deque[tuple[float, Query, Answer]] = deque()  # Each with the time at which it is due.
        self._slow_from = 0.0  # When the edited document's analysis has taken too long to wait for.
        self._tried: set[int] = set()  # The queries that have been put to a part of it.
        self._is_tracing_ahead = False
        self._collector = garbage.Collector()
        self._waits = 0  # Those that have timed out since the last order.

    def run(self) -> None:
        while True:
            working = (
                self._edited or self._unchecked or any(self._queries.values()) or self._session.awaiting_launches()
            )
            if not working and self._collector.is_quick_now and not self._inbox.wait(FOLLOW_UP_SECONDS):
                self._collector.in_a_pause()
            if order := self._inbox.take(0 if working else IDLE_SECONDS if self._waits else LULL_SECONDS):
                self._obey(order)
                self._waits = 0
            elif working:
                self._work()
            else:
                self._rest()
                self._waits += 1

    def _obey(self, order: Order) -> None:
        match order:
            case Query():
                self._enqueue(order)
                return
            case Withdrawn():
                for queries in self._queries.values():
                    queries[:] = [query for query in queries if query.id != order.id]
                return
            case Snapshot():
                self._session.edit(order)
                self._edited = order.uri
                waiting, self._queries = self._queries, {turn: [] for turn in Turn}
                for query in chain(*waiting.values()):
                    self._enqueue(query)
            case Closed():
                self._session.close(order.uri)
            case Client():
                self._session.configure(order)
            case DiskChanged():
                self._session.disk_changed()
            case Built():
                self._session.built(order)
        self._unchecked = list(self._session.documents)

    def _enqueue(self, query: Query) -> None:
        if self._session.is_outdated(query):
            self._send(Answer(query.id, outdated=True))
        else:
            self._queries[Turn.AT_ONCE].append(query)

    def _work(self) -> None:
        """One step. If it is interrupted, it stays to be done."""
        with suppress(Cancelled):
            if self._edited:
                self._slow_from, self._tried = time.monotonic() + SLOW_SECONDS, set()
                self._session.refresh(self._edited)
                self._edited = None
            elif self._queries[Turn.AT_ONCE]:
                self._answer(Turn.AT_ONCE)
            elif self._queries[Turn.SOON]:
                self._answer(Turn.SOON)
            elif self._unchecked:
                self._session.refresh(self._unchecked[-1], is_in_use=False)
                self._unchecked.pop()
            else:
                self._work_when_idle()
        is_asked = any(self._queries.values()) or any(isinstance(each, Query) for each in self._inbox.waiting())
        if not is_asked and self._session.put_away():
            self._collector.in_a_pause()
        self._collector.after_step(is_awaited=bool(self._inbox.waiting()))

    def _linger(self) -> None:
        if not self._inbox.wait(LINGER_SECONDS):
            self._collector.in_a_pause()

    def _work_when_idle(self) -> None:
        awaiting, asked = self._session.awaiting_launches(), self._queries[Turn.AFTER_LAUNCHES]
        if asked and asked[0].uri not in awaiting:
            self._answer(Turn.AFTER_LAUNCHES)
        elif awaiting:
            with self._step(Turn.AFTER_LAUNCHES, None):
                self._session.run_launches(asked[0].uri if asked else awaiting[0])
        else:
            self._answer(Turn.LAST)

    def _answer(self, turn: Turn) -> None:
        """The first query of that turn. Raises `Cancelled`."""
        query = self._queries[turn][0]
        try:
            with self._step(turn, query):
                self._send(self._session.answer(query, turn))
        except Postponed as postponed:
            self._queries[postponed.turn].append(query)
            if postponed.fallback:
                self._fallbacks.append(
                    (time.monotonic() + PATIENCE_SECONDS, query, Answer(query.id, postponed.fallback))
                )
        if query in self._queries[turn]:
            self._queries[turn].remove(query)

    @contextmanager
    def _step(self, turn: Turn, query: Query | None) -> Iterator[None]:
        paused = self._turn, self._answering
        self._turn, self._answering = turn, query
        try:
            yield
        finally:
            self._turn, self._answering = paused

    def _send_fallbacks(self) -> None:
        """Their queries are still worked on, so that the next hover finds the trace. The second answer is ignored."""
        while self._fallbacks and self._fallbacks[0][0] < time.monotonic():
            _, query, answer = self._fallbacks.popleft()
            if query in self._queries[Turn.SOON] or query in self._queries[Turn.AFTER_LAUNCHES]:
                self._send(answer)

    def _interrupted(self) -> bool:
        self._send_fallbacks()
        if self._edited and not self._answering and time.monotonic() > self._slow_from:
            self._answer_meanwhile()
        waiting = self._inbox.waiting()
        if waiting and self._turn is not Turn.AT_ONCE:
            return not self._pause()
        return bool(waiting) and any(map(self._interrupts, waiting))

    def _answer_meanwhile(self) -> None:
        """The queries on the edited document that need not wait for all of its analysis."""
        waiting, queued = self._inbox.waiting(), self._queries[Turn.AT_ONCE]
        while waiting and isinstance(waiting[0], Query | Withdrawn):
            self._obey(waiting.popleft())
        for query in [each for each in queued if each.uri == self._edited and each.id not in self._tried]:
            self._tried.add(query.id)
            with suppress(Cancelled), self._step(Turn.AT_ONCE, query):
                if answer := self._session.answer_from_a_part(query):
                    self._send(answer)
                    queued.remove(query)

    def _interrupts(self, order: Order) -> bool:
        """Whether it makes the step in progress worthless, or is more urgent."""
        match order:
            case Query():
                return not (self._edited or self._answering) and order.uri not in self._unchecked[-1:]
            case Withdrawn():
                return self._answering is not None and order.id == self._answering.id
        return not isinstance(order, DiskChanged | Built)

    def _pause(self) -> bool:
        """Answers the queries of earlier turns. False: the step in progress is no longer wanted."""
        while True:
            if waiting := self._inbox.waiting():
                if not isinstance(waiting[0], Query | Withdrawn | DiskChanged):
                    return False
                self._obey(waiting.popleft())
            elif (turn := self._earlier_turn()) is not None:
                with suppress(Cancelled):
                    self._answer(turn)
            else:
                return self._answering is None or self._answering in self._queries[self._turn]

    def _earlier_turn(self) -> Turn | None:
        """One whose first query can be answered now."""
        awaiting = self._session.awaiting_launches()
        for turn, queries in self._queries.items():
            if turn is Turn.SOON and self._is_tracing_ahead:  # It would begin the same trace again.
                continue
            if turn < self._turn and queries and (turn < Turn.AFTER_LAUNCHES or queries[0].uri not in awaiting):
                return turn
        return None

    def _rest(self) -> None:
        if self._waits == 0:
            self._session.prepare()
            self._is_tracing_ahead = True
            with suppress(Cancelled), self._step(Turn.LAST, None):
                if not self._inbox.waiting():
                    self._session.trace_ahead()
            self._is_tracing_ahead = False
            return
        if self._waits == 2:  # A hover is likeliest in the first two seconds.
            self._collector.in_a_pause()
        if self._waits == IDLE_WAITS:
            self._collector.when_idle()
        self._unchecked = list(self._session.documents)

    def _send(self, report: Report) -> None:
        self._reports.write(report.framed())
        self._reports.flush()
        if isinstance(report, Analysed) and report.is_provisional and not self._inbox.waiting():
            self._collector.after_first_findings()


if __name__ == "__main__":
    main()
