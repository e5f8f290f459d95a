// Loop: how often it runs, and what it carries and stacks.
#include <algorithm>

#include "infer/branches.hpp"
#include "infer/formulas.hpp"
#include "infer/join.hpp"
#include "infer/rules/control/carried.hpp"
#include "infer/rules/control/control.hpp"

namespace dimwise::infer {
namespace {

constexpr int first_carried_input = 2;
constexpr int most_guesses = 8;
constexpr std::int64_t most_unrolled_passes = 32;

Value scalar_like(Site& site, graph::ValueId formal, DType dtype, Expr element) {
  // ONNX Runtime gives the counter and the condition the rank that the body declares, 0 or 1.
  const bool is_vector = site.driver().declared_type_of(formal).shape.rank() == 1;
  Value value = Value::tensor(dtype, is_vector ? Shape{1} : Shape{});
  value.set_elements({element});
  return value;
}

Cond condition_in(const Value& flag) {
  return flag.elements.size() == 1 ? sym::simplify(flag.elements[0] != 0) : Cond::unknown();
}

class LoopRule {
 public:
  explicit LoopRule(Site& site)
      : site_(site),
        driver_(site.driver()),
        carried_count_(std::max(site.input_count() - first_carried_input, 0)),
        body_(
            body_of(site, "body", first_carried_input + carried_count_, 1 + site.output_count())) {
    if (site.output_count() < carried_count_) site.fail("needs an output for each carried value");
    const Expr given = site.has_input(0) ? site.scalar(0) : Expr(detail::int64_max);
    // Exporters write a while loop with the largest trip count there is.
    is_limited_ = given.value().value_or(0) < detail::int64_max / 2;
    limit_ = is_limited_ ? given : Expr::unknown();
    most_passes_ = limit_;
    enters_ = given >= 1 && (site.has_input(1) ? site.scalar(1) != 0 : Cond(true));
    for (int i = 0; i < carried_count_; ++i)
      carried_.emplace_back(site, site.input(first_carried_input + i));
  }

  void run() {
    const Ledger::Mark start = driver_.ledger().mark();
    Outcome outcome = find_invariant();
    if (outcome.can_succeed() && may_wrap_around()) outcome = bound_counter(start);
    const bool is_short = limit_.value().value_or(detail::int64_max) <= most_unrolled_passes;
    if (is_short && sym::proves(enters_) && !std::ranges::all_of(carried_, &Carried::is_exact)) {
      start_over(start);
      if (unroll()) return;
      start_over(start);
      outcome = find_invariant();
    }
    if (!outcome.can_succeed()) {
      adopt_for_each(site_, outcome, counter_, 0, first_local_);
      for (int i = 0; i < site_.output_count(); ++i) {
        site_.output(i) =
            i < carried_count_ ? site_.input(first_carried_input + i) : empty_stack(i, {});
      }
      return;
    }
    const Expr passes = count_passes();
    driver_.visit(outcome.visit).passes = passes;
    adopt_for_each(site_, outcome, counter_, passes, first_local_);
    for (int i = 0; i < site_.output_count(); ++i) {
      site_.output(i) =
          i < carried_count_ ? carried_[i].at(passes) : stacked(i, outcome.values[1 + i], passes);
    }
  }

 private:
  // A node that ends early on the next run would leave the old values in its own bodies.
  void start_over(const Ledger::Mark& start) {
    driver_.ledger().discard(start);
    driver_.forget_body(body_);
  }

  // Every guess is true of the first pass, so a body that fails under one does fail.
  Outcome find_invariant() {
    for (int guess = 1;; ++guess) {
      const Ledger::Mark start = driver_.ledger().mark();
      first_local_ = start.symbols;
      bool is_confirmed = true;
      Outcome outcome =
          driver_.attempt_body(body_, enters_, [&] { return run_pass(is_confirmed); });
      if (is_confirmed || !outcome.can_succeed()) return outcome;
      start_over(start);
      if (guess == most_guesses) std::ranges::for_each(carried_, &Carried::abandon);
    }
  }

  // A narrow integer that grows on each pass follows no formula unless the passes are bounded.
  [[nodiscard]] bool may_wrap_around() const {
    if (std::ranges::all_of(carried_, &Carried::is_exact) || passes_by_condition().known())
      return false;
    for (int i = 0; i < carried_count_; ++i) {
      const Value& value = site_.input(first_carried_input + i);
      if (value.dtype == DType::int32 && value.has_rank && value.shape.count().is(1)) return true;
    }
    return false;
  }

  // If the body stops within some number of passes, given that it has not gone past that number,
  // then by induction it never does. A larger step needs a smaller number.
  Outcome bound_counter(const Ledger::Mark& start) {
    const auto attempt_within = [&](Expr most_passes) {
      start_over(start);
      most_passes_ = most_passes;
      for (int i = 0; i < carried_count_; ++i) {
        carried_[i] = Carried(site_, site_.input(first_carried_input + i));
      }
      return find_invariant();
    };
    for (const std::int64_t most : {(1U << 31U) - 1, 1U << 30U, 1U << 20U}) {
      Outcome outcome = attempt_within(most);
      const Expr passes = outcome.can_succeed() ? passes_by_condition() : Expr::unknown();
      if (passes.known() && sym::Context::active().assume_magnitude(passes, most)) return outcome;
    }
    return attempt_within(limit_);
  }

  // Runs the body once for each pass. False if it is not certain how many there are.
  bool unroll() {
    const Outcome outcome = driver_.attempt(true, [&] { return run_all_passes(); });
    if (!outcome.mismatch && outcome.values.empty()) return false;
    adopt_demands(site_, outcome);
    for (int i = 0; i < site_.output_count(); ++i) site_.output(i) = outcome.values[i];
    return true;
  }

  std::vector<Value> run_all_passes() {
    std::vector<Value> outputs(site_.output_count());
    for (int i = 0; i < carried_count_; ++i) outputs[i] = site_.input(first_carried_input + i);
    for (std::int64_t pass = 0; pass < *limit_.value(); ++pass) {
      std::vector<Value> inputs = control_inputs(pass);
      inputs.insert(inputs.end(), outputs.begin(), outputs.begin() + carried_count_);
      const std::vector<Value> made = driver_.run_pass(body_, inputs);
      std::copy_n(made.begin() + 1, carried_count_, outputs.begin());
      for (int i = carried_count_; i < site_.output_count(); ++i) {
        if (!stack_onto(outputs[i], made[1 + i], pass)) return {};
      }
      const sym::Truth goes_on = sym::decide(condition_in(made[0]));
      if (goes_on == sym::Truth::unknown && pass + 1 < *limit_.value()) return {};
      if (goes_on == sym::Truth::no) break;
    }
    return outputs;
  }

  static bool stack_onto(Value& stack, const Value& made, std::int64_t pass) {
    if (!made.has_rank) return false;
    if (pass > 0 && !made.shape.is(stack.shape.slice(1, stack.shape.rank()))) return false;
    stack = Value::tensor(made.dtype, made.shape);
    stack.shape.insert(stack.shape.begin(), pass + 1);
    return true;
  }

  std::vector<Value> control_inputs(Expr pass) {
    const std::vector<graph::ValueId>& formals = site_.model().graphs[body_].inputs;
    return {scalar_like(site_, formals[0], DType::int64, pass),
            scalar_like(site_, formals[1], DType::boolean, 1)};
  }

  std::vector<Value> run_pass(bool& is_confirmed) {
    counter_ = add_counter(site_, "step", most_passes_);
    std::vector<Value> inputs = control_inputs(counter_);
    for (Carried& carried : carried_) inputs.push_back(carried.at(counter_));
    std::vector<Value> made = driver_.run_body(body_, inputs);
    for (int i = 0; i < carried_count_; ++i) {
      is_confirmed &= carried_[i].confirm(made[1 + i], counter_, first_local_);
    }
    goes_on_ = condition_in(made[0]);
    return made;
  }

  // The passes until the body's own condition fails, if that is a formula.
  [[nodiscard]] Expr passes_by_condition() const {
    if (!goes_on_.known() || mentions_newer(sym::as_operand(goes_on_), first_local_ + 1)) {
      return Expr::unknown();
    }
    if (!mentions(sym::as_operand(goes_on_), counter_)) return sym::select(goes_on_, limit_, 1);
    const sym::Node node = sym::node_of(goes_on_);
    if (node.kind != sym::Kind::non_negative) return Expr::unknown();
    const Expr slope = slope_in(node.operands()[0], counter_);
    if (!sym::proves(slope < 0)) return Expr::unknown();
    const Expr slack = with_symbol(node.operands()[0], counter_, 0);
    const Expr passes = sym::max(sym::floor_div(slack, -slope) + 2, 1);
    return is_limited_ ? sym::min(passes, limit_) : passes;
  }

  Expr count_passes() {
    const Expr passes = sym::select(enters_, passes_by_condition(), 0);
    if (passes.known() && (!mentions_data(passes) || passes.is(limit_))) return passes;
    const bool is_sure = !mentions_data(sym::as_operand(enters_)) && enters_.known();
    const Expr fewest = is_sure ? sym::indicator(enters_) : Expr(0);
    return site_.data_size("passes", fewest, sym::max(limit_, 0));
  }

  // With no pass to look at, ONNX Runtime takes the sizes that it inferred on loading, and 0 for
  // the others. If the body declares no shape, even the rank is a matter of that inference.
  Value empty_stack(int output, const Value& made) {
    const Value declared =
        driver_.declared_type_of(site_.model().graphs[body_].outputs[1 + output]);
    const DType dtype = made.dtype != DType::unknown ? made.dtype : declared.dtype;
    if (!declared.has_rank && !(made.has_rank && made.shape.empty())) {
      Value unranked = Value::unranked(dtype);
      unranked.gap = driver_.ledger().add_gap(
          driver_.place_of(site_.id()),
          "may make no pass, and its body declares no shape for what it stacks");
      return unranked;
    }
    Shape shape{0};
    for (int axis = 0; axis < declared.shape.rank(); ++axis) {
      const Expr size = axis < made.shape.rank() ? made.shape[axis] : Expr::unknown();
      const Expr most = mentions_newer(size, first_local_) ? Expr::unknown() : size;
      shape.push_back(is_declared(output, axis)
                          ? declared.shape[axis]
                          : site_.data_size("unstacked", 0, sym::max(most, 0)));
    }
    return Value::tensor(dtype, std::move(shape));
  }

  [[nodiscard]] bool is_declared(int output, int axis) const {
    const graph::Model& model = site_.model();
    const graph::TypeId type = model.values[model.graphs[body_].outputs[1 + output]].declared;
    return graph::Model::view(model.dims, model.types[type].dims)[axis].size >= 0;
  }

  Value stacked(int output, const Value& made, Expr passes) {
    Value full = Value::unranked(made.dtype);
    full.gap = made.gap;
    if (made.has_rank) {
      Shape shape{passes};
      for (const Expr size : made.shape)
        shape.push_back(size_on_every_pass(site_, size, counter_, first_local_));
      full = Value::tensor(made.dtype, std::move(shape));
    }
    const Cond has_passes = passes >= 1;
    if (sym::proves(has_passes) || !site_.has(quirk::sizes_stacks_on_loading)) return full;
    Value empty = empty_stack(output, made);
    if (empty.has_rank) empty.shape[0] = passes;
    const std::vector<Alternative> cases{
        {has_passes, std::make_shared<const Value>(std::move(full))},
        {!has_passes, std::make_shared<const Value>(std::move(empty))}};
    return join(site_, cases, driver_.ledger().mark().symbols);
  }

  Site& site_;
  Driver& driver_;
  int carried_count_;
  graph::GraphId body_;
  bool is_limited_ = false;
  Expr limit_;
  /// The limit, or a guess that is lower.
  Expr most_passes_;
  Cond enters_;
  std::vector<Carried> carried_;

  // Of the latest pass.
  sym::SymbolId first_local_ = 0;
  Expr counter_;
  Cond goes_on_;
};

}  // namespace

void add_loop_rules(OperatorTable& table) {
  table.add(
      domain::onnx, "Loop", [](Site& site) { LoopRule(site).run(); }, no_products,
      has_half_kernel | sizes_from(0, 1));
}

}  // namespace dimwise::infer
