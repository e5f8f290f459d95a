// Ranges of integers whose ends may be open.
#pragma once

#include <cstdint>

#include "dimwise/core/checked.hpp"

namespace dimwise::sym {

/// The integers from `low` to `high`. The extreme int64 values stand for "no bound".
struct Interval {
  static constexpr std::int64_t no_low = detail::int64_min;
  static constexpr std::int64_t no_high = detail::int64_max;

  std::int64_t low = no_low;
  std::int64_t high = no_high;

  static constexpr Interval exactly(std::int64_t value) { return {value, value}; }
  [[nodiscard]] constexpr bool has_low() const { return low != no_low; }
  [[nodiscard]] constexpr bool has_high() const { return high != no_high; }
  [[nodiscard]] constexpr bool empty() const { return low > high; }
  [[nodiscard]] constexpr bool is_point() const { return low == high && has_low() && has_high(); }
  [[nodiscard]] constexpr bool contains(std::int64_t x) const { return low <= x && x <= high; }
  constexpr bool operator==(const Interval&) const = default;
};

Interval operator+(Interval a, Interval b);
Interval operator*(Interval a, Interval b);
Interval power(Interval base, int exponent);
/// Over the divisors other than zero.
Interval floor_div(Interval a, Interval b);
Interval intersect(Interval a, Interval b);
Interval hull(Interval a, Interval b);

}  // namespace dimwise::sym
