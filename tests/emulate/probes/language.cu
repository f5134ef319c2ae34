#include "probe.cuh"

union Word { uint8_t low; uint32_t all; float number; half halves[2]; };
struct Fields { unsigned low : 3; int middle : 6; };
struct Sums { float parts[2] = {0}; int count = 4; };
struct Halves { float first[2], second[2]; };
struct Cursor { float* at; __device__ float next() { return *at++; } };
struct __align__(2) Block { half scale; uint8_t bits[6]; };

__constant__ float WEIGHTS[4] = {0.5f, -1, 0.1f};
__device__ uint32_t MASKS[2][3] = {{1, 3, 7}, {15, 31}};
static const __device__ uint64_t GRID[2] = {0x0807060504030201, 0xF1F2F3F4F5F6F7F8};

__device__ float2 operator*(float2 p, float2 q) { return make_float2(p.x * q.x - p.y * q.y, p.x * q.y + p.y * q.x); }
__device__ float2 operator-(float2 p) { return make_float2(p.x, -p.y); }
__device__ void operator+=(float2& p, float q) { p.x += q; }
__device__ half exp(half h) { return hexp(h); }
__device__ int* larger(int* p, int* q) { if (*p > *q) return p; return q; }

PROBE(records, 32) {
  BEGIN
  __shared__ Word shared[32];
  Word word = {(uint8_t) a};
  EXACT((int) word.low)
  word.number = x;
  shared[t] = word;
  __syncwarp();
  word = shared[t ^ 1];
  EXACT(word.all) EXACT(word.halves[1])
  Fields fields;
  fields.low = a;
  fields.middle = b;
  fields.low += 5;
  EXACT((int) fields.low) EXACT((int) fields.middle)
  Sums sums[3];
  sums[t % 3].parts[1] += x;
  EXACT(sums[1].parts[1]) EXACT(sums[2].count)
  __align__(16) Halves both;
  *(float4*) both.first = make_float4(x, y, z, w);
  EXACT(both.second[0])
  float2 number = make_float2(a % 9, b % 9) * make_float2(c % 9, t);
  number += 1;
  EXACT(-number)
  NEAR(exp(x) - expf(x) + 1)
}

PROBE(bytes, 32) {
  BEGIN
  uint32_t word;
  memcpy(&word, &x, 4);
  EXACT(word)
  memcpy(&word, ((const Block*) words)[t].bits, 4);
  EXACT(word)
  float three[3];
  memset(three, 0, sizeof(three));
  EXACT(three[2])
  memcpy(three, floats + t, sizeof(three));
  memset(three + 1, t, 2);
  EXACT(three[1]) EXACT(three[2])
  EXACT(WEIGHTS[t % 4]) EXACT(a & MASKS[t % 2][t % 3]) EXACT(*(&WEIGHTS[1] + t % 2))
  EXACT((int) ((const int8_t*) (GRID + t % 2))[t % 8])
}

PROBE(private_pointers, 32) {
  BEGIN
  float one[4] = {x, y, z, 1}, other[4] = {};
  float *from = one, *to = other;
  for (int trip = 0; trip < 1 + t % 3; trip++) {
    for (int i = 0; i < 4; i++) to[i] = from[(i + 1) % 4] + 1;
    float* old = from;
    from = to;
    to = old;
  }
  EXACT(one[0]) EXACT(other[2]) EXACT(*from)
  Cursor cursor = {t % 2 ? one : other + 1};
  cursor.next();
  EXACT(cursor.next())
  for (float* p = one; p != one + t % 5; p++) *p = p - one;
  EXACT(one[2])
  int i = a, j = b;
  *larger(&i, &j) = 0;
  EXACT(i) EXACT(j)
}

enum class Kind : uint8_t { FIRST = 254, SECOND };
struct Base { int start; __device__ Base(int given) : start(given * 2) {} };
struct Counter : Base {
  int steps = 1;
  __device__ Counter(int given) : Base(given) {}
  __device__ int advanced(int by) { steps += by; return start + steps; }
  __device__ int& operator[](int i) { return i ? steps : start; }
  __device__ Counter& operator++() { start++; return *this; }
  __device__ explicit operator bool() const { return start > 9; }
  __device__ operator int() const { return start - 1; }
};
struct Empty {};
struct Padded { uint8_t first; Empty nothing; uint8_t second __attribute__((aligned(2))); uint8_t third __attribute__((aligned(8))); };
#pragma pack(push, 1)
struct Packed { uint8_t tag; uint16_t number; };
#pragma pack(pop)

template <class T> __device__ int which(T) { return 1; }
template <class T> __device__ int which(T*) { return 2; }
__device__ int width(int) { return 4; }
__device__ int width(long long) { return 8; }
__device__ int width(float) { return -4; }
__device__ int width(double) { return -8; }

PROBE(classes, 32) {
  BEGIN
  EXACT(Counter(t).advanced(3))
  Counter counter(t);
  ++counter;
  counter[0] += 4;
  EXACT(counter.start) EXACT(counter ? 1 : 0) EXACT(counter + 1) EXACT((int) Kind::SECOND)
  EXACT(which(t)) EXACT(which(words)) EXACT(width((short) t)) EXACT(width(x * 2.0)) EXACT(width(1ll))
}

PROBE(layouts, 32) {
  BEGIN
  EXACT((int) sizeof(Empty)) EXACT((int) sizeof(Padded)) EXACT((int) sizeof(Packed))
}

PROBE(control, 32) {
  BEGIN
  int n = 0, i = 0;
  switch (t % 5) {
    case 0: n += 1;
    default: n += 2; break;
    case 2: n += 4;
    case 3: if (t > 9) break; n += 8;
  }
  do { if (++i % 2) continue; n += i; } while (i < t);
  EXACT(n)
  int items[3] = {t, 2, 3};
  for (int& item : items) item *= n++;
  EXACT(items[0] + items[2])
  uint8_t small = a;
  small += 200;
  EXACT(small >> 1) EXACT(~small) EXACT(-7 / (t + 1)) EXACT(-7 % (t + 1)) EXACT((int) (-1 < a)) EXACT((int) a >> 3)
  n *= 1.5f;
  EXACT(n) EXACT(t % 2 ? -1 : 1u) EXACT(t % 2 ? 1 : x)
}
