#include "infer/rule_table.hpp"

#include <algorithm>
#include <utility>

namespace dimwise::infer {
namespace {

auto key_of(const RuleTable::Entry& entry) { return std::pair(entry.domain, entry.name); }

}  // namespace

const RuleTable& RuleTable::built_in() {
  static const RuleTable table = [] {
    RuleTable filled;
    add_tensor_rules(filled);
    add_network_rules(filled);
    add_transformer_rules(filled);
    add_classical_rules(filled);
    add_control_rules(filled);
    std::ranges::sort(filled.entries_, {}, key_of);
    return filled;
  }();
  return table;
}

void RuleTable::add(std::string_view domain, std::string_view name, Rule rule, Moves moves) {
  entries_.push_back({domain, name, rule, moves});
}

void RuleTable::add(std::string_view domain, std::initializer_list<std::string_view> names,
                    Rule rule) {
  for (const std::string_view name : names) add(domain, name, rule);
}

Rule RuleTable::find(std::string_view domain, std::string_view name) const {
  const Entry* const entry = find_entry(domain, name);
  return entry != nullptr ? entry->rule : nullptr;
}

const RuleTable::Entry* RuleTable::find_entry(std::string_view domain,
                                              std::string_view name) const {
  const auto found = std::ranges::lower_bound(entries_, std::pair(domain, name), {}, key_of);
  return found != entries_.end() && key_of(*found) == std::pair(domain, name) ? &*found : nullptr;
}

}  // namespace dimwise::infer
