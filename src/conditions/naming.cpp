#include "conditions/naming.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <utility>

#include "conditions/roles.hpp"
#include "conditions/ties.hpp"
#include "graph/name_hash.hpp"

namespace dimwise::analysis {
namespace {

constexpr std::size_t longest_kept = 16;
/// A tie simplifies formulas, which may show another.
constexpr int most_rounds = 3;

/// The groups run in parallel with the study's input sizes.
std::vector<SizeGroup> joined(const Study& study, std::vector<SizeGroup> groups) {
  const Ties ties = find_ties(study);
  for (std::size_t i = 0; i < groups.size(); ++i) {
    if (ties.leaders[i] == i) continue;
    std::ranges::move(std::exchange(groups[i].members, {}),
                      std::back_inserter(groups[ties.leaders[i]].members));
  }
  std::erase_if(groups, [](const SizeGroup& one) { return one.members.empty(); });
  return groups;
}

/// The word that says most in an input's name: "encoder" in "past_key_values.0.encoder.key".
std::string telling_word(std::string_view input) {
  constexpr std::array<std::string_view, 6> common{"input", "past",   "key",
                                                   "value", "values", "ids"};
  std::string word;
  for (const char letter : std::string(input) + ' ') {
    if (std::isalpha(static_cast<unsigned char>(letter)) != 0) {
      word += letter;
    } else if (word.empty() || word.size() > longest_kept ||
               std::ranges::count(common, word) != 0) {
      word.clear();
    } else {
      return word + '_';
    }
  }
  return {};
}

void give_names(const Study& exact, const Study& tied, std::vector<SizeGroup>& groups) {
  graph::NameMap<std::string_view, const infer::InputSymbol*> members;
  graph::NameSet<std::string> taken;
  for (const infer::InputSymbol& input : exact.inference().input_symbols) {
    members[input.shared_name] = &input;
    taken.insert({input.shared_name, input.original});
  }
  const std::vector<std::string_view> roles = roles_of(tied);
  graph::NameMap<std::string, int> repeats;
  for (const infer::InputSymbol& input : tied.inference().input_symbols) {
    SizeGroup& group = groups[input.id];
    const std::string role(roles[input.id]);
    if (std::ranges::count(group.members, role) != 0) {
      group.short_name = role;
    } else if (!role.empty() || group.members[0].size() > longest_kept) {
      const auto [holder, axis] = input.axes[0];
      const std::string stem = telling_word(tied.model().values[holder].name) +
                               (role.empty() ? fmt::format("dim{}", axis) : role);
      group.short_name = role.empty() || taken.contains(role) ? stem : role;
      while (!taken.insert(group.short_name).second)
        group.short_name = fmt::format("{}_{}", stem, ++repeats[stem] + 1);
    }
    const auto chosen = std::ranges::find_if(group.members, [&](const std::string& name) {
      return !has_made_up_name(*members[name]) && name.size() <= longest_kept;
    });
    group.name = chosen != group.members.end() ? *chosen
                 : group.short_name.empty()    ? group.members[0]
                                               : group.short_name;
  }
}

}  // namespace

std::vector<SizeGroup> group_sizes(const std::shared_ptr<const Study>& exact) {
  std::vector<SizeGroup> groups;
  for (const infer::InputSymbol& input : exact->inference().input_symbols) {
    groups.push_back({{input.shared_name}, {}, input.shared_name});
  }
  std::shared_ptr<const Study> tied = exact;
  for (int round = 0; round < most_rounds && !exact->fails(); ++round) {
    std::vector<SizeGroup> fewer = joined(*tied, groups);
    if (fewer.size() == groups.size()) break;
    infer::Options options = exact->options();
    options.ties = ties_of(fewer);
    auto next = exact->redo(std::move(options));
    if (next->fails()) break;
    tied = std::move(next);
    groups = std::move(fewer);
  }
  give_names(*exact, *tied, groups);
  return groups;
}

std::vector<infer::Options::Tie> ties_of(std::span<const SizeGroup> groups, bool joins) {
  std::vector<infer::Options::Tie> ties;
  for (const SizeGroup& group : groups) {
    if (group.members.size() > 1 ? joins : group.name != group.members[0])
      ties.push_back({group.name, group.members});
  }
  return ties;
}

}  // namespace dimwise::analysis
