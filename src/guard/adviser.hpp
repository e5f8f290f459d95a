// Finds the sizes to suggest for a request that a guard has refused.
#pragma once

#include <memory>
#include <mutex>
#include <utility>

#include "conditions/study.hpp"
#include "dimwise/model/results.hpp"

namespace dimwise::analysis {

class Adviser {
 public:
  explicit Adviser(std::shared_ptr<const Study> study) : study_(std::move(study)) {}

  /// They lie within the ranges that the study was given.
  [[nodiscard]] Nearest nearest(Sizes sizes) const;

 private:
  std::shared_ptr<const Study> study_;
  mutable std::once_flag general_made_;
  mutable std::shared_ptr<const Study> general_;
};

}  // namespace dimwise::analysis
