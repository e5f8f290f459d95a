#include "onnx/encoding.hpp"

#include <algorithm>
#include <span>

namespace dimwise::onnx {
namespace {

using graph::AttributeKind;
using graph::TypeKind;

Pieces encode_attribute(const graph::NewAttribute& attribute) {
  Pieces message;
  message.add_text(1, attribute.name);
  if (attribute.kind == AttributeKind::real) message.add_real(2, attribute.real);
  if (attribute.kind == AttributeKind::integer) message.add_number(3, attribute.integer);
  if (attribute.kind == AttributeKind::text) message.add_text(4, attribute.text);
  if (attribute.kind == AttributeKind::tensor)
    message.add_message(5, encode_tensor(attribute.tensor, ""));
  for (const float item : attribute.reals) message.add_real(7, item);
  for (const std::int64_t item : attribute.integers) message.add_number(8, item);
  for (const std::string& item : attribute.texts) message.add_text(9, item);
  message.add_number(20, static_cast<std::int64_t>(attribute.kind));
  return message;
}

void set_attribute(Draft& node, const graph::NewAttribute& attribute) {
  const Pieces message = encode_attribute(attribute);
  bool is_present = false;
  for (const Field& field : node.fields()) {
    if (!field.holds_bytes(5) || last_payload(field.payload, 1) != attribute.name) continue;
    is_present = true;
    if (message.joined() != field.payload) node.set_payload(field, message);
  }
  if (!is_present) node.additions(5).add_message(5, message);
}

Pieces edit_dim(std::string_view old, const graph::NewDim& dim) {
  Draft draft(old);
  const bool is_number = dim.size >= 0;
  const bool is_named = !is_number && !dim.name.empty();
  for (const Field& field : draft.fields()) {
    // A negative size and an empty name are ways to say "unknown", and may stay as such.
    const bool says_size = field.key == varint_field(1) && (is_named || field.number >= 0);
    const bool says_name = field.holds_bytes(2) && (is_number || !field.payload.empty());
    if ((says_size && !is_number) || (says_name && !is_named)) draft.drop(field);
  }
  if (is_number) draft.set_number(1, dim.size);
  if (is_named) draft.set_text(2, dim.name);
  return draft.finish();
}

Pieces edit_shape(std::string_view old, std::span<const graph::NewDim> dims) {
  Draft draft(old);
  const auto is_dim = [](const Field& field) { return field.holds_bytes(1); };
  if (std::ranges::count_if(draft.fields(), is_dim) == std::ssize(dims)) {
    auto next = dims.begin();
    for (const Field& field : draft.fields()) {
      if (is_dim(field)) draft.set_payload(field, edit_dim(field.payload, *next++));
    }
  } else {
    // What was said of an axis, such as its denotation, does not carry over to another rank.
    draft.drop_all(bytes_field(1));
    for (const graph::NewDim& dim : dims) draft.additions(1).add_message(1, edit_dim({}, dim));
  }
  return draft.finish();
}

Pieces edit_tensor_type(std::string_view old, const graph::NewType& type) {
  Draft draft(old);
  if (type.dtype != DType::unknown) draft.set_number(1, static_cast<std::int64_t>(type.dtype));
  if (type.shape) {
    draft.edit_message(2, [&](std::string_view shape) { return edit_shape(shape, *type.shape); });
  } else {
    draft.drop_all(bytes_field(2));
  }
  return draft.finish();
}

std::uint32_t tag_of(TypeKind kind) {
  switch (kind) {
    case TypeKind::sequence: return 4;
    case TypeKind::map: return 5;
    case TypeKind::optional: return 9;
    default: return 1;
  }
}

Pieces edit_type(std::string_view old, const graph::NewType& type, std::size_t depth) {
  Draft draft(old);
  // An edit cannot say that a type is opaque or sparse, so it must not say otherwise.
  const auto is_beyond_edits = [](const Field& f) { return f.holds_bytes(7) || f.holds_bytes(8); };
  if (std::ranges::any_of(draft.fields(), is_beyond_edits)) return Pieces(old);

  const bool is_tensor = depth == type.containers.size();
  const TypeKind kind = is_tensor ? TypeKind::tensor : type.containers[depth].kind;
  for (const TypeKind other :
       {TypeKind::tensor, TypeKind::sequence, TypeKind::map, TypeKind::optional}) {
    if (other != kind) draft.drop_all(bytes_field(tag_of(other)));
  }
  draft.edit_message(tag_of(kind), [&](std::string_view held) {
    if (is_tensor) return edit_tensor_type(held, type);
    Draft container(held);
    const bool is_map = kind == TypeKind::map;
    if (is_map) container.set_number(1, static_cast<std::int64_t>(type.containers[depth].key));
    container.edit_message(is_map ? 2 : 1,
                           [&](std::string_view item) { return edit_type(item, type, depth + 1); });
    return container.finish();
  });
  return draft.finish();
}

}  // namespace

Pieces encode_tensor(const graph::NewTensor& tensor, std::string_view name) {
  Pieces message;
  for (const std::int64_t size : tensor.dims) message.add_number(1, size);
  message.add_number(2, static_cast<std::int64_t>(tensor.dtype));
  if (!name.empty()) message.add_text(8, name);
  message.add_text(9, tensor.bytes);
  return message;
}

// A sparse tensor goes by the name of its values.
Pieces rename_tensor(std::string_view tensor, bool is_sparse, std::string_view name) {
  Draft draft(tensor);
  if (is_sparse) {
    draft.edit_message(1, [&](std::string_view part) { return rename_tensor(part, false, name); });
  } else {
    draft.set_text(8, name);
  }
  return draft.finish();
}

std::string_view name_of_tensor(std::string_view tensor, bool is_sparse) {
  return last_payload(is_sparse ? last_payload(tensor, 1) : tensor, 8);
}

Pieces encode_constant(const Pieces& tensor, bool is_sparse, std::string_view name) {
  const AttributeKind kind = is_sparse ? AttributeKind::sparse_tensor : AttributeKind::tensor;
  Pieces attribute;
  attribute.add_text(1, is_sparse ? "sparse_value" : "value");
  attribute.add_message(is_sparse ? 22 : 5, tensor);
  attribute.add_number(20, static_cast<std::int64_t>(kind));
  Pieces node;
  node.add_text(2, name);
  node.add_text(4, "Constant");
  node.add_message(5, attribute);
  return node;
}

void edit_node(Draft& node, const graph::PlacedNode& placed) {
  node.set_texts(1, placed.inputs);
  node.set_texts(2, placed.outputs);
  if (placed.name) {
    const auto is_name = [](const Field& field) { return field.holds_bytes(3); };
    const bool has_name = std::ranges::any_of(node.fields(), is_name);
    if (has_name || !placed.name->empty()) node.set_text(3, *placed.name);
  }
  if (placed.original == graph::none) node.set_text(4, placed.op);
  if (!placed.domain.empty()) node.set_text(7, placed.domain);
  for (const Field& field : node.fields()) {
    if (!field.holds_bytes(5) || placed.dropped_attributes.empty()) continue;
    const std::string_view name = last_payload(field.payload, 1);
    if (std::ranges::count(placed.dropped_attributes, name) != 0) node.drop(field);
  }
  for (const graph::NewAttribute& attribute : placed.attributes) set_attribute(node, attribute);
}

Pieces encode_type(const graph::NewType& type) { return edit_type({}, type, 0); }

Pieces edit_value_info(std::string_view info, std::string_view name, const graph::NewType* type) {
  Draft draft(info);
  draft.set_text(1, name);
  if (type != nullptr) {
    draft.edit_message(2, [&](std::string_view old) { return edit_type(old, *type, 0); });
  }
  return draft.finish();
}

}  // namespace dimwise::onnx
