// Activations, residual sums and norms, fused with their biases and gates.
#include "infer/rules/network/matmul.hpp"
#include "infer/rules/transformer/family.hpp"
#include "infer/rules/workspaces.hpp"

namespace dimwise::infer::transformer {
namespace {

void same_shape(Site& site) { site.set_output(0, site.shape(0)); }

void biased_gelu(Site& site) {
  const Expr width = last_size(site, 0);
  same_shape(site);
  expect(site, 1, {width}, "the bias");
  if (site.has_input(1))
    site.caution_in(release_1_24, width >= 1, "needs a bias that is not empty");
}

void scaled_silu(Site& site) {
  same_shape(site);
  if (site.has_input(1)) site.require_shape(1, {}, "the scale");
}

/// Gates one input by the other, or else the halves of the last axis by each other.
void gated_unit(Site& site) {
  if (site.has_input(1) && site.op() != "BiasSplitGelu") {
    same_shape(site);
    expect(site, 1, site.shape(0), "the second input");
  } else {
    const Expr width = last_size(site, 0);
    site.require(divisible(width, 2), "needs an even size on the last axis");
    expect(site, 1, {width}, "the bias");
    site.set_output(0, with_last_size(site, 0, floor_div(width, 2)));
  }
  site.lacks_kernel(true);
}

void gemm_gelu(Site& site) {
  const Shape weights = site.shape(1, 2);
  site.require(last_size(site, 0) == weights[0], "needs an input of width {}", weights[0]);
  expect(site, 2, {weights[1]}, "the bias");
  site.set_output(0, with_last_size(site, 0, weights[1]));
  site.lacks_kernel(true);
}

void bias_add(Site& site) {
  same_shape(site);
  expect(site, 1, {last_size(site, 0)}, "the bias");
  expect(site, 2, site.shape(0), "the residual");
  site.lacks_kernel(true);
}

/// The kernel only repeats the bias's elements, whatever its shape.
void bias_softmax(Site& site) {
  same_shape(site);
  site.axis("axis", 1, site.shape(0).rank());
  site.lacks_kernel(true);
}

void dropout(Site& site) {
  const Shape& input = site.shape(0);
  site.set_output(0, input);
  site.set_output(1, site.op().starts_with("Bitmask") ? Shape{ceil_div(input.count(), 32)} : input);
  if (site.op() != "BitmaskDropout") {
    expect(site, 1, site.shape(1).rank() == 1 ? Shape{last_size(site, 0)} : input, "the bias");
    expect(site, 2, input, "the residual");
  }
  site.lacks_kernel(true);
}

void gated_add(Site& site) {
  const Expr width = last_size(site, 0);
  same_shape(site);
  site.require_for_kernel(width >= 1, "needs a last axis that is not empty");
  expect(site, 1, site.shape(0), "the gated input");
  if (site.has_input(3)) return site.incomplete("projects its gate, whose limits are not modelled");
  expect(site, 2, with_last_size(site, 0, 1), "the gate");
}

void skip_norm(Site& site) {
  const Shape& input = site.shape(0, 2, 3);
  const int rank = input.rank();
  const Expr width = input.back();
  site.set_output(0, input);
  site.set_output(3, input);
  for (const int statistic : {1, 2}) {
    if (!site.has_output(statistic)) continue;
    site.set_output(statistic, DType::float32, with_last_size(site, 0, 1));
  }
  site.require_for_kernel(width >= 1 || input.slice(0, rank - 1).count() == 0,
                          "needs a last axis that is not empty");
  site.caution_in(release_1_32, width >= 1, "needs a last axis that is not empty");
  expect(site, 2, {width}, "the scale");
  expect(site, 3, {width}, "the bias");
  expect(site, 4, {width}, "the bias");

  const Shape& skip = site.shape(1, 2, rank);
  site.require(skip.back() == width && skip[skip.rank() - 2] == input[rank - 2],
               "needs the input and the residual to agree on their last two axes");
  if (skip.rank() == 2) return;
  site.prefer_equal(skip[0], input[0]);
  site.require(skip[0] >= 1 || input.count() == 0, "needs a residual that is not empty");
  site.differs_from_specification(skip[0] != input[0] && skip[0] != 1,
                                  "repeats or cuts a residual of another batch size");
}

/// Normalises each run of as many elements as the scale has.
void gated_rms_norm(Site& site) {
  const Expr width = last_size(site, 0);
  const Expr group = site.shape(1).count();
  same_shape(site);
  site.require(group >= 1, "needs a scale that is not empty");
  site.require(divisible(width, group), "needs the last axis to split into groups of {}", group);
  expect(site, 2, site.shape(0), "the gate");
}

void group_norm(Site& site) {
  const Shape input = site.shape(0, 4);
  const Expr channels = input[site.flag("channels_last", true) ? 3 : 1];
  const std::int64_t groups = count_attribute(site, "groups");
  site.set_output(0, input);
  site.set_output(1, input);
  site.require(divisible(channels, groups), "needs its channels to split into {} groups", groups);
  expect(site, 1, {channels}, "the scale");
  expect(site, 2, {channels}, "the bias");
  expect(site, 4, {channels}, "the residual's bias");
  site.lacks_kernel(true);
  if (!site.has_input(3)) return;
  if (site.shape(3).rank() == 2) {
    expect(site, 3, {input[0], channels}, "the residual");
  } else {
    site.require_broadcast_to(site.shape(3, 4), input, "the residual");
  }
}

/// Operators on the parallel residual streams of hyper-connections.
void keep_streams(Site& site) {
  same_shape(site);
  site.set_output(1, site.shape(0));
  site.incomplete("takes gates in several layouts, whose limits are not modelled");
}

/// Streams are [..., branches, width], or flattened if an attribute counts the branches.
void merge_streams(Site& site) {
  if (const std::int64_t branches = count_attribute(site, "num_branches", 0); branches > 0) {
    const Expr width = last_size(site, 0);
    site.require(divisible(width, branches), "needs the last axis to hold {} branches", branches);
    site.set_output(0, with_last_size(site, 0, floor_div(width, branches)));
  } else {
    Shape merged = site.shape(0, 2, max_rank);
    merged.erase(merged.end() - 2);
    site.set_output(0, merged);
  }
  site.incomplete("takes gates in several layouts, whose limits are not modelled");
}

Products gate_products(const InferredNode& node) {
  return node.has_input(3) ? Products{} : Products{{Shape{0}}};
}

}  // namespace

void add_pointwise_rules(OperatorTable& table) {
  table.add(domain::microsoft, {"SwiGLU", "BiasSplitGelu"}, gated_unit, no_products, no_traits);
  table.add(domain::microsoft, {"Gelu", "QuickGelu"}, same_shape, no_products, no_traits);
  table.add(domain::microsoft, {"BiasGelu", "FastGelu"}, biased_gelu,
            no_products.with(workspace::biased_activation), no_traits);
  table.add(domain::microsoft, "ScaledSiLU", scaled_silu, no_products, no_traits);
  table.add(domain::microsoft, "GemmFastGelu", gemm_gelu, matmul_cost, no_traits);
  table.add(domain::microsoft, "BiasAdd", bias_add, no_products, no_traits);
  table.add(domain::microsoft, "BiasSoftmax", bias_softmax, no_products, no_traits);
  table.add(domain::microsoft, {"BiasDropout", "BitmaskDropout", "BitmaskBiasDropout"}, dropout,
            no_products, may_be_random);
  table.add(domain::microsoft, "GatedAdd", gated_add, OperatorCost{gate_products}, no_traits);
  table.add(domain::microsoft, {"SkipLayerNormalization", "SkipSimplifiedLayerNormalization"},
            skip_norm, no_products, has_half_kernel);
  table.add(domain::microsoft, "GatedRMSNorm", gated_rms_norm, no_products, no_traits);
  table.add(domain::microsoft, {"GroupNorm", "SkipGroupNorm"}, group_norm, no_products, no_traits);
  table.add(domain::microsoft, {"BranchwiseRMSNorm", "EngramGate"}, keep_streams, no_products,
            no_traits);
  table.add(domain::microsoft, "HyperConnectionPostMix", keep_streams, uncounted, no_traits);
  table.add(domain::microsoft, "HyperConnectionPreMix", merge_streams, uncounted, no_traits);
}

}  // namespace dimwise::infer::transformer
