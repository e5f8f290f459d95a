// One node as the functions that compute it see it.
#pragma once

#include <exception>
#include <string_view>
#include <vector>

#include "infer/rules/constants/evaluate.hpp"

namespace dimwise::infer::constants {

struct NotComputed : std::exception {};

inline void require(bool holds) {
  if (!holds) throw NotComputed();
}

struct Call {
  [[nodiscard]] std::string_view op() const { return node.op().name; }
  [[nodiscard]] std::size_t input_count() const { return node.node().inputs.count; }
  [[nodiscard]] const Array& input(std::size_t i) const;
  /// The same, if its elements are to be computed with.
  [[nodiscard]] const Array& numbers(std::size_t i) const;
  /// The attribute of that name in old opsets, or else the input. Empty if there is neither.
  [[nodiscard]] Dims integers(std::size_t i, std::string_view attribute = {}) const;
  [[nodiscard]] double real(std::string_view attribute, double fallback) const;
  [[nodiscard]] const Axes& named_axes() const;
  [[nodiscard]] int axis() const;
  [[nodiscard]] Array& output() { return outputs.front(); }

  const InferredNode& node;
  const MappedAxes& axes;
  const Lookup& lookup;
  /// Of zeros at first.
  std::vector<Array> outputs;
};

// Each says whether the operator is one of its own.
bool compute_elementwise(Call& call);
bool compute_movement(Call& call);
bool compute_sums(Call& call);
bool compute_quantized(Call& call);

void concatenate(Array& result, int axis, std::size_t count,
                 const std::function<const Array*(std::size_t)>& piece_at);
void resize(Call& call);

}  // namespace dimwise::infer::constants
