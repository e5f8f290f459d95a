#include "infer/rules/constants/array.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <utility>

#include "graph/tensor.hpp"
#include "symbolic/real.hpp"

namespace dimwise::infer::constants {
namespace {

int fraction_bits(DType dtype) {
  return dtype == DType::float64   ? 52
         : dtype == DType::float32 ? 23
         : dtype == DType::float16 ? 10
                                   : 7;
}

/// The nearest float16 or bfloat16, with ties to even.
std::uint64_t short_float(float value, int fraction) {
  const int bias = (1 << (14 - fraction)) - 1;
  const auto infinity = static_cast<std::uint64_t>((2 * bias) + 1) << fraction;
  const std::uint64_t sign = std::signbit(value) ? 0x8000 : 0;
  if (!std::isfinite(value))
    return sign | infinity | (std::isnan(value) ? 1U << (fraction - 1) : 0);
  const int exponent = std::max(std::ilogb(value), 1 - bias);
  // The leading bit of a normal number carries into the exponent's field.
  const auto steps = static_cast<std::uint64_t>(
      std::nearbyint(std::ldexp(std::abs(double{value}), fraction - exponent)));
  return sign |
         std::min((static_cast<std::uint64_t>(exponent + bias - 1) << fraction) + steps, infinity);
}

}  // namespace

bool has_numbers(DType dtype) {
  return dtype_bits(dtype) >= (is_floating(dtype) ? 16 : 8) && dtype != DType::uint64 &&
         dtype != DType::complex64 && dtype != DType::complex128;
}

double epsilon_of(DType dtype) { return std::ldexp(1, -fraction_bits(dtype)); }

Array::Array(DType dtype, Dims dims) : dtype_(dtype), dims_(std::move(dims)) {
  const std::int64_t size = graph::byte_count({.dtype = dtype, .dims = dims_}).value_or(0);
  if (!std::in_range<std::ptrdiff_t>(size)) throw std::bad_alloc();
  bytes_.resize(static_cast<std::size_t>(size));
}

std::optional<Array> Array::of(const graph::Tensor& tensor) {
  std::string buffer;
  const auto raw = dtype_bits(tensor.dtype) >= 8 ? graph::read_raw(tensor, buffer) : std::nullopt;
  if (!raw) return std::nullopt;
  Array array(tensor.dtype, tensor.dims);
  array.bytes_ = *raw;
  return array;
}

std::optional<Array> Array::of(const Value& value) {
  const auto dims = value.shape.constants();
  if (!value.has_elements || !dims || !has_numbers(value.dtype)) return std::nullopt;
  Array array(value.dtype, *dims);
  for (std::int64_t i = 0; i < array.count(); ++i) {
    const auto real = sym::real_value(value.elements[i]);
    if (!real) return std::nullopt;
    array.set(i, {*real, value.elements[i].value().value_or(0)});
  }
  array.errors_.clear();
  return array;
}

bool Array::is_decided() const {
  return std::ranges::all_of(errors_, [](float error) { return std::isfinite(error); });
}

std::int64_t Array::offset(const Dims& index) const {
  std::int64_t offset = 0;
  const std::size_t skipped = index.size() - dims_.size();
  for (std::size_t axis = 0; axis < dims_.size(); ++axis)
    offset = (offset * dims_[axis]) + (dims_[axis] == 1 ? 0 : index[skipped + axis]);
  return offset;
}

Number Array::at(std::int64_t offset) const {
  const double error = errors_.empty() ? 0 : errors_[offset];
  if (is_floating(dtype_)) return {graph::real_at(bytes_, offset, dtype_), 0, error};
  std::int64_t value = 0;
  std::memcpy(&value, bytes_.data() + (offset * width()), width());
  const int spare = is_signed_integer(dtype_) ? 64 - dtype_bits(dtype_) : 0;
  return Number::whole((value << spare) >> spare, error);
}

void Array::set(std::int64_t offset, Number number) {
  auto bits = static_cast<std::uint64_t>(number.integer);
  if (dtype_ == DType::float64) {
    bits = std::bit_cast<std::uint64_t>(number.real);
  } else if (is_floating(dtype_)) {
    const auto single = static_cast<float>(number.real);
    bits = width() == 4 ? std::bit_cast<std::uint32_t>(single)
                        : short_float(single, fraction_bits(dtype_));
  }
  std::memcpy(bytes_.data() + (offset * width()), &bits, width());
  // A runtime without a kernel for short floats goes on with the number before it was rounded.
  if (is_floating(dtype_) && std::isfinite(number.real) && (width() == 2 || number.error != 0)) {
    const double lost = std::abs(graph::real_at(bytes_, offset, dtype_) - number.real);
    if (number.error != 0) number.error += epsilon_of(dtype_) * std::abs(number.real);
    // A mask's lowest number overflows, and serves as well.
    if (std::isfinite(lost)) number.error += lost;
  }
  set_error(offset, number.error);
}

void Array::copy(std::int64_t offset, const Array& from, std::int64_t its_offset) {
  std::memcpy(bytes_.data() + (offset * width()), from.bytes_.data() + (its_offset * width()),
              width());
  set_error(offset, from.errors_.empty() ? 0 : from.errors_[its_offset]);
}

void Array::set_error(std::int64_t offset, double error) {
  if (error != 0) errors_.resize(count());
  if (!errors_.empty()) errors_[offset] = static_cast<float>(error);
}

}  // namespace dimwise::infer::constants
