#include "graph/builder.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "graph/name_hash.hpp"
#include "graph/tensor.hpp"

namespace dimwise::graph {
namespace {

std::string_view canonical(std::string_view domain) {
  return domain == "ai.onnx" ? std::string_view{} : domain;
}

// Growing by exactly what each of many small graphs needs would be quadratic.
template <class T>
void reserve_more(std::vector<T>& array, std::size_t more) {
  if (array.size() + more <= array.capacity()) return;
  array.reserve(std::max(array.size() + more, 2 * array.capacity()));
}

std::string origin_of(const Model& model, const Value& value) {
  if (value.producer == none) return value.is_input ? "is already an input" : "is already a weight";
  return fmt::format("{} {} already produces",
                     shortened(model.operators[model.nodes[value.producer].op].name),
                     shortened(label_of(model, value.producer)));
}

}  // namespace

std::size_t Builder::OperatorHash::operator()(const OperatorKey& key) const {
  const NameHash hash;
  std::size_t mixed = hash(key.name) + static_cast<std::size_t>(key.opset);
  if (!key.domain.empty()) mixed = 31 * mixed + hash(key.domain);
  if (!key.overload.empty()) mixed = 31 * mixed + hash(key.overload);
  return mixed;
}

Builder::Builder() : depths_{0} { model_.graphs.emplace_back(); }

void Builder::report(Severity severity, std::string_view code, NodeId node, std::string message) {
  if (severity == Severity::error && errors_++ > max_errors) return;
  model_.problems.push_back({severity, code, node, std::move(message)});
}

void Builder::import_opset(std::string_view domain, int version, FunctionId function) {
  opsets_[{function, canonical(domain)}] = version;
  limits::model_fields.check(opsets_.size());
  standard_opset_ = opset_of({});
}

int Builder::opset_of(std::string_view domain) const {
  auto found = opsets_.find({model_.graphs[graph_].function, domain});
  if (found == opsets_.end()) found = opsets_.find({none, domain});
  return found == opsets_.end() ? 0 : found->second;
}

FunctionId Builder::add_function(std::string_view domain, std::string_view name,
                                 std::string_view overload) {
  limits::graphs.check(model_.graphs.size());
  const FunctionId id = next_index(model_.functions);
  model_.functions.push_back({canonical(domain), name, overload, next_index(model_.graphs), {}});
  model_.graphs.emplace_back().function = id;
  depths_.push_back(0);
  if (!functions_.insert_or_assign({canonical(domain), name, overload}, id).second) {
    report(Severity::error, "duplicate-function", none,
           fmt::format("the function '{}' of the domain '{}' is defined twice", name, domain));
  }
  return id;
}

GraphId Builder::add_body() {
  const int depth = depths_[graph_] + 1;
  check_nesting(depth, "graphs");
  limits::graphs.check(model_.graphs.size());
  depths_.push_back(depth);
  const FunctionId function = model_.graphs[graph_].function;
  Graph& body = model_.graphs.emplace_back();
  body.owner = node_;
  body.parent = node_ == none ? none : graph_;
  body.function = function;
  return next_index(model_.graphs) - 1;
}

void Builder::open_graph(GraphId graph, std::string_view name) {
  graph_ = graph;
  model_.graphs[graph].name = name;
  standard_opset_ = opset_of({});
}

std::string Builder::open_graph_name() const {
  const Graph& graph = model_.graphs[graph_];
  if (graph_ == main_graph) return "the model";
  if (graph.owner != none)
    return fmt::format("a body of {}", shortened(label_of(model_, graph.owner)));
  return fmt::format("the function '{}'", shortened(model_.functions[graph.function].name));
}

void Builder::reserve(std::size_t nodes, std::size_t initializers) {
  // Generous guesses: pages that stay untouched cost nothing.
  reserve_more(model_.nodes, nodes);
  reserve_more(model_.values, 2 * nodes + initializers);
  reserve_more(model_.edges, 4 * nodes);
  reserve_more(model_.attributes, nodes);
  reserve_more(model_.tensors, nodes / 2 + initializers);
  model_.graphs[graph_].nodes.reserve(nodes);
  names_.reserve(nodes + initializers);
}

std::pair<ValueId, ValueId> Builder::define(std::string_view name) {
  limits::values.check(model_.values.size() + 1);
  limits::name_bytes.check(name.size());
  const ValueId fresh = next_index(model_.values);
  const ValueId named = names_.insert(graph_, name, fresh);
  model_.values.push_back({.name = name, .graph = graph_});
  return {fresh, named == fresh ? none : named};
}

void Builder::add_input(std::string_view name, TypeId type) {
  const auto [id, earlier] = define(name);
  model_.values[id].is_input = true;
  model_.values[id].declared = type;
  model_.graphs[graph_].inputs.push_back(id);
  if (graph_ == main_graph && type != none) {
    for (const DeclaredDim& dim : Model::view(model_.dims, model_.types[type].dims)) {
      if (dim.size < 0) limits::dynamic_axes.check(++dynamic_axes_);
    }
  }
  if (earlier != none && !name.empty()) {
    report(Severity::error, "repeated-input", none,
           fmt::format("{} lists the input '{}' twice", open_graph_name(), name));
  }
}

void Builder::add_initializer(std::string_view name, TensorId tensor, bool may_override) {
  ValueId id = names_.find(graph_, name);
  if (id == none && !may_override && graph_ == main_graph &&
      !std::exchange(has_unlisted_weight_, true)) {
    report(Severity::warning, "unlisted-weight", none,
           fmt::format("the weight '{}' is no input, as it must be before IR version 4, and ONNX "
                       "Runtime may not find it: set a later IR version",
                       name));
  }
  if (id == none) id = define(name).first;
  Value& value = model_.values[id];
  if (value.initializer == none) {
    model_.graphs[graph_].initializers.push_back(id);
  } else {
    report(Severity::warning, "repeated-weight", none,
           fmt::format("{} holds two weights named '{}'; as in ONNX Runtime, the later one counts",
                       open_graph_name(), name));
  }
  value.initializer = tensor;
  value.is_input = value.is_input && may_override;
}

OperatorId Builder::intern_operator(OperatorKey key) {
  const auto [slot, is_new] = operators_.try_emplace(key, next_index(model_.operators));
  if (is_new) {
    limits::name_bytes.check(std::max(key.domain.size(), key.name.size()));
    const auto function = functions_.find({key.domain, key.name, key.overload});
    model_.operators.push_back(
        {key.domain, key.name, key.opset, function == functions_.end() ? none : function->second});
  }
  return slot->second;
}

void Builder::open_node() {
  limits::nodes.check(model_.nodes.size() + 1);
  node_ = next_index(model_.nodes);
  Node& node = model_.nodes.emplace_back();
  node.graph = graph_;
  node.attributes.first = next_index(model_.attributes);
  model_.graphs[graph_].nodes.push_back(node_);
}

// Whether ONNX Runtime also refuses the name of an outer node's output depends on the order in
// which it happens to visit the nodes; there the inner value simply hides the outer one.
void Builder::check_shadowing(std::string_view name) {
  for (GraphId scope = model_.graphs[graph_].parent; scope != none;
       scope = model_.graphs[scope].parent) {
    const ValueId outer = names_.find(scope, name);
    if (outer == none) continue;
    const Value& value = model_.values[outer];
    if (!value.is_input && value.initializer == none) continue;
    report(
        Severity::error, "produced-twice", node_,
        fmt::format("produces '{}', which {} of an outer graph", name, origin_of(model_, value)));
    return;
  }
}

ValueId Builder::define_output(std::string_view name) {
  const auto [id, earlier] = define(name);
  model_.values[id].producer = node_;
  if (earlier == none) {
    check_shadowing(name);
    return id;
  }
  if (model_.values[earlier].producer == node_) {
    report(Severity::error, "repeated-output", node_,
           fmt::format("lists the output '{}' twice", name));
  } else {
    report(Severity::error, "produced-twice", node_,
           fmt::format("produces '{}', which {}", name, origin_of(model_, model_.values[earlier])));
  }
  return id;
}

void Builder::close_node(std::string_view name, std::string_view domain, std::string_view op,
                         std::string_view overload, std::span<const std::string_view> inputs,
                         std::span<const std::string_view> outputs) {
  Node& node = model_.nodes[node_];
  node.name = name;
  domain = canonical(domain);
  node.op =
      intern_operator({domain, op, overload, domain.empty() ? standard_opset_ : opset_of(domain)});
  node.attributes = appended(model_.attributes, node.attributes.first);
  limits::name_bytes.check(name.size());
  limits::node_attributes.check(node.attributes.count);
  limits::edges.check(model_.edges.size() + inputs.size() + outputs.size());

  auto& edges = model_.edges;
  const std::uint32_t first_input = next_index(edges);
  for (const std::string_view input : inputs) {
    const ValueId id = input.empty() ? none : names_.find(graph_, input);
    if (id == none && !input.empty()) late_reads_.push_back({input, node_, next_index(edges)});
    edges.push_back(id);
  }
  node.inputs = appended(edges, first_input);

  const std::uint32_t first_output = next_index(edges);
  for (const std::string_view output : outputs) {
    edges.push_back(output.empty() ? none : define_output(output));
  }
  node.outputs = appended(edges, first_output);
  node_ = none;
}

ValueId Builder::resolve(std::string_view name, NodeId reader) {
  NodeId owner = none;
  for (GraphId scope = graph_; scope != none; scope = model_.graphs[scope].parent) {
    const ValueId id = names_.find(scope, name);
    if (id != none) {
      const NodeId producer = model_.values[id].producer;
      if (owner != none && producer != none) captures_.push_back({owner, producer});
      return id;
    }
    owner = model_.graphs[scope].owner;
  }
  report(
      Severity::error, "never-produced", reader,
      reader == none
          ? fmt::format("{} lists the output '{}', which nothing produces", open_graph_name(), name)
          : fmt::format("reads '{}', which is no input, no weight and no node's output", name));
  return define(name).first;
}

void Builder::resolve_reads() {
  for (const LateRead& read : late_reads_) model_.edges[read.edge] = resolve(read.name, read.node);
  late_reads_.clear();
  std::erase_if(model_.graphs[graph_].inputs,
                [&](ValueId id) { return !model_.values[id].is_input; });
}

void Builder::add_output(std::string_view name, TypeId type) {
  const ValueId id = resolve(name, none);
  model_.graphs[graph_].outputs.push_back(id);
  Value& value = model_.values[id];
  if (value.graph == graph_ && value.declared == none) value.declared = type;

  // Only the model's outputs are fetched by name; a body may return one value in two places.
  if (graph_ != main_graph) return;
  is_model_output_.resize(model_.values.size());
  if (is_model_output_[id]) {
    report(Severity::error, "repeated-output", none,
           fmt::format("the model lists the output '{}' twice", name));
  }
  is_model_output_[id] = true;
}

void Builder::declare(std::string_view name, TypeId type) {
  const ValueId id = names_.find(graph_, name);
  if (id != none && model_.values[id].declared == none) model_.values[id].declared = type;
}

TypeId Builder::add_type(Model& model, const DeclaredType& type) {
  limits::types.check(model.types.size() + 1);
  limits::rank.check(type.dims.count);
  for (const DeclaredDim& dim : Model::view(model.dims, type.dims)) {
    limits::name_bytes.check(dim.name.size());
  }
  model.types.push_back(type);
  return next_index(model.types) - 1;
}

TensorId Builder::add_tensor(Tensor tensor, std::string_view name) {
  limits::tensors.check(model_.tensors.size() + 1);
  limits::rank.check(tensor.dims.size());
  const TensorId id = next_index(model_.tensors);
  const bool is_possible = byte_count(tensor).has_value();
  model_.tensors.push_back(std::move(tensor));
  if (!is_possible) {
    reject_tensor(id, name, "bad-weight-shape",
                  "has a negative size, or too many elements to count");
  }
  return id;
}

void Builder::reject_tensor(TensorId id, std::string_view name, std::string_view code,
                            std::string_view fault) {
  Tensor& tensor = model_.tensors[id];
  tensor.has_data = false;
  report(Severity::error, code, node_,
         node_ == none
             ? fmt::format("the weight '{}' ({}) {}", name, describe_tensor(tensor), fault)
             : fmt::format("holds a constant ({}) that {}", describe_tensor(tensor), fault));
}

void Builder::check_byte_count(TensorId id, std::string_view name, std::int64_t found) {
  const auto needed = byte_count(model_.tensors[id]);
  if (!needed || *needed == found) return;
  reject_tensor(id, name, "weight-size-mismatch",
                fmt::format("has {} bytes of data where its shape needs {}", found, *needed));
}

void Builder::report_repeated_node_names() {
  NameTable<Node> names(model_.nodes);
  names.reserve(model_.nodes.size());
  for (NodeId id = 0; id < model_.nodes.size(); ++id) {
    const Node& node = model_.nodes[id];
    if (node.name.empty() || names.insert(node.graph, node.name, id) == id) continue;
    report(Severity::error, "repeated-node-name", id, "has the name of an earlier node");
  }
}

Model Builder::finish() && {
  for (const auto& [key, version] : opsets_) {
    if (key.first == none) model_.opsets.push_back({key.second, version});
  }
  report_repeated_node_names();
  sort_nodes(model_, std::move(captures_));
  break_recursion(model_);
  return std::move(model_);
}

}  // namespace dimwise::graph
