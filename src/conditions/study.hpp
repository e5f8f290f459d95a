// One inference over a model, with its demands reduced.
#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string_view>
#include <vector>

#include "conditions/solver.hpp"
#include "infer/inference.hpp"

namespace dimwise::analysis {

/// A clause's source is an index into `Inference::demands`.
class Study {
 public:
  Study(std::shared_ptr<const graph::Model> model, infer::Options options);

  /// Needed to touch formulas: it makes the study's context this thread's alone, and active.
  class Session {
   public:
    explicit Session(const Study& study)
        : lock_(study.mutex_), activation_(*study.inference_.algebra) {}

   private:
    std::scoped_lock<std::recursive_mutex> lock_;
    sym::Context::Activation activation_;
  };

  [[nodiscard]] const graph::Model& model() const { return *model_; }
  [[nodiscard]] const graph::Graph& graph() const { return model_->graphs[graph::main_graph]; }
  [[nodiscard]] const infer::Options& options() const { return options_; }
  [[nodiscard]] const infer::Inference& inference() const { return inference_; }
  [[nodiscard]] const sym::Symbol& symbol(sym::SymbolId id) const {
    return inference_.algebra->symbols()[id];
  }

  [[nodiscard]] const std::vector<Clause>& conditions() const { return conditions_.clauses; }
  /// The demand at which the conditions leave no size.
  [[nodiscard]] std::optional<std::uint32_t> dead_end() const { return conditions_.contradiction; }
  /// These mean what they say only where the conditions hold.
  [[nodiscard]] const std::vector<Clause>& cautions() const { return cautions_; }
  /// Demands that are cautions, and that no size within the conditions and `cautions` meets.
  [[nodiscard]] const std::vector<std::uint32_t>& unmet_cautions() const { return unmet_cautions_; }
  /// The model is invalid, or no size within the options can run.
  [[nodiscard]] bool fails() const { return first_error_ != nullptr || conditions_.contradiction; }
  [[nodiscard]] const infer::Finding* first_error() const { return first_error_; }
  [[nodiscard]] bool complete() const { return inference_.complete() && !fails(); }

  /// By its name, or else by its dim_param. Null if there is none.
  [[nodiscard]] const infer::InputSymbol* find_symbol(std::string_view name) const;
  /// Whether the options give this input size a range.
  [[nodiscard]] bool is_given(const infer::InputSymbol& input) const;

  /// The same model under other options.
  [[nodiscard]] std::shared_ptr<const Study> redo(infer::Options options) const;

 private:
  void apply_conditions();
  void reduce_cautions();

  std::shared_ptr<const graph::Model> model_;
  infer::Options options_;
  infer::Inference inference_;
  Reduction conditions_;
  std::vector<Clause> cautions_;
  std::vector<std::uint32_t> unmet_cautions_;
  const infer::Finding* first_error_ = nullptr;
  mutable std::recursive_mutex mutex_;
};

/// Bounds under which machine arithmetic is exact. This needs a session, and reduces them like
/// conditions, but not under the conditions, which rest on these very bounds.
std::vector<Clause> exactness_bounds(const Study& study);

}  // namespace dimwise::analysis
