// Read in place of PyTorch's headers: the little that decides a kernel's types, its launch and its addresses.

namespace c10 {
enum class ScalarType { Byte, Char, Short, Int, Long, Half, Float, Double, Bool = 11, BFloat16 = 15,
                        Float8_e5m2 = 23, Float8_e4m3fn, Float8_e5m2fnuz, Float8_e4m3fnuz };
constexpr ScalarType kByte = ScalarType::Byte, kChar = ScalarType::Char, kShort = ScalarType::Short,
    kInt = ScalarType::Int, kLong = ScalarType::Long, kHalf = ScalarType::Half, kFloat = ScalarType::Float,
    kDouble = ScalarType::Double, kBool = ScalarType::Bool, kBFloat16 = ScalarType::BFloat16,
    kFloat8_e5m2 = ScalarType::Float8_e5m2, kFloat8_e4m3fn = ScalarType::Float8_e4m3fn;

template <class T> struct alignas(sizeof(T) * 2) complex {
  T real_, imag_;
  complex(T real = 0, T imag = 0) : real_(real), imag_(imag) {}
  T real() const { return real_; }
  T imag() const { return imag_; }
};

namespace impl {
template <ScalarType S> struct ScalarTypeToCPPType {};
#define __STANDS_FOR(S, T) template <> struct ScalarTypeToCPPType<ScalarType::S> { using type = T; };
__STANDS_FOR(Byte, uint8_t) __STANDS_FOR(Char, int8_t) __STANDS_FOR(Short, int16_t) __STANDS_FOR(Int, int)
__STANDS_FOR(Long, int64_t) __STANDS_FOR(Half, half) __STANDS_FOR(Float, float) __STANDS_FOR(Double, double)
__STANDS_FOR(Bool, bool) __STANDS_FOR(BFloat16, nv_bfloat16) __STANDS_FOR(Float8_e5m2, __nv_fp8_e5m2)
__STANDS_FOR(Float8_e4m3fn, __nv_fp8_e4m3) __STANDS_FOR(Float8_e5m2fnuz, __nv_fp8_e5m2)
__STANDS_FOR(Float8_e4m3fnuz, __nv_fp8_e4m3)
template <ScalarType S> using ScalarTypeToCPPTypeT = typename ScalarTypeToCPPType<S>::type;
}
}

namespace at {
using namespace c10;

template <class T> using opmath_type = std::conditional_t<(sizeof(T) < 4 && !std::is_integral_v<T>), float, T>;
template <class T, bool OnCuda>
using acc_type = std::conditional_t<(std::is_integral_v<T> && !std::is_same_v<T, bool>), int64_t, opmath_type<T> >;
template <class T> constexpr T ceil_div(T a, T b) { return (a + b - 1) / b; }
template <class T> constexpr T round_up(T a, T b) { return (a + b - 1) / b * b; }

template <class T> struct DefaultPtrTraits {};
template <class T> struct RestrictPtrTraits {};

// The innermost stride is taken to be 1, as in a contiguous tensor, so that no cost rests on a value that we chose.
template <class T, size_t N, template <class> class Traits = DefaultPtrTraits, class Index = int64_t>
struct GenericPackedTensorAccessor {
  T* data_;
  Index sizes_[N];
  Index strides_[N];
  Index size(int i) const { return sizes_[i]; }
  Index stride(int i) const { return i == N - 1 ? 1 : strides_[i]; }
  T* data() const { return data_; }
  auto& operator[](Index i) const {
    if constexpr (N == 1) {
      return data_[i];
    } else {
      GenericPackedTensorAccessor<T, N - 1, Traits, Index> inner;
      inner.data_ = data_ + strides_[0] * i;
      __copy_from<1>(inner.sizes_, sizes_);
      __copy_from<1>(inner.strides_, strides_);
      return inner;
    }
  }
  template <int D, class To, class From> static void __copy_from(To& to, const From& from) {
    to[D - 1] = from[D];
    if constexpr (D + 1 < N) __copy_from<D + 1>(to, from);
  }
};
template <class T, size_t N, template <class> class Traits = DefaultPtrTraits, class Index = int64_t>
using TensorAccessor = GenericPackedTensorAccessor<T, N, Traits, Index>;
template <class T, size_t N, template <class> class Traits = DefaultPtrTraits, class Index = int64_t>
using PackedTensorAccessor = GenericPackedTensorAccessor<T, N, Traits, Index>;
template <class T, size_t N, template <class> class Traits = DefaultPtrTraits>
using PackedTensorAccessor32 = GenericPackedTensorAccessor<T, N, Traits, int>;
template <class T, size_t N, template <class> class Traits = DefaultPtrTraits>
using PackedTensorAccessor64 = GenericPackedTensorAccessor<T, N, Traits, int64_t>;
}

namespace torch {
using namespace at;
constexpr ScalarType kUInt8 = kByte, kInt8 = kChar, kInt16 = kShort, kInt32 = kInt, kInt64 = kLong, kFloat16 = kHalf,
    kFloat32 = kFloat, kFloat64 = kDouble;
}

#define AT_DISPATCH_SWITCH(TYPE, NAME, ...) [&] { switch (__unknown_value(0)) { __VA_ARGS__ } }()
#define AT_PRIVATE_CASE_TYPE_USING_HINT(TYPE, HINT, ...) \
  case TYPE: { using HINT = c10::impl::ScalarTypeToCPPTypeT<TYPE>; return __VA_ARGS__(); }
#define AT_DISPATCH_CASE(TYPE, ...) AT_PRIVATE_CASE_TYPE_USING_HINT(TYPE, scalar_t, __VA_ARGS__)
#define __CASE(TYPE, ...) AT_DISPATCH_CASE(c10::ScalarType::TYPE, __VA_ARGS__)
#define AT_DISPATCH_CASE_FLOATING_TYPES(...) __CASE(Float, __VA_ARGS__) __CASE(Double, __VA_ARGS__)
#define AT_DISPATCH_CASE_FLOATING_TYPES_AND_HALF(...) AT_DISPATCH_CASE_FLOATING_TYPES(__VA_ARGS__) __CASE(Half, __VA_ARGS__)
#define AT_DISPATCH_CASE_REDUCED_FLOATING_TYPES(...) __CASE(Half, __VA_ARGS__) __CASE(BFloat16, __VA_ARGS__)
#define AT_DISPATCH_CASE_INTEGRAL_TYPES(...) \
  __CASE(Int, __VA_ARGS__) __CASE(Long, __VA_ARGS__) __CASE(Byte, __VA_ARGS__) __CASE(Char, __VA_ARGS__) __CASE(Short, __VA_ARGS__)
#define AT_DISPATCH_CASE_ALL_TYPES(...) AT_DISPATCH_CASE_FLOATING_TYPES(__VA_ARGS__) AT_DISPATCH_CASE_INTEGRAL_TYPES(__VA_ARGS__)
#define __DISPATCH(SET, ...) AT_DISPATCH_SWITCH(, , AT_DISPATCH_CASE_##SET(__VA_ARGS__))
#define __DISPATCH1(SET, A, ...) AT_DISPATCH_SWITCH(, , AT_DISPATCH_CASE_##SET(__VA_ARGS__) AT_DISPATCH_CASE(A, __VA_ARGS__))
#define __DISPATCH2(SET, A, B, ...) \
  AT_DISPATCH_SWITCH(, , AT_DISPATCH_CASE_##SET(__VA_ARGS__) AT_DISPATCH_CASE(A, __VA_ARGS__) AT_DISPATCH_CASE(B, __VA_ARGS__))
#define __DISPATCH3(SET, A, B, C, ...) \
  AT_DISPATCH_SWITCH(, , AT_DISPATCH_CASE_##SET(__VA_ARGS__) AT_DISPATCH_CASE(A, __VA_ARGS__) \
                     AT_DISPATCH_CASE(B, __VA_ARGS__) AT_DISPATCH_CASE(C, __VA_ARGS__))
#define AT_DISPATCH_FLOATING_TYPES(TYPE, NAME, ...) __DISPATCH(FLOATING_TYPES, __VA_ARGS__)
#define AT_DISPATCH_FLOATING_TYPES_AND_HALF(TYPE, NAME, ...) __DISPATCH(FLOATING_TYPES_AND_HALF, __VA_ARGS__)
#define AT_DISPATCH_REDUCED_FLOATING_TYPES(TYPE, NAME, ...) __DISPATCH(REDUCED_FLOATING_TYPES, __VA_ARGS__)
#define AT_DISPATCH_INTEGRAL_TYPES(TYPE, NAME, ...) __DISPATCH(INTEGRAL_TYPES, __VA_ARGS__)
#define AT_DISPATCH_ALL_TYPES(TYPE, NAME, ...) __DISPATCH(ALL_TYPES, __VA_ARGS__)
#define AT_DISPATCH_FLOATING_TYPES_AND(A, TYPE, NAME, ...) __DISPATCH1(FLOATING_TYPES, A, __VA_ARGS__)
#define AT_DISPATCH_FLOATING_TYPES_AND2(A, B, TYPE, NAME, ...) __DISPATCH2(FLOATING_TYPES, A, B, __VA_ARGS__)
#define AT_DISPATCH_FLOATING_TYPES_AND3(A, B, C, TYPE, NAME, ...) __DISPATCH3(FLOATING_TYPES, A, B, C, __VA_ARGS__)
#define AT_DISPATCH_INTEGRAL_TYPES_AND(A, TYPE, NAME, ...) __DISPATCH1(INTEGRAL_TYPES, A, __VA_ARGS__)
#define AT_DISPATCH_ALL_TYPES_AND(A, TYPE, NAME, ...) __DISPATCH1(ALL_TYPES, A, __VA_ARGS__)
#define AT_DISPATCH_ALL_TYPES_AND2(A, B, TYPE, NAME, ...) __DISPATCH2(ALL_TYPES, A, B, __VA_ARGS__)
#define AT_DISPATCH_ALL_TYPES_AND3(A, B, C, TYPE, NAME, ...) __DISPATCH3(ALL_TYPES, A, B, C, __VA_ARGS__)
#define AT_DISPATCH_INDEX_TYPES(TYPE, NAME, ...) \
  AT_DISPATCH_SWITCH(, , AT_PRIVATE_CASE_TYPE_USING_HINT(c10::kInt, index_t, __VA_ARGS__) \
                     AT_PRIVATE_CASE_TYPE_USING_HINT(c10::kLong, index_t, __VA_ARGS__))

#define TORCH_CHECK(condition, ...) assert(condition)
#define TORCH_INTERNAL_ASSERT(condition, ...) assert(condition)
#define AT_ASSERTM(condition, ...) assert(condition)
#define AT_ASSERT(condition, ...) assert(condition)
#define AT_ERROR(...) abort()
#define CUDA_KERNEL_ASSERT(condition) assert(condition)
#define C10_CUDA_CHECK(call) call
#define AT_CUDA_CHECK(call) call
#define C10_CUDA_KERNEL_LAUNCH_CHECK() (void) 0

#define C10_WARP_SIZE 32
#define C10_HOST_DEVICE __host__ __device__
#define C10_DEVICE __device__
#define C10_HOST __host__
#define C10_ALWAYS_INLINE inline
#define C10_RESTRICT __restrict__
#define C10_LIKELY(condition) (condition)
#define C10_UNLIKELY(condition) (condition)
#define C10_LAUNCH_BOUNDS_1(threads) __launch_bounds__(threads)
#define C10_LAUNCH_BOUNDS_2(threads, blocks) __launch_bounds__(threads)
#define CUDA_KERNEL_LOOP_TYPE(i, n, Index) \
  for (Index i = blockIdx.x * blockDim.x + threadIdx.x; i < (n); i += blockDim.x * gridDim.x)
#define CUDA_KERNEL_LOOP(i, n) CUDA_KERNEL_LOOP_TYPE(i, n, int)
