// A recipe of rearrange, reduce or repeat, applied to one shape.
#pragma once

#include <cstddef>
#include <cstdint>

#include "einops/shapes.hpp"
#include "kernels/kernels.hpp"

namespace dimwise::ein {

/// An axis that is no product, with `...` spelled out.
struct Part {
  static constexpr std::int32_t nowhere = -1;

  std::int64_t size = 1;
  /// The axis of the input that it belongs to, and that of the result.
  std::int32_t in = nowhere;
  std::int32_t out = nowhere;
};

/// Where an input goes in the output, with an axis for each part.
struct Placement {
  std::int64_t offset = 0;
  SmallVector<kernels::Axis, 12> axes;
  /// Of each part that lies across a list; 0 for the others.
  Dims index;
};

struct Mapping {
  /// Throws a ShapeError if the shape does not fit.
  Mapping(const Recipe& recipe, const Dims& input_shape, Bindings given);

  /// Of each part, in an input or an output with these strides; 0 for a part that is not there.
  [[nodiscard]] Dims input_strides(const Dims& strides) const;
  [[nodiscard]] Dims output_strides(const Dims& strides) const;
  /// For an item of a list, which has size 1 in the parts that lie across it. Nothing is reduced.
  [[nodiscard]] Placement place_item(std::size_t item, const Dims& item_strides,
                                     const Dims& out_strides) const;
  /// The parts that a stage reduces.
  [[nodiscard]] Dims reduced_by(const Stage& stage) const;
  /// The first part of an axis of the recipe.
  [[nodiscard]] std::size_t part_of(std::size_t axis) const {
    return axis > run_ ? axis + run_length_ - 1 : axis;
  }

  /// Those of the input in order, and then the new ones.
  SmallVector<Part, 12> parts;
  std::size_t input_parts = 0;
  /// Those of the result, in order.
  SmallVector<std::int32_t, 12> order;
  Dims shape;

 private:
  void add_output(const Recipe& recipe);

  std::size_t run_;
  std::size_t run_length_ = 0;
};

}  // namespace dimwise::ein
