// What a caller can tell an analysis.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "dimwise/core/small_vector.hpp"
#include "dimwise/model/option_names.hpp"
#include "dimwise/model/policy.hpp"
#include "dimwise/model/runtime.hpp"

namespace dimwise {

class RuleContext;

/// One size, or all from `min` to `max`.
struct SizeRange {
  SizeRange() = default;
  SizeRange(std::int64_t size) : min(size), max(size) {}
  SizeRange(std::int64_t least, std::optional<std::int64_t> most) : min(least), max(most) {}

  std::int64_t min = 1;
  std::optional<std::int64_t> max;  ///< empty for no limit
};

/// The rule for one operator (see rule.hpp). It takes precedence over a built-in one. An analysis
/// keeps it, and may call it again later and from any thread, to answer for other sizes.
struct CustomRule {
  std::string domain;
  std::string op;
  std::function<void(RuleContext&)> rule;
};

struct AnalysisOptions {
  /// By a symbol's name, its `dim_param`, or a short name, which sets all sizes of its tie. A range
  /// replaces the assumed minimum.
  std::map<std::string, SizeRange> dims = {};
  /// -1 leaves an axis free. The empty name stands for a model's only input.
  std::map<std::string, Dims> input_shapes = {};
  /// Conditions to take for granted, such as "total == past + seq".
  std::vector<std::string> assumptions = {};
  /// The elements of small inputs, as formulas.
  std::map<std::string, std::vector<std::string>> values = {};
  std::vector<CustomRule> rules = {};
  /// Take an initializer that is also an input as a constant.
  bool freeze_initializers = false;
  /// Report an error unless every size in the ranges provably runs.
  bool strict = false;
  /// Also list the values inside If, Loop and Scan bodies and inside function calls.
  bool list_bodies = false;
  /// Report an error unless `Cost::session_bytes` stays within this, or under `Runtime::onnx`,
  /// `Cost::total_bytes`. If one input size has no upper end, it is enough that some size fits:
  /// `Analysis::memory_fit` gives the largest.
  std::optional<std::int64_t> max_memory = {};
  /// Report an error for each rule of it that does not provably hold at every size in the ranges.
  std::optional<Policy> policy = {};
  /// Called by `analyze`, on its thread, every few megabytes of the policy's weight scan. An
  /// exception from it ends the analysis and reaches the caller.
  std::function<void(const ScanProgress&)> on_scan_progress = {};
  /// Add the assumptions that a rewritten model records in its metadata to `assumptions`.
  bool use_stored_assumptions = true;
  /// Whose shapes and demands count.
  Runtime runtime = Runtime::onnxruntime;
  OptionNames option_names = {};
  /// Take the sizes of each of `Analysis::ties` for one, under its name. Rewrites ignore this.
  bool tie_axes = false;
  /// Leave out the `dims`, `input_shapes` and `values` that name nothing in this model, and list
  /// them in `Analysis::absent_names`.
  bool skip_absent_names = false;
};

}  // namespace dimwise
