"""Runs a function over many items on all cores, and survives the death of a worker."""

import gc
import os
import sys
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from concurrent.futures import Executor
    from multiprocessing.context import BaseContext

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


def run_all(
    function: Callable[[_Item], _Result],
    items: Sequence[_Item],
    on_death: Callable[[_Item], _Result],
    workers: int | None = None,
) -> Generator[_Result, None, None]:
    """The results in the items' order. A terminal gets a progress bar, which is hidden while one is being used."""
    results: Iterator[tuple[int, _Result]]
    if workers == 1 or len(items) <= 1:
        results = enumerate(map(function, items))
    else:
        results = _in_processes(function, dict(enumerate(items)), on_death, workers or cores())
    without_bar: Callable[[], AbstractContextManager[object]] = nullcontext
    if sys.stderr.isatty() and len(items) > 1:
        from tqdm import tqdm

        tqdm.monitor_interval = 0  # Its thread would be running when the workers are forked.
        results = iter(tqdm(results, total=len(items), unit=" builds", leave=False))
        without_bar = tqdm.external_write_mode
    done = 0
    early: dict[int, _Result] = {}
    for index, result in results:
        early[index] = result
        while done in early:
            with without_bar():
                yield early.pop(done)
            done += 1


def _in_processes(
    function: Callable[[_Item], _Result],
    pending: dict[int, _Item],
    on_death: Callable[[_Item], _Result],
    workers: int,
) -> Iterator[tuple[int, _Result]]:
    while pending:
        yield from _until_a_death(function, pending, workers)
        if pending:  # Any of those that were running may be to blame, so the first is tried alone.
            index = next(iter(pending))
            alone = {index: pending.pop(index)}
            yield from _until_a_death(function, alone, 1)
            yield from ((index, on_death(item)) for item in alone.values())


def _until_a_death(
    function: Callable[[_Item], _Result], pending: dict[int, _Item], workers: int
) -> Iterator[tuple[int, _Result]]:
    """Takes each item out of `pending` once it is done."""
    from concurrent.futures import BrokenExecutor, as_completed

    pool = pool_of(min(workers, len(pending)))
    try:
        futures = {pool.submit(function, item): index for index, item in pending.items()}
        for future in as_completed(futures):
            result = future.result()
            index = futures.pop(future)
            del pending[index]
            yield index, result
    except BrokenExecutor:
        return
    finally:
        pool.shutdown(cancel_futures=True)


def pool_of(workers: int, context: "BaseContext | None" = None) -> "Executor":
    from concurrent.futures import ProcessPoolExecutor

    return ProcessPoolExecutor(workers, context, initializer=_start_worker, initargs=gc.get_threshold())


def _start_worker(*collector_thresholds: int) -> None:
    import multiprocessing
    import signal
    import threading

    def end_with_parent() -> None:
        """A worker would otherwise wait for ever on a parent that was killed."""
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    gc.set_threshold(*collector_thresholds)
    gc.freeze()  # A full collection need not walk, and so copy, what came from the parent.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    threading.Thread(target=end_with_parent, daemon=True).start()


def cores() -> int:
    if sys.platform == "linux":
        return len(os.sched_getaffinity(0))
    return min(os.cpu_count() or 1, 61)  # Windows waits on no more processes than that.
