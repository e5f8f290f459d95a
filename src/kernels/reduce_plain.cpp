// Reductions of every type as plain loops.
#include <algorithm>
#include <cmath>
#include <limits>
#include <type_traits>

#include "kernels/reduce_steps.hpp"

namespace dimwise::kernels {
namespace {

using std::int64_t;

// Unsigned, so that integers wrap. Floats are summed in double, which keeps long sums accurate.
template <class In>
using Wide = std::conditional_t<std::is_floating_point_v<In>, double, std::uint64_t>;

template <class Number>
struct Sum {
  using Total = Number;
  static constexpr Total empty = 0;
  static Total add(Total a, Total b) { return a + b; }
};

template <class Number>
struct Prod {
  using Total = Number;
  static constexpr Total empty = 1;
  static Total add(Total a, Total b) { return a * b; }
};

template <class Number, bool IsMax>
struct Extreme {
  using Total = Number;
  using Limits = std::numeric_limits<Number>;
  static constexpr Total largest = Limits::has_infinity ? Limits::infinity() : Limits::max();
  static constexpr Total least = Limits::has_infinity ? Total(-Limits::infinity()) : Limits::min();
  static constexpr Total empty = IsMax ? least : largest;
  static Total add(Total a, Total b) {
    if constexpr (Limits::has_quiet_NaN) {
      if (std::isnan(b)) return b;
    }
    return (IsMax ? b > a : b < a) ? b : a;
  }
};

template <class Op>
void start(void* totals, int64_t count) {
  std::fill_n(static_cast<typename Op::Total*>(totals), count, Op::empty);
}

template <class Op, class In>
void add_run(void* total, const void* in, int64_t length, int64_t stride) {
  using Total = typename Op::Total;
  const auto* const elements = static_cast<const In*>(in);
  Total result = *static_cast<Total*>(total);
  const auto at = [&](int64_t index) { return static_cast<Total>(elements[index * stride]); };
  int64_t i = 0;
  if constexpr (std::is_same_v<Op, Sum<double>>) {
    // Fewer additions then wait for the one before.
    for (; i + 4 <= length; i += 4) result += (at(i) + at(i + 1)) + (at(i + 2) + at(i + 3));
  }
  for (; i < length; ++i) result = Op::add(result, at(i));
  *static_cast<Total*>(total) = result;
}

template <class Op, class In>
void add_row(typename Op::Total* totals, const In* row, int64_t width, int64_t stride) {
  for (int64_t i = 0; i < width; ++i) {
    totals[i] = Op::add(totals[i], static_cast<typename Op::Total>(row[i * stride]));
  }
}

template <class Op, class In>
void add_rows(void* totals, const void* in, std::span<const int64_t> offsets, Strip strip) {
  for (const int64_t offset : offsets) {
    for (int64_t member = 0; member < strip.group; ++member) {
      add_row<Op>(static_cast<typename Op::Total*>(totals),
                  static_cast<const In*>(in) + offset + member, strip.width, strip.stride);
    }
  }
}

template <class Op>
void merge(void* totals, const void* others, int64_t width) {
  using Total = typename Op::Total;
  add_row<Op>(static_cast<Total*>(totals), static_cast<const Total*>(others), width, 1);
}

template <class Total, class Out, bool IsMean>
void finish(void* out, int64_t stride, const void* totals, int64_t width, int64_t count) {
  for (int64_t i = 0; i < width; ++i) {
    Total total = static_cast<const Total*>(totals)[i];
    if constexpr (IsMean) total /= static_cast<Total>(count);
    static_cast<Out*>(out)[i * stride] = static_cast<Out>(total);
  }
}

template <class Op, class In, class Out, bool IsMean = false>
ReduceSteps steps_of() {
  using Total = typename Op::Total;
  return {.start = start<Op>,
          .add_run = add_run<Op, In>,
          .add_rows = add_rows<Op, In>,
          .finish = finish<Total, Out, IsMean>,
          .merge = merge<Op>,
          .total_bytes = sizeof(Total)};
}

template <class In>
ReduceSteps steps_for(Reduction reduction) {
  constexpr bool is_float = std::is_floating_point_v<In>;
  using Summed = std::conditional_t<is_float, In, std::uint64_t>;
  switch (reduction) {
    case Reduction::sum: return steps_of<Sum<Wide<In>>, In, Summed>();
    case Reduction::mean:
      return steps_of<Sum<double>, In, std::conditional_t<is_float, In, double>, true>();
    case Reduction::prod: return steps_of<Prod<Summed>, In, Summed>();
    case Reduction::min: return steps_of<Extreme<In, false>, In, In>();
    case Reduction::max: return steps_of<Extreme<In, true>, In, In>();
    case Reduction::any: return steps_of<Extreme<bool, true>, In, bool>();
    case Reduction::all: break;
  }
  return steps_of<Extreme<bool, false>, In, bool>();
}

}  // namespace

ReduceSteps plain_steps(Reduction reduction, DType type) {
  switch (type) {
    case DType::float32: return steps_for<float>(reduction);
    case DType::float64: return steps_for<double>(reduction);
    case DType::int8: return steps_for<std::int8_t>(reduction);
    case DType::int16: return steps_for<std::int16_t>(reduction);
    case DType::int32: return steps_for<std::int32_t>(reduction);
    case DType::int64: return steps_for<std::int64_t>(reduction);
    case DType::uint16: return steps_for<std::uint16_t>(reduction);
    case DType::uint32: return steps_for<std::uint32_t>(reduction);
    case DType::uint64: return steps_for<std::uint64_t>(reduction);
    default: return steps_for<std::uint8_t>(reduction);
  }
}

DType reduced_type(Reduction reduction, DType type) {
  const bool is_float = type == DType::float32 || type == DType::float64;
  const bool is_whole = type == DType::boolean || (is_integer(type) && dtype_bits(type) >= 8);
  if (!is_float && !is_whole) return DType::unknown;
  if (reduction == Reduction::any || reduction == Reduction::all) return DType::boolean;
  if (is_float || reduction == Reduction::min || reduction == Reduction::max) return type;
  if (reduction == Reduction::mean) return DType::float64;
  return type == DType::boolean || is_signed_integer(type) ? DType::int64 : DType::uint64;
}

}  // namespace dimwise::kernels
