#include "guard/limits.hpp"

#include <fmt/core.h>

#include <algorithm>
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

/// Gives the first position from which a block may hold an index out of bounds. Within them, both
/// distances to the bounds lack the sign bit, and that test needs no comparison of wide lanes.
template <class T>
std::int64_t skip_good_blocks(const void* data, std::int64_t position, std::int64_t end,
                              Bounds bounds) {
  constexpr std::int64_t block = 256;
  if constexpr (std::is_integral_v<T> && std::is_signed_v<T>) {
    using Bits = std::make_unsigned_t<T>;
    constexpr std::int64_t reach = std::numeric_limits<T>::max() / 2;
    const std::int64_t least = std::max(bounds.least, -reach);
    const std::int64_t most = std::min(bounds.most, reach);
    if (bounds.is_divisor || least > most) return position;
    for (; end - position >= block; position += block) {
      Bits signs = 0;
      for (std::int64_t i = 0; i < block; ++i) {
        const auto bits = element_at<Bits>(data, position + i);
        signs |= static_cast<Bits>(bits - static_cast<Bits>(least)) |
                 static_cast<Bits>(static_cast<Bits>(most) - bits);
      }
      if (static_cast<T>(signs) < 0) break;
    }
  }
  return position;
}

template <class T>
std::optional<Breach> first_breach(const void* data, Runs runs, Bounds bounds) {
  for (std::int64_t row = 0; row < runs.rows && runs.length > 0; ++row) {
    const std::int64_t start = runs.first + (row * runs.stride);
    const std::int64_t end = start + runs.length;
    for (std::int64_t i = skip_good_blocks<T>(data, start, end, bounds); i < end; ++i) {
      const T element = element_at<T>(data, i);
      if (is_allowed(element, bounds)) continue;
      Breach breach{i, fmt::format("{}", +element), {}};
      if constexpr (std::is_integral_v<T>) {
        if (std::in_range<std::int64_t>(element)) breach.value = static_cast<std::int64_t>(element);
      }
      return breach;
    }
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
