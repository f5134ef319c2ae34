"""The value at a place, if it is a descriptor that a `wgmma` is given."""

from functools import partial

from lanewise.frontends.translation import Symbol
from lanewise.ir import nodes as ir
from lanewise.ir.pipelines import WarpgroupProduct
from lanewise.ir.types import S64, U64
from lanewise.queries import pipelines
from lanewise.queries.navigation import Meaning, named_at
from lanewise.queries.origins import Tracer
from lanewise.queries.subjects import Subject, placed
from lanewise.queries.view import Checked, View
from lanewise.rules.core.kernel import Kernel
from lanewise.source.spans import Span
from lanewise.views.document import code


def descriptor_at(view: View, offset: int, tracer: Tracer) -> Subject | None:
    """This takes an analysis of its own, so it is tried only on a name that may have 64 bits."""
    for checked in view.checked[:1]:
        kernels = [each for each in checked.kernels if each.program.launch.is_pipelined and each.once(_has_products)]
        if not kernels or not (named := named_at(view, checked, offset)):
            continue
        name, declared = named
        if not any(map(_may_be_one, declared)) or tracer.defers(kernels[0]):
            continue
        place = checked.as_read(view.file).path, name.span.start
        if place not in checked.descriptors:
            checked.descriptors[place] = _first_value(checked, kernels, place, tracer)
        if found := checked.descriptors[place]:
            span, bits = found
            if document := pipelines.of_value(kernels, span, code(name.span.text), bits):
                return Subject(span, partial(placed, document, span))
    return None


def _may_be_one(meaning: Meaning) -> bool:
    is_value = isinstance(meaning, Symbol) and meaning.kind in ("variable", "parameter", "field", "function")
    return is_value and getattr(meaning, "type", None) in (None, U64, S64)


def _first_value(
    checked: Checked, kernels: list[Kernel], place: tuple[str, int], tracer: Tracer
) -> tuple[Span, int] | None:
    from lanewise.infer.first_values import first_value  # It takes time to load.

    probed = checked.analysis and tracer.engine.probe(checked.analysis, *place, tracer.cancelled)
    if not probed or not (kernel := next((each for each in kernels if each.program.name == probed.program.name), None)):
        return None
    bits = first_value(probed.program, pipelines.chosen(kernel), tracer.cancelled)
    return None if bits is None else (probed.span, bits)


def _has_products(kernel: Kernel) -> bool:
    computed = (node for node in kernel.dataflow.nodes if isinstance(node, ir.Computed))
    return any(isinstance(node.function, WarpgroupProduct) for node in computed)
