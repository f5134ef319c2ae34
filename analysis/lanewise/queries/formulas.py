"""What a kernel without a formula computes, and the comments that pin it."""

import logging
import re
from collections import Counter
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from msgspec import Struct

from lanewise.config.description import ELEMENTS
from lanewise.engine import Analysis, Cancelled, Engine
from lanewise.findings import Severity
from lanewise.ir.layout import element_of
from lanewise.ir.nodes import Access, Space
from lanewise.ir.types import Scalar
from lanewise.queries.actions import comments_before
from lanewise.queries.numbers import names_in
from lanewise.queries.view import Checked, View
from lanewise.rules.core.kernel import Kernel
from lanewise.rules.registry import COVERAGE_RULES
from lanewise.source.spans import Edit, Span, apply_edits
from lanewise.views.document import Document, Table, code, printable

if TYPE_CHECKING:
    from lanewise.infer.formulas import Inference, Inferred

logger = logging.getLogger(__name__)
_UNUSUAL = re.compile(r"@|(?:^|,)\d")  # A pitch, or a size that nothing names.


class Unpinned(Struct, frozen=True):
    """A kernel that ran, writes to a buffer and has no formula: the first of its variants and instantiations."""

    checked: Checked
    kernel: Kernel
    key: str  # Names it again after an edit.

    @property
    def span(self) -> Span:
        return self.kernel.program.site.span

    @property
    def builds(self) -> int:
        """Comments above the kernel apply to them all."""
        return sum(kernel.program.site.span == self.span for kernel in self.checked.kernels)

    @property
    def known(self) -> "Inference | None":
        return self.checked.inferences.get(self.kernel)

    @property
    def may_have_formula(self) -> bool:
        return self.known is None or hasattr(self.known, "shapes")


def unpinned(view: View) -> list[Unpinned]:
    found: dict[Span, Unpinned] = {}
    names = Counter[str]()
    for checked in view.checked:
        for kernel in filter(_is_unpinned, checked.kernels):
            if view.shows(span := kernel.program.site.span) and span not in found:
                found[span] = Unpinned(checked, kernel, span.text + "'" * names[span.text])
                names[span.text] += 1
    return list(found.values())


def inferred(each: Unpinned, cancelled: Callable[[], bool]) -> "Inference":
    from lanewise.infer.formulas import infer  # The emulator takes time to load.

    if (found := each.known) is None:
        try:
            found = infer(each.kernel, *names_in(each.checked), cancelled)
        except Cancelled:
            raise
        except Exception as error:
            logger.exception("The inference for %s failed", each.kernel.program.name)
            found = f"a fault in lanewise ({type(error).__name__})"
        each.checked.inferences[each.kernel] = found
    return found


def summary(each: Unpinned, inference: "Inference") -> str:
    from lanewise.infer.formulas import Inferred

    if isinstance(inference, str):
        return f"no formula: {inference}"
    if isinstance(inference, Inferred):
        # A wrong pitch, or a sum that ends early, shows only in a shape.
        odd = [f"{view.name}={sizes}" for view, sizes in inference.shapes if _UNUSUAL.search(sizes)]
        text = " · ".join(filter(None, [f"computes {inference.formula}", " ".join(odd)]))
    else:
        text = f"no one formula: it begins as {inference.formula}, but {inference.clause}"
    first = f"the first of {each.builds} builds" if each.builds > 1 else ""
    return " · ".join(filter(None, [text, *inference.conditions, first]))


def explain(each: Unpinned, cancelled: Callable[[], bool]) -> Document:
    found = record(each, cancelled)
    advice = "To pin it, write above the kernel" + " (with its own names for what differs by build)" * (each.builds > 1)
    comments = [Table("", [f"{advice}:"], [[printable(f"// lanewise: {text}")] for text in found["comments"]])]
    return Document(code(each.kernel.program.name), [code(found["summary"]), *comments * bool(found["comments"])])


def record(each: Unpinned, cancelled: Callable[[], bool]) -> dict[str, Any]:
    """An entry of `inspect`'s JSON. The comments describe just the launch that was verified."""
    from lanewise.infer.formulas import Inferred

    inference = inferred(each, cancelled)
    return {
        "kernel": each.kernel.program.name,
        "summary": summary(each, inference),
        "formula": inference.formula if isinstance(inference, Inferred) else None,
        "comments": directives(inference, fix_sizes=True) if isinstance(inference, Inferred) else [],
    }


def pinned(engine: Engine, each: Unpinned, cancelled: Callable[[], bool]) -> Edit | str:
    """The comments, tried on the edited text. Or a sentence that says why there are none."""
    from lanewise.infer.formulas import Inferred, infer

    inference, before = inferred(each, cancelled), each.checked.analysis
    if not isinstance(inference, Inferred) or before is None:
        return f"`{each.span.text}` has {summary(each, inference)}."
    if edit := _best(engine, each, before, inference, cancelled):
        return edit
    # A constant or a setting's name may mean nothing where the kernel starts.
    if isinstance(plain := infer(each.kernel, {}, {}, cancelled), Inferred):
        edit = _best(engine, each, before, plain, cancelled)
    scope = f" for all its {each.builds} builds" if each.builds > 1 else ""
    return edit or f"`{each.span.text}` computes {inference.formula}, but we found no comments that say so{scope}."


def directives(inference: "Inferred", *, fix_sizes: bool) -> list[str]:
    """Without `fix_sizes`, `check` is left to choose the sizes and factors, and so tries ragged ones."""
    from lanewise.infer.samples import array_in

    shapes = [
        f"{view.name}={sizes}{_suffix(view.element, element_of(array_in(view.region)[1]))}"
        for view, sizes in inference.shapes
    ]
    free = set() if fix_sizes else inference.described
    values = [f"{name}={value:g}" for name, value in inference.arguments.items() if name not in free]
    return [
        *([f"set {' '.join(values)}"] if values else []),
        *([f"grid {inference.grid}"] if inference.grid else []),
        *([f"shape {' '.join(shapes)}"] if shapes else []),
        f"computes {inference.formula}",
    ]


def _is_unpinned(kernel: Kernel) -> bool:
    stores = (node for node in kernel.simulation.live if isinstance(node, Access) and node.kind != "load")
    writes = any(node.region is None or node.region.space is Space.GLOBAL for node in stores)
    return writes and bool(kernel.simulation.runs) and kernel.program.launch.formula is None


def _best(
    engine: Engine, each: Unpinned, before: Analysis, inference: "Inferred", cancelled: Callable[[], bool]
) -> Edit | None:
    """Sizes stay open if that brings no finding. What is still found at the sizes that were verified is real."""
    program, file = each.kernel.program, each.span.file
    line = min(
        site.span.line for site in (program.site, *[r.site for r in program.routines[:1]]) if site.span.file is file
    )
    while line > 1 and file.line(line - 1).lstrip().startswith(("template", "[", "__launch_bounds__")):
        line -= 1
    settings = [variant.settings for variant in before.variants]
    unfit = {"unused-setting", "wrong-result", "unwritten-output"}
    if each.builds > 1:  # The grid was found for the first, and another may have another tile.
        unfit |= {"out-of-bounds", "global-race"}
    taken = None
    for texts in dict.fromkeys(tuple(directives(inference, fix_sizes=fixed)) for fixed in (False, True)):
        edit = comments_before(file, line, list(texts), before.variants[0].translation.language)
        files = engine.files.with_text({file.path: apply_edits(file.text, [edit])})
        after = Engine(files).analyse(before.file.path, settings, cancelled)
        news = _faults(after) - _faults(before)
        formulas = (kernel.program.launch.formula for kernel in after.kernels if kernel.program.name == program.name)
        if any(formulas) and not news.keys() & unfit:
            taken = edit
            if not news:
                break
    return taken


def _faults(analysis: Analysis) -> Counter[str]:
    found = analysis.findings
    return Counter(each.rule for each in found if each.severity > Severity.HINT or each.rule in COVERAGE_RULES)


def _suffix(element: Scalar, declared: Scalar | None) -> str:
    return "" if element == declared else next(f":{name}" for name, each in ELEMENTS.items() if each == element)
