// One record for each operator: all that dimwise knows of it beyond its schema.
#pragma once

#include <array>
#include <initializer_list>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "infer/inferred_node.hpp"
#include "infer/runtime.hpp"
#include "infer/traits.hpp"

namespace dimwise::infer {

class Site;

/// One rule serves every opset version of its operator.
using Rule = void (*)(Site&);

/// What a node multiplies.
struct Products {
  /// The multiply-accumulates are the sum of these shapes' element counts. Empty if they are
  /// unknown.
  std::vector<Shape> terms;
  bool is_upper_bound = false;
  /// The shape of a buffer with elements like those of the first input, if one is needed.
  std::optional<Shape> scratch = {};
};

/// Memory that a kernel of ONNX Runtime takes while it runs, besides its outputs.
struct Buffer {
  enum class Source : std::uint8_t { arena, heap, graph };

  Shape shape;
  int bits = 0;  ///< of an element; 0 for those that the kernel computes with
  Source source = Source::arena;
};
using Buffers = std::vector<Buffer>;
using Workspace = Buffers (*)(const InferredNode&, Releases);

struct OperatorCost {
  constexpr explicit OperatorCost(Products (*counter)(const InferredNode&), InputSet weights = {})
      : count(counter), packed(weights) {}

  [[nodiscard]] constexpr OperatorCost with(Workspace buffers) const {
    OperatorCost cost = *this;
    cost.workspace = buffers;
    return cost;
  }

  Products (*count)(const InferredNode&);
  /// The inputs that a runtime copies into its own layout, if they are constant.
  InputSet packed;
  Workspace workspace = nullptr;
};

/// No matrix product or convolution, apart from those in its bodies.
inline constexpr OperatorCost no_products{nullptr};
/// Some, but no formula counts them.
inline constexpr OperatorCost uncounted{[](const InferredNode&) { return Products{}; }};

/// The inputs from which onnx's inference would conclude something false, if it knew their shapes
/// and elements. ONNX Runtime runs that inference on loading, so a rewrite must hide them.
using LoaderFault = InputList (*)(const InferredNode&);

struct OperatorRecord {
  std::string_view domain;
  std::string_view name;
  Rule rule;
  OperatorCost cost;
  Traits traits;
  LoaderFault loader_fault;
};

namespace domain {
inline constexpr std::string_view onnx;
inline constexpr std::string_view ml = "ai.onnx.ml";
inline constexpr std::string_view microsoft = "com.microsoft";
}  // namespace domain

class OperatorTable {
 public:
  static const OperatorTable& built_in();

  /// Names must be literals.
  void add(std::string_view domain, std::string_view name, Rule rule, OperatorCost cost,
           Traits traits, LoaderFault loader_fault = nullptr);
  void add(std::string_view domain, std::initializer_list<std::string_view> names, Rule rule,
           OperatorCost cost, Traits traits, LoaderFault loader_fault = nullptr);

  /// Null if there is none.
  [[nodiscard]] const OperatorRecord* find(std::string_view domain, std::string_view name) const;
  /// Sorted by domain and name.
  [[nodiscard]] std::span<const OperatorRecord> records() const { return records_; }

 private:
  /// A rewrite looks up each node many times, so this reads only the ends of the name.
  static std::uint8_t bucket_of(std::string_view name) {
    return name.empty() ? 0 : (37 * name.front()) + (11 * name.back()) + name.size();
  }

  std::vector<OperatorRecord> records_;
  std::array<std::vector<const OperatorRecord*>, 256> buckets_;
};

inline const OperatorRecord* record_of(const graph::Operator& op) {
  return OperatorTable::built_in().find(op.domain, op.name);
}

inline bool has_trait(const graph::Operator& op, Traits wanted) {
  const OperatorRecord* const record = record_of(op);
  return record != nullptr && record->traits.has_any(wanted);
}

}  // namespace dimwise::infer
