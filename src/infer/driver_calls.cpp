// The driver's handling of local functions, and of the values that a body leaves behind.
#include <algorithm>
#include <utility>

#include "infer/driver.hpp"
#include "infer/site.hpp"
#include "symbolic/work.hpp"

namespace dimwise::infer {

void Driver::call_function(Site& site, graph::FunctionId id) {
  if (std::ranges::count(frames_, id, &Frame::function) != 0) site.give_up("calls itself");
  const graph::GraphId body = model_.functions[id].body;
  const std::vector<graph::ValueId>& formals = model_.graphs[body].inputs;
  if (std::cmp_greater(site.input_count(), formals.size()) ||
      std::cmp_greater(site.output_count(), model_.graphs[body].outputs.size())) {
    site.fail("needs no more inputs and outputs than its function has");
  }
  std::vector<Value> inputs(formals.size());
  for (int i = 0; std::cmp_less(i, formals.size()); ++i) {
    left_out_[formals[i]] = !site.has_input(i);
    if (site.has_input(i)) inputs[i] = site.input(i);
  }
  const auto call = static_cast<std::uint32_t>(result_.calls.size());
  result_.calls.push_back({place_of(site.id()), {}});
  frames_.push_back({site.id(), id, call});
  std::vector<Value> outputs = run_body(body, inputs);
  frames_.pop_back();
  for (int i = 0; i < site.output_count(); ++i) site.output(i) = std::move(outputs[i]);
  if (options_.keep_calls) result_.calls[call].values = values_of(body);
  forget_body(body);
}

const graph::Attribute* Driver::find_attribute(const graph::Node& node,
                                               std::string_view name) const {
  const auto named = [](std::span<const graph::Attribute> attributes, std::string_view wanted) {
    constexpr std::size_t few = 16;
    if (attributes.size() > few) sym::spend(std::ssize(attributes));
    const auto found = std::ranges::find(attributes, wanted, &graph::Attribute::name);
    return found == attributes.end() ? nullptr : &*found;
  };
  const graph::Attribute* found = named(model_.attributes_of(node), name);
  // If no caller supplies a value, the outermost default on the way does.
  const graph::Attribute* fallback = nullptr;
  for (std::size_t level = frames_.size(); found != nullptr && found->is_reference;) {
    if (level-- == 0) return fallback;
    sym::spend(2);
    const Frame& frame = frames_[level];
    const graph::Slice defaults = model_.functions[frame.function].defaults;
    const auto* const own = named(graph::Model::view(model_.attributes, defaults), found->text);
    if (own != nullptr) fallback = own;
    found = named(model_.attributes_of(model_.nodes[frame.caller]), found->text);
  }
  return found != nullptr ? found : fallback;
}

void Driver::forget_body(graph::GraphId id) {
  // This also pays for keeping the value, so that the limit falls in one place with or without
  // that.
  constexpr std::int64_t steps_per_value = 30;
  visit_body(id, [this](graph::ValueId value) {
    sym::spend(steps_per_value);
    result_.values[value] = {};
  });
}

std::vector<std::pair<graph::ValueId, Value>> Driver::values_of(graph::GraphId id) const {
  std::vector<std::pair<graph::ValueId, Value>> values;
  visit_body(id, [&](graph::ValueId value) { values.emplace_back(value, result_.values[value]); });
  return values;
}

void Driver::visit_body(graph::GraphId id, const std::function<void(graph::ValueId)>& visit) const {
  const graph::Graph& body = model_.graphs[id];
  for (const graph::ValueId input : body.inputs) {
    if (model_.values[input].initializer == graph::none) visit(input);
  }
  for (const graph::NodeId node : body.nodes) {
    const graph::Node& one = model_.nodes[node];
    sym::spend(1 + one.inputs.count + one.outputs.count + one.attributes.count);
    for (const graph::ValueId output : model_.outputs_of(one)) {
      if (output != graph::none) visit(output);
    }
    visit_bodies(one, [&](graph::GraphId inner) { visit_body(inner, visit); });
  }
}

void Driver::visit_bodies(const graph::Node& node,
                          const std::function<void(graph::GraphId)>& visit) const {
  for (const graph::Attribute& attribute : model_.attributes_of(node)) {
    if (attribute.kind == graph::AttributeKind::graph && !attribute.is_reference) {
      visit(static_cast<graph::GraphId>(attribute.integer));
    }
  }
}

}  // namespace dimwise::infer
