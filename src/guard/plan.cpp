#include "guard/plan.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "conditions/element_limits.hpp"
#include "conditions/listing.hpp"
#include "guard/adviser.hpp"
#include "symbolic/compile.hpp"
#include "symbolic/real.hpp"
#include "symbolic/text.hpp"

namespace dimwise::analysis {
namespace {

using Axis = GuardPlan::Axis;
using sym::Expr;

std::uint32_t count_of(const auto& items) { return static_cast<std::uint32_t>(items.size()); }

/// Says whether the names are distinct. The tensors must not move afterwards.
bool index_names(GuardPlan& plan) {
  bool are_distinct = true;
  for (std::uint32_t i = 0; i < plan.tensors.size(); ++i) {
    auto& index = i < plan.input_count ? plan.input_index : plan.output_index;
    are_distinct &= index.emplace(plan.tensors[i].name, i).second;
  }
  return are_distinct;
}

void finish(GuardPlan& plan) {
  for (const GuardPlan::Size& size : plan.sizes) {
    plan.initial_sizes.push_back(size.fixed.value_or(GuardPlan::unbound));
  }
}

class StudyPlanner {
 public:
  StudyPlanner(const Study& study, GuardPlan& plan) : study_(study), session_(study), plan_(plan) {}

  void run() {
    for (const infer::InputSymbol& input : study_.inference().input_symbols) add_input_size(input);
    plan_.input_size_count = count_of(plan_.sizes);
    for (const Listed& input : list_inputs(study_)) add_tensor(input, TensorRole::input);
    plan_.input_count = count_of(plan_.tensors);
    for (const Listed& output : list_outputs(study_)) add_tensor(output, TensorRole::output);
    index_names(plan_);
    for (const GuardPlan::Contents& one : plan_.contents) plan_.tensors[one.tensor].is_read = true;
    for (const Expr size : derived_) plan_.derived.push_back(formula(size, sym::to_string(size)));

    for (const Clause& bound : exactness_bounds(study_)) add_claim(plan_.exactness, bound, "");
    for (const sym::Cond assumed : study_.inference().assumptions) {
      add_claim(plan_.conditions, {assumed}, "it was assumed");
    }
    for (const Clause& clause : study_.conditions()) add_condition(clause);
    if (plan_.refuses_cautions) add_cautions();
    plan_.all_claims = compile(claims_);
    for (const infer::ElementDemand& demand : element_limits(study_)) add_limit(demand);
    for (const infer::Flag& flag : study_.inference().flags) {
      plan_.flags.push_back(read_input(flag.input));
    }
    // Which elements are indices may depend on the case.
    for (const graph::ValueId input : study_.inference().limited_by_case) read_input(input);
  }

 private:
  void add_input_size(const infer::InputSymbol& input) {
    const sym::Symbol& symbol = study_.symbol(input.id);
    symbols_.push_back({input.id, {}});
    const bool is_assumed = !study_.is_given(input) && !symbol.range.is_point();
    plan_.sizes.push_back({symbol.name, symbol.range.low, symbol.range.high, is_assumed});
    if (symbol.range.is_point()) plan_.sizes.back().fixed = symbol.range.low;
  }

  std::uint32_t index_of(sym::SymbolId id) {
    const auto found = std::ranges::find(symbols_, id, &sym::ProgramSymbol::id);
    if (found != symbols_.end()) return static_cast<std::uint32_t>(found - symbols_.begin());
    const sym::Symbol& symbol = study_.symbol(id);
    symbols_.push_back({id, {}});
    plan_.sizes.push_back({symbol.name, 0, symbol.range.high});
    return count_of(symbols_) - 1;
  }

  Axis axis_of(Expr size) {
    if (!size.known()) return {};
    if (const auto number = size.value()) return {Axis::Kind::fixed, 0, *number};
    const sym::Node node = sym::node_of(size);
    if (node.kind == sym::Kind::symbol) return {Axis::Kind::named, index_of(node.only_symbol)};
    for (const sym::SymbolId id : sym::symbols_in(size)) index_of(id);
    auto found = std::ranges::find_if(derived_, [size](Expr other) { return other.is(size); });
    if (found == derived_.end()) found = derived_.insert(found, size);
    return {Axis::Kind::derived, static_cast<std::uint32_t>(found - derived_.begin())};
  }

  void add_tensor(const Listed& listed, TensorRole role) {
    const infer::Value& value = *listed.value;
    GuardPlan::Tensor tensor{name_of(study_, listed)};
    const bool is_tensor = value.kind == graph::TypeKind::tensor;
    // A shape that the file merely claims may be stale, and must not refuse a good run.
    tensor.has_rank = is_tensor && value.has_rank && !value.is_declared;
    tensor.is_optional = value.kind == graph::TypeKind::optional;
    if (is_tensor) tensor.dtype = value.dtype;
    if (tensor.has_rank) {
      for (const Expr size : value.shape) tensor.axes.push_back(axis_of(size));
    }
    const graph::TensorId fallback = study_.model().values[listed.id].initializer;
    if (role == TensorRole::input && fallback != graph::none) {
      tensor.is_optional = true;
      tensor.default_shape = study_.model().tensors[fallback].dims;
    }
    if (role == TensorRole::input && value.constant == graph::none) add_contents(value);
    plan_.tensors.push_back(std::move(tensor));
  }

  void add_contents(const infer::Value& input) {
    GuardPlan::Contents contents{count_of(plan_.tensors)};
    const bool is_real = input.dtype == DType::float32 || input.dtype == DType::float64;
    if (input.elements.empty() || (is_floating(input.dtype) && !is_real)) return;
    for (const Expr element : input.elements) {
      if (!is_real) {
        contents.integers.push_back(formula(element, sym::to_string(element)));
      } else if (const auto real = sym::real_value(element)) {
        contents.reals.push_back(*real);
      } else {
        return;
      }
    }
    plan_.contents.push_back(std::move(contents));
  }

  std::uint32_t read_input(graph::ValueId input) {
    const std::uint32_t index = plan_.input_index.at(study_.model().values[input].name);
    plan_.tensors[index].is_read = true;
    return index;
  }

  void add_limit(const infer::ElementDemand& demand) {
    const auto if_known = [this](Expr expr) {
      return expr.known() ? std::optional(formula(expr, {})) : std::nullopt;
    };
    plan_.limits.push_back(
        {read_input(demand.part.input), demand.part.axis, demand.is_divisor,
         if_known(demand.when.is_true() ? Expr::unknown() : sym::as_operand(demand.when)),
         if_known(demand.least), if_known(demand.most), if_known(demand.part.first),
         if_known(demand.part.count), sentence(node_at(study_, demand.place), "")});
  }

  void add_cautions() {
    std::vector<Clause> cautions = study_.cautions();
    for (const std::uint32_t unmet : study_.unmet_cautions()) {
      cautions.push_back({study_.inference().demands[unmet].holds, unmet});
    }
    for (const Clause& clause : cautions) {
      add_claim(plan_.conditions, clause, reason_for(clause));
      plan_.conditions.back().is_caution = true;
    }
  }

  [[nodiscard]] std::string reason_for(const Clause& clause) const {
    const infer::Demand& demand = study_.inference().demands[clause.source];
    return sentence(node_at(study_, demand.place), demand.why);
  }

  [[nodiscard]] ShapeProgram compile(std::span<const Expr> formulas) const {
    return sym::compile(*study_.inference().algebra, formulas, symbols_);
  }

  GuardPlan::Formula formula(Expr expr, std::string text) {
    GuardPlan::Formula result{std::move(text), {}, compile({&expr, 1})};
    for (const sym::SymbolId id : sym::symbols_in(expr)) result.sizes.push_back(index_of(id));
    return result;
  }

  void add_claim(std::vector<GuardPlan::Formula>& list, const Clause& clause, std::string reason) {
    claims_.push_back(sym::as_operand(clause.holds));
    list.emplace_back(formula(claims_.back(), text_of(clause))).reason = std::move(reason);
  }

  void add_condition(const Clause& clause) {
    std::string reason = reason_for(clause);
    const sym::Node node = sym::node_of(clause.holds);
    if (node.has_one_symbol()) {
      GuardPlan::Size& size = plan_.sizes[index_of(node.only_symbol)];
      const auto sizes = sym::SizeSet({size.min, size.max}).where(clause.holds);
      const bool is_maximum =
          sizes && !sizes->empty() && sizes->hull().has_high() && sizes->hull().high > size.min &&
          sym::SizeSet({size.min, sizes->hull().high}).all_satisfy(clause.holds);
      if (is_maximum) {
        size.max = sizes->hull().high;
        size.max_reason = std::move(reason);
        return;
      }
    }
    add_claim(plan_.conditions, clause, std::move(reason));
  }

  const Study& study_;
  Study::Session session_;
  GuardPlan& plan_;
  std::vector<sym::ProgramSymbol> symbols_;
  std::vector<Expr> derived_;
  std::vector<Expr> claims_;
};

std::string failure_text(const Study& study) {
  if (const infer::Finding* error = study.first_error()) {
    return sentence(node_at(study, {error->problem.node, error->call}), error->problem.message);
  }
  const infer::Demand& demand = study.inference().demands[*study.dead_end()];
  return sentence(node_at(study, demand.place), demand.why);
}

[[noreturn]] void refuse_descriptor(const std::string& why) {
  throw Error("invalid-descriptor", why);
}

Axis axis_of(const AxisSpec& spec, const std::string& tensor, GuardPlan& plan) {
  if (spec.size.value_or(0) < 0 || spec.max.value_or(0) < 0) {
    refuse_descriptor(fmt::format("'{}' has an axis with a negative size or maximum", tensor));
  }
  if (spec.size) return {Axis::Kind::fixed, 0, *spec.size};
  if (spec.name.empty() && !spec.max) return {};
  auto size = spec.name.empty() ? plan.sizes.end()
                                : std::ranges::find(plan.sizes, spec.name, &GuardPlan::Size::name);
  if (size == plan.sizes.end()) size = plan.sizes.insert(size, {spec.name});
  size->max = std::min(size->max, spec.max.value_or(size->max));
  return {Axis::Kind::named, static_cast<std::uint32_t>(size - plan.sizes.begin())};
}

void add_tensors(const std::vector<TensorSpec>& specs, GuardPlan& plan) {
  for (const TensorSpec& spec : specs) {
    GuardPlan::Tensor tensor{spec.name, spec.dtype, true, spec.is_optional};
    for (const AxisSpec& axis : spec.axes) tensor.axes.push_back(axis_of(axis, spec.name, plan));
    plan.tensors.push_back(std::move(tensor));
  }
}

void add_conditions(const std::vector<std::string>& conditions, GuardPlan& plan) {
  std::vector<SymbolSource> symbols;
  for (const GuardPlan::Size& size : std::span(plan.sizes).first(plan.input_size_count)) {
    // A space keeps a nameless size apart from every name that a formula can hold.
    symbols.push_back({size.name.empty() ? fmt::format(" {}", symbols.size()) : size.name, {}});
  }
  for (const std::string& text : conditions) {
    GuardPlan::Formula formula{text, {}, ShapeProgram::compile({text}, symbols).value()};
    const ShapeProgram alone = ShapeProgram::compile({text}, {}).value();
    for (const SymbolSource& mentioned : alone.symbols()) {
      const auto size = std::ranges::find(symbols, mentioned.name, &SymbolSource::name);
      if (size == symbols.end()) {
        refuse_descriptor(fmt::format("the condition '{}' mentions {}, which is no input's axis",
                                      text, mentioned.name));
      }
      formula.sizes.push_back(static_cast<std::uint32_t>(size - symbols.begin()));
    }
    plan.conditions.push_back(std::move(formula));
  }
  plan.all_claims = ShapeProgram::compile(conditions, symbols).value();
}

}  // namespace

std::shared_ptr<GuardPlan> plan_guard(std::shared_ptr<const Study> study, bool refuses_cautions) {
  auto plan = std::make_shared<GuardPlan>();
  plan->refuses_cautions = refuses_cautions;
  if (study->fails()) {
    plan->refusal = failure_text(*study);
  } else {
    StudyPlanner(*study, *plan).run();
    finish(*plan);
    plan->adviser = std::make_shared<const Adviser>(study);
    plan->study = std::move(study);
  }
  return plan;
}

std::shared_ptr<const GuardPlan> plan_guard(const std::vector<TensorSpec>& inputs,
                                            const std::vector<TensorSpec>& outputs,
                                            const std::vector<std::string>& conditions) {
  auto plan = std::make_shared<GuardPlan>();
  add_tensors(inputs, *plan);
  plan->input_count = count_of(plan->tensors);
  plan->input_size_count = count_of(plan->sizes);
  add_tensors(outputs, *plan);
  if (!index_names(*plan)) refuse_descriptor("two inputs or two outputs have the same name");
  add_conditions(conditions, *plan);
  finish(*plan);
  return plan;
}

std::optional<std::int64_t> GuardPlan::Formula::at(std::span<const std::int64_t> values) const {
  std::int64_t result = 0;
  if (std::ranges::any_of(sizes, [&](std::uint32_t i) { return values[i] == unbound; }) ||
      !program.evaluate_at(values, std::span(&result, 1))) {
    return std::nullopt;
  }
  return result;
}

}  // namespace dimwise::analysis
