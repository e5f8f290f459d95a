// Runs einsum on memory, as sums and batched matrix products.
#include <algorithm>
#include <cstdlib>
#include <tuple>
#include <utility>

#include "einops/equation.hpp"
#include "einops/memory.hpp"

namespace dimwise::ein {
namespace {

using kernels::ProductAxis;
using std::int64_t;
using std::size_t;
using List = MemoryBackend::List;

/// A matrix side shorter than this wastes most of a vector register or of a tile.
constexpr int64_t useful_side = 16;

/// An operand, an intermediate or the result, with a stride for every label: 0 for one it lacks.
struct Tensor {
  void* data = nullptr;
  Labels labels = 0;
  Dims strides;
  std::shared_ptr<const void> owner;
};

/// Labels that lie at even steps, as one axis of a product.
struct Run {
  ProductAxis axis;
  Labels labels = 0;
};

// The labels by falling stride.
Dims in_order_of(const Tensor& tensor, Labels labels) {
  Dims order = listed(labels);
  std::ranges::sort(
      order, {}, [&](int64_t label) { return std::pair(-std::abs(tensor.strides[label]), label); });
  return order;
}

Dims joined(Dims first, const Dims& second) {
  first.append(second);
  return first;
}

class Contraction {
 public:
  Contraction(const Equation& equation, ElementType type)
      : equation_(equation), sizes_(equation.sizes), type_(type) {}

  void run(const AnyArray& out, List arrays) const {
    const Tensor result = tensor_of(equation_.result, out);
    if (arrays.size() == 1) return sum(result, tensor_of(equation_.operands[0], arrays[0]));
    std::vector<Tensor> operands;
    operands.reserve(arrays.size());
    for (size_t i = 0; i < arrays.size(); ++i) {
      Tensor& operand = operands.emplace_back(tensor_of(equation_.operands[i], arrays[i]));
      const Labels needed = needed_labels(equation_, i);
      if (needed != operand.labels) operand = laid_out(operand, in_order_of(operand, needed));
    }
    for (const auto& [first, second, kept] : choose_order(equation_)) {
      if (operands.size() == 2) return multiply_into(result, operands[0], operands[1]);
      Tensor next = product(std::move(operands[first]), std::move(operands[second]), kept);
      operands.erase(operands.begin() + static_cast<std::ptrdiff_t>(second));
      operands.erase(operands.begin() + static_cast<std::ptrdiff_t>(first));
      operands.push_back(std::move(next));
    }
  }

 private:
  [[nodiscard]] Tensor tensor_of(const Equation::Term& term, const AnyArray& array) const {
    return {array.data(), term.labels, equation_.strides_of(term, array.strides()), {}};
  }

  [[nodiscard]] Tensor allocate(const Dims& order) const {
    Dims shape;
    for (const int64_t label : order) shape.push_back(sizes_[label]);
    const AnyArray array = AnyArray::allocate(type_, shape);
    Tensor tensor{array.data(), 0, Dims(sizes_.size()), array.owner()};
    for (size_t i = 0; i < order.size(); ++i) {
      tensor.labels |= only(order[i]);
      tensor.strides[order[i]] = array.strides()[i];
    }
    return tensor;
  }

  /// A copy with its labels in this order, summed over those that are left out.
  [[nodiscard]] Tensor laid_out(const Tensor& tensor, const Dims& order) const {
    Tensor copy = allocate(order);
    sum(copy, tensor);
    return copy;
  }

  /// Sums over the labels that `out` lacks, which is a copy if there are none.
  void sum(const Tensor& out, const Tensor& in) const {
    const auto axes = [&](Labels labels) {
      KernelAxes list;
      for (const int64_t i : listed(labels)) {
        list.push_back({sizes_[i], in.strides[i], out.strides[i]});
      }
      return list;
    };
    const Labels summed = in.labels & ~out.labels;
    if (summed == 0) return kernels::copy(out.data, in.data, type_.bytes, axes(out.labels));
    if (kernels::reduced_type(kernels::Reduction::sum, type_.dtype) == type_.dtype) {
      return kernels::reduce(kernels::Reduction::sum, type_.dtype, out.data, in.data,
                             axes(out.labels), axes(summed));
    }
    // A reduction would widen these integers, but a product with ones keeps their type.
    std::uint8_t one8 = 1;
    std::uint16_t one16 = 1;
    std::uint32_t one32 = 1;
    void* const ones[] = {&one8, &one16, &one32};
    multiply_into(out, in, {ones[type_.bytes / 2], summed, Dims(sizes_.size()), {}});
  }

  /// The run that starts with the last label of `order`, and takes in all others that it can.
  [[nodiscard]] Run run_of(const Dims& order, const Tensor& a, const Tensor& b,
                           const Tensor& out) const {
    Run run;
    for (size_t i = order.size(); i-- > 0;) {
      const ProductAxis next = axis_of(order[i], a, b, out);
      ProductAxis& axis = run.axis;
      if (run.labels == 0) {
        axis = next;
      } else if (next.a == axis.a * axis.size && next.b == axis.b * axis.size &&
                 next.out == axis.out * axis.size) {
        axis.size *= next.size;
      } else {
        continue;
      }
      run.labels |= only(order[i]);
    }
    return run;
  }

  [[nodiscard]] ProductAxis axis_of(int64_t label, const Tensor& a, const Tensor& b,
                                    const Tensor& out) const {
    return {sizes_[label], a.strides[label], b.strides[label], out.strides[label]};
  }

  [[nodiscard]] SmallVector<ProductAxis, 8> axes_of(Labels labels, const Tensor& a, const Tensor& b,
                                                    const Tensor& out) const {
    SmallVector<ProductAxis, 8> axes;
    for (const int64_t label : in_order_of(out, labels)) axes.push_back(axis_of(label, a, b, out));
    return axes;
  }

  [[nodiscard]] const Tensor& larger(const Tensor& a, const Tensor& b) const {
    return equation_.volume(a.labels) >= equation_.volume(b.labels) ? a : b;
  }

  [[nodiscard]] Run run_in(const Tensor& tensor, const Dims& order) const {
    return run_of(order, tensor, tensor, tensor);
  }

  /// Whether a matrix side is short only because its labels do not lie at even steps.
  static bool is_broken(const Run& run, Labels all) {
    return run.labels != all && run.axis.size < useful_side;
  }

  /// Copies an operand only if the summed labels are not one run in it, or if its own labels are in
  /// short runs and the other operand reads them often enough to repay that.
  /// Gives the summed labels as the one axis that they then are.
  ProductAxis prepare(Tensor& a, Tensor& b, Labels kept) const {
    const Labels inner = a.labels & b.labels & ~kept;
    const Dims inner_order = in_order_of(larger(a, b), inner);
    for (const auto& [tensor, other] : {std::pair(&a, &b), std::pair(&b, &a)}) {
      const Labels own = tensor->labels & ~other->labels;
      const Dims own_order = in_order_of(*tensor, own);
      const bool is_reread = equation_.volume(other->labels & ~tensor->labels) >= 4;
      if (run_in(*tensor, inner_order).labels == inner &&
          !(is_reread && is_broken(run_in(*tensor, own_order), own))) {
        continue;
      }
      const Dims batch = in_order_of(*tensor, a.labels & b.labels & kept);
      *tensor = laid_out(*tensor, tensor == &a ? joined(joined(batch, own_order), inner_order)
                                               : joined(joined(batch, inner_order), own_order));
    }
    return run_of(inner_order, a, b, a).axis;
  }

  /// Whether one operand has every label, and either nothing is summed or its finest label is one
  /// that all three have. The matrices would then be tiny, or read against the grain.
  [[nodiscard]] bool is_elementwise(const Tensor& a, const Tensor& b, Labels kept) const {
    const Tensor& whole = larger(a, b);
    if (whole.labels != (a.labels | b.labels)) return false;
    if (whole.labels == kept) return true;
    return (only(in_order_of(whole, whole.labels).back()) & a.labels & b.labels & kept) != 0;
  }

  void multiply_along(const Tensor& out, const Tensor& a, const Tensor& b,
                      ProductAxis inner) const {
    Dims order = in_order_of(larger(a, b), out.labels);
    Run along = run_of(order, a, b, out);
    // A few strided passes take less time than a call for every handful of elements.
    if (along.axis.size < useful_side / 2) {
      std::ranges::stable_sort(order, {}, [&](int64_t label) { return sizes_[label]; });
      along = run_of(order, a, b, out);
    }
    kernels::multiply_elementwise(type_.dtype, out.data, a.data, b.data,
                                  axes_of(out.labels & ~along.labels, a, b, out), along.axis,
                                  inner);
  }

  /// Unless it insists, it does nothing if `out` lies so that the product would be slow.
  bool try_multiply(const Tensor& out, const Tensor& a, const Tensor& b, ProductAxis inner,
                    bool insists) const {
    const Labels row_labels = a.labels & ~b.labels;
    const Labels column_labels = b.labels & ~a.labels;
    const Run rows = run_of(in_order_of(out, row_labels), a, b, out);
    const Run columns = run_of(in_order_of(out, column_labels), a, b, out);
    const bool is_contiguous =
        rows.axis.out == 1 || columns.axis.out == 1 || (row_labels | column_labels) == 0;
    if (!insists &&
        (!is_contiguous || is_broken(rows, row_labels) || is_broken(columns, column_labels))) {
      return false;
    }
    const auto batch = axes_of(out.labels & ~rows.labels & ~columns.labels, a, b, out);
    kernels::multiply(type_.dtype, out.data, a.data, b.data,
                      {rows.axis, columns.axis, {inner.size, inner.a, inner.b, 0}, batch});
    return true;
  }

  /// In the layout that suits the kernel: the batch, the rows, and then the columns.
  [[nodiscard]] Tensor product_of_prepared(const Tensor& a, const Tensor& b, ProductAxis inner,
                                           Labels kept) const {
    Dims rows = in_order_of(a, a.labels & ~b.labels);
    Dims columns = in_order_of(b, b.labels & ~a.labels);
    // The kernel reads the columns' operand by vectors, and must first transpose one that is not
    // contiguous. That is worth it only if the other side does not fill a vector.
    const auto merit = [&](const Tensor& tensor, const Dims& order) {
      const ProductAxis side = run_in(tensor, order).axis;
      return std::tuple(std::min(side.size, useful_side / 2), side.a == 1,
                        std::min(side.size, 2 * useful_side));
    };
    if (merit(a, rows) > merit(b, columns)) std::swap(rows, columns);
    Tensor out =
        allocate(joined(joined(in_order_of(a, a.labels & b.labels & kept), rows), columns));
    try_multiply(out, a, b, inner, true);
    return out;
  }

  [[nodiscard]] Tensor product(Tensor a, Tensor b, Labels kept) const {
    const ProductAxis inner = prepare(a, b, kept);
    if (!is_elementwise(a, b, kept)) return product_of_prepared(a, b, inner, kept);
    Tensor out = allocate(in_order_of(larger(a, b), kept));
    multiply_along(out, a, b, inner);
    return out;
  }

  void multiply_into(const Tensor& out, Tensor a, Tensor b) const {
    const ProductAxis inner = prepare(a, b, out.labels);
    if (is_elementwise(a, b, out.labels)) return multiply_along(out, a, b, inner);
    if (try_multiply(out, a, b, inner, false)) return;
    sum(out, product_of_prepared(a, b, inner, out.labels));
  }

  const Equation& equation_;
  const Dims& sizes_;
  ElementType type_;
};

void require_arithmetic(const Recipe& recipe, const Equation& equation, ElementType type) {
  const bool only_moves =
      equation.operands.size() == 1 && equation.operands[0].labels == equation.result.labels;
  if (only_moves || kernels::can_multiply(type.dtype)) return;
  fail(recipe, "wrong-dtype", "einsum takes float32, float64 and integers, not " + text_of(type));
}

void write(const Equation& equation, const AnyArray& out, List operands) {
  if (out.size() == 0) return;
  if (std::ranges::find(equation.sizes, 0) == equation.sizes.end()) {
    return Contraction(equation, out.type()).run(out, operands);
  }
  const std::uint64_t empty_sum = 0;
  copy_elements(out, AnyArray(&empty_sum, out.type(), out.shape(), Dims(out.rank())));
}

}  // namespace

AnyArray MemoryBackend::einsum(const Recipe& recipe, List operands, Bindings given) {
  const Equation equation(recipe, shapes_of_one_type(recipe, operands), given);
  require_arithmetic(recipe, equation, operands[0].type());
  AnyArray out = AnyArray::allocate(operands[0].type(), equation.shape);
  write(equation, out, operands);
  return out;
}

void MemoryBackend::einsum_into(const Recipe& recipe, const AnyArray& out, List operands,
                                Bindings given) {
  const Equation equation(recipe, shapes_of_one_type(recipe, operands), given);
  require_arithmetic(recipe, equation, operands[0].type());
  require_output_shape(recipe, out.shape(), equation.shape);
  require_writable(recipe, out, operands[0].type());
  write_apart(out, operands, [&](const AnyArray& target) { write(equation, target, operands); });
}

}  // namespace dimwise::ein
