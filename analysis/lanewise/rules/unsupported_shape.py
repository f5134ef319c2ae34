"""The target has no matrix of this shape and component type, or cannot multiply these together.

## Why it matters
Each device takes only a short list of M x N x K products. A shader with any other still compiles and validates; then
pipeline creation fails, or the results are wrong. Every matrix type has to fit the list, whether it is multiplied or
not, and the four matrices of a multiply-add have to fit one entry together.

## Example
```glsl
#version 450
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
layout(local_size_x = 32) in;
layout(binding = 0) buffer Out { float result[]; };
void main() {
    coopmat<float, gl_ScopeSubgroup, 16, 12, gl_MatrixUseAccumulator> sums;
    sums = coopmat<float, gl_ScopeSubgroup, 16, 12, gl_MatrixUseAccumulator>(0.0);
    coopMatStore(sums, result, 0, 16, gl_CooperativeMatrixLayoutRowMajor);
}
```
Take a shape from the device's list, and leave the spare columns unused:
```glsl
#version 450
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
layout(local_size_x = 32) in;
layout(binding = 0) buffer Out { float result[]; };
void main() {
    coopmat<float, gl_ScopeSubgroup, 16, 16, gl_MatrixUseAccumulator> sums;
    sums = coopmat<float, gl_ScopeSubgroup, 16, 16, gl_MatrixUseAccumulator>(0.0);
    coopMatStore(sums, result, 0, 16, gl_CooperativeMatrixLayoutRowMajor);
}
```

## Limits
With no target, a shape is reported only if no known device takes it; one that only lavapipe takes is a hint. Lists
change with the driver: give the output of `vulkaninfo` as the target to check against your own. It is only a warning
where the target's list is an estimate, or where the host could allow the shape by enabling flexible dimensions. For
Direct3D, only K is checked.

## Source
Vulkan specification, VUID-RuntimeSpirv-OpTypeCooperativeMatrixKHR-10163 and
VUID-RuntimeSpirv-OpCooperativeMatrixMulAddKHR-10060; CUDA C++ Programming Guide, warp matrix functions; PTX ISA, `mma`;
DXC's validator, `ValidateLinAlgKDim`.
"""

from collections.abc import Callable, Iterator
from functools import partial

from msgspec.structs import replace

from lanewise.findings import Finding
from lanewise.hardware import shapes
from lanewise.hardware.figures import Matrices, Target
from lanewise.hardware.shapes import Support
from lanewise.ir.operations import MatrixOp
from lanewise.ir.sites import Site
from lanewise.ir.types import Matrix, Scope, Use
from lanewise.rules.core.grading import Notice, graded
from lanewise.rules.core.kernel import Kernel
from lanewise.rules.evidence.devices import candidates, limit_finding, matrix_types

RULE = "unsupported-shape"
DIRECT3D_INNER_SIZES = range(4, 129), range(1, 1025)  # Below workgroup scope, and at it.
ROLES = Use.A, Use.B, Use.ACCUMULATOR, Use.ACCUMULATOR


def check(kernel: Kernel) -> Iterator[Finding]:
    refused, in_software = set(), False
    for matrix, site in matrix_types(kernel).items():
        if matrix.family == "linalg":
            yield from _check_inner_size(kernel, site, matrix)
        support, device = _best(kernel, matrix, partial(shapes.type_support, matrix=matrix))
        if support < Support.UNKNOWN:
            refused.add(matrix)
            yield _finding(kernel, site, (matrix,), support, shapes.describe(matrix), _other_shapes(kernel, matrix))
        elif device and device.software and not kernel.target and not in_software:
            in_software = True
            message = (
                f"No known GPU has a {shapes.describe(matrix)}; only `{device.name}`, which runs on the CPU, does."
            )
            yield graded(RULE, message, site.span, [Notice()], cause=device.name)
    for node in kernel.operations(MatrixOp):
        if isinstance(node.subject, MatrixOp) and node.subject.kind == "multiply-add":
            yield from _check_product(kernel, node.site, node.subject, refused)


def _check_inner_size(kernel: Kernel, site: Site, matrix: Matrix) -> Iterator[Finding]:
    """Direct3D itself bounds K, whatever the device."""
    inner = matrix.columns if matrix.use is Use.A else matrix.rows
    allowed = DIRECT3D_INNER_SIZES[matrix.scope is Scope.WORKGROUP]
    if matrix.use in (Use.A, Use.B) and inner not in allowed:
        message = f"a {shapes.describe(matrix)} has K = {inner}; Direct3D allows {allowed[0]} to {allowed[-1]:,}"
        yield limit_finding(kernel, RULE, site, message, certain=True, defaults=matrix.defaults, cause=matrix)


def _check_product(kernel: Kernel, site: Site, product: MatrixOp, refused: set[Matrix]) -> Iterator[Finding]:
    a, b, c, *_ = *product.inputs, product.result
    operands = a, b, c, product.result
    if not refused.isdisjoint(operands) or not _consistent(operands):
        return
    support, _ = _best(kernel, a, partial(shapes.product_support, operands=operands, saturating=product.saturating))
    if support >= Support.UNKNOWN:
        return
    sums = " and ".join(dict.fromkeys((c.component.name, product.result.component.name)))
    what = f"{a.rows}x{b.columns}x{a.columns} product of {a.component.name} by {b.component.name} into {sums}"
    yield _finding(kernel, site, operands, support, f"saturating {what}" if product.saturating else what, "")


def _consistent(operands: tuple[Matrix, Matrix, Matrix, Matrix]) -> bool:
    """Operands that do not fit each other are `matrix-type-mismatch`."""
    a, b, *_ = operands
    shape = a.rows, b.columns, a.columns
    return all(
        (matrix.rows, matrix.columns) == shapes.operand_shape(shape, use)
        and matrix.use in (use, None)
        and (matrix.scope, matrix.family, matrix.product) == (a.scope, a.family, a.product)
        for matrix, use in zip(operands, ROLES, strict=True)
    )


def _best(kernel: Kernel, matrix: Matrix, support: Callable[[Matrices], Support]) -> tuple[Support, Target | None]:
    """What the most capable candidate says, and which that is."""
    if matrix.scope is Scope.LANE or matrix.family not in shapes.LISTED_FAMILIES:
        return Support.UNKNOWN, None
    answers: list[tuple[Support, Target | None]] = []
    for target in candidates(kernel):
        if matrices := shapes.listed(target, matrix.family):
            answers.append((support(matrices), target))
            if answers[-1][0] is Support.YES:
                break
    return max(answers, key=lambda answer: answer[0], default=(Support.UNKNOWN, None))


def _finding(
    kernel: Kernel, site: Site, matrices: tuple[Matrix, ...], support: Support, what: str, advice: str
) -> Finding:
    target, first = kernel.target, matrices[0]
    if support is Support.FLEXIBLE:
        where = f"on `{target.name}`" if target else "on every known device"
        message = f"{where}, a {what} needs the host to enable flexible dimensions (VK_NV_cooperative_matrix2)"
    else:
        message = f"`{target.name}` has no {what}{advice}" if target else f"no known device has a {what}{advice}"
    listed = target and shapes.listed(target, first.family)
    estimated = bool(listed and listed.estimated and all(map(shapes.supported_anywhere, matrices)))
    return limit_finding(
        kernel,
        RULE,
        site,
        f"{message} (its list is an estimate)" if estimated else message,
        # Types without a use belong to NVIDIA's first extension, which has a list of its own.
        certain=support is Support.NO and not estimated and first.use is not None,
        defaults=frozenset().union(*(matrix.defaults for matrix in matrices)),
        cause=tuple(replace(matrix, defaults=frozenset()) for matrix in matrices),
    )


def _other_shapes(kernel: Kernel, matrix: Matrix) -> str:
    found: dict[str, None] = {}
    for target in candidates(kernel):
        if (kernel.target or not target.software) and (matrices := shapes.listed(target, matrix.family)):
            found |= dict.fromkeys(shapes.alternatives(matrices, matrix))
    if not found:
        return ", nor one of another shape with that component type"
    return f"; {'it has' if kernel.target else 'there are'} {', '.join(found)}"
