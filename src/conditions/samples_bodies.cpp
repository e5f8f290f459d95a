// Follows the samples through functions, branches and loops.
#include <algorithm>

#include "conditions/sample_walk.hpp"

namespace dimwise::analysis::samples {

void SampleWalk::call(const InferredNode& node) {
  std::vector<Variance> results;
  traversal_.call(node.scope, node.id, [&](const infer::Scope& body) {
    if (!body.has_values) return;
    const graph::Graph& graph = model_.graphs[body.graph];
    for (std::size_t i = 0; i < graph.inputs.size(); ++i) {
      const ValueId given = i < node.node().inputs.count ? model_.inputs_of(node.node())[i] : none;
      states_[graph.inputs[i]] = given == none ? Variance{} : states_[given];
    }
    walk(body);
    for (const ValueId made : graph.outputs) results.push_back(states_[made]);
  });
  take_results(node, results);
}

void SampleWalk::take_results(const InferredNode& node, const std::vector<Variance>& results) {
  const auto outputs = model_.outputs_of(node.node());
  if (results.size() < outputs.size())
    return set_outputs(node, blocked(node, "has a body that is not followed"));
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (outputs[i] != none) states_[outputs[i]] = results[i];
  }
}

Variance SampleWalk::join(const InferredNode& node, Variance a, Variance b) {
  if (a.obstacle != none) return a;
  if (b.obstacle != none) return b;
  if (a.kind <= Kind::counted && b.kind <= Kind::counted) return {std::max(a.kind, b.kind)};
  if (!a.place.outer.known()) a.place.outer = b.place.outer;
  if (!b.place.outer.known()) b.place.outer = a.place.outer;
  const bool are_any = a.kind == b.kind && a.place.axis == b.place.axis && !a.place.outer.known();
  return a.is(b) || are_any ? a
                            : blocked(node, "has the batch in different places on different runs");
}

std::optional<std::vector<Variance>> SampleWalk::run_body(const infer::Scope& body,
                                                          const std::vector<Variance>& inputs) {
  if (!body.has_values) return std::nullopt;
  const graph::Graph& graph = model_.graphs[body.graph];
  std::vector<Variance> results;
  traversal_.enter(body, [&] {
    for (std::size_t i = 0; i < std::min(inputs.size(), graph.inputs.size()); ++i)
      states_[graph.inputs[i]] = inputs[i];
    walk(body);
    for (const ValueId made : graph.outputs) results.push_back(states_[made]);
  });
  return results;
}

bool SampleWalk::is_steered_alike(const InferredNode& node, const Variance& steering) {
  if (steering.kind == Kind::shared) return true;
  const char* const why =
      steering.kind == Kind::counted ? counts : "lets some samples choose the course for all";
  set_outputs(node, steering.kind == Kind::blocked ? steering : blocked(node, why));
  return false;
}

void SampleWalk::control(const InferredNode& node, Family family) {
  std::vector<infer::Scope> bodies = traversal_.bodies(node.scope, node.id);
  std::erase_if(bodies, [](const infer::Scope& body) {
    return !body.may_run ||
           (body.visit != nullptr && body.visit->fate == infer::Fate::always_fails);
  });
  std::optional<std::vector<Variance>> results;
  if (family == Family::branch) {
    if (bodies.size() > 1 && !is_steered_alike(node, input(node, 0))) return;
    for (const infer::Scope& body : bodies) {
      const auto own = run_body(body, {});
      const bool is_first = &body == &bodies.front();
      if (!own || is_first) results = own;
      for (std::size_t i = 0; results && !is_first && i < std::min(results->size(), own->size());
           ++i)
        (*results)[i] = join(node, (*results)[i], (*own)[i]);
    }
  } else if (family == Family::loop && !bodies.empty()) {
    if (!is_steered_alike(node, input(node, 0)) || !is_steered_alike(node, input(node, 1))) return;
    const bool is_unrolled = bodies.front().visit != nullptr && bodies.front().visit->is_pass;
    if (is_unrolled) results = unroll(node, bodies);
    if (!is_unrolled && bodies.size() == 1)
      results = repeat(node, bodies.front(), 2, node.node().inputs.count - 2);
    if (results && !is_steered_alike(node, results->front())) return;
    if (results) results->erase(results->begin());
  } else if (family == Family::for_each_item && bodies.size() == 1) {
    std::vector<Variance> items(node.node().inputs.count);
    for (std::size_t i = 0; i < items.size(); ++i) items[i] = input(node, i);
    // The length of such a sequence may be that of the batch.
    if (std::ranges::none_of(items, [](const Variance& one) { return one.kind == Kind::counted; }))
      results = run_body(bodies.front(), items);
  } else if (family == Family::scan && bodies.size() == 1 && node.op().opset >= 9) {
    results =
        repeat(node, bodies.front(), 0, node.node().inputs.count - node.integer("num_scan_inputs"));
  }
  take_results(node, results.value_or(std::vector<Variance>{}));
}

std::optional<std::vector<Variance>> SampleWalk::unroll(const InferredNode& node,
                                                        const std::vector<infer::Scope>& passes) {
  std::optional<std::vector<Variance>> state(std::in_place);
  for (std::size_t i = 1; i < node.node().inputs.count; ++i) state->push_back(input(node, i));
  for (const infer::Scope& pass : passes) {
    if (!state || state->empty() || state->front().kind != Kind::shared) return std::nullopt;
    state->insert(state->begin(), Variance{});
    state = run_body(pass, *state);
  }
  return state && state->size() + 1 == node.node().inputs.count ? state : std::nullopt;
}

std::optional<std::vector<Variance>> SampleWalk::repeat(const InferredNode& node,
                                                        const infer::Scope& body, std::size_t first,
                                                        std::size_t carried) {
  std::vector<Variance> inputs(first);
  for (std::size_t i = first; i < node.node().inputs.count; ++i) {
    Variance& state = inputs.emplace_back(input(node, i));
    if (i < first + carried || state.kind == Kind::shared) continue;
    const int axis = node.axis_in("scan_input_axes", i - carried, node.shape(i).rank());
    if (state.kind != Kind::placed || axis == state.place.axis) return std::nullopt;
    state.place.axis -= state.place.axis > axis ? 1 : 0;
  }
  const std::size_t skipped = first / 2;
  // Each round that changes something weakens a carried value, which can happen three times.
  for (std::size_t round = 0; round <= 3 * carried && ++rounds_ < most_rounds; ++round) {
    auto results = run_body(body, inputs);
    if (!results || results->size() < skipped + carried) return std::nullopt;
    bool is_settled = true;
    for (std::size_t i = 0; i < carried; ++i) {
      Variance& before = inputs[first + i];
      const Variance after = (*results)[skipped + i] = join(node, before, (*results)[skipped + i]);
      is_settled &= after.is(before) || (after.kind == before.kind && !after.place.outer.known());
      before = after;
    }
    if (!is_settled) continue;
    for (std::size_t i = skipped + carried; i < results->size(); ++i) {
      Variance& state = (*results)[i];
      if (state.kind == Kind::scattered) state.kind = Kind::blocked;
      const auto outputs = model_.outputs_of(node.node());
      const int rank =
          i - skipped < outputs.size() ? node.value(outputs[i - skipped]).shape.rank() : 0;
      if (node.axis_in("scan_output_axes", i - skipped - carried, rank) <= state.place.axis)
        ++state.place.axis;
    }
    return results;
  }
  return std::nullopt;
}

}  // namespace dimwise::analysis::samples
