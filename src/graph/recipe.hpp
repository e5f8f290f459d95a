// What a public GraphBuilder has been told, still by name.
#pragma once

#include <string>
#include <vector>

#include "dimwise/graph_builder.hpp"

namespace dimwise::graph {

struct Recipe {
  struct Import {
    std::string domain;
    int version;
  };
  struct Typed {
    std::string name;
    GraphBuilder::Type type;
  };
  struct Constant {
    std::string name;
    GraphBuilder::Tensor tensor;
  };
  struct Step {
    std::string op;
    std::vector<std::string> inputs;
    std::vector<std::string> outputs;
    std::vector<GraphBuilder::Attribute> attributes;
    std::string name;
  };
  struct Definition {
    std::string op;
    GraphBuilder body;
    std::vector<GraphBuilder::Attribute> defaults;
  };

  /// A builder that is new or was moved from has the empty recipe.
  static const Recipe& of(const GraphBuilder& builder);
  static Recipe& edit(GraphBuilder& builder);

  std::vector<Import> opsets;
  std::vector<Typed> inputs;
  std::vector<Constant> constants;
  std::vector<Step> nodes;
  std::vector<Typed> outputs;
  std::vector<Typed> declarations;
  std::vector<Definition> functions;
};

}  // namespace dimwise::graph
