// TypeProto and ValueInfoProto.
#pragma once

#include <string_view>

#include "graph/model.hpp"

namespace dimwise::onnx {

/// A sparse tensor or an opaque type is of unknown kind.
graph::TypeId read_type(graph::Model& model, std::string_view bytes, int depth = 0);

struct ValueInfo {
  std::string_view name;
  graph::TypeId type = graph::none;
};

ValueInfo read_value_info(graph::Model& model, std::string_view bytes);

}  // namespace dimwise::onnx
