#include "onnx/tensors.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cstring>
#include <optional>

#include "dimwise/core/checked.hpp"
#include "graph/tensor.hpp"
#include "onnx/files.hpp"
#include "onnx/wire.hpp"

namespace dimwise::onnx {
namespace {

using graph::Tensor;
using graph::TensorId;

// The fields of a TensorProto that list its elements one entry at a time.
constexpr std::uint32_t float_data = 4;
constexpr std::uint32_t int32_data = 5;
constexpr std::uint32_t string_data = 6;
constexpr std::uint32_t int64_data = 7;
constexpr std::uint32_t double_data = 10;
constexpr std::uint32_t uint64_data = 11;

/// Counting varints or checking indices means reading them, which is done only up to this size.
constexpr std::int64_t most_bytes_checked = 1 << 16;

struct Layout {
  std::uint32_t tag;
  int entry_bits;
};

Layout layout_of(DType dtype) {
  switch (dtype) {
    case DType::float32:
    case DType::complex64: return {float_data, 32};
    case DType::float64:
    case DType::complex128: return {double_data, 64};
    case DType::string: return {string_data, 0};
    case DType::int64: return {int64_data, 64};
    case DType::uint32:
    case DType::uint64: return {uint64_data, dtype_bits(dtype)};
    case DType::float6_e2m3fn:
    case DType::float6_e3m2fn: return {int32_data, 6};
    default: return {int32_data, std::max(dtype_bits(dtype), 8)};
  }
}

bool has_fixed_entries(Layout layout) {
  return layout.tag == float_data || layout.tag == double_data;
}

/// Calls `run` with the encoded entries of each occurrence of the field, packed or not.
template <class Run>
void for_each_run(std::string_view tensor, Layout layout, Run run) {
  std::uint32_t unpacked = varint_field(layout.tag);
  if (layout.tag == float_data) unpacked = fixed32_field(layout.tag);
  if (layout.tag == double_data) unpacked = fixed64_field(layout.tag);
  for (Message message = open_message(tensor); message.next();) {
    if (message.tag_and_type() == bytes_field(layout.tag)) {
      run(take_bytes(message));
      continue;
    }
    const bool is_entry = message.tag_and_type() == unpacked && layout.tag != string_data;
    const char* const start = message.data().data();
    message.skip();
    if (is_entry) run(std::string_view(start, message.data().data()));
  }
}

/// `Tensor::bytes` is the whole TensorProto.
class EntrySource final : public graph::TensorSource {
 public:
  bool load(const Tensor& tensor, std::string& raw) const override {
    std::size_t filled = 0;
    return stream(tensor, [&](std::string_view piece) {
      if (filled + piece.size() <= raw.size()) piece.copy(raw.data() + filled, piece.size());
      filled += piece.size();
      return true;
    });
  }

  [[nodiscard]] bool stream(const Tensor& tensor, const graph::PieceSink& sink) const override {
    const Layout layout = layout_of(tensor.dtype);
    if (layout.entry_bits % 8 != 0) return false;
    const auto width = static_cast<std::size_t>(layout.entry_bits / 8);
    std::int64_t given = 0;
    bool is_wanted = true;
    bool is_ragged = false;
    const auto give = [&](std::string_view raw) {
      given += std::ssize(raw);
      is_ragged = is_ragged || raw.size() % width != 0;
      is_wanted = is_wanted && !is_ragged && graph::feed_pieces(raw, sink);
    };
    try {
      std::string decoded;
      for_each_run(tensor.bytes, layout, [&](std::string_view run) {
        if (has_fixed_entries(layout)) return give(run);
        const char* const end = run.data() + run.size();
        for (const char* next = run.data(); next != end && is_wanted;) {
          decoded.resize(std::min(graph::piece_bytes, run.size() * width));
          std::size_t filled = 0;
          for (; next != end && filled < decoded.size(); filled += width) {
            const std::uint64_t entry = protozero::decode_varint(&next, end);
            std::memcpy(decoded.data() + filled, &entry, width);
          }
          give({decoded.data(), filled});
        }
      });
    } catch (const protozero::exception&) {
      return false;
    }
    return !is_ragged && (!is_wanted || given == graph::byte_count(tensor));
  }
};

const EntrySource entry_source;

class FileSource final : public graph::TensorSource {
 public:
  FileSource(std::string path, std::int64_t offset) : path_(std::move(path)), offset_(offset) {}

  bool load(const Tensor& /*tensor*/, std::string& raw) const override {
    return read_range(path_, offset_, raw);
  }

  [[nodiscard]] bool stream(const Tensor& tensor, const graph::PieceSink& sink) const override {
    const std::int64_t size = graph::byte_count(tensor).value_or(0);
    std::string piece;
    for (std::int64_t at = 0; at < size; at += std::ssize(piece)) {
      piece.resize(std::min(graph::piece_bytes, static_cast<std::size_t>(size - at)));
      if (!read_range(path_, offset_ + at, piece)) return false;
      if (!sink(piece)) break;
    }
    return true;
  }

 private:
  std::string path_;
  std::int64_t offset_;
};

/// Row-major positions, from indices of shape [count] or [count, rank]. Empty if they are
/// unavailable or one is out of range.
std::optional<Dims> sparse_positions(const Tensor& dense, const Tensor& indices) {
  Dims listed;
  if (!graph::read_integers(indices, listed)) return std::nullopt;
  const Dims limits = indices.dims.size() == 1 ? Dims{*graph::element_count(dense)} : dense.dims;
  Dims positions;
  for (std::size_t i = 0; i < listed.size(); ++i) {
    const std::int64_t limit = limits[i % limits.size()];
    if (listed[i] < 0 || listed[i] >= limit || graph::element_count(dense) == 0)
      return std::nullopt;
    if (i % limits.size() == 0) positions.push_back(0);
    positions.back() = positions.back() * limit + listed[i];
  }
  return positions;
}

class SparseSource final : public graph::TensorSource {
 public:
  SparseSource(Tensor values, Tensor indices)
      : values_(std::move(values)), indices_(std::move(indices)) {}

  bool load(const Tensor& tensor, std::string& raw) const override {
    if (dtype_bits(tensor.dtype) % 8 != 0) return false;
    const auto width = static_cast<std::size_t>(dtype_bits(tensor.dtype) / 8);
    std::string buffer;
    const auto values = graph::read_raw(values_, buffer);
    const auto positions = sparse_positions(tensor, indices_);
    if (!values || !positions) return false;
    for (std::size_t i = 0; i < positions->size(); ++i) {
      values->copy(raw.data() + static_cast<std::size_t>((*positions)[i]) * width, width,
                   i * width);
    }
    return true;
  }

  [[nodiscard]] const Tensor* sparse_values() const override { return &values_; }

 private:
  Tensor values_;
  Tensor indices_;
};

template <class Source>
void attach(graph::Model& model, TensorId id, std::shared_ptr<Source> source) {
  model.tensors[id].source = source.get();
  model.storage.push_back(std::move(source));
}

std::optional<std::int64_t> parse_size(std::string_view text) {
  std::int64_t size = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), size);
  if (error != std::errc{} || end != text.data() + text.size() || size < 0) return std::nullopt;
  return size;
}

}  // namespace

struct TensorReader::Fields {
  explicit Fields(std::string_view tensor) : whole(tensor) {
    for (Message message = open_message(tensor); message.next();) {
      switch (message.tag_and_type()) {
        case varint_field(1):
        case bytes_field(1): take_integers(message, dims, graph::limits::rank); break;
        case varint_field(2): data_type = message.get_int32(); break;
        case bytes_field(8): name = take_bytes(message); break;
        case bytes_field(9): raw = take_bytes(message); break;
        case bytes_field(13): add_external_entry(take_bytes(message)); break;
        case varint_field(14): is_external = message.get_int32() == 1; break;
        default: message.skip();
      }
    }
  }

  void add_external_entry(std::string_view entry) {
    std::string_view key;
    std::string_view value;
    for (Message message = open_message(entry); message.next();) {
      switch (message.tag_and_type()) {
        case bytes_field(1): key = take_bytes(message); break;
        case bytes_field(2): value = take_bytes(message); break;
        default: message.skip();
      }
    }
    if (key == "location") location = value;
    if (key == "offset") offset = value;
    if (key == "length") length = value;
  }

  std::string_view whole;
  std::string_view name;
  std::int32_t data_type = 0;
  Dims dims;
  std::optional<std::string_view> raw;
  bool is_external = false;
  std::string_view location;
  std::string_view offset;
  std::string_view length;
};

TensorReader::TensorReader(graph::Builder& builder, std::string data_directory)
    : builder_(builder), external_(std::move(data_directory)) {}

NamedTensor TensorReader::read_dense(std::string_view bytes) {
  Fields fields(bytes);
  const DType dtype = dtype_from_onnx(fields.data_type);
  const bool is_raw = fields.raw && !fields.is_external && dtype != DType::string;
  const TensorId id = builder_.add_tensor({.dtype = dtype,
                                           .has_data = true,
                                           .is_external = fields.is_external,
                                           .dims = std::move(fields.dims),
                                           .bytes = is_raw ? *fields.raw : bytes,
                                           .source = is_raw ? nullptr : &entry_source},
                                          fields.name);
  Tensor& tensor = builder_.model().tensors[id];
  if (!tensor.has_data) return {fields.name, id};

  if (fields.data_type <= 0) {
    builder_.reject_tensor(id, fields.name, "bad-weight-type", "has no element type");
  } else if (dtype == DType::unknown) {
    tensor.has_data = false;  // a type from a later release of ONNX
  } else if (fields.is_external) {
    locate_external(fields, id);
  } else if (is_raw) {
    builder_.check_byte_count(id, fields.name, std::ssize(*fields.raw));
  } else {
    check_entries(fields, id);
  }
  return {fields.name, id};
}

void TensorReader::check_entries(const Fields& fields, TensorId id) {
  const Tensor& tensor = builder_.model().tensors[id];
  const Layout layout = layout_of(tensor.dtype);
  const std::int64_t needed = layout.entry_bits < 8
                                  ? *graph::element_count(tensor)
                                  : *graph::byte_count(tensor) / (layout.entry_bits / 8);
  std::int64_t least = 0;
  std::int64_t uncounted = 0;
  for_each_run(fields.whole, layout, [&](std::string_view run) {
    const std::int64_t size = std::ssize(run);
    if (layout.tag == string_data) {
      ++least;
    } else if (has_fixed_entries(layout)) {
      least += size / (layout.entry_bits / 8);
    } else if (size <= most_bytes_checked) {
      least += static_cast<std::int64_t>(count_varints(run));
    } else {
      least += size / protozero::max_varint_length;
      uncounted += size - size / protozero::max_varint_length;
    }
  });
  if (least <= needed && needed <= least + uncounted) return;
  const bool is_short = needed > least;
  const std::string_view bound = is_short ? "at most " : "at least ";
  builder_.reject_tensor(
      id, fields.name, "weight-size-mismatch",
      fmt::format("has {}{} values where its shape needs {}", uncounted > 0 ? bound : "",
                  is_short ? least + uncounted : least, needed));
}

void TensorReader::locate_external(const Fields& fields, TensorId id) {
  graph::Model& model = builder_.model();
  const std::int64_t size = *graph::byte_count(model.tensors[id]);
  const auto offset = fields.offset.empty() ? 0 : parse_size(fields.offset);
  const auto length = fields.length.empty() ? 0 : parse_size(fields.length);
  const auto end = offset ? detail::checked_add(*offset, size) : std::nullopt;
  if (fields.location.empty() || !end || !length) {
    builder_.reject_tensor(id, fields.name, "bad-external-data",
                           fields.location.empty()
                               ? "is marked as external but names no file"
                               : "has an external offset or length that is no valid byte count");
    return;
  }
  // A length of 0, like none, means all that the shape needs.
  if (*length != 0) builder_.check_byte_count(id, fields.name, *length);
  if (const std::string* path = external_.claim(fields.location, *end)) {
    attach(model, id, std::make_shared<FileSource>(*path, *offset));
  } else {
    model.tensors[id].has_data = false;
  }
}

NamedTensor TensorReader::read_sparse(std::string_view bytes) {
  graph::Model& model = builder_.model();
  // The parts are no weights of their own.
  const auto take_part = [&](Message& message, Tensor& part) {
    const std::string_view name = read_dense(take_bytes(message)).name;
    part = std::move(model.tensors.back());
    model.tensors.pop_back();
    return name;
  };
  std::string_view name;
  Tensor values;
  Tensor indices{.dtype = DType::int64, .has_data = true, .dims = {0}};
  Tensor dense;
  for (Message message = open_message(bytes); message.next();) {
    switch (message.tag_and_type()) {
      case bytes_field(1): name = take_part(message, values); break;
      case bytes_field(2): take_part(message, indices); break;
      case varint_field(3):
      case bytes_field(3): take_integers(message, dense.dims, graph::limits::rank); break;
      default: message.skip();
    }
  }
  dense.dtype = values.dtype;
  const TensorId id = builder_.add_tensor(dense, name);
  if (!graph::byte_count(dense)) return {name, id};

  if (values.dims.size() != 1 || !is_integer(indices.dtype) ||
      (indices.dims != values.dims &&
       indices.dims != Dims{values.dims[0], std::ssize(dense.dims)})) {
    builder_.reject_tensor(
        id, name, "bad-sparse-weight",
        fmt::format("is sparse, with values ({}) and indices ({}) that do not match",
                    graph::describe_tensor(values), graph::describe_tensor(indices)));
  } else if (indices.has_data && graph::byte_count(indices) <= most_bytes_checked &&
             !sparse_positions(dense, indices)) {
    builder_.reject_tensor(id, name, "bad-sparse-weight",
                           "is sparse, with an index outside its shape");
  } else {
    model.tensors[id].has_data = values.has_data && indices.has_data && !dense.dims.empty();
    attach(model, id, std::make_shared<SparseSource>(std::move(values), std::move(indices)));
  }
  return {name, id};
}

}  // namespace dimwise::onnx
