#pragma once

#include <string>

namespace dimwise {

/// How messages name the options that they suggest, for a front that spells them otherwise.
struct OptionNames {
  std::string dims = "dims";
  std::string input_shapes = "input_shapes";
  std::string assume = "the assumption";
  std::string freeze_initializers = "freeze_initializers";
  std::string no_checks = "turning checks off";
  std::string tie_axes = "tie_axes";
  std::string values = "values";
  std::string max_constant_bytes = "max_constant_bytes";
  std::string opt = "opt";
};

}  // namespace dimwise
