// einops and einsum, with patterns that are checked at compile time. Link dimwise::einops.
//
//     using namespace dimwise::literals;
//     dimwise::View<const float> x(data, {8, 512, 768});
//     auto heads = dimwise::rearrange<"b n (h d) -> b h n d">(x, "h"_d = 12);
//
// Shapes that do not fit throw a ShapeError. docs/einops.md is the manual.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>

#include "dimwise/contract/shape_error.hpp"
#include "dimwise/einops/array.hpp"
#include "dimwise/einops/attempt.hpp"
#include "dimwise/einops/backend.hpp"
#include "dimwise/einops/compiled.hpp"
#include "dimwise/einops/print.hpp"
#include "dimwise/einops/runtime.hpp"

namespace dimwise {
namespace ein {

template <class X, const Recipe& recipe>
using ResultElement =
    typename decltype(after_stages<std::remove_const_t<ElementOf<X>>, recipe>())::type;

template <Operation operation, FixedString pattern, Reduction reduction = Reduction::sum, class X,
          class... Sizes>
auto run(X&& x, const Sizes&... sizes) {
  constexpr const Recipe& recipe = Compiled<operation, pattern, reduction>::recipe;
  auto result = ein::transform(recipe_for<operation, pattern, reduction, Sizes...>(), x,
                               ein::bindings_in(sizes...));
  if constexpr (recipe.stages.empty()) {
    return ein::derived<X>(std::move(result));
  } else {
    return ein::fresh<ResultElement<X, Compiled<operation, pattern, reduction>::recipe>>(
        std::move(result));
  }
}

template <Operation operation, FixedString pattern, Reduction reduction = Reduction::sum, class Out,
          class X, class... Sizes>
void run_into(Out& out, X& x, const Sizes&... sizes) {
  using T = ResultElement<X, Compiled<operation, pattern, reduction>::recipe>;
  ein::transform_into<T>(recipe_for<operation, pattern, reduction, Sizes...>(), out, x,
                         ein::bindings_in(sizes...));
}

template <class X>
concept EinsumArgument = Input<X> || GivenSize<X>;

template <FixedString pattern, class... Arguments>
constexpr const Recipe& einsum_recipe() {
  constexpr const Recipe& recipe =
      recipe_for<Operation::einsum, pattern, Reduction::sum, Arguments...>();
  static_assert((TensorList<Arguments> || ...) ||
                    (std::size_t{Adapted<Arguments>} + ...) + 1 == recipe.tensors.size(),
                "einsum takes one tensor for each input of its pattern");
  return recipe;
}

}  // namespace ein

/// Splits, reorders and joins axes: a view if the strides allow, or else one copy.
template <FixedString pattern, ein::Input X, ein::GivenSize... Sizes>
auto rearrange(X&& x, const Sizes&... sizes) {
  return ein::run<Operation::rearrange, pattern>(std::forward<X>(x), sizes...);
}

/// As rearrange, and adds axes. One that stands alone has stride 0.
template <FixedString pattern, ein::Input X, ein::GivenSize... Sizes>
auto repeat(X&& x, const Sizes&... sizes) {
  return ein::run<Operation::repeat, pattern>(std::forward<X>(x), sizes...);
}

/// As rearrange, and reduces the axes that the result lacks.
template <FixedString pattern, Reduction reduction, ein::Input X, ein::GivenSize... Sizes>
auto reduce(X&& x, const Sizes&... sizes) {
  return ein::run<Operation::reduce, pattern, reduction>(x, sizes...);
}

/// All three at once: `b mean(h w) c -> b copy:4 c`.
template <FixedString pattern, ein::Input X, ein::GivenSize... Sizes>
auto einops(X&& x, const Sizes&... sizes) {
  return ein::run<Operation::einops, pattern>(std::forward<X>(x), sizes...);
}

/// As repeat, but where that would copy, this throws a ShapeError.
template <FixedString pattern, Adapted X, ein::GivenSize... Sizes>
auto view(X&& x, const Sizes&... sizes) {
  return ein::view_of(ein::recipe_for<Operation::view, pattern, Reduction::sum, Sizes...>(),
                      std::forward<X>(x), ein::bindings_in(sizes...));
}

/// Multiplies the operands and sums over the axes that the result lacks. Sizes follow the operands.
template <FixedString pattern, ein::Input First, ein::EinsumArgument... Rest>
auto einsum(First&& first, Rest&&... rest) {
  return ein::fresh<ein::ElementOf<First>>(
      ein::BackendOf<First>::einsum(ein::einsum_recipe<pattern, First, Rest...>(),
                                    ein::gather(first, rest...), ein::bindings_in(rest...)));
}

// These write to `out`, which has the result's shape and type, and may overlap the input.

template <FixedString pattern, Adapted Out, ein::Input X, ein::GivenSize... Sizes>
void rearrange_into(Out&& out, X&& x, const Sizes&... sizes) {
  ein::run_into<Operation::rearrange, pattern>(out, x, sizes...);
}

/// In the same pass, it scales and shifts the elements, and gives them the type of `out`.
template <FixedString pattern, Adapted Out, ein::Input X, ein::GivenSize... Sizes>
void rearrange_into(Out&& out, X&& x, const Convert& convert, const Sizes&... sizes) {
  ein::convert_into(ein::recipe_for<Operation::rearrange, pattern, Reduction::sum, Sizes...>(), out,
                    x, convert, ein::bindings_in(sizes...));
}

template <FixedString pattern, Adapted Out, ein::Input X, ein::GivenSize... Sizes>
void repeat_into(Out&& out, X&& x, const Sizes&... sizes) {
  ein::run_into<Operation::repeat, pattern>(out, x, sizes...);
}

template <FixedString pattern, Reduction reduction, Adapted Out, ein::Input X,
          ein::GivenSize... Sizes>
void reduce_into(Out&& out, X&& x, const Sizes&... sizes) {
  ein::run_into<Operation::reduce, pattern, reduction>(out, x, sizes...);
}

template <FixedString pattern, Adapted Out, ein::Input X, ein::GivenSize... Sizes>
void einops_into(Out&& out, X&& x, const Sizes&... sizes) {
  ein::run_into<Operation::einops, pattern>(out, x, sizes...);
}

template <FixedString pattern, Adapted Out, ein::Input First, ein::EinsumArgument... Rest>
void einsum_into(Out&& out, First&& first, Rest&&... rest) {
  ein::require_output<Out, ein::ElementOf<First>>();
  ein::BackendOf<First>::einsum_into(ein::einsum_recipe<pattern, First, Rest...>(), ein::take(out),
                                     ein::gather(first, rest...), ein::bindings_in(rest...));
}

/// Flattens what `*` stands for in each tensor, and joins them along it. Takes tensors or a list.
template <FixedString pattern, ein::Input First, ein::Input... Rest>
auto pack(First&& first, Rest&&... rest) {
  return ein::pack_all(ein::recipe_for<Operation::pack, pattern, Reduction::sum>(), first, rest...);
}

/// Undoes pack, as a vector of views. One size in `shapes` may be -1, to be inferred.
template <FixedString pattern, Adapted X>
auto unpack(X&& x, ListArgument<Dims> shapes) {
  return ein::unpack_all(ein::recipe_for<Operation::pack, pattern, Reduction::sum>(),
                         std::forward<X>(x), shapes);
}

/// The sizes of the named axes of a tensor or a shape. `_` skips one axis, and `...` any number.
template <FixedString pattern, class X>
  requires Adapted<X> || ShapeRange<X>
ParsedShape parse_shape(const X& x) {
  return {ein::recipe_for<Operation::parse_shape, pattern, Reduction::sum>(), ein::shape_in(x)};
}

/// A view of `rank` axes, of which `axes`, in any order, are new and have stride 0.
template <Adapted X>
auto add_axes(X&& x, std::size_t rank, ListArgument<NewAxis> axes) {
  static_assert(!ein::Expiring<X>, "a view of this temporary would dangle; name it");
  return dimwise::attempt(
      [&] { return ein::derived<X, true>(ein::BackendOf<X>::add_axes(ein::take(x), rank, axes)); });
}

/// A view of part of an axis: `slice(x, 0, {2, 5})`. A negative axis counts from the last.
template <Adapted X>
  requires std::same_as<ein::BackendOf<X>, ein::MemoryBackend>
auto slice(X&& x, std::int64_t axis, const Slice& part) {
  static_assert(!ein::Expiring<X>, "a view of this temporary would dangle; name it");
  return ein::derived<X, true>(ein::BackendOf<X>::slice(ein::take(x), axis, part));
}

/// A view with one axis reversed.
template <Adapted X>
  requires std::same_as<ein::BackendOf<X>, ein::MemoryBackend>
auto flip(X&& x, std::int64_t axis) {
  static_assert(!ein::Expiring<X>, "a view of this temporary would dangle; name it");
  return ein::derived<X, true>(ein::BackendOf<X>::flip(ein::take(x), axis));
}

/// The tensor itself if it is row-major without gaps, or else a copy that is.
template <Adapted X>
  requires std::same_as<ein::BackendOf<X>, ein::MemoryBackend>
auto contiguous(X&& x) {
  const AnyArray& array = ein::take(x);
  return ein::derived<X>(array.is_contiguous() ? AnyArray(array) : array.clone());
}

// These return a Result instead of throwing. `attempt` does the same for any other call.

template <FixedString pattern, class... Arguments>
auto try_rearrange(Arguments&&... all) {
  return attempt([&] { return dimwise::rearrange<pattern>(std::forward<Arguments>(all)...); });
}

template <FixedString pattern, class... Arguments>
auto try_repeat(Arguments&&... all) {
  return attempt([&] { return dimwise::repeat<pattern>(std::forward<Arguments>(all)...); });
}

template <FixedString pattern, Reduction reduction, class... Arguments>
auto try_reduce(Arguments&&... all) {
  return attempt([&] { return dimwise::reduce<pattern, reduction>(all...); });
}

template <FixedString pattern, class... Arguments>
auto try_einops(Arguments&&... all) {
  return attempt([&] { return dimwise::einops<pattern>(std::forward<Arguments>(all)...); });
}

template <FixedString pattern, class... Arguments>
auto try_view(Arguments&&... all) {
  return attempt([&] { return dimwise::view<pattern>(std::forward<Arguments>(all)...); });
}

template <FixedString pattern, class... Arguments>
auto try_einsum(Arguments&&... all) {
  return attempt([&] { return dimwise::einsum<pattern>(all...); });
}

/// The most threads that one call uses. It starts at OpenMP's default, and is 1 in a forked child.
int thread_limit();
/// For the whole process; 0 returns to the default. A BLAS library keeps its own setting.
void set_thread_limit(int count);

}  // namespace dimwise
