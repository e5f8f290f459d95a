// The input sizes as a person would group and name them.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "conditions/study.hpp"

namespace dimwise::analysis {

/// Input sizes that are meant to be one.
struct SizeGroup {
  /// The names of the exact study.
  std::vector<std::string> members;
  /// By its role, unless another size has that name. It may be empty.
  std::string short_name = {};
  /// What text calls it: a member's name, if a person chose that and it is short.
  std::string name = {};
};

/// One group for each input size of a study that was given no ties, sizes or assumptions.
std::vector<SizeGroup> group_sizes(const std::shared_ptr<const Study>& exact);

/// For the groups that join or rename. Unless it `joins`, only for those that rename.
std::vector<infer::Options::Tie> ties_of(std::span<const SizeGroup> groups, bool joins = true);

}  // namespace dimwise::analysis
