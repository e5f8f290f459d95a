// Runs einops and einsum on at::Tensor through libtorch's own operations, so that gradients and
// devices work. Results are at::Tensor.
#pragma once

#include <ATen/core/Tensor.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/einsum.h>
#include <ATen/ops/stack.h>

#include <span>
#include <vector>

#include "dimwise/adapters/torch.hpp"
#include "dimwise/einops.hpp"

namespace dimwise::ein {

class TorchBackend {
 public:
  using Tensor = at::Tensor;
  using List = std::span<const Tensor>;

  static Tensor take(const Tensor& tensor) {
    if (!is_tensor(tensor)) MemoryBackend::refuse_unreadable();
    return tensor;
  }

  static Tensor transform(const Recipe& recipe, const Tensor& in, Bindings given) {
    const EinopsPlan plan = plan_transform(recipe, shape_of(in), given);
    Tensor x = in.reshape(ref(plan.split));
    for (const EinopsPlan::Reduce& step : plan.reductions) x = reduced(x, step);
    x = x.permute(ref(plan.permutation)).reshape(ref(plan.unsqueezed)).expand(ref(plan.expanded));
    if (recipe.operation != Operation::view) return x.reshape(ref(plan.shape));
    try {
      return x.view(ref(plan.shape));
    } catch (const c10::Error&) {
      fail(recipe, "not-a-view", "the strides do not allow a view; rearrange and repeat can copy");
    }
  }

  static Tensor transform(const Recipe& recipe, List in, Bindings given) {
    stacked_shape(recipe, shapes_of(in));
    return transform(recipe, at::stack(at::TensorList(in.data(), in.size())), given);
  }

  static Tensor einsum(const Recipe& recipe, List operands, Bindings given) {
    const EinsumPlan plan = plan_einsum(recipe, shapes_of(operands), given);
    std::vector<Tensor> split;
    split.reserve(operands.size());
    for (const Dims& shape : plan.operand_shapes) {
      split.push_back(operands[split.size()].reshape(ref(shape)));
    }
    const Tensor product = plan.path.empty() ? at::einsum(plan.subscripts, split)
                                             : at::einsum(plan.subscripts, split, ref(plan.path));
    return product.reshape(ref(plan.shape));
  }

  template <class In>
  static void transform_into(const Recipe& recipe, const Tensor& out, const In& in,
                             Bindings given) {
    assign(recipe, out, transform(recipe, in, given));
  }

  static void einsum_into(const Recipe& recipe, const Tensor& out, List operands, Bindings given) {
    assign(recipe, out, einsum(recipe, operands, given));
  }

  static Packed<Tensor> pack(const Recipe& recipe, List pieces) {
    const PackPlan plan = plan_pack(recipe, shapes_of(pieces));
    std::vector<Tensor> flat;
    std::vector<Dims> shapes;
    Dims shape = plan.shape;
    for (const PackPlan::Piece& piece : plan.pieces) {
      shape[plan.axis] = piece.length;
      flat.push_back(pieces[flat.size()].reshape(ref(shape)));
      shapes.push_back(piece.packed_shape);
    }
    return {at::cat(flat, static_cast<std::int64_t>(plan.axis)), std::move(shapes)};
  }

  static std::vector<Tensor> unpack(const Recipe& recipe, const Tensor& in,
                                    std::span<const Dims> packed_shapes) {
    const PackPlan plan = plan_unpack(recipe, shape_of(in), packed_shapes);
    std::vector<Tensor> pieces;
    std::int64_t start = 0;
    for (const PackPlan::Piece& piece : plan.pieces) {
      const Tensor flat = in.narrow(static_cast<std::int64_t>(plan.axis), start, piece.length);
      pieces.push_back(flat.reshape(ref(piece.shape)));
      start += piece.length;
    }
    return pieces;
  }

  static Tensor add_axes(const Tensor& in, std::size_t rank, std::span<const NewAxis> axes) {
    const Dims shape = shape_with_axes(shape_of(in), rank, axes);
    Dims unsqueezed = shape;
    for (const NewAxis& axis : axes) unsqueezed[axis.position] = 1;
    return in.view(ref(unsqueezed)).expand(ref(shape));
  }

 private:
  static at::IntArrayRef ref(const Dims& dims) { return {dims.data(), dims.size()}; }

  static std::vector<Dims> shapes_of(List tensors) {
    std::vector<Dims> shapes;
    for (const Tensor& tensor : tensors) shapes.push_back(shape_of(tensor));
    return shapes;
  }

  static Tensor reduced(Tensor x, const EinopsPlan::Reduce& step) {
    // To libtorch, an empty list means every axis.
    if (step.axes.empty()) return reduced(x.unsqueeze(0), {step.reduction, {0}}).squeeze(0);
    const at::IntArrayRef axes = ref(step.axes);
    switch (step.reduction) {
      case Reduction::sum: return x.sum(axes, true);
      case Reduction::mean:
        return (x.is_floating_point() || x.is_complex() ? x : x.to(at::kDouble)).mean(axes, true);
      case Reduction::min: return x.amin(axes, true);
      case Reduction::max: return x.amax(axes, true);
      case Reduction::any: return x.to(at::kBool).any(axes, true);
      case Reduction::all: return x.to(at::kBool).all(axes, true);
      case Reduction::prod: break;
    }
    for (const std::int64_t axis : step.axes) x = x.prod(axis, true);
    return x;
  }

  static void assign(const Recipe& recipe, const Tensor& out, const Tensor& result) {
    require_output_shape(recipe, shape_of(out), shape_of(result));
    if (out.scalar_type() != result.scalar_type()) {
      fail(recipe, "wrong-dtype", "the output's type is not the result's");
    }
    out.copy_(out.is_alias_of(result) ? result.clone() : result);
  }
};

template <>
struct BackendChoice<at::Tensor> {
  using Type = TorchBackend;
};

}  // namespace dimwise::ein
