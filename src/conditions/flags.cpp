#include "conditions/flags.hpp"

#include <fmt/ranges.h>

#include <utility>

namespace dimwise::analysis {

std::vector<FlagChoice> flag_choices(const Study& study) {
  constexpr std::size_t most_cases = 8;
  if (study.fails() || study.inference().flags.empty()) return {};
  std::vector<FlagChoice> choices(1);
  for (const infer::Flag& flag : study.inference().flags) {
    const std::size_t count = flag.values.size() + (flag.has_other_values ? 1 : 0);
    if (choices.size() * count > most_cases) return {};
    for (const FlagChoice& earlier : std::exchange(choices, {})) {
      for (std::size_t i = 0; i < count; ++i) choices.emplace_back(earlier).push_back(i);
    }
  }
  return choices;
}

void assume_flag(const Study& study, std::size_t flag, std::size_t choice,
                 infer::Options& options) {
  const infer::Flag& one = study.inference().flags[flag];
  std::string name(study.model().values[one.input].name);
  if (choice < one.values.size()) {
    options.values.push_back({std::move(name), {std::to_string(one.values[choice])}});
  } else {
    options.exclusions.push_back({std::move(name), one.values});
  }
}

std::string flag_text(const Study& study, std::size_t flag, std::size_t choice) {
  const infer::Flag& one = study.inference().flags[flag];
  const std::string_view name = study.model().values[one.input].name;
  if (!one.has_other_values) return fmt::format("{} == {}", name, choice == 0 ? "False" : "True");
  if (choice < one.values.size()) return fmt::format("{} == {}", name, one.values[choice]);
  if (one.values.size() == 1) return fmt::format("{} != {}", name, one.values[0]);
  return fmt::format("{} not in ({})", name, fmt::join(one.values, ", "));
}

}  // namespace dimwise::analysis
