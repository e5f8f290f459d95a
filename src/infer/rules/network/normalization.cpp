// Normalizations. Each keeps its input's shape; they differ in their parameters and statistics.
#include <algorithm>

#include "infer/rules/network/families.hpp"
#include "infer/rules/network/operands.hpp"
#include "infer/rules/workspaces.hpp"

namespace dimwise::infer::network {
namespace {

void batch_normalization(Site& site) {
  Shape x = site.shape(0, 1, max_rank);
  Shape statistics{x.rank() > 1 ? x[1] : 1};
  if (site.opset() < 9 && !site.flag("spatial", true) && x.rank() > 1) {
    statistics = x.slice(1, x.rank());
  }
  site.require_shape(1, statistics, "the scale");
  site.require_shape(2, statistics, "the bias");
  site.require_shape(3, statistics, "the mean");
  site.require_shape(4, statistics, "the variance");
  if (site.opset() >= 14 && site.output_count() != (site.flag("training_mode") ? 3 : 1)) {
    site.fail("needs three outputs in training_mode, and one otherwise");
  }
  site.set_output(0, std::move(x));
  for (int i = 1; i < site.output_count(); ++i) site.set_output(i, statistics);
}

void instance_normalization(Site& site) {
  const Shape& x = site.shape(0, 2, max_rank);
  require_implemented(site, x.rank() >= 3, "a spatial axis");
  site.require_shape(1, {x[1]}, "the scale");
  site.require_shape(2, {x[1]}, "the bias");
  site.caution_in(all_releases, x[0] * x[1] == 0 || x.count() >= 1,
                  "needs channels that are not empty");
  site.set_output(0, x);
}

/// Sets the first output, and gives the shape of the statistics.
Shape normalize_trailing_axes(Site& site) {
  const Shape& x = site.shape(0, 1, max_rank);
  Shape statistics = x;
  for (int axis = site.axis("axis", -1, x.rank()); axis < x.rank(); ++axis) {
    site.require_for_kernel(x[axis] >= 1, "needs axis {} not to be empty", axis);
    statistics[axis] = 1;
  }
  if (site.has_rank(1)) site.require_broadcast_to(site.shape(1), x, "the scale");
  if (site.has_rank(2)) site.require_broadcast_to(site.shape(2), x, "the bias");
  site.set_output(0, x);
  return statistics;
}

/// LayerNormalization, and RMSNormalization under both its names.
void layer_normalization(Site& site) {
  site.lacks_kernel(site.op() == "RMSNormalization" && site.dtype(0) != site.dtype(1),
                    "a scale of another type");
  set_type(site, 0, site.dtype(1));
  for (int i = 1; i < site.output_count(); ++i) {
    set_type(site, i, site.dtype("stash_type", DType::float32));
  }
  const Shape statistics = normalize_trailing_axes(site);
  for (int i = 1; i < site.output_count(); ++i) site.set_output(i, statistics);
}

/// ONNX Runtime runs the operator's definition as a function, which reshapes and broadcasts.
void group_normalization(Site& site) {
  const Shape& x = site.shape(0, 2, max_rank);
  const std::int64_t groups = positive_integer(site, "num_groups");
  site.require(sym::divisible(x[1], groups), "needs its channels to split into {} groups", groups);
  site.require_for_kernel(x[0] >= 1, "needs a batch that is not empty");
  site.caution_in(all_releases, x.slice(1, x.rank()).count() >= 1,
                  "needs groups that are not empty");
  const DType stash = site.dtype("stash_type", DType::float32);
  site.lacks_kernel(!is_floating(stash) || stash == DType::bfloat16, "this stash_type");
  const Expr expected = site.opset() < 21 ? groups : x[1];
  for (const int i : {1, 2}) {
    if (!site.has_rank(i)) continue;
    const Expr count = site.shape(i).count();
    site.require(count == expected || count == 1, "needs {} elements in its {}", expected,
                 i == 1 ? "scale" : "bias");
  }
  site.set_output(0, x);
}

void lp_normalization(Site& site) {
  const std::int64_t order = site.integer("p", 2);
  if (order != 1 && order != 2) site.fail("needs p to be 1 or 2, not {}", order);
  const Shape& x = site.shape(0);
  site.caution_in(release_1_24, x[site.axis("axis", -1, x.rank())] >= 1,
                  "needs an axis that is not empty");
  site.set_output(0, x);
}

/// ONNX Runtime skips the axes that the input does not have.
void mean_variance_normalization(Site& site) {
  const Shape& x = site.shape(0, 1, max_rank);
  const auto axes = site.integers("axes");
  site.lacks_kernel(site.dtype(0) != DType::float32, "this type");
  const auto exists = [&](std::int64_t axis) { return axis >= -x.rank() && axis < x.rank(); };
  if (!axes.empty() && std::none_of(axes.begin(), axes.end(), exists)) {
    site.wrap_axis(axes.front(), x.rank());
  }
  site.set_output(0, x);
}

void local_response_normalization(Site& site) {
  require_implemented(site, positive_integer(site, "size") % 2 == 1, "an odd size");
  const Shape& x = site.shape(0, 2, max_rank);
  require_implemented(site, x.rank() == 4, "two spatial axes");
  site.caution_in(release_1_24, x[1] >= 1, "needs at least one channel");
  site.set_output(0, x);
}

/// onnx gives the statistics a size of 1 on the first normalised axis only.
InputList misread_statistics(const InferredNode& node) {
  return only_if(node.node().outputs.count > 1 && node.integer("axis", -1) != -1, 0);
}

}  // namespace

void add_normalization_rules(OperatorTable& table) {
  table.add(domain::onnx, "BatchNormalization", batch_normalization, no_products,
            overwrites_inputs);
  table.add(domain::onnx, "GroupNormalization", group_normalization,
            no_products.with(workspace::of_defining_graph<3>), no_traits);
  table.add(domain::onnx, "InstanceNormalization", instance_normalization, no_products, no_traits);
  table.add(domain::onnx, {"LayerNormalization", "RMSNormalization"}, layer_normalization,
            no_products, has_half_kernel);
  table.add(domain::onnx, "SimplifiedLayerNormalization", layer_normalization, no_products,
            has_half_kernel, misread_statistics);
  table.add(domain::onnx, "LpNormalization", lp_normalization, no_products, no_traits);
  table.add(domain::onnx, "LRN", local_response_normalization,
            no_products.with(workspace::like_output<1>), no_traits);
  table.add(domain::onnx, "MeanVarianceNormalization", mean_variance_normalization,
            no_products.with(workspace::like_output<3>), no_traits);
}

}  // namespace dimwise::infer::network
