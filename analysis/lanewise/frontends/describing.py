"""Gives each kernel the launch that the settings and its comments describe, in any language."""

from collections.abc import Callable, Iterable, Sequence

from msgspec import Struct

from lanewise.config.comments import descriptions_in
from lanewise.config.description import Description
from lanewise.config.errors import BadValue
from lanewise.config.settings import Settings
from lanewise.findings import Finding, Severity
from lanewise.frontends.binding import Binder, Names, Unfit
from lanewise.frontends.tables import Tables
from lanewise.ir.launch import Launch
from lanewise.source.spans import SourceFile, Span

RULE = "unused-setting"


class Refusal(Struct, frozen=True):
    """Why a kernel did not take the settings' description."""

    key: str  # As in `Unfit`.
    message: str
    progress: int  # How many of its parts did suit. The kernel that was meant has most.


class Descriptions:
    """The descriptions of one file, and what its kernels made of them."""

    def __init__(self, settings: Settings, files: Iterable[SourceFile], inactive: Sequence[Span] = ()) -> None:
        self.tables = Tables(settings)
        self._described = [settings.description, *[each.description for each in settings.kernels]]
        self._call = settings.call
        self.comments: dict[Span, Description] = {}
        self.is_taken = False  # Some kernel has all the names of the file's description.
        # Of each table with a description: None once a kernel has taken it, or else where and why one did not.
        self._table_refusals: dict[str, tuple[Span, str] | None] = {}
        self.refusals: list[Refusal] = []
        self._faults: dict[Span, str] = {}
        for place, found in (each for file in files for each in descriptions_in(file)):
            if any(span.file.path == place.file.path and span.start <= place.start < span.end for span in inactive):
                continue
            if isinstance(found, BadValue):
                self._faults[place] = f"This comment is not used: {found.message}."
            else:
                self.comments[place] = found.without_data() if self._call else found

    @property
    def has_grid(self) -> bool:
        return any(each.grid for each in (*self._described, *self.comments.values()))

    def expressions(self) -> list[str]:
        """All that settings and comments write in the kernel's language."""
        written = (text for each in self.comments.values() for text in each.expressions())
        return list(dict.fromkeys([*self.tables.expressions(), *written]))

    def launch(
        self, own: Launch, names: Names, name: str, kernel: Span, kernels: Callable[[], Iterable[Span]]
    ) -> Launch:
        """`own` is what the source's launch gives. `kernel` is where this one is named, and `kernels` where all are."""
        if self._call and not self._call.means(name):
            return own
        written, others = Description(), [kernel, *kernels()] if self.comments else []
        for place, part in self.comments.items():
            written |= part if _next_below(place, others) == kernel else Description()
        given = self.tables.settings_of(name).description
        tables = [each.pattern for each in self.tables.naming(name) if each.description]
        for description in filter(None, (given and written | given, written)):
            binder = Binder(names)
            try:
                launch = binder.launch(description, own)
            except Unfit as unfit:
                if unfit.place is None and unfit.lacking:
                    self.refusals += [] if tables else [Refusal(unfit.key, unfit.clause, binder.progress)]
                    self._table_refusals = dict.fromkeys(tables, (kernel, unfit.clause)) | self._table_refusals
                    continue
                self._note_taken(description is not written, tables)
                self._faults.setdefault(unfit.place or kernel, f"The launch's description is not used: {unfit.clause}")
                break
            self._note_taken(description is not written, tables)
            return launch
        return own

    def _note_taken(self, is_from_settings: bool, tables: list[str]) -> None:
        if is_from_settings:
            self.is_taken = True
            self._table_refusals |= dict.fromkeys(tables)

    def unanswered(self, all_were_asked: bool) -> list[Refusal]:
        """A kernel that could not be lowered may be the one that is meant."""
        return self.refusals if all_were_asked and not self.is_taken else []

    def findings(self, kernels: Sequence[Span], *, is_whole: bool = True) -> list[Finding]:
        """`is_whole`: these are all of the file's kernels."""
        judged = self.comments if is_whole and not self._call else ()
        stray = [place for place in judged if _next_below(place, kernels) is None]
        faults = dict.fromkeys(stray, "This comment is not used: no kernel follows it in this file.") | self._faults
        for place, clause in filter(None, self._table_refusals.values()):
            faults.setdefault(place, f"The launch's description in this kernel's table is not used: {clause}")
        return [Finding(RULE, Severity.ERROR, message, place) for place, message in faults.items()]


def _next_below(comment: Span, kernels: Iterable[Span]) -> Span | None:
    below = [each for each in kernels if each.file.path == comment.file.path and each.start > comment.start]
    return min(below, key=lambda each: each.start, default=None)
