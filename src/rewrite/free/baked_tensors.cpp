#include "rewrite/free/baked_tensors.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "graph/tensor.hpp"

namespace dimwise::rewrite {
namespace {

/// A constant's elements, by their place in row-major order.
class Grid {
 public:
  Grid(DType dtype, Dims dims, std::string bytes)
      : dtype_(dtype), dims_(std::move(dims)), bytes_(std::move(bytes)) {}

  [[nodiscard]] const Dims& dims() const { return dims_; }
  [[nodiscard]] std::int64_t count() const { return std::ssize(bytes_) / width(); }
  ValueId emitted(ShapeNodes& emit) const { return emit.constant(dtype_, dims_, bytes_); }

  /// The slice at this position, which keeps the axis.
  [[nodiscard]] Grid at(int axis, std::int64_t position) const {
    Grid slice(dtype_, dims_, {});
    slice.dims_[axis] = 1;
    for (std::int64_t i = 0; i < count(); ++i) {
      if (position_of(i, axis) == position) slice.bytes_ += element(i);
    }
    return slice;
  }

  /// Whether each element equals the one that is a step further on all of these axes.
  [[nodiscard]] bool repeats_along(const std::vector<int>& axes) const {
    for (std::int64_t i = 0; i < count(); ++i) {
      std::int64_t next = i;
      const auto has_next = [&](int axis) {
        next += stride(axis);
        return position_of(i, axis) + 1 < dims_[axis];
      };
      if (std::ranges::all_of(axes, has_next) && element(i) != element(next)) return false;
    }
    return true;
  }

  /// For integers that count up by 1 or stay, by how much each does.
  [[nodiscard]] std::optional<Dims> steps_along(int axis) const {
    Dims elements;
    Dims steps;
    if (dtype_ != DType::int64 ||
        !graph::read_integers({dtype_, true, false, dims_, bytes_}, elements))
      return std::nullopt;
    // A small start is a position's. A large one may be the length's.
    constexpr std::int64_t last_start = 2;
    for (std::int64_t i = 0; i < count(); ++i) {
      const std::int64_t position = position_of(i, axis);
      const std::int64_t first = elements[i - (position * stride(axis))];
      const std::int64_t step = elements[i + ((1 - position) * stride(axis))] == first ? 0 : 1;
      if (first < 0 || first > last_start || elements[i] != first + (step * position))
        return std::nullopt;
      if (position == 0) steps.push_back(step);
    }
    return steps;
  }

  /// Has several columns, and is not what a length is usually spread into: a ramp or a window.
  [[nodiscard]] bool is_table_along(int axis) const {
    if (!is_floating(dtype_) || width() < 2 || count() == dims_[axis] || dims_[axis] < 4)
      return false;
    const auto real = [&](std::int64_t i) { return graph::real_at(bytes_, i, dtype_); };
    const auto is_close = [](double a, double b) {
      return std::abs(a - b) <= 1e-3 * (std::abs(a) + std::abs(b)) + 1e-6;
    };
    const std::int64_t step = stride(axis);
    bool is_ramp = true;
    bool is_mirrored = true;
    for (std::int64_t i = 0; i < count(); ++i) {
      const std::int64_t position = position_of(i, axis);
      is_mirrored &= is_close(real(i), real(i + ((dims_[axis] - 1 - (2 * position)) * step)));
      if (position >= 2) is_ramp &= is_close(real(i) + real(i - (2 * step)), 2 * real(i - step));
    }
    return !is_ramp && !is_mirrored;
  }

 private:
  [[nodiscard]] std::int64_t width() const { return dtype_bits(dtype_) / 8; }
  [[nodiscard]] std::string_view element(std::int64_t i) const {
    return std::string_view(bytes_).substr(i * width(), width());
  }
  [[nodiscard]] std::int64_t stride(int axis) const {
    std::int64_t stride = 1;
    for (int later = axis + 1; later < std::ssize(dims_); ++later) stride *= dims_[later];
    return stride;
  }
  [[nodiscard]] std::int64_t position_of(std::int64_t i, int axis) const {
    return i / stride(axis) % dims_[axis];
  }

  DType dtype_;
  Dims dims_;
  std::string bytes_;
};

Rebuilt rebuilt_along(ShapeNodes& emit, const Grid& grid, const std::vector<int>& axes,
                      const Shape& shape, Expr length, ValueId whole) {
  if (axes.empty()) return {grid.emitted(emit), "the same at every position"};
  const int axis = axes.front();
  if (const auto steps = axes.size() == 1 ? grid.steps_along(axis) : std::nullopt) {
    const Grid start = grid.at(axis, 0);
    Dims column(grid.dims().size(), 1);
    column[axis] = -1;
    const ValueId positions =
        emit.node(ops::reshape, {emit.range({{shape[axis]}}), emit.numbers(column)});
    const ValueId slopes =
        emit.node(ops::reshape, {emit.numbers(*steps), emit.numbers(start.dims())});
    return {emit.node(ops::add, {start.emitted(emit), emit.node(ops::mul, {positions, slopes})}),
            "a range of positions"};
  }
  const bool is_by_position =
      std::ranges::all_of(axes, [&](int one) { return shape[one].is(length); });
  const bool is_by_distance = axes.size() == 2 && grid.repeats_along(axes);
  if (!is_by_position || !(is_by_distance || (axes.size() == 1 && grid.is_table_along(axis))))
    return {none, {}};
  // A triangle is cut too, since a window wider than the export looks just the same.
  constexpr int opset_with_computed_slices = 10;
  emit.require_opset(opset_with_computed_slices);
  const ValueId ends = emit.list({Shape(axes.size(), length)});
  return {emit.node(ops::slice,
                    {whole != none ? whole : grid.emitted(emit), emit.numbers(Dims(axes.size(), 0)),
                     ends, emit.numbers({axes.begin(), axes.end()})}),
          is_by_distance ? "a table by the distance of two positions" : "a table by position"};
}

}  // namespace

Rebuilt rebuild_constant(ShapeNodes& emit, ValueId value, const graph::Tensor& tensor,
                         const Shape& shape, Expr length) {
  std::string buffer;
  const auto raw = dtype_bits(tensor.dtype) >= 8 ? graph::read_raw(tensor, buffer) : std::nullopt;
  Rebuilt result{none, {}};
  if (raw) {
    Grid grid(tensor.dtype, tensor.dims, std::string(*raw));
    std::vector<int> changing;
    Shape repeats(shape.size(), 1);
    for (int axis = 0; axis < shape.rank(); ++axis) {
      if (shape[axis].is_constant()) continue;
      if (!grid.repeats_along({axis})) {
        changing.push_back(axis);
        continue;
      }
      grid = grid.at(axis, 0);
      repeats[axis] = shape[axis];
    }
    result = rebuilt_along(emit, grid, changing, shape, length, repeats.constants() ? value : none);
    if (result.value != none && !repeats.constants())
      result.value = emit.node(ops::expand, {result.value, emit.list({repeats})});
  }
  if (result.value == none) {
    emit.refuse(
        fmt::format("reads a constant, {}, that was computed for the exported size, and its "
                    "elements do not show how",
                    graph::describe_tensor(tensor)));
  }
  return result;
}

}  // namespace dimwise::rewrite
