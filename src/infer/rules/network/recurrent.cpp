// RNN, GRU and LSTM.
#include <utility>

#include "infer/rules/network/families.hpp"
#include "infer/rules/network/operands.hpp"
#include "infer/rules/workspaces.hpp"

namespace dimwise::infer::network {
namespace {

struct Layer {
  Expr steps;
  Expr batch;
  Expr features;
  Expr directions;
  Expr hidden;
};

/// What all recurrent layers share, which is everything but the layout of the weights.
Layer run_layer(Site& site, int gates) {
  const bool is_batch_first = site.flag("layout");
  require_implemented(site, !is_batch_first, "layout 0");
  require_implemented(site, site.has_attribute("hidden_size"), "the attribute hidden_size");
  site.lacks_kernel(site.dtype(0) == DType::float64, "float64");
  Shape x = site.shape(0, 3);
  if (is_batch_first) std::swap(x[0], x[1]);
  const auto direction = choice(site, "direction", {"forward", "reverse", "bidirectional"});
  const Expr directions = direction == "bidirectional" ? 2 : 1;
  // An LSTM has three for each direction. An RNN may have two even for one.
  const std::int64_t listed = std::ssize(site.texts("activations"));
  const bool is_counted =
      listed == *directions.value() * std::max(gates - 1, 1) || listed == (gates == 1 ? 2 : 0);
  site.refuse(site.has_attribute("activations") && !is_counted,
              "needs activations for each direction");
  const Expr hidden = site.has_attribute("hidden_size") ? positive_integer(site, "hidden_size")
                                                        : site.shape(2, 3)[2];
  const Expr steps = x[0];
  const Expr batch = x[1];

  const Shape state =
      is_batch_first ? Shape{batch, directions, hidden} : Shape{directions, batch, hidden};
  require_optional_shape(site, 3, {directions, 2 * gates * hidden}, "the bias");
  require_optional_shape(site, 4, {batch}, "sequence_lens");
  require_elements_below(site, 4, steps + 1, "needs sequence_lens within its number of steps");
  require_optional_shape(site, 5, state, "the initial hidden state");
  require_optional_shape(site, 6, state, "the initial cell state");
  require_optional_shape(site, 7, {directions, 3 * hidden}, "the peephole weights");

  site.set_output(0, site.dtype(0),
                  is_batch_first ? Shape{batch, steps, directions, hidden}
                                 : Shape{steps, directions, batch, hidden});
  for (int i = 1; i < site.output_count(); ++i) site.set_output(i, site.dtype(0), state);
  return {steps, batch, x[2], directions, hidden};
}

Layer run_float_layer(Site& site, int gates) {
  const Layer layer = run_layer(site, gates);
  const Expr rows = gates * layer.hidden;
  site.require_shape(1, {layer.directions, rows, layer.features}, "the input weights");
  site.require_shape(2, {layer.directions, rows, layer.hidden}, "the recurrence weights");
  return layer;
}

void require_batch(Site& site, const Layer& layer) {
  site.require_for_kernel(layer.batch >= 1, "needs a batch that is not empty");
}

void rnn(Site& site) {
  const Layer layer = run_float_layer(site, 1);
  site.caution_in(release_1_24, layer.steps >= 1, "needs at least one step");
}

void gru(Site& site) {
  const Layer layer = run_float_layer(site, 3);
  const Cond is_filled = layer.steps >= 1 && layer.batch >= 1 && layer.features >= 1;
  if (site.has_input(4)) {
    // The kernel returns early if every length is 0.
    site.caution_in(all_releases, is_filled, "needs an input that is not empty");
  } else {
    site.require_for_kernel(is_filled, "needs an input that is not empty");
  }
}

void lstm(Site& site) { require_batch(site, run_float_layer(site, 4)); }

void dynamic_quantize_lstm(Site& site) {
  const Layer layer = run_layer(site, 4);
  require_batch(site, layer);
  const Expr columns = 4 * layer.hidden;
  site.require_shape(1, {layer.directions, layer.features, columns}, "the input weights");
  site.require_shape(2, {layer.directions, layer.hidden, columns}, "the recurrence weights");
  for (int i = 8; i < 12; ++i) {
    if (!site.has_rank(i)) continue;
    const bool is_per_column = site.shape(i).rank() == 2;
    site.require_shape(i,
                       is_per_column ? Shape{layer.directions, columns} : Shape{layer.directions},
                       i % 2 == 0 ? "the scales" : "the zero points");
    if (i % 2 == 0 || !is_per_column) continue;
    const auto points = site.constant_integers(i);
    if (!points || points->empty()) {
      site.incomplete("needs one zero point for all columns, which is not checked");
      continue;
    }
    const std::int64_t wanted = site.dtype(i) == DType::int8 ? 0 : points->front();
    site.refuse(std::ranges::count(*points, wanted) != std::ssize(*points),
                "needs the zero point {} for all columns", wanted);
  }
}

Products recurrent_products(const InferredNode& node) {
  constexpr int lengths = 4;
  const Shape steps{node.shape(0).at(0), node.shape(0).at(1)};
  return {{steps.times(node.shape(1)), steps.times(node.shape(2))}, node.has_input(lengths)};
}

constexpr OperatorCost recurrent_cost{recurrent_products, inputs_at(1, 2)};

}  // namespace

void add_recurrent_rules(OperatorTable& table) {
  table.add(domain::onnx, "GRU", gru, recurrent_cost.with(workspace::gates), steps_through_time);
  table.add(domain::onnx, "LSTM", lstm, recurrent_cost.with(workspace::gates), steps_through_time);
  table.add(domain::onnx, "RNN", rnn, recurrent_cost.with(workspace::gates), steps_through_time);
  table.add(domain::microsoft, "DynamicQuantizeLSTM", dynamic_quantize_lstm,
            recurrent_cost.with(workspace::gates), steps_through_time);
}

}  // namespace dimwise::infer::network
