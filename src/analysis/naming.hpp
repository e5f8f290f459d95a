// A model's groups of input sizes, worked out on first use.
#pragma once

#include <memory>
#include <mutex>
#include <string_view>
#include <vector>

#include "conditions/naming.hpp"
#include "dimwise/model/options.hpp"

namespace dimwise::analysis {

/// The groups do not depend on the sizes, values and assumptions that a user gives.
class Naming {
 public:
  Naming(std::shared_ptr<const graph::Model> model, const AnalysisOptions& given);

  /// Saves an inference, if the study was given nothing more. Call it before this is shared.
  void offer(const std::shared_ptr<const Study>& study);

  [[nodiscard]] const std::shared_ptr<const graph::Model>& model() const { return model_; }
  /// Whether the options give nothing that `bare` was not given.
  [[nodiscard]] bool are_bare(const infer::Options& options) const;
  [[nodiscard]] const std::shared_ptr<const Study>& bare() const;
  [[nodiscard]] const std::vector<SizeGroup>& groups() const;
  /// Null unless this is a short name, and no name that the model has itself.
  [[nodiscard]] const SizeGroup* group_named(std::string_view name) const;

 private:
  std::shared_ptr<const graph::Model> model_;
  infer::Options options_;
  mutable std::once_flag bare_made_;
  mutable std::shared_ptr<const Study> bare_;
  mutable std::once_flag groups_made_;
  mutable std::vector<SizeGroup> groups_;
};

}  // namespace dimwise::analysis
