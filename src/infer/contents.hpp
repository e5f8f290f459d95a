// What a model does with the elements of its inputs: those that choose a branch, and those that
// are indices or divisors.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "infer/traits.hpp"
#include "infer/value.hpp"

namespace dimwise::infer {

struct Inference;

/// A graph input, or a stretch of one of its axes.
struct InputPart {
  graph::ValueId input = graph::none;
  int axis = -1;  ///< negative for the whole
  Expr first = {};
  Expr count = {};
};

/// The elements of a value are all those of these parts, and no others.
struct Source {
  SmallVector<InputPart, 1> parts;
  /// There is one whole part, whose elements lie as they do in the input.
  bool has_input_axes = false;
};

/// `Value::source` is an index into these. Each call gives `graph::none` where the trail is lost.
class Sources {
 public:
  std::uint32_t of_input(graph::ValueId input);
  /// For an operator whose `output` has all the elements of `moved`.
  std::uint32_t passed_on(Traits traits, std::span<Value* const> moved, const Value& output);
  std::uint32_t cut(const Value& whole, int axis, Expr first, Expr count);

  [[nodiscard]] const Source& operator[](std::uint32_t id) const { return all_[id]; }

 private:
  std::uint32_t add(Source source);

  std::vector<Source> all_;
};

/// An input of one element that chooses a branch.
struct Flag {
  graph::ValueId input = graph::none;
  /// Those that it is compared with, ascending.
  std::vector<std::int64_t> values;
  bool has_other_values = false;
};

/// An input of one element, and the symbol for that.
struct ScalarInput {
  graph::ValueId input;
  Expr element;
};

/// Fills in `Inference::flags`, and drops the demands on elements that depend on other contents.
void find_flags(const graph::Model& model, std::span<const ScalarInput> scalars, Inference& result);

}  // namespace dimwise::infer
