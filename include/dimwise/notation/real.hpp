// Real numbers in formulas, with the same bits at compile time and at run time. They come from
// models that compute sizes in floating point. Internal: dimwise::notation may change in any
// release.
#pragma once

#include <bit>
#include <cstdint>
#include <string_view>
#include <type_traits>

#include "dimwise/core/compiler.hpp"
#include "dimwise/notation/arithmetic.hpp"

namespace dimwise::notation {

constexpr std::int64_t bits_of(double value) { return std::bit_cast<std::int64_t>(value); }
constexpr double real_of(std::int64_t bits) { return std::bit_cast<double>(bits); }

constexpr double times_power_of_two(double value, int exponent) {
  return value * real_of(static_cast<std::int64_t>(1023 + exponent) << 52);
}

/// The bits of the nearest double, for up to 19 digits times 10 to the power of -27 to 27.
constexpr Outcome decimal_value(std::string_view text) {
  constexpr Outcome too_long{0, Fault::overflow};
  std::uint64_t digits = 0;
  int exponent = 0;
  bool is_fraction = false;
  const char* c = text.data();
  const char* const end = c + text.size();
  for (; c != end && *c != 'e' && *c != 'E'; ++c) {
    if (*c == '.') {
      is_fraction = true;
      continue;
    }
    if (digits >= 1'000'000'000'000'000'000U) return too_long;
    digits = digits * 10 + static_cast<std::uint64_t>(*c - '0');
    exponent -= is_fraction ? 1 : 0;
  }
  if (c != end) {
    const int sign = *++c == '-' ? -1 : 1;
    int written = 0;
    for (c += notation::is_digit(*c) ? 0 : 1; c != end; ++c) {
      if (written > 1000) return too_long;
      written = written * 10 + (*c - '0');
    }
    exponent += sign * written;
  }
  if (digits == 0) return {0, Fault::ok};
  if (exponent < -27 || exponent > 27) return too_long;

  // 10**e is 5**e * 2**e, and 5**27 fits in 63 bits. Only the conversion to double rounds.
  detail::Int128 fives = 1;
  for (int i = 0; i < exponent || i < -exponent; ++i) fives *= 5;
  detail::Int128 exact = digits * fives;
  if (exponent < 0) {
    const int shift = 63 + std::countl_zero(digits);
    const detail::Int128 scaled = detail::Int128{digits} << shift;
    exact = scaled / fives | (scaled % fives != 0 ? 1U : 0U);
    exponent -= shift;
  }
  return {bits_of(times_power_of_two(static_cast<double>(exact), exponent)), Fault::ok};
}

/// Correctly rounded, as the processor's is. `value` is finite and not negative.
constexpr double square_root(double value) {
  if (!std::is_constant_evaluated()) return detail::processor_sqrt(value);
  if (value == 0) return value;
  if (value < 0x1p-1000) return square_root(value * 0x1p100) * 0x1p-50;
  const int exponent = static_cast<int>(bits_of(value) >> 52) - 1075;
  const int shift = exponent % 2 == 0 ? 64 : 65;
  const detail::Int128 scaled =
      static_cast<detail::Int128>((bits_of(value) & 0xfffffffffffff) | 1LL << 52) << shift;
  detail::Int128 root = 0;
  for (detail::Int128 bit = detail::Int128{1} << 60; bit != 0; bit = bit >> 1) {
    if ((root | bit) * (root | bit) <= scaled) root = root | bit;
  }
  root = root | (root * root != scaled ? 1U : 0U);
  return times_power_of_two(static_cast<double>(root), (exponent - shift) / 2);
}

/// Not inlined, so that no multiplication is fused with an addition.
DIMWISE_NOINLINE constexpr Outcome real_step(Op op, std::int64_t a, std::int64_t b) {
  using enum Op;
  const double x = real_of(a);
  const double y = real_of(b);
  double result = 0;
  switch (op) {
    case less: return {x < y, Fault::ok};
    case less_equal: return {x <= y, Fault::ok};
    case equal: return {x == y, Fault::ok};
    case not_equal: return {x != y, Fault::ok};
    case floor:
    case ceil:
    case trunc: {
      if (x < -0x1p63 || x >= 0x1p63) return {0, Fault::overflow};
      const auto whole = static_cast<std::int64_t>(x);
      const double rest = x - static_cast<double>(whole);
      return {whole + (op == ceil && rest > 0) - (op == floor && rest < 0), Fault::ok};
    }
    case add: result = x + y; break;
    case subtract: result = x - y; break;
    case multiply: result = x * y; break;
    case divide:
      if (y == 0) return {0, Fault::division_by_zero};
      result = x / y;
      break;
    case min: result = y < x ? y : x; break;
    case max: result = x < y ? y : x; break;
    case sqrt:
      if (x < 0) return {0, Fault::out_of_domain};
      result = square_root(x);
      break;
    case f32:
      // Halfway between the largest float and the next power of two.
      if (x <= -0x1.ffffffp127 || x >= 0x1.ffffffp127) return {0, Fault::overflow};
      result = static_cast<float>(x);
      break;
    default: result = x; break;
  }
  if ((bits_of(result) >> 52 & 0x7ff) == 0x7ff) return {0, Fault::overflow};
  return {bits_of(result), Fault::ok};
}

}  // namespace dimwise::notation
