// Which rule serves which operator.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <span>
#include <string_view>
#include <vector>

namespace dimwise::infer {

class Site;

/// One rule serves every opset version of its operator.
using Rule = void (*)(Site&);

namespace domain {
inline constexpr std::string_view onnx;
inline constexpr std::string_view ml = "ai.onnx.ml";
inline constexpr std::string_view microsoft = "com.microsoft";
}  // namespace domain

/// The inputs that supply all the elements of an operator that only moves or casts elements.
enum class Moves : std::uint8_t { nothing, first_input, all_inputs };

class RuleTable {
 public:
  struct Entry {
    std::string_view domain;
    std::string_view name;
    Rule rule;
    Moves moves;
  };

  static const RuleTable& built_in();

  /// Names must be literals.
  void add(std::string_view domain, std::string_view name, Rule rule, Moves moves = Moves::nothing);
  void add(std::string_view domain, std::initializer_list<std::string_view> names, Rule rule);

  // These are null if there is none.
  [[nodiscard]] Rule find(std::string_view domain, std::string_view name) const;
  [[nodiscard]] const Entry* find_entry(std::string_view domain, std::string_view name) const;
  /// Sorted by domain and name.
  [[nodiscard]] std::span<const Entry> entries() const { return entries_; }

 private:
  std::vector<Entry> entries_;
};

// One for each folder of rules/.
void add_tensor_rules(RuleTable& table);
void add_network_rules(RuleTable& table);
void add_transformer_rules(RuleTable& table);
void add_classical_rules(RuleTable& table);
void add_control_rules(RuleTable& table);

}  // namespace dimwise::infer
