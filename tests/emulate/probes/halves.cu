#include "probe.cuh"

PROBE(half_arithmetic, 32) {
  BEGIN
  const half h = x, g = y, f = z, p = fabsf(x) + 0.25f, edge = w;
  const half2 h2 = __halves2half2(h, g), g2 = __halves2half2(f, p), f2 = __halves2half2(g, f), edges = __halves2half2(edge, g);
  EXACT(__hadd(h, g)) EXACT(__hsub(h, g)) EXACT(__hmul(h, g)) EXACT(__hadd_rn(h, g)) EXACT(__hadd_sat(h, g))
  EXACT(__hmul_sat(h, g)) EXACT(__hmax(edge, p)) EXACT(__hmin(edge, p)) EXACT(__hmax_nan(edge, p))
  EXACT(__hmin_nan(edge, p)) EXACT(__hneg(h)) EXACT(__habs(h)) EXACT(__hfma(h, p, f)) EXACT(__hfma_sat(h, p, f))
  EXACT(__hfma_relu(h, p, f)) EXACT(__hadd2(h2, g2)) EXACT(__hsub2(h2, g2)) EXACT(__hmul2(h2, g2))
  EXACT(__hmax2(h2, g2)) EXACT(__hadd2_sat(h2, g2)) EXACT(__hfma2(h2, g2, f2)) EXACT(__hneg2(h2)) EXACT(__habs2(h2))
  EXACT(h + g) EXACT(h2 * g2) EXACT(hfloor(h)) EXACT(hceil(h)) EXACT(hrint(h)) EXACT(htrunc(h)) EXACT(h2floor(h2))
  EXACT((int) __heq(edge, g)) EXACT((int) __hne(edge, g)) EXACT((int) __hneu(edge, g)) EXACT((int) __hlt(edge, g))
  EXACT((int) __hltu(edge, g)) EXACT((int) __hge(edge, g)) EXACT((int) __hgeu(edge, g)) EXACT(__hgt2(edges, h2))
  EXACT(__hle2_mask(edges, h2)) EXACT((int) __hblt2(h2, g2)) EXACT((int) __hisnan(edge)) EXACT(__hisinf(edge))
  EXACT((int) (h2 < g2)) EXACT((int) (h2 != f2)) EXACT((int) (h2 == f2)) EXACT(__low2float(h2))
  EXACT(__high2float(h2)) EXACT(__lowhigh2highlow(h2))
  EXACT(__low2half(h2)) EXACT(__high2half(h2)) EXACT(__low2half2(h2)) EXACT(__high2half2(h2)) EXACT(__half2half2(h))
  EXACT(__half22float2(h2)) EXACT(__lows2half2(h2, g2)) EXACT(__highs2half2(h2, g2)) EXACT(make_half2(h, g))
  EXACT(__hdiv(h, p))
  NEAR(hexp(p)) NEAR(hexp2(p)) NEAR(hlog(p)) NEAR(hlog2(p)) NEAR(hrcp(p)) NEAR(hrsqrt(p)) NEAR(hsqrt(p)) NEAR(hsin(p))
  NEAR(htanh(p)) NEAR(h2exp(g2).y) NEAR(__h2div(h2, g2).y)
}

PROBE(bfloat_arithmetic, 32) {
  BEGIN
  const nv_bfloat16 h = x, g = y, f = z, p = fabsf(x) + 0.25f, edge = w;
  const nv_bfloat162 h2 = __halves2bfloat162(h, g), g2 = __halves2bfloat162(f, p), f2 = __halves2bfloat162(g, f), edges = __halves2bfloat162(edge, g);
  EXACT(__hadd(h, g)) EXACT(__hsub(h, g)) EXACT(__hmul(h, g)) EXACT(__hadd_rn(h, g)) EXACT(__hadd_sat(h, g))
  EXACT(__hmul_sat(h, g)) EXACT(__hmax(edge, p)) EXACT(__hmin(edge, p)) EXACT(__hmax_nan(edge, p))
  EXACT(__hmin_nan(edge, p)) EXACT(__hneg(h)) EXACT(__habs(h)) EXACT(__hfma(h, p, f)) EXACT(__hfma_sat(h, p, f))
  EXACT(__hfma_relu(h, p, f)) EXACT(__hadd2(h2, g2)) EXACT(__hsub2(h2, g2)) EXACT(__hmul2(h2, g2))
  EXACT(__hmax2(h2, g2)) EXACT(__hadd2_sat(h2, g2)) EXACT(__hfma2(h2, g2, f2)) EXACT(__hneg2(h2)) EXACT(__habs2(h2))
  EXACT(h + g) EXACT(h2 * g2) EXACT(hfloor(h)) EXACT(hceil(h)) EXACT(hrint(h)) EXACT(htrunc(h)) EXACT(h2floor(h2))
  EXACT((int) __heq(edge, g)) EXACT((int) __hne(edge, g)) EXACT((int) __hneu(edge, g)) EXACT((int) __hlt(edge, g))
  EXACT((int) __hltu(edge, g)) EXACT((int) __hge(edge, g)) EXACT((int) __hgeu(edge, g)) EXACT(__hgt2(edges, h2))
  EXACT(__hle2_mask(edges, h2)) EXACT((int) __hblt2(h2, g2)) EXACT((int) __hisnan(edge)) EXACT(__hisinf(edge))
  EXACT((int) (h2 < g2)) EXACT((int) (h2 != f2)) EXACT((int) (h2 == f2)) EXACT(__low2float(h2))
  EXACT(__high2float(h2)) EXACT(__lowhigh2highlow(h2))
  EXACT(__low2bfloat16(h2)) EXACT(__high2bfloat162(h2)) EXACT(__bfloat162bfloat162(h)) EXACT(__bfloat1622float2(h2))
  EXACT(__highs2bfloat162(h2, g2)) EXACT(make_bfloat162(h, g))
}

PROBE(conversions, 32) {
  BEGIN
  const half h = w;
  const float big = x * 100;
  EXACT(__float2int_rn(w)) EXACT(__float2int_rz(w)) EXACT(__float2int_rd(w)) EXACT(__float2int_ru(w))
  EXACT(__float2uint_rn(x)) EXACT(__float2uint_rz(x)) EXACT(__float2uint_rd(x)) EXACT(__float2uint_ru(x))
  EXACT(__float2half_rn(w)) EXACT(__float2half_rz(w)) EXACT(__float2half_rd(w)) EXACT(__float2half_ru(w))
  EXACT(__float2half_rn(x)) EXACT(__float2half_rz(x)) EXACT(__float2half_rd(x)) EXACT(__float2half_ru(x))
  EXACT(__float2bfloat16_rn(w)) EXACT(__float2bfloat16_rz(w)) EXACT(__float2bfloat16_rd(w))
  EXACT(__float2bfloat16_ru(w)) EXACT(__int2float_rn(a)) EXACT(__int2float_rz(a)) EXACT(__int2float_rd(a))
  EXACT(__int2float_ru(a)) EXACT(__uint2float_rn(a)) EXACT(__uint2float_rz(a)) EXACT(__uint2float_rd(a))
  EXACT(__uint2float_ru(a)) EXACT(__int2bfloat16_rn(a)) EXACT(__int2bfloat16_rz(a)) EXACT(__int2bfloat16_rd(a))
  EXACT(__int2bfloat16_ru(a)) EXACT(__half2int_rn(h)) EXACT(__half2int_rz(h)) EXACT(__half2int_rd(h))
  EXACT(__half2int_ru(h)) EXACT(__double2float_rn(x * 0.1)) EXACT(__double2float_rz(x * 0.1))
  EXACT(__double2float_rd(x * 0.1)) EXACT(__double2float_ru(x * 0.1)) EXACT(__int2half_rn(a >> 18))
  EXACT(__short2half_rz(a)) EXACT(__ushort2half_ru(a)) EXACT((int) __half2short_rn(h)) EXACT((int) __half2char_rz(h))
  EXACT((int) __half2uchar_rz(h)) EXACT(__float2ll_rd(x * 1e12f)) EXACT(__float2half(w)) EXACT(__double2half(x * 0.1))
  EXACT(__half2float(h)) EXACT(__float2half2_rn(x)) EXACT(__floats2half2_rn(x, w))
  EXACT(__float22half2_rn(make_float2(x, y))) EXACT(__floats2bfloat162_rn(x, w)) EXACT(__float2bfloat162_rn(x))
  EXACT(__bfloat162float(__float2bfloat16(w))) EXACT(__ll2float_rn((long long) a * b)) EXACT((int) w)
  EXACT((unsigned) w) EXACT((int) h) EXACT((int) (short) h) EXACT((int) (signed char) big)
  EXACT((int) (unsigned char) big) EXACT((int) (bool) h) EXACT((half) (int) (a >> 17)) EXACT((nv_bfloat16) h)
  EXACT(__float_as_int(x)) EXACT(__uint_as_float(a)) EXACT((int) __half_as_ushort(__float2half(x)))
  EXACT((int) __half_as_short(__float2half(x))) EXACT(__ushort_as_half(a)) EXACT(__short_as_bfloat16(a))
  EXACT(__longlong_as_double((long long) a << 32 | b)) EXACT(__hiloint2double(a, b)) EXACT(__double2hiint(x * 0.1))
  EXACT(__double2loint(x * 0.1))
  __half_raw raw = __float2half(x);
  EXACT((int) raw.x)
  raw.x = a;
  const half back = raw;
  EXACT(__float22half2_rn({x, y})) EXACT(back) EXACT(half(raw))
}

PROBE(eight_bits, 32) {
  BEGIN
  __nv_fp8_e4m3 e(w);
  const __nv_fp8x2_e5m2 pair(make_float2(x, w));
  const __nv_fp8x4_e4m3 four(make_float4(x, y, z, x * 100));
  EXACT((float) e) EXACT((float) __nv_fp8_e5m2(w)) EXACT((half) __nv_fp8_e4m3(x))
  EXACT((float) __nv_fp8_e4m3(1000.0f)) EXACT((float2) pair) EXACT(four.__x) EXACT(((float4) four).w)
  e.__x = a;
  EXACT((float) e) EXACT((int) __nv_cvt_float_to_fp8(x * 100, __NV_SATFINITE, __NV_E4M3))
  EXACT((int) __nv_cvt_float_to_fp8(x * 100, __NV_SATFINITE, __NV_E5M2))
  EXACT((half) __nv_cvt_fp8_to_halfraw(__nv_cvt_float_to_fp8(w, __NV_NOSAT, __NV_E4M3), __NV_E4M3))
  EXACT((int) __nv_cvt_float2_to_fp8x2(make_float2(x, y), __NV_SATFINITE, __NV_E4M3))
  EXACT((int) __nv_cvt_halfraw_to_fp8(__float2half(x), __NV_SATFINITE, __NV_E5M2))
  EXACT((int) __nv_cvt_bfloat16raw_to_fp8(__float2bfloat16(x), __NV_SATFINITE, __NV_E4M3))
  EXACT(half2(__nv_cvt_fp8x2_to_halfraw2(a, __NV_E5M2)))
}
