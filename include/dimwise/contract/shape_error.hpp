// The errors of contracts and patterns.
#pragma once

#include <cstddef>
#include <string>

#include "dimwise/core/error.hpp"

namespace dimwise {

/// Shapes do not match a pattern. docs/contracts.md lists the codes.
class ShapeError : public Error {
 public:
  static constexpr int nowhere = -1;

  ShapeError(const char* code, const std::string& message, int tensor = nowhere, int axis = nowhere)
      : Error(code, message), tensor_(tensor), axis_(axis) {}

  /// Counted from 0, or `nowhere` if no single one is at fault.
  [[nodiscard]] int tensor() const noexcept { return tensor_; }
  [[nodiscard]] int axis() const noexcept { return axis_; }

 private:
  int tensor_;
  int axis_;
};

/// A pattern that was read at run time is malformed ("bad-pattern"), or cannot be solved from the
/// names that are given ("unsolvable").
class PatternError : public Error {
 public:
  PatternError(const char* code, const std::string& message, std::size_t column)
      : Error(code, message), column_(column) {}

  /// In characters from 1, or 0 if no place is at fault.
  [[nodiscard]] std::size_t column() const noexcept { return column_; }

 private:
  std::size_t column_;
};

}  // namespace dimwise
