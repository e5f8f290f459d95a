// What an analysis finds, as plain data. Formulas are Python expressions over the symbols.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "dimwise/core/dtype.hpp"
#include "dimwise/core/severity.hpp"

namespace dimwise {

/// Yes and no are proofs.
enum class Answer : std::uint8_t { no, yes, unknown };

/// A size for each of some symbols.
using Sizes = std::map<std::string, std::int64_t>;

/// A size: a number, a formula, or unknown.
struct Dim {
  std::string formula;                ///< a number's digits too; empty if unknown
  std::optional<std::int64_t> value;  ///< if it is a number

  [[nodiscard]] bool known() const noexcept { return !formula.empty(); }
};

/// Both parts are empty where no node is concerned.
struct NodeRef {
  /// A node without a name goes by its first output's. In a function: "call > node".
  std::string name;
  std::string op;
};

enum class ValueKind : std::uint8_t { unknown, tensor, sequence, optional, map };

/// Where and why knowledge of a value was lost.
struct UnknownCause {
  NodeRef node;
  std::string reason;  ///< continues the node's name
};

/// One of the shapes of a value whose rank depends on a branch.
struct ShapeCase {
  std::string when;
  std::optional<std::vector<Dim>> shape;
};

struct ValueInfo {
  /// Inside a body or a function: "node > value".
  std::string name;
  ValueKind kind = ValueKind::unknown;
  /// For a sequence or an optional, of the tensors in it; for a map, of its keys.
  DType dtype = DType::unknown;
  /// Empty if the rank is unknown. For a container, the shape of what it holds.
  std::optional<std::vector<Dim>> shape;
  /// Items in a sequence.
  Dim length;
  std::vector<ShapeCase> cases;
  std::optional<UnknownCause> unknown;
  /// The shape is only what the file claims, because its producer has no rule.
  bool is_declared = false;
  /// An input that a run may leave out.
  bool has_default = false;
};

struct SymbolInfo {
  enum class Origin : std::uint8_t { input, data, iteration };

  std::string name;
  Origin origin = Origin::input;
  /// For an input size, the least and the greatest that the conditions on it alone leave.
  Dim min;
  Dim max;
  std::string dim_param;  ///< of an input size, as the file spells it
  NodeRef node;           ///< where any other symbol arises
};

/// A condition or a caution.
struct Condition {
  std::string holds;
  NodeRef node;
  std::string why;  ///< continues the node's name
  /// Demanded by ONNX Runtime's CPU kernel, and not by the specification.
  bool from_kernel = false;
  /// A sentence on the weight or the constant that its bound comes from, or empty.
  std::string cause = {};
};

/// What the elements of an input must be, because a node takes them as indices or as divisors.
struct ElementLimit {
  std::string input;
  /// Both are included. One that is not known sets no limit.
  Dim min;
  Dim max;
  bool is_nonzero = false;
  /// If it holds only for `count` positions on one axis, from `first` on.
  std::optional<int> axis;
  Dim first;
  Dim count;
  /// The input sizes at which it holds; empty for all.
  std::string when;
  NodeRef node;
};

/// A model under some values of the inputs that choose its branches.
struct FlagCase {
  std::string when;  ///< "sr == 16000"
  /// Some size runs.
  bool ok = true;
  bool complete = false;
  std::vector<ValueInfo> outputs;
  std::vector<Condition> conditions;
  std::vector<Condition> cautions;
  std::vector<ElementLimit> element_limits;
};

/// Whether each sample of a batch gets what it would get alone.
struct Samples {
  /// The input size that counts them. Empty if the model has no dynamic batch.
  std::string along = {};
  /// True is a proof for every size and all contents. Empty if there is none either way.
  std::optional<bool> independent = {};
  /// Unless they are independent: where the proof ends. `why` continues the node's name, if any.
  NodeRef node = {};
  std::string why = {};
  /// By output, for those that are known to have the batch on one axis.
  std::map<std::string, int> output_axes = {};
};

struct Diagnostic {
  Severity severity = Severity::error;
  std::string code;  ///< stable across releases
  NodeRef node;
  std::string message;  ///< a whole sentence
  std::string detail;   ///< a second one, or empty
  /// It does no harm at everyday sizes, so text leaves it out unless it is verbose.
  bool is_minor = false;
};

/// Changes that make refused sizes run, each naming only the symbols that change. Either is empty
/// if there is none in that direction.
struct Nearest {
  Sizes below;
  Sizes above;
  /// Neither suffices alone: one size is too large and another too small.
  bool needs_both = false;

  [[nodiscard]] bool empty() const noexcept { return below.empty() && above.empty(); }
};

/// A point at which a size arises or changes.
struct TraceStep {
  NodeRef node;  ///< empty for an input or a weight
  std::string value;
  std::optional<int> axis;  ///< empty if the size is one of the value's elements
  Dim size;
};

struct Explanation {
  /// If a value was asked about.
  std::optional<ValueInfo> value;
  /// For each of its axes, the steps from the inputs on. There are none for an unknown size.
  std::vector<std::vector<TraceStep>> axes;
  /// The sizes in its shape that depend on contents.
  std::vector<SymbolInfo> symbols;

  /// The node that was asked about, or that makes the value.
  NodeRef node;
  std::vector<ValueInfo> inputs;
  std::vector<ValueInfo> outputs;
  /// What it demands beyond the conditions of earlier nodes.
  std::vector<Condition> conditions;
  std::vector<Condition> cautions;
  /// Its demands on sizes that depend on contents.
  std::vector<Condition> on_contents;
};

}  // namespace dimwise
