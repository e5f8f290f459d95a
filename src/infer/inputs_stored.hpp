// Fits what an earlier rewrite stored in a model to the model's inputs.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "infer/stored.hpp"
#include "symbolic/text.hpp"

namespace dimwise::infer {

/// Its steps are taken in this order. Faults of the record are findings, and never thrown.
class StoredBinder {
 public:
  StoredBinder(const graph::Model& model, const Options& options, Inference& result);

  /// `names` are those of `Inference::input_symbols`.
  void adopt_names(std::span<const std::string> names);
  /// Empty if it is unusable, or not to be used.
  [[nodiscard]] const StoredRecord& record() const;
  /// Runs `step`, and reports an Error from it as a conflict with the record.
  void apply(const std::function<void()>& step);
  void parse_claims(const sym::NameLookup& lookup);
  void learn_claims();

 private:
  void read(const std::function<void()>& step);
  void report(Severity severity, std::string_view code, std::string message);
  [[nodiscard]] std::string present_name(const StoredRecord::Size& size,
                                         std::span<const std::string> names) const;

  const graph::Model& model_;
  Inference& result_;
  bool is_used_;
  std::shared_ptr<Stored> stored_;
};

}  // namespace dimwise::infer
