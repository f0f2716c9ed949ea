// What NVRTC reads before a generated kernel: the little that the backend's headers take from the standard
// library. libcu++ has it too, but would double the time of a small compilation.
#ifndef TYCHO_BACKEND_CUDA_STANDARD_CUH
#define TYCHO_BACKEND_CUDA_STANDARD_CUH

#define INT8_MAX 0x7f
#define INT16_MAX 0x7fff
#define INT32_MAX 0x7fffffff
#define INT64_MAX 0x7fffffffffffffffLL
#define INT8_MIN (-INT8_MAX - 1)
#define INT16_MIN (-INT16_MAX - 1)
#define INT32_MIN (-INT32_MAX - 1)
#define INT64_MIN (-INT64_MAX - 1)
#define INT_MAX INT32_MAX
#define INT_MIN INT32_MIN
#define UINT8_MAX 0xff
#define UINT16_MAX 0xffff
#define UINT32_MAX 0xffffffffU
#define UINT64_MAX 0xffffffffffffffffULL
#define INT64_C(value) value##LL
#define UINT64_C(value) value##ULL
#define HUGE_VAL static_cast<double>(INFINITY)
#define __extension__
#define __builtin_clzll __clzll

extern "C" int strcmp(const char *a, const char *b);  // only functions for the host call it

namespace std {

template <class A, class B>
constexpr bool is_same_v = false;
template <class A>
constexpr bool is_same_v<A, A> = true;

template <class T>
constexpr bool is_floating_point_v = is_same_v<T, float> || is_same_v<T, double>;

template <class T>
constexpr bool is_integral_v = !is_floating_point_v<T> && !__is_class(T);

template <bool CONDITION, class A, class B>
struct conditional {
  using type = A;
};
template <class A, class B>
struct conditional<false, A, B> {
  using type = B;
};
template <bool CONDITION, class A, class B>
using conditional_t = typename conditional<CONDITION, A, B>::type;

template <class T, T VALUE>
struct integral_constant {
  static constexpr T value = VALUE;
  constexpr operator T() const {
    return VALUE;
  }
};
template <bool VALUE>
using bool_constant = integral_constant<bool, VALUE>;
using true_type = bool_constant<true>;
using false_type = bool_constant<false>;

template <class T>
constexpr T min(T a, T b) {
  return b < a ? b : a;
}
template <class T>
constexpr T max(T a, T b) {
  return a < b ? b : a;
}
template <class T>
constexpr T clamp(T value, T low, T high) {
  return min(max(value, low), high);
}

}  // namespace std

#endif
