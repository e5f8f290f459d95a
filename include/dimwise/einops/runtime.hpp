// Patterns that are known only at run time.
#pragma once

#include <initializer_list>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "dimwise/einops/backend.hpp"
#include "dimwise/einops/parsed_shape.hpp"
#include "dimwise/einops/plan.hpp"

namespace dimwise {

/// An argument that is a braced list, or any contiguous range. It owns nothing.
template <class T>
class ListArgument : public std::span<const T> {
 public:
  ListArgument() = default;
  ListArgument(std::initializer_list<T> items) : std::span<const T>(items.begin(), items.size()) {}
  template <std::convertible_to<std::span<const T>> Range>
  ListArgument(const Range& items) : std::span<const T>(items) {}
};

/// Sizes of axes by name: `{{"h", 12}, {"d", 64}}`.
using AxisSizes = ListArgument<Binding>;

/// A pattern that is read once and run often, on any element type. It is immutable, so threads may
/// share it. Each function throws a PatternError if it is not for this recipe's operation.
class EinopsRecipe {
 public:
  /// Throws a PatternError. `reduction` matters only to Operation::reduce.
  EinopsRecipe(Operation operation, std::string_view pattern, Reduction reduction = Reduction::sum);

  /// A result that is a view shares the input's owner.
  [[nodiscard]] AnyArray apply(const AnyArray& in, AxisSizes sizes = {}) const;
  /// The list is einsum's operands. For the other operations it is stacked.
  [[nodiscard]] AnyArray apply(std::span<const AnyArray> in, AxisSizes sizes = {}) const;
  void apply_into(const AnyArray& out, const AnyArray& in, AxisSizes sizes = {}) const;
  void apply_into(const AnyArray& out, std::span<const AnyArray> in, AxisSizes sizes = {}) const;
  /// Only for rearrange.
  void convert_into(const AnyArray& out, const AnyArray& in, const Convert& convert,
                    AxisSizes sizes = {}) const;
  void convert_into(const AnyArray& out, std::span<const AnyArray> in, const Convert& convert,
                    AxisSizes sizes = {}) const;
  [[nodiscard]] Packed<AnyArray> pack(std::span<const AnyArray> pieces) const;
  [[nodiscard]] std::vector<AnyArray> unpack(const AnyArray& in, ListArgument<Dims> shapes) const;
  [[nodiscard]] ParsedShape parse_shape(const Dims& shape) const;

  // For callers that allocate results themselves, with the shape that a plan gives.
  /// What `apply` gives if that is a view of `in`, and otherwise nothing. Not for einsum.
  [[nodiscard]] std::optional<AnyArray> try_view(const AnyArray& in, AxisSizes sizes = {}) const;
  /// Nothing if this is a reduction or an einsum, and the kernels cannot compute with `type`.
  [[nodiscard]] std::optional<ElementType> result_type(ElementType type) const;

  // The same work as steps, for tensors that our kernels cannot read.
  [[nodiscard]] EinopsPlan plan(const Dims& shape, AxisSizes sizes = {}) const;
  [[nodiscard]] EinsumPlan plan_einsum(std::span<const Dims> shapes, AxisSizes sizes = {}) const;
  [[nodiscard]] PackPlan plan_pack(std::span<const Dims> shapes) const;
  [[nodiscard]] PackPlan plan_unpack(const Dims& shape, ListArgument<Dims> shapes) const;

  /// Internal.
  [[nodiscard]] const ein::Recipe& parsed() const noexcept;
  /// Internal. Throws a PatternError unless these sizes suit the pattern.
  [[nodiscard]] const ein::Recipe& checked(AxisSizes sizes = {}) const;

 private:
  struct State;

  /// As `checked`, if the operation is among those from `first` to `last`.
  [[nodiscard]] const ein::Recipe& as(Operation first, Operation last, AxisSizes sizes = {}) const;

  std::shared_ptr<const State> state_;
};

// These read the pattern on every call, and otherwise do what their namesakes in einops.hpp do.

template <ein::Input X>
auto rearrange(X&& x, std::string_view pattern, AxisSizes sizes = {}) {
  const EinopsRecipe recipe(Operation::rearrange, pattern);
  return ein::derived<X>(ein::transform(recipe.checked(sizes), x, sizes));
}

template <ein::Input X>
auto repeat(X&& x, std::string_view pattern, AxisSizes sizes = {}) {
  const EinopsRecipe recipe(Operation::repeat, pattern);
  return ein::derived<X>(ein::transform(recipe.checked(sizes), x, sizes));
}

template <Reduction reduction, ein::Input X>
auto reduce(X&& x, std::string_view pattern, AxisSizes sizes = {}) {
  using T = typename ein::Reduced<std::remove_const_t<ein::ElementOf<X>>>::template By<reduction>;
  const EinopsRecipe recipe(Operation::reduce, pattern, reduction);
  return ein::fresh<T>(ein::transform(recipe.checked(sizes), x, sizes));
}

template <Adapted X>
auto view(X&& x, std::string_view pattern, AxisSizes sizes = {}) {
  const EinopsRecipe recipe(Operation::view, pattern);
  return ein::view_of(recipe.checked(sizes), std::forward<X>(x), sizes);
}

template <Adapted Out, ein::Input X>
void rearrange_into(Out&& out, X&& x, std::string_view pattern, AxisSizes sizes = {}) {
  ein::transform_into<ein::ElementOf<X>>(EinopsRecipe(Operation::rearrange, pattern).checked(sizes),
                                         out, x, sizes);
}

template <Adapted Out, ein::Input X, std::same_as<Convert> C>
void rearrange_into(Out&& out, X&& x, std::string_view pattern, const C& convert,
                    AxisSizes sizes = {}) {
  ein::convert_into(EinopsRecipe(Operation::rearrange, pattern).checked(sizes), out, x, convert,
                    sizes);
}

template <Adapted Out, ein::Input X>
void repeat_into(Out&& out, X&& x, std::string_view pattern, AxisSizes sizes = {}) {
  ein::transform_into<ein::ElementOf<X>>(EinopsRecipe(Operation::repeat, pattern).checked(sizes),
                                         out, x, sizes);
}

template <Reduction reduction, Adapted Out, ein::Input X>
void reduce_into(Out&& out, X&& x, std::string_view pattern, AxisSizes sizes = {}) {
  using T = typename ein::Reduced<std::remove_const_t<ein::ElementOf<X>>>::template By<reduction>;
  const EinopsRecipe recipe(Operation::reduce, pattern, reduction);
  ein::transform_into<T>(recipe.checked(sizes), out, x, sizes);
}

template <ein::Input First, ein::Input... Rest>
auto einsum(std::string_view pattern, AxisSizes sizes, First&& first, Rest&&... rest) {
  const EinopsRecipe recipe(Operation::einsum, pattern);
  return ein::fresh<ein::ElementOf<First>>(
      ein::BackendOf<First>::einsum(recipe.checked(sizes), ein::gather(first, rest...), sizes));
}

template <ein::Input First, ein::Input... Rest>
auto einsum(std::string_view pattern, First&& first, Rest&&... rest) {
  return dimwise::einsum(pattern, AxisSizes{}, first, rest...);
}

template <ein::TensorList List>
auto pack(List&& pieces, std::string_view pattern) {
  return ein::pack_all(EinopsRecipe(Operation::pack, pattern).checked(), pieces);
}

template <Adapted X>
auto unpack(X&& x, ListArgument<Dims> shapes, std::string_view pattern) {
  const EinopsRecipe recipe(Operation::pack, pattern);
  return ein::unpack_all(recipe.checked(), std::forward<X>(x), shapes);
}

template <class X>
  requires Adapted<X> || ShapeRange<X>
ParsedShape parse_shape(const X& x, std::string_view pattern) {
  return EinopsRecipe(Operation::parse_shape, pattern).parse_shape(ein::shape_in(x));
}

}  // namespace dimwise
