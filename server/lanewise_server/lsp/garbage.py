"""When the analysis process collects garbage. A collection cannot be interrupted, so it keeps clear of the next key."""

import gc

# In new objects. Each costs several times as much in a collection that does not fit the processor's cache.
IN_A_PAUSE = 5_000
AFTER_FIRST_FINDINGS = 100_000
AFTER_A_STEP = 100_000
AT_MOST = 400_000
FEW = 50_000  # New objects and survivors together, for a collection that is over between two keys.


class Collector:
    def __init__(self) -> None:
        self._survivors = 0  # That are not frozen.
        self._has_first_findings = False  # Since it was last idle. The next edit will most likely have some too.
        self._is_owed = False

    @property
    def is_quick_now(self) -> bool:
        """As with a small file, whose garbage would otherwise pile up for one long stall."""
        return IN_A_PAUSE < gc.get_count()[0] < FEW - self._survivors

    def after_first_findings(self) -> None:
        """The key has only just been pressed, and the runs that follow can be abandoned."""
        self._has_first_findings = True
        self._collect_past(AFTER_FIRST_FINDINGS)

    def after_step(self, *, is_awaited: bool) -> None:
        """A long analysis that an edit cuts short leaves much garbage, and that edit is not to wait for it."""
        if is_awaited and not self._is_owed:
            self._is_owed = gc.get_count()[0] > AT_MOST
        else:
            self._collect_past(AT_MOST if self._has_first_findings else AFTER_A_STEP)

    def in_a_pause(self) -> None:
        self._collect_past(IN_A_PAUSE)

    def when_idle(self) -> None:
        """What lives now is frozen, so that the collections between keystrokes visit only newer analyses."""
        self._has_first_findings = False
        if self._survivors:
            gc.unfreeze()
            gc.collect()
            gc.freeze()
            self._survivors = 0

    def _collect_past(self, new_objects: int) -> None:
        if gc.get_count()[0] > new_objects:
            gc.collect()
            self._survivors, self._is_owed = len(gc.get_objects()), False
