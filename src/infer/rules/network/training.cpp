// Losses and optimizers.
#include <algorithm>

#include "infer/rules/network/families.hpp"
#include "infer/rules/network/operands.hpp"
#include "infer/rules/tensor/ranges.hpp"

namespace dimwise::infer::network {
namespace {

/// ONNX Runtime runs the losses as functions that gather by label, so it accepts fewer labels than
/// scores and any number of weights.
void loss(Site& site) {
  const bool is_reduced = choice(site, "reduction", {"mean", "sum", "none"}) != "none";
  if (is_reduced) site.set_output(0, {});
  const int rank = site.has_rank(0) ? site.shape(0, 2, max_rank).rank() : site.shape(1).rank() + 1;
  const Shape scores = site.shape(0, std::max(rank, 2));
  const Shape labels = site.shape(1, scores.rank() - 1);
  for (int axis = 0; axis < labels.rank(); ++axis) {
    const Expr scored = scores[axis == 0 ? 0 : axis + 1];
    if (labels[axis].is(scored)) continue;
    site.require(
        site.has(quirk::loss_takes_fewer_labels) ? labels[axis] <= scored : labels[axis] == scored,
        "needs scores for every label along axis {}", axis);
    site.differs_from_specification(labels[axis] < scored, "ignores scores that have no label");
  }
  site.require(scores[1] >= 1 || labels.count() == 0, "needs at least one class");
  if (site.has_attribute("ignore_index")) {
    site.incomplete("takes labels whose range has an exception, which is not checked");
  } else {
    const Cond has_labels = labels.count() >= 1;
    const Expr least = -scores[1];
    const Expr most = scores[1] - 1;
    tensor::require_within(site, 1, tensor::range_of(site, 1), has_labels, least, most,
                           "needs labels of its {} classes");
  }
  if (site.has_input(2)) {
    site.caution(site.shape(2, 1)[0] >= scores[1], "needs a weight for each class");
  }
  if (site.op() == "SoftmaxCrossEntropyLoss") {
    // It reshapes to three axes and back, where a size of 0 means "copy".
    for (int axis = 0; axis < scores.rank(); ++axis) {
      site.require_for_kernel(axis == 2 || scores[axis] >= 1, "needs axis {} not to be empty",
                              axis);
    }
    site.set_output(1, scores);
  }
  if (!is_reduced) site.set_output(0, labels);
}

/// After the rate and the step count come the tensors, their gradients, and each kind of state.
/// The outputs are the new tensors and the new states.
void optimizer(Site& site) {
  const int states = site.op() == "Adam" ? 2 : 1;
  const int tensors = (site.input_count() - 2) / (states + 2);
  if (tensors < 1 || site.input_count() != 2 + tensors * (states + 2) ||
      site.output_count() != tensors * (states + 1)) {
    site.fail("needs {} inputs and {} outputs for each tensor", states + 2, states + 1);
  }
  const auto source_of = [&](int output) { return 2 + output + (output < tensors ? 0 : tensors); };
  for (int i = 0; i < site.output_count(); ++i) set_type(site, i, site.dtype(source_of(i)));
  for (int i = 0; i < site.output_count(); ++i) {
    const int tensor = 2 + i % tensors;
    const Shape& shape = site.shape(tensor);
    site.require_shape(i < tensors ? tensor + tensors : source_of(i), shape,
                       i < tensors ? "the gradient" : "the state");
    site.set_output(i, shape);
  }
}

/// Each output is the derivative by one of the first inputs.
void gradient(Site& site) {
  if (site.output_count() > site.input_count()) site.fail("needs an input for each gradient");
  for (int i = 0; i < site.output_count(); ++i) set_type(site, i, site.dtype(i));
  for (int i = 0; i < site.output_count(); ++i) site.set_output(i, site.shape(i));
  site.incomplete("runs part of the graph again on its own inputs");
}

InputList surplus_weights(const InferredNode& node) { return only_if(node.differ(0, 1, 2, 0), 2); }

}  // namespace

void add_training_rules(OperatorTable& table) {
  constexpr std::string_view training = "ai.onnx.preview.training";
  table.add(domain::onnx, {"NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss"}, loss,
            no_products, no_traits, surplus_weights);
  table.add(training, {"Adagrad", "Adam", "Momentum"}, optimizer, no_products, no_traits);
  table.add(training, "Gradient", gradient, uncounted, no_traits);
}

}  // namespace dimwise::infer::network
