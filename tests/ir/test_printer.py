from lanewise.frontends import dispatch
from lanewise.ir.printer import listing
from lowered import request

SOURCE = """
__global__ void k(float* out, int n) {
    __shared__ float s[64];
    for (int i = threadIdx.x; i < n; i += 32) {
        if (i > 63) break;
        s[i] = 1;
    }
    __syncthreads();
    for (int i = 0; i < 2; i++) out[i] = s[n];
}
void go(float* out, int n, dim3 grid) { k<<<grid, 32>>>(out, n); }
"""

LISTING = """\
program k: workgroup 32x1x1, subgroup 32
shared s: [64]f32 at 0x800000
global out: [?]f32 at 0x10000000000
loop:
  var i: s32 = s32(@local_id.x)
  while (i <s32 $n):
    if (i >s32 63):
      leave loop
    store<f32> s[(s64(i) *s64 4)] <- 1.0
  step:
    i = (i +s32 32)
barrier<waits workgroup, orders workgroup>()
loop%2:
  var i%2: s32 = 0
  while (i%2 <s32 2):
    store<f32> out[(s64(i%2) *s64 4)] <- load<f32> s[(s64($n) *s64 4)]
  step:
    i%2 = (i%2 +s32 1)
"""


def test_a_listing_shows_the_structure_and_tells_equal_names_apart():
    [program] = dispatch.translate(request(SOURCE, ".cu")).programs
    assert listing(program) == LISTING
