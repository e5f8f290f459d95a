#include "onnx/graphs.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <limits>

#include "dimwise/core/compiler.hpp"
#include "onnx/types.hpp"

namespace dimwise::onnx {
namespace {

using graph::AttributeKind;
namespace limits = graph::limits;

/// A field of two bytes takes sixteen here, so even listing them needs a limit.
DIMWISE_INLINE void collect(Message& message, std::vector<std::string_view>& fields,
                            const graph::Limit& limit) {
  limit.check(fields.size() + 1);
  fields.push_back(take_bytes(message));
}

/// The field of an AttributeProto that holds a value of each kind.
constexpr std::array<std::uint32_t, 15> value_tags{0, 2,  3,  4,  5,  6,  7, 8,
                                                   9, 10, 11, 22, 23, 14, 15};

bool is_list(AttributeKind kind) {
  return (kind >= AttributeKind::reals && kind <= AttributeKind::graphs) ||
         kind == AttributeKind::sparse_tensors || kind == AttributeKind::types;
}

bool is_nested(AttributeKind kind) {
  return kind == AttributeKind::tensor || kind == AttributeKind::graph ||
         kind == AttributeKind::sparse_tensor || kind == AttributeKind::type;
}

std::uint32_t list_end(const graph::Model& model, AttributeKind kind) {
  if (kind == AttributeKind::reals) return graph::next_index(model.reals);
  if (kind == AttributeKind::texts) return graph::next_index(model.texts);
  return graph::next_index(model.integers);
}

// Each field's place follows from the length of the one before, so without this every step over a
// node would wait for memory. Unless it is inlined, g++ drops the call as having no effect.
DIMWISE_INLINE void prefetch_ahead(const Message& message) {
  constexpr std::size_t distance = 2048;
  constexpr std::size_t line = 64;
  constexpr std::size_t lines = 4;
  if (message.length() < distance + lines * line) return;
  for (std::size_t i = 0; i < lines; ++i) {
    detail::prefetch(message.data().data() + distance + i * line);
  }
}

}  // namespace

void read_opset(graph::Builder& builder, std::string_view bytes, graph::FunctionId function) {
  std::string_view domain;
  std::int64_t version = 0;
  for (Message message = open_message(bytes); message.next();) {
    switch (message.tag_and_type()) {
      case bytes_field(1): domain = take_bytes(message); break;
      case varint_field(2): version = message.get_int64(); break;
      default: message.skip();
    }
  }
  version = std::clamp<std::int64_t>(version, 0, std::numeric_limits<int>::max());
  builder.import_opset(domain, static_cast<int>(version), function);
}

/// The fields of a graph or a function, which a file may hold in any order.
struct GraphReader::Parts {
  std::vector<std::string_view> inputs;
  std::vector<std::string_view> nodes;
  std::vector<std::string_view> outputs;
  std::vector<std::string_view> declarations;
};

GraphReader::GraphReader(graph::Builder& builder, Contents& contents)
    : builder_(builder), model_(builder.model()), tensors_(builder, contents) {}

void GraphReader::read(std::span<const std::string_view> main_graph,
                       std::span<const std::string_view> functions) {
  for (const std::string_view function : functions) declare_function(function);
  const graph::GraphId first_body = graph::next_index(model_.graphs);
  read_graph(graph::main_graph, main_graph);
  for (graph::FunctionId id = 0; id < functions.size(); ++id) read_function(id, functions[id]);
  for (graph::GraphId id = first_body; id < model_.graphs.size(); ++id) {
    const std::string_view body = bodies_[id - first_body];
    read_graph(id, {&body, 1});
  }
  tensors_.finish();
}

void GraphReader::declare_function(std::string_view bytes) {
  std::string_view name;
  std::string_view domain;
  std::string_view overload;
  const graph::FunctionId id = graph::next_index(model_.functions);
  for (Message message = open_message(bytes); message.next();) {
    switch (message.tag_and_type()) {
      case bytes_field(1): name = take_bytes(message); break;
      case bytes_field(9): read_opset(builder_, take_bytes(message), id); break;
      case bytes_field(10): domain = take_bytes(message); break;
      case bytes_field(13): overload = take_bytes(message); break;
      default: message.skip();
    }
  }
  builder_.add_function(domain, name, overload);
}

void GraphReader::read_function(graph::FunctionId id, std::string_view bytes) {
  graph::Function& function = model_.functions[id];
  builder_.open_graph(function.body, function.name);
  const std::uint32_t first_default = graph::next_index(model_.attributes);
  Parts parts;
  for (Message message = open_message(bytes); message.next();) {
    switch (message.tag_and_type()) {
      case bytes_field(4): collect(message, parts.inputs, limits::values); break;
      case bytes_field(5): collect(message, parts.outputs, limits::values); break;
      case bytes_field(7): collect(message, parts.nodes, limits::nodes); break;
      case bytes_field(11): read_attribute(take_bytes(message)); break;
      case bytes_field(12): collect(message, parts.declarations, limits::values); break;
      default: message.skip();
    }
  }
  function.defaults = graph::appended(model_.attributes, first_default);
  limits::node_attributes.check(function.defaults.count);

  for (const std::string_view name : parts.inputs) builder_.add_input(name, graph::none);
  for (const std::string_view node : parts.nodes) read_node(node);
  builder_.resolve_reads();
  for (const std::string_view name : parts.outputs) builder_.add_output(name, graph::none);
  read_declarations(parts.declarations);
}

void GraphReader::read_graph(graph::GraphId id, std::span<const std::string_view> pieces) {
  std::string_view name;
  Parts parts;
  std::vector<std::string_view> dense;
  std::vector<std::string_view> sparse;
  for (const std::string_view piece : pieces) {
    for (Message message = open_message(piece); message.next();) {
      prefetch_ahead(message);
      switch (message.tag_and_type()) {
        case bytes_field(1): collect(message, parts.nodes, limits::nodes); break;
        case bytes_field(2): name = take_bytes(message); break;
        case bytes_field(5): collect(message, dense, limits::tensors); break;
        case bytes_field(11): collect(message, parts.inputs, limits::values); break;
        case bytes_field(12): collect(message, parts.outputs, limits::values); break;
        case bytes_field(13): collect(message, parts.declarations, limits::values); break;
        case bytes_field(15): collect(message, sparse, limits::tensors); break;
        default: message.skip();
      }
    }
  }

  builder_.open_graph(id, name);
  builder_.reserve(parts.nodes.size(), parts.inputs.size() + dense.size() + sparse.size());
  for (const std::string_view input : parts.inputs) {
    const ValueInfo info = read_value_info(model_, input);
    builder_.add_input(info.name, info.type);
  }
  // Before IR version 4, every initializer had to be listed as an input too.
  const auto add_initializer = [&](NamedTensor tensor) {
    builder_.add_initializer(tensor.name, tensor.id, model_.ir_version >= 4);
  };
  for (const std::string_view tensor : dense) add_initializer(tensors_.read_dense(tensor));
  for (const std::string_view tensor : sparse) add_initializer(tensors_.read_sparse(tensor));
  for (const std::string_view node : parts.nodes) read_node(node);
  builder_.resolve_reads();
  for (const std::string_view output : parts.outputs) add_output(id, output);
  read_declarations(parts.declarations);
}

void GraphReader::add_output(graph::GraphId id, std::string_view bytes) {
  const ValueInfo info = read_value_info(model_, bytes);
  builder_.add_output(info.name, info.type);
  const graph::Graph& filled = model_.graphs[id];
  if (model_.values[filled.outputs.back()].graph == id) return;
  builder_.report(
      Severity::error, "outer-value-returned", filled.owner,
      fmt::format(
          "has a body that returns the outer value '{}' directly: pass it through an Identity",
          info.name));
}

void GraphReader::read_declarations(std::span<const std::string_view> messages) {
  for (const std::string_view message : messages) {
    const ValueInfo info = read_value_info(model_, message);
    builder_.declare(info.name, info.type);
  }
}

void GraphReader::read_node(std::string_view bytes) {
  std::string_view name;
  std::string_view op;
  std::string_view domain;
  std::string_view overload;
  node_inputs_.clear();
  node_outputs_.clear();
  builder_.open_node();
  for (Message message = open_message(bytes); message.next();) {
    switch (message.tag_and_type()) {
      case bytes_field(1): collect(message, node_inputs_, limits::edges); break;
      case bytes_field(2):
        collect(message, node_outputs_, limits::edges);
        builder_.expect_output(node_outputs_.back());
        break;
      case bytes_field(3): name = take_bytes(message); break;
      case bytes_field(4): op = take_bytes(message); break;
      case bytes_field(5): read_attribute(take_bytes(message)); break;
      case bytes_field(7): domain = take_bytes(message); break;
      case bytes_field(8): overload = take_bytes(message); break;
      default: message.skip();
    }
  }
  builder_.close_node(name, domain, op, overload, node_inputs_, node_outputs_);
}

// The kind comes after the value in a file, and decides which field counts: hence two passes.
void GraphReader::read_attribute(std::string_view bytes) {
  graph::Attribute attribute;
  std::string_view reference;
  std::uint64_t kind = 0;
  for (Message message = open_message(bytes); message.next();) {
    switch (message.tag_and_type()) {
      case bytes_field(1): attribute.name = take_bytes(message); break;
      case fixed32_field(2): attribute.real = message.get_float(); break;
      case varint_field(3): attribute.integer = message.get_int64(); break;
      case bytes_field(4): attribute.text = take_bytes(message); break;
      case varint_field(20): kind = message.get_uint64(); break;
      case bytes_field(21): reference = take_bytes(message); break;
      default: message.skip();
    }
  }
  if (kind < value_tags.size()) attribute.kind = static_cast<AttributeKind>(kind);
  if (!reference.empty()) {
    attribute.is_reference = true;
    attribute.text = reference;
  } else if (is_list(attribute.kind) || is_nested(attribute.kind)) {
    read_attribute_value(bytes, attribute);
  }
  model_.attributes.push_back(attribute);
  limits::attributes.check(model_.attributes.size());
}

void GraphReader::read_attribute_value(std::string_view bytes, graph::Attribute& attribute) {
  const AttributeKind kind = attribute.kind;
  const std::uint32_t tag = value_tags[static_cast<std::size_t>(kind)];
  Message message = open_message(bytes);
  if (is_list(kind)) {
    const std::uint32_t first = list_end(model_, kind);
    while (message.next(tag)) {
      append_entry(kind, message);
      limits::list_entries.check(list_end(model_, kind));
    }
    attribute.list = {first, list_end(model_, kind) - first};
  } else if (message.next(tag, protozero::pbf_wire_type::length_delimited)) {
    attribute.integer = read_nested(kind, take_bytes(message));
  } else {
    attribute.kind = AttributeKind::undefined;
  }
}

void GraphReader::append_entry(AttributeKind kind, Message& message) {
  const auto wire = message.wire_type();
  const bool is_bytes = wire == protozero::pbf_wire_type::length_delimited;
  if (kind == AttributeKind::integers && (is_bytes || wire == protozero::pbf_wire_type::varint)) {
    take_integers(message, model_.integers, limits::list_entries);
  } else if (kind == AttributeKind::reals && wire == protozero::pbf_wire_type::fixed32) {
    model_.reals.push_back(message.get_float());
  } else if (!is_bytes) {
    message.skip();
  } else if (kind == AttributeKind::reals) {
    const auto items = message.get_packed_float();
    limits::list_entries.check(model_.reals.size() + items.size());
    model_.reals.insert(model_.reals.end(), items.begin(), items.end());
  } else if (kind == AttributeKind::texts) {
    model_.texts.push_back(take_bytes(message));
  } else {
    model_.integers.push_back(read_nested(kind, take_bytes(message)));
  }
}

std::int64_t GraphReader::read_nested(AttributeKind kind, std::string_view bytes) {
  switch (kind) {
    case AttributeKind::tensor:
    case AttributeKind::tensors: return tensors_.read_dense(bytes).id;
    case AttributeKind::sparse_tensor:
    case AttributeKind::sparse_tensors: return tensors_.read_sparse(bytes).id;
    case AttributeKind::graph:
    case AttributeKind::graphs: bodies_.push_back(bytes); return builder_.add_body();
    default: return read_type(model_, bytes);
  }
}

}  // namespace dimwise::onnx
