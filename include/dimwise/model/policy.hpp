// What a model may contain, for an application or a runtime that cannot take every model.
//
//     auto analysis = dimwise::analyze("model.onnx", {.policy = dimwise::load_policy(path)});
//     for (const auto& broken : analysis.policy_violations()) std::puts(broken.message.c_str());
//
// Members have the names of the keys in a policy file, and one left at its default restricts
// nothing. Later releases add members at the end, so initialize them by name.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "dimwise/core/dtype.hpp"
#include "dimwise/model/results.hpp"

namespace dimwise {

/// Against a floating-point element, a number is first rounded to that element's type.
using PolicyNumber = std::variant<std::int64_t, double>;
using PolicyValue = std::variant<std::int64_t, double, std::string>;

/// Holds for each element of an attribute or of a constant input.
struct ValueRule {
  std::optional<std::vector<PolicyValue>> one_of = {};
  std::optional<PolicyNumber> min = {};
  std::optional<PolicyNumber> max = {};
  std::optional<PolicyNumber> above = {};
  std::optional<PolicyNumber> below = {};
  bool whole = false;
  /// These two are about the elements together.
  std::optional<std::vector<std::vector<PolicyValue>>> one_of_lists = {};
  std::optional<std::int64_t> length = {};
};

/// An attribute that a node leaves out is judged by its default, if it has one.
struct AttributeRule {
  ValueRule value = {};
  /// Whether the node must give it, or must not.
  std::optional<bool> present = {};
};

struct InputRule {
  /// Any rule on the elements also demands a constant.
  ValueRule value = {};
  std::optional<bool> present = {};
  /// It is a weight that no run can override.
  bool constant = false;
  /// A pattern, such as "[1, c, h, w] where c % 4 == 0". A name is one size throughout the node.
  std::string shape = {};
  /// For this input, in place of the policy's `dtypes` and `weight_dtypes`.
  std::optional<std::vector<DType>> dtypes = {};
};

/// Inputs go by their names in the operator's specification, or by position from "0".
struct Combination {
  std::map<std::string, AttributeRule> attributes = {};
  std::map<std::string, InputRule> inputs = {};
};

/// Both ends are included.
struct OpsetRange {
  std::optional<std::int64_t> min = {};
  std::optional<std::int64_t> max = {};
};

struct OperatorRule {
  bool allow = true;
  OpsetRange opsets = {};
  std::map<std::string, AttributeRule> attributes = {};
  std::map<std::string, InputRule> inputs = {};
  /// If there are any, a node must also meet one of them.
  std::vector<Combination> combinations = {};
  /// Those that no rule of this operator names.
  bool allow_other_attributes = true;
};

struct Policy {
  std::optional<std::int64_t> max_inputs = {};
  std::optional<std::int64_t> max_outputs = {};
  /// With those in bodies, and those of a function once for each call.
  std::optional<std::int64_t> max_nodes = {};
  std::optional<std::int64_t> max_node_inputs = {};
  std::optional<std::int64_t> max_node_outputs = {};
  /// In bytes.
  std::optional<std::int64_t> max_name_length = {};
  std::optional<std::int64_t> max_rank = {};
  /// Of any one tensor.
  std::optional<std::int64_t> max_elements = {};
  /// Weights are initializers and Constant nodes. These limit all of them together.
  std::optional<std::int64_t> max_weights = {};
  std::optional<std::int64_t> max_weight_elements = {};
  std::optional<std::int64_t> max_weight_bytes = {};
  /// Bytes of `Cost::total_bytes`.
  std::optional<std::int64_t> max_memory = {};

  bool allow_empty_tensors = true;
  bool allow_constant_outputs = true;
  bool allow_unsorted_nodes = true;
  bool finite_attributes = false;
  /// It must be proved that the samples of a dynamic batch do not affect each other.
  bool independent_samples = false;
  /// Read every weight, and refuse NaN, infinity, a negative variance and coefficients that
  /// overflow. Nothing else in an analysis reads large weights.
  bool scan_weights = false;

  std::optional<std::vector<DType>> dtypes = {};
  /// For weights, in place of `dtypes`.
  std::optional<std::vector<DType>> weight_dtypes = {};
  /// By domain, such as "ai.onnx". If there are any, no node may be of another domain.
  std::map<std::string, OpsetRange> opsets = {};
  /// By name: "Conv", or outside ai.onnx, "com.microsoft.Attention".
  std::map<std::string, OperatorRule> operators = {};
  /// Those not in `operators`. By default they are allowed only if `operators` allows none.
  std::optional<bool> allow_other_operators = {};
};

/// The latest `version` of the file format. Every earlier one stays readable.
inline constexpr int policy_format_version = 1;

/// Reads TOML. Throws an Error ("invalid-policy") that begins with `source` and the line.
[[nodiscard]] Policy parse_policy(std::string_view text, std::string_view source = "policy");
/// As `parse_policy`. It may also throw "file-not-found" or "unreadable-file".
[[nodiscard]] Policy load_policy(const std::string& path);
/// The text that `load_policy` parses, to keep or to pass on.
[[nodiscard]] std::string read_policy_text(const std::string& path);

struct PolicyViolation {
  /// As a file spells it: "max_rank", "operators.Conv.attributes.strides".
  std::string key;
  /// Empty for an input, an initializer, or the model as a whole.
  NodeRef node = {};
  /// The tensor concerned, if one is.
  std::string value = {};
  /// What is wrong, as a whole sentence.
  std::string message = {};
  /// What would work.
  std::string remedy = {};
  /// Input sizes that break the rule, if it takes particular ones and they were found.
  Sizes sizes = {};
  /// The rule may hold, but that cannot be proved.
  bool is_unproved = false;
};

/// How far the weight scan has come. The first report has nothing done, and the last everything.
struct ScanProgress {
  std::int64_t bytes_done = 0;
  std::int64_t bytes_total = 0;
};

}  // namespace dimwise
