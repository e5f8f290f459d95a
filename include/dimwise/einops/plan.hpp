// What a pattern does to particular shapes, as steps that any tensor library can follow.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "dimwise/einops/recipe.hpp"

namespace dimwise {

/// For rearrange, reduce, repeat, einops and view.
struct EinopsPlan {
  struct Reduce {
    Reduction reduction;
    /// Of `split`. They stay, with size 1.
    Dims axes;
  };

  Dims split;                      ///< 1. reshape to this
  std::vector<Reduce> reductions;  ///< 2. reduce, in this order
  Dims permutation;                ///< 3. permute
  Dims unsqueezed;                 ///< 4. reshape to this, which only adds and drops axes of size 1
  Dims expanded;                   ///< 5. broadcast to this
  Dims shape;                      ///< 6. reshape to this
};

struct EinsumPlan {
  /// 1. Reshape each operand to this, which splits groups and drops axes of size 1.
  std::vector<Dims> operand_shapes;
  /// 2. Run an einsum with these one-letter subscripts, such as "ab,bc->ac".
  std::string subscripts;
  /// Its order, as pairs of positions in a list from which both go, and to whose end their product
  /// is added.
  Dims path;
  /// 3. Reshape to this.
  Dims shape;
};

/// For pack and unpack.
struct PackPlan {
  struct Piece {
    Dims shape;
    /// The part of `shape` that `*` stands for.
    Dims packed_shape;
    /// Its product.
    std::int64_t length = 0;
  };

  /// Of the packed tensor, in which the pieces follow each other along `axis`.
  Dims shape;
  std::size_t axis = 0;
  std::vector<Piece> pieces;
};

namespace ein {

// Each throws a ShapeError if the shapes do not fit.
EinopsPlan plan_transform(const Recipe& recipe, const Dims& shape, Bindings given);
EinsumPlan plan_einsum(const Recipe& recipe, std::span<const Dims> shapes, Bindings given);
PackPlan plan_pack(const Recipe& recipe, std::span<const Dims> shapes);
PackPlan plan_unpack(const Recipe& recipe, const Dims& shape, std::span<const Dims> packed_shapes);
/// The shape of a list of tensors, taken as one.
Dims stacked_shape(const Recipe& recipe, std::span<const Dims> shapes);
void require_output_shape(const Recipe& recipe, const Dims& out, const Dims& result);

/// Throws a ShapeError whose message starts with the operation and its pattern.
[[noreturn]] void fail(const Recipe& recipe, const char* code, const std::string& problem,
                       int tensor = -1, int axis = -1);

}  // namespace ein
}  // namespace dimwise
