#include "onnx/tensors.hpp"

#include <fmt/core.h>

#include <charconv>
#include <optional>

#include "dimwise/core/checked.hpp"
#include "graph/tensor.hpp"
#include "onnx/tensor_sources.hpp"
#include "onnx/wire.hpp"

namespace dimwise::onnx {
namespace {

using graph::Tensor;
using graph::TensorId;

/// Counting varints or checking indices means reading them, which is done only up to this size.
constexpr std::int64_t most_bytes_checked = 1 << 16;

/// The model keeps the source alive.
const graph::TensorSource* kept(graph::Model& model, const Source& source) {
  model.storage.push_back(source);
  return source.get();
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
        case bytes_field(raw_data): raw = take_bytes(message); break;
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

TensorReader::TensorReader(graph::Builder& builder, Contents& contents)
    : builder_(builder),
      contents_(contents),
      file_(contents.file.lock()),
      external_(contents),
      gap_source_(kept(builder.model(), gap_source(contents))),
      entry_source_(kept(builder.model(), entry_source(contents))) {}

bool TensorReader::keep(std::string_view part) {
  if (file_) contents_.image.fill(part, *file_);
  return contents_.image.holds(part);
}

NamedTensor TensorReader::read_dense(std::string_view bytes, bool is_needed) {
  Fields fields(bytes);
  const DType dtype = dtype_from_onnx(fields.data_type);
  const bool is_raw = fields.raw && !fields.is_external && dtype != DType::string;
  const TensorId id = builder_.add_tensor({.dtype = dtype,
                                           .has_data = true,
                                           .is_external = fields.is_external,
                                           .dims = std::move(fields.dims),
                                           .bytes = is_raw ? *fields.raw : bytes,
                                           .source = is_raw ? nullptr : entry_source_,
                                           .is_listed = !is_raw && !fields.is_external},
                                          fields.name);
  Tensor& tensor = builder_.model().tensors[id];
  if (!tensor.has_data) return {fields.name, id};

  is_needed = is_needed || graph::is_constant(tensor);
  if (fields.data_type <= 0) {
    builder_.reject_tensor(id, fields.name, "bad-weight-type", "has no element type");
  } else if (dtype == DType::unknown) {
    tensor.has_data = false;  // a type from a later release of ONNX
  } else if (fields.is_external) {
    locate_external(fields, id, is_needed);
  } else if (is_raw) {
    builder_.check_byte_count(id, fields.name, std::ssize(*fields.raw));
  } else {
    check_entries(fields, id);
  }
  if (!fields.is_external && !contents_.image.holds(tensor.bytes)) {
    const bool is_kept = is_needed && tensor.has_data && keep(tensor.bytes);
    if (is_raw && !is_kept) tensor.source = gap_source_;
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
    } else if (layout.has_fixed_entries()) {
      least += size / (layout.entry_bits / 8);
    } else if (size <= most_bytes_checked && keep(run)) {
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

void TensorReader::locate_external(const Fields& fields, TensorId id, bool is_needed) {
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
  Tensor& tensor = model.tensors[id];
  if (!external_.claim(fields.location, *end)) tensor.has_data = false;
  if (!tensor.has_data) return;
  if (const auto* bytes = is_needed ? external_.keep(fields.location, *offset, size) : nullptr) {
    tensor.bytes = *bytes;
    tensor.source = nullptr;
  } else {
    tensor.source = kept(model, external_source(contents_, fields.location, *offset));
  }
}

NamedTensor TensorReader::read_sparse(std::string_view bytes) {
  graph::Model& model = builder_.model();
  std::optional<std::string_view> values_message;
  std::optional<std::string_view> indices_message;
  Tensor dense{.dtype = DType::int64};
  for (Message message = open_message(bytes); message.next();) {
    switch (message.tag_and_type()) {
      case bytes_field(1): values_message = take_bytes(message); break;
      case bytes_field(2): indices_message = take_bytes(message); break;
      case varint_field(3):
      case bytes_field(3): take_integers(message, dense.dims, graph::limits::rank); break;
      default: message.skip();
    }
  }
  // The parts are no weights of their own. They are needed if the whole could be a constant.
  const auto take_part = [&](std::string_view message, Tensor& part) {
    const std::string_view name = read_dense(message, graph::is_constant(dense)).name;
    part = std::move(model.tensors.back());
    model.tensors.pop_back();
    return name;
  };
  Tensor values;
  Tensor indices{.dtype = DType::int64, .has_data = true, .dims = {0}};
  const std::string_view name = values_message ? take_part(*values_message, values) : "";
  if (indices_message) take_part(*indices_message, indices);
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
             graph::is_constant(indices) && !sparse_positions(dense, indices)) {
    builder_.reject_tensor(id, name, "bad-sparse-weight",
                           "is sparse, with an index outside its shape");
  } else {
    model.tensors[id].has_data = values.has_data && indices.has_data && !dense.dims.empty();
    model.tensors[id].source = kept(model, sparse_source(std::move(values), std::move(indices)));
  }
  return {name, id};
}

}  // namespace dimwise::onnx
