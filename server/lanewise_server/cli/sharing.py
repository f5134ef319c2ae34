"""Shares the kernels of one slow file among several cores. The result is what one core would give."""

import io
import math
import pickle
import sys
import time
from collections.abc import Iterable, Iterator, MutableSequence, Sequence
from contextlib import ExitStack, suppress
from typing import TYPE_CHECKING

from msgspec import Struct, structs

from lanewise.engine import running
from lanewise.engine.analysis import AccessSite, Examined, Variant, access_sites
from lanewise.engine.running import Spent
from lanewise.findings import Finding, Proposal
from lanewise.source.spans import SourceFile
from lanewise_server.cli.parallel import pool_of

if TYPE_CHECKING:
    from concurrent.futures import Future

WORTH_SECONDS = 0.1  # Of runs, before other processes are started.
MOST_PROCESSES = 8  # Each may spend a whole budget, and hundreds of megabytes, on a result that is not taken.


class Summary(Struct):
    """What a report needs of a kernel that another process examined."""

    findings: list[Finding]
    ran: bool
    sites: dict[AccessSite, bool]
    work: int
    assumed: Spent  # By the kernels before it: those that had ended when it began.
    taken: Spent


def can_share(variants: Sequence[Variant]) -> bool:
    """It takes a fork, since programs do not cross between processes. A second subgroup size takes a whole file."""
    is_one_size = all(each.translation.at_other_size is None for each in variants)
    return sys.platform == "linux" and is_one_size and sum(len(each.translation.programs) for each in variants) > 1


def examined_on(cores: int, file: SourceFile, variants: Sequence[Variant]) -> tuple[list[Variant], list[Summary]]:
    """With whole launches. Those that have a summary have no `kernel`, and their findings propose nothing."""
    done, summaries = [], []
    with ExitStack() as stack:
        queue = _Queue(cores, file, variants, stack)
        for variant in variants:
            examined, spent = [], Spent()
            for entry in variant.translation.entries:
                if (summary := queue.take()) and summary.assumed.leaves_as_much(spent):
                    examined.append(Examined(entry, findings=summary.findings, ran=summary.ran))
                    summaries.append(summary)
                    taken = summary.taken
                else:
                    examined.append(running.alone(variant, entry, spent, queue.share_if_slow))
                    taken = Spent.on(examined[-1])
                spent += queue.note(taken)
            done.append(running.with_statuses(variant, examined))
    return done, summaries


class _Queue:
    """This process takes the kernels in order, until that has been slow. Others then take all that are left."""

    def __init__(self, cores: int, file: SourceFile, variants: Sequence[Variant], stack: ExitStack) -> None:
        self._cores = cores
        self._stack = stack
        self._due = time.monotonic() + WORTH_SECONDS
        self._kernels = [(each, number) for each in variants for number in range(len(each.translation.entries))]
        self._files = list({file, *(source for each in variants for source in each.translation.sources)})
        self._present = -1
        self._futures: dict[int, Future[bytes]] = {}
        self._taken: MutableSequence[float] = [0.0] * 2 * len(self._kernels)  # The two parts of each one's `Spent`.

    def take(self) -> Summary | None:
        """Of the next kernel. None: it is for this process, which also repeats any failure of another."""
        self._present += 1
        future = self._futures.pop(self._present, None)
        if future is None or future.exception():
            return None
        reader = pickle.Unpickler(io.BytesIO(future.result()))
        reader.persistent_load = self._files.__getitem__  # type: ignore[method-assign]
        summary: Summary = reader.load()
        return summary

    def note(self, taken: Spent) -> Spent:
        self._taken[2 * self._present : 2 * self._present + 2] = structs.astuple(taken)
        return taken

    def share_if_slow(self) -> bool:
        """Called where a run asks whether it is cancelled, so that a slow first kernel holds up no other."""
        if time.monotonic() > self._due and (left := range(self._present + 1, len(self._kernels))):
            self._due = math.inf
            self._share(left)
        return False

    def _share(self, left: range) -> None:
        from concurrent.futures import BrokenExecutor
        from multiprocessing import get_context

        global _queue
        _queue, forking = self, get_context("fork")
        with suppress(OSError, BrokenExecutor):  # A sandbox may allow no more processes.
            self._taken = forking.RawArray("d", self._taken)
            pool = pool_of(min(self._cores, len(left), MOST_PROCESSES), forking)
            self._stack.callback(pool.shutdown, cancel_futures=True)
            self._futures = {index: pool.submit(_summarize, index) for index in left}
        _queue = None

    def summarize(self, index: int) -> bytes:
        """In another process."""
        variant, number = self._kernels[index]
        before = self._taken[2 * (index - number) : 2 * index]
        assumed = Spent(int(sum(before[::2])), sum(before[1::2]))
        examined = running.alone(variant, variant.translation.entries[number], assumed, lambda: False)
        self._present = index
        sites = access_sites(filter(None, [examined.kernel]))
        taken = self.note(Spent.on(examined))
        writer = pickle.Pickler(written := io.BytesIO())
        writer.persistent_id = self._number_of_file  # type: ignore[method-assign]
        writer.dump(Summary(list(_plain(examined.findings)), examined.ran, sites, examined.work, assumed, taken))
        return written.getvalue()

    def _number_of_file(self, value: object) -> int | None:
        return self._files.index(value) if isinstance(value, SourceFile) else None


_queue: _Queue | None = None  # What a forked process works on.


def _summarize(index: int) -> bytes:
    assert _queue
    return _queue.summarize(index)


def _plain(findings: Iterable[Finding]) -> Iterator[Finding]:
    return (structs.replace(each, propose=each.propose and _no_proposals) for each in findings)


def _no_proposals() -> Iterable[Proposal]:
    return ()
