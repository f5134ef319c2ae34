"""`cuTensorMapEncodeTiled` would refuse this tensor map, or a copy gives it the wrong number of coordinates.

## Why it matters

The encoder returns `CUDA_ERROR_INVALID_VALUE` and does not say why. If nobody looks, the kernel is given a map that was
never written.

## Example

```cuda
#include <cuda.h>
#include <cuda/barrier>
namespace cde = cuda::device::experimental;
__global__ void load(const __grid_constant__ CUtensorMap map, float* out) {
    __shared__ alignas(1024) float tile[8][64];
    __shared__ cuda::barrier<cuda::thread_scope_block> full;
    if (threadIdx.x == 0) {
        init(&full, 128);
        cuda::device::barrier_expect_tx(full, sizeof(tile));
        cde::cp_async_bulk_tensor_2d_global_to_shared(tile, &map, 0, 0, full);
    }
    __syncthreads();
    full.arrive_and_wait();
    out[threadIdx.x] = tile[0][threadIdx.x % 32];
}
void launch(void* in, float* out) {
    CUtensorMap map;
    cuuint64_t sizes[] = {64, 64}, strides[] = {256};
    cuuint32_t box[] = {64, 8}, steps[] = {1, 1};
    cuTensorMapEncodeTiled(&map, CU_TENSOR_MAP_DATA_TYPE_FLOAT32, 2, in, sizes, strides, box, steps,
        CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B, CU_TENSOR_MAP_L2_PROMOTION_NONE,
        CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
    load<<<1, 128>>>(map, out);
}
```

With the 128-byte swizzle, a row of the box is at most 128 bytes:

```cuda
#include <cuda.h>
#include <cuda/barrier>
namespace cde = cuda::device::experimental;
__global__ void load(const __grid_constant__ CUtensorMap map, float* out) {
    __shared__ alignas(1024) float tile[8][32];
    __shared__ cuda::barrier<cuda::thread_scope_block> full;
    if (threadIdx.x == 0) {
        init(&full, 128);
        cuda::device::barrier_expect_tx(full, sizeof(tile));
        cde::cp_async_bulk_tensor_2d_global_to_shared(tile, &map, 0, 0, full);
    }
    __syncthreads();
    full.arrive_and_wait();
    out[threadIdx.x] = tile[0][threadIdx.x % 32];
}
void launch(void* in, float* out) {
    CUtensorMap map;
    cuuint64_t sizes[] = {64, 64}, strides[] = {256};
    cuuint32_t box[] = {32, 8}, steps[] = {1, 1};
    cuTensorMapEncodeTiled(&map, CU_TENSOR_MAP_DATA_TYPE_FLOAT32, 2, in, sizes, strides, box, steps,
        CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B, CU_TENSOR_MAP_L2_PROMOTION_NONE,
        CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
    load<<<1, 128>>>(map, out);
}
```

## Limits

Only tiled maps that reach a kernel's parameter are checked, and only in the numbers that the source or the settings
fix. Interleaved and im2col maps are not modelled.

## Source

`cuda.h` of CUDA 13.0; the limit on the bytes of a box was measured on an H100.
"""

from collections.abc import Iterator
from typing import Any

from lanewise.findings import Finding
from lanewise.hardware.tensor_maps import TensorMap, refusals
from lanewise.rules.core.grading import graded
from lanewise.rules.core.kernel import Kernel

RULE = "invalid-tensor-map"


def check(kernel: Kernel) -> Iterator[Finding]:
    for region, each in kernel.program.launch.maps.items():
        lists: list[Any] = [
            tuple([getattr(expr, "value", None) for expr in exprs])
            for exprs in (each.sizes, each.strides, each.box, each.steps)
        ]
        map = TensorMap(each.element.size, lists[0], lists[1], lists[2], lists[3], each.swizzle, each.fills_nan)
        if why := next(refusals(map, is_float=each.element.kind == "float", address=each.start), None):
            message = f"The encoder refuses the map that `{kernel.program.name}` takes as `{region.name}`: {why}."
            yield graded(RULE, message, each.site.span, cause=(each.site.span.key, why))
