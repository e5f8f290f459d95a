// A model's batch, and whether its samples are independent.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string_view>

#include "conditions/naming.hpp"
#include "dimwise/model/results.hpp"

namespace dimwise::analysis {

/// As `batch_size` and `N` do.
bool names_a_batch(std::string_view name);

/// The one size that the conditions leave it, if so. Needs a session of the study.
std::optional<std::int64_t> only_size(const Study& study, const infer::InputSymbol& input);

struct Batch {
  /// In which the batch's axes are one size, and no others are tied.
  std::shared_ptr<const Study> study;
  /// Empty if there is none.
  std::string name;
};

// `general` was given no sizes. Call these outside any session.
Batch batch_of(const std::shared_ptr<const Study>& general, std::span<const SizeGroup> groups);
Samples samples_of(const std::shared_ptr<const Study>& general, std::span<const SizeGroup> groups);

}  // namespace dimwise::analysis
