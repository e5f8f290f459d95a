// These loops are plain: the compiler vectorises them for each of Highway's targets.
#include "kernels/convert_simd.hpp"

#include <limits>
#include <type_traits>

#include "dimwise/core/half.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/convert_simd.cpp"
#include <hwy/foreach_target.h>
// Highway must follow foreach_target.h.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace dimwise::kernels::HWY_NAMESPACE {  // NOLINT(readability-identifier-naming)
namespace {

template <class Work, class In>
void widen(void* work, const void* in, std::int64_t count, double scale, double bias) {
  Work* HWY_RESTRICT const to = static_cast<Work*>(work);
  const In* HWY_RESTRICT const from = static_cast<const In*>(in);
  const auto factor = static_cast<Work>(scale);
  // Adding a positive 0 would turn a negative one into it.
  const auto term = static_cast<Work>(bias == 0 ? -0.0 : bias);
  for (std::int64_t i = 0; i < count; ++i) to[i] = static_cast<Work>(from[i]) * factor + term;
}

template <class Out, class Work>
HWY_INLINE Out nearest(Work value) {
  if constexpr (std::is_integral_v<Out>) {
    using Limits = std::numeric_limits<Out>;
    constexpr auto least = static_cast<Work>(Limits::min());
    constexpr auto most = static_cast<Work>(Limits::max());
    // From here on a float has no fraction, so adding it rounds, to the even number of two.
    constexpr Work whole = 1 / std::numeric_limits<Work>::epsilon();
    if constexpr (sizeof(Out) < 8) {
      const Work low = value >= least ? value : value < least ? least : 0;
      const Work within = low > most ? most : low;
      return static_cast<Out>(within + (Work{1.5} * whole) - (Work{1.5} * whole));
    } else {
      // `most` has been rounded up, past the type's range.
      if (value >= most) return Limits::max();
      if (!(value > least)) return value <= least ? Limits::min() : 0;
      const Work shift = value < 0 ? -whole : whole;
      return static_cast<Out>(value > -whole && value < whole ? value + shift - shift : value);
    }
  } else if constexpr (std::is_class_v<Out>) {
    return Out(static_cast<float>(value));
  } else {
    return static_cast<Out>(value);
  }
}

template <class Work, class Out>
void narrow(void* out, const void* work, std::int64_t count) {
  Out* HWY_RESTRICT const to = static_cast<Out*>(out);
  const Work* HWY_RESTRICT const from = static_cast<const Work*>(work);
  for (std::int64_t i = 0; i < count; ++i) to[i] = nearest<Out>(from[i]);
}

template <class Work, class T>
constexpr ConvertSteps steps_of{widen<Work, T>, narrow<Work, T>};

template <class Work>
ConvertSteps steps_for(DType type) {
  if constexpr (std::is_same_v<Work, double>) {
    if (type == DType::int32) return steps_of<Work, std::int32_t>;
    if (type == DType::uint32) return steps_of<Work, std::uint32_t>;
    if (type == DType::int64) return steps_of<Work, std::int64_t>;
    if (type == DType::uint64) return steps_of<Work, std::uint64_t>;
    if (type == DType::float64) return steps_of<Work, double>;
  }
  switch (type) {
    case DType::boolean: return {widen<Work, std::uint8_t>, nullptr};
    case DType::int8: return steps_of<Work, std::int8_t>;
    case DType::uint8: return steps_of<Work, std::uint8_t>;
    case DType::int16: return steps_of<Work, std::int16_t>;
    case DType::uint16: return steps_of<Work, std::uint16_t>;
    case DType::float16: return steps_of<Work, Float16>;
    case DType::bfloat16: return steps_of<Work, BFloat16>;
    case DType::float32: return steps_of<Work, float>;
    default: return {};
  }
}

ConvertSteps steps_of_type(DType work, DType type) {
  return work == DType::float32 ? steps_for<float>(type) : steps_for<double>(type);
}

}  // namespace
}  // namespace dimwise::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace dimwise::kernels {

HWY_EXPORT(steps_of_type);  // NOLINT(readability-identifier-naming)

ConvertSteps convert_steps(DType in, DType work, DType out) {
  return {HWY_DYNAMIC_DISPATCH(steps_of_type)(work, in).widen,
          HWY_DYNAMIC_DISPATCH(steps_of_type)(work, out).narrow};
}

}  // namespace dimwise::kernels
#endif
