"""When the analysis process collects garbage. A collection cannot be interrupted, so it keeps clear of the next key."""

import gc

# In new objects.
AFTER_A_PAUSE = 5_000
AFTER_FIRST_FINDINGS = 60_000  # The key has only just been pressed, and the runs that follow can be abandoned.
AFTER_A_STEP = 120_000
WHILE_ORDERS_WAIT = 400_000


class Collector:
    def __init__(self) -> None:
        self._has_survivors = False  # That are not frozen.
        self._is_owed = False

    def collect_past(self, new_objects: int) -> None:
        if gc.get_count()[0] > new_objects:
            gc.collect()
            self._has_survivors, self._is_owed = True, False

    def after_step(self, *, is_awaited: bool) -> None:
        """A long analysis that an edit cuts short leaves much garbage, and that edit is not to wait for it."""
        if is_awaited and not self._is_owed:
            self._is_owed = gc.get_count()[0] > WHILE_ORDERS_WAIT
        else:
            self.collect_past(AFTER_A_STEP)

    def when_idle(self) -> None:
        """What lives now is frozen, so that the collections between keystrokes visit only newer analyses."""
        if self._has_survivors:
            gc.unfreeze()
            gc.collect()
            gc.freeze()
            self._has_survivors = False
