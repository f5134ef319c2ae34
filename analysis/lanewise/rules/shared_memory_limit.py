"""The kernel uses more shared memory than the target gives one workgroup.

## Why it matters
A shader with too much shared memory compiles and validates, and then fails when its pipeline is made or it is
launched, often only on someone else's device. CUDA has two limits: 48 KiB for arrays declared with a size, and a larger
one, which depends on the device, for dynamic shared memory that the host has asked for with `cudaFuncSetAttribute`.

## Example
```glsl
#version 450
layout(local_size_x = 256) in;
layout(binding = 0) buffer Data { float data[]; };
shared float stage[256 * 256];
void main() {
    stage[gl_LocalInvocationIndex] = data[gl_LocalInvocationIndex];
    barrier();
    data[gl_LocalInvocationIndex] = stage[255 - gl_LocalInvocationIndex];
}
```
Declare only what a workgroup needs at one time:
```glsl
#version 450
layout(local_size_x = 256) in;
layout(binding = 0) buffer Data { float data[]; };
shared float stage[256];
void main() {
    stage[gl_LocalInvocationIndex] = data[gl_LocalInvocationIndex];
    barrier();
    data[gl_LocalInvocationIndex] = stage[255 - gl_LocalInvocationIndex];
}
```

## Limits
With no target, the limit is the largest of any known device. Arrays that no live code uses, and padding between arrays,
are not counted. CUDA's opt-in is checked only for a kernel that no header declares, and that the file names only to
launch it and in `cudaFuncSetAttribute`.

## Source
Vulkan specification, VUID-RuntimeSpirv-Workgroup-06530 and VUID-RuntimeSpirv-maxComputeSharedMemorySize-10168; CUDA C++
Programming Guide, technical specifications; Direct3D's limit on `groupshared`.
"""

from collections.abc import Iterator
from itertools import islice

from lanewise.findings import Finding, Related
from lanewise.hardware.targets import default_target
from lanewise.ir.layout import round_up
from lanewise.ir.nodes import Region
from lanewise.ir.types import Scope
from lanewise.memory.budget import shared_bytes, shared_limit, static_limit, used_regions
from lanewise.rules.core.kernel import Kernel
from lanewise.rules.evidence.devices import candidates, limit_finding, matrix_types, past_quota

WITHOUT_OPT_IN = 48 * 1024


def check(kernel: Kernel) -> Iterator[Finding]:
    regions = used_regions(kernel.simulation)
    checks = (_check_total, _check_static, _check_opt_in, _check_quota) if regions else ()
    yield from islice(filter(None, (each(kernel, regions) for each in checks)), 1)


def _check_total(kernel: Kernel, regions: list[Region]) -> Finding | None:
    total = shared_bytes(regions)
    reserves = any(matrix.scope is Scope.WORKGROUP for matrix in matrix_types(kernel))
    limits = []
    for target in candidates(kernel):
        if limit := shared_limit(kernel.program, target, reserves):
            if total <= limit.bytes:
                return None
            limits.append(limit)
    if not limits:
        return None
    limit = max(limits, key=lambda limit: limit.bytes)
    by_device = kernel.target is None and len({each.owner for each in limits}) > 1
    allows = "no known device allows more than" if by_device else f"{limit.owner} allows"
    message = f"shared memory comes to {total:,} bytes, but {allows} {limit.bytes:,}"
    return _finding(kernel, regions, f"{message} (an estimate)" if limit.estimated else message, not limit.estimated)


def _check_static(kernel: Kernel, regions: list[Region]) -> Finding | None:
    figures = static_limit(kernel.program, kernel.target or default_target(kernel.program.dialect.api))
    static = [region for region in regions if not region.dynamic]
    total = shared_bytes(static)
    if not figures or not figures.static_bytes or total <= figures.static_bytes:
        return None
    message = f"static shared memory comes to {total:,} bytes, but the limit is {figures.static_bytes:,}"
    if figures.static_can_grow:
        message += " unless the build is for one architecture alone, such as sm_90a"
    return _finding(kernel, static, f"{message}; more has to be dynamic", not figures.static_can_grow)


def _check_opt_in(kernel: Kernel, regions: list[Region]) -> Finding | None:
    asked, total = kernel.program.opted_in, shared_bytes(regions)
    dynamic = shared_bytes([region for region in regions if region.dynamic])
    if asked is None or dynamic <= asked or total <= WITHOUT_OPT_IN:
        return None
    call = "`cudaFuncSetAttribute`"
    if asked:
        return _finding(
            kernel, regions, f"the launch takes {dynamic:,} dynamic shared bytes, but {call} asks for {asked:,}", True
        )
    message = f"shared memory comes to {total:,} bytes, and a launch above {WITHOUT_OPT_IN:,} fails"
    return _finding(kernel, regions, f"{message} unless {call} raises this kernel's limit", True)


def _check_quota(kernel: Kernel, regions: list[Region]) -> Finding | None:
    if (quotas := kernel.program.quotas) is None:
        return None
    total = sum(round_up(region.size or 0, quotas.shared_step) for region in regions)
    message = f"shared memory comes to {total:,} bytes, {past_quota(quotas.shared)}"
    return _finding(kernel, regions, message, not quotas.shared.is_default) if total > quotas.shared.most else None


def _finding(kernel: Kernel, regions: list[Region], message: str, certain: bool) -> Finding:
    largest, *others = sorted(regions, key=lambda region: -(region.size or 0))
    return limit_finding(
        kernel,
        "shared-memory-limit",
        largest.site or kernel.program.site,
        f"{message}; `{largest.name}` takes {largest.size:,}" if others else message,
        certain=certain,
        defaults=frozenset().union(*(region.defaults for region in regions)),
        related=[
            Related(each.site.span, f"`{each.name}` takes {each.size:,}") for each in others if each.site and each.size
        ],
    )
