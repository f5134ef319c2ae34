#include <cfloat>
#include <climits>
#include <cmath>
#include <cuda/std/limits>
#include <math_constants.h>

#include "probe.cuh"

constexpr float LOWEST = -INFINITY;

PROBE(library, 32) {
  BEGIN
  const float p = fabsf(x) + 0.25f, u = x / 8;
  NEAR(expf(x)) NEAR(exp2f(x)) NEAR(exp10f(x)) NEAR(expm1f(x)) NEAR(sinf(x)) NEAR(cosf(x)) NEAR(tanf(x))
  NEAR(atanf(x)) NEAR(sinhf(x)) NEAR(coshf(x)) NEAR(tanhf(x)) NEAR(asinhf(x)) NEAR(sinpif(x)) NEAR(cospif(x))
  NEAR(erff(x)) NEAR(erfcf(x)) NEAR(normcdff(x)) NEAR(cbrtf(x)) NEAR(rsqrtf(p)) NEAR(rcbrtf(p)) NEAR(logf(p))
  NEAR(log2f(p)) NEAR(log10f(p)) NEAR(log1pf(p)) NEAR(asinf(u)) NEAR(acosf(u)) NEAR(atanhf(u)) NEAR(acoshf(p + 1))
  NEAR(powf(p, y)) NEAR(atan2f(x, y)) NEAR(hypotf(x, y)) NEAR(rhypotf(p, y)) NEAR(fdividef(x, p)) NEAR(exp(x))
  NEAR(pow(p, 2)) NEAR(std::tanh((double) x))
  NEAR(__expf(x)) NEAR(__exp10f(x)) NEAR(__sinf(x)) NEAR(__cosf(x)) NEAR(__tanhf(x)) NEAR(__tanf(u)) NEAR(__logf(p))
  NEAR(__log2f(p)) NEAR(__log10f(p)) NEAR(__powf(p, u)) NEAR(__fdividef(x, p)) NEAR(__frsqrt_rn(p))
  EXACT(rintf(x)) EXACT(rintf(w)) EXACT(nearbyintf(x)) EXACT(nearbyintf(w)) EXACT(roundf(x)) EXACT(roundf(w))
  EXACT(truncf(x)) EXACT(truncf(w)) EXACT(ceilf(x)) EXACT(ceilf(w)) EXACT(floorf(x)) EXACT(floorf(w)) EXACT(sqrtf(p))
  EXACT(fabsf(w)) EXACT(fmaf(x, y, z)) EXACT(fminf(x, w)) EXACT(fmaxf(w, x)) EXACT(fmodf(x, p)) EXACT(fdimf(x, y))
  EXACT(copysignf(x, y)) EXACT(ldexpf(x, t - 9)) EXACT(scalbnf(x, t)) EXACT(nextafterf(x, y)) EXACT(__saturatef(w))
  EXACT(-x) EXACT(min(x, y)) EXACT(abs(x)) EXACT(sqrtf(t)) EXACT(sqrt((double) p)) EXACT(sqrtf(__float2half(p)))
  EXACT((int) lrintf(x)) EXACT(llroundf(x))
  EXACT(__fadd_rn(x, p)) EXACT(__fsub_rn(x, p)) EXACT(__fmul_rn(x, p)) EXACT(__fdiv_rn(x, p))
  EXACT(__fmaf_rn(x, y, z)) EXACT(__frcp_rn(p)) EXACT(__fsqrt_rn(p)) EXACT(__dadd_rn(x, 0.1)) EXACT(__dmul_rn(x, 0.1))
  EXACT((int) isnan(w)) EXACT((int) isinf(w)) EXACT((int) isfinite(w)) EXACT((int) signbit(x))
  float s, k;
  int e;
  sincosf(x, &s, &k);
  NEAR(s) NEAR(k)
  s = modff(x, &k);
  EXACT(s) EXACT(k)
  s = frexpf(x, &e);
  EXACT(s) EXACT(e)
}

PROBE(constants, 32) {
  BEGIN
  EXACT(INFINITY) EXACT(LOWEST) EXACT(NAN) EXACT(FLT_MAX) EXACT(-FLT_MAX) EXACT(FLT_MIN) EXACT(FLT_EPSILON)
  EXACT(DBL_MAX) EXACT(DBL_EPSILON) EXACT(M_PI) EXACT(M_SQRT2) EXACT(M_SQRT1_2) EXACT(M_2_SQRTPI) EXACT(M_LOG2E)
  EXACT(M_LN2) EXACT(M_E) EXACT(CUDART_INF_F) EXACT(CUDART_PI_F) EXACT(CUDART_L2E_F) EXACT(CUDART_SQRT_2_OVER_PI_F)
  EXACT(CUDART_MAX_NORMAL_FP16) EXACT(CUDART_INF_BF16) EXACT(SHRT_MIN) EXACT(UCHAR_MAX) EXACT(LLONG_MIN)
  EXACT(INT8_MAX) EXACT(cuda::std::numeric_limits<float>::max()) EXACT(cuda::std::numeric_limits<float>::min())
  EXACT(cuda::std::numeric_limits<float>::lowest()) EXACT(cuda::std::numeric_limits<float>::epsilon())
  EXACT(cuda::std::numeric_limits<float>::infinity()) EXACT(cuda::std::numeric_limits<float>::quiet_NaN())
  EXACT(cuda::std::numeric_limits<float>::denorm_min()) EXACT(cuda::std::numeric_limits<half>::max())
  EXACT((double) 0.1f) EXACT((int) (0.1f == 0.1)) EXACT((float) (half) 0.1f) EXACT((float) (nv_bfloat16) 0.1f)
  EXACT((int) 16777217.5f) EXACT((int) (float) 16777217) EXACT((float) (half) 70000.0f) EXACT(1.0f / 3) EXACT(x * 0.1)
  EXACT((float) (t / 2))
}
