#include "conditions/baked_batch.hpp"

#include <algorithm>

#include "conditions/placement.hpp"
#include "graph/tensor.hpp"
#include "infer/operators.hpp"

namespace dimwise::analysis {

using infer::Family;
using sym::Expr;

bool BakedBatch::is_repeated(graph::ValueId id, Expr rounds, int depth) const {
  constexpr int deepest = 12;
  const graph::Model& model = reader_.model();
  const infer::Value& value = reader_.value(id);
  if (value.constant != graph::none) {
    std::string buffer;
    const auto raw = graph::read_raw(model.tensors[value.constant], buffer);
    const std::int64_t parts = rounds.value().value_or(0) * batch_;
    if (!raw || parts == 0 || std::ssize(*raw) % parts != 0) return false;
    const std::int64_t length = std::ssize(*raw) / parts;
    for (std::int64_t part = 0; part < parts; ++part) {
      if (raw->substr(part * length, length) !=
          raw->substr((part - (part % batch_)) * length, length))
        return false;
    }
    return true;
  }
  const graph::NodeId producer = model.values[id].producer;
  if (producer == graph::none || depth == deepest || !value.has_rank) return false;
  const infer::InferredNode node{reader_.traversal, reader_.scope, producer};
  if (has_trait(node.op(), infer::is_random | infer::may_be_random)) return false;
  const infer::MappedAxes axes(node, *kinships_[node.node().op]);
  if (axes.family() == Family::fill) return true;
  if (is_reshape(axes.family())) return is_repeated(node.input_id(0), rounds, depth + 1);
  for (int index = 0; index < axes.count() && node.node().outputs.count == 1; ++index) {
    const auto mapped = axes.at(index);
    const auto place =
        mapped ? placement_on(value.shape, mapped->outputs[0], rounds, batch_) : std::nullopt;
    if (!place) continue;
    for (std::size_t i = 0; i < mapped->inputs.size(); ++i) {
      const int axis = mapped->inputs[i].axis;
      if (axis < 0 || node.shape(i).at(axis).is(1)) continue;
      if (!is_repeated(node.input_id(i), rounds_of(node.shape(i), {axis, place->outer}), depth + 1))
        return false;
    }
    return true;
  }
  // One that was tiled from a single part.
  return axes.family() == Family::tile && rounds.is(1) && node.shape(0).at(0).is(1);
}

bool BakedBatch::numbers_samples(graph::ValueId id, std::int64_t columns,
                                 std::int64_t stride) const {
  const graph::TensorId constant = reader_.value(id).constant;
  Dims indices;
  if (constant == graph::none || !graph::read_integers(reader_.model(), constant, indices))
    return false;
  const std::int64_t length = std::ssize(indices) / batch_;
  for (std::int64_t at = 0; at < length * batch_; ++at) {
    const std::int64_t first = indices[at % length];
    const bool is_numbered = at % columns == 0;
    if (is_numbered && (first < 0 || first >= stride)) return false;
    if (indices[at] != first + (is_numbered ? (at / length) * stride : 0)) return false;
  }
  return true;
}

}  // namespace dimwise::analysis
