#include "policy/elements.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <compare>
#include <memory>

#include "graph/tensor.hpp"
#include "infer/wording.hpp"
#include "policy/keys.hpp"
#include "policy/vetting.hpp"
#include "symbolic/decimal.hpp"

namespace dimwise::analysis::policy {
namespace {

using Kind = graph::AttributeKind;

constexpr std::int64_t most_elements = 1 << 20;

/// Rows of "|domain operator attribute version default".
constexpr char defaults_table[] =
#include "policy/defaults.inc"
    "|";

/// The default at this opset; for an attribute that came later, its first default.
std::optional<std::string_view> listed_default(const graph::Operator& op, std::string_view name) {
  // Before it had these attributes, Resize did not behave as their defaults do.
  if (op.domain.empty() && op.name == "Resize" && op.opset < 11) {
    if (name == "coordinate_transformation_mode") return "asymmetric";
    if (name == "nearest_mode") return "floor";
  }
  const std::string_view table(defaults_table, sizeof defaults_table - 1);
  const std::string key = fmt::format("|{} {} {} ", op.domain, op.name, name);
  std::optional<std::string_view> found;
  const auto versions = infer::versions_of(op.domain, op.name);
  const bool existed = std::ranges::any_of(versions, [&](const infer::Schema& schema) {
    return schema.since <= op.opset && find_attribute(schema, name) != nullptr;
  });
  for (auto at = table.find(key); at != std::string_view::npos; at = table.find(key, at + 1)) {
    int since = 0;
    const char* const text =
        std::from_chars(table.data() + at + key.size(), table.data() + table.size(), since).ptr + 1;
    if (since > op.opset && (found || existed)) break;
    found = std::string_view(text, table.data() + table.find('|', at + 1));
  }
  return found == "?" ? std::nullopt : found;
}

Elements parse_default(std::string_view text, Kind kind) {
  Elements elements;
  const bool is_text = kind == Kind::text || kind == Kind::texts;
  const bool is_real = kind == Kind::real || kind == Kind::reals;
  elements.dtype = is_text ? DType::string : is_real ? DType::float32 : DType::int64;
  if (kind == Kind::text) return {DType::string, {std::string(text)}};
  while (!text.empty()) {
    const std::string_view part = text.substr(0, text.find(','));
    if (is_text) {
      elements.values.emplace_back(std::string(part));
    } else if (is_real) {
      elements.values.emplace_back(sym::read_decimal(part).value_or(0));
    } else {
      std::int64_t number = 0;
      std::from_chars(std::to_address(part.begin()), std::to_address(part.end()), number);
      elements.values.emplace_back(number);
    }
    text.remove_prefix(std::min(part.size() + 1, text.size()));
  }
  return elements;
}

/// So that 0.1 in a policy equals the float32 that a model stores for it.
double rounded_to(DType dtype, double number) {
  const int digits = dtype == DType::float32    ? 24
                     : dtype == DType::float16  ? 11
                     : dtype == DType::bfloat16 ? 8
                                                : 53;
  if (!std::isfinite(number)) return number;
  int exponent = 0;
  const double fraction = std::frexp(number, &exponent);
  return std::ldexp(std::nearbyint(std::ldexp(fraction, digits)), exponent - digits);
}

PolicyValue value_of(const PolicyNumber& number) {
  return std::visit([](auto held) { return PolicyValue(held); }, number);
}

std::partial_ordering compare(const PolicyValue& element, const PolicyValue& stated, DType dtype) {
  if (element.index() == stated.index() && !std::holds_alternative<double>(element)) {
    return element <=> stated;
  }
  const auto real = [](const PolicyValue& value) {
    if (const auto* whole = std::get_if<std::int64_t>(&value)) return static_cast<double>(*whole);
    return std::holds_alternative<double>(value) ? std::get<double>(value) : std::nan("");
  };
  return real(element) <=> rounded_to(dtype, real(stated));
}

bool element_meets(const PolicyValue& element, DType dtype, const ValueRule& rule) {
  const auto versus = [&](const PolicyNumber& bound) {
    return compare(element, value_of(bound), dtype);
  };
  const auto equals = [&](const PolicyValue& one) {
    return std::is_eq(compare(element, one, dtype));
  };
  const auto* const real = std::get_if<double>(&element);
  const bool is_whole =
      real != nullptr ? std::isfinite(*real) && std::trunc(*real) == *real : dtype != DType::string;
  return (!rule.one_of || std::ranges::any_of(*rule.one_of, equals)) && (!rule.whole || is_whole) &&
         (!rule.min || std::is_gteq(versus(*rule.min))) &&
         (!rule.max || std::is_lteq(versus(*rule.max))) &&
         (!rule.above || std::is_gt(versus(*rule.above))) &&
         (!rule.below || std::is_lt(versus(*rule.below)));
}

std::string value_text(const PolicyValue& value, DType dtype = DType::unknown) {
  if (const auto* text = std::get_if<std::string>(&value)) return in_quotes(*text);
  if (const auto* whole = std::get_if<std::int64_t>(&value)) return std::to_string(*whole);
  const double real = std::get<double>(value);
  return dtype == DType::float32 ? fmt::format("{}", static_cast<float>(real))
                                 : fmt::format("{}", real);
}

std::string list_text(const std::vector<PolicyValue>& values, DType dtype = DType::unknown) {
  constexpr std::size_t most_shown = 12;
  std::string text;
  for (std::size_t i = 0; i < std::min(values.size(), most_shown); ++i) {
    text += (i == 0 ? "" : ", ") + value_text(values[i], dtype);
  }
  return "[" + text + (values.size() > most_shown ? ", ...]" : "]");
}

std::string joined(const std::vector<std::string>& parts, std::string_view last) {
  const std::vector<std::string_view> views(parts.begin(), parts.end());
  return parts.empty() ? "nothing" : infer::join_words(views, last);
}

}  // namespace

std::optional<graph::Tensor> tensor_of(const graph::Model& model,
                                       const graph::Attribute& attribute) {
  const auto numbers = [](DType dtype, const auto* first, Dims dims) {
    const std::size_t bytes = sizeof *first * (dims.empty() ? 1 : dims[0]);
    return graph::Tensor{
        dtype, true, false, std::move(dims), {reinterpret_cast<const char*>(first), bytes}};
  };
  const auto [first, count] = attribute.list;
  if (attribute.is_reference) return std::nullopt;
  switch (attribute.kind) {
    case Kind::real: return numbers(DType::float32, &attribute.real, {});
    case Kind::integer: return numbers(DType::int64, &attribute.integer, {});
    case Kind::reals: return numbers(DType::float32, model.reals.data() + first, Dims(1, count));
    case Kind::integers:
      return numbers(DType::int64, model.integers.data() + first, Dims(1, count));
    case Kind::text: return graph::Tensor{DType::string, true, false, {}, {}};
    case Kind::texts: return graph::Tensor{DType::string, true, false, Dims(1, count), {}};
    case Kind::tensor:
    case Kind::sparse_tensor:
      if (static_cast<std::uint64_t>(attribute.integer) >= model.tensors.size()) break;
      return model.tensors[attribute.integer];
    default: break;
  }
  return std::nullopt;
}

std::optional<Elements> elements_of(const graph::Tensor& tensor) {
  const auto count = graph::element_count(tensor);
  if (!count || *count > most_elements) return std::nullopt;
  Elements elements{tensor.dtype};
  if (Dims integers; graph::read_integers(tensor, integers)) {
    elements.values.assign(integers.begin(), integers.end());
    return elements;
  }
  std::string buffer;
  const auto raw = graph::read_raw(tensor, buffer);
  if (!raw || !is_floating(tensor.dtype) || dtype_bits(tensor.dtype) < 16) return std::nullopt;
  for (std::int64_t i = 0; i < *count; ++i) {
    elements.values.emplace_back(graph::real_at(*raw, i, tensor.dtype));
  }
  return elements;
}

std::optional<Elements> elements_of(const graph::Model& model, const graph::Attribute& attribute) {
  if (attribute.kind == Kind::text) return Elements{DType::string, {std::string(attribute.text)}};
  if (attribute.kind != Kind::texts) {
    const auto tensor = tensor_of(model, attribute);
    return tensor ? elements_of(*tensor) : std::nullopt;
  }
  if (attribute.list.count > most_elements) return std::nullopt;
  Elements elements{DType::string};
  for (const std::string_view text : graph::Model::view(model.texts, attribute.list)) {
    elements.values.emplace_back(std::string(text));
  }
  return elements;
}

std::optional<Elements> default_of(const graph::Operator& op, std::string_view attribute,
                                   std::optional<int> axes) {
  for (const infer::Schema& schema : infer::versions_of(op.domain, op.name)) {
    const infer::AttributeSpec* const spec = find_attribute(schema, attribute);
    if (spec == nullptr) continue;
    if (const auto text = listed_default(op, attribute)) return parse_default(*text, spec->kind);
    // The specification gives these in words only.
    const bool is_one = attribute == "strides" || attribute == "dilations";
    const bool is_zero = attribute == "pads" || attribute == "output_padding";
    if (spec->is_required || spec->kind != Kind::integers || (!is_one && !is_zero)) break;
    const int count = axes ? *axes * (attribute == "pads" ? 2 : 1) : 1;
    return Elements{DType::int64, std::vector<PolicyValue>(count, std::int64_t{is_one ? 1 : 0}),
                    axes.has_value()};
  }
  return std::nullopt;
}

Answer meets(const Elements& elements, const ValueRule& rule) {
  const auto fits = [&](const PolicyValue& one) {
    return element_meets(one, elements.dtype, rule);
  };
  const auto is_it = [&](const std::vector<PolicyValue>& list) {
    return std::ranges::equal(elements.values, list, [&](const auto& a, const auto& b) {
      return std::is_eq(compare(a, b, elements.dtype));
    });
  };
  if (!std::ranges::all_of(elements.values, fits)) return Answer::no;
  if (!elements.has_length && (rule.length || rule.one_of_lists)) return Answer::unknown;
  if (rule.length && *rule.length != std::ssize(elements.values)) return Answer::no;
  return !rule.one_of_lists || std::ranges::any_of(*rule.one_of_lists, is_it) ? Answer::yes
                                                                              : Answer::no;
}

std::string elements_text(const Elements& elements) {
  return elements.values.size() == 1 ? value_text(elements.values[0], elements.dtype)
                                     : list_text(elements.values, elements.dtype);
}

std::string rule_text(const ValueRule& rule) {
  std::vector<std::string> parts;
  const auto add_choices = [&](const auto& choices, auto text_of) {
    std::vector<std::string> texts;
    texts.reserve(choices.size());
    for (const auto& one : choices) texts.push_back(text_of(one, DType::unknown));
    parts.push_back(joined(texts, " or "));
  };
  if (rule.one_of) add_choices(*rule.one_of, value_text);
  if (rule.one_of_lists) add_choices(*rule.one_of_lists, list_text);
  if (rule.whole) parts.emplace_back("whole");
  if (rule.min) parts.push_back("at least " + value_text(value_of(*rule.min)));
  if (rule.above) parts.push_back("above " + value_text(value_of(*rule.above)));
  if (rule.max) parts.push_back("at most " + value_text(value_of(*rule.max)));
  if (rule.below) parts.push_back("below " + value_text(value_of(*rule.below)));
  if (rule.length) parts.push_back(fmt::format("of length {}", *rule.length));
  return joined(parts, " and ");
}

}  // namespace dimwise::analysis::policy
