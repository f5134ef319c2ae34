"""When `check` collects garbage. Nearly all that an analysis makes lives until it ends, and is then one large cycle."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

# In new objects. Searching an analysis that is under way would take a third of a slow file's time, and free little.
OFTEN, SELDOM = 200_000, 10_000_000
LONG_WORK = 400_000
ANALYSES_A_FULL_SEARCH = 64


def collect_every(objects: int) -> None:
    gc.set_threshold(objects, 10, 10)


@contextmanager
def collected_often() -> Iterator[None]:
    """For work that makes and drops analyses of its own, as trying fixes does."""
    thresholds = gc.get_threshold()
    collect_every(OFTEN)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)


def collect_after(work: int) -> None:
    """After each analysis, while it is still in the processor's cache. Little but a long one needs a full search."""
    gc.collect(2 if work > LONG_WORK or gc.get_count()[2] >= ANALYSES_A_FULL_SEARCH else 1)
