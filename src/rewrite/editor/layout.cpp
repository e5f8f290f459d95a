#include "rewrite/editor/layout.hpp"

#include <algorithm>
#include <bit>

#include "graph/tensor.hpp"

namespace dimwise::rewrite {
namespace {

using graph::AttributeKind;

// Bounds the work for each formula, however many tensors have it as a size.
constexpr std::size_t most_holders = 48;

}  // namespace

Layout::Layout(Draft& draft, Knowledge& knowledge)
    : draft_(draft),
      model_(draft.model()),
      knowledge_(knowledge),
      depths_(model_.graphs.size()),
      orders_(model_.graphs.size()),
      placed_(model_.values.size(), none),
      is_output_(model_.values.size()),
      constant_ids_(model_.values.size(), none) {
  for (ValueId id = 0; id < model_.values.size(); ++id) {
    if (model_.values[id].producer == none) placed_[id] = id;
  }
}

void Layout::open(GraphId graph) {
  const graph::Graph& opened = model_.graphs[graph];
  if (opened.parent == none) opset_ = opset_of(model_, graph);
  depths_[graph] = opened.parent == none ? 1 : depths_[opened.parent] + 1;
  for (const ValueId output : opened.outputs) is_output_[output] = true;
  for (const ValueId input : opened.inputs) offer(input, knowledge_.table_of(input));
  for (const ValueId weight : opened.initializers) {
    const Table* const table = knowledge_.constant_of(weight);
    if (table == nullptr) continue;
    constant_ids_[weight] = knowledge_.table_of(weight);
    // A float is a weight, which only by chance equals a constant of the computation.
    if (is_floating(table->dtype) || knowledge_.is_opaque(weight)) continue;
    constants_.try_emplace({graph, constant_ids_[weight]}, weight);
  }
}

void Layout::close(GraphId graph) {
  model_.graphs[graph].nodes = std::move(orders_[graph]);
  depths_[graph] = 0;
}

bool Layout::sees(GraphId scope, ValueId value) const {
  const int depth = depths_[model_.values[value].graph];
  return depth != 0 && depth <= depths_[scope];
}

GraphId Layout::innermost(const Inputs& values) const {
  const auto depth = [this](ValueId id) {
    return id == none ? 0 : depths_[model_.values[id].graph];
  };
  return model_.values[std::ranges::max(values, {}, depth)].graph;
}

void Layout::append(NodeId node) { orders_[model_.nodes[node].graph].push_back(node); }

void Layout::place(NodeId node, const Inputs& inputs) {
  std::ranges::copy(inputs, model_.edges.begin() + model_.nodes[node].inputs.first);
  const NodeId earlier = find_common_subexpression(node);
  const auto outputs = outputs_of(model_, node);
  const bool is_plain = bodies_of(model_, node).empty();
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (outputs[i] == none) continue;
    placed_[outputs[i]] = earlier == none ? outputs[i] : outputs_of(model_, earlier)[i];
    // A node with bodies is worth doing without, so nothing else should come to need it.
    if (earlier == none && is_plain) offer(outputs[i], knowledge_.table_of(outputs[i]));
  }
  if (earlier == none) return append(node);
  draft_.note_removal(node, Removal::repeated);
}

ValueId Layout::add(GraphId graph, std::string_view op, const Inputs& inputs,
                    std::span<const graph::Attribute> attributes, TableId table) {
  const ValueId output = draft_.add_value(graph);
  append(draft_.add_node(op, opset_, {inputs.data(), inputs.size()}, output, attributes));
  offer(output, table);
  return output;
}

void Layout::add_constant_node(ValueId value, TableId table) {
  const Table& contents = knowledge_.tables()[table];
  if (opset_ < opset_with_integer_constants && !is_floating(contents.dtype)) {
    Elements bits;
    for (const Expr element : contents.elements) {
      bits.push_back(std::bit_cast<std::int64_t>(static_cast<double>(*element.value())));
    }
    const ValueId reals = draft_.add_value(model_.values[value].graph);
    add_constant_node(reals, knowledge_.tables().intern(DType::float64, contents.dims, bits));
    const graph::Attribute to = integer_attribute("to", static_cast<int>(contents.dtype));
    return append(draft_.add_node(ops::cast, opset_, {&reals, 1}, value, {&to, 1}));
  }
  const graph::Attribute attribute{
      .name = "value",
      .kind = AttributeKind::tensor,
      .integer = draft_.add_tensor(contents.dtype, contents.dims, bytes_of(contents))};
  append(draft_.add_node(ops::constant, opset_, {}, value, {&attribute, 1}));
}

// Each graph has constants of its own, since onnx's inference does not look for them further out.
ValueId Layout::constant(TableId table, GraphId graph, ValueId original) {
  if (original != none && model_.values[original].producer == none) return original;
  const auto known = constants_.find({graph, table});
  if (known != constants_.end()) return known->second;

  const ValueId value = original != none ? original : draft_.add_value(graph);
  if (original != none) {
    if (placed_[value] == none) append(model_.values[value].producer);
    placed_[value] = value;
  } else if (takes_initializers(model_, graph)) {
    const Table& contents = knowledge_.tables()[table];
    model_.values[value].initializer =
        draft_.add_tensor(contents.dtype, contents.dims, bytes_of(contents));
    model_.graphs[graph].initializers.push_back(value);
  } else {
    add_constant_node(value, table);
  }
  constant_ids_.resize(model_.values.size(), none);
  constant_ids_[value] = table;
  if (!knowledge_.is_opaque(value)) constants_[{graph, table}] = value;
  return value;
}

void Layout::yield(ValueId output, ValueId source) {
  const NodeId producer = model_.values[output].producer;
  placed_[output] = output;
  if (source == none) {
    return has_trait(model_, producer, infer::holds_constant)
               ? append(producer)
               : add_constant_node(output, knowledge_.table_of(output));
  }
  if (!has_trait(model_, producer, infer::is_identity))
    return append(draft_.add_node(ops::identity, opset_, {&source, 1}, output));
  model_.edges[model_.nodes[producer].inputs.first] = source;
  append(producer);
}

void Layout::offer(ValueId value, TableId table) {
  if (table == none || knowledge_.tables()[table].is_constant || knowledge_.is_opaque(value))
    return;
  std::vector<ValueId>& values = values_[table];
  std::erase_if(values, [this](ValueId old) { return depths_[model_.values[old].graph] == 0; });
  if (find(table, model_.values[value].graph) != none) return;
  values.push_back(value);
  const Table& contents = knowledge_.tables()[table];
  if (contents.dtype == DType::int64 && contents.dims.size() == 1)
    add_holder({value, table, false});
}

void Layout::offer_shape(ValueId value) {
  const infer::Shape* const shape = knowledge_.shape_of(value);
  const DType dtype = knowledge_.of(value).dtype;
  const bool is_input = model_.values[value].is_input;
  // A reader more can change where ONNX Runtime rounds a float16.
  if (shape == nullptr || !is_tabular(dtype) || (dtype == DType::float16 && !is_input)) return;
  if (placed_[value] != value || knowledge_.is_opaque(value)) return;
  Elements sizes;
  for (const Expr size : *shape) sizes.push_back(canonical(size));
  const TableId table = knowledge_.tables().list(sizes);
  const auto [first, is_new] = shapes_.try_emplace(table, value);
  if (!is_new && sees(model_.values[value].graph, first->second)) return;
  first->second = value;
  add_holder({value, table, true});
}

void Layout::add_holder(Holder holder) {
  for (const Expr element : knowledge_.tables()[holder.table].elements) {
    if (!element.known() || element.is_constant()) continue;
    std::vector<Holder>& holders = holders_[element.handle()];
    std::erase_if(holders, [this](const Holder& old) {
      return depths_[model_.values[old.value].graph] == 0;
    });
    const auto alike = std::ranges::count(holders, holder.is_shape, &Holder::is_shape);
    const bool is_listed = !holders.empty() && holders.back().value == holder.value &&
                           holders.back().is_shape == holder.is_shape;
    if (!is_listed && static_cast<std::size_t>(alike) < most_holders) holders.push_back(holder);
  }
}

ValueId Layout::find(TableId table, GraphId scope) const {
  const auto values = values_.find(table);
  if (values == values_.end()) return none;
  const auto seen =
      std::ranges::find_if(values->second, [&](ValueId id) { return sees(scope, id); });
  return seen == values->second.end() ? none : *seen;
}

std::span<const Layout::Holder> Layout::holders(const Elements& elements) const {
  std::span<const Holder> fewest;
  for (const Expr element : elements) {
    if (element.is_constant()) continue;
    const auto found = holders_.find(element.handle());
    if (found == holders_.end()) return {};
    if (fewest.empty() || found->second.size() < fewest.size()) fewest = found->second;
  }
  return fewest;
}

std::uint64_t Layout::identity_of(ValueId input) const {
  const bool is_constant = input < constant_ids_.size() && constant_ids_[input] != none;
  return is_constant ? (std::uint64_t{1} << 32U) | constant_ids_[input] : input;
}

bool Layout::compute_the_same(NodeId a, NodeId b) const {
  const auto identity = [this](ValueId input) { return identity_of(input); };
  const auto is_left_out = [](ValueId output) { return output == none; };
  return model_.nodes[a].op == model_.nodes[b].op &&
         std::ranges::equal(inputs_of(model_, a), inputs_of(model_, b), {}, identity, identity) &&
         std::ranges::equal(outputs_of(model_, a), outputs_of(model_, b), {}, is_left_out,
                            is_left_out) &&
         std::ranges::is_permutation(
             model_.attributes_of(model_.nodes[a]), model_.attributes_of(model_.nodes[b]),
             [this](const auto& x, const auto& y) { return same_attribute(model_, x, y); });
}

// If there is none, the node may be what a later one repeats.
NodeId Layout::find_common_subexpression(NodeId node) {
  const auto inputs = inputs_of(model_, node);
  const auto outputs = outputs_of(model_, node);
  if (!knowledge_.operators().may_merge(node) || inputs.empty() || outputs.empty()) return none;
  if (outputs[0] == none || !bodies_of(model_, node).empty()) return none;
  // An Identity must be able to stand in for the node if it yields an output of its graph.
  bool may_go = true;
  for (const ValueId output : outputs) {
    if (output == none) continue;
    if (knowledge_.is_opaque(output)) return none;
    const infer::Value& known = knowledge_.of(output);
    may_go &= !is_output_[output] || (outputs.size() == 1 && is_tabular(known.dtype) &&
                                      known.kind == graph::TypeKind::tensor);
    if (known.kind != graph::TypeKind::tensor && opset_ < 16) return none;
  }

  std::uint64_t hash = model_.nodes[node].op;
  for (const ValueId input : inputs) hash = hash_step(hash, identity_of(input));
  for (const graph::Attribute& attribute : model_.attributes_of(model_.nodes[node])) {
    if (attribute.kind == AttributeKind::integer) hash += hash_step(1, attribute.integer);
  }
  std::vector<NodeId>& alike = computations_[hash];
  for (std::size_t tried = 0; may_go && tried < std::min(alike.size(), most_holders); ++tried) {
    const NodeId earlier = alike[alike.size() - 1 - tried];
    if (sees(model_.nodes[node].graph, outputs_of(model_, earlier)[0]) &&
        compute_the_same(earlier, node)) {
      return earlier;
    }
  }
  alike.push_back(node);
  return none;
}

}  // namespace dimwise::rewrite
