#include "infer/driver.hpp"

#include <algorithm>
#include <utility>

#include "dimwise/core/compiler.hpp"
#include "infer/branches.hpp"
#include "infer/containers.hpp"
#include "infer/formulas.hpp"
#include "infer/refusals.hpp"
#include "infer/site.hpp"
#include "infer/wording.hpp"
#include "symbolic/work.hpp"

namespace dimwise::infer {
namespace {

// Bodies run again for each guess at a loop's shapes, and functions for each call, so a small file
// can ask for any number of visits to nodes. Each is paid for from the allowance of work.
constexpr std::int64_t steps_per_visit = 30;
constexpr std::int64_t steps_per_operand = 6;
constexpr std::int64_t steps_per_exception = 300;
constexpr int deepest_nesting = 100;

/// Thrown to the top, past every rule, once the allowance is spent.
struct WorkEnded {};

void pay(std::int64_t steps) {
  if (!sym::spend(steps)) throw WorkEnded{};
}

// A rule may copy an input, and one node may list the same input any number of times.
void pay_for_bulk(const Value& value) {
  constexpr std::int64_t small = 16;
  const std::int64_t bulk = std::ssize(value.shape) + std::ssize(value.elements);
  if (bulk > small || value.extras) pay(bulk);
}

bool has_alternatives(const Value* value) {
  return value != nullptr && value->extras && !value->extras->alternatives.empty();
}

/// The inputs that supply all the elements of an operator that only moves or casts them.
std::span<Value* const> sources_of_elements(Traits traits, std::span<Value* const> inputs) {
  if (traits.has_any(joins_inputs) || inputs.empty()) return inputs;
  return inputs.first(traits.has_any(moves_elements | casts_elements) ? 1 : 0);
}

const Options::CustomRule* custom_rule_for(const Options& options, const graph::Operator& op) {
  const auto found = std::ranges::find_if(options.rules, [&](const Options::CustomRule& rule) {
    return rule.domain == op.domain && rule.name == op.name;
  });
  return found == options.rules.end() ? nullptr : &*found;
}

std::uint32_t first_gap(std::span<Value* const> inputs) {
  for (const Value* input : inputs) {
    if (input != nullptr && input->gap != graph::none) return input->gap;
  }
  return graph::none;
}

bool is_in_sequence_map(const graph::Model& model, graph::NodeId id) {
  const graph::NodeId owner = model.graphs[model.nodes[id].graph].owner;
  return owner != graph::none && (model.operators[model.nodes[owner].op].name == "SequenceMap" ||
                                  is_in_sequence_map(model, owner));
}

}  // namespace

Driver::Driver(const graph::Model& model, const Options& options, Inference& result)
    : model_(model),
      options_(options),
      result_(result),
      ledger_(result),
      declared_sizes_(result),
      left_out_(model.functions.empty() ? 0 : model.values.size()) {
  bind_operators();
}

void Driver::bind_operators() {
  std::vector<graph::Problem> problems;
  const std::vector<bool> trusted = check_opsets(
      model_, problems,
      [this](const graph::Operator& op) { return custom_rule_for(options_, op) != nullptr; });
  for (graph::Problem& problem : problems) result_.findings.push_back({std::move(problem)});
  for (std::size_t i = 0; i < model_.operators.size(); ++i) {
    const graph::Operator& op = model_.operators[i];
    Binding binding;
    const Options::CustomRule* const custom = custom_rule_for(options_, op);
    const OperatorRecord* const built_in = trusted[i] ? record_of(op) : nullptr;
    if (custom != nullptr) {
      binding.rule = custom->rule;
    } else if (built_in == nullptr && op.function != graph::none) {
      binding.rule = [this, id = op.function](Site& site) { call_function(site, id); };
    } else {
      binding.schema = trusted[i] ? find_schema(op) : nullptr;
      binding.is_reported = !trusted[i];
      binding.kernels = kernels_of(op);
      if (!options_.for_rewriting) binding.limits = limits_of(op);
      if (built_in != nullptr) {
        binding.rule = built_in->rule;
        binding.traits = built_in->traits;
      }
    }
    bindings_.push_back(std::move(binding));
  }
}

void Driver::run_main_graph() {
  const std::span<const graph::NodeId> nodes = model_.graphs[graph::main_graph].nodes;
  std::vector<Value> outputs;
  std::vector<Value> copies;
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    // Attributes lie in the file's bytes, which have left the cache by now.
    const auto soon = model_.attributes_of(model_.nodes[nodes[std::min(i + 8, nodes.size() - 1)]]);
    if (!soon.empty()) detail::prefetch(soon[0].name.data());
    const Ledger::Mark start = ledger_.mark();
    try {
      run_node(nodes[i], outputs, copies);
    } catch (const WorkEnded&) {
      // What a half-finished node recorded may rest on a guard or on a guess.
      ledger_.discard(start);
      return stop_at(nodes.subspan(i));
    }
  }
  std::ranges::move(unentered_findings_, std::back_inserter(result_.findings));
}

void Driver::stop_at(std::span<const graph::NodeId> rest) {
  for (const graph::GraphId body : bodies_of(model_, rest.front())) forget_body(body);
  for (const graph::Function& function : model_.functions) forget_body(function.body);
  const Place place = place_of(rest.front());
  result_.is_unproved.assign(model_.nodes.size(), true);
  result_.fates.assign(model_.graphs.size(), Fate::unseen);
  ledger_.mark_incomplete(place, "is where the analysis reached its limit on work");
  ledger_.report(
      Severity::warning, "limit-reached", place,
      "is where the analysis reached its limit on work: from here on nothing is checked, "
      "and every shape is unknown");
  Value unknown;
  unknown.gap = ledger_.add_gap(place, "is where the analysis reached its limit on work");
  for (const graph::NodeId node : rest) {
    for (const graph::ValueId output : model_.outputs_of(model_.nodes[node])) {
      if (output != graph::none) result_.values[output] = unknown;
    }
  }
}

void Driver::run_graph(graph::GraphId id) {
  const Scoped deeper(depth_, depth_ + 1);
  std::vector<Value> outputs;
  std::vector<Value> copies;
  for (const graph::NodeId node : model_.graphs[id].nodes) run_node(node, outputs, copies);
}

void Driver::run_node(graph::NodeId id, std::vector<Value>& outputs, std::vector<Value>& copies) {
  const graph::Node& node = model_.nodes[id];
  copies.clear();
  copies.reserve(node.inputs.count);
  Inputs inputs;
  for (const graph::ValueId input : model_.inputs_of(node)) {
    if (input != graph::none) pay_for_bulk(result_.values[input]);
    const bool is_absent = input == graph::none || (frame_ != nullptr && left_out_[input]);
    inputs.push_back(is_absent ? nullptr : current(result_.values[input], copies));
  }
  outputs.clear();
  outputs.resize(node.outputs.count);
  evaluate(id, inputs, outputs);
  const auto output_ids = model_.outputs_of(node);
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (output_ids[i] != graph::none) result_.values[output_ids[i]] = std::move(outputs[i]);
  }
}

// Under a guard, what is learnt must not be written into values that outlive it.
Value* Driver::current(Value& value, std::vector<Value>& copies) const {
  if (value.version == sym::facts_version() || value.constant != graph::none) return &value;
  const bool is_final = open_attempts_ == 0 && !options_.for_rewriting;
  Value& refreshed = is_final ? value : copies.emplace_back(value);
  refresh(refreshed);
  return &refreshed;
}

void Driver::evaluate(graph::NodeId id, const Inputs& inputs, std::span<Value> outputs) {
  const graph::Node& node = model_.nodes[id];
  const std::int64_t operands = node.inputs.count + node.outputs.count + node.attributes.count;
  pay(steps_per_visit + (steps_per_operand * operands));
  Remarks remarks;
  const Scoped running(remarks_, &remarks);
  const std::uint32_t version = sym::facts_version();
  const std::size_t doubts = ledger_.doubts();
  run_rule(id, inputs, outputs);
  const Binding& binding = bindings_[node.op];
  if (binding.schema != nullptr && !remarks.failed) check_kernel(id, inputs, outputs);
  const auto moved = sources_of_elements(binding.traits, inputs);
  const bool moves_contents = !moved.empty() && std::ranges::all_of(moved, [](const Value* input) {
    return input != nullptr && input->from_contents;
  });
  const auto output_ids = model_.outputs_of(node);
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (output_ids[i] == graph::none) continue;
    finish_output(id, inputs, output_ids[i], outputs[i]);
    if (binding.schema != nullptr) {
      outputs[i].from_contents = moves_contents;
      if (!moves_contents) {
        outputs[i].source = graph::none;
      } else if (!binding.traits.has_any(leaves_elements_out)) {
        outputs[i].source = ledger_.sources().passed_on(binding.traits, moved, outputs[i]);
      }
    }
    outputs[i].version = version;
  }
  if (ledger_.doubts() != doubts || first_gap(inputs) != graph::none)
    result_.is_unproved[id] = true;
}

void Driver::check_kernel(graph::NodeId id, const Inputs& inputs, std::span<const Value> outputs) {
  const graph::OperatorId op = model_.nodes[id].op;
  const Binding& binding = bindings_[op];
  if (options_.for_rewriting || binding.traits.has_any(holds_constant)) return;
  const graph::Operator& used = model_.operators[op];
  // An opset that is too new has a warning of its own.
  const int opset = std::max(used.opset, 1);
  const auto lacking_one_of = [&](std::span<const Kernel> kernels) {
    return (releases() & releases_with_opset(used.domain, opset))
        .without(releases_with_kernel(kernels, opset, inputs, outputs));
  };
  const Releases lacking = lacking_one_of(binding.kernels);
  if (lacking.bits == 0) {
    // It turns the SequenceMap into a Loop, and then fails to put a graph in the node's place.
    if (!is_in_sequence_map(model_, id)) return;
    const Releases expanding = lacking_one_of(own_kernels(binding.kernels));
    if (expanding.bits != 0) report_missing_kernel(id, "the body of a SequenceMap", expanding);
    return;
  }
  std::vector<std::string_view> types;
  const auto note = [&](const Value* value) {
    if (value == nullptr || value->dtype == DType::unknown) return;
    if (std::ranges::count(types, dtype_name(value->dtype)) == 0)
      types.push_back(dtype_name(value->dtype));
  };
  std::ranges::for_each(inputs, note);
  for (const Value& output : outputs) note(&output);
  const bool has_some = releases_with_kernel(binding.kernels, opset, {}, {}).meets(lacking);
  const bool has_any = std::ranges::any_of(
      binding.kernels, [&](const Kernel& one) { return one.releases.meets(lacking); });
  const std::string at_opset = has_any ? fmt::format("opset {}", opset) : "";
  report_missing_kernel(id, has_some ? join_words(types, " and ") : at_opset, lacking);
}

void Driver::report_missing_kernel(graph::NodeId id, std::string_view what, Releases releases) {
  if (std::exchange(remarks_->is_refused, true)) return;
  const bool is_in_all = this->releases().without(releases).bits == 0;
  const std::string why = fmt::format("has no CPU kernel{}{} in {}", what.empty() ? "" : " for ",
                                      what, describe(is_in_all ? all_releases : releases));
  ledger_.mark_incomplete(place_of(id), why);
  if (this->releases().bits != 0)
    ledger_.report(Severity::warning, refusal::no_kernel, place_of(id), why);
}

void Driver::run_rule(graph::NodeId id, const Inputs& inputs, std::span<Value> outputs) {
  const Binding& binding = bindings_[model_.nodes[id].op];
  Site site(*this, id, inputs, outputs);
  std::vector<graph::Problem> problems;
  if (binding.schema != nullptr) {
    remarks_->failed = !apply_schema(*binding.schema, model_, id, inputs, outputs, problems);
    for (graph::Problem& problem : problems) {
      ledger_.report(problem.severity, problem.code, place_of(id), std::move(problem.message));
    }
  }
  try {
    if (depth_ >= deepest_nesting) {
      site.give_up(
          fmt::format("lies past the limit of {} nested bodies and calls", deepest_nesting));
    }
    const auto* const split = std::ranges::find_if(inputs, has_alternatives);
    if (remarks_->failed) throw RuleEnded{};
    check_limits(site, binding.limits);
    if (!binding.rule) {
      run_without_rule(site);
    } else if (split != inputs.end()) {
      run_alternatives(site, inputs, split - inputs.begin());
    } else {
      binding.rule(site);
    }
  } catch (const RuleEnded&) {
    sym::spend(steps_per_exception);
    ledger_.mark_incomplete(place_of(id), "has an error");
    if (!remarks_->failed) return;
    remarks_->gap = ledger_.add_gap(place_of(id), "has an error");
    for (Value& output : outputs) {
      output = output.kind == TypeKind::tensor ? Value::unranked(output.dtype) : Value{};
    }
  }
}

void Driver::run_alternatives(Site& site, const Inputs& inputs, std::size_t which) {
  const Ledger::Mark start = ledger_.mark();
  std::vector<Outcome> outcomes;
  for (const Alternative& alternative : inputs[which]->extras->alternatives) {
    outcomes.push_back(attempt(alternative.when, [&] {
      Value chosen = *alternative.value;
      std::vector<Value> copies;
      copies.reserve(inputs.size());
      Inputs narrowed = inputs;
      for (Value*& input : narrowed) {
        if (input != nullptr) input = current(input == inputs[which] ? chosen : *input, copies);
      }
      std::vector<Value> outputs(site.output_count());
      const Scoped deeper(depth_, depth_ + 1);
      evaluate(site.id(), narrowed, outputs);
      return outputs;
    }));
  }
  // What the bodies hold now is true of the last alternative only.
  for (const graph::GraphId body : bodies_of(model_, site.id())) forget_body(body);
  for (std::size_t i = start.calls; i < result_.calls.size(); ++i) result_.calls[i].values.clear();
  result_.visits.resize(start.visits);
  current_visit().stated_macs.erase(site.id());
  merge_branches(site, outcomes, start.symbols);
}

void Driver::run_without_rule(Site& site) {
  const graph::Node& node = model_.nodes[site.id()];
  if (!std::exchange(bindings_[node.op].is_reported, true)) {
    const std::string_view domain = site.domain().empty() ? "ai.onnx" : site.domain();
    site.warn("no-rule", fmt::format("has no rule (domain {}): what it yields is taken from the "
                                     "file's own claims, or is unknown",
                                     domain));
  }
  site.incomplete("has no rule");
  const auto output_ids = model_.outputs_of(node);
  for (int i = 0; i < site.output_count(); ++i) {
    if (output_ids[i] == graph::none) continue;
    Value declared = declared_type_of(output_ids[i]);
    declared.is_declared = true;
    if (declared.kind != TypeKind::unknown) site.output(i) = std::move(declared);
  }
}

Value Driver::declared_type_of(graph::ValueId id) const {
  const graph::TypeId type = id == graph::none ? graph::none : model_.values[id].declared;
  // A size may be a formula, which is parsed on every visit.
  for (graph::TypeId part = type; part != graph::none; part = model_.types[part].inner) {
    sym::spend(steps_per_visit);
    for (const graph::DeclaredDim& dim : graph::Model::view(model_.dims, model_.types[part].dims)) {
      sym::spend(2 * std::ssize(dim.name));
    }
  }
  return declared_value(model_, type, declared_sizes_);
}

Expr* Driver::shared_data_size(graph::NodeId id) {
  const graph::Node& node = model_.nodes[id];
  // In a body, one id stands for many tensors. A custom operator may be random.
  const bool is_plain =
      open_attempts_ == 0 && frame_ == nullptr && bindings_[node.op].schema != nullptr;
  if (!is_plain || node.attributes.count != 0) return nullptr;
  std::vector<std::uint32_t> key{node.op, remarks_->data_sizes++};
  key.insert(key.end(), model_.inputs_of(node).begin(), model_.inputs_of(node).end());
  return &data_sizes_[key];
}

Expr Driver::untangled(Expr size, graph::NodeId id) {
  constexpr std::uint32_t heaviest_kept = 12;
  if (!options_.for_rewriting || size.is_inline()) return size;
  const sym::Node node = sym::node_of(size);
  if (!node.is_tangled || node.weight <= heaviest_kept) return size;
  const auto [entry, is_new] = untangled_.try_emplace(size.handle());
  if (is_new) {
    untangled_order_.push_back(size.handle());
    const sym::Interval range = sym::bounds(size);
    entry->second =
        ledger_.add_symbol("size", sym::Origin::data, std::max<std::int64_t>(range.low, 0),
                           range.has_high() ? Expr(range.high) : Expr::unknown(), place_of(id));
  }
  return entry->second;
}

// Says why whatever is unknown about the value is so, or else names its contents.
void Driver::finish_output(graph::NodeId id, const Inputs& inputs, graph::ValueId output,
                           Value& value) {
  if (value.shape.rank() > max_rank) {
    value = Value::unranked(value.dtype);
    remarks_->gap = ledger_.add_gap(
        place_of(id), fmt::format("yields a tensor past the limit of {} axes", max_rank));
  }
  // In a body, a size may differ from pass to pass, and a symbol must not outlive it.
  const bool names_lengths = !options_.for_rewriting && open_attempts_ == 0;
  for (Expr& size : value.shape) {
    size = names_lengths ? ledger_.name_length(size, place_of(id)) : untangled(size, id);
  }
  if (std::ranges::any_of(value.shape, mentions_data)) ledger_.mark_open(place_of(id));
  // A later node may still settle the rank.
  if (has_alternatives(&value)) return;
  const bool is_known = value.is_fully_known();
  if (is_known && !has_unnamed_contents(value)) {
    value.gap = graph::none;
    return;
  }
  if (value.gap == graph::none) value.gap = first_gap(inputs);
  if (value.gap == graph::none && (!is_known || remarks_->is_blind)) value.gap = remarks_->gap;
  if (is_known) {
    if (value.gap == graph::none)
      ledger_.name_contents(value, model_.values[output].name, place_of(id));
    return;
  }
  if (value.gap == graph::none) {
    value.gap =
        ledger_.add_gap(place_of(id), "yields a size that no formula within the limits gives");
  }
  ledger_.mark_incomplete(result_.gaps[value.gap].place, result_.gaps[value.gap].reason);
}

void Driver::check_declared_type(graph::GraphId id, graph::ValueId formal, const Value& actual) {
  if (formal == graph::none || model_.graphs[id].owner == graph::none) return;
  graph::TypeId type = model_.values[formal].declared;
  if (type == graph::none) return;
  while (model_.types[type].inner != graph::none && model_.types[type].kind != TypeKind::map) {
    type = model_.types[type].inner;
  }
  const DType declared = model_.types[type].dtype;
  if (declared == DType::unknown || actual.dtype == DType::unknown || declared == actual.dtype)
    return;
  ledger_.report(
      Severity::error, "declared-type-mismatch", place_of(model_.graphs[id].owner),
      fmt::format("has a body that declares '{}' as {}, but it is {}", model_.values[formal].name,
                  dtype_name(declared), dtype_name(actual.dtype)));
}

std::vector<Value> Driver::run_body(graph::GraphId id, std::span<const Value> inputs) {
  const graph::Graph& body = model_.graphs[id];
  for (std::size_t i = 0; i < std::min(inputs.size(), body.inputs.size()); ++i) {
    Value& input = result_.values[body.inputs[i]];
    input = inputs[i];
    // A Loop may hand back a plain value where its body takes an optional.
    const graph::TypeId declared = model_.values[body.inputs[i]].declared;
    const bool takes_optional =
        declared != graph::none && model_.types[declared].kind == TypeKind::optional;
    check_declared_type(id, body.inputs[i], input);
    if (takes_optional && (input.kind == TypeKind::tensor || input.kind == TypeKind::sequence)) {
      input = container_of(TypeKind::optional, 1, inputs[i]);
    }
    input.version = 0;
    if (input.gap == graph::none) {
      ledger_.name_contents(input, model_.values[body.inputs[i]].name, place_of(body.owner));
    }
  }
  run_graph(id);
  pay(steps_per_visit * (std::ssize(body.inputs) + std::ssize(body.outputs)));
  std::vector<Value> outputs;
  for (const graph::ValueId output : body.outputs) {
    outputs.push_back(output == graph::none ? Value{} : result_.values[output]);
    // The values of any other body are checked at the end.
    if (is_vetting_) check_declared_type(id, output, outputs.back());
    load_elements(model_, outputs.back(), max_tracked_elements);
    refresh(outputs.back());
    pay_for_bulk(outputs.back());
  }
  return outputs;
}

Outcome Driver::attempt(Cond guard, const std::function<std::vector<Value>()>& work) {
  Outcome outcome;
  outcome.guard = guard;
  const Ledger::Mark start = ledger_.mark();
  const sym::FactScope scope;
  const Scoped guarded(open_attempts_, open_attempts_ + 1);
  const Scoped narrower(guard_, guard_ && guard);
  outcome.is_impossible = sym::refutes(guard) || !sym::learn(guard);
  if (outcome.is_impossible) return outcome;
  const std::size_t untangled_before = untangled_order_.size();
  outcome.values = work();
  // The range of a symbol that was made under the guard holds only there.
  for (; untangled_order_.size() > untangled_before; untangled_order_.pop_back()) {
    untangled_.erase(untangled_order_.back());
  }
  outcome.demands = ledger_.take_demands(start);
  outcome.mismatch = ledger_.take_mismatch(start);
  // The failure is modelled exactly, by ruling the guard out.
  if (outcome.mismatch) ledger_.undo(start);
  return outcome;
}

Outcome Driver::attempt_body(graph::GraphId id, Cond guard,
                             const std::function<std::vector<Value>()>& work) {
  const Scoped within(visit_, add_visit(id, model_.graphs[id].owner));
  Outcome outcome = attempt(guard, work);
  outcome.visit = visit_;
  if (!outcome.can_succeed()) {
    vet_unentered(id, work);
    forget_body(id);
  }
  const Fate fate = outcome.is_impossible ? Fate::never_entered
                    : outcome.mismatch    ? Fate::always_fails
                                          : Fate::may_run;
  current_visit().fate = fate;
  current_visit().guard = guard;
  if (!is_vetting_) result_.fates[id] = std::max(result_.fates[id], fate);
  return outcome;
}

// A body must be valid even if it never runs, and ONNX Runtime infers its shapes without its guard.
void Driver::vet_unentered(graph::GraphId id, const std::function<std::vector<Value>()>& work) {
  if (options_.for_rewriting || is_vetted_[id]) return;
  is_vetted_[id] = true;
  const Scoped vetting(is_vetting_, true);
  const Ledger::Mark start = ledger_.mark();
  std::optional<Finding> mismatch = attempt(true, work).mismatch;
  for (const Finding& one : std::span(result_.findings).subspan(start.findings)) {
    if (one.problem.severity == Severity::error || is_refusal(one.problem)) {
      unentered_findings_.push_back(one);
    }
  }
  ledger_.discard(start);
  // onnx knows nothing of one pass of a loop, or of the items in a sequence.
  if (!mismatch || releases().bits == 0 || is_in_a_pass(result_, &current_visit())) return;
  const auto inputs = model_.inputs_of(model_.nodes[mismatch->problem.node]);
  if (!inputs.empty() && inputs[0] != graph::none &&
      result_.values[inputs[0]].kind == TypeKind::sequence)
    return;
  mismatch->problem.severity = Severity::warning;
  mismatch->problem.code = refusal::misread;
  mismatch->problem.message += "; it need not run, but ONNX Runtime may refuse it on loading";
  unentered_findings_.push_back(std::move(*mismatch));
}

}  // namespace dimwise::infer
