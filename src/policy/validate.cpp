#include "policy/validate.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "dimwise/notation/contract_pattern.hpp"
#include "infer/wording.hpp"

namespace dimwise::analysis::policy {
namespace {

using Names = std::vector<std::string_view>;

[[noreturn]] void reject(Path path, std::string why) {
  throw Mistake{std::move(path), std::move(why)};
}

/// A suggestion, or else all the choices.
std::string choices(std::string_view name, Names names) {
  std::ranges::sort(names);
  names.erase(std::unique(names.begin(), names.end()), names.end());
  std::string hint = infer::did_you_mean(name, names);
  if (!hint.empty() || names.empty()) return hint;
  return fmt::format(" (it has {})", infer::join_words(names, " and "));
}

/// Anyone may make up a domain, so only one that is all but a known one counts as misspelt.
void check_domain(std::string_view domain, const Path& path) {
  if (domain.empty() || domain == "ai.onnx" || infer::find_domain(domain) != nullptr) return;
  Names near;
  for (const infer::Schema& schema : infer::all_schemas()) {
    const std::string_view known = domain_key(schema.domain().name.view());
    if (domain.starts_with(known) && domain.substr(known.size()).starts_with('.')) return;
    const bool is_as_long = std::abs(std::ssize(known) - std::ssize(domain)) <= 1;
    if (is_as_long && (near.empty() || near.back() != known)) near.push_back(known);
  }
  if (domain == "onnx") reject(path, "no such domain (did you mean 'ai.onnx'?)");
  const std::string hint = infer::did_you_mean(domain, near);
  if (!hint.empty()) reject(path, "no such domain" + hint);
}

void check_range(const OpsetRange& range, const Path& path) {
  if (range.min.value_or(0) < 0 || range.max.value_or(0) < 0) {
    reject(path, "an opset cannot be negative");
  }
  if (range.min && range.max && *range.min > *range.max) reject(path, "min is above max");
}

double as_real(const PolicyNumber& number) {
  return std::visit([](auto held) { return static_cast<double>(held); }, number);
}

void check_bounds(const ValueRule& rule, const Path& path) {
  for (const auto& bound : {rule.min, rule.max, rule.above, rule.below}) {
    if (bound && std::isnan(as_real(*bound))) reject(path, "a bound cannot be NaN");
  }
  for (const auto& low : {rule.min, rule.above}) {
    for (const auto& high : {rule.max, rule.below}) {
      if (low && high && as_real(*low) > as_real(*high)) {
        reject(path, "the lower bound is above the upper one");
      }
    }
  }
  if (rule.length.value_or(0) < 0) reject(path / "length", "cannot be negative");
}

void check_kind(const ValueRule& rule, graph::AttributeKind kind, const Path& path) {
  using enum graph::AttributeKind;
  const bool is_text = kind == text || kind == texts;
  if (!is_text && kind != integer && kind != integers && kind != real && kind != reals) return;
  bool fits = !is_text || !(rule.min || rule.max || rule.above || rule.below || rule.whole);
  const auto check = [&](const std::vector<PolicyValue>& values) {
    for (const PolicyValue& value : values) {
      fits = fits && std::holds_alternative<std::string>(value) == is_text;
    }
  };
  if (rule.one_of) check(*rule.one_of);
  if (rule.one_of_lists) std::ranges::for_each(*rule.one_of_lists, check);
  if (!fits) reject(path, is_text ? "holds text, not numbers" : "holds numbers, not text");
}

class OperatorCheck {
 public:
  OperatorCheck(std::string_view key, Path path)
      : op_(split_operator(key)), path_(std::move(path)) {
    if (op_.name.empty()) reject(path_, "an operator needs a name");
    check_domain(op_.domain, path_);
    versions_ = infer::versions_of(op_.domain, op_.name);
    if (versions_.empty() && infer::find_domain(op_.domain) != nullptr) reject_name();
  }

  void run(const OperatorRule& rule) {
    check_range(rule.opsets, path_ / "opsets");
    check_operands(rule.attributes, rule.inputs, path_);
    const std::set<std::string_view> shared = bound_names_;
    for (std::size_t i = 0; i < rule.combinations.size(); ++i) {
      const Combination& one = rule.combinations[i];
      bound_names_ = shared;
      check_operands(one.attributes, one.inputs, path_ / "combinations" / item_key(i));
    }
  }

 private:
  [[noreturn]] void reject_name() const {
    Names names;
    std::string elsewhere;
    for (const infer::Schema& schema : infer::all_schemas()) {
      if (schema.domain().name.is(op_.domain)) names.push_back(schema.name.view());
      if (schema.name.is(op_.name) && elsewhere.empty()) {
        elsewhere = fmt::format(" (did you mean \"{}.{}\", in quotes?)",
                                domain_key(schema.domain().name.view()), op_.name);
      }
    }
    reject(path_, "no such operator" +
                      (elsewhere.empty() ? infer::did_you_mean(op_.name, names) : elsewhere));
  }

  void check_operands(const std::map<std::string, AttributeRule>& attributes,
                      const std::map<std::string, InputRule>& inputs, const Path& path) {
    for (const auto& [name, rule] : attributes) {
      check_attribute(name, rule, path / "attributes" / name);
    }
    std::vector<std::pair<std::string_view, Path>> in_conditions;
    for (const auto& [name, rule] : inputs) {
      const Path own = path / "inputs" / name;
      check_input_name(name, own);
      check_bounds(rule.value, own);
      if (rule.shape.empty()) continue;
      for (const std::string_view size : check_pattern(rule.shape, own / "shape")) {
        in_conditions.emplace_back(size, own / "shape");
      }
    }
    for (const auto& [size, own] : in_conditions) {
      if (!bound_names_.contains(size)) reject(own, fmt::format("no axis gives '{}'", size));
    }
  }

  void check_attribute(std::string_view name, const AttributeRule& rule, const Path& path) const {
    check_bounds(rule.value, path);
    Names names;
    for (const infer::Schema& schema : versions_) {
      if (const auto* spec = find_attribute(schema, name)) {
        return check_kind(rule.value, spec->kind, path);
      }
      for (const auto& spec : schema.attributes()) names.push_back(spec.name.view());
    }
    if (versions_.empty()) return;
    reject(path, fmt::format("{} has no such attribute{}", op_.name, choices(name, names)));
  }

  void check_input_name(std::string_view name, const Path& path) const {
    const auto position = position_in(name);
    if (versions_.empty()) {
      if (position) return;
      reject(path, "the inputs of an operator that dimwise does not know go by position, from 0");
    }
    Names names;
    for (const infer::Schema& schema : versions_) {
      const std::size_t most = schema.input_count.most;
      const bool is_position =
          position && (*position < most || most == infer::Schema::Limits::unbounded);
      if (is_position || find_input(schema, name)) return;
      for (const auto& input : schema.inputs()) names.push_back(input.name.view());
    }
    reject(path, fmt::format("{} has no such input{}", op_.name, choices(name, names)));
  }

  /// Gives the names that its conditions mention.
  Names check_pattern(std::string_view text, const Path& path) {
    notation::ContractPattern pattern{text, {}, {}, {}, {}};
    // Policies of version 1 may call an axis `long`.
    notation::ContractParser::parse(pattern, notation::ForeignTypes::axes);
    if (pattern.complaint.problem != nullptr) {
      std::string why;
      pattern.complaint.write(text, [&why](char c) { why += c; });
      reject(path, why);
    }
    if (pattern.tensors.size() != 1) {
      reject(path, "must describe one tensor: put axes with commas in brackets, as [n, c]");
    }
    if (pattern.has_dependent_runs || pattern.tensors[0].shared_dtype.end != 0) {
      reject(path, "a policy takes one run of axes without '#', and no $type");
    }
    const std::size_t axes_end = pattern.tensors[0].axes_text.end;
    Names in_conditions;
    for (const notation::Step& step : pattern.steps) {
      if (step.op != notation::Op::name) continue;
      if (step.offset < axes_end) {
        bound_names_.insert(step.text);
      } else {
        in_conditions.push_back(step.text);
      }
    }
    return in_conditions;
  }

  OperatorName op_;
  Path path_;
  std::span<const infer::Schema> versions_;
  std::set<std::string_view> bound_names_;
};

void check(const Policy& policy) {
  for (const LimitKey& key : limit_keys()) {
    if ((policy.*key.member).value_or(0) < 0) reject(Path() / key.name, "cannot be negative");
  }
  for (const auto& [domain, range] : policy.opsets) {
    const Path path = Path() / "opsets" / domain;
    if (domain.empty()) reject(path, "write \"ai.onnx\" for the default domain");
    check_domain(domain, path);
    check_range(range, path);
  }
  std::set<OperatorName> seen;
  for (const auto& [key, rule] : policy.operators) {
    const Path path = Path() / "operators" / key;
    if (!seen.insert(split_operator(key)).second) reject(path, "this operator is listed twice");
    OperatorCheck(key, path).run(rule);
  }
}

}  // namespace

std::optional<Mistake> find_mistake(const Policy& policy) {
  try {
    check(policy);
  } catch (const Mistake& mistake) {
    return mistake;
  }
  return std::nullopt;
}

}  // namespace dimwise::analysis::policy
