// The cases that the values of a model's flags tell apart.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "conditions/study.hpp"

namespace dimwise::analysis {

/// For each of `Inference::flags`, an index into its values; one past them is any other value.
using FlagChoice = std::vector<std::size_t>;

/// Every choice, or none if there is no flag or if they are too many to read.
std::vector<FlagChoice> flag_choices(const Study& study);
/// Adds what the choice says of one flag.
void assume_flag(const Study& study, std::size_t flag, std::size_t choice, infer::Options& options);
/// "sr == 16000", or "use_cache == False"
std::string flag_text(const Study& study, std::size_t flag, std::size_t choice);

}  // namespace dimwise::analysis
