// A constant tensor that also knows how far a runtime's own result may lie from it.
#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "infer/value.hpp"

namespace dimwise::infer::constants {

/// One element. That of an integer or a truth has both fields, and that of a float only `real`.
struct Number {
  /// The `error` of an element that a runtime's rounding decides, such as the floor of a logarithm.
  static constexpr double undecided = std::numeric_limits<double>::infinity();

  static Number whole(std::int64_t value, double error = 0) {
    return {static_cast<double>(value), value, error};
  }

  double real = 0;
  std::int64_t integer = 0;
  double error = 0;
};

/// Whether a Number holds every element of the type.
bool has_numbers(DType dtype);
/// The distance from 1 to the next float of the type.
double epsilon_of(DType dtype);

class Array {
 public:
  /// Of zeros. The type's elements must fill whole bytes.
  Array(DType dtype, Dims dims);
  static std::optional<Array> of(const graph::Tensor& tensor);
  /// If inference has a number for each element.
  static std::optional<Array> of(const Value& value);

  [[nodiscard]] DType dtype() const { return dtype_; }
  [[nodiscard]] const Dims& dims() const { return dims_; }
  [[nodiscard]] int rank() const { return static_cast<int>(dims_.size()); }
  [[nodiscard]] std::int64_t count() const { return std::ssize(bytes_) / width(); }
  [[nodiscard]] const std::string& bytes() const { return bytes_; }
  [[nodiscard]] bool is_exact() const { return errors_.empty(); }
  [[nodiscard]] bool is_decided() const;

  /// The place in row-major order. The index may have more axes, and larger sizes where this
  /// broadcasts.
  [[nodiscard]] std::int64_t offset(const Dims& index) const;
  [[nodiscard]] Number at(std::int64_t offset) const;
  [[nodiscard]] Number at(const Dims& index) const { return at(offset(index)); }
  /// Rounds a float to the type, and wraps an integer.
  void set(std::int64_t offset, Number number);
  void copy(std::int64_t offset, const Array& from, std::int64_t its_offset);

 private:
  [[nodiscard]] std::int64_t width() const { return dtype_bits(dtype_) / 8; }
  void set_error(std::int64_t offset, double error);

  DType dtype_;
  Dims dims_;
  std::string bytes_;
  /// Empty while all are 0.
  std::vector<float> errors_;
};

/// Calls `visit(index, offset)` in row-major order.
void for_each_index(const Dims& dims, const auto& visit) {
  for (const std::int64_t size : dims) {
    if (size == 0) return;
  }
  Dims index(dims.size(), 0);
  for (std::int64_t offset = 0;; ++offset) {
    visit(index, offset);
    std::size_t axis = dims.size();
    for (; axis > 0 && ++index[axis - 1] == dims[axis - 1]; --axis) index[axis - 1] = 0;
    if (axis == 0) return;
  }
}

}  // namespace dimwise::infer::constants
