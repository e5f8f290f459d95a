// What the operations on AnyArray share: copying, and checks on lists and outputs.
#pragma once

#include <span>
#include <vector>

#include "dimwise/einops/backend.hpp"
#include "kernels/kernels.hpp"

namespace dimwise::ein {

using KernelAxes = SmallVector<kernels::Axis, 8>;

/// The two have one shape and type, and do not overlap.
void copy_elements(const AnyArray& out, const AnyArray& in);

/// Throws unless all have one element type.
std::vector<Dims> shapes_of_one_type(const Recipe& recipe, std::span<const AnyArray> arrays);

/// Throws unless a result of this type can be written to `out`.
void require_writable(const Recipe& recipe, const AnyArray& out, ElementType type);

/// Has `write(target)` fill `out`, by way of a temporary if that may overlap an input.
template <class Write>
void write_apart(const AnyArray& out, std::span<const AnyArray> inputs, const Write& write) {
  for (const AnyArray& input : inputs) {
    if (!out.may_overlap(input)) continue;
    const AnyArray apart = AnyArray::allocate(out.type(), out.shape());
    write(apart);
    return copy_elements(out, apart);
  }
  write(out);
}

}  // namespace dimwise::ein
