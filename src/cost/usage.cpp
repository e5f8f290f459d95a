#include "cost/usage.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "conditions/describer.hpp"
#include "conditions/listing.hpp"
#include "dimwise/core/compiler.hpp"
#include "infer/operators.hpp"

namespace dimwise::analysis {
namespace {

using graph::GraphId;
using graph::NodeId;
using graph::none;
using graph::ValueId;
using sym::Expr;
using Action = Timeline::Action;

/// Multiply-accumulates, as how often each amount occurs.
class Tally {
 public:
  void add(AmountId id) {
    const auto [entry, is_new] = places_.try_emplace(id, counts_.size());
    if (is_new) counts_.emplace_back(id, 0);
    ++counts_[entry->second].second;
  }

  [[nodiscard]] Expr sum(const Amounts& amounts) const {
    std::vector<sym::Term> terms;
    terms.reserve(counts_.size());
    for (const auto& [id, count] : counts_) terms.push_back({amounts[id].formula, count});
    return tidy_sum(terms);
  }

 private:
  std::vector<std::pair<AmountId, std::int64_t>> counts_;
  std::unordered_map<AmountId, std::size_t> places_;
};

class UsageWalk {
 public:
  explicit UsageWalk(const Study& study)
      : study_(study),
        model_(study.model()),
        traversal_(model_, &study.inference()),
        states_(model_.values.size(), idle),
        is_copied_(model_.tensors.size()) {
    for (const graph::Operator& op : model_.operators) records_.push_back(infer::record_of(op));
  }

  Usage run() && {
    usage_.weights = stored_weights(model_);
    usage_.held.events.reserve(3 * model_.nodes.size());
    usage_.macs.formula = walk_graph(traversal_.main_scope());
    return std::move(usage_);
  }

 private:
  /// The state of a value that is not held. Any other state is the amount that is.
  static constexpr AmountId idle = none;
  static constexpr std::size_t prefetch_distance = 24;

  Timeline& timeline() { return scope_->frame == nullptr ? usage_.held : usage_.scratch; }
  [[nodiscard]] NodeRef name(NodeId node) const { return node_at(study_, scope_->place_of(node)); }
  [[nodiscard]] infer::InferredNode inferred(NodeId node) const {
    return {traversal_, *scope_, node};
  }

  [[nodiscard]] const infer::Value& value(ValueId id) const { return traversal_.value(id); }
  [[nodiscard]] bool has(NodeId node, infer::Traits wanted) const {
    const infer::OperatorRecord* const record = records_[model_.nodes[node].op];
    return record != nullptr && record->traits.has_any(wanted);
  }

  [[nodiscard]] bool is_weight(ValueId id) const {
    const graph::Value& one = model_.values[id];
    return one.producer == none ? one.initializer != none
                                : has(one.producer, infer::holds_constant);
  }

  [[nodiscard]] UnknownCause cause_of(ValueId id) const {
    const infer::Value& known = value(id);
    const graph::Value& stated = model_.values[id];
    if (known.gap != none && !known.is_fully_known()) {
      const infer::Gap& gap = study_.inference().gaps[known.gap];
      return {node_at(study_, gap.place), gap.reason};
    }
    std::string_view why = "whose size has no bound that is known";
    if (contents_of(known).dtype == DType::string) why = "whose strings may have any length";
    if (known.is_declared) why = "whose shape is only what the file claims";
    if (known.shape.constants() && known.has_rank && !known.is_declared &&
        dtype_bits(known.dtype) != 0) {
      why = "whose size does not fit 64 bits";
    }
    const std::string advice = advice_on_bounds(known.shape);
    const std::string_view verb = stated.producer == none ? "the model takes" : "yields";
    return {name(stated.producer), fmt::format("{} {}, {}{}", verb, stated.name, why, advice)};
  }

  [[nodiscard]] std::string advice_on_bounds(const infer::Shape& shape) const {
    for (const Expr size : shape) {
      for (const sym::SymbolId id :
           size.known() ? sym::symbols_in(size) : std::vector<sym::SymbolId>{}) {
        const sym::Symbol& symbol = study_.symbol(id);
        if (symbol.origin != sym::Origin::data || symbol.high.known()) continue;
        return fmt::format(": give {} a range with {}", symbol.name, study_.options().names.dims);
      }
    }
    return "";
  }

  /// A value of the same size. The pieces of a tensor may differ, but add up to it.
  [[nodiscard]] const infer::Value& measured(ValueId id) const {
    const infer::Value& known = value(id);
    const NodeId producer = model_.values[id].producer;
    if (known.kind != graph::TypeKind::sequence || producer == none) return known;
    return has(producer, infer::keeps_byte_count) ? inferred(producer).input(0) : known;
  }

  // Unless it is inlined, g++ drops a call that does nothing but prefetch.
  DIMWISE_INLINE void prefetch(NodeId id) const {
    for (const ValueId output : model_.outputs_of(model_.nodes[id])) {
      if (output == none) continue;
      detail::prefetch(&study_.inference().values[output]);
      detail::prefetch(&study_.inference().values[output].elements);
      detail::prefetch(&model_.values[output]);
    }
  }

  void take(ValueId id) {
    if (id == none || states_[id] != idle) return;
    states_[id] = Amounts::nothing;
    if (is_weight(id)) return;
    const AmountId amount = usage_.amounts.of(measured(id), open_bodies_ > 0);
    if (usage_.amounts[amount].formula.known()) {
      timeline().is_upper_bound |= usage_.amounts[amount].is_upper_bound;
      timeline().events.push_back({Action::take, amount});
      states_[id] = amount;
    } else {
      unsized_[id] = true;
    }
  }

  void drop(ValueId id) {
    if (id == none) return;
    const AmountId amount = std::exchange(states_[id], idle);
    if (amount != idle && amount != Amounts::nothing) {
      timeline().events.push_back({Action::drop, amount});
    } else if (unsized_[id]) {
      // The walk is backward, so the cause that stays is the first in the file.
      timeline().unknown = cause_of(id);
      unsized_[id] = false;
    }
  }

  /// Gives the graph's multiply-accumulates.
  Expr walk_graph(const infer::Scope& scope) {
    const infer::Scope* const outer = std::exchange(scope_, &scope);
    const graph::Graph& one = model_.graphs[scope.graph];
    Tally tally;
    for (const ValueId output : one.outputs) take(output);
    for (std::size_t i = one.nodes.size(); i-- > 0;) {
      if (i >= prefetch_distance) prefetch(one.nodes[i - prefetch_distance]);
      walk_node(one.nodes[i], tally);
    }
    for (const ValueId input : one.inputs) take(input);
    timeline().events.push_back({Action::run, one.owner});
    for (const ValueId input : one.inputs) drop(input);
    scope_ = outer;
    return tally.sum(usage_.amounts);
  }

  void walk_node(NodeId id, Tally& tally) {
    if (has(id, infer::holds_constant)) return;
    const graph::Node& node = model_.nodes[id];
    const infer::OperatorRecord* const record = records_[node.op];
    const bool has_bodies = model_.graphs.size() > 1 && !traversal_.bodies(*scope_, id).empty();
    for (const ValueId output : model_.outputs_of(node)) take(output);
    for (const ValueId input : model_.inputs_of(node)) take(input);
    if (has_bodies) take_captures(id, node.graph);
    timeline().events.push_back({Action::run, id});
    const auto stated = scope_->visit->stated_macs.find(id);
    if (has_bodies) {
      count(id, {walk_bodies(id)}, tally);
    } else if (stated != scope_->visit->stated_macs.end()) {
      count(id, {sym::simplify(stated->second)}, tally);
    } else if (record == nullptr) {
      count(id, {walk_call(id)}, tally);
    } else if (record->cost.count != nullptr) {
      add_cost(inferred(id), record->cost, tally);
    }
    for (const ValueId output : model_.outputs_of(node)) drop(output);
  }

  void count(NodeId id, const infer::Shape& product, Tally& tally) {
    const AmountId amount = usage_.amounts.of(product, 8, open_bodies_ > 0);
    usage_.macs.is_upper_bound |= usage_.amounts[amount].is_upper_bound;
    if (usage_.amounts[amount].formula.known()) {
      tally.add(amount);
      if (model_.nodes[id].graph == graph::main_graph) usage_.node_macs.push_back({id, amount});
    } else {
      usage_.macs.unknown = {name(id), "multiplies sizes that have no bound that is known"};
    }
  }

  void add_cost(const infer::InferredNode& node, const infer::OperatorCost& cost, Tally& tally) {
    const infer::Products products = cost.count(node);
    if (products.terms.empty())
      usage_.macs.unknown = {name(node.id), "has no count of its arithmetic"};
    usage_.macs.is_upper_bound |= products.is_upper_bound;
    for (const infer::Shape& product : products.terms) count(node.id, product, tally);
    if (products.scratch) add_scratch(node.id, *products.scratch, node.input(0).dtype);
    for (std::size_t i = 0; i < node.node().inputs.count; ++i) {
      const infer::Value& weight = node.input(i);
      if (!cost.packed.has(i) || weight.constant == none || is_copied_[weight.constant]) continue;
      is_copied_[weight.constant] = true;
      usage_.copied.add(node.node().name, weight.dtype, weight.shape.count().value());
    }
  }

  void add_scratch(NodeId id, const infer::Shape& shape, DType dtype) {
    const AmountId amount = usage_.amounts.of(shape, dtype_bits(dtype), open_bodies_ > 0);
    Timeline& scratch = usage_.scratch;
    if (!usage_.amounts[amount].formula.known() || dtype_bits(dtype) == 0) {
      scratch.unknown = {name(id), "needs scratch space that has no bound that is known"};
      return;
    }
    scratch.is_upper_bound |= usage_.amounts[amount].is_upper_bound;
    scratch.events.insert(scratch.events.end(),
                          {{Action::take, amount}, {Action::run, id}, {Action::drop, amount}});
  }

  Expr walk_call(NodeId id) {
    Expr macs = 0;
    bool is_followed = false;
    const auto walk_function = [&](const infer::Scope& body) {
      is_followed = body.visit != nullptr;
      if (!is_followed) return;
      if (!body.has_values) {
        usage_.scratch.unknown =
            usage_.macs.unknown = {name(id), "calls a function whose values were not kept"};
        return;
      }
      // The caller already holds what goes in and what comes out.
      for (const ValueId input : model_.graphs[body.graph].inputs)
        states_[input] = Amounts::nothing;
      const auto actual = model_.outputs_of(model_.nodes[id]);
      const std::vector<ValueId>& formal = model_.graphs[body.graph].outputs;
      for (std::size_t i = 0; i < std::min(actual.size(), formal.size()); ++i) {
        if (actual[i] != none && formal[i] != none) states_[formal[i]] = Amounts::nothing;
      }
      macs = walk_graph(body);
    };
    if (model_.operators[model_.nodes[id].op].function != none)
      traversal_.call(*scope_, id, walk_function);
    if (!is_followed) usage_.macs.unknown = {name(id), "has no count of its arithmetic"};
    return macs;
  }

  /// Takes the values of `outer` that the node's bodies read.
  void take_captures(NodeId node, GraphId outer) {
    const auto take_if_outer = [&](ValueId id) {
      if (id != none && model_.values[id].graph == outer) take(id);
    };
    for (const GraphId body : bodies_of(model_, node)) {
      std::ranges::for_each(model_.graphs[body].outputs, take_if_outer);
      for (const NodeId inner : model_.graphs[body].nodes) {
        std::ranges::for_each(model_.inputs_of(model_.nodes[inner]), take_if_outer);
        take_captures(inner, outer);
      }
    }
  }

  Expr walk_bodies(NodeId id) {
    std::vector<infer::Scope> bodies = traversal_.bodies(*scope_, id);
    if (std::ranges::count(bodies, nullptr, &infer::Scope::visit) != 0) {
      usage_.macs.unknown =
          timeline().unknown = {name(id), "has a body whose shapes no one formula describes"};
      return 0;
    }
    std::erase_if(bodies, [](const infer::Scope& body) { return !body.has_values; });
    if (bodies.empty()) return 0;
    // A branch's outputs become those of the If, but a loop gathers its outputs as it goes.
    const bool is_if = has(id, infer::takes_a_branch);
    if (is_if)
      std::ranges::for_each(model_.outputs_of(model_.nodes[id]),
                            [this](ValueId one) { drop(one); });
    const bool is_unrolled = bodies[0].visit->is_pass;
    const bool is_certain = is_unrolled || (is_if && bodies.size() == 1);
    const std::size_t scratch_events = usage_.scratch.events.size();
    if (is_unrolled) std::ranges::reverse(bodies);
    Expr macs = 0;
    open_bodies_ += is_certain ? 0 : 1;
    for (const infer::Scope& body : bodies) {
      traversal_.enter(body, [&] {
        const Expr own = walk_graph(body);
        macs = is_if && &body != bodies.data() ? sym::max(macs, own) : macs + own;
      });
    }
    open_bodies_ -= is_certain ? 0 : 1;
    timeline().is_upper_bound |= !is_certain || !is_if;
    if (is_certain) return macs;
    usage_.scratch.is_upper_bound |= usage_.scratch.events.size() != scratch_events;
    if (macs.is(0)) return macs;
    usage_.macs.is_upper_bound = true;
    return macs * sym::max(usage_.amounts.ceiling().of(sym::simplify(bodies[0].visit->passes)), 0);
  }

  const Study& study_;
  const graph::Model& model_;
  infer::Traversal traversal_;
  const infer::Scope* scope_ = nullptr;
  Usage usage_;
  /// By OperatorId.
  std::vector<const infer::OperatorRecord*> records_;
  std::vector<AmountId> states_;
  std::vector<bool> unsized_ = std::vector<bool>(states_.size());
  std::vector<bool> is_copied_;
  /// Those around the current node that a run may not enter.
  int open_bodies_ = 0;
};

}  // namespace

Usage measure_usage(const Study& study) { return UsageWalk(study).run(); }

}  // namespace dimwise::analysis
