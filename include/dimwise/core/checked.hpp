// 64-bit arithmetic that reports overflow instead of wrapping.
#pragma once

#include <concepts>
#include <cstdint>
#include <limits>
#include <optional>

#include "dimwise/core/compiler.hpp"

namespace dimwise::detail {

inline constexpr std::int64_t int64_max = std::numeric_limits<std::int64_t>::max();
inline constexpr std::int64_t int64_min = std::numeric_limits<std::int64_t>::min();

constexpr std::optional<std::int64_t> checked_add(std::int64_t a, std::int64_t b) noexcept {
  std::int64_t sum = 0;
  if (add_overflows(a, b, sum)) return std::nullopt;
  return sum;
}

constexpr std::optional<std::int64_t> checked_sub(std::int64_t a, std::int64_t b) noexcept {
  std::int64_t difference = 0;
  if (sub_overflows(a, b, difference)) return std::nullopt;
  return difference;
}

constexpr std::optional<std::int64_t> checked_mul(std::int64_t a, std::int64_t b) noexcept {
  std::int64_t product = 0;
  if (mul_overflows(a, b, product)) return std::nullopt;
  return product;
}

/// Python's `a // b`. Empty for a zero divisor and on overflow.
constexpr std::optional<std::int64_t> checked_floor_div(std::int64_t a, std::int64_t b) noexcept {
  if (b == 0 || (a == int64_min && b == -1)) return std::nullopt;
  const bool rounded_up = a % b != 0 && (a < 0) != (b < 0);
  return a / b - (rounded_up ? 1 : 0);
}

/// Python's `a % b`, which takes the sign of the divisor. Empty for a zero divisor.
constexpr std::optional<std::int64_t> checked_floor_mod(std::int64_t a, std::int64_t b) noexcept {
  if (b == 0) return std::nullopt;
  if (b == -1) return 0;
  const std::int64_t rest = a % b;
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

}  // namespace dimwise::detail
