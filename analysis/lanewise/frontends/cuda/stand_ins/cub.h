// Read in place of CUB's headers. Each collective touches its storage and waits as CUB 3.0's does, so that storage
// which is used again too soon is a race. Padding is left out, and the quick run is shown no result.

namespace cub {
struct Sum { template <class T> T operator()(T a, T b) const { return a + b; } };
struct Max { template <class T> T operator()(T a, T b) const { return a < b ? b : a; } };
struct Min { template <class T> T operator()(T a, T b) const { return b < a ? b : a; } };
struct ArgMax {
  template <class T> T operator()(T a, T b) const { return b.value > a.value || (a.value == b.value && b.key < a.key) ? b : a; }
};
struct ArgMin {
  template <class T> T operator()(T a, T b) const { return b.value < a.value || (a.value == b.value && b.key < a.key) ? b : a; }
};
using __Plus = Sum;
template <class K, class V> struct KeyValuePair {
  K key;
  V value;
  KeyValuePair() {}
  KeyValuePair(K k, V v) : key(k), value(v) {}
};

inline int __rank() { return threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z); }

// A thread has one item, or an array of them.
template <class T, int N, class Op> T __own(const T (&inputs)[N], Op op) {
  T total = inputs[0];
  for (int i = 1; i < N; i++) total = op(total, inputs[i]);
  return total;
}
template <class T, class Op> T __own(const T& input, Op op) { return input; }

// Scans a thread's items, after what the threads before it have, if there is any.
template <bool INCLUSIVE, class T, class Op> T __next(T input, T& before, bool any, Op op) {
  T with = any ? op(before, input) : input, result = INCLUSIVE ? with : before;
  before = with;
  return __obscured(result, input);
}
template <bool INCLUSIVE, class T, int N, class Op>
void __give(T own, const T (&inputs)[N], T (&outputs)[N], T before, bool any, Op op) {
  for (int i = 0; i < N; i++) outputs[i] = __next<INCLUSIVE>(inputs[i], before, any || i > 0, op);
}
template <bool INCLUSIVE, class T, class I, class O, class Op> void __give(T own, const I& input, O& output, T before, bool any, Op op) {
  output = __next<INCLUSIVE>(own, before, any, op);
}

// The first of each `WIDTH` lanes gets the result over the first `valid` of them.
template <int WIDTH, class T, class Op> T __reduce_warp(T own, Op op, int valid) {
  T total = own;
  for (int step = 1; step < WIDTH; step *= 2) {
    T other = __shfl_down(total, step, WIDTH & WIDTH - 1 ? warpSize : WIDTH);
    if (__rank() % (WIDTH & WIDTH - 1 ? warpSize : WIDTH) + step < min(valid, WIDTH)) total = op(total, other);
  }
  return total;
}
template <class T, class Op> T __scan_warp(T own, Op op) {
  T total = own;
  for (int step = 1; step < 32; step *= 2) {
    T other = __shfl_up(total, step, 32);
    if (__rank() % 32 >= step) total = op(other, total);
  }
  return total;
}

// A collective that is given no storage declares its own.
#define __STORAGE(Name) \
  TempStorage* storage; \
  Name() { __shared__ TempStorage private_storage; storage = &private_storage; } \
  Name(TempStorage& given) : storage(&given) {}

template <class T, int THREADS = warpSize> struct WarpReduce {
  struct TempStorage { char unused; };
  WarpReduce(TempStorage& given) {}
  template <class Input> T Sum(const Input& input, int valid = THREADS) { return Reduce(input, __Plus(), valid); }
  template <class Input, class Op> T Reduce(const Input& input, Op op, int valid = THREADS) {
    T own = __own(input, op), total = __reduce_warp<THREADS>(own, op, valid);
    return __obscured(__rank() % (THREADS & THREADS - 1 ? warpSize : THREADS) ? __unknown_value(own) : total, own);
  }
};

enum BlockReduceAlgorithm { BLOCK_REDUCE_RAKING_COMMUTATIVE_ONLY, BLOCK_REDUCE_RAKING, BLOCK_REDUCE_WARP_REDUCTIONS };

template <class T, int X, BlockReduceAlgorithm A = BLOCK_REDUCE_WARP_REDUCTIONS, int Y = 1, int Z = 1>
struct BlockReduce {
  static constexpr int THREADS = X * Y * Z, WARPS = (THREADS + 31) / 32;
  struct TempStorage { T warp_aggregates[WARPS]; };
  __STORAGE(BlockReduce)
  template <class Input> T Sum(const Input& input, int valid = THREADS) { return Reduce(input, __Plus(), valid); }
  template <class Input, class Op> T Reduce(const Input& input, Op op, int valid = THREADS) {
    T own = __own(input, op), total = __reduce_warp<32>(own, op, min(valid, THREADS) - __rank() / 32 * 32);
    T result = __obscured(total, own);
    if (__rank() % 32 == 0) storage->warp_aggregates[__rank() / 32] = result;
    __syncthreads();
    if (__rank() == 0)
      for (int warp = 1; warp < WARPS; warp++)
        if (warp * 32 < valid) {
          T other = storage->warp_aggregates[warp];
          result = __obscured((T) op(result, other), result, other);
        }
    return __obscured(__rank() ? __unknown_value(own) : result, result);
  }
};

enum BlockScanAlgorithm { BLOCK_SCAN_RAKING, BLOCK_SCAN_RAKING_MEMOIZE, BLOCK_SCAN_WARP_SCANS };

template <class T, int X, BlockScanAlgorithm A = BLOCK_SCAN_RAKING, int Y = 1, int Z = 1> struct BlockScan {
  static constexpr int THREADS = X * Y * Z;
  static constexpr bool BY_WARPS = A == BLOCK_SCAN_WARP_SCANS && THREADS % 32 == 0;
  struct TempStorage { T partials[BY_WARPS ? THREADS / 32 : THREADS]; T aggregate; };
  __STORAGE(BlockScan)
  // Returns the aggregate of the block. `before` takes that of the earlier threads, in all but the first.
  template <class Op> T __scan(T own, T& before, Op op) {
    T aggregate = own;
    if constexpr (BY_WARPS || THREADS <= 32) {
      T scanned = __scan_warp(own, op);
      before = __shfl_up(scanned, 1);
      aggregate = __shfl(scanned, (THREADS - 1) % 32, 32);
      if constexpr (BY_WARPS) {
        if (__rank() % 32 == 31) storage->partials[__rank() / 32] = __obscured(scanned, own);
        __syncthreads();
        for (int warp = 0; warp < THREADS / 32; warp++) {
          T partial = storage->partials[warp];
          if (warp > 0 && warp == __rank() / 32) before = __rank() % 32 ? op(aggregate, before) : aggregate;
          aggregate = warp > 0 ? op(aggregate, partial) : partial;
        }
      }
      return __obscured(aggregate);
    } else {
      storage->partials[__rank()] = __obscured(own, own);
      __syncthreads();
      if (__rank() < 32)
        for (int i = __rank(); i < THREADS; i += 32) {
          T partial = storage->partials[i], scanned = __scan_warp(partial, op);
          if (i >= 32) scanned = op(aggregate, scanned);
          T earlier = __shfl_up(scanned, 1);
          storage->partials[i] = __obscured(__rank() ? earlier : aggregate, partial);
          aggregate = __shfl(scanned, min(31, THREADS - 1 - i / 32 * 32), 32);
        }
      if (__rank() == 0) storage->aggregate = __obscured(aggregate, own);
      __syncthreads();
      before = storage->partials[__rank()];
      return storage->aggregate;
    }
  }
  // `start` comes before all items, if `STARTS`.
  template <bool INCLUSIVE, bool STARTS, class I, class O, class Op> T __run(const I& in, O& out, T start, Op op) {
    T own = __own(in, op), before = own, aggregate = __scan(own, before, op);
    if constexpr (STARTS) before = __rank() ? op(start, before) : start;
    __give<INCLUSIVE>(own, in, out, before, STARTS || __rank() > 0, op);
    return aggregate;
  }
  // The last argument takes the aggregate, or is a callback that the first warp runs for what comes before all items.
  template <bool INCLUSIVE, class I, class O, class Op, class Last> void __run_with(const I& in, O& out, Op op, Last& last) {
    if constexpr (std::is_same_v<Last, T>) {
      last = __run<INCLUSIVE, !INCLUSIVE>(in, out, T(), op);
    } else {
      T own = __own(in, op), before = own, aggregate = __scan(own, before, op), start = aggregate;
      if (__rank() < 32) start = last(aggregate);
      if constexpr (BY_WARPS) {
        if (__rank() == 0) storage->aggregate = __obscured(start, aggregate);
        __syncthreads();
        start = storage->aggregate;
      } else {
        start = THREADS <= 32 ? __shfl(start, 0) : __unknown_value(start);
      }
      before = __rank() ? op(start, before) : start;
      __give<INCLUSIVE>(own, in, out, before, true, op);
    }
  }
  template <class I, class O> void InclusiveSum(const I& in, O& out) { __run<true, false>(in, out, T(), __Plus()); }
  template <class I, class O> void ExclusiveSum(const I& in, O& out) { __run<false, true>(in, out, T(), __Plus()); }
  template <class I, class O, class L> void InclusiveSum(const I& in, O& out, L& last) { __run_with<true>(in, out, __Plus(), last); }
  template <class I, class O, class L> void ExclusiveSum(const I& in, O& out, L& last) { __run_with<false>(in, out, __Plus(), last); }
  template <class I, class O, class Op> void InclusiveScan(const I& in, O& out, Op op) { __run<true, false>(in, out, T(), op); }
  template <class I, class O, class Op, class L> void InclusiveScan(const I& in, O& out, Op op, L& last) {
    __run_with<true>(in, out, op, last);
  }
  template <class I, class O, class Op> void ExclusiveScan(const I& in, O& out, T first, Op op) { __run<false, true>(in, out, first, op); }
  template <class I, class O, class Op> void ExclusiveScan(const I& in, O& out, T first, Op op, T& aggregate) {
    aggregate = __run<false, true>(in, out, first, op);
  }
};

// A transposition passes through shared memory, within each warp or across the block.
template <class T, int THREADS, int ITEMS, bool TRANSPOSES> struct __Exchange {
  alignas(TRANSPOSES ? 16 : 1) T items[TRANSPOSES ? THREADS * ITEMS : 1];
  template <int TEAM, bool TO_BLOCKED> void run(T (&own)[ITEMS]) {
    int rank = __rank() % TEAM, start = (__rank() - rank) * ITEMS;
    for (int i = 0; i < ITEMS; i++) items[start + (TO_BLOCKED ? i * TEAM + rank : rank * ITEMS + i)] = __obscured(own[i], own[i]);
    if constexpr (TEAM == 32) __syncwarp(); else __syncthreads();
    for (int i = 0; i < ITEMS; i++) own[i] = __obscured(items[start + (TO_BLOCKED ? rank * ITEMS + i : i * TEAM + rank)], own[i]);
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
  template <class From, class Other> void Load(From from, T (&items)[ITEMS], int valid, Other other) {
    for (int i = 0; i < ITEMS; i++) items[i] = other;
    Load(from, items, valid);
  }
  template <class From> void Load(From from, T (&items)[ITEMS], int valid = THREADS * ITEMS) {
    for (int i = 0; i < ITEMS; i++) {
      int at = __place<THREADS, ITEMS, A>(i);
      if (at < valid) {
        T item = from[at];
        items[i] = __obscured(item, item);
      }
    }
    if constexpr (A >= BLOCK_LOAD_TRANSPOSE) storage->template run<(A == BLOCK_LOAD_TRANSPOSE ? THREADS : 32), true>(items);
  }
};

template <class T, int X, int ITEMS, BlockStoreAlgorithm A = BLOCK_STORE_DIRECT, int Y = 1, int Z = 1> struct BlockStore {
  static constexpr int THREADS = X * Y * Z;
  using TempStorage = __Exchange<T, THREADS, ITEMS, (A >= BLOCK_STORE_TRANSPOSE)>;
  __STORAGE(BlockStore)
  template <class To> void Store(To to, T (&items)[ITEMS], int valid = -1) {
    if constexpr (A >= BLOCK_STORE_TRANSPOSE) {
      storage->template run<(A == BLOCK_STORE_TRANSPOSE ? THREADS : 32), false>(items);
      if (valid != -1) __syncthreads();
    }
    for (int i = 0; i < ITEMS; i++) {
      int at = __place<THREADS, ITEMS, A>(i);
      if (valid == -1 || at < valid) to[at] = __obscured(items[i], items[i]);
    }
  }
};
}
