// Walks graphs node by node, and gives each node to its rule.
#pragma once

#include <forward_list>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "infer/inference.hpp"
#include "infer/inputs_declared.hpp"
#include "infer/kernels.hpp"
#include "infer/ledger.hpp"
#include "infer/operators.hpp"
#include "infer/rules/attribute_limits.hpp"
#include "infer/runtime.hpp"
#include "infer/schema.hpp"

namespace dimwise::infer {

/// Thrown to end a rule early, once the reason is on record.
struct RuleEnded {};

/// Sets a variable until the end of the scope.
template <class T>
class Scoped {
 public:
  Scoped(T& variable, T value) : variable_(variable), before_(std::exchange(variable, value)) {}
  Scoped(const Scoped&) = delete;
  Scoped& operator=(const Scoped&) = delete;
  ~Scoped() { variable_ = before_; }

 private:
  T& variable_;
  T before_;
};

/// What the rule that is running has said besides its outputs.
struct Remarks {
  std::uint32_t gap = graph::none;
  bool failed = false;
  bool is_refused = false;
  /// It read elements that are unknown through a gap, not because they are contents.
  bool is_blind = false;
  std::uint32_t data_sizes = 0;
  Value unused_output;
  std::forward_list<Elements> unknown_elements;
};

/// What came of running something under a guard. Its demands are not yet on record.
struct Outcome {
  Cond guard;
  /// The facts rule the guard out, so nothing ran.
  bool is_impossible = false;
  std::optional<Finding> mismatch;
  std::vector<Demand> demands;
  std::vector<Value> values;
  /// Of a body.
  VisitId visit = graph::none;

  [[nodiscard]] bool can_succeed() const { return !is_impossible && !mismatch; }
};

class Driver {
 public:
  Driver(const graph::Model& model, const Options& options, Inference& result);

  /// If the allowance of work runs out, the nodes from there on yield unknown values.
  void run_main_graph();
  /// Runs a body on these inputs, and gives its outputs.
  std::vector<Value> run_body(graph::GraphId id, std::span<const Value> inputs);
  /// The same for one pass of a loop that is unrolled. Its values go into a visit of their own.
  std::vector<Value> run_pass(graph::GraphId id, std::span<const Value> inputs);
  /// Makes the values of a body unknown again, those of the bodies within it too.
  void forget_body(graph::GraphId id);

  /// The values that a body and the bodies within it hold now.
  [[nodiscard]] std::vector<std::pair<graph::ValueId, Value>> values_of(graph::GraphId id) const;

  /// Runs `work` with the guard as a fact.
  Outcome attempt(Cond guard, const std::function<std::vector<Value>()>& work);

  /// As `attempt`, for work that runs this body; if it cannot succeed, the body's values are
  /// unknown.
  Outcome attempt_body(graph::GraphId id, Cond guard,
                       const std::function<std::vector<Value>()>& work);

  /// The attribute, or the one it refers to in the calls that led here. Null if there is none.
  [[nodiscard]] const graph::Attribute* find_attribute(const graph::Node& node,
                                                       std::string_view name) const;

  [[nodiscard]] const graph::Model& model() const { return model_; }
  [[nodiscard]] Visit& visit(VisitId id) { return result_.visits[id]; }
  [[nodiscard]] Visit& current_visit() { return visit(visit_); }
  [[nodiscard]] Ledger& ledger() { return ledger_; }
  [[nodiscard]] Releases releases() const { return result_.releases; }
  [[nodiscard]] bool is_for_rewriting() const { return options_.for_rewriting; }
  /// Whether this is within a branch, a loop, or one of several ranks.
  [[nodiscard]] bool is_guarded() const { return open_attempts_ > 0; }
  /// What holds on the runs that get here.
  [[nodiscard]] Cond guard() const { return guard_; }
  /// Whether the node that is running may run again.
  [[nodiscard]] bool is_repeated() const { return depth_ > 0; }
  [[nodiscard]] Remarks& remarks() { return *remarks_; }
  [[nodiscard]] Place place_of(graph::NodeId node) const {
    return {node, frame_ == nullptr ? graph::none : frame_->call};
  }
  /// `what` may be empty.
  void report_missing_kernel(graph::NodeId id, std::string_view what, Releases releases);
  [[nodiscard]] Value declared_type_of(graph::ValueId id) const;
  /// Where to keep the next size that this node takes from contents. Nodes that do the same to the
  /// same values share it, as the NonZero of `x[mask]` and of `y[mask]` do. Null if none can.
  Expr* shared_data_size(graph::NodeId id);
  /// The size, or for a rewrite, a symbol in its place if each later node would add to its cases.
  Expr untangled(Expr size, graph::NodeId id);

 private:
  struct Binding {
    const Schema* schema = nullptr;
    std::function<void(Site&)> rule;
    Traits traits = no_traits;
    std::span<const Kernel> kernels;
    std::vector<const AttributeLimit*> limits;
    bool is_reported = false;
  };
  using Inputs = SmallVector<Value*, 8>;

  void bind_operators();
  void run_graph(graph::GraphId id);
  void vet_unentered(graph::GraphId id, const std::function<std::vector<Value>()>& work);
  void check_declared_type(graph::GraphId id, graph::ValueId formal, const Value& actual);
  void stop_at(std::span<const graph::NodeId> rest);
  void run_node(graph::NodeId id, std::vector<Value>& outputs, std::vector<Value>& copies);
  Value* current(Value& value, std::vector<Value>& copies) const;
  void evaluate(graph::NodeId id, const Inputs& inputs, std::span<Value> outputs);
  void run_rule(graph::NodeId id, const Inputs& inputs, std::span<Value> outputs);
  void run_alternatives(Site& site, const Inputs& inputs, std::size_t which);
  void run_without_rule(Site& site);
  void check_kernel(graph::NodeId id, const Inputs& inputs, std::span<const Value> outputs);
  void finish_output(graph::NodeId id, const Inputs& inputs, graph::ValueId output, Value& value);
  void call_function(Site& site, graph::FunctionId id);
  void visit_body(graph::GraphId id, const std::function<void(graph::ValueId)>& visit) const;
  /// Adds a visit within the current one.
  VisitId add_visit(graph::GraphId id, graph::NodeId node);

  const graph::Model& model_;
  const Options& options_;
  Inference& result_;
  Ledger ledger_;
  DeclaredSizes declared_sizes_;
  std::vector<Binding> bindings_;
  const Frame* frame_ = nullptr;
  std::size_t values_in_calls_ = 0;
  VisitId visit_ = 0;
  /// By ValueId: a function's input that the current call leaves out.
  std::vector<bool> left_out_;
  std::map<std::vector<std::uint32_t>, Expr> data_sizes_;
  /// By the handle of a tangled size.
  std::unordered_map<std::uint32_t, Expr> untangled_;
  std::vector<std::uint32_t> untangled_order_;
  /// By GraphId.
  std::vector<bool> is_vetted_ = std::vector<bool>(model_.graphs.size());
  /// What is wrong in bodies that no run gets through. These outlive any guess at a loop.
  std::vector<Finding> unentered_findings_;
  bool is_vetting_ = false;
  Remarks* remarks_ = nullptr;
  Cond guard_ = true;
  int open_attempts_ = 0;
  int depth_ = 0;
};

}  // namespace dimwise::infer
