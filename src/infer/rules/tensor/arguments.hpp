// Reading the inputs and attributes that steer an operator: axes, sizes and single numbers.
#pragma once

#include <optional>
#include <string_view>

#include "infer/site.hpp"

namespace dimwise::infer::tensor {

/// Above any real rank, for `Site::shape` when only the least rank matters.
inline constexpr int any_rank = 1 << 30;

/// For each axis of a tensor, whether it was named.
using AxisSet = SmallVector<bool, 8>;

/// A list of integers that older opsets hold in the attribute `name` and newer ones in input `i`.
/// Empty if it is in neither.
Elements listed(Site& site, std::string_view name, int i);

/// The elements, if all are integer constants.
std::optional<Dims> as_constants(const Elements& elements);

/// Demands that every axis exists.
AxisSet axis_set(Site& site, const Dims& axes, int rank);

/// The axes counted from the front; the first `count` axes if there are none.
Dims axes_or_leading(Site& site, const Dims& axes, int count, int rank);

/// Demands that input `i` is 1-D, if it is present and its rank is known.
void require_list(Site& site, int i);

/// Demands that input `i`, if present, is one element in at most `most_rank` axes.
void require_single(Site& site, int i, std::string_view what, int most_rank = 1);

/// Input `i` as the sizes of a result.
Shape requested_shape(Site& site, int i);

/// Ends the rule if a result of this rank is too large to model.
int checked_rank(Site& site, std::size_t rank);

/// The size itself, unless it is an involved formula over contents: then one bounded symbol says
/// more to the reader and to the prover.
Expr plain_size(Site& site, Expr size, std::string_view name, Expr most);

/// Whether a tensor of this shape holds any element.
Cond is_filled(const Shape& shape);

/// Ends the rule of an operator whose axes are no constants, with what is known of its result.
[[noreturn]] void give_up_on_axes(Site& site, Shape shape);

}  // namespace dimwise::infer::tensor
