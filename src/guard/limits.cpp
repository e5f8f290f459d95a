#include "guard/limits.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <functional>
#include <limits>
#include <numeric>
#include <utility>

namespace dimwise::analysis {
namespace {

using Int64 = std::numeric_limits<std::int64_t>;

/// The elements to check: `rows` runs of `length`, `stride` apart.
struct Runs {
  std::int64_t first = 0;
  std::int64_t length = 0;
  std::int64_t rows = 1;
  std::int64_t stride = 0;
};

struct Bounds {
  std::int64_t least;
  std::int64_t most;
  bool is_divisor;
};

struct Breach {
  std::int64_t position;
  std::string text;
  std::optional<std::int64_t> value;
};

template <class T>
T element_at(const void* data, std::int64_t position) {
  T element;
  std::memcpy(&element, static_cast<const char*>(data) + (position * sizeof(T)), sizeof(T));
  return element;
}

/// A real counts as the integer that it is cast to.
template <class T>
bool is_allowed(T element, Bounds bounds) {
  if constexpr (std::is_floating_point_v<T>) {
    const double whole = std::trunc(element);
    return whole >= static_cast<double>(bounds.least) &&
           whole <= static_cast<double>(bounds.most) && (whole != 0 || !bounds.is_divisor);
  } else {
    if (bounds.is_divisor) return element != 0;
    return std::cmp_greater_equal(element, bounds.least) &&
           std::cmp_less_equal(element, bounds.most);
  }
}

constexpr std::int64_t block_bytes = 2048;

/// Whether a block surely holds only numbers from 0 to `most`: those lack the sign bit, also after
/// adding the distance from `most` to the type's end. That needs no comparison of wide lanes.
template <class T>
bool is_plain_block(const void* data, std::int64_t position, std::int64_t most) {
  using Bits = std::make_unsigned_t<T>;
  constexpr std::int64_t end = std::numeric_limits<std::make_signed_t<T>>::max();
  constexpr std::int64_t lanes = 16 / sizeof(T);
  const auto distance = static_cast<Bits>(end - std::min(most, end));
  const auto signs_at = [&](std::int64_t i) {
    const auto bits = element_at<Bits>(data, position + i);
    return static_cast<Bits>(bits | static_cast<Bits>(bits + distance));
  };
  // In this form, compilers take a cache line in each step.
  std::array<Bits, lanes> signs{};
  for (std::int64_t line = 0; line < block_bytes / 64; ++line) {
    for (std::int64_t lane = 0, i = line * 4 * lanes; lane < lanes; ++lane, ++i) {
      signs[lane] |=
          signs_at(i) | signs_at(i + lanes) | signs_at(i + (2 * lanes)) | signs_at(i + (3 * lanes));
    }
  }
  return std::cmp_less_equal(std::ranges::max(signs), end);
}

/// The first position from `start` on that is out of bounds, or else `end`.
template <class T>
std::int64_t first_outside(const void* data, std::int64_t start, std::int64_t end, Bounds bounds) {
  constexpr std::int64_t block = block_bytes / sizeof(T);
  for (; start < end; start += block) {
    if constexpr (std::is_integral_v<T>) {
      const bool allows_plain = !bounds.is_divisor && bounds.least <= 0 && bounds.most >= 0;
      if (allows_plain && end - start >= block && is_plain_block<T>(data, start, bounds.most))
        continue;
    }
    for (std::int64_t i = start; i < std::min(start + block, end); ++i) {
      if (!is_allowed(element_at<T>(data, i), bounds)) return i;
    }
  }
  return end;
}

template <class T>
std::optional<Breach> first_breach(const void* data, Runs runs, Bounds bounds) {
  for (std::int64_t row = 0; row < runs.rows && runs.length > 0; ++row) {
    const std::int64_t start = runs.first + (row * runs.stride);
    const std::int64_t end = start + runs.length;
    const std::int64_t position = first_outside<T>(data, start, end, bounds);
    if (position == end) continue;
    const T element = element_at<T>(data, position);
    Breach breach{position, fmt::format("{}", +element), {}};
    if constexpr (std::is_integral_v<T>) {
      if (std::in_range<std::int64_t>(element)) breach.value = static_cast<std::int64_t>(element);
    }
    return breach;
  }
  return std::nullopt;
}

std::optional<Breach> first_breach(const TensorRef& given, Runs runs, Bounds bounds) {
  switch (given.dtype) {
    case DType::int64: return first_breach<std::int64_t>(given.data, runs, bounds);
    case DType::int32: return first_breach<std::int32_t>(given.data, runs, bounds);
    case DType::int16: return first_breach<std::int16_t>(given.data, runs, bounds);
    case DType::int8: return first_breach<std::int8_t>(given.data, runs, bounds);
    case DType::uint64: return first_breach<std::uint64_t>(given.data, runs, bounds);
    case DType::uint32: return first_breach<std::uint32_t>(given.data, runs, bounds);
    case DType::uint16: return first_breach<std::uint16_t>(given.data, runs, bounds);
    case DType::uint8: return first_breach<std::uint8_t>(given.data, runs, bounds);
    case DType::float32: return first_breach<float>(given.data, runs, bounds);
    case DType::float64: return first_breach<double>(given.data, runs, bounds);
    default: return std::nullopt;
  }
}

std::optional<GuardError> check_limit(const GuardPlan::Limit& limit, const TensorRef& given,
                                      std::span<const std::int64_t> sizes) {
  const auto value_of = [sizes](const auto& formula, std::int64_t fallback) {
    return formula ? formula->at(sizes).value_or(fallback) : fallback;
  };
  const auto product = [](std::span<const std::int64_t> axes) {
    return std::accumulate(axes.begin(), axes.end(), std::int64_t{1}, std::multiplies());
  };
  if (value_of(limit.when, 1) == 0 || std::ranges::count(given.shape, 0) != 0) return std::nullopt;
  Runs runs{.length = product(given.shape)};
  if (limit.axis >= 0) {
    const auto axis = static_cast<std::size_t>(limit.axis);
    const std::int64_t size = given.shape[axis];
    const std::int64_t inner = product(given.shape.subspan(axis + 1));
    const std::int64_t first = std::clamp<std::int64_t>(value_of(limit.first, 0), 0, size);
    const std::int64_t count = std::clamp<std::int64_t>(value_of(limit.count, 0), 0, size - first);
    runs = {first * inner, count * inner, product(given.shape.first(axis)), size * inner};
  }
  const Bounds bounds{value_of(limit.least, Int64::min()), value_of(limit.most, Int64::max()),
                      limit.is_divisor};
  const std::optional<Breach> breach = first_breach(given, runs, bounds);
  if (!breach) return std::nullopt;
  std::string need = "divides by it";
  if (!limit.is_divisor) {
    need = limit.most ? fmt::format("needs {} to {}", bounds.least, bounds.most)
                      : fmt::format("needs at least {}", bounds.least);
  }
  Violation violation{GuardCode::element_out_of_range, std::string(given.name)};
  if (limit.most) violation.expected = bounds.most;
  violation.actual = breach->value;
  violation.element = breach->position;
  return GuardError(std::move(violation),
                    fmt::format("input '{}' holds {} at element {}, but {} {}", given.name,
                                breach->text, breach->position, limit.reason, need));
}

}  // namespace

std::optional<GuardError> check_limits(const GuardPlan& plan, std::span<const TensorRef> inputs,
                                       std::span<const std::int64_t> sizes) {
  for (const GuardPlan::Limit& limit : plan.limits) {
    const auto given = std::ranges::find(inputs, plan.tensors[limit.tensor].name, &TensorRef::name);
    if (given == inputs.end() || given->data == nullptr) continue;
    if (auto fault = check_limit(limit, *given, sizes)) return fault;
  }
  return std::nullopt;
}

}  // namespace dimwise::analysis
