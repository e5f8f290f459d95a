// Names of sizes in C++: `"p"_d`, and `"p"_d = 7` to give one a value.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "dimwise/contract/adapter.hpp"
#include "dimwise/notation/fixed_string.hpp"

namespace dimwise {

template <FixedString name>
struct NamedSize {
  std::int64_t value = 0;
};

/// The sizes of a run of axes, such as `*batch`.
template <FixedString name>
struct NamedRun {
  Dims sizes;
};

// NOLINTBEGIN(misc-unconventional-assign-operator): these are keyword arguments.
template <FixedString name>
struct Name {
  /// A value past 2**63 - 1 comes out negative, which a match refuses.
  template <detail::SizeNumber Integer>
  constexpr NamedSize<name> operator=(Integer value) const {
    return {static_cast<std::int64_t>(value)};
  }
  template <ShapeRange Range>
  constexpr NamedRun<name> operator=(const Range& sizes) const {
    return {to_dims(sizes)};
  }
};
// NOLINTEND(misc-unconventional-assign-operator)

/// A size or a run whose name is known only at run time. It owns nothing.
struct Binding {
  constexpr Binding() = default;
  constexpr Binding(std::string_view label, std::int64_t value) : name(label), size(value) {}
  constexpr Binding(std::string_view label, std::span<const std::int64_t> sizes)
      : name(label), run(sizes), is_run(true) {}

  std::string_view name;
  std::int64_t size = 0;
  std::span<const std::int64_t> run;
  bool is_run = false;
  /// It comes from an earlier match, so the pattern need not mention it.
  bool is_carried = false;
  /// If so, that match's pattern, for errors.
  std::string_view earlier_pattern;
};

inline namespace literals {

template <FixedString name>
constexpr Name<name> operator""_d() {
  return {};
}

}  // namespace literals
}  // namespace dimwise
