#include "policy/vet.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <utility>

#include "conditions/listing.hpp"
#include "conditions/question.hpp"
#include "cost/costing.hpp"
#include "cost/limit.hpp"
#include "dimwise/core/error.hpp"
#include "policy/validate.hpp"
#include "policy/walk.hpp"

namespace dimwise::analysis {
namespace policy {
namespace {

using graph::none;

void vet_counts(Vetting& vetting) {
  const graph::Model& model = vetting.model();
  const Policy& policy = vetting.policy();
  const auto check = [&](const char* key, std::optional<std::int64_t> limit, graph::NodeId node,
                         std::span<const graph::ValueId> values, std::string_view what) {
    if (!limit) return;
    const auto count = std::ssize(values) - std::ranges::count(values, none);
    if (count <= *limit) return;
    vetting.add({node}, {.key = key,
                         .message = fmt::format("{}has {} {}", node == none ? "the model " : "",
                                                count, what),
                         .remedy = fmt::format("it may have at most {}", *limit)});
  };
  std::vector<graph::ValueId> inputs = vetting.study().graph().inputs;
  const auto has_default = [&](graph::ValueId id) { return model.values[id].initializer != none; };
  if (vetting.study().options().freeze_initializers) std::erase_if(inputs, has_default);
  check("max_inputs", policy.max_inputs, none, inputs,
        std::ranges::any_of(inputs, has_default)
            ? "inputs, counting initializers that a run may override"
            : "inputs");
  check("max_outputs", policy.max_outputs, none, vetting.study().graph().outputs, "outputs");
  for (graph::NodeId id = 0; id < model.nodes.size(); ++id) {
    const graph::Node& node = model.nodes[id];
    check("max_node_inputs", policy.max_node_inputs, id, model.inputs_of(node), "inputs");
    check("max_node_outputs", policy.max_node_outputs, id, model.outputs_of(node), "outputs");
  }
}

void vet_names(Vetting& vetting, std::int64_t limit) {
  const graph::Model& model = vetting.model();
  const auto check = [&](graph::NodeId node, std::string_view what, std::string_view name) {
    if (std::ssize(name) <= limit) return;
    vetting.add({node}, {.key = "max_name_length",
                         .value = what == "a value" ? std::string(name) : "",
                         .message = fmt::format("{}has {} whose name, {}, is {} bytes long",
                                                node == none ? "the model " : "", what,
                                                in_quotes(name), name.size()),
                         .remedy = fmt::format("a name may have at most {}", limit)});
  };
  for (graph::NodeId id = 0; id < model.nodes.size(); ++id) {
    check(id, "a label", model.nodes[id].name);
  }
  for (const graph::Value& value : model.values) check(value.producer, "a value", value.name);
  for (const graph::Graph& one : model.graphs) check(one.owner, "a graph or function", one.name);
  std::set<std::string_view> axes;
  for (const graph::DeclaredDim& dim : model.dims) {
    if (axes.insert(dim.name).second) check(none, "an axis", dim.name);
  }
}

void vet_order(Vetting& vetting) {
  const graph::Model& model = vetting.model();
  const auto check = [&](graph::NodeId reader, graph::ValueId id) {
    if (id == none || model.values[id].producer == none) return;
    const graph::Value& value = model.values[id];
    // What a body reads, the node that holds it does.
    while (reader != none && model.nodes[reader].graph != value.graph) {
      reader = model.graphs[model.nodes[reader].graph].owner;
    }
    if (reader == none || value.producer < reader) return;
    vetting.add({reader}, {"allow_unsorted_nodes",
                           {},
                           std::string(value.name),
                           fmt::format("reads {} before it is made", in_quotes(value.name)),
                           "sort the nodes so that each follows those that it reads from"});
  };
  for (graph::NodeId id = 0; id < model.nodes.size(); ++id) {
    for (const graph::ValueId input : model.inputs_of(model.nodes[id])) check(id, input);
  }
  for (graph::GraphId id = 0; id < model.graphs.size(); ++id) {
    for (const graph::ValueId output : model.graphs[id].outputs) {
      if (output != none && model.values[output].graph != id) check(model.graphs[id].owner, output);
    }
  }
}

/// Sizes that run and need more than the limit, tried at doubling magnitudes.
std::optional<Ranges> sizes_past(const Costing& costing, std::int64_t limit) {
  constexpr std::int64_t largest_tried = std::int64_t{1} << 40;
  const std::vector<sym::SymbolId> symbols = costing.symbols();
  const Study::Session session(costing.study());
  const sym::FactScope facts;
  learn_all(costing.study().conditions());
  const std::vector<sym::Cond> rules = costing.rules();
  for (std::int64_t scale = 1; scale <= largest_tried; scale *= 2) {
    Ranges sizes;
    for (const sym::SymbolId id : symbols) {
      const sym::SizeSet* const allowed = sym::allowed_sizes(id);
      if (allowed == nullptr || allowed->empty()) return std::nullopt;
      sizes[id] =
          sym::Interval::exactly(allowed->at_or_above(scale).value_or(allowed->hull().high));
    }
    bool is_known = true;
    const auto number_at = evaluator_at(sizes);
    const std::int64_t total = costing.total([&](sym::Expr factor) {
      const std::int64_t number = number_at(factor);
      is_known = is_known && number != too_much;
      return number;
    });
    if (total > limit && (is_known || total != too_much) && !refused(rules, sizes)) return sizes;
  }
  return std::nullopt;
}

std::optional<PolicyViolation> vet_memory(const std::shared_ptr<const Study>& study,
                                          const Costing& costing, std::int64_t limit) {
  Verdict verdict;
  hold_to_memory(study, limit, Limited::total, true, verdict);
  if (verdict.diagnostics.empty()) return std::nullopt;
  const Diagnostic& error = verdict.diagnostics.front();
  PolicyViolation violation{"max_memory", error.node, {}, error.message, error.detail, {}, true};
  if (costing.unknown_total()) return violation;
  const auto sizes = sizes_past(costing, limit);
  if (!sizes) return violation;
  violation.is_unproved = costing.cost(true).total_bytes.is_upper_bound;
  for (const auto& [id, size] : *sizes) violation.sizes[costing.study().symbol(id).name] = size.low;
  violation.remedy = "use a smaller model";
  if (sizes->empty()) {
    violation.remedy += ": this one has " + error.detail;
    return violation;
  }
  violation.message =
      fmt::format("the model {} more than {} at {}", violation.is_unproved ? "may need" : "needs",
                  bytes_text(limit), sizes_text(costing.study(), *sizes));
  violation.remedy += ", or narrow the ranges of the sizes";
  for (const auto& [name, size] : verdict.memory_fit->largest) {
    violation.remedy += fmt::format(" (the largest {} that fits is {})", name, size);
  }
  return violation;
}

std::optional<PolicyViolation> vet_samples(const Samples& samples) {
  if (samples.independent == true) return std::nullopt;
  return PolicyViolation{
      .key = "independent_samples",
      .node = samples.node,
      .message = samples.independent
                     ? "the samples of a batch affect each other"
                     : "it cannot be proved that the samples of a batch are independent",
      .remedy = sentence(samples.node, samples.why),
      .is_unproved = !samples.independent.has_value()};
}

}  // namespace
}  // namespace policy

std::vector<PolicyViolation> find_violations(const std::shared_ptr<const Study>& study,
                                             const AnalysisOptions& options,
                                             const std::function<const Samples&()>& samples) {
  using namespace policy;
  const Policy& rules = *options.policy;
  if (const auto mistake = find_mistake(rules)) throw Error("invalid-policy", mistake->text());
  auto memory = !study->fails() && rules.max_memory
                    ? vet_memory(study, Costing(study), *rules.max_memory)
                    : std::nullopt;
  auto mixing = rules.independent_samples ? vet_samples(samples()) : std::nullopt;

  Vetting vetting(*study, rules);
  vet_counts(vetting);
  if (rules.max_name_length) vet_names(vetting, *rules.max_name_length);
  if (!rules.allow_unsorted_nodes) vet_order(vetting);
  if (rules.finite_attributes) vet_float_attributes(vetting);
  const StoredWeights weights = walk(vetting);
  if (memory) vetting.add_whole(std::move(*memory));
  if (mixing) vetting.add_whole(std::move(*mixing));
  vet_weights(vetting, weights, options.on_scan_progress);
  return std::move(vetting).finish();
}

void add_violations(std::vector<PolicyViolation> violations, Verdict& verdict) {
  verdict.policy_violations = std::move(violations);
  for (const PolicyViolation& one : verdict.policy_violations) {
    verdict.ok = false;
    verdict.diagnostics.push_back(
        {Severity::error, one.is_unproved ? "policy-unproved" : "policy-violation", one.node,
         one.key.empty() ? one.message : fmt::format("{} (policy: {})", one.message, one.key),
         one.remedy});
  }
}

}  // namespace dimwise::analysis
