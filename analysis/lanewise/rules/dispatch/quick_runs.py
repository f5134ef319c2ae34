"""Runs the rules that read the quick runs."""

from collections.abc import Iterable, Iterator

from lanewise.findings import Finding
from lanewise.ir.vectors import VectorOp
from lanewise.rules.core.circumstances import under_inference
from lanewise.rules.core.kernel import Kernel
from lanewise.rules.dispatch.modules import module_of
from lanewise.rules.registry import LAUNCH_RULES, PAGE_ONLY_RULES, RULE_NAMES, TENSOR_MAP_RULE, VECTOR_LAYOUT_RULE


def check(kernel: Kernel, names: Iterable[str] = RULE_NAMES) -> Iterator[Finding]:
    return (under_inference(kernel, finding) for finding in _found(kernel, names))


def _found(kernel: Kernel, names: Iterable[str]) -> Iterator[Finding]:
    has_vectors = any(kernel.operations(VectorOp))
    applies = {VECTOR_LAYOUT_RULE: has_vectors, TENSOR_MAP_RULE: bool(kernel.program.launch.maps)}
    for name in names:
        if name not in PAGE_ONLY_RULES + LAUNCH_RULES and applies.get(name, True):
            yield from module_of(name).check(kernel)
        if has_vectors:
            from lanewise.rules.vectors import CHECKS  # Few kernels need it.

            yield from CHECKS[name](kernel) if name in CHECKS else ()
