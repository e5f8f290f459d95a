#include "conditions/batch.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "conditions/listing.hpp"
#include "conditions/samples.hpp"

namespace dimwise::analysis {

bool names_a_batch(std::string_view name) {
  std::string word(name);
  std::ranges::transform(word, word.begin(), [](unsigned char c) { return std::tolower(c); });
  return word.find("batch") != std::string::npos || word == "b" || word == "bs" || name == "N";
}

std::optional<std::int64_t> only_size(const Study& study, const infer::InputSymbol& input) {
  const sym::FactScope scope;
  if (!learn_all(study.conditions())) return std::nullopt;
  const sym::Interval range = sym::bounds(sym::simplify(study.symbol(input.id).expr));
  return range.is_point() ? std::optional(range.low) : std::nullopt;
}

Batch batch_of(const std::shared_ptr<const Study>& general, std::span<const SizeGroup> groups) {
  auto group = std::ranges::find_if(
      groups, [](const SizeGroup& one) { return std::ranges::any_of(one.members, names_a_batch); });
  if (group == groups.end()) group = std::ranges::find(groups, "batch", &SizeGroup::short_name);
  if (group == groups.end()) return {general, {}};
  // No other tie may narrow the sizes that the proof covers.
  infer::Options options = general->options();
  options.ties.clear();
  if (group->members.size() > 1) options.ties.push_back({group->name, group->members});
  const bool is_same = options.ties.empty() && general->options().ties.empty();
  return {is_same ? general : general->redo(std::move(options)),
          group->members.size() == 1 ? group->members.front() : group->name};
}

Samples samples_of(const std::shared_ptr<const Study>& general, std::span<const SizeGroup> groups) {
  const auto [study, along] = batch_of(general, groups);
  if (along.empty()) return {.why = "no input has a dynamic batch"};
  Samples samples{.along = along};
  const Study::Session session(*study);
  const infer::InputSymbol* const batch = study->find_symbol(samples.along);
  if (study->fails() || batch == nullptr) {
    samples.why = "the model does not run";
    return samples;
  }
  if (const auto size = only_size(*study, *batch)) {
    samples.why = fmt::format("the model runs only at a batch of {}", *size);
    return samples;
  }
  std::map<graph::ValueId, int> axes;
  for (const auto& [input, axis] : batch->axes) {
    if (axes.emplace(input, axis).second &&
        study->inference().values[input].kind == graph::TypeKind::tensor)
      continue;
    samples.why =
        fmt::format("'{}' does not have the batch on one axis", study->model().values[input].name);
    return samples;
  }
  const SampleProof proof = prove_samples_apart(*study, study->symbol(batch->id).expr, axes);
  for (const graph::ValueId output : study->graph().outputs) {
    if (const auto& place = proof.placements[output])
      samples.output_axes[std::string(study->model().values[output].name)] = place->axis;
  }
  if (!proof.obstacle || proof.obstacle->is_certain) samples.independent = !proof.obstacle;
  if (!proof.obstacle) return samples;
  samples.node = node_at(*study, proof.obstacle->place);
  samples.why = proof.obstacle->why;
  return samples;
}

}  // namespace dimwise::analysis
