// Sums, means, minima and maxima of contiguous floats and pixels, compiled for each instruction
// set.
#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <type_traits>

#include "dimwise/core/compiler.hpp"
#include "kernels/prefetch.hpp"
#include "kernels/reduce_steps.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/reduce_simd.cpp"
#include <hwy/foreach_target.h>
// Highway must follow foreach_target.h.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace dimwise::kernels::HWY_NAMESPACE {  // NOLINT(readability-identifier-naming)
namespace {

#if HWY_TARGET != HWY_SCALAR
namespace hn = hwy::HWY_NAMESPACE;
using std::int64_t;
using Offsets = std::span<const int64_t>;

template <class T>
using Wide = hn::CappedTag<T, (HWY_ARCH_X86 && HWY_MAX_BYTES >= 32 ? 32 : 16) / sizeof(T)>;
template <class T>
using Single = hn::CappedTag<T, 1>;

template <Reduction Op>
constexpr bool is_sum = Op == Reduction::sum || Op == Reduction::mean;
/// As in reduce_plain.cpp.
template <Reduction Op, class T>
using Total = std::conditional_t<is_sum<Op>, double, T>;

template <Reduction Op, class V>
HWY_INLINE V combine(V a, V b) {
  if constexpr (is_sum<Op>) {
    return hn::Add(a, b);
  } else if constexpr (std::is_integral_v<hn::TFromV<V>>) {
    return Op == Reduction::max ? hn::Max(a, b) : hn::Min(a, b);
  } else {
    // Chosen by a comparison, a NaN in `a` stays. One in `b` is let in by setting every bit.
    const V chosen = hn::IfThenElse(Op == Reduction::max ? hn::Gt(b, a) : hn::Lt(b, a), b, a);
    return hn::Or(chosen, hn::VecFromMask(hn::DFromV<V>(), hn::IsNaN(b)));
  }
}

template <Reduction Op, class T>
HWY_INLINE void add_to(Total<Op, T>& total, T value) {
  const Single<Total<Op, T>> d;
  total = hn::GetLane(combine<Op>(hn::Set(d, total), hn::Set(d, value)));
}

// A sum is carried in T over a few dozen terms only, and then in double.
template <Reduction Op, class T>
void add_run(void* total_address, const void* in, int64_t length, int64_t /*stride*/) {
  constexpr Wide<T> d;
  constexpr int64_t lanes = hn::MaxLanes(d);
  constexpr int64_t most_terms = 32;
  constexpr int64_t half_a_page = 2048;
  const T* next = static_cast<const T*>(in);
  const T* const end = next + length;
  Total<Op, T> total = *static_cast<Total<Op, T>*>(total_address);
  while (end - next >= lanes) {
    const T* const stop = next + std::min<int64_t>(end - next, 4 * lanes * most_terms);
    auto first = hn::LoadU(d, next);
    auto second = is_sum<Op> ? hn::Zero(d) : first;
    auto third = second;
    auto fourth = second;
    for (next += lanes; stop - next >= 4 * lanes; next += 4 * lanes) {
      // The processor's own prefetching stops at the end of each page.
      prefetch(next, half_a_page);
      prefetch(next, half_a_page + line_bytes);
      first = combine<Op>(first, hn::LoadU(d, next));
      second = combine<Op>(second, hn::LoadU(d, next + lanes));
      third = combine<Op>(third, hn::LoadU(d, next + (2 * lanes)));
      fourth = combine<Op>(fourth, hn::LoadU(d, next + (3 * lanes)));
    }
    for (; stop - next >= lanes; next += lanes) second = combine<Op>(second, hn::LoadU(d, next));
    // The last few elements are read as the end of a whole vector.
    if (stop == end && next != end) {
      const auto last = hn::LoadU(d, end - lanes);
      third = combine<Op>(
          third, is_sum<Op> ? hn::IfThenZeroElse(hn::FirstN(d, lanes - (end - next)), last) : last);
      next = end;
    }
    const auto all = combine<Op>(combine<Op>(first, second), combine<Op>(third, fourth));
    if constexpr (is_sum<Op>) {
      total += hn::GetLane(hn::SumOfLanes(d, all));
    } else {
      std::array<T, lanes> parts;
      hn::StoreU(all, d, parts.data());
      for (const T part : parts) add_to<Op>(total, part);
    }
  }
  for (; next != end; ++next) add_to<Op>(total, *next);
  *static_cast<Total<Op, T>*>(total_address) = total;
}

template <Reduction Op, int Group, class D, class T>
HWY_INLINE hn::Vec<D> load_group(D d, const T* in) {
  if constexpr (Group == 1) {
    return hn::LoadU(d, in);
  } else if constexpr (hn::MaxLanes(d) == 1) {
    return combine<Op>(hn::LoadU(d, in), load_group<Op, Group - 1>(d, in + 1));
  } else if constexpr (Group == 3) {
    hn::Vec<D> a;
    hn::Vec<D> b;
    hn::Vec<D> c;
    hn::LoadInterleaved3(d, in, a, b, c);
    return combine<Op>(combine<Op>(a, b), c);
  } else {
    const auto low = load_group<Op, Group / 2>(d, in);
    const auto high = load_group<Op, Group / 2>(d, in + (hn::MaxLanes(d) * Group / 2));
    return combine<Op>(hn::ConcatEven(d, high, low), hn::ConcatOdd(d, high, low));
  }
}

template <Reduction Op, int Group, class D, class T>
HWY_INLINE hn::Vec<D> load_rows(D d, const T* in, Offsets offsets) {
  auto result = load_group<Op, Group>(d, in + offsets[0]);
  for (const int64_t offset : offsets.subspan(1)) {
    result = combine<Op>(result, load_group<Op, Group>(d, in + offset));
  }
  return result;
}

template <Reduction Op, class D, class T>
HWY_INLINE void add_vector(D d, Total<Op, T>* totals, hn::Vec<D> part) {
  if constexpr (std::is_same_v<Total<Op, T>, T>) {
    hn::StoreU(combine<Op>(hn::LoadU(d, totals), part), d, totals);
  } else {
    const hn::Half<D> half;
    const hn::Rebind<double, hn::Half<D>> wide;
    add_vector<Op, decltype(wide), double>(wide, totals,
                                           hn::PromoteTo(wide, hn::LowerHalf(half, part)));
    add_vector<Op, decltype(wide), double>(wide, totals + hn::MaxLanes(wide),
                                           hn::PromoteTo(wide, hn::UpperHalf(half, part)));
  }
}

template <Reduction Op, class T, int Group>
HWY_INLINE void add_grouped_rows(Total<Op, T>* totals, const T* in, Offsets offsets,
                                 int64_t width) {
  constexpr Wide<T> d;
  constexpr int64_t lanes = hn::MaxLanes(d);
  int64_t i = 0;
  for (; i + lanes <= width; i += lanes) {
    add_vector<Op, Wide<T>, T>(d, totals + i, load_rows<Op, Group>(d, in + (i * Group), offsets));
  }
  for (; i < width; ++i) {
    add_to<Op>(totals[i],
               hn::GetLane(load_rows<Op, Group>(Single<T>(), in + (i * Group), offsets)));
  }
}

// Rows from a few distant parts are read straight on, which suits the prefetcher better than
// neighbouring rows in turn. The last vector is moved back to end with the row.
template <Reduction Op, bool Starts, class D, class T>
HWY_INLINE void add_distant_rows(D d, T* parts, const T* in, int64_t width, int64_t distance) {
  constexpr int64_t lanes = hn::MaxLanes(d);
  static_assert(rows_at_once == 4);
  const auto add = [&](T* part, const T* from) HWY_ATTR {
    const auto rows = combine<Op>(
        combine<Op>(hn::LoadU(d, from), hn::LoadU(d, from + distance)),
        combine<Op>(hn::LoadU(d, from + (2 * distance)), hn::LoadU(d, from + (3 * distance))));
    hn::Store(Starts ? rows : combine<Op>(hn::Load(d, part), rows), d, part);
  };
  int64_t i = 0;
  DIMWISE_UNROLL(2)
  for (; i + lanes <= width; i += lanes) add(parts + i, in + i);
  if (i != width) add(parts + i, in + width - lanes);
}

template <Reduction Op, class D, class T>
HWY_INLINE void add_many_rows(D d, Total<Op, T>* totals, const T* in, int64_t width, int64_t count,
                              int64_t stride) {
  constexpr int64_t lanes = hn::MaxLanes(d);
  constexpr int64_t steps_at_once = 16;
  const int64_t steps = count / rows_at_once;
  alignas(64) std::array<T, widest_strip> parts;
  for (int64_t first = 0; first < steps; first += steps_at_once) {
    add_distant_rows<Op, true>(d, parts.data(), in + (first * stride), width, steps * stride);
    for (int64_t step = first + 1; step < std::min(first + steps_at_once, steps); ++step) {
      add_distant_rows<Op, false>(d, parts.data(), in + (step * stride), width, steps * stride);
    }
    int64_t i = 0;
    if constexpr (lanes > 1) {
      for (; i + lanes <= width; i += lanes) {
        add_vector<Op, D, T>(d, totals + i, hn::Load(d, &parts[i]));
      }
    }
    for (const int64_t shift = -width & (lanes - 1); i < width; ++i) {
      add_to<Op>(totals[i], parts[i + shift]);
    }
  }
}

template <Reduction Op, class T>
void add_many_rows(void* totals, const void* in, int64_t width, int64_t count, int64_t stride) {
  auto* const to = static_cast<Total<Op, T>*>(totals);
  const T* const from = static_cast<const T*>(in);
  if (width >= static_cast<int64_t>(hn::MaxLanes(Wide<T>()))) {
    return add_many_rows<Op>(Wide<T>(), to, from, width, count, stride);
  }
  add_many_rows<Op>(Single<T>(), to, from, width, count, stride);
}

template <Reduction Op, int Group, class D, class T>
HWY_INLINE void reduce_line(D d, T* out, const T* in, Offsets offsets, int64_t width) {
  constexpr int64_t lanes = hn::MaxLanes(d);
  [[maybe_unused]] const auto count = hn::Set(d, static_cast<T>(offsets.size() * Group));
  // The last vector is moved back to end with the line.
  for (int64_t next = 0; next < width; next += lanes) {
    const int64_t i = std::min(next, width - lanes);
    auto result = load_rows<Op, Group>(d, in + (i * Group), offsets);
    if constexpr (Op == Reduction::mean) result = hn::Div(result, count);
    hn::StoreU(result, d, out + i);
  }
}

template <Reduction Op, class T, int Group>
HWY_INLINE void reduce_grouped_rows(T* out, const T* in, Offsets offsets, int64_t width,
                                    Axis lines) {
  for (int64_t line = 0; line < lines.size; ++line) {
    if (width >= static_cast<int64_t>(hn::MaxLanes(Wide<T>()))) {
      reduce_line<Op, Group>(Wide<T>(), out + (line * lines.out), in + (line * lines.in), offsets,
                             width);
    } else {
      reduce_line<Op, Group>(Single<T>(), out + (line * lines.out), in + (line * lines.in), offsets,
                             width);
    }
  }
}

template <Reduction Op, class T>
void add_rows(void* totals, const void* in, Offsets offsets, Strip strip) {
  auto* const to = static_cast<Total<Op, T>*>(totals);
  const T* const from = static_cast<const T*>(in);
  switch (strip.group) {
    case 1: return add_grouped_rows<Op, T, 1>(to, from, offsets, strip.width);
    case 2: return add_grouped_rows<Op, T, 2>(to, from, offsets, strip.width);
    case 3: return add_grouped_rows<Op, T, 3>(to, from, offsets, strip.width);
    default: return add_grouped_rows<Op, T, 4>(to, from, offsets, strip.width);
  }
}

template <Reduction Op, class T>
void reduce_rows(void* out, const void* in, Offsets offsets, Strip strip, Axis lines) {
  T* const to = static_cast<T*>(out);
  const T* const from = static_cast<const T*>(in);
  switch (strip.group) {
    case 1: return reduce_grouped_rows<Op, T, 1>(to, from, offsets, strip.width, lines);
    case 2: return reduce_grouped_rows<Op, T, 2>(to, from, offsets, strip.width, lines);
    case 3: return reduce_grouped_rows<Op, T, 3>(to, from, offsets, strip.width, lines);
    default: return reduce_grouped_rows<Op, T, 4>(to, from, offsets, strip.width, lines);
  }
}

// Sums of bytes are carried in narrow integers for as long as they fit. The compiler vectorises
// these loops.

template <class Sum>
void add_byte_run(void* total, const void* in, int64_t length, int64_t /*stride*/) {
  static_assert(longest_run < 1 << 24);
  std::uint32_t sum = 0;
  for (int64_t i = 0; i < length; ++i) sum += static_cast<const std::uint8_t*>(in)[i];
  *static_cast<Sum*>(total) += sum;
}

template <class Sum>
void add_many_byte_rows(void* totals, const void* in, int64_t width, int64_t count,
                        int64_t stride) {
  constexpr int64_t rows_that_fit = 256;
  static_assert(rows_at_once == 4);
  alignas(64) std::array<std::uint16_t, widest_strip> parts;
  for (int64_t first = 0; first < count; first += rows_that_fit) {
    std::fill_n(parts.begin(), width, 0);
    for (int64_t row = first; row < std::min(first + rows_that_fit, count); row += rows_at_once) {
      const std::uint8_t* const from = static_cast<const std::uint8_t*>(in) + (row * stride);
      for (int64_t i = 0; i < width; ++i) {
        parts[i] += from[i] + from[i + stride] + from[i + (2 * stride)] + from[i + (3 * stride)];
      }
    }
    for (int64_t i = 0; i < width; ++i) static_cast<Sum*>(totals)[i] += parts[i];
  }
}

template <class Sum>
void fill_byte_sums(ReduceSteps& steps) {
  steps.add_run = add_byte_run<Sum>;
  steps.add_many_rows = add_many_byte_rows<Sum>;
}

template <Reduction Op, class T>
void fill(ReduceSteps& steps) {
  constexpr Reduction adding = is_sum<Op> ? Reduction::sum : Op;
  steps.add_run = add_run<adding, T>;
  steps.add_rows = add_rows<adding, T>;
  steps.add_many_rows = add_many_rows<adding, T>;
  steps.reduce_rows = reduce_rows<Op, T>;
}

template <class T>
void fill(ReduceSteps& steps, Reduction reduction) {
  if constexpr (std::is_floating_point_v<T>) {
    if (reduction == Reduction::sum) fill<Reduction::sum, T>(steps);
    if (reduction == Reduction::mean) fill<Reduction::mean, T>(steps);
  } else {
    if (reduction == Reduction::sum) fill_byte_sums<std::uint64_t>(steps);
    if (reduction == Reduction::mean) fill_byte_sums<double>(steps);
  }
  if (reduction == Reduction::min) fill<Reduction::min, T>(steps);
  if (reduction == Reduction::max) fill<Reduction::max, T>(steps);
}
#endif

void fill_steps([[maybe_unused]] ReduceSteps* steps, [[maybe_unused]] Reduction reduction,
                [[maybe_unused]] DType type) {
#if HWY_TARGET != HWY_SCALAR
  if (type == DType::uint8) fill<std::uint8_t>(*steps, reduction);
  if (type == DType::float32) fill<float>(*steps, reduction);
#if HWY_HAVE_FLOAT64
  if (type == DType::float64) fill<double>(*steps, reduction);
#endif
#endif
}

}  // namespace
}  // namespace dimwise::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace dimwise::kernels {

HWY_EXPORT(fill_steps);  // NOLINT(readability-identifier-naming)

void use_vectors(ReduceSteps& steps, Reduction reduction, DType type) {
  HWY_DYNAMIC_DISPATCH(fill_steps)(&steps, reduction, type);
}

}  // namespace dimwise::kernels
#endif
