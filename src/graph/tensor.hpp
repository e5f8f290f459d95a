// Reading the contents of constants.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "graph/model.hpp"

namespace dimwise::graph {

/// Decodes, on demand, contents that do not lie in memory as plain elements.
class TensorSource {
 public:
  TensorSource() = default;
  TensorSource(const TensorSource&) = delete;
  TensorSource& operator=(const TensorSource&) = delete;
  virtual ~TensorSource() = default;

  /// Fills `raw`, which is zeroed and of the right size, with the little-endian elements. May be
  /// called from several threads.
  virtual bool load(const Tensor& tensor, std::string& raw) const = 0;
};

/// Contents larger than this count as unavailable.
inline constexpr std::int64_t max_readable_bytes = std::int64_t{1} << 26;

/// Empty if the count overflows or a size is negative.
std::optional<std::int64_t> element_count(const Tensor& tensor);

/// The bytes that the elements take, packed where they are narrower than a byte; 0 for strings.
std::optional<std::int64_t> byte_count(const Tensor& tensor);

/// Whether an integer or bool type has this value.
bool holds_integer(DType dtype, std::int64_t element);

/// "float32 [3, 4]"
std::string describe_tensor(const Tensor& tensor);

/// The little-endian elements, which may live in `buffer`. Empty if they cannot be had.
std::optional<std::string_view> read_raw(const Tensor& tensor, std::string& buffer);

/// The elements of an integer or bool tensor. False if they cannot be had: another type, absent
/// external data, or a uint64 beyond int64.
bool read_integers(const Tensor& tensor, Dims& elements);
inline bool read_integers(const Model& model, TensorId id, Dims& elements) {
  return read_integers(model.tensors[id], elements);
}

/// The elements of a float32, float64, float16 or bfloat16 tensor.
bool read_reals(const Model& model, TensorId id, SmallVector<double, 8>& elements);

}  // namespace dimwise::graph
