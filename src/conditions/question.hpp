// Particular sizes, held against the conditions of the model in general.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "conditions/search.hpp"
#include "conditions/study.hpp"
#include "dimwise/model/results.hpp"

namespace dimwise::analysis {

bool declares_shape(const graph::Model& model, graph::ValueId input);
bool declares_shape(const graph::Model& model, std::string_view input);
/// The options without the sizes they give.
infer::Options without_sizes(const Study& study);
/// The same with a size for each axis, apart from the names that an assumption speaks of.
std::shared_ptr<const Study> with_axes_untied(const Study& study);
/// The study again with these sizes in place of what its options say of the same symbols. Input
/// sizes have the same ids in every study of a model.
std::shared_ptr<const Study> redo_at(const Study& study, const Ranges& sizes);
/// "height = 100, seq = 1..8"
std::string sizes_text(const Study& study, const Ranges& sizes);

class Question {
 public:
  /// `general` is a study `without_sizes`. The sizes in question are those of `given`, with `sizes`
  /// in their place.
  Question(std::shared_ptr<const Study> general, const infer::Options& given, const Sizes& sizes);

  /// A general study whose assumed ranges include the sizes.
  [[nodiscard]] const Study& study() const { return *study_; }
  [[nodiscard]] const std::shared_ptr<const Study>& shared_study() const { return study_; }

  [[nodiscard]] const Ranges& sizes() const { return ranges_; }

  [[nodiscard]] Answer runs() const;
  [[nodiscard]] std::vector<Clause> broken(const std::vector<Clause>& clauses) const;
  /// Those of the sizes that the clauses mention.
  [[nodiscard]] Ranges sizes_in(const std::vector<Clause>& clauses) const;
  [[nodiscard]] Nearest nearest() const;
  /// The nearest everyday sizes, or if none are found, `nearest`. Empty if these are everyday.
  [[nodiscard]] Nearest suggestion() const;

 private:
  void add_input_shape(const infer::Options::InputShape& given);
  void widen();
  [[nodiscard]] std::vector<sym::Cond> rules(bool with_cautions) const;
  [[nodiscard]] std::optional<Ranges> confirmed_repair(std::span<const sym::Cond> rules,
                                                       Direction direction) const;
  [[nodiscard]] Nearest nearest_within(std::span<const sym::Cond> rules) const;

  std::shared_ptr<const Study> study_;
  Ranges ranges_;
};

}  // namespace dimwise::analysis
