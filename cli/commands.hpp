// The commands: what each takes, and what it does with one model.
#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "arguments.hpp"
#include "console.hpp"

namespace dimwise::cli {

/// What a command may take besides one model and the flags that all share.
enum class Extra : std::uint8_t {
  none,
  several_models,
  name,
  bodies,
  name_space,
  rewriting,
  fixing,
  freeing,
  second_model,
  format,
  tolerate_errors
};

struct Command {
  const char* name;
  const char* help;
  /// Gives false if the model fails, and throws an Error if the command cannot be carried out.
  bool (*run)(const std::string& model, const Arguments& arguments, const Console& console);
  Extra extra = Extra::none;
  /// What -o names, such as "OUT.hpp", or null if the command writes no file.
  const char* output = nullptr;

  [[nodiscard]] bool takes(Extra wanted) const { return extra == wanted; }
};

std::span<const Command> commands();

}  // namespace dimwise::cli
