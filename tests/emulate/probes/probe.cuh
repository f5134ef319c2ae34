// A probe is one block of `LANES` threads. Each `EXACT` or `NEAR` writes a row, with a number for each thread.
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>
#include <stdint.h>

struct Rows {
  uint32_t* exact;
  float* near;
  int* lines;
  int row;
  __device__ void word(int line, uint32_t bits) { lines[row] = line; exact[row++ * blockDim.x + threadIdx.x] = bits; }
  __device__ void put(int line, int x) { word(line, x); }
  __device__ void put(int line, unsigned x) { word(line, x); }
  __device__ void put(int line, long long x) { word(line, x); word(line, x >> 32); }
  __device__ void put(int line, unsigned long long x) { word(line, x); word(line, x >> 32); }
  // Which NaN a device gives is not part of the contract.
  __device__ void put(int line, float x) { word(line, x != x ? ~0u : __float_as_uint(x)); }
  __device__ void put(int line, double x) { put(line, x != x ? -1ll : __double_as_longlong(x)); }
  __device__ void put(int line, half x) { put(line, (float) x); }
  __device__ void put(int line, nv_bfloat16 x) { put(line, (float) x); }
  __device__ void put(int line, half2 x) { put(line, x.x); put(line, x.y); }
  __device__ void put(int line, nv_bfloat162 x) { put(line, x.x); put(line, x.y); }
  __device__ void put(int line, float2 x) { put(line, x.x); put(line, x.y); }
  __device__ void about(int line, float x) { lines[row] = line; near[row++ * blockDim.x + threadIdx.x] = x; }
};

#define EXACT(...) rows.put(__LINE__, __VA_ARGS__);
#define NEAR(...) rows.about(__LINE__, __VA_ARGS__);

// a, b, c: any bits. x, y, z: floats below 8, with ties among them. w: a float at the edges of the types.
#define PROBE(name, LANES) \
  extern "C" __global__ void __launch_bounds__(LANES) \
  name(const uint32_t* words, const float* floats, uint32_t* exact, float* near, int* lines)
#define BEGIN \
  const int t = threadIdx.x; \
  Rows rows = {exact, near, lines, 0}; \
  const uint32_t a = words[t], b = words[t + 128], c = words[t + 256]; \
  const float x = floats[t], y = floats[t + 128], z = floats[t + 256], w = floats[t + 384];
