#ifndef ROWS
#define ROWS 32
#endif
#define MIRROR(lane) (63 - (lane))
#ifndef __CUDACC__
#define __device__
#endif

__device__ uint place(uint lane) {
    return lane % 32 * PITCH + lane / 32;
}
