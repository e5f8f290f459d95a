#include "infer/traversal.hpp"

#include <algorithm>
#include <utility>

namespace dimwise::infer {
namespace {

const graph::Attribute* named(const graph::Model& model, graph::Slice among,
                              std::string_view name) {
  const auto attributes = graph::Model::view(model.attributes, among);
  const auto found = std::ranges::find(attributes, name, &graph::Attribute::name);
  return found == attributes.end() ? nullptr : &*found;
}

auto origin_of(const Visit* visit) { return std::pair(visit->parent, visit->node); }

}  // namespace

const graph::Attribute* resolve(const graph::Model& model, const graph::Attribute* attribute,
                                const Frame*& frame) {
  // If no caller supplies a value, the outermost default on the way does.
  std::pair<const graph::Attribute*, const Frame*> fallback{nullptr, frame};
  for (; attribute != nullptr && attribute->is_reference && frame != nullptr;
       frame = frame->outer) {
    if (frame->caller == graph::none) return attribute;
    const auto* const own =
        named(model, model.functions[frame->function].defaults, attribute->text);
    if (own != nullptr && !own->is_reference) fallback = {own, frame};
    attribute = named(model, model.nodes[frame->caller].attributes, attribute->text);
  }
  if (attribute != nullptr && !attribute->is_reference) return attribute;
  frame = fallback.second;
  return fallback.first;
}

const graph::Attribute* find_attribute(const graph::Model& model, const graph::Node& node,
                                       std::string_view name, const Frame* frame) {
  return resolve(model, named(model, node.attributes, name), frame);
}

bool is_in_a_pass(const Inference& inference, const Visit* visit) {
  while (visit != nullptr && !visit->is_pass && visit->parent != graph::none) {
    visit = &inference.visits[visit->parent];
  }
  return visit != nullptr && visit->is_pass;
}

Traversal::Traversal(const graph::Model& model, const Inference* inference)
    : model_(model), inference_(inference) {
  if (inference == nullptr || inference->visits.size() == 1) return;
  for (const Visit& visit : inference->visits) sorted_.push_back(&visit);
  std::ranges::stable_sort(sorted_, {}, origin_of);
  entered_.resize(model.values.size());
}

Scope Traversal::main_scope() const {
  return inference_ == nullptr ? Scope{}
                               : Scope{.visit = inference_->visits.data(), .has_values = true};
}

std::span<const Visit* const> Traversal::visits_at(const Scope& scope, graph::NodeId node) const {
  if (scope.visit == nullptr) return {};
  const auto parent = static_cast<VisitId>(scope.visit - inference_->visits.data());
  return std::ranges::equal_range(sorted_, std::pair(parent, node), {}, origin_of);
}

std::vector<Scope> Traversal::bodies(const Scope& scope, graph::NodeId node) const {
  std::vector<Scope> found;
  for (const graph::Attribute& written : model_.attributes_of(model_.nodes[node])) {
    Scope body{.frame = scope.frame, .may_run = scope.may_run, .depth = scope.depth + 1};
    const graph::Attribute* const attribute = resolve(model_, &written, body.frame);
    if (attribute == nullptr) continue;
    for (const std::int64_t id : model_.bodies_in(*attribute)) {
      body.graph = static_cast<graph::GraphId>(id);
      const std::size_t before = found.size();
      for (const Visit* visit : visits_at(scope, node)) {
        if (visit->graph != body.graph) continue;
        Scope& recorded = found.emplace_back(body);
        recorded.visit = visit;
        recorded.may_run &= visit->fate != Fate::never_entered;
        recorded.has_values = scope.has_values && visit->fate == Fate::may_run;
      }
      if (found.size() == before) found.push_back(body);
    }
  }
  return found;
}

void Traversal::enter(const Scope& body, const std::function<void()>& work) {
  if (body.visit == nullptr) return work();
  const Visit& visit = *body.visit;
  const auto& values =
      visit.call == graph::none ? visit.values : inference_->calls[visit.call].values;
  for (const auto& [id, value] : values) entered_[id] = &value;
  work();
  for (const auto& [id, value] : values) entered_[id] = nullptr;
}

void Traversal::call(const Scope& scope, graph::NodeId node,
                     const std::function<void(const Scope&)>& work) {
  const graph::FunctionId function = model_.operators[model_.nodes[node].op].function;
  Frame frame{scope.frame, node, function, scope.place_of(node).call};
  Scope body{
      model_.functions[function].body, nullptr, &frame, scope.may_run, false, scope.depth + 1};
  for (const Visit* visit : visits_at(scope, node)) {
    if (visit->call == graph::none) continue;
    body.visit = visit;
    frame.call = visit->call;
    body.has_values =
        !inference_->calls[visit->call].values.empty() || model_.graphs[body.graph].nodes.empty();
  }
  enter(body, [&] { work(body); });
}

}  // namespace dimwise::infer
