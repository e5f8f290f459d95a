#include "onnx/types.hpp"

#include "graph/builder.hpp"
#include "onnx/wire.hpp"

namespace dimwise::onnx {
namespace {

using graph::DeclaredType;
using graph::TypeKind;

graph::DeclaredDim read_dim(std::string_view bytes) {
  graph::DeclaredDim dim;
  for (Message message = open_message(bytes); message.next();) {
    switch (message.tag_and_type()) {
      case varint_field(1): dim = {message.get_int64(), {}}; break;
      case bytes_field(2): dim = {-1, take_bytes(message)}; break;
      default: message.skip();
    }
  }
  return dim;
}

DeclaredType read_tensor_type(graph::Model& model, std::string_view bytes) {
  DeclaredType type{TypeKind::tensor};
  const std::uint32_t first = graph::next_index(model.dims);
  for (Message message = open_message(bytes); message.next();) {
    switch (message.tag_and_type()) {
      case varint_field(1): type.dtype = dtype_from_onnx(message.get_int32()); break;
      case bytes_field(2):
        type.has_shape = true;
        for (Message shape = open_message(take_bytes(message));
             shape.next(1, protozero::pbf_wire_type::length_delimited);) {
          model.dims.push_back(read_dim(take_bytes(shape)));
          graph::limits::declared_axes.check(model.dims.size());
        }
        break;
      default: message.skip();
    }
  }
  type.dims = graph::appended(model.dims, first);
  return type;
}

DeclaredType read_container(graph::Model& model, TypeKind kind, std::string_view bytes, int depth) {
  DeclaredType type{kind};
  const bool is_map = kind == TypeKind::map;
  for (Message message = open_message(bytes); message.next();) {
    if (message.tag_and_type() == bytes_field(is_map ? 2 : 1)) {
      type.inner = read_type(model, take_bytes(message), depth + 1);
    } else if (is_map && message.tag_and_type() == varint_field(1)) {
      type.dtype = dtype_from_onnx(message.get_int32());
    } else {
      message.skip();
    }
  }
  return type;
}

}  // namespace

graph::TypeId read_type(graph::Model& model, std::string_view bytes, int depth) {
  graph::check_nesting(depth, "types");
  DeclaredType type;
  for (Message message = open_message(bytes); message.next();) {
    const auto container = [&](TypeKind kind) {
      return read_container(model, kind, take_bytes(message), depth);
    };
    switch (message.tag_and_type()) {
      case bytes_field(1): type = read_tensor_type(model, take_bytes(message)); break;
      case bytes_field(4): type = container(TypeKind::sequence); break;
      case bytes_field(5): type = container(TypeKind::map); break;
      case bytes_field(9): type = container(TypeKind::optional); break;
      default: message.skip();
    }
  }
  return graph::Builder::add_type(model, type);
}

ValueInfo read_value_info(graph::Model& model, std::string_view bytes) {
  ValueInfo info;
  for (Message message = open_message(bytes); message.next();) {
    switch (message.tag_and_type()) {
      case bytes_field(1): info.name = take_bytes(message); break;
      case bytes_field(2): info.type = read_type(model, take_bytes(message)); break;
      default: message.skip();
    }
  }
  return info;
}

}  // namespace dimwise::onnx
