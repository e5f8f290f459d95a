// What lies behind an Analysis.
#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "analysis/naming.hpp"
#include "conditions/listing.hpp"
#include "conditions/question.hpp"
#include "conditions/study.hpp"
#include "conditions/verdict.hpp"
#include "dimwise/model/analysis.hpp"
#include "graph/name_hash.hpp"

namespace dimwise::onnx {
struct Contents;
}  // namespace dimwise::onnx

namespace dimwise::analysis {

class State {
 public:
  struct Case {
    std::string when;
    Analysis analysis;
  };

  /// `violations` were found earlier, and stand unless the options give a policy.
  State(std::shared_ptr<const graph::Model> model, const AnalysisOptions& options,
        std::shared_ptr<const onnx::Contents> contents, std::vector<PolicyViolation> violations);
  /// The same model under other options. Unless it `keeps_limits`, nothing is asked of it.
  State(const State& other, infer::Options options, bool keeps_limits);

  static Analysis analyze(graph::Model model, const AnalysisOptions& options,
                          std::shared_ptr<const onnx::Contents> contents = {},
                          std::vector<PolicyViolation> violations = {});
  /// Of the same model.
  [[nodiscard]] Analysis analyze_again(const AnalysisOptions& options) const;
  static const State& of(const Analysis& analysis) { return *analysis.state_; }

  /// What the model was read from; null if it was built.
  [[nodiscard]] const onnx::Contents* contents() const { return contents_.get(); }
  [[nodiscard]] const Study& study() const { return *study_; }
  [[nodiscard]] const std::shared_ptr<const Study>& shared_study() const { return study_; }
  /// The study without the sizes that the options give, made on first use.
  [[nodiscard]] const std::shared_ptr<const Study>& general() const;
  [[nodiscard]] const Verdict& verdict() const { return verdict_; }
  /// The study whose conditions are reported: the general one, if the given sizes break them.
  [[nodiscard]] const Study& study_of_conditions() const {
    return verdict_.stated_by ? *verdict_.stated_by : *study_;
  }

  [[nodiscard]] const Naming& naming() const { return *naming_; }
  [[nodiscard]] const std::vector<std::string>& absent_names() const { return absent_names_; }
  /// Null if it would be this very state. Call these three outside any session.
  [[nodiscard]] const std::shared_ptr<const State>& as_meant() const;
  [[nodiscard]] const std::vector<Case>& cases() const;
  [[nodiscard]] const Samples& samples() const;
  /// The given sizes, with these in their place. They may have short names.
  [[nodiscard]] Question question(const Sizes& sizes) const;

  [[nodiscard]] std::optional<Listed> find_value(std::string_view name) const;
  /// Throws if there is none.
  [[nodiscard]] Listed value(std::string_view name) const;

 private:
  void make_study();
  void reach_verdict();
  [[nodiscard]] std::shared_ptr<const State> read_as_meant() const;

  std::shared_ptr<const onnx::Contents> contents_;
  /// Without the policy.
  AnalysisOptions given_;
  std::shared_ptr<Naming> naming_;
  std::vector<std::string> absent_names_;
  std::shared_ptr<const Study> study_;
  mutable std::once_flag meant_made_;
  mutable std::shared_ptr<const State> meant_;
  mutable std::once_flag cases_made_;
  mutable std::vector<Case> cases_;
  mutable std::once_flag samples_made_;
  mutable Samples samples_;
  mutable std::once_flag general_made_;
  mutable std::shared_ptr<const Study> general_;
  mutable std::once_flag index_made_;
  mutable graph::NameMap<std::string, Listed> index_;
  Verdict verdict_;
};

}  // namespace dimwise::analysis
