// Why a model cannot be freed, or made static.
#pragma once

#include <string>
#include <string_view>

#include "conditions/listing.hpp"
#include "dimwise/model/results.hpp"
#include "graph/model.hpp"

namespace dimwise::rewrite {

/// Thrown by each step of a rewrite, and caught where they are put together.
struct Refusal : std::exception {
  Refusal(NodeRef at, std::string why) : node(std::move(at)), message(std::move(why)) {}

  NodeRef node;
  std::string message;
};

/// `why` continues the node's name.
[[noreturn]] inline void refuse(const graph::Model& model, graph::NodeId id, std::string_view why) {
  const NodeRef node{std::string(label_of(model, id)),
                     graph::full_name(model.operators[model.nodes[id].op])};
  throw Refusal(node, analysis::sentence(node, why));
}

[[noreturn]] inline void refuse_demand(const analysis::Study& study, std::uint32_t id,
                                       const std::string& sequel = {}) {
  const infer::Demand& demand = study.inference().demands[id];
  refuse(study.model(), demand.place.node, demand.why + sequel);
}

inline void require_running(const analysis::Study& study) {
  if (const infer::Finding* const error = study.first_error()) {
    const NodeRef node = analysis::node_at(study, {error->problem.node});
    throw Refusal(node, analysis::sentence(node, error->problem.message));
  }
  if (const auto demand = study.dead_end()) refuse_demand(study, *demand);
}

}  // namespace dimwise::rewrite
