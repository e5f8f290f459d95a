// TensorProto and SparseTensorProto: checked now, decoded only when someone asks.
#pragma once

#include <string>
#include <string_view>

#include "graph/builder.hpp"
#include "onnx/external_data.hpp"

namespace dimwise::onnx {

struct NamedTensor {
  std::string_view name;
  graph::TensorId id = graph::none;
};

class TensorReader {
 public:
  TensorReader(graph::Builder& builder, std::string data_directory);

  NamedTensor read_dense(std::string_view bytes);
  /// The result is the dense tensor that it stands for.
  NamedTensor read_sparse(std::string_view bytes);
  /// Reports what is wrong with the external data of all tensors read.
  void finish() { external_.report(builder_); }

 private:
  struct Fields;

  void check_entries(const Fields& fields, graph::TensorId id);
  void locate_external(const Fields& fields, graph::TensorId id);

  graph::Builder& builder_;
  ExternalData external_;
};

}  // namespace dimwise::onnx
