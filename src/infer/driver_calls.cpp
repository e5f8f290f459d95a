// The driver's handling of local functions, and of the values that a body leaves behind.
#include <algorithm>
#include <utility>

#include "infer/driver.hpp"
#include "infer/site.hpp"
#include "symbolic/work.hpp"

namespace dimwise::infer {

constexpr std::size_t most_values_in_calls = 400'000;

void Driver::call_function(Site& site, graph::FunctionId id) {
  for (const Frame* frame = frame_; frame != nullptr; frame = frame->outer) {
    if (frame->function == id) site.give_up("calls itself");
  }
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
  const Frame frame{frame_, site.id(), id, call};
  const Scoped<const Frame*> called(frame_, &frame);
  const Scoped within(visit_, add_visit(body, site.id()));
  current_visit().call = call;
  std::vector<Value> outputs = run_body(body, inputs);
  for (int i = 0; i < site.output_count(); ++i) site.output(i) = std::move(outputs[i]);
  if (options_.keep_calls || values_in_calls_ <= most_values_in_calls) {
    result_.calls[call].values = values_of(body);
    values_in_calls_ += result_.calls[call].values.size();
  }
  forget_body(body);
}

const graph::Attribute* Driver::find_attribute(const graph::Node& node,
                                               std::string_view name) const {
  constexpr std::uint32_t few = 16;
  if (node.attributes.count > few) sym::spend(node.attributes.count);
  const auto attributes = model_.attributes_of(node);
  const auto found = std::ranges::find(attributes, name, &graph::Attribute::name);
  if (found == attributes.end()) return nullptr;
  if (!found->is_reference) return &*found;
  for (const Frame* frame = frame_; frame != nullptr; frame = frame->outer) {
    sym::spend(2 + model_.nodes[frame->caller].attributes.count +
               model_.functions[frame->function].defaults.count);
  }
  const Frame* frame = frame_;
  return resolve(model_, &*found, frame);
}

VisitId Driver::add_visit(graph::GraphId id, graph::NodeId node) {
  result_.visits.push_back({id, visit_, node});
  return static_cast<VisitId>(result_.visits.size() - 1);
}

std::vector<Value> Driver::run_pass(graph::GraphId id, std::span<const Value> inputs) {
  const Scoped within(visit_, add_visit(id, model_.graphs[id].owner));
  std::vector<Value> outputs = run_body(id, inputs);
  current_visit().is_pass = true;
  current_visit().values = values_of(id);
  forget_body(id);
  return outputs;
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
    for (const graph::GraphId inner : bodies_of(model_, node)) visit_body(inner, visit);
  }
}

}  // namespace dimwise::infer
