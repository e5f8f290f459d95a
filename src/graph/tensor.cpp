#include "graph/tensor.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

#include "dimwise/core/compiler.hpp"

namespace dimwise::graph {
namespace {

static_assert(std::endian::native == std::endian::little, "elements are copied as they lie");

// Elements narrower than a byte are packed from the low bits up.
std::uint64_t bits_at(std::string_view raw, std::size_t index, int width) {
  const std::uint64_t first_bit = index * static_cast<std::uint64_t>(width);
  std::uint64_t bits = 0;
  if (width == 64) {
    std::memcpy(&bits, raw.data() + first_bit / 8, sizeof bits);
    return bits;
  }
  std::memcpy(&bits, raw.data() + first_bit / 8, static_cast<std::size_t>(width + 7) / 8);
  return (bits >> (first_bit % 8)) & ((std::uint64_t{1} << width) - 1);
}

std::int64_t sign_extended(std::uint64_t bits, int width) {
  return static_cast<std::int64_t>(bits << (64 - width)) >> (64 - width);
}

double from_float16(std::uint64_t bits) {
  const int exponent = static_cast<int>((bits >> 10U) & 31U);
  const auto fraction = static_cast<double>(bits & 1023U);
  double magnitude = std::ldexp(fraction + 1024, exponent - 25);
  if (exponent == 0) magnitude = std::ldexp(fraction, -24);
  if (exponent == 31) {
    magnitude = fraction == 0 ? std::numeric_limits<double>::infinity()
                              : std::numeric_limits<double>::quiet_NaN();
  }
  return (bits >> 15U) != 0 ? -magnitude : magnitude;
}

double real_from(std::uint64_t bits, DType dtype) {
  switch (dtype) {
    case DType::float16: return from_float16(bits);
    case DType::bfloat16: return std::bit_cast<float>(static_cast<std::uint32_t>(bits << 16U));
    case DType::float32: return std::bit_cast<float>(static_cast<std::uint32_t>(bits));
    default: return std::bit_cast<double>(bits);
  }
}

// Several times for every constant, where g++ 12 makes a chain of optionals measurably slow.
std::int64_t count_or_negative(const Dims& dims) {
  std::int64_t count = 1;
  bool is_empty = false;
  bool overflows = false;
  for (const std::int64_t size : dims) {
    if (size < 0) return -1;
    is_empty = is_empty || size == 0;
    overflows = overflows || detail::mul_overflows(count, size, count);
  }
  if (is_empty) return 0;
  return overflows ? -1 : count;
}

}  // namespace

std::optional<std::int64_t> element_count(const Tensor& tensor) {
  const std::int64_t count = count_or_negative(tensor.dims);
  if (count < 0) return std::nullopt;
  return count;
}

std::optional<std::int64_t> byte_count(const Tensor& tensor) {
  const std::int64_t count = count_or_negative(tensor.dims);
  const int width = dtype_bits(tensor.dtype);
  std::int64_t bytes = 0;
  if (count < 0 || detail::mul_overflows(count / 8, width, bytes) ||
      detail::add_overflows(bytes, (count % 8 * width + 7) / 8, bytes)) {
    return std::nullopt;
  }
  return bytes;
}

bool is_constant(const Tensor& tensor) {
  constexpr std::int64_t most_elements = 1 << 12;
  constexpr std::int64_t most_indices = 1 << 16;
  const int width = dtype_bits(tensor.dtype);
  const bool may_index = is_integer(tensor.dtype) && width >= 32;
  const std::int64_t count = count_or_negative(tensor.dims);
  return width > 0 && count >= 0 && count <= (may_index ? most_indices : most_elements);
}

bool holds_integer(DType dtype, std::int64_t element) {
  const int width = dtype == DType::boolean ? 1 : dtype_bits(dtype);
  const std::int64_t above = element >> (width - 1);
  return above == 0 || above == (is_signed_integer(dtype) ? -1 : 1);
}

std::string describe_tensor(const Tensor& tensor) {
  std::string text(dtype_name(tensor.dtype));
  text += " [";
  for (std::size_t i = 0; i < tensor.dims.size(); ++i) {
    if (i > 0) text += ", ";
    text += std::to_string(tensor.dims[i]);
  }
  return text + ']';
}

std::optional<std::string_view> read_raw(const Tensor& tensor, std::string& buffer) {
  if (!tensor.has_data || dtype_bits(tensor.dtype) == 0) return std::nullopt;
  const auto size = byte_count(tensor);
  if (!size || *size > max_readable_bytes) return std::nullopt;
  if (tensor.source == nullptr) return tensor.bytes;
  buffer.assign(static_cast<std::size_t>(*size), '\0');
  if (!tensor.source->load(tensor, buffer)) return std::nullopt;
  return buffer;
}

bool stream_raw(const Tensor& tensor, const PieceSink& sink) {
  if (!tensor.has_data || dtype_bits(tensor.dtype) == 0) return false;
  if (tensor.source != nullptr) return tensor.source->stream(tensor, sink);
  feed_pieces(tensor.bytes, sink);
  return true;
}

bool feed_pieces(std::string_view raw, const PieceSink& sink) {
  for (std::size_t at = 0; at < raw.size(); at += piece_bytes) {
    if (!sink(raw.substr(at, piece_bytes))) return false;
  }
  return true;
}

double real_at(std::string_view raw, std::size_t index, DType dtype) {
  return real_from(bits_at(raw, index, dtype_bits(dtype)), dtype);
}

bool read_integers(const Tensor& tensor, Dims& elements) {
  if (!is_integer(tensor.dtype) && tensor.dtype != DType::boolean) return false;
  std::string buffer;
  const auto raw = read_raw(tensor, buffer);
  if (!raw) return false;

  const int width = dtype_bits(tensor.dtype);
  const bool is_signed = is_signed_integer(tensor.dtype);
  elements.resize(static_cast<std::size_t>(element_count(tensor).value_or(0)));
  for (std::size_t i = 0; i < elements.size(); ++i) {
    std::uint64_t bits = bits_at(*raw, i, width);
    if (tensor.dtype == DType::boolean) bits = std::min<std::uint64_t>(bits, 1);
    elements[i] = is_signed ? sign_extended(bits, width) : static_cast<std::int64_t>(bits);
    if (!is_signed && elements[i] < 0) return false;
  }
  return true;
}

bool read_reals(const Model& model, TensorId id, SmallVector<double, 8>& elements) {
  const Tensor& tensor = model.tensors[id];
  const int width = dtype_bits(tensor.dtype);
  if (!is_floating(tensor.dtype) || width < 16) return false;
  std::string buffer;
  const auto raw = read_raw(tensor, buffer);
  if (!raw) return false;

  elements.resize(static_cast<std::size_t>(element_count(tensor).value_or(0)));
  for (std::size_t i = 0; i < elements.size(); ++i) {
    elements[i] = real_at(*raw, i, tensor.dtype);
  }
  return true;
}

}  // namespace dimwise::graph
