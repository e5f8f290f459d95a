// Reading the text of a row; rule_case.hpp describes it. Malformed text throws invalid_argument.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "dimwise/graph_builder.hpp"
#include "graph/model.hpp"

namespace dimwise::rule_test {

/// A value as a row states it. Formulas stay text, so that each run can bind their names anew.
struct ValueText {
  struct Range {
    std::string low;
    std::string high;
    std::string step;
    bool attained = false;
  };

  std::string name;
  bool is_left_out = false;
  /// Unknown for `_`.
  graph::TypeKind kind = graph::TypeKind::unknown;
  DType dtype = DType::unknown;
  /// The type for an input that states none.
  DType implied_dtype = DType::float32;
  std::optional<std::vector<std::string>> sizes;
  std::optional<std::vector<std::string>> elements;
  std::optional<Range> range;
  /// What a container holds: each item if `is_itemised`, else one that describes all.
  std::vector<ValueText> items;
  bool is_itemised = false;
  std::string length;

  [[nodiscard]] DType input_dtype() const {
    return dtype == DType::unknown ? implied_dtype : dtype;
  }
  /// The tensor, if all sizes and elements are numbers.
  [[nodiscard]] std::optional<GraphBuilder::Tensor> constant() const;
  /// Every formula in it, those of items too.
  [[nodiscard]] std::vector<std::string> formulas() const;
};

/// Reads `value` or `name: value`.
ValueText read_value(std::string_view text);

/// Adds one operator over these inputs and outputs, or the nodes of a graph, which name their own.
void add_program(GraphBuilder& graph, std::string_view text, const std::vector<std::string>& inputs,
                 const std::vector<std::string>& outputs);

/// Splits at the separators outside brackets and quotes, and trims the parts.
std::vector<std::string> split(std::string_view text, std::string_view separator);

/// The names that a formula uses as sizes, and its numbers.
std::vector<std::string> words_in(std::string_view formula);

}  // namespace dimwise::rule_test
