#include "probe.cuh"

#define BOTH(name, ...) EXACT(name##2(__VA_ARGS__)) EXACT(name##4(__VA_ARGS__))

PROBE(bits, 32) {
  BEGIN
  const int i = a, j = b;
  const unsigned long long wide = (unsigned long long) a << 32 | b;
  EXACT(__mul24(i, j)) EXACT(__umul24(a, b)) EXACT(__mul24(0x1800001, 3)) EXACT(__mulhi(i, j)) EXACT(__umulhi(a, b))
  EXACT(__mul64hi(wide, (long long) j * i)) EXACT(__umul64hi(wide, ~wide)) EXACT(__popc((signed char) a))
  EXACT(__popcll(i)) EXACT(__clz(a >> t)) EXACT(__clzll(wide >> t)) EXACT(__ffs(a << t)) EXACT(__ffsll(wide << t))
  EXACT(__brev(a)) EXACT(__brevll(wide)) EXACT(__sad(i, j, c)) EXACT(__usad(a, b, c)) EXACT(umin(i, j))
  EXACT(max(i, b)) EXACT(abs(i)) EXACT(abs((signed char) a)) EXACT(__byte_perm(a, b, c)) EXACT(__funnelshift_l(a, b, 2 * t))
  EXACT(__funnelshift_r(a, b, 2 * t)) EXACT(__funnelshift_lc(a, b, 2 * t)) EXACT(__funnelshift_rc(a, b, 2 * t))
  EXACT(__dp4a(i, j, t)) EXACT(__dp4a(a, b, c)) EXACT(__dp2a_lo(i, j, t)) EXACT(__dp2a_lo(a, b, c))
  EXACT(__dp2a_hi(i, j, t)) EXACT(__dp2a_hi(a, b, c)) EXACT(__dp4a(*(const char4*) &a, *(const char4*) &b, t))
}

PROBE(parts_of_words, 32) {
  BEGIN
  BOTH(__vabs, a) BOTH(__vabsss, a) BOTH(__vneg, a) BOTH(__vnegss, a) BOTH(__vadd, a, b) BOTH(__vaddss, a, b)
  BOTH(__vaddus, a, b) BOTH(__vsub, a, b) BOTH(__vsubss, a, b) BOTH(__vsubus, a, b) BOTH(__vmins, a, b)
  BOTH(__vminu, a, b) BOTH(__vmaxs, a, b) BOTH(__vmaxu, a, b) BOTH(__vabsdiffs, a, b) BOTH(__vabsdiffu, a, b)
  BOTH(__vhaddu, a, b) BOTH(__vavgs, a, b) BOTH(__vavgu, a, b) BOTH(__vsads, a, b) BOTH(__vsadu, a, b)
  BOTH(__vcmpeq, a, b) BOTH(__vcmpne, a, b) BOTH(__vcmpges, a, b) BOTH(__vcmpgtu, a, b) BOTH(__vcmplts, a, b)
  BOTH(__vcmpleu, a, b) BOTH(__vseteq, a, b) BOTH(__vsetgts, a, b) BOTH(__vsetleu, a, b)
}
