"""Asks a trace of the first workgroup what an access, a shared array or a variable holds."""

import logging
from collections.abc import Callable
from functools import lru_cache, partial
from typing import TYPE_CHECKING

from lanewise.engine import Cancelled, Engine
from lanewise.ir.nodes import Region
from lanewise.ir.program import Program
from lanewise.queries.numbers import names_in
from lanewise.queries.view import Checked
from lanewise.rules.core.kernel import Kernel
from lanewise.views.accesses import AccessView
from lanewise.views.document import Document, Origins, code

if TYPE_CHECKING:
    from lanewise.infer.notation import Notation
    from lanewise.infer.samples import Sample

logger = logging.getLogger(__name__)


class Tracer:
    """It imports the emulator only when it is asked, since that takes time to load."""

    def __init__(self, engine: Engine, analyses: list[Checked], cancelled: Callable[[], bool]) -> None:
        self.engine = engine
        self.analyses = analyses
        self.cancelled = cancelled
        self.is_hurried = False  # It runs nothing, and only notes that it was asked to.
        self.was_asked = False
        self.has_deferred = self.wants_launches = False

    def declines(self) -> bool:
        self.was_asked = True
        return self.is_hurried

    def defers(self, kernel: Kernel) -> bool:
        """Work on its synchronisation has to wait: for a later turn, or for the launches that record a pipeline."""
        is_early = kernel.is_pipelined and any(each.awaits_launches for each in self.analyses if kernel in each.kernels)
        self.wants_launches |= is_early
        self.has_deferred |= is_early or self.is_hurried
        return is_early or self.is_hurried

    def of_access(self, view: AccessView) -> Origins | None:
        if self.declines():
            return None
        from lanewise.infer.holdings import moved_by
        from lanewise.views.origins import of_holdings

        def ask(notation: "Notation") -> Origins | None:
            holdings = moved_by(notation.sample, view.span, view.node.kind)
            return of_holdings(view.kernel, notation, holdings, f"first {view.node.kind}s {{}}")

        return self._asked(view.kernel, ask)

    def of_array(self, kernel: Kernel, region: Region) -> Origins | None:
        if self.declines():
            return None
        from lanewise.infer.holdings import contents_of
        from lanewise.views.origins import of_array

        def ask(notation: "Notation") -> Origins | None:
            found = contents_of(notation.sample, region)
            return of_array(notation, region, *found) if found else None

        return self._asked(kernel, ask)

    def of_variable(self, checked: Checked, path: str, offset: int, *, is_declaration: bool) -> Document | None:
        """In the first kernel that names it there. This takes a trace of its own."""
        from lanewise.infer.holdings import observed
        from lanewise.infer.probes import name_of, settle
        from lanewise.views.origins import of_holdings

        def ask(kernel: Kernel, notation: "Notation") -> Origins | None:
            verb = "holds {} once it is written" if is_declaration else "first holds {}"
            return of_holdings(kernel, notation, observed(notation.sample), verb)

        analysis = checked.analysis
        for kernel, program in self.engine.probed_programs(analysis, path, offset, self.cancelled) if analysis else ():
            if probe := settle(program, is_declaration=is_declaration):
                found = self._asked(kernel, partial(ask, kernel), program)
                document = Document(code(name_of(probe)), [], lanes=program.subgroup_size)
                return document.having(found) if found else None
        return None

    def prepare(self, kernel: Kernel) -> None:
        self._asked(kernel, lambda notation: None)

    def _asked(
        self, kernel: Kernel, ask: Callable[["Notation"], Origins | None], probed: Program | None = None
    ) -> Origins | None:
        from lanewise.infer.notation import MAX_TERMS
        from lanewise.infer.samples import sample_of

        if not kernel.simulation.runs:
            return None
        given, _ = names_in(next(each for each in self.analyses if kernel in each.kernels))
        try:
            sample = sample_of(kernel, given, self.cancelled, probed)
            if isinstance(sample, str):
                return None
            notation = _notation(
                sample, tuple((sample.arguments.values | kernel.program.launch.passed | given).items())
            )
            notation.terms_left = MAX_TERMS
            return ask(notation)
        except Cancelled:
            raise
        except Exception:  # The rest of the hover is worth having.
            logger.exception("The trace of %s failed", kernel.program.name)
            return None


def forget_traces() -> None:
    """Each holds on to the whole analysis of its kernel."""
    if _notation.cache_info().currsize:  # Otherwise the emulator may not even be loaded.
        from lanewise.infer.samples import forget_samples

        forget_samples()
        _notation.cache_clear()


@lru_cache(1)
def _notation(sample: "Sample", arguments: tuple[tuple[str, float], ...]) -> "Notation":
    from lanewise.infer.notation import Notation

    return Notation(sample, dict(arguments))
