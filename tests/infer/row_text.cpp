#include "row_text.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <cstdlib>
#include <map>
#include <stdexcept>

namespace dimwise::rule_test {
namespace {

using Attribute = GraphBuilder::Attribute;
using graph::TypeKind;
using std::string_view;

constexpr int newest_onnx_opset = 29;
constexpr int newest_ml_opset = 5;

[[noreturn]] void malformed(string_view problem, string_view text) {
  throw std::invalid_argument(std::string(problem) + " at \"" + std::string(text) + '"');
}

bool is_word(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_'; }

string_view trimmed(string_view text) {
  const std::size_t first = text.find_first_not_of(" \n;");
  if (first == string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(" \n;") - first + 1);
}

/// The first `wanted` outside brackets and quotes.
std::size_t find_outer(string_view text, string_view wanted) {
  int depth = 0;
  bool quoted = false;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '\'') quoted = !quoted;
    if (quoted) continue;
    if (depth == 0 && text.substr(i).starts_with("=>")) {
      ++i;
    } else if (depth == 0 && text.substr(i).starts_with(wanted)) {
      return i;
    } else if (string_view("([{").find(text[i]) != string_view::npos) {
      ++depth;
    } else if (string_view(")]}").find(text[i]) != string_view::npos) {
      --depth;
    }
  }
  return string_view::npos;
}

class Cursor {
 public:
  explicit Cursor(string_view text) : rest_(trimmed(text)) {}

  [[nodiscard]] string_view rest() const { return rest_; }
  [[nodiscard]] bool at(string_view prefix) const { return rest_.starts_with(prefix); }
  bool accept(string_view prefix) { return at(prefix) && (take(prefix.size()), true); }

  string_view word(string_view also = "") {
    const auto end = std::ranges::find_if_not(
        rest_, [&](char c) { return is_word(c) || also.find(c) != string_view::npos; });
    return take(end - rest_.begin());
  }
  /// The text before `closer`, which is passed too.
  string_view until(string_view closer) {
    const std::size_t end = find_outer(rest_, closer);
    if (end == string_view::npos) malformed("expected " + std::string(closer), rest_);
    return take(end + closer.size()).substr(0, end);
  }
  string_view between(string_view opener, string_view closer) {
    if (!accept(opener)) malformed("expected " + std::string(opener), rest_);
    return until(closer);
  }
  std::vector<std::string> list(string_view opener, string_view closer) {
    return split(between(opener, closer), ",");
  }

 private:
  string_view take(std::size_t count) {
    const string_view taken = rest_.substr(0, count);
    rest_ = trimmed(rest_.substr(count));
    return taken;
  }

  string_view rest_;
};

std::optional<std::int64_t> as_integer(const std::string& text) {
  char* end = nullptr;
  const std::int64_t value = std::strtoll(text.c_str(), &end, 10);
  return !text.empty() && *end == '\0' ? std::optional(value) : std::nullopt;
}

std::optional<double> as_real(const std::string& text) {
  char* end = nullptr;
  const double value = std::strtod(text.c_str(), &end);
  return !text.empty() && *end == '\0' ? std::optional(value) : std::nullopt;
}

template <class T>
std::optional<std::vector<T>> all_as(const std::vector<std::string>& texts,
                                     std::optional<T> (*convert)(const std::string&)) {
  std::vector<T> values;
  for (const std::string& text : texts) {
    const std::optional<T> value = convert(text);
    if (!value) return std::nullopt;
    values.push_back(*value);
  }
  return values;
}

/// `{1, 2}`, or a bare scalar.
void read_elements(Cursor& cursor, ValueText& value) {
  const bool is_list = cursor.at("{");
  value.elements = is_list ? cursor.list("{", "}") : std::vector{std::string(cursor.rest())};
  if (!is_list) cursor = Cursor("");
  for (std::string& element : *value.elements) {
    if (element == "true" || element == "false") {
      element = element == "true" ? "1" : "0";
      if (!value.sizes) value.implied_dtype = DType::boolean;
    } else if (!value.sizes && element.find('.') != std::string::npos) {
      value.implied_dtype = DType::float32;
    }
  }
  if (value.sizes) return;
  value.sizes.emplace();
  if (is_list) value.sizes->push_back(std::to_string(value.elements->size()));
}

void read_range(Cursor& cursor, ValueText& value) {
  const bool attained = cursor.accept("in ");
  if (!attained && !cursor.accept("within ")) return;
  const std::string low(trimmed(cursor.until("..")));
  const std::vector<std::string> rest = split(cursor.rest(), " step ");
  value.range = {low, rest.at(0), rest.size() > 1 ? rest[1] : "", attained};
  cursor = Cursor("");
}

bool read_container(Cursor& cursor, ValueText& value) {
  if (cursor.at("seq{")) {
    value.kind = TypeKind::sequence;
    value.is_itemised = true;
    for (const std::string& item : cursor.list("seq{", "}")) {
      value.items.push_back(read_value(item));
    }
    value.length = std::to_string(value.items.size());
  } else if (cursor.at("seq(") || cursor.at("optional(")) {
    value.kind = cursor.word() == "seq" ? TypeKind::sequence : TypeKind::optional;
    const std::vector<std::string> parts = cursor.list("(", ")");
    value.items.push_back(read_value(parts.at(0)));
    if (parts.size() > 1) value.length = parts[1];
  } else if (cursor.at("map(")) {
    value.kind = TypeKind::map;
    const std::vector<std::string> parts = cursor.list("map(", ")");
    value.dtype = dtype_from_name(parts.at(0)).value();
    value.items.push_back(read_value(parts.at(1)));
  } else {
    return false;
  }
  return true;
}

void read_tensor(Cursor& cursor, ValueText& value) {
  value.kind = TypeKind::tensor;
  Cursor ahead = cursor;
  if (const std::optional<DType> dtype = dtype_from_name(ahead.word())) {
    value.dtype = *dtype;
    cursor = ahead;
  }
  if (cursor.accept("[...]")) {
    read_range(cursor, value);
  } else if (cursor.at("[")) {
    value.sizes = cursor.list("[", "]");
    if (cursor.accept("=")) read_elements(cursor, value);
    read_range(cursor, value);
  } else {
    value.implied_dtype = DType::int64;
    read_elements(cursor, value);
  }
}

GraphBuilder::Type declared_type(const ValueText& value) {
  using Type = GraphBuilder::Type;
  switch (value.kind) {
    case TypeKind::unknown: return {};
    case TypeKind::sequence: return Type::sequence(declared_type(value.items.at(0)));
    case TypeKind::optional: return Type::optional(declared_type(value.items.at(0)));
    case TypeKind::map: return Type::map(value.dtype, declared_type(value.items.at(0)));
    case TypeKind::tensor: break;
  }
  if (!value.sizes) return Type::unranked(value.input_dtype());
  std::vector<GraphBuilder::Axis> axes;
  for (const std::string& size : *value.sizes) {
    if (const auto fixed = as_integer(size)) {
      axes.emplace_back(*fixed);
    } else {
      axes.emplace_back(size == "?" ? std::string() : size);
    }
  }
  return Type::tensor(value.input_dtype(), std::move(axes));
}

GraphBuilder::Tensor constant_in(string_view text) {
  std::optional<GraphBuilder::Tensor> tensor = read_value(text).constant();
  if (!tensor) malformed("expected a constant", text);
  return std::move(*tensor);
}

std::string unquoted(const std::string& text) {
  return text.starts_with('\'') ? text.substr(1, text.size() - 2) : text;
}

class ProgramReader {
 public:
  struct Head {
    std::string op;
    std::vector<Attribute> attributes;
  };

  Head read_head(Cursor& cursor) {
    Head head{std::string(cursor.word(".")), {}};
    const std::size_t dot = head.op.rfind('.');
    const std::string domain = dot == std::string::npos ? "" : head.op.substr(0, dot);
    opsets_.emplace(domain, 1);
    if (cursor.accept("@")) opsets_[domain] = std::stoi(std::string(cursor.word()));
    if (!cursor.at("<")) return head;
    for (const std::string& item : cursor.list("<", ">")) {
      Cursor attribute(item);
      std::string name(trimmed(attribute.until("=")));
      head.attributes.emplace_back(std::move(name), read_content(std::string(attribute.rest())));
    }
    return head;
  }

  void read_nodes(GraphBuilder& graph, string_view text) {
    for (Cursor cursor(text); !cursor.rest().empty();) {
      std::vector<std::string> outputs = split(cursor.until("="), ",");
      Head head = read_head(cursor);
      std::vector<std::string> inputs = cursor.list("(", ")");
      for (std::string& input : inputs) {
        if (input.empty() || is_name(input)) continue;
        std::string name = "constant." + std::to_string(constants_++);
        graph.constant(name, constant_in(input));
        input = std::move(name);
      }
      graph.node(head.op, std::move(inputs), std::move(outputs), std::move(head.attributes));
    }
  }

  void import_opsets(GraphBuilder& graph) const {
    for (const auto& [domain, version] : opsets_) graph.opset(domain, version);
  }

 private:
  static bool is_name(const std::string& text) {
    return std::ranges::all_of(text, is_word) && !as_integer(text) && text != "true" &&
           text != "false";
  }

  Attribute::Content read_content(const std::string& text) {
    Cursor cursor(text);
    if (cursor.at("(")) return std::make_shared<const GraphBuilder>(read_body(cursor));
    if (cursor.at("tensor(")) return constant_in(cursor.between("tensor(", ")"));
    if (cursor.at("type(")) return declared_type(read_value(cursor.between("type(", ")")));
    if (cursor.at("[")) return read_list(cursor.list("[", "]"));
    if (const auto integer = as_integer(text)) return *integer;
    if (const auto real = as_real(text)) return static_cast<float>(*real);
    if (const auto dtype = dtype_from_name(text)) return static_cast<std::int64_t>(*dtype);
    return unquoted(text);
  }

  static Attribute::Content read_list(std::vector<std::string> items) {
    if (auto integers = all_as(items, as_integer)) return std::move(*integers);
    if (auto reals = all_as(items, as_real))
      return std::vector<float>(reals->begin(), reals->end());
    for (std::string& item : items) item = unquoted(item);
    return items;
  }

  GraphBuilder read_body(Cursor& cursor) {
    GraphBuilder body;
    for (const std::string& input : cursor.list("(", ")")) {
      const ValueText value = declaration(input);
      body.input(value.name, declared_type(value));
    }
    for (const std::string& output : cursor.list("=> (", ")")) {
      const ValueText value = declaration(output);
      body.output(value.name, declared_type(value));
    }
    read_nodes(body, cursor.between("{", "}"));
    return body;
  }

  static ValueText declaration(const std::string& text) {
    return read_value(is_name(text) ? text + ": _" : text);
  }

  std::map<std::string, int> opsets_{{"", newest_onnx_opset}, {"ai.onnx.ml", newest_ml_opset}};
  int constants_ = 0;
};

}  // namespace

std::optional<GraphBuilder::Tensor> ValueText::constant() const {
  if (!sizes || !elements) return std::nullopt;
  const auto dims = all_as(*sizes, as_integer);
  if (!dims) return std::nullopt;
  if (is_floating(input_dtype())) {
    const auto reals = all_as(*elements, as_real);
    if (reals) return GraphBuilder::Tensor::reals(input_dtype(), *dims, *reals);
  } else if (const auto integers = all_as(*elements, as_integer)) {
    return GraphBuilder::Tensor::integers(input_dtype(), *dims, *integers);
  }
  return std::nullopt;
}

std::vector<std::string> ValueText::formulas() const {
  std::vector<std::string> all{length};
  const auto add = [&](const std::vector<std::string>& more) {
    all.insert(all.end(), more.begin(), more.end());
  };
  if (sizes) add(*sizes);
  if (elements) add(*elements);
  if (range) add({range->low, range->high, range->step});
  for (const ValueText& item : items) add(item.formulas());
  return all;
}

ValueText read_value(string_view text) {
  ValueText value;
  Cursor cursor(text);
  if (find_outer(text, ":") != string_view::npos) value.name = trimmed(cursor.until(":"));
  value.is_left_out = cursor.rest().empty();
  if (value.is_left_out || cursor.rest() == "_") return value;
  if (!read_container(cursor, value)) read_tensor(cursor, value);
  if (!cursor.rest().empty()) malformed("unexpected text", cursor.rest());
  return value;
}

void add_program(GraphBuilder& graph, string_view text, const std::vector<std::string>& inputs,
                 const std::vector<std::string>& outputs) {
  ProgramReader reader;
  // A graph's first `=` comes before any attribute.
  if (text.find('=') < text.find('<')) {
    reader.read_nodes(graph, text);
  } else {
    Cursor cursor(text);
    ProgramReader::Head head = reader.read_head(cursor);
    if (!cursor.rest().empty()) malformed("unexpected text", cursor.rest());
    graph.node(head.op, inputs, outputs, std::move(head.attributes));
  }
  reader.import_opsets(graph);
}

std::vector<std::string> split(string_view text, string_view separator) {
  std::vector<std::string> parts;
  if (trimmed(text).empty()) return parts;
  for (std::size_t end = 0; end != string_view::npos;) {
    end = find_outer(text, separator);
    parts.emplace_back(trimmed(text.substr(0, end)));
    if (end != string_view::npos) text.remove_prefix(end + separator.size());
  }
  return parts;
}

std::vector<std::string> words_in(string_view formula) {
  constexpr std::array<string_view, 9> keywords{"and", "or", "not",  "if",   "else",
                                                "in",  "_",  "True", "False"};
  std::vector<std::string> words;
  for (Cursor cursor(formula); !cursor.rest().empty();) {
    const string_view word = cursor.word();
    if (word.empty()) {
      cursor.accept(cursor.rest().substr(0, 1));
    } else if (!cursor.at("(") && std::ranges::find(keywords, word) == keywords.end()) {
      words.emplace_back(word);
    }
  }
  return words;
}

}  // namespace dimwise::rule_test
