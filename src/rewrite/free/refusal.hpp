// Why a model cannot be freed.
#pragma once

#include <string>
#include <string_view>

#include "conditions/listing.hpp"
#include "dimwise/model/results.hpp"
#include "graph/model.hpp"

namespace dimwise::rewrite {

/// Thrown by each step of `free`, and caught where they are put together.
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

}  // namespace dimwise::rewrite
