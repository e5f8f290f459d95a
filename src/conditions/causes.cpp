#include "conditions/causes.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <optional>

#include "conditions/cases.hpp"
#include "infer/operators.hpp"

namespace dimwise::analysis {
namespace {

using graph::none;
using infer::Preference;

constexpr int most_trials = 16;

struct Holder {
  graph::ValueId value;
  int axis;
};

/// An index that an earlier slice has cut short wanted to reach this far.
Expr before_clamping(const Preference& limit) {
  const sym::Node node = sym::node_of(limit.size);
  if (node.kind != sym::Kind::min || node.count != 2) return limit.size;
  const auto operands = node.operands();
  return operands[0].is(limit.other)   ? operands[1]
         : operands[1].is(limit.other) ? operands[0]
                                       : limit.size;
}

/// To stay within the limit meets the clause, and to pass it by one need not.
bool explains(const Preference& limit, const infer::Demand& demand, Cond clause) {
  const Expr size = before_clamping(limit);
  const auto implies_clause = [clause](Cond premise) { return entails({&premise, 1}, clause); };
  if (limit.kind == Preference::Kind::equal)
    return limit.place.node == demand.place.node && implies_clause(size == limit.other);
  return implies_clause(size <= limit.other) && !implies_clause(size <= limit.other + 1);
}

/// Back through the nodes that only move elements, while just one axis can be the same.
Holder first_holder(const Study& study, Holder holder, Expr size) {
  const graph::Model& model = study.model();
  for (graph::NodeId id = model.values[holder.value].producer; id != none;
       id = model.values[holder.value].producer) {
    const graph::Node& node = model.nodes[id];
    if (!has_trait(model.operators[node.op], infer::moves_elements | infer::casts_elements)) break;
    const graph::ValueId earlier = model.inputs_of(node)[0];
    const infer::Shape& shape = study.inference().values[earlier].shape;
    const auto is_it = [size](Expr other) { return other.is(size); };
    if (std::ranges::count_if(shape, is_it) != 1) break;
    holder = {earlier, static_cast<int>(std::ranges::find_if(shape, is_it) - shape.begin())};
  }
  return holder;
}

std::string_view noun_for(const Study& study, graph::ValueId id) {
  const graph::Value& value = study.model().values[id];
  if (value.is_input) return "the input ";
  if (value.initializer != none) return "the weight ";
  return study.inference().values[id].constant != none ? "the constant " : "";
}

}  // namespace

std::string cause_of(const Study& study, const Clause& clause) {
  const infer::Inference& inference = study.inference();
  const std::vector<sym::SymbolId> symbols = sym::symbols_in(clause.holds);
  std::string cause;
  std::int64_t largest = -1;
  int trials = 0;
  for (const Preference& limit : inference.preferences) {
    if (limit.value == none || sym::symbols_in(limit.size) != symbols) continue;
    if (++trials > most_trials) break;
    if (!explains(limit, inference.demands[clause.source], clause.holds)) continue;
    // A table says more than the list of its positions does.
    const auto [value, axis] = first_holder(study, {limit.value, limit.axis}, limit.other);
    const std::int64_t count = inference.values[value].shape.count().value().value_or(0);
    if (count <= largest) continue;
    largest = count;
    cause = fmt::format("{} is the size of axis {} of {}{}", *limit.other.value(), axis,
                        noun_for(study, value), study.model().values[value].name);
  }
  return cause;
}

}  // namespace dimwise::analysis
