#include "dimwise/model/header.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <set>
#include <vector>

#include "analysis/state.hpp"
#include "conditions/zeros.hpp"
#include "dimwise/notation/axis_list.hpp"

namespace dimwise {
namespace {

using Lines = std::vector<std::string>;

bool is_word_character(char c) {
  const auto code = static_cast<unsigned char>(c);
  return code < 0x80 && (notation::is_letter(code) || notation::is_digit(code));
}

/// Octal escapes end after three digits, whatever follows. '?' could begin a trigraph.
std::string literal(std::string_view text) {
  std::string quoted = "\"";
  for (const char c : text) {
    const bool is_plain = c >= ' ' && c <= '~' && c != '"' && c != '\\' && c != '?';
    quoted += is_plain ? std::string(1, c) : fmt::format("\\{:03o}", static_cast<unsigned char>(c));
  }
  return quoted + '"';
}

/// What errors call a tensor.
std::string label(std::string name) {
  std::ranges::replace_if(name, [](char c) { return !is_word_character(c); }, '_');
  return name.empty() || (name[0] >= '0' && name[0] <= '9') ? '_' + name : name;
}

bool is_namespace(std::string_view name) {
  const std::size_t colons = name.find("::");
  if (colons != std::string_view::npos) {
    return is_namespace(name.substr(0, colons)) && is_namespace(name.substr(colons + 2));
  }
  return label(std::string(name)) == name;
}

class HeaderWriter {
 public:
  explicit HeaderWriter(const Analysis& analysis) : analysis_(analysis) {
    for (const SymbolInfo& symbol : analysis.symbols()) symbols_.insert(symbol.name);
  }

  std::string write(std::string_view name_space) {
    out_ = fmt::format(
        R"(// Written by `dimwise header`. Check a run's tensors, in the order of the lists of names:
//
//     const auto sizes = dimwise::match<{0}::inputs>(input...);
//     dimwise::match<{0}::outputs>(output..., sizes);
#pragma once

#include <array>
#include <string_view>

#include <dimwise/contract.hpp>

namespace {0} {{
)",
        name_space);
    section("input", analysis_.inputs());
    section("output", analysis_.outputs());
    return out_ + fmt::format("\n}}  // namespace {}\n", name_space);
  }

 private:
  void section(std::string_view role, std::vector<ValueInfo> values) {
    out_ += '\n';
    std::erase_if(values, [&](const ValueInfo& value) {
      const bool is_left_out = value.kind != ValueKind::tensor || value.has_default;
      if (is_left_out) note("Left out, as it has a default or is not a tensor", value.name);
      return is_left_out;
    });
    out_ += fmt::format("inline constexpr std::array<std::string_view, {}> {}_names = {{{{\n",
                        values.size(), role);
    for (const ValueInfo& value : values) {
      out_ += fmt::format("    {{{}, {}}},\n", literal(value.name), value.name.size());
      bind_axes(value);
    }
    out_ += "}};\n\n";
    if (values.empty()) return;

    Lines lines;
    for (const ValueInfo& value : values) {
      lines.push_back(tensor(value) + (&value == &values.back() ? "" : ", "));
    }
    if (role == "input") {
      for (const std::string& holds : conditions()) {
        lines.push_back((lines.size() == values.size() ? " where " : " and ") + holds);
      }
    }
    pattern(role, lines);
  }

  void note(std::string_view remark, std::string_view text) {
    out_ += fmt::format("// {}: {}\n", remark, literal(text));
  }

  void pattern(std::string_view role, const Lines& lines) {
    out_ += fmt::format("inline constexpr dimwise::FixedString {}s =", role);
    std::size_t bytes = 0;
    for (const std::string& line : lines) {
      out_ += "\n    " + literal(line);
      bytes += line.size();
    }
    out_ += ";\n";
    if (bytes <= notation::max_pattern_bytes) return;
    throw Error("too-large", fmt::format("the {}s need a pattern of {} bytes, and the limit is {}",
                                         role, bytes, notation::max_pattern_bytes));
  }

  /// A shape that the file merely claims may be stale, and must not refuse a good run.
  static bool has_shape(const ValueInfo& value) { return value.shape && !value.is_declared; }

  void bind_axes(const ValueInfo& value) {
    if (!has_shape(value)) return;
    for (const Dim& size : *value.shape) {
      if (notation::is_name(size.formula)) bound_.insert(size.formula);
    }
  }

  [[nodiscard]] std::string tensor(const ValueInfo& value) const {
    std::string text = label(value.name) + ": ";
    if (value.dtype != DType::unknown) text += dtype_name(value.dtype);
    if (!has_shape(value)) return text + "[...]";
    text += '[';
    for (const Dim& size : *value.shape) {
      text += (text.back() == '[' ? "" : ", ") + restate(size.formula).value_or("_");
    }
    return text + ']';
  }

  /// The formula as a pattern must spell it. Empty unless each of its names is on some axis.
  [[nodiscard]] std::optional<std::string> restate(const std::string& formula) const {
    const notation::ParsedFormula parsed = notation::parse_formula(formula);
    if (parsed.error) return std::nullopt;
    std::string text;
    std::size_t copied = 0;
    for (const notation::Step& step : parsed.steps) {
      if (step.op != notation::Op::name) continue;
      std::string name(step.text);
      if (!bound_.contains(name)) return std::nullopt;
      if (name == "where" || name == "_") {
        while (symbols_.contains(name)) name += '_';
      }
      text += formula.substr(copied, step.offset - copied) + name;
      copied = step.offset + step.text.size();
    }
    return text + formula.substr(copied);
  }

  /// The conditions were derived for sizes from 1 up, so 0 passes only where they are proved to
  /// suffice for it too.
  Lines conditions() {
    const auto may_be_zero = sizes_that_may_be_zero(analysis::State::of(analysis_).study());
    Lines claims;
    for (const std::string& holds : analysis_.assumptions()) {
      const std::string name = holds.substr(0, holds.find(' '));
      if (holds == name + " >= 0" || (holds == name + " >= 1" && may_be_zero.contains(name)))
        continue;
      if (const auto text = restate(holds)) claims.push_back(enclosed(*text));
    }
    for (const Condition& condition : analysis_.conditions()) {
      if (const auto text = restate(condition.holds)) {
        claims.push_back(enclosed(*text));
      } else {
        note("Not checked, as no axis gives its sizes", condition.holds);
      }
    }
    return claims;
  }

  static std::string enclosed(const std::string& text) {
    const bool is_loose =
        text.find(" or ") != std::string::npos || text.find(" if ") != std::string::npos;
    return is_loose ? '(' + text + ')' : text;
  }

  const Analysis& analysis_;
  std::set<std::string> symbols_;
  std::set<std::string> bound_;
  std::string out_;
};

}  // namespace

std::string contract_header(const Analysis& analysis, std::string_view name_space) {
  if (!is_namespace(name_space)) {
    throw Error("usage", fmt::format("'{}' cannot name a C++ namespace", name_space));
  }
  if (!analysis.ok()) throw Error("cannot-run", "a model that fails has no contract");
  return HeaderWriter(analysis).write(name_space);
}

}  // namespace dimwise
