// Read in place of CUB's headers. Each collective touches its storage and waits as CUB 3.0's does, so that storage
// which is used again too soon is a race. Results are not computed, and padding is left out.

namespace cub {
struct Sum { template <class T> T operator()(T a, T b) const { return a + b; } };
struct Max { template <class T> T operator()(T a, T b) const { return a < b ? b : a; } };
struct Min { template <class T> T operator()(T a, T b) const { return b < a ? b : a; } };
struct ArgMax { template <class T> T operator()(T a, T b) const { return __unknown_value(a, b); } };
using ArgMin = ArgMax;
template <class K, class V> struct KeyValuePair {
  K key;
  V value;
  KeyValuePair() {}
  KeyValuePair(K k, V v) : key(k), value(v) {}
};

inline int __rank() { return threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z); }
template <class T> T __own(const T& input) { return __unknown_value(input); }
template <class T, int N> T __own(const T (&inputs)[N]) { return __unknown_value(inputs[0]); }
template <class T> void __give(T& output) { output = __unknown_value(output); }
template <class T, int N> void __give(T (&outputs)[N]) { for (int i = 0; i < N; i++) __give(outputs[i]); }

// A collective that is given no storage declares its own.
#define __STORAGE(Name) \
  TempStorage* storage; \
  Name() { __shared__ TempStorage private_storage; storage = &private_storage; } \
  Name(TempStorage& given) : storage(&given) {}

template <class T, int THREADS = 32> struct WarpReduce {
  struct TempStorage { char unused; };
  WarpReduce(TempStorage& given) {}
  template <class Input, class... Rest> T Sum(const Input& input, Rest... rest) { return __own(input); }
  template <class Input, class... Rest> T Reduce(const Input& input, Rest... rest) { return __own(input); }
};

enum BlockReduceAlgorithm { BLOCK_REDUCE_RAKING_COMMUTATIVE_ONLY, BLOCK_REDUCE_RAKING, BLOCK_REDUCE_WARP_REDUCTIONS };

template <class T, int X, BlockReduceAlgorithm A = BLOCK_REDUCE_WARP_REDUCTIONS, int Y = 1, int Z = 1>
struct BlockReduce {
  static constexpr int THREADS = X * Y * Z, WARPS = (THREADS + 31) / 32;
  struct TempStorage { T warp_aggregates[WARPS]; };
  __STORAGE(BlockReduce)
  template <class Input> T Sum(const Input& input, int valid = THREADS) {
    T result = __own(input);
    if (__rank() % 32 == 0) storage->warp_aggregates[__rank() / 32] = result;
    __syncthreads();
    if (__rank() == 0)
      for (int warp = 1; warp < WARPS; warp++)
        if (warp * 32 < valid) result = __unknown_value(result, storage->warp_aggregates[warp]);
    return result;
  }
  template <class Input, class Op> T Reduce(const Input& input, Op op, int valid = THREADS) { return Sum(input, valid); }
};

enum BlockScanAlgorithm { BLOCK_SCAN_RAKING, BLOCK_SCAN_RAKING_MEMOIZE, BLOCK_SCAN_WARP_SCANS };

template <class T, int X, BlockScanAlgorithm A = BLOCK_SCAN_RAKING, int Y = 1, int Z = 1> struct BlockScan {
  static constexpr int THREADS = X * Y * Z;
  static constexpr bool BY_WARPS = A == BLOCK_SCAN_WARP_SCANS && THREADS % 32 == 0;
  struct TempStorage { T partials[BY_WARPS ? THREADS / 32 : THREADS]; T aggregate; };
  __STORAGE(BlockScan)
  // Returns the sum over the block.
  template <class Input, class Output> T __scan(const Input& input, Output& output) {
    T own = __own(input), aggregate = __same_value(own);
    if constexpr (BY_WARPS) {
      if (__rank() % 32 == 31) storage->partials[__rank() / 32] = own;
      __syncthreads();
      for (int warp = 0; warp < THREADS / 32; warp++) aggregate = __same_value(storage->partials[warp]);
    } else if constexpr (THREADS > 32) {
      storage->partials[__rank()] = own;
      __syncthreads();
      if (__rank() < 32)
        for (int i = __rank(); i < THREADS; i += 32) storage->partials[i] = __unknown_value(storage->partials[i]);
      if (__rank() == 0) storage->aggregate = __unknown_value(own);
      __syncthreads();
      own = storage->partials[__rank()];
      aggregate = storage->aggregate;
    }
    __give(output);
    return aggregate;
  }
  // The last argument takes the aggregate, or is a callback that the first warp runs.
  template <class Last> void __finish(T aggregate, Last& last) {
    if constexpr (std::is_same_v<Last, T>) {
      last = aggregate;
    } else {
      if (__rank() < 32) last(aggregate);
      if constexpr (BY_WARPS) {
        if (__rank() == 0) storage->aggregate = __unknown_value(aggregate);
        __syncthreads();
        aggregate = storage->aggregate;
      }
    }
  }
  template <class I, class O> void InclusiveSum(const I& in, O& out) { __scan(in, out); }
  template <class I, class O> void ExclusiveSum(const I& in, O& out) { __scan(in, out); }
  template <class I, class O, class L> void InclusiveSum(const I& in, O& out, L& last) { __finish(__scan(in, out), last); }
  template <class I, class O, class L> void ExclusiveSum(const I& in, O& out, L& last) { __finish(__scan(in, out), last); }
  template <class I, class O, class Op> void InclusiveScan(const I& in, O& out, Op op) { __scan(in, out); }
  template <class I, class O, class Op, class L> void InclusiveScan(const I& in, O& out, Op op, L& last) {
    __finish(__scan(in, out), last);
  }
  template <class I, class O, class Op> void ExclusiveScan(const I& in, O& out, T first, Op op) { __scan(in, out); }
  template <class I, class O, class Op> void ExclusiveScan(const I& in, O& out, T first, Op op, T& aggregate) {
    aggregate = __scan(in, out);
  }
};

// A transposition passes through shared memory, within each warp or across the block.
template <class T, int THREADS, int ITEMS, bool TRANSPOSES> struct __Exchange {
  alignas(TRANSPOSES ? 16 : 1) T items[TRANSPOSES ? THREADS * ITEMS : 1];
  template <int TEAM, bool TO_BLOCKED> void run() {
    int rank = __rank() % TEAM, start = (__rank() - rank) * ITEMS;
    T item;
    for (int i = 0; i < ITEMS; i++) items[start + (TO_BLOCKED ? i * TEAM + rank : rank * ITEMS + i)] = __unknown_value(item);
    if constexpr (TEAM == 32) __syncwarp(); else __syncthreads();
    for (int i = 0; i < ITEMS; i++) item = items[start + (TO_BLOCKED ? rank * ITEMS + i : i * TEAM + rank)];
  }
};

enum BlockLoadAlgorithm { BLOCK_LOAD_DIRECT, BLOCK_LOAD_STRIPED, BLOCK_LOAD_VECTORIZE, BLOCK_LOAD_TRANSPOSE,
                          BLOCK_LOAD_WARP_TRANSPOSE };
enum BlockStoreAlgorithm { BLOCK_STORE_DIRECT, BLOCK_STORE_STRIPED, BLOCK_STORE_VECTORIZE, BLOCK_STORE_TRANSPOSE,
                           BLOCK_STORE_WARP_TRANSPOSE };

// The element that a thread moves as its item `i`.
template <int THREADS, int ITEMS, int A> int __place(int i) {
  constexpr int TEAM = A == BLOCK_LOAD_WARP_TRANSPOSE ? 32 : A % 2 ? THREADS : 1;
  return (__rank() - __rank() % TEAM) * ITEMS + i * TEAM + __rank() % TEAM;
}

template <class T, int X, int ITEMS, BlockLoadAlgorithm A = BLOCK_LOAD_DIRECT, int Y = 1, int Z = 1> struct BlockLoad {
  static constexpr int THREADS = X * Y * Z;
  using TempStorage = __Exchange<T, THREADS, ITEMS, (A >= BLOCK_LOAD_TRANSPOSE)>;
  __STORAGE(BlockLoad)
  template <class From, class... Rest> void Load(From from, T (&items)[ITEMS], int valid = THREADS * ITEMS, Rest... rest) {
    __give(items);
    for (int i = 0; i < ITEMS; i++) {
      int at = __place<THREADS, ITEMS, A>(i);
      if (at < valid) items[i] = __unknown_value(items[i], from[at]);
    }
    if constexpr (A >= BLOCK_LOAD_TRANSPOSE) storage->template run<(A == BLOCK_LOAD_TRANSPOSE ? THREADS : 32), true>();
  }
};

template <class T, int X, int ITEMS, BlockStoreAlgorithm A = BLOCK_STORE_DIRECT, int Y = 1, int Z = 1> struct BlockStore {
  static constexpr int THREADS = X * Y * Z;
  using TempStorage = __Exchange<T, THREADS, ITEMS, (A >= BLOCK_STORE_TRANSPOSE)>;
  __STORAGE(BlockStore)
  template <class To> void Store(To to, T (&items)[ITEMS], int valid = -1) {
    if constexpr (A >= BLOCK_STORE_TRANSPOSE) {
      storage->template run<(A == BLOCK_STORE_TRANSPOSE ? THREADS : 32), false>();
      if (valid != -1) __syncthreads();
    }
    for (int i = 0; i < ITEMS; i++) {
      int at = __place<THREADS, ITEMS, A>(i);
      if (valid == -1 || at < valid) to[at] = __unknown_value(items[i]);
    }
  }
};
}
