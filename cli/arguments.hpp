// The command line, parsed.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "dimwise/model/options.hpp"
#include "dimwise/model/rewrite.hpp"

namespace dimwise::cli {

struct Command;

/// The flags that say what to analyse, as they were typed.
struct SizeFlags {
  std::vector<std::string> dims;
  std::vector<std::string> input_shapes;
  std::vector<std::string> values;
  std::vector<std::string> renames;
  std::vector<std::string> freed_inputs;
  std::vector<std::string> freed_outputs;
  std::vector<std::string> exported_at;
  std::vector<std::string> opt;
};

struct Arguments {
  /// Null if only the `announcement` was asked for, or if that has no key, the version.
  const Command* command = nullptr;
  /// Its key in JSON, and its text.
  std::pair<std::string, std::string> announcement;
  std::vector<std::string> models;
  /// What to explain, the format of a config, or the new model of a diff.
  std::string name;
  std::string output;
  std::string name_space;  ///< of a header
  bool is_verbose = false;
  RewriteOptions how;
  FreeOptions to_free;
  Sizes opt;
  /// The path of a policy, which is not yet among the options.
  std::optional<std::string> policy;
  AnalysisOptions options;
};

/// Throws an Error with the code "usage".
Arguments parse_arguments(const std::vector<std::string>& words);
/// Adds what the flags say to the options, or throws an Error with the code "usage".
void apply_size_flags(const SizeFlags& flags, Arguments& arguments);

}  // namespace dimwise::cli
