// Mixtures of experts, and the router that feeds them.
#include <bit>

#include "infer/rules/transformer/family.hpp"

namespace dimwise::infer::transformer {
namespace {

/// Demands that the router (input 1) scores each token, and gives the number of experts.
Expr route(Site& site) {
  const Shape& input = site.shape(0, 2, 3);
  const Shape router = site.shape(1, 2);
  const Expr tokens = input.slice(0, input.rank() - 1).count();
  const std::int64_t chosen = count_attribute(site, "k", 1);
  site.set_output(0, input);
  site.refuse(site.flag("use_sparse_mixer") && chosen != 2, "needs k = 2 for the sparse mixer");
  site.require(router[0] == tokens, "needs router scores for each of {} tokens", tokens);
  site.require(router[1] >= chosen, "needs at least k = {} experts", chosen);
  site.require_for_kernel(input.back() >= 1, "needs a last axis that is not empty");
  return router[1];
}

/// A layer maps `inputs` to `outputs` features. Its weights are [experts, outputs, inputs], or in
/// older files the other way round, with `per_byte` of them in an element along the last axis.
void expect_layer(Site& site, int input, const Shape& layer, std::int64_t per_byte) {
  const Shape weights = site.shape(input, 3);
  const Expr last = weights[2] * per_byte;
  site.require(weights[0] == layer[0], "needs weights for each of {} experts", layer[0]);
  site.require(
      (weights[1] == layer[1] && last == layer[2]) || (weights[1] == layer[2] && last == layer[1]),
      "needs weights that map {} features to {}", layer[2], layer[1]);
}

/// The two layers of all experts, each as [experts, outputs, inputs].
struct Layers {
  Shape up;
  Shape down;
};

Layers match_layers(Site& site, Expr experts, int up, int down, std::int64_t per_byte) {
  const Expr width = last_size(site, 0);
  const Shape weights = site.shape(down, 3);
  const Cond reads_width = weights[1] == width;
  const Expr inner = select(reads_width, weights[2] * per_byte, weights[1]);
  const std::int64_t parts = site.integer("swiglu_fusion", 0) != 0 ? 2 : 1;
  const Layers layers{{experts, parts * inner, width}, {experts, width, inner}};
  site.require_for_kernel(inner >= 1, "needs experts that are not empty");
  expect_layer(site, up, layers.up, per_byte);
  expect_layer(site, down, layers.down, per_byte);
  return layers;
}

/// The CPU kernels take a gate only when it is interleaved with the first layer.
bool has_cpu_form(Site& site, int third_layer) {
  const std::string_view activation = site.text("activation_type", "relu");
  const std::int64_t fusion = activation == "swiglu" ? 1 : 0;
  const bool has_third_layer = site.has_input(third_layer) || site.has_input(third_layer + 1) ||
                               site.has_input(third_layer + 2);
  if (!has_third_layer && site.integer("swiglu_fusion", 0) == fusion && activation != "geglu") {
    return true;
  }
  site.lacks_kernel(true, "this form of gate");
  return false;
}

void mixture(Site& site) {
  const Expr experts = route(site);
  if (!has_cpu_form(site, 6)) return;
  const Layers layers = match_layers(site, experts, 2, 4, 1);
  expect(site, 3, layers.up.slice(0, 2), "the first bias");
  expect(site, 5, layers.down.slice(0, 2), "the second bias");
}

/// A scale for each output feature, or for each block of the inputs to it; then the bias.
void expect_scales(Site& site, int input, const Shape& layer) {
  const std::int64_t block = count_attribute(site, "block_size", 0);
  site.refuse(block != 0 && (block < 16 || !std::has_single_bit(static_cast<std::uint64_t>(block))),
              "needs a block_size that is a power of 2 and at least 16");
  Shape scales = layer.slice(0, 2);
  expect(site, input + 1, scales, "the bias");
  if (site.shape(input, 2, 3).rank() == 3) {
    if (block == 0) return site.incomplete("has scales in blocks of a size that it does not state");
    scales.push_back(ceil_div(layer[2], block));
  }
  expect(site, input, scales, "the scales");
}

void quantized_mixture(Site& site) {
  const Expr experts = route(site);
  if (!has_cpu_form(site, 8)) return;
  const std::int64_t bits = site.integer("expert_weight_bits", 4);
  if (site.text("quant_type", "int") != "int" || (bits != 4 && bits != 8) ||
      site.integer("weights_prepacked", 0) > 0 || site.has_attribute("fc1_expert_weight_bits") ||
      site.has_attribute("fc2_expert_weight_bits") ||
      site.has_attribute("fc3_expert_weight_bits") || dtype_bits(site.dtype(3)) < 16) {
    return site.incomplete("has weights in a format that is not checked");
  }
  site.caution_in(release_1_24, site.flag("swiglu_fusion"), "needs SwiGLU");
  const Layers layers = match_layers(site, experts, 2, 5, 8 / bits);
  expect_scales(site, 3, layers.up);
  expect_scales(site, 6, layers.down);
  expect(site, 14, site.shape(1, 2), "the router's weights");
  if (site.has_input(11) || site.has_input(12)) site.incomplete("has unchecked zero points");
}

void group_router(Site& site) {
  const Shape& input = site.shape(0, 1, max_rank);
  const Shape scores{input.slice(0, input.rank() - 1).count(), site.shape(1).count()};
  for (int output = 0; output < site.output_count(); ++output) site.set_output(output, scores);
  if (site.has_input(2)) {
    expect(site, 2, {scores[1], input.back()}, "the projection");
  } else {
    site.require(input.back() == scores[1], "needs a logit for each of {} experts", scores[1]);
  }
  site.incomplete("chooses among groups of experts, whose limits are not modelled");
}

struct Expert {
  Shape routed;               ///< the tokens, times the experts that each is sent to
  std::vector<Shape> layers;  ///< the weights of each, in one expert
};

/// The layers' weights are inputs 2, `2 + Step` and `2 + 2*Step`.
template <int Step>
Expert expert_of(const InferredNode& node) {
  const std::int64_t bits = Step == 2 ? 8 : node.integer("expert_weight_bits", 4);
  Expert expert{{node.shape(1).at(0), node.integer("k", 1)}, {}};
  for (const int input : {2, 2 + Step, 2 + (2 * Step)}) {
    if (!node.has_input(input)) continue;
    const Shape weights = node.shape(input);
    expert.layers.push_back(
        {weights.at(1), weights.at(2), 8 / std::clamp<std::int64_t>(bits, 1, 8)});
  }
  return expert;
}

template <int Step>
Products mixture_products(const InferredNode& node) {
  const Expert expert = expert_of<Step>(node);
  Products products;
  for (const Shape& layer : expert.layers) products.terms.push_back(expert.routed.times(layer));
  return products;
}

/// Any one expert may get every token. Its weights become floats.
template <int Step>
Buffers mixture_buffers(const InferredNode& node, Releases /*releases*/) {
  const Expert expert = expert_of<Step>(node);
  const Expr width = node.shape(0).at(-1);
  Buffers buffers(5, {node.shape(0)});
  for (const Shape& layer : expert.layers) {
    const Expr elements = layer.count();
    buffers.push_back({{expert.routed[0], floor_div(elements, max(width, 1))}});
    buffers.push_back({layer, 0, Buffer::Source::heap});
  }
  return buffers;
}

template <int Step>
constexpr OperatorCost mixture_cost =
    OperatorCost{mixture_products<Step>}.with(mixture_buffers<Step>);

}  // namespace

void add_expert_rules(OperatorTable& table) {
  table.add(domain::microsoft, "MoE", mixture, mixture_cost<2>, no_traits);
  table.add(domain::microsoft, "QMoE", quantized_mixture, mixture_cost<3>, no_traits);
  table.add(domain::microsoft, "MoEGroupRouter", group_router, uncounted, no_traits);
}

}  // namespace dimwise::infer::transformer
