#include <cuda_pipeline.h>

#include "probe.cuh"

#define WORDS(text) { uint32_t r; asm("{" text ";}" : "=r"(r) : "r"(a), "r"(b), "r"(c), "r"(t)); EXACT(r) }
#define WIDE(text) { long long r; asm(text ";" : "=l"(r) : "r"(a), "r"(b), "l"((long long) c)); EXACT(r) }
#define ON_FLOATS(type, kind, text) type r; asm("{" text ";}" : "=" kind(r) : "f"(x), "f"(y), "f"(w), "f"(fabsf(x) + 0.25f));
#define FLOATS(text) { ON_FLOATS(float, "f", text) EXACT(r) }
#define ROUGHLY(text) { ON_FLOATS(float, "f", text) NEAR(r) }
#define TO_WORD(text) { ON_FLOATS(uint32_t, "r", text) EXACT(r) }
#define TO_SHORT(text) { ON_FLOATS(unsigned short, "h", text) EXACT((int) r) }
#define PAIRS(text) { uint32_t r; asm("{" text ";}" : "=r"(r) : "r"(one), "r"(other)); EXACT(r) }

PROBE(ptx_integers, 32) {
  BEGIN
  WORDS("add.s32 %0, %1, %2") WORDS("mul.lo.s32 %0, %1, %2") WORDS("mul.hi.s32 %0, %1, %2")
  WORDS("mul.hi.u32 %0, %1, %2") WORDS("mul24.lo.s32 %0, %1, %2") WORDS("mul24.lo.u32 %0, %1, %2")
  WORDS("min.s32 %0, %1, %2") WORDS("max.u32 %0, %1, %2") WORDS("xor.b32 %0, %1, %2") WORDS("not.b32 %0, %1")
  WORDS("neg.s32 %0, %1") WORDS("abs.s32 %0, %1") WORDS("popc.b32 %0, %1") WORDS("clz.b32 %0, %1")
  WORDS("brev.b32 %0, %1") WORDS("bfind.u32 %0, %1") WORDS("cvt.s32.s8 %0, %1") WORDS("cvt.u32.u16 %0, %1")
  WORDS("cvt.sat.u8.s32 %0, %1") WORDS("cvt.sat.s16.s32 %0, %1") WORDS("mad.lo.s32 %0, %1, %2, %3")
  WORDS("mad.hi.u32 %0, %1, %2, %3") WORDS("prmt.b32 %0, %1, %2, %3") WORDS("sad.s32 %0, %1, %2, %3")
  WORDS("dp4a.s32.u32 %0, %1, %2, %3") WORDS("dp4a.u32.s32 %0, %1, %2, %3") WORDS("dp2a.hi.s32.s32 %0, %1, %2, %3")
  WORDS("shf.l.wrap.b32 %0, %1, %2, %3") WORDS("cvt.pack.sat.s8.s32.b32 %0, %1, %2, %3") WORDS("shr.s32 %0, %1, %4")
  WORDS("shr.b32 %0, %1, %4") WORDS("shl.b32 %0, %1, %4") WORDS("shf.r.clamp.b32 %0, %1, %2, %4")
  WORDS("cvt.pack.sat.u16.s32 %0, %1, %4") WORDS("lop3.b32 %0, %1, %2, %3, 0xea")
  WORDS("lop3.b32 %0, %1, %2, %3, 0x1b") WORDS("bfe.u32 %0, %1, %4, 5") WORDS("bfe.s32 %0, %1, %4, 7")
  WORDS("bfe.s32 %0, %1, 3, %4") WORDS("bfi.b32 %0, %1, %2, %4, 6") WORDS("mov.u32 %0, %%lanemask_lt")
  WORDS("mov.u32 %0, %%ntid.x") WORDS(".reg .b16 l, h; mov.b32 {l, h}, %1; add.s16 l, l, h; mov.b32 %0, {h, l}")
  WORDS(".reg .b16 l; mov.b32 {_, l}, %1; cvt.s32.s16 %0, l")
  WORDS(".reg .b64 d; mov.b64 d, {%1, %2}; shr.u64 d, d, %4; cvt.u32.u64 %0, d")
  WORDS(".reg .pred p; setp.lt.s32 p, %1, %2; selp.b32 %0, %1, %3, p")
  WORDS(".reg .pred p, q; setp.hi.u32 p, %1, %2; setp.gt.and.s32 q, %3, 0, !p; selp.b32 %0, 1, -1, q")
  WORDS(".reg .pred p; .reg .b32 v; setp.lt.u32 p, %4, 9; mov.b32 v, %1; @p add.s32 v, v, 1; @!p not.b32 v, v; mov.b32 %0, v")
  WORDS(".reg .pred p; shfl.sync.up.b32 %0|p, %1, 3, 0, -1; @p add.s32 %0, %0, %1")
  WORDS("redux.sync.min.s32 %0, %1, -1") WORDS(".reg .pred p; setp.lt.s32 p, %1, 0; bar.red.popc.u32 %0, 0, p")
  WORDS("movmatrix.sync.aligned.m8n8.trans.b16 %0, %1")
  WIDE("mul.wide.s32 %0, %1, %2") WIDE("mad.wide.u32 %0, %1, %2, %3") WIDE("mov.b64 %0, {%1, %2}")
}

PROBE(ptx_floats, 32) {
  BEGIN
  FLOATS("add.f32 %0, %1, %4") FLOATS("sub.rn.f32 %0, %1, %4") FLOATS("mul.f32 %0, %1, %4")
  FLOATS("div.rn.f32 %0, %1, %4") FLOATS("add.sat.f32 %0, %1, %4") FLOATS("copysign.f32 %0, %1, %4")
  FLOATS("fma.rn.f32 %0, %1, %2, %4") FLOATS("fma.rn.f32 %0, %1, 0f3FB8AA3B, 0.5") FLOATS("mov.b32 %0, 0x3f800000")
  FLOATS("mov.f32 %0, 0fFF800000") FLOATS("max.f32 %0, %3, %4") FLOATS("min.NaN.f32 %0, %3, %4")
  FLOATS("neg.f32 %0, %1") FLOATS("abs.f32 %0, %1") FLOATS("sqrt.rn.f32 %0, %4") FLOATS("rcp.rn.f32 %0, %4")
  FLOATS("cvt.rni.f32.f32 %0, %1") FLOATS("cvt.rzi.f32.f32 %0, %1") FLOATS("cvt.rmi.f32.f32 %0, %1")
  FLOATS("cvt.rpi.f32.f32 %0, %1") FLOATS("cvt.sat.f32.f32 %0, %1")
  FLOATS(".reg .pred p; setp.geu.f32 p, %3, %1; selp.f32 %0, %1, %2, p")
  FLOATS(".reg .pred p; setp.ne.f32 p, %3, %1; selp.b32 %0, %1, %2, p")
  FLOATS(".reg .f16 h; cvt.rz.f16.f32 h, %3; cvt.f32.f16 %0, h")
  FLOATS(".reg .b32 i; cvt.rni.s32.f32 i, %3; cvt.rz.f32.s32 %0, i") FLOATS("shfl.sync.bfly.b32 %0, %1, 5, 31, -1")
  ROUGHLY("ex2.approx.ftz.f32 %0, %4") ROUGHLY("lg2.approx.f32 %0, %4") ROUGHLY("rcp.approx.f32 %0, %4")
  ROUGHLY("rsqrt.approx.f32 %0, %4") ROUGHLY("sqrt.approx.f32 %0, %4") ROUGHLY("sin.approx.f32 %0, %4")
  ROUGHLY("cos.approx.f32 %0, %4") ROUGHLY("tanh.approx.f32 %0, %4") ROUGHLY("div.full.f32 %0, %1, %4")
  TO_WORD("mov.b32 %0, %1") TO_WORD("cvt.rna.tf32.f32 %0, %1") TO_WORD("cvt.rzi.s32.f32 %0, %3")
  TO_WORD("cvt.rni.sat.s8.f32 %0, %3") TO_WORD("cvt.rpi.u32.f32 %0, %1") TO_WORD("cvt.rn.f16x2.f32 %0, %1, %2")
  TO_WORD("cvt.rz.bf16x2.f32 %0, %1, %2") TO_WORD("cvt.rn.relu.f16x2.f32 %0, %1, %2")
  TO_SHORT("cvt.rn.f16.f32 %0, %1") TO_SHORT("cvt.rn.bf16.f32 %0, %1")
  TO_SHORT("cvt.rn.satfinite.e4m3x2.f32 %0, %1, %2") TO_SHORT("cvt.rn.satfinite.e5m2x2.f32 %0, %1, %2")
  const half2 pair = __floats2half2_rn(x, y), second = __floats2half2_rn(z, x);
  const uint32_t one = *(const uint32_t*) &pair, other = reinterpret_cast<const uint32_t&>(second);
  PAIRS("add.f16x2 %0, %1, %2") PAIRS("sub.f16x2 %0, %1, %2") PAIRS("mul.f16x2 %0, %1, %2")
  PAIRS("max.f16x2 %0, %1, %2") PAIRS("add.rn.bf16x2 %0, %1, %2") PAIRS("fma.rn.f16x2 %0, %1, %2, %1")
  PAIRS(".reg .b16 e; cvt.rn.satfinite.e4m3x2.f16x2 e, %1; cvt.rn.f16x2.e4m3x2 %0, e")
}

PROBE(ptx_memory, 32) {
  BEGIN
  __shared__ __align__(16) float tile[128];
  __shared__ uint32_t cells[32];
  const uint32_t own = __cvta_generic_to_shared(tile + 4 * t), cell = __cvta_generic_to_shared(cells + t);
  float p, q, r = 7, s;
  uint32_t u, v;
  asm volatile("ld.global.nc.v4.f32 {%0, %1, %2, %3}, [%4];" : "=f"(p), "=f"(q), "=f"(r), "=f"(s) : "l"(floats + 4 * t));
  EXACT(p) EXACT(s)
  asm volatile("st.shared.v4.b32 [%0], {%1, %2, %3, %3};" :: "r"(own), "f"(x), "f"(y), "f"(r) : "memory");
  asm volatile("ld.shared.b32 %0, [%1];" : "=f"(p) : "r"(own));
  asm volatile("ld.shared.f32 %0, [%1 + 8];" : "=r"(u) : "r"(own));
  EXACT(p) EXACT(u) EXACT(tile[4 * t + 3])
  asm volatile("ld.shared.s8 %0, [%1 + 5];" : "=r"(u) : "r"(own));
  asm volatile("{.reg .b16 l, h; ld.shared.v2.b16 {l, h}, [%1 + 4]; mov.b32 %0, {h, l};}" : "=r"(v) : "r"(own));
  EXACT(u) EXACT(v)
  asm volatile("{.reg .pred p; setp.lt.s32 p, %2, 20; @p ld.global.b32 %0, [%1];}" : "+f"(r) : "l"(floats + t), "r"(t));
  EXACT(r)
#define ATOMIC(text) \
  cells[t] = a; \
  asm volatile(text ";" : "=r"(u) : "r"(cell), "r"(b), "r"(t % 2 ? a : c) : "memory"); \
  EXACT(u) EXACT(cells[t])
  ATOMIC("atom.shared.add.u32 %0, [%1], %2") ATOMIC("atom.shared.min.s32 %0, [%1], %2")
  ATOMIC("atom.shared.xor.b32 %0, [%1], %2") ATOMIC("atom.shared.inc.u32 %0, [%1], %2")
  ATOMIC("atom.shared.dec.u32 %0, [%1], %2") ATOMIC("atom.shared.exch.b32 %0, [%1], %2")
  ATOMIC("atom.shared.cas.b32 %0, [%1], %3, %2")
  asm volatile("st.release.cta.shared.b32 [%0], %1;" :: "r"(cell), "f"(x) : "memory");
  asm volatile("red.shared.add.f32 [%0], %1;" :: "r"(cell), "f"(y) : "memory");
  asm volatile("ld.acquire.cta.shared.b32 %0, [%1];" : "=f"(p) : "r"(cell) : "memory");
  EXACT(p)
  const half2 pair = __floats2half2_rn(x, y);
  cells[t] = *(const uint32_t*) &pair;
  asm volatile("red.shared.add.noftz.f16x2 [%0], %1;" :: "r"(cell), "r"(*(const uint32_t*) &pair) : "memory");
  EXACT(cells[t])
#define COPY(...) \
  *(float4*) (tile + 4 * t) = make_float4(1, 2, 3, 4); \
  __VA_ARGS__; \
  asm volatile("cp.async.wait_all;" ::: "memory"); \
  for (int i = 0; i < 4; i++) EXACT(tile[4 * t + i])
  COPY(asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" :: "r"(own), "l"(floats + 4 * t), "r"(t % 5 * 4)))
  COPY(asm volatile("{.reg .pred p; setp.lt.s32 p, %2, 9; cp.async.ca.shared.global [%0], [%1], 8, p;}"
                    :: "r"(own), "l"(floats + 4 * t), "r"(t)))
  COPY(__pipeline_memcpy_async(tile + 4 * t, floats + 4 * t, 16, 4))
}
