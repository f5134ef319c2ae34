"""Which layout a matrix may have, and the edit that changes it."""

from collections.abc import Iterator
from functools import partial

from lanewise.findings import Finding, Fix, Proposal, Related
from lanewise.ir.sites import Site
from lanewise.ir.types import E4M3, E5M2
from lanewise.ir.vectors import Demands, Layout, OuterProduct, Slot, VectorSum
from lanewise.rules.core.grading import Premise, graded
from lanewise.rules.core.kernel import Kernel
from lanewise.rules.edits.strides import GUESS
from lanewise.rules.vectors.uses import Use, uses
from lanewise.source.spans import Edit

RULE = "invalid-matrix-layout"


def invalid_matrix_layout(kernel: Kernel) -> Iterator[Finding]:
    for use in uses(kernel):
        demands = use.subject.api.demands
        if demands is None or use.number is None:
            continue
        if objection := objection_to(use):
            message = f"{objection} {advice(use)}"
            yield layout_finding(use, RULE, use.premises, message)
        elif finding := _of_stride(use, demands):
            yield finding


def objection_to(use: Use) -> str | None:
    """Why the API forbids this layout here."""
    layout, demands, element = use.layout, use.subject.api.demands, use.weights.interpretation
    if demands is None or use.number is None:
        return None
    if layout is None:
        return f"There is no layout {use.number}."
    found = f"`{use.layout_name}`"
    if isinstance(use.subject, OuterProduct):
        return None if layout is Layout.TRAINING else f"An outer product cannot be accumulated into {found}."
    if use.weights.transposed and not layout.optimal:
        return f"A matrix in {found} cannot be transposed."
    if demands.fp8_needs_optimal and element is not None and element.component in (E4M3, E5M2) and not layout.optimal:
        return f"An {element.name} matrix cannot be in {found}."
    return None


def advice(use: Use) -> str:
    api, best = use.subject.api, best_layout(use)
    purpose = "training" if best is Layout.TRAINING else "inference"
    stride = " with stride 0" if api.demands is not None and api.demands.zero_optimal_stride else ""
    return (
        f"For {purpose}, use `{api.spelling(best)}`{stride}, and convert the matrix on the host with {api.conversion}."
    )


def best_layout(use: Use) -> Layout:
    """A kernel that accumulates outer products is training."""
    return Layout.INFERENCING if next(use.kernel.operations(OuterProduct), None) is None else Layout.TRAINING


def layout_finding(use: Use, rule: str, premises: list[Premise], message: str) -> Finding:
    """On the call. A helper that is given its layout from two places has two things to mend."""
    span, origin = use.node.site.span, use.weights.layout_origin
    place = origin.span if origin else None
    related = (Related(place, "the layout is set here"),) if place else ()
    return graded(
        rule,
        message,
        span,
        premises,
        related=related,
        propose=partial(_relayout, use),
        cause=(span.key, place and place.key),
    )


def _of_stride(use: Use, demands: Demands) -> Finding | None:
    site = use.weights.stride_site
    span = (site or use.node.site).span
    if use.layout is not None and use.layout.optimal:
        if not demands.zero_optimal_stride or not (found := use.witness(Slot.STRIDE, bool)):
            return None
        stride, premises = found
        message = f"The stride is {stride}; with `{use.layout_name}`, {demands.source} needs 0."
        # A name may stand for a helper's parameter, which other callers need.
        literal = site.editable if site and _is_number(site) else None
        fixes = [Fix("Change the stride to 0", (Edit(literal, "0"),), GUESS)] if literal else []
        return graded(RULE, message, span, premises, propose=lambda: map(Proposal, fixes))
    count, length = use.lines or (0, 0)
    # A stride that is also misaligned is reported as that.
    if count < 2 or not (found := use.witness(Slot.STRIDE, lambda n: n < length and n % demands.stride_alignment == 0)):
        return None
    stride, premises = found
    line = "row" if use.layout is Layout.ROW_MAJOR else "column"
    message = (
        f"The stride is {stride} bytes, less than the {length} of a {line}, so the {line}s overlap. "
        f"Strides of cooperative vectors count bytes."
    )
    return graded(RULE, message, span, premises)


def _relayout(use: Use) -> Iterator[Proposal]:
    """Changes the layout where it was set, or else the argument that passes it."""
    api, weights = use.subject.api, use.weights
    if use.kernel.program.dialect.workgroup_barrier is None:
        return
    name = api.spelling(best_layout(use))
    origins: list[Site | None] = [*weights.layout_mentions] or [weights.layout_origin]
    sharing = [
        other
        for other in uses(use.kernel)
        if not isinstance(other.subject, VectorSum) and other.weights.layout_origin in origins
    ]
    # An origin is the last word of a layout's name, or a number.
    number = next(str(number) for number, (_, spelled) in api.layouts.items() if spelled == name)
    at_origins = {
        site: (api.qualifier + name if api.is_declared else number) if _is_number(site) else name for site in origins
    }
    for changes, affected in ((at_origins, sharing), ({weights.layout_site: api.qualifier + name}, [use])):
        if api.demands is not None and api.demands.zero_optimal_stride:
            changes |= {other.weights.stride_site: "0" for other in affected if other.values(Slot.STRIDE) != [0]}
        edits = [Edit(span, text) for site, text in changes.items() if site and (span := site.editable)]
        if len(edits) == len(changes):
            fix = Fix(f"Use `{name}`", tuple(dict.fromkeys(edits)), "the host must convert the matrix")
            yield Proposal(fix, family="layout")


def _is_number(site: Site | None) -> bool:
    return site is not None and site.span.text[:1].isdigit()
