// From a policy file to a Policy.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <memory>
#include <system_error>
#include <utility>

#include "dimwise/core/error.hpp"
#include "dimwise/notation/contract_pattern.hpp"
#include "infer/wording.hpp"
#include "platform/input_file.hpp"
#include "policy/toml.hpp"
#include "policy/units.hpp"
#include "policy/validate.hpp"

namespace dimwise {
namespace analysis::policy {
namespace {

using NodeType = toml::node_type;

constexpr std::size_t max_policy_bytes = std::size_t{1} << 20;

[[noreturn]] void reject_line(std::string_view source, std::uint32_t line, std::string_view why) {
  throw Error("invalid-policy", fmt::format("{}:{}: {}", source, std::max(line, 1U), why));
}

/// toml++ recurses once for each part of a dotted key, and sets no limit on them.
void limit_dots(std::string_view text, std::string_view source) {
  constexpr int most_dots = 256;
  std::uint32_t line = 1;
  int dots = 0;
  for (const char c : text) {
    if (c == '\n') {
      ++line;
      dots = 0;
    } else if (c == '.' && ++dots > most_dots) {
      reject_line(source, line, fmt::format("a line may hold at most {} dots", most_dots));
    }
  }
}

void require_utf8(std::string_view text, std::string_view source) {
  const bool has_mark = text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF");
  if (has_mark || (text.size() >= 2 && (text[0] == '\0') != (text[1] == '\0'))) {
    reject_line(source, 1, "the file is in UTF-16, but TOML must be UTF-8: save it as UTF-8");
  }
}

toml::table parse_toml(std::string_view text, std::string_view source) {
  require_utf8(text, source);
  if (text.size() > max_policy_bytes) {
    throw Error("invalid-policy", fmt::format("{}: a policy may be at most 1 MiB long", source));
  }
  limit_dots(text, source);
  try {
    return toml::parse(text);
  } catch (const toml::parse_error& error) {
    reject_line(source, error.source().begin.line,
                fmt::format("this is not valid TOML: {}", error.description()));
  }
}

/// A value, and what an error needs to point at it.
struct Field {
  const toml::node* node;
  Path path;
  std::string_view source;
  std::uint32_t line = 1;

  [[nodiscard]] bool is(NodeType kind) const { return node->type() == kind; }
  [[nodiscard]] const std::string& key() const { return path.back(); }
  [[nodiscard]] std::string text() const { return node->value_or(""); }
  [[nodiscard]] std::int64_t integer() const { return node->value_or(std::int64_t{0}); }
  [[nodiscard]] double real() const { return node->as_floating_point()->get(); }

  [[noreturn]] void reject(std::string why) const {
    reject_line(source, line, Mistake{path, std::move(why)}.text());
  }

  [[noreturn]] void expected(std::string_view what) const {
    constexpr std::array found{"a table",          "a list",    "text",          "a whole number",
                               "a decimal number", "a boolean", "a date or time"};
    const auto kind = static_cast<std::size_t>(std::min(node->type(), NodeType::date));
    reject(fmt::format("must be {}, not {}", what, found.at(kind - 1)));
  }

  /// In the order of their lines.
  [[nodiscard]] std::vector<Field> items() const {
    std::vector<Field> fields;
    if (const toml::table* table = node->as_table()) {
      for (const auto& [key, value] : *table) {
        fields.push_back({&value, path / key.str(), source, key.source().begin.line});
      }
      std::ranges::stable_sort(fields, {}, &Field::line);
    } else if (const toml::array* array = node->as_array()) {
      for (const toml::node& item : *array) {
        fields.push_back({&item, path / item_key(fields.size()), source, item.source().begin.line});
      }
    }
    return fields;
  }

  [[nodiscard]] std::vector<Field> items(NodeType kind, std::string_view what) const {
    if (!is(kind)) expected(what);
    return items();
  }
};

/// Hands out the keys that are asked for, and in the end refuses any other.
class Table {
 public:
  explicit Table(const Field& field) : fields_(field.items(NodeType::table, "a table")) {}

  const Field* take(std::string_view key) {
    known_.push_back(key);
    const auto found =
        std::ranges::find_if(fields_, [key](const Field& one) { return one.key() == key; });
    return found == fields_.end() ? nullptr : &*found;
  }

  template <class T, class Reader>
  void read(std::string_view key, T& into, Reader reader) {
    if (const Field* field = take(key)) into = reader(*field);
  }

  void finish() const;

 private:
  std::vector<Field> fields_;
  std::vector<std::string_view> known_;
};

constexpr std::array<std::pair<std::string_view, bool Policy::*>, 6> switch_keys{{
    {"allow_empty_tensors", &Policy::allow_empty_tensors},
    {"allow_constant_outputs", &Policy::allow_constant_outputs},
    {"allow_unsorted_nodes", &Policy::allow_unsorted_nodes},
    {"finite_attributes", &Policy::finite_attributes},
    {"independent_samples", &Policy::independent_samples},
    {"scan_weights", &Policy::scan_weights},
}};

/// TOML puts a key that follows a [section] into that section, which is easily overlooked.
void refuse_if_misplaced(const Field& field) {
  const std::string& key = field.key();
  const bool is_top_key =
      std::ranges::count(limit_keys(), key, &LimitKey::name) != 0 ||
      std::ranges::any_of(switch_keys, [&](const auto& one) { return one.first == key; }) ||
      key == "dtypes" || key == "weight_dtypes" || key == "allow_other_operators";
  if (is_top_key) field.reject("this key belongs at the top of the file, before any [section]");
}

void Table::finish() const {
  for (const Field& field : fields_) {
    const std::string& key = field.key();
    if (std::ranges::count(known_, key) != 0) continue;
    refuse_if_misplaced(field);
    std::string hint = infer::did_you_mean(key, known_);
    if (hint.empty()) hint = fmt::format(" (here are {})", infer::join_words(known_, " and "));
    field.reject("no such key" + hint);
  }
}

bool read_boolean(const Field& field) {
  if (!field.is(NodeType::boolean)) field.expected("true or false");
  return field.integer() != 0;
}

std::int64_t read_integer(const Field& field) {
  if (!field.is(NodeType::integer)) field.expected("a whole number");
  return field.integer();
}

std::string read_text(const Field& field) {
  if (!field.is(NodeType::string)) field.expected("text in quotes");
  return field.text();
}

std::int64_t read_amount(const Field& field, bool is_bytes) {
  if (field.is(NodeType::integer)) return field.integer();
  const std::string what = fmt::format("a whole number, or text such as {}",
                                       is_bytes ? R"("512 MiB" or "2 GB")" : R"("64 Mi" or "2 M")");
  if (!field.is(NodeType::string)) field.expected(what);
  if (const auto amount = parse_amount(field.text(), is_bytes)) return *amount;
  field.reject(fmt::format("must be {}, not \"{}\"", what, field.text()));
}

PolicyNumber read_number(const Field& field) {
  if (field.is(NodeType::floating_point)) return field.real();
  if (!field.is(NodeType::integer)) field.expected("a number");
  return field.integer();
}

PolicyValue read_value(const Field& field) {
  if (field.is(NodeType::string)) return field.text();
  if (field.is(NodeType::floating_point)) return field.real();
  if (!field.is(NodeType::integer) && !field.is(NodeType::boolean))
    field.expected("a number or text");
  return field.integer();
}

std::vector<PolicyValue> read_values(const Field& field) {
  std::vector<PolicyValue> values;
  for (const Field& item : field.items(NodeType::array, "a list"))
    values.push_back(read_value(item));
  return values;
}

std::vector<std::vector<PolicyValue>> read_lists(const Field& field) {
  std::vector<std::vector<PolicyValue>> lists;
  for (const Field& item : field.items(NodeType::array, "a list of lists")) {
    lists.push_back(read_values(item));
  }
  return lists;
}

[[noreturn]] void reject_dtype(const Field& field) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 3> from_c{
      {{"float", "float32"}, {"double", "float64"}, {"half", "float16"}}};
  std::string name = field.text();
  for (const auto& [theirs, ours] : from_c)
    if (name == theirs) name = ours;
  std::vector<std::string_view> names;
  for (const auto& traits : std::span(detail::dtype_traits).subspan(1))
    names.push_back(traits.name);
  names.insert(names.end(), {"string", "floating", "integer"});
  field.reject(fmt::format("no element type is named '{}'{}", field.text(),
                           infer::did_you_mean(name, names)));
}

std::vector<DType> read_dtypes(const Field& field) {
  std::vector<DType> dtypes;
  for (const Field& item : field.items(NodeType::array, R"(a list such as ["float32"])")) {
    const notation::DTypeSet named = notation::dtypes_named(read_text(item));
    if (named == 0) reject_dtype(item);
    for (std::size_t number = 0; number < detail::dtype_traits.size(); ++number) {
      const auto dtype = static_cast<DType>(number);
      if (((named >> number) & 1U) != 0 && std::ranges::count(dtypes, dtype) == 0) {
        dtypes.push_back(dtype);
      }
    }
  }
  return dtypes;
}

OpsetRange read_opsets(const Field& field) {
  if (field.is(NodeType::integer)) return {field.integer(), field.integer()};
  if (!field.is(NodeType::table))
    field.expected("a version, or a table such as {min = 11, max = 21}");
  OpsetRange range;
  Table table(field);
  table.read("min", range.min, read_integer);
  table.read("max", range.max, read_integer);
  table.finish();
  return range;
}

void read_value_keys(Table& table, ValueRule& rule) {
  table.read("one_of", rule.one_of, read_values);
  table.read("one_of_lists", rule.one_of_lists, read_lists);
  table.read("min", rule.min, read_number);
  table.read("max", rule.max, read_number);
  table.read("above", rule.above, read_number);
  table.read("below", rule.below, read_number);
  table.read("whole", rule.whole, read_boolean);
  table.read("length", rule.length, read_integer);
}

/// One value, or a list of texts, in place of a table.
ValueRule read_shorthand(const Field& field) {
  if (!field.is(NodeType::array)) return {.one_of = std::vector{read_value(field)}};
  if (!std::ranges::all_of(field.items(),
                           [](const Field& one) { return one.is(NodeType::string); })) {
    field.reject(
        "a list of numbers is ambiguous: write {one_of = [...]} for what each element may be, or "
        "{one_of_lists = [[...]]} for the list as a whole");
  }
  return {.one_of = read_values(field)};
}

AttributeRule read_attribute(const Field& field) {
  if (!field.is(NodeType::table)) return {read_shorthand(field)};
  AttributeRule rule;
  Table table(field);
  read_value_keys(table, rule.value);
  table.read("present", rule.present, read_boolean);
  table.finish();
  return rule;
}

InputRule read_input(const Field& field) {
  InputRule rule;
  Table table(field);
  table.read("constant", rule.constant, read_boolean);
  table.read("shape", rule.shape, read_text);
  if (const Field* shape = table.take("shape"); shape != nullptr && rule.shape.empty()) {
    shape->reject(R"(is empty: write "[]" for a scalar, or "..." for any shape)");
  }
  table.read("dtypes", rule.dtypes, read_dtypes);
  table.read("present", rule.present, read_boolean);
  read_value_keys(table, rule.value);
  table.finish();
  return rule;
}

void read_operands(Table& table, std::map<std::string, AttributeRule>& attributes,
                   std::map<std::string, InputRule>& inputs) {
  if (const Field* field = table.take("attributes")) {
    for (const Field& item : field->items(NodeType::table, "a table")) {
      attributes[item.key()] = read_attribute(item);
    }
  }
  if (const Field* field = table.take("inputs")) {
    for (const Field& item : field->items(NodeType::table, "a table")) {
      inputs[item.key()] = read_input(item);
    }
  }
}

std::vector<Combination> read_combinations(const Field& field) {
  std::vector<Combination> combinations;
  for (const Field& item :
       field.items(NodeType::array, "a list of tables, each begun by [[...]]")) {
    Combination& combination = combinations.emplace_back();
    Table table(item);
    read_operands(table, combination.attributes, combination.inputs);
    table.finish();
  }
  if (combinations.empty()) field.reject("is empty: to refuse the operator, write allow = false");
  return combinations;
}

/// Without quotes, TOML takes each dot of a domain for a table within a table.
void refuse_if_unquoted(const Field& field) {
  const std::string& key = field.key();
  if ((key == "ai" || key == "com" || key == "org") && !field.items().empty()) {
    field.reject("a name with dots needs quotes, as in \"ai.onnx\" or \"com.microsoft.Gelu\"");
  }
}

OperatorRule read_operator(const Field& field) {
  refuse_if_misplaced(field);
  refuse_if_unquoted(field);
  if (field.is(NodeType::boolean)) return {.allow = read_boolean(field)};
  if (!field.is(NodeType::table)) field.expected("true, false or a table");
  OperatorRule rule;
  Table table(field);
  table.read("allow", rule.allow, read_boolean);
  table.read("opsets", rule.opsets, read_opsets);
  read_operands(table, rule.attributes, rule.inputs);
  table.read("combinations", rule.combinations, read_combinations);
  table.read("allow_other_attributes", rule.allow_other_attributes, read_boolean);
  table.finish();
  return rule;
}

void read_operators(const Field& field, Policy& policy) {
  if (field.is(NodeType::array)) {
    for (const Field& item : field.items(NodeType::array, ""))
      policy.operators[read_text(item)] = {};
  } else {
    for (const Field& item : field.items(NodeType::table, "a table, or a list of names")) {
      policy.operators[item.key()] = read_operator(item);
    }
  }
  if (policy.operators.empty() && !policy.allow_other_operators) {
    policy.allow_other_operators = false;
  }
}

void check_version(const Field& field) {
  const std::int64_t version = read_integer(field);
  if (version < 1) field.reject("the first version of the format is 1");
  if (version > policy_format_version) {
    field.reject(fmt::format("this dimwise reads policies up to version {}, not {}: upgrade it",
                             policy_format_version, version));
  }
}

Policy read_policy(const Field& top) {
  Policy policy;
  Table table(top);
  // First, since a later version may have other keys.
  if (const Field* version = table.take("version")) check_version(*version);
  for (const LimitKey& key : limit_keys()) {
    if (const Field* field = table.take(key.name)) {
      policy.*key.member = read_amount(*field, key.is_bytes);
    }
  }
  for (const auto& [key, member] : switch_keys) table.read(key, policy.*member, read_boolean);
  table.read("dtypes", policy.dtypes, read_dtypes);
  table.read("weight_dtypes", policy.weight_dtypes, read_dtypes);
  table.read("allow_other_operators", policy.allow_other_operators, read_boolean);
  const Field* const opsets = table.take("opsets");
  const Field* const operators = table.take("operators");
  table.finish();
  if (opsets != nullptr) {
    for (const Field& item : opsets->items(NodeType::table, "a table of domains")) {
      refuse_if_misplaced(item);
      refuse_if_unquoted(item);
      if (item.key() == "min" || item.key() == "max") {
        item.reject(R"(name the domain, as in "ai.onnx" = {min = 11, max = 21})");
      }
      policy.opsets[item.key()] = read_opsets(item);
    }
  }
  if (operators != nullptr) read_operators(*operators, policy);
  return policy;
}

std::uint32_t line_of(Field field, const Path& path) {
  for (const std::string& key : path) {
    const std::vector<Field> items = field.items();
    const auto found = std::ranges::find_if(items, [&](const Field& item) {
      return item.key() == key || (field.is(NodeType::array) && item.text() == key);
    });
    if (found == items.end()) break;
    field = *found;
  }
  return field.line;
}

}  // namespace
}  // namespace analysis::policy

Policy parse_policy(std::string_view text, std::string_view source) {
  using namespace analysis::policy;
  const toml::table table = parse_toml(text, source);
  const Field top{&table, {}, source};
  Policy policy = read_policy(top);
  if (const auto mistake = find_mistake(policy)) {
    reject_line(source, line_of(top, mistake->path), mistake->text());
  }
  return policy;
}

std::string read_policy_text(const std::string& path) {
  using namespace analysis::policy;
  std::string text;
  try {
    text = platform::read_start(path, max_policy_bytes + 1);
  } catch (const std::system_error& error) {
    if (platform::is_absence(error.code())) {
      throw Error("file-not-found", fmt::format("the policy '{}' does not exist", path));
    }
    throw Error("unreadable-file",
                fmt::format("the policy '{}' cannot be read: {}", path, error.code().message()));
  }
  // A failed copy must not pass for a policy that allows everything.
  if (text.empty()) reject_line(path, 1, "the file is empty: to allow anything, write version = 1");
  return text;
}

Policy load_policy(const std::string& path) { return parse_policy(read_policy_text(path), path); }

}  // namespace dimwise
