"""When `check` collects garbage. Nearly all that an analysis makes lives until it ends, and is then one large cycle."""

import gc

# In new objects. Searching an analysis that is under way would take a third of a slow file's time, and free little.
OFTEN, SELDOM = 200_000, 10_000_000
LONG_WORK, WORK_A_FULL_SEARCH = 400_000, 1_000_000

_work_since_full_search = 0


def collect_every(objects: int) -> None:
    gc.set_threshold(objects, 10, 10)


def collect_after(work: int = 0) -> None:
    """After each analysis, while it is still in the processor's cache. Little of it outlives that."""
    global _work_since_full_search
    _work_since_full_search += work
    is_due = _work_since_full_search > WORK_A_FULL_SEARCH
    _work_since_full_search *= not is_due
    gc.collect(2 if is_due else 1)
