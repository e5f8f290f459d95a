// Single sizes for all of a model's inputs at once.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <vector>

#include "conditions/search.hpp"
#include "conditions/study.hpp"

namespace dimwise::analysis {

/// Sizes that meet the rules and the study's assumptions, each as near its target as those before
/// it allow. The symbols of `first` are chosen first, and one without a target aims at 1. The
/// search is bounded, so it may miss some. Needs a session of the study.
std::optional<Ranges> find_point(const Study& study, std::span<const sym::Cond> rules,
                                 const Ranges& targets = {},
                                 std::span<const sym::SymbolId> first = {});

/// The shape of a value at such sizes, if they decide it.
std::optional<Dims> shape_at(const infer::Value& value, const Ranges& point);

}  // namespace dimwise::analysis
