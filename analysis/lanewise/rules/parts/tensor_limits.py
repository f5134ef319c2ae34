"""What a tensor layout allows, beyond the bounds of the array behind it."""

from collections.abc import Iterator

from lanewise.findings import Finding
from lanewise.ir.nodes import TensorTile
from lanewise.rules.core.circumstances import fault
from lanewise.rules.core.grading import Avoidable
from lanewise.rules.core.kernel import Kernel
from lanewise.rules.core.witnesses import faulty_touch
from lanewise.simulate.tensors import Outside, ShortStride


def breaches(kernel: Kernel, rule: str, kind: type[Outside | ShortStride]) -> Iterator[Finding]:
    for node in (node for node in kernel.simulation.touches if isinstance(node.shape, TensorTile)):
        found = faulty_touch(kernel, node, lambda touch: isinstance(touch.breach, kind))
        # A store with a short stride is an `overlapping-store`.
        if found is None or (kind is ShortStride and node.kind == "store"):
            continue
        match found.found.breach:
            case Outside(axis, coordinate, size):
                message = (
                    f"This reaches coordinate {coordinate} of the layout's dimension {axis}, whose size is {size}. "
                    "With no clamp mode, that is undefined."
                )
            case ShortStride(axis, stride, least):
                message = (
                    f"The layout's stride {axis} is {stride}, and must be at least the {least} that lie within it."
                )
                found.premises += [Avoidable()] if stride == 0 else []
        yield fault(kernel, rule, message, [node], found.premises)
