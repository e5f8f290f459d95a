// The way through a model's calls and bodies, with what inference recorded of each.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "infer/inference.hpp"

namespace dimwise::infer {

/// A call of a function that is under way.
struct Frame {
  const Frame* outer;
  graph::NodeId caller;  ///< `none` if nothing calls the function
  graph::FunctionId function;
  /// In `Inference::calls`: this one, or the innermost around it that inference followed.
  std::uint32_t call;
};

/// The attribute, or the one that it refers to in the calls that led here; null if none supplies
/// it. It is still a reference in a function that nothing calls. `frame` ends as the one that gives
/// it.
const graph::Attribute* resolve(const graph::Model& model, const graph::Attribute* attribute,
                                const Frame*& frame);
const graph::Attribute* find_attribute(const graph::Model& model, const graph::Node& node,
                                       std::string_view name, const Frame* frame);

/// Whether it is one pass of a loop that was unrolled, or lies within one.
bool is_in_a_pass(const Inference& inference, const Visit* visit);

/// One time through a graph.
struct Scope {
  graph::GraphId graph = graph::main_graph;
  /// Null if inference has no record of it.
  const Visit* visit = nullptr;
  const Frame* frame = nullptr;
  /// False in a branch that is never taken.
  bool may_run = true;
  /// What is known of its values holds whenever it runs to its end.
  bool has_values = false;
  int depth = 0;

  [[nodiscard]] Place place_of(graph::NodeId node) const {
    return {node, frame == nullptr ? graph::none : frame->call};
  }
};

class Traversal {
 public:
  /// Without an inference it follows the file alone, and knows no value.
  explicit Traversal(const graph::Model& model, const Inference* inference = nullptr);

  [[nodiscard]] const graph::Model& model() const { return model_; }
  [[nodiscard]] Scope main_scope() const;
  /// As the calls and the passes that have been entered left it.
  [[nodiscard]] const Value& value(graph::ValueId id) const {
    return !entered_.empty() && entered_[id] != nullptr ? *entered_[id] : inference_->values[id];
  }

  /// One for each body of the node, or for each pass of a loop that was unrolled.
  [[nodiscard]] std::vector<Scope> bodies(const Scope& scope, graph::NodeId node) const;
  /// Runs `work` within one of those.
  void enter(const Scope& body, const std::function<void()>& work);
  /// Runs `work` within the function that the node calls.
  void call(const Scope& scope, graph::NodeId node, const std::function<void(const Scope&)>& work);

 private:
  [[nodiscard]] std::span<const Visit* const> visits_at(const Scope& scope,
                                                        graph::NodeId node) const;

  const graph::Model& model_;
  const Inference* inference_;
  /// By their parents, and then by their nodes.
  std::vector<const Visit*> sorted_;
  /// By ValueId.
  std::vector<const Value*> entered_;
};

}  // namespace dimwise::infer
