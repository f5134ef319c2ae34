#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>
#include <cub/cub.cuh>

#include "probe.cuh"

namespace cg = cooperative_groups;

struct Larger { __device__ float operator()(float a, float b) const { return fmaxf(a, b); } };
struct Pair { float most; int count; };
struct Running {
  int total;
  __device__ int operator()(int aggregate) { int old = total; total += aggregate; return old; }
};

PROBE(tiles, 64) {
  BEGIN
  const auto warp = cg::tiled_partition<32>(cg::this_thread_block());
  const auto eight = cg::tiled_partition<8>(cg::this_thread_block());
  const int n = a % 100;
  EXACT(cg::reduce(warp, n, cg::plus<int>())) EXACT(cg::reduce(warp, x, cg::greater<float>()))
  EXACT(cg::reduce(eight, n, cg::less<int>())) EXACT(cg::reduce(warp, x, Larger()))
  const Pair both = cg::reduce(eight, Pair{x, n}, [](Pair p, Pair q) { return Pair{fmaxf(p.most, q.most), p.count + q.count}; });
  EXACT(both.most) EXACT(both.count)
  EXACT(cg::inclusive_scan(warp, n)) EXACT(cg::exclusive_scan(warp, n)) EXACT(cg::exclusive_scan(eight, n))
  EXACT(cg::inclusive_scan(eight, n, cg::greater<int>()))
  EXACT(eight.ballot(n > 50)) EXACT(eight.any(n > 90)) EXACT(eight.all(n > 10)) EXACT(eight.shfl_down(x, 3))
  EXACT((int) cg::this_grid().thread_rank()) EXACT((int) cg::this_grid().size())
  EXACT(__syncthreads_count(n > 50)) EXACT(__syncthreads_or(t == 40)) EXACT(__syncthreads_or(t > 99))
  EXACT(__syncthreads_and(t != 40)) EXACT(__syncthreads_and(t < 99))
  EXACT(__match_any_sync(~0u, n % 4))
  int same;
  EXACT(__match_all_sync(~0u, t > 40, &same)) EXACT(same)
  const auto four = cg::tiled_partition<4>(warp);
  EXACT(four.meta_group_rank()) EXACT(four.meta_group_size())
  EXACT(cg::reduce(cg::tiled_partition<64>(cg::this_thread_block()), n, cg::plus<int>()))
  int rank = 0, count = 0, first = 0, next = 0;
  if (n % 3) {
    const cg::coalesced_group active = cg::coalesced_threads();
    rank = active.thread_rank(), count = active.size(), first = active.shfl(n, 0), next = active.shfl_down(n, 2);
    next = rank + 2 < count ? next : 0;
  }
  EXACT(rank) EXACT(count) EXACT(first) EXACT(next)
  EXACT(__reduce_max_sync(~0u, a)) EXACT(__shfl_xor_sync(~0u, __floats2half2_rn(x, y), 3, 16))
}

template <int THREADS, cub::BlockScanAlgorithm A> __device__ void scans(Rows& rows, int n) {
  using Scan = cub::BlockScan<int, THREADS, A>;
  __shared__ typename Scan::TempStorage storage;
  int one, total, items[2] = {n, n % 7};
  Scan(storage).InclusiveSum(n, one);
  __syncthreads();
  EXACT(one)
  Scan(storage).ExclusiveSum(items, items, total);
  __syncthreads();
  EXACT(items[0]) EXACT(items[1]) EXACT(total)
  Scan(storage).ExclusiveScan(n, one, 50, [](int p, int q) { return max(p, q); });
  __syncthreads();
  EXACT(one)
  if constexpr (A == cub::BLOCK_SCAN_WARP_SCANS) {
    Running running{5};
    Scan(storage).InclusiveSum(n, one, running);
    EXACT(one)
  }
}

PROBE(collectives, 96) {
  BEGIN
  using Reduce = cub::BlockReduce<float, 96>;
  using Best = cub::BlockReduce<cub::KeyValuePair<int, float>, 96>;
  using Warp = cub::WarpReduce<int, 16>;
  using Load = cub::BlockLoad<uint32_t, 96, 2, cub::BLOCK_LOAD_WARP_TRANSPOSE>;
  using Store = cub::BlockStore<uint32_t, 96, 2, cub::BLOCK_STORE_TRANSPOSE>;
  __shared__ Reduce::TempStorage first, second;
  __shared__ Best::TempStorage third;
  __shared__ Warp::TempStorage warps[6];
  __shared__ Load::TempStorage loads;
  __shared__ Store::TempStorage stores;
  __shared__ uint32_t copy[192];
  const int n = a % 100;
  const float sum = Reduce(first).Sum((float) n), most = Reduce(second).Reduce(x, Larger(), 70);
  const auto best = Best(third).Reduce(cub::KeyValuePair<int, float>(t, y), cub::ArgMax());
  const int part = Warp(warps[t / 16]).Sum(n);
  EXACT(t ? 0 : sum) EXACT(t ? 0 : most) EXACT(t ? 0 : best.key) EXACT(t % 16 ? 0 : part)
  scans<96, cub::BLOCK_SCAN_RAKING>(rows, n);
  scans<96, cub::BLOCK_SCAN_WARP_SCANS>(rows, n);
  uint32_t items[2];
  Load(loads).Load(words, items, 150, 7u);
  EXACT(items[0]) EXACT(items[1])
  Store(stores).Store(copy, items);
  __syncthreads();
  EXACT(copy[t + 90])
}

PROBE(ragged_collectives, 40) {
  BEGIN
  __shared__ cub::BlockReduce<int, 40>::TempStorage storage;
  const int sum = cub::BlockReduce<int, 40>(storage).Sum((int) (a % 100));
  EXACT(t ? 0 : sum)
  scans<40, cub::BLOCK_SCAN_RAKING>(rows, a % 100);
}
