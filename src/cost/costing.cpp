#include "cost/costing.hpp"

#include <fmt/core.h>

#include <array>
#include <cmath>
#include <set>
#include <utility>

#include "conditions/everyday.hpp"
#include "conditions/listing.hpp"
#include "conditions/question.hpp"
#include "conditions/roles.hpp"
#include "symbolic/text.hpp"

namespace dimwise::analysis {
namespace {

using sym::Expr;

constexpr std::size_t brief_length = 72;
constexpr std::size_t most_example_sizes = 6;
constexpr std::size_t most_searched_sizes = 256;
constexpr const char* overflows = "it does not fit 64 bits";

Figure number_figure(std::int64_t number, const std::optional<UnknownCause>& unknown,
                     bool is_upper_bound = false) {
  if (unknown) return {{}, false, {}, unknown};
  if (number == too_much) return {{}, false, {}, UnknownCause{{}, overflows}};
  return {{std::to_string(number), number}, is_upper_bound, number, {}};
}

Dim dim_of(Expr formula, bool is_brief) {
  // A formula of many nodes cannot be short, and is slow to print.
  if (is_brief && sym::node_of(formula).weight > brief_length) return {};
  std::string text = sym::to_string(formula);
  if (is_brief && text.size() > brief_length) return {};
  return {std::move(text), formula.value()};
}

Figure figure_of(const Quantity& quantity, std::int64_t most, bool is_brief) {
  if (quantity.unknown) return number_figure(0, quantity.unknown);
  if (const auto number = quantity.formula.value()) {
    return number_figure(*number, {}, quantity.is_upper_bound);
  }
  if (!quantity.formula.known()) {
    if (most != too_much) return number_figure(most, {}, true);
    return number_figure(0, UnknownCause{{}, "its formula is too large: give sizes for a number"});
  }
  Figure figure{dim_of(quantity.formula, is_brief), quantity.is_upper_bound, {}, {}};
  if (most != too_much) figure.at_most = most;
  return figure;
}

Cost constant_figures(const Usage& usage) {
  Cost cost;
  cost.weight_bytes = number_figure(usage.weights.bytes, usage.weights.unknown);
  cost.parameters = number_figure(usage.weights.elements, {});
  cost.copied_bytes = number_figure(usage.copied.bytes, usage.copied.unknown);
  return cost;
}

Quantity quantity_of(const Timeline& timeline, const PeakFormula& peak) {
  return {peak.bytes, timeline.is_upper_bound || peak.candidates.empty(), timeline.unknown};
}

}  // namespace

Costing::Costing(std::shared_ptr<const Study> study) : study_(std::move(study)) {
  if (study_->fails()) {
    const UnknownCause cause{{}, "the model does not run"};
    usage_.weights = stored_weights(study_->model());
    usage_.held.unknown = usage_.scratch.unknown = cause;
    usage_.macs.unknown = usage_.copied.unknown = cause;
    return;
  }
  const Study::Session session(*study_);
  const sym::FactScope scope;
  learn_all(study_->conditions());
  usage_ = measure_usage(*study_);
}

std::optional<UnknownCause> Costing::unknown_total(Basis basis) const {
  for (const auto* cause : {&usage_.held.unknown, &usage_.scratch.unknown, &usage_.weights.unknown,
                            &usage_.copied.unknown}) {
    if (*cause) return *cause;
  }
  return basis ? session_memory().unknown() : std::nullopt;
}

const session::Memory& Costing::session_memory() const {
  if (!session_memory_) {
    const Study::Session session(*study_);
    const sym::FactScope scope;
    learn_all(study_->conditions());
    session_memory_.emplace(*study_, usage_.weights);
  }
  return *session_memory_;
}

void Costing::add_session_figures(Cost& cost, const NumberOf& number_of, bool is_range) const {
  using session::Traffic;
  std::optional<UnknownCause> unknown = unknown_total();
  if (study_->options().runtime == Runtime::onnx) unknown = {{}, "the standard has no session"};
  if (!unknown && !cost.total_bytes.at_most) {
    unknown = {{}, is_range ? "it has no formula: give sizes for a number" : overflows};
  }
  if (!unknown) unknown = session_memory().unknown();
  const auto figure = [&](Traffic traffic) {
    return number_figure(unknown ? 0 : total(number_of, traffic), unknown,
                         is_range || cost.total_bytes.is_upper_bound);
  };
  cost.session_bytes_with_changing_sizes = figure(Traffic::changing);
  cost.session_bytes =
      is_range ? cost.session_bytes_with_changing_sizes : figure(Traffic::repeated);
  cost.session_bytes_without_pattern =
      figure(is_range ? Traffic::changing_without_pattern : Traffic::without_pattern);
}

std::int64_t Costing::total(const NumberOf& number_of, Basis basis, std::int64_t enough) const {
  if (basis) return session_memory().bytes(number_of, *basis, enough);
  const std::vector<std::int64_t> amounts = usage_.amounts.numbers(number_of);
  return capped_sum(
      capped_sum(usage_.weights.bytes, usage_.copied.bytes),
      capped_sum(usage_.held.peak(amounts).bytes, usage_.scratch.peak(amounts).bytes));
}

Cost Costing::cost(bool is_brief) const {
  const Study::Session session(*study_);
  const sym::FactScope scope;
  if (!study_->fails()) learn_all(study_->conditions());
  const auto greatest = [](Expr formula) {
    return formula.known() ? sym::bounds(formula).high : too_much;
  };
  const std::vector<std::int64_t> most = usage_.amounts.numbers(greatest);
  const auto formula_of = [&](const Timeline& timeline) {
    return timeline.unknown ? PeakFormula{} : peak_formula(timeline, usage_.amounts);
  };
  const PeakFormula peak = formula_of(usage_.held);
  const Quantity held = quantity_of(usage_.held, peak);
  const Quantity scratch = quantity_of(usage_.scratch, formula_of(usage_.scratch));
  const Quantity all{held.formula + scratch.formula + usage_.weights.bytes + usage_.copied.bytes,
                     held.is_upper_bound || scratch.is_upper_bound, unknown_total()};

  Cost cost = constant_figures(usage_);
  cost.macs = figure_of(usage_.macs, greatest(usage_.macs.formula), is_brief);
  cost.peak_bytes = figure_of(held, usage_.held.peak(most).bytes, is_brief);
  cost.scratch_bytes = figure_of(scratch, usage_.scratch.peak(most).bytes, is_brief);
  cost.total_bytes = figure_of(all, total(greatest), is_brief);
  const auto varies = [&](sym::SymbolId id) {
    return !sym::bounds(study_->symbol(id).expr).is_point();
  };
  add_session_figures(cost, greatest, std::ranges::any_of(symbols(), varies));
  for (const Candidate& one : peak.candidates) {
    cost.peaks.push_back({dim_of(one.bytes, is_brief), node_at(*study_, {one.node})});
  }
  return cost;
}

std::vector<sym::SymbolId> Costing::symbols() const {
  const Study::Session session(*study_);
  std::set<std::uint32_t> seen;
  std::set<sym::SymbolId> found;
  for (const Amount& amount : usage_.amounts.all()) {
    for (const Expr factor : amount.factors) {
      if (!factor.known() || factor.is_inline() || !seen.insert(factor.handle()).second) continue;
      for (const sym::SymbolId id : sym::symbols_in(factor)) found.insert(id);
    }
  }
  return {found.begin(), found.end()};
}

std::vector<sym::Cond> Costing::rules() const {
  std::vector<sym::Cond> rules = conds_of(study_->conditions());
  for (const Clause& caution : study_->cautions()) rules.push_back(caution.holds);
  for (const Clause& bound : exactness_bounds(*study_)) rules.push_back(bound.holds);
  const std::vector<sym::Cond>& assumed = study_->inference().assumptions;
  rules.insert(rules.end(), assumed.begin(), assumed.end());
  return rules;
}

std::vector<sym::Cond> Costing::everyday_rules() const {
  std::vector<sym::Cond> all = rules();
  for (const Clause& clause : everyday_clauses(*study_)) all.push_back(clause.holds);
  return all;
}

std::optional<Ranges> Costing::everyday_sizes() const {
  if (study_->inference().input_symbols.size() > most_searched_sizes) return std::nullopt;
  const std::optional<Ranges> sizes = example_sizes(everyday_rules());
  return sizes ? sizes : example_sizes(rules());
}

std::optional<Ranges> Costing::example_sizes(const std::vector<sym::Cond>& all_rules) const {
  const std::vector<infer::InputSymbol>& inputs = study_->inference().input_symbols;
  Ranges first;
  for (const std::int64_t wanted : {256, 64, 16}) {
    Ranges sizes;
    {
      const sym::FactScope scope;
      for (const sym::Cond rule : all_rules) {
        if (sym::node_of(rule).has_one_symbol()) sym::learn(rule);
      }
      for (const infer::InputSymbol& input : inputs) {
        const sym::SizeSet* allowed = sym::allowed_sizes(input.id);
        if (allowed == nullptr || allowed->empty()) return std::nullopt;
        const bool is_batch = leads_its_inputs(*study_, input);
        const auto size = allowed->at_or_below(is_batch ? 1 : wanted);
        sizes[input.id] = sym::Interval::exactly(size.value_or(allowed->hull().low));
      }
    }
    if (satisfied(all_rules, sizes)) return sizes;
    if (first.empty()) first = sizes;
    // One size is often the sum of two others, as a mask's length is.
    for (auto& [id, size] : sizes) {
      const sym::Interval single = size;
      if (single.low != wanted || !study_->symbol(id).range.contains(2 * wanted)) continue;
      size = sym::Interval::exactly(2 * wanted);
      if (satisfied(all_rules, sizes)) return sizes;
      size = single;
    }
  }
  for (const auto& [id, size] : repair(all_rules, first, Direction::either).value_or(Ranges{})) {
    first[id] = size;
  }
  return satisfied(all_rules, first) ? std::optional(first) : std::nullopt;
}

std::optional<Costing::Example> Costing::example(const Sizes& preferred) const {
  if (study_->fails() || study_->inference().input_symbols.size() > most_example_sizes) {
    return std::nullopt;
  }
  const Study::Session session(*study_);
  std::optional<Ranges> sizes = everyday_sizes();
  if (!sizes) return std::nullopt;
  Ranges wanted = *sizes;
  for (const auto& [name, size] : preferred) {
    wanted[study_->find_symbol(name)->id] = sym::Interval::exactly(size);
  }
  if (!preferred.empty() && satisfied(rules(), wanted)) sizes = wanted;
  return Example{free_sizes_text(*sizes), cost_at(*sizes)};
}

Cost Costing::cost_at(const Ranges& sizes) const {
  const auto number = evaluator_at(sizes);
  const std::vector<std::int64_t> amounts = usage_.amounts.numbers(number);
  const Timeline& held = usage_.held;
  const Timeline& scratch = usage_.scratch;
  const Timeline::Peak peak = held.peak(amounts);

  Cost cost = constant_figures(usage_);
  const Quantity& macs = usage_.macs;
  cost.macs = number_figure(number(macs.formula), macs.unknown, macs.is_upper_bound);
  cost.peak_bytes = number_figure(peak.bytes, held.unknown, held.is_upper_bound);
  cost.peaks.push_back({cost.peak_bytes.amount, node_at(*study_, {peak.node})});
  cost.scratch_bytes =
      number_figure(scratch.peak(amounts).bytes, scratch.unknown, scratch.is_upper_bound);
  cost.total_bytes =
      number_figure(total(number), unknown_total(), held.is_upper_bound || scratch.is_upper_bound);
  add_session_figures(cost, number, false);
  return cost;
}

std::string Costing::free_sizes_text(Ranges sizes) const {
  std::erase_if(sizes, [&](const auto& one) { return study_->symbol(one.first).range.is_point(); });
  return sizes_text(*study_, sizes);
}

NumberOf evaluator_at(const Ranges& sizes) {
  auto at_sizes = sym::substituter([&sizes](sym::SymbolId id) -> std::optional<Expr> {
    const auto found = sizes.find(id);
    if (found == sizes.end()) return std::nullopt;
    return found->second.low;
  });
  return [at_sizes = std::move(at_sizes)](Expr formula) {
    return at_sizes(formula).value().value_or(too_much);
  };
}

std::string bytes_text(std::int64_t bytes, bool rounds_up) {
  constexpr std::array units{"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  constexpr std::int64_t step = 1024;
  if (bytes < step) return fmt::format("{} byte{}", bytes, bytes == 1 ? "" : "s");
  std::size_t unit = 0;
  double count = static_cast<double>(bytes) / step;
  for (; count >= step; count /= step) ++unit;
  const double tenths = rounds_up ? std::ceil(count * 10) : std::round(count * 10);
  return fmt::format("{:g} {}", tenths / 10, units[unit]);
}

}  // namespace dimwise::analysis
