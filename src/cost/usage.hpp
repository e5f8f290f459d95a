// One walk over a model that records what each node holds and computes.
#pragma once

#include <optional>

#include "conditions/study.hpp"
#include "cost/timeline.hpp"

namespace dimwise::analysis {

struct Quantity {
  sym::Expr formula = 0;
  bool is_upper_bound = false;
  /// If set, `formula` leaves something out.
  std::optional<UnknownCause> unknown;
};

struct Weights {
  /// Counts one more weight, whose size may have overflowed.
  void add(std::string_view name, DType dtype, std::optional<std::int64_t> count);

  std::int64_t bytes = 0;
  std::int64_t elements = 0;
  /// Why `bytes` leaves something out.
  std::optional<UnknownCause> unknown;
};

struct NodeWork {
  graph::NodeId node;
  AmountId amount;
};

struct Usage {
  Amounts amounts;
  /// The tensors of the main graph and of its bodies.
  Timeline held;
  /// What nodes need within themselves, a function's tensors included.
  Timeline scratch;
  Quantity macs;
  /// The parts of `macs`, by node of the main graph, last node first. A node may have several.
  std::vector<NodeWork> node_macs;
  Weights weights;
  Weights copied;
};

/// The initializers, Constant nodes and classical models of every graph, whether or not it ever
/// runs. A constant that a function takes as an attribute counts once for each place where the file
/// gives it.
Weights stored_weights(const graph::Model& model);

/// Needs a session of a study that does not fail, with its conditions among the facts. A function
/// is followed only if the study kept its calls.
Usage measure_usage(const Study& study);

}  // namespace dimwise::analysis
