"""The workgroup is too large for the target, or does not divide into the subgroups that its matrices need.

## Why it matters
A matrix is spread over all the lanes of a subgroup, so no subgroup may be partly filled. Vulkan asks more: the size in
x alone must be a multiple of the subgroup size, so 16x16 will not do where 256x1 would. With workgroup-scope matrices
the total must also be a size that the device lists. No compiler checks any of this.

A launch of CUDA's clusters is refused unless its grid is made of whole clusters. One of more than 8 blocks also needs
`cudaFuncAttributeNonPortableClusterSizeAllowed`.

## Example
```glsl
#version 450
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
layout(local_size_x = 8, local_size_y = 4) in;
layout(binding = 0) buffer Out { float result[]; };
void main() {
    coopMatStore(coopmat<float, gl_ScopeSubgroup, 16, 16, gl_MatrixUseAccumulator>(0.0),
                 result, 0, 16, gl_CooperativeMatrixLayoutRowMajor);
}
```
Put whole subgroups along x:
```glsl
#version 450
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
layout(local_size_x = 32) in;
layout(binding = 0) buffer Out { float result[]; };
void main() {
    coopMatStore(coopmat<float, gl_ScopeSubgroup, 16, 16, gl_MatrixUseAccumulator>(0.0),
                 result, 0, 16, gl_CooperativeMatrixLayoutRowMajor);
}
```

## Limits
With no target, a size is reported only if no known device takes it together with the kernel's matrices. It is only a
warning where the pipeline could mend it by asking for another subgroup size. The limit that a kernel's registers set is
not known here. A grid is held against its cluster only where it is a constant.

## Source
Vulkan specification, VUID-VkPipelineShaderStageCreateInfo-module-08987 and -10169, and the device limits;
CUDA C++ Programming Guide, technical specifications; Direct3D's limits on `numthreads`.
"""

from collections.abc import Iterator

from lanewise.findings import Finding
from lanewise.hardware import shapes
from lanewise.hardware.figures import Target, Workgroup
from lanewise.ir.nodes import Const
from lanewise.ir.operations import MatrixOp
from lanewise.ir.program import Program
from lanewise.ir.types import Matrix, Scope
from lanewise.memory.budget import workgroup_limits
from lanewise.rules.core.kernel import Kernel
from lanewise.rules.evidence.devices import candidates, limit_finding, matrix_types, past_quota
from lanewise.simulate.lanes import spread

# A message, and whether the host can do nothing about it.
Fault = tuple[str, bool]
PORTABLE_CLUSTER = 8


def check(kernel: Kernel) -> Iterator[Finding]:
    program = kernel.program
    if message := _refused_cluster(program):
        yield limit_finding(kernel, "workgroup-size", program.site, message, certain=True, defaults=frozenset())
    if not program.workgroup_size_known:
        return
    matrices = [matrix for matrix in matrix_types(kernel) if matrix.scope is not Scope.LANE]
    fault = _too_large(kernel) or _partial_subgroup(kernel, matrices) or _unlisted_size(kernel, matrices)
    fault = fault or _past_quota(program)
    if fault:
        message, certain = fault
        site = program.workgroup_size_site or program.site
        yield limit_finding(
            kernel, "workgroup-size", site, message, certain=certain, defaults=program.workgroup_size_defaults
        )


def _refused_cluster(program: Program) -> str | None:
    if (blocks := program.portable_cluster or 0) > PORTABLE_CLUSTER:
        return (
            f"a cluster has {blocks} blocks, and a launch with more than {PORTABLE_CLUSTER} fails unless the host"
            " sets `cudaFuncAttributeNonPortableClusterSizeAllowed`"
        )
    for axis, size, side in zip("xyz", program.launch.grid or (), program.launch.cluster or (), strict=False):
        if isinstance(size, Const) and isinstance(size.value, int) and size.value % side:
            return f"the grid's size in {axis} is {size.value:,}, and must be a multiple of the cluster's, {side}"
    return None


def _too_large(kernel: Kernel) -> Fault | None:
    program = kernel.program
    if program.lanes_limit is not None and program.lanes > program.lanes_limit:
        return (
            f"the workgroup has {program.lanes:,} lanes; this entry point allows at most {program.lanes_limit}",
            True,
        )
    if program.lanes != (program.lanes_needed or program.lanes):
        return f"the workgroup has {program.lanes:,} lanes; this kernel is written for {program.lanes_needed:,}", True
    fault = None
    for limit, owner in workgroup_limits(program, candidates(kernel)):
        excess = _excess(program, limit)
        if excess is None:
            return None
        owner = owner or (f"`{kernel.target.name}`" if kernel.target else "every known device")
        note = " (an estimate)" if limit.estimated else ""
        fault = fault or (f"{excess[0]}; {owner} allows at most {excess[1]:,}{note}", not limit.estimated)
    return fault


def _past_quota(program: Program) -> Fault | None:
    if (quotas := program.quotas) is None:
        return None
    figures = [(f"a {_size(program)} workgroup has {program.lanes:,} lanes", program.lanes, quotas.lanes)]
    for axis, length, quota in zip("xyz", program.workgroup_size, quotas.axes, strict=True):
        figures.append((f"the workgroup's size in {axis} is {length:,}", length, quota))
    faults = ((f"{what}, {past_quota(each)}", not each.is_default) for what, size, each in figures if size > each.most)
    return next(faults, None)


def _excess(program: Program, limit: Workgroup) -> tuple[str, int] | None:
    if program.lanes > limit.lanes:
        return f"a {_size(program)} workgroup has {program.lanes:,} lanes", limit.lanes
    for axis, length, most in zip("xyz", program.workgroup_size, limit.axes or (), strict=False):
        if length > most:
            return f"the workgroup's size in {axis} is {length:,}", most
    return None


def _partial_subgroup(kernel: Kernel, matrices: list[Matrix]) -> Fault | None:
    program, size = kernel.program, kernel.program.subgroup_size
    in_x = program.dialect.has_whole_subgroups_in_x
    length = program.workgroup_size[0] if in_x else program.lanes
    if not matrices or length % size == 0 or not (in_x or _last_lane_takes_part(kernel)):
        return None
    others = {
        other
        for target in (candidates(kernel) if program.possible_subgroup_sizes != (size,) else ())
        for other in (target.subgroup.size, *target.subgroup.other_sizes)
        if length % other == 0 and all(_takes(target, matrix, None) for matrix in matrices)
    }
    if others and not kernel.target and size == 32:
        return None
    noun = program.dialect.subgroup_noun
    what = f"the workgroup's size in x is {length}" if in_x else f"a {_size(program)} workgroup has {length} lanes"
    message = f"{what}, but matrix operations need a multiple of the {noun} size, {size}"
    return (f"{message}, unless the pipeline asks for {noun}s of {max(others)}" if others else message), not others


def _last_lane_takes_part(kernel: Kernel) -> bool:
    """Outside Vulkan, a partial subgroup does no harm while it keeps out of matrix operations."""
    simulation, lanes = kernel.simulation, kernel.program.lanes
    masks = [touch.mask for node, touches in simulation.touches.items() if node.shape for touch in touches]
    masks += [each.mask for node in kernel.operations(MatrixOp) for each in simulation.executions.get(node, ())]
    return any(spread(mask, lanes)[-1] for mask in masks)


def _unlisted_size(kernel: Kernel, matrices: list[Matrix]) -> Fault | None:
    """Workgroup-scope shapes are listed for particular workgroup sizes."""
    lanes = kernel.program.lanes
    for matrix in matrices:
        if matrix.scope is not Scope.WORKGROUP or any(_takes(each, matrix, lanes) for each in candidates(kernel)):
            continue
        sizes = [1 << power for power in range(11) if any(_takes(t, matrix, 1 << power) for t in candidates(kernel))]
        if sizes:
            allowed = ", ".join(map(str, sizes))
            return f"the workgroup has {lanes} lanes, but a {shapes.describe(matrix)} needs one of {allowed}", True
    return None


def _takes(target: Target, matrix: Matrix, lanes: int | None) -> bool:
    if matrix.family not in shapes.LISTED_FAMILIES:
        return True
    matrices = shapes.listed(target, matrix.family)
    return bool(matrices and shapes.type_support(matrices, matrix, lanes))


def _size(program: Program) -> str:
    return "x".join(map(str, program.workgroup_size))
