// From a user's options to those of an inference, which knows no short names and no free axes.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "analysis/naming.hpp"
#include "dimwise/model/options.hpp"

namespace dimwise::analysis {

enum class Tying : std::uint8_t { none, only_renaming, all };

/// Only those that say how to read the model.
infer::Options options_without_sizes(const AnalysisOptions& given);
/// Throws an Error for a shape that fits no input.
infer::Options resolve(const AnalysisOptions& given, const Naming& naming, Tying tying);
/// Removes the sizes and the inputs that the model does not have, and gives their names.
std::vector<std::string> drop_absent_names(AnalysisOptions& given, const Naming& naming);

/// The empty name stands for the only input without a default. `graph::none` if there is none.
graph::ValueId input_named(const graph::Model& model, std::string_view name);

}  // namespace dimwise::analysis
