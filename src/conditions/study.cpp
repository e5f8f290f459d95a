#include "conditions/study.hpp"

#include <algorithm>
#include <utility>

#include "conditions/cases.hpp"
#include "infer/formulas.hpp"
#include "symbolic/real.hpp"

namespace dimwise::analysis {
namespace {

std::vector<Clause> demands_of(const infer::Inference& inference, infer::Demand::Kind kind) {
  std::vector<Clause> clauses;
  for (std::uint32_t i = 0; i < inference.demands.size(); ++i) {
    if (inference.demands[i].kind == kind) clauses.push_back({inference.demands[i].holds, i});
  }
  return clauses;
}

/// Those that a few nodes on one input's shape can check.
std::vector<Clause> on_single_sizes(const std::vector<Clause>& demands) {
  std::vector<Clause> clauses;
  for (const Clause& demand : demands) {
    for (const sym::Cond part : conjuncts(demand.holds)) {
      const sym::Node node = sym::node_of(part);
      if (node.has_one_symbol() && !node.may_fail && !sym::has_reals(sym::as_operand(part))) {
        clauses.push_back({part, demand.source});
      }
    }
  }
  return clauses;
}

}  // namespace

Study::Study(std::shared_ptr<const graph::Model> model, infer::Options options)
    : model_(std::move(model)),
      options_(std::move(options)),
      inference_(infer::infer(*model_, options_)) {
  const auto error = std::ranges::find(inference_.findings, Severity::error,
                                       [](const auto& found) { return found.problem.severity; });
  if (error != inference_.findings.end()) first_error_ = &*error;

  const Session session(*this);
  const std::vector<Clause> demands = demands_of(inference_, infer::Demand::Kind::condition);
  conditions_ = reduce(options_.for_rewriting ? on_single_sizes(demands) : demands);
  if (conditions_.contradiction || options_.for_rewriting) return;
  apply_conditions();
  reduce_cautions();
  // A later condition may rule out all the sizes that a caution was about.
  if (inference_.lacks_only_cautions && cautions_.empty() && unmet_cautions_.empty())
    inference_.incomplete.reset();
}

// Reducing may split a demand on several sizes into conditions on one, which simplify shapes as the
// demand itself could not.
void Study::apply_conditions() {
  const auto is_split_off = [this](const Clause& clause) {
    return sym::node_of(clause.holds).has_one_symbol() &&
           !sym::node_of(inference_.demands[clause.source].holds).has_one_symbol();
  };
  if (std::ranges::none_of(conditions_.clauses, is_split_off)) return;
  const sym::FactScope scope;
  if (!learn_all(conditions_.clauses)) return;
  for (std::size_t id = 0; id < inference_.values.size(); ++id) {
    const graph::Value& value = model_->values[id];
    if (!value.is_input || value.graph != graph::main_graph)
      infer::apply_facts(inference_.values[id]);
  }
  for (infer::Call& call : inference_.calls) {
    for (auto& [id, value] : call.values) infer::apply_facts(value);
  }
}

void Study::reduce_cautions() {
  constexpr std::size_t max_attempts = 8;
  std::vector<Clause> demands = demands_of(inference_, infer::Demand::Kind::caution);
  if (demands.empty()) return;
  const sym::FactScope scope;
  if (!learn_all(conditions_.clauses)) return;
  std::erase_if(demands, [this](const Clause& demand) {
    const bool is_unmet = sym::refutes(demand.holds);
    if (is_unmet) unmet_cautions_.push_back(demand.source);
    return is_unmet;
  });
  for (std::size_t attempt = 0; attempt < max_attempts; ++attempt) {
    Reduction reduced = reduce(demands);
    if (!reduced.contradiction) {
      cautions_ = std::move(reduced.clauses);
      return;
    }
    unmet_cautions_.push_back(*reduced.contradiction);
    std::erase_if(demands, [&](const Clause& one) { return one.source == reduced.contradiction; });
  }
  cautions_ = std::move(demands);
}

const infer::InputSymbol* Study::find_symbol(std::string_view name) const {
  const auto& inputs = inference_.input_symbols;
  auto found = std::ranges::find_if(inputs, [&](auto& one) { return symbol(one.id).name == name; });
  if (found == inputs.end()) {
    found = std::ranges::find_if(inputs, [&](auto& one) { return one.answers_to(name); });
  }
  return found == inputs.end() ? nullptr : &*found;
}

bool Study::is_given(const infer::InputSymbol& input) const {
  return std::ranges::any_of(options_.dims, [&](const auto& dim) {
    return dim.name == symbol(input.id).name || input.answers_to(dim.name);
  });
}

std::shared_ptr<const Study> Study::redo(infer::Options options) const {
  options.keep_calls = false;
  options.is_redone = true;
  return std::make_shared<const Study>(model_, std::move(options));
}

std::vector<Clause> exactness_bounds(const Study& study) {
  std::vector<Clause> bounds;
  for (const sym::Cond bound : study.inference().algebra->exactness_assumptions()) {
    bounds.push_back({bound});
  }
  return reduce(bounds).clauses;
}

}  // namespace dimwise::analysis
