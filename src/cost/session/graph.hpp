// A model as a session of ONNX Runtime holds it: one flat graph of kernels, without functions or
// bodies, and with constants folded.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "conditions/study.hpp"
#include "cost/amounts.hpp"
#include "dimwise/model/results.hpp"
#include "infer/operators.hpp"

namespace dimwise::session {

using analysis::AmountId;
using analysis::Amounts;
using graph::none;
using TensorId = std::uint32_t;
using TensorIds = SmallVector<TensorId, 4>;
using KernelId = std::uint32_t;

/// What the runtime knows of a shape when it loads the model, from the file and from onnx's
/// inference. It shares buffers only among tensors whose shapes it knows.
enum class Sight : std::uint8_t { unknown, named, fixed };

struct Tensor {
  enum class Kind : std::uint8_t { computed, input, output, weight };

  infer::Shape shape;
  DType dtype = DType::unknown;
  Kind kind = Kind::computed;
  Sight sight = Sight::unknown;
  /// It lies in a body that a run may not enter.
  bool is_guarded = false;
  /// Of a weight: it is mapped from a file of its own.
  bool is_mapped = false;
  /// The axes that the runtime knows only by name.
  std::uint64_t named_axes = 0;
  AmountId amount = Amounts::nothing;
  KernelId producer = none;
  std::uint32_t readers = 0;

  [[nodiscard]] bool is_weight() const { return kind == Kind::weight; }
};

struct Scratch {
  AmountId amount;
  infer::Buffer::Source source;
};

struct Kernel {
  /// Empty for one that has no operator of the standard's, such as a change of layout.
  std::string_view op;
  infer::Traits traits = infer::no_traits;
  infer::InputSet packed;
  graph::NodeId node = none;
  /// The runtime numbers its nodes as it makes them, and orders them by that.
  std::uint32_t number = 0;
  /// It runs only if something reads what it yields.
  bool is_on_demand = false;
  bool is_removed = false;
  /// Its weights were computed anew by a fusion, or for a blocked layout.
  std::uint8_t rewritten_weights = 0;
  TensorIds inputs;  ///< `none` where left out
  SmallVector<TensorId, 2> outputs;
  SmallVector<Scratch, 1> scratch;
};

/// Changing it needs a session of its study.
struct Graph {
  TensorId add(Tensor tensor);
  /// One like `model`, with no producer or reader yet.
  TensorId add_like(TensorId model, const infer::Shape& shape, DType dtype);
  KernelId add(Kernel kernel);
  void remove(KernelId id);
  void set_input(KernelId id, std::size_t index, TensorId input);
  void set_output(KernelId id, std::size_t index, TensorId output);
  void add_scratch(Kernel& kernel, const infer::Buffers& buffers, int bits, bool is_guarded) const;

  /// The kernels that run, in the runtime's order: depth first from the outputs, and among a
  /// kernel's producers the highest number first.
  [[nodiscard]] std::vector<KernelId> schedule() const;
  /// Null for an input or a weight.
  [[nodiscard]] const Kernel* producer_of(TensorId id) const {
    return id == none || tensors[id].producer == none ? nullptr : &kernels[tensors[id].producer];
  }
  /// Of a tensor whose size is a number, and else 0.
  [[nodiscard]] std::int64_t bytes_of(TensorId id) const;

  const graph::Model* model = nullptr;
  Amounts* amounts = nullptr;
  infer::Releases release;
  std::vector<Tensor> tensors;
  std::vector<Kernel> kernels;
  std::uint32_t next_number = 0;
  /// The weights that loading computes, and the copies that it makes on the way.
  std::int64_t derived_bytes = 0;
  std::optional<UnknownCause> unknown;
};

/// Needs a session of a study that does not fail, with its conditions among the facts.
Graph load_graph(const analysis::Study& study, Amounts& amounts);

}  // namespace dimwise::session
