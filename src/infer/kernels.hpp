// What the CPU provider of each release of ONNX Runtime can load, from its own registry.
#pragma once

#include <span>
#include <string_view>

#include "graph/model.hpp"
#include "infer/runtime.hpp"
#include "infer/value.hpp"

namespace dimwise::infer {

/// The element types that a kernel takes for one parameter.
struct TypeBound {
  static constexpr int first_output = 128;

  std::uint8_t parameter;  ///< an input's position, or an output's plus `first_output`
  std::uint32_t dtypes;
};

/// A kernel, or an operator's defining graph where each of its nodes has one.
struct Kernel {
  std::string_view domain;
  std::string_view name;
  bool is_graph;
  std::uint8_t first_opset;
  std::uint8_t last_opset;
  Releases releases;
  graph::Slice bounds;
};

std::span<const Kernel> kernels_of(const graph::Operator& op);

/// Without those that are graphs.
std::span<const Kernel> own_kernels(std::span<const Kernel> kernels);

/// Those that have one of the kernels for these values, in their own types or with float16 widened.
/// An input is null where it is left out.
Releases releases_with_kernel(std::span<const Kernel> kernels, int opset,
                              std::span<Value* const> inputs, std::span<const Value> outputs);

/// Those that load this opset. A domain that none of them knows has no limit.
Releases releases_with_opset(std::string_view domain, std::int64_t opset);
Releases releases_with_ir_version(std::int64_t version);

/// The runtime's releases, without those for which the file is too new, unless it is for all.
Releases releases_for(Runtime runtime, const graph::Model& model);

}  // namespace dimwise::infer
