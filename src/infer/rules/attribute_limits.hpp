// What operators demand of their attributes, where no shape depends on it.
#pragma once

#include <limits>
#include <span>
#include <string_view>
#include <vector>

#include "graph/model.hpp"

namespace dimwise::infer {

class Site;

struct AttributeLimit {
  enum class Kind : std::uint8_t {
    range,          ///< each number lies from `low` to `high`
    positive,       ///< each number is above 0
    choice,         ///< each text is among `words`
    any_case,       ///< the same, in lower case
    filled,         ///< a list that is given is not empty
    required,       ///< it is given, and not empty
    same_length,    ///< all have the first one's length; one that is absent has 0
    same_if_given,  ///< the same, for those that are given
    exactly_one,    ///< is given
    kept_input,     ///< the input at `low`, or any from there on, is not listed with an empty name
    kept_output,
  };

  /// Lists are separated by blanks. No operators means all.
  std::string_view operators;
  std::string_view attributes;
  Kind kind;
  double low = 0;
  double high = std::numeric_limits<double>::infinity();
  std::string_view words = {};
  /// Breaking it is an error. Any other limit is ONNX Runtime's own.
  bool is_standard = false;
};

std::vector<const AttributeLimit*> limits_of(const graph::Operator& op);
void check_limits(Site& site, std::span<const AttributeLimit* const> all);

}  // namespace dimwise::infer
