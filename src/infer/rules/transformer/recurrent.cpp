// Layers that carry a state of fixed size in place of a growing cache.
#include <algorithm>

#include "infer/rules/transformer/family.hpp"

namespace dimwise::infer::transformer {
namespace {

/// With `state_window`, a state holds that many of the latest states along a new first axis.
Shape windowed(Site& site, Shape state) {
  if (const std::int64_t window = count_attribute(site, "state_window", 0); window > 0) {
    state.insert(state.begin(), window);
    site.lacks_kernel(true, "state_window");
  }
  return state;
}

void expect_gates(Site& site, const Shape& query, Expr state_heads, Expr key_size) {
  const std::string_view rule = site.text("update_rule", "gated_delta");
  const bool is_gated = rule == "gated" || rule == "gated_delta";
  const bool is_delta = rule == "delta" || rule == "gated_delta";
  if (!is_gated && !is_delta && rule != "linear") site.fail("needs a known update_rule");
  if (is_gated || site.has_input(4)) {
    const Expr width = site.shape(4, 3)[2];
    expect(site, 4, {query[0], query[1], width}, "the decay");
    site.require(width == state_heads || width == state_heads * key_size,
                 "needs a decay for each of {} heads, or for each element of their keys",
                 state_heads);
  }
  if (is_delta || site.has_input(5)) {
    const Expr width = site.shape(5, 3)[2];
    expect(site, 5, {query[0], query[1], width}, "the update rate");
    site.require(width == state_heads || width == 1,
                 "needs one update rate, or one for each of {} heads", state_heads);
  }
}

void linear_attention(Site& site) {
  const bool is_standard = site.domain() == domain::onnx;
  const std::int64_t heads = count_attribute(site, "q_num_heads");
  const std::int64_t key_heads = count_attribute(site, "kv_num_heads");
  const std::int64_t stated_heads = count_attribute(site, "v_num_heads", 0);
  const std::int64_t state_heads = stated_heads > 0 ? stated_heads : key_heads;
  const std::int64_t output_heads = std::max(heads, state_heads);
  const bool are_grouped = stated_heads > 0 ? heads == key_heads && stated_heads % heads == 0
                           : is_standard    ? heads % key_heads == 0
                                            : output_heads % std::min(heads, key_heads) == 0;
  if (!are_grouped) site.fail("needs head counts that form whole groups");

  const Shape query = site.shape(0, 3);
  const Expr key_width = site.shape(1, 3)[2];
  const Expr key_size = head_size(site, query[2], heads, "the query");
  const Expr value_size = head_size(site, site.shape(2, 3)[2], state_heads, "the value");
  expect(site, 1, {query[0], query[1], is_standard ? key_heads * key_size : key_width}, "the key");
  expect(site, 2, {query[0], query[1], state_heads * value_size}, "the value");
  if (is_standard) {
    site.lacks_kernel(true);
  } else {
    site.require_for_kernel(key_size >= 1 && value_size >= 1 && key_width >= 1,
                            "needs heads that are not empty");
    site.require(divisible(key_width, key_size), "needs key heads of {} elements", key_size);
    site.require(divisible(key_heads * key_size, key_width),
                 "needs the {} value heads to be a multiple of the key heads", key_heads);
  }

  const Shape state = windowed(site, {query[0], state_heads, key_size, value_size});
  const DType state_type = site.dtype(site.has_input(3) ? 3 : 0);
  site.lacks_kernel(state_type != site.dtype(0), "a state of another type");
  expect(site, 3, state, "the past state");
  site.set_output(0, {query[0], query[1], output_heads * value_size});
  site.set_output(1, state_type, state);
  site.set_output(2, state_type, {query[0], query[1], state_heads, key_size, value_size});
  expect_gates(site, query, state_heads, key_size);
}

void linear_attention_gate(Site& site) {
  const Shape& input = site.shape(0, 1, max_rank);
  site.set_output(0, input);
  site.set_output(1, input);
  site.require_for_kernel(input.back() >= 1, "needs at least one head");
  const Expr heads = input.back();
  site.require(site.shape(1).count() == heads && site.shape(2).count() == heads,
               "needs a bias and a scale for each of {} heads", heads);
  if (site.has_output(1)) site.require_shape(3, input, "the update rate");
}

/// Demands depthwise weights (input 1), and gives how many earlier samples they reach.
Expr history_length(Site& site, Expr channels) {
  const Expr taps = site.shape(1, 3)[2];
  expect(site, 1, {channels, 1, taps}, "the weights");
  site.require(taps >= 1, "needs a kernel that is not empty");
  return (taps - 1) * count_attribute(site, "dilation", 1);
}

void causal_conv(Site& site) {
  for (const std::string_view name : {"state_update_capacity", "state_channels_last",
                                      "state_length", "input_channel_offset", "input_channels"}) {
    if (site.integer(name, 0) > 0)
      site.give_up(fmt::format("sets {}, which is not modelled", name));
  }
  const Shape& input = site.shape(0, 3, max_rank);
  site.set_output(0, input);
  if (input.rank() != 3) site.give_up("keeps a state of several axes, which is not modelled");
  const bool channels_last = site.flag("channels_last");
  site.lacks_kernel(site.has_attribute("state_channels_last"), "state_channels_last");
  const Expr channels = input[channels_last ? 2 : 1];
  const Expr history = history_length(site, channels);
  const Shape state = windowed(site, channels_last ? Shape{input[0], history, channels}
                                                   : Shape{input[0], channels, history});
  expect(site, 2, {channels}, "the bias");
  if (site.domain() == domain::onnx) {
    site.lacks_kernel(true);
    const Shape past = site.has_input(3) ? site.shape(3, 3) : state;
    // In the defining graph, Concat joins the past and the input, and ignores an empty one's shape.
    if (!past.is(state) && !proves(tensor::is_filled(past) && tensor::is_filled(input))) {
      site.set_output(0, Shape::unknown(3));
      site.set_output(1, Shape::unknown(3));
      return;
    }
  }
  expect(site, 3, state, "the past state");
  site.set_output(1, state);
}

void ragged_causal_conv(Site& site) {
  const Shape input = site.shape(0, 2);
  const Shape state{site.shape(2, 1)[0] - 1, input[1], history_length(site, input[1])};
  expect(site, 3, {input[1]}, "the bias");
  expect(site, 4, state, "the initial state");
  site.set_output(0, input);
  site.set_output(1, state);
  site.set_output(2, {state[0], count_attribute(site, "state_update_capacity", 0), input[1]});
  site.incomplete("takes ragged sequences, whose limits are not modelled");
}

/// Tokens lie along one axis or two, before the heads; a packed query has no axis for heads.
void gated_delta_net(Site& site) {
  Shape state = site.has_input(6) ? site.shape(6, 4) : Shape::unknown(4);
  if (has_pair(site, 1, 2, "a key and a value")) {
    const Shape& query = site.shape(0, 3, 4);
    const int rank = query.rank();
    const Shape value = site.shape(2, rank);
    expect(site, 1, query, "the key");
    const Expr batch = site.has_input(3) ? site.shape(3, 1)[0] - 1
                       : rank == 4       ? query[0]
                                         : state[0];
    state = {batch, value[rank - 2], value[rank - 1], query[rank - 1]};
    site.set_output(0, value);
  } else {
    Shape output = with_last_size(site, 0, state[1]);
    output.push_back(state[2]);
    site.set_output(0, output);
  }
  site.set_output(1, state);
  site.incomplete("takes gates in several layouts, whose limits are not modelled");
}

}  // namespace

void add_recurrent_rules(OperatorTable& table) {
  for (const std::string_view owner : {domain::onnx, domain::microsoft}) {
    table.add(owner, "LinearAttention", linear_attention, uncounted, no_traits);
    table.add(owner, "CausalConvWithState", causal_conv, uncounted, no_traits);
  }
  table.add(domain::microsoft, "LinearAttentionGate", linear_attention_gate, no_products,
            no_traits);
  table.add(domain::microsoft, "VarlenCausalConvWithState", ragged_causal_conv, uncounted,
            no_traits);
  table.add(domain::microsoft, "GatedDeltaNet", gated_delta_net, uncounted, no_traits);
}

}  // namespace dimwise::infer::transformer
