// Takes tensors of any type to the code that runs a recipe, and gives the results their types.
// Internal: dimwise::ein may change in any release.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "dimwise/einops/array.hpp"
#include "dimwise/einops/recipe.hpp"

namespace dimwise {

/// An axis for `add_axes`: its position in the result, and its size.
struct NewAxis {
  std::int64_t position;
  std::int64_t size;
};

/// Has `rearrange_into` write `x*scale + bias` in the output's type. Each list has one number, or
/// one for each index of the axis `along`.
struct Convert {
  std::string_view along = {};
  std::vector<double> scale = {1};
  std::vector<double> bias = {0};
};

/// The indices from `begin` to before `end`. Negative ones count from the end of the axis.
struct Slice {
  std::int64_t begin = 0;
  std::optional<std::int64_t> end = {};
  std::int64_t step = 1;
};

/// The result of pack. `shapes` is what `*` stood for in each input, as unpack takes it.
template <class Tensor>
struct Packed {
  Tensor tensor;
  std::vector<Dims> shapes;
};

namespace ein {

/// The shape that `add_axes` gives. Throws a ShapeError.
Dims shape_with_axes(const Dims& shape, std::size_t rank, std::span<const NewAxis> axes);

/// Runs recipes with our kernels. An adapter may bring another class with these functions.
struct MemoryBackend {
  using Tensor = AnyArray;
  using List = std::span<const AnyArray>;

  static Tensor transform(const Recipe& recipe, const Tensor& in, Bindings given);
  static Tensor transform(const Recipe& recipe, List in, Bindings given);
  static Tensor einsum(const Recipe& recipe, List operands, Bindings given);
  static void transform_into(const Recipe& recipe, const Tensor& out, const Tensor& in,
                             Bindings given);
  static void transform_into(const Recipe& recipe, const Tensor& out, List in, Bindings given);
  static void convert_into(const Recipe& recipe, const Tensor& out, const Tensor& in,
                           const Convert& convert, Bindings given);
  static void convert_into(const Recipe& recipe, const Tensor& out, List in, const Convert& convert,
                           Bindings given);
  static void einsum_into(const Recipe& recipe, const Tensor& out, List operands, Bindings given);
  static Packed<Tensor> pack(const Recipe& recipe, List pieces);
  static std::vector<Tensor> unpack(const Recipe& recipe, const Tensor& in,
                                    std::span<const Dims> packed_shapes);
  static Tensor add_axes(const Tensor& in, std::size_t rank, std::span<const NewAxis> axes);
  static Tensor slice(const Tensor& in, std::int64_t axis, const Slice& part);
  static Tensor flip(const Tensor& in, std::int64_t axis);

  static std::optional<Tensor> try_view(const Recipe& recipe, const Tensor& in, Bindings given);
  [[noreturn]] static void refuse_unreadable();

  template <class X>
  static decltype(auto) take(X& tensor) {
    static_assert(
        !requires { tensor.requires_grad(); },
        "include <dimwise/adapters/torch_einops.hpp>, so that gradients are kept");
    if constexpr (std::same_as<const X, const AnyArray>) {
      return std::as_const(tensor);
    } else if constexpr (StridedTensor<std::remove_const_t<X>>) {
      return tensor.erased();
    } else {
      if (!is_tensor(tensor) || !is_on_host(tensor)) refuse_unreadable();
      using T = std::remove_pointer_t<decltype(data_of(tensor))>;
      ElementType type = dtype_of(tensor);
      if constexpr (!std::is_void_v<T>) type = element_type_for<T>;
      if (!is_writable(tensor)) {
        const void* const read_only = data_of(tensor);
        return AnyArray(read_only, type, shape_of(tensor), strides_of(tensor));
      }
      return AnyArray(data_of(tensor), type, shape_of(tensor), strides_of(tensor));
    }
  }
};

template <class X>
struct BackendChoice {
  using Type = MemoryBackend;
};

template <class X>
concept TensorList =
    !Adapted<X> && requires(X& list) { requires Adapted<decltype(*std::ranges::begin(list))>; };

/// A tensor, or a list that stands for its tensors stacked along a new first axis.
template <class X>
concept Input = AdaptedWithData<std::remove_reference_t<X>> || TensorList<X>;

template <class X>
struct Item {
  using Type = std::remove_reference_t<X>;
};
template <TensorList X>
struct Item<X> {
  using Type = std::remove_reference_t<decltype(*std::ranges::begin(std::declval<X&>()))>;
};

template <class X>
using BackendOf = typename BackendChoice<std::remove_const_t<typename Item<X>::Type>>::Type;

/// Void, perhaps const, if only the tensor knows.
template <class X>
using ElementOf = std::remove_pointer_t<decltype(data_of(std::declval<typename Item<X>::Type&>()))>;

/// False only if both are known when compiling, and differ. `long` and `long long` may be one type.
template <class A, class B>
constexpr bool may_be_one_type() {
  if constexpr (std::is_void_v<A> || std::is_void_v<B>) {
    return true;
  } else {
    return element_type_for<A> == element_type_for<B>;
  }
}

template <class T, class Argument>
constexpr bool may_hold() {
  if constexpr (Input<Argument>) return may_be_one_type<T, ElementOf<Argument>>();
  return true;
}

template <class X>
decltype(auto) take(X& input) {
  if constexpr (TensorList<X>) {
    static_assert(std::is_lvalue_reference_v<decltype(*std::ranges::begin(input))>,
                  "a list must hold its tensors, not make them as it is read");
    std::vector<typename BackendOf<X>::Tensor> list;
    if constexpr (requires { std::size(input); }) list.reserve(std::size(input));
    for (auto& item : input) list.push_back(BackendOf<X>::take(item));
    return list;
  } else {
    return BackendOf<X>::take(input);
  }
}

/// NumPy's rules, which the kernels apply at run time.
template <class T>
struct Reduced {
  static constexpr bool is_whole = std::is_integral_v<T>;
  using Wide = std::conditional_t<std::is_unsigned_v<T> && !std::same_as<T, bool>, std::uint64_t,
                                  std::int64_t>;
  template <Reduction reduction>
  using By = std::conditional_t<
      !std::is_void_v<T> && (reduction == Reduction::any || reduction == Reduction::all), bool,
      std::conditional_t<!is_whole || reduction == Reduction::min || reduction == Reduction::max, T,
                         std::conditional_t<reduction == Reduction::mean, double, Wide>>>;
};

template <class T, const Recipe& recipe, std::size_t stage = 0>
constexpr auto after_stages() {
  if constexpr (stage == recipe.stages.size()) {
    return std::type_identity<T>{};
  } else {
    using Next = typename Reduced<T>::template By<recipe.stages[stage].reduction>;
    return after_stages<Next, recipe, stage + 1>();
  }
}

/// A result in memory of its own.
template <class T, class Tensor>
auto fresh(Tensor result) {
  if constexpr (std::is_void_v<T>) {
    return result;
  } else {
    return Array<std::remove_const_t<T>>(std::move(result));
  }
}

template <class X>
concept Foreign =
    std::same_as<BackendOf<X>, MemoryBackend> && !TensorList<X> &&
    !StridedTensor<std::remove_cvref_t<X>> && !std::same_as<std::remove_cvref_t<X>, AnyArray>;

/// A temporary whose life we cannot extend. `X` is as a forwarding reference deduces it.
template <class X>
concept Expiring = Foreign<X> && !std::is_lvalue_reference_v<X>;

/// A result that may be a view of an input of type `X`, and if `is_view` is certain to be.
template <class X, bool is_view = false, class Tensor>
auto derived(Tensor&& result) {
  using T = ElementOf<X>;
  using Bare = std::remove_cvref_t<X>;
  if constexpr (Expiring<X>) {
    return fresh<T>(result.owner() ? std::forward<Tensor>(result) : result.clone());
  } else if constexpr (std::is_void_v<T> || TensorList<X>) {
    return fresh<T>(std::forward<Tensor>(result));
  } else if constexpr (std::same_as<Bare, Array<T>> || std::same_as<Bare, ViewOrCopy<T>>) {
    return Bare(std::forward<Tensor>(result));
  } else if constexpr (is_view) {
    return View<T>(result);
  } else {
    return ViewOrCopy<T>(std::forward<Tensor>(result));
  }
}

template <class X>
auto transform(const Recipe& recipe, X& input, Bindings given) {
  return BackendOf<X>::transform(recipe, ein::take(input), given);
}

template <class X>
auto view_of(const Recipe& recipe, X&& tensor, Bindings given) {
  static_assert(!Expiring<X>, "a view of this temporary would dangle; name it, or use rearrange");
  return ein::derived<X, true>(ein::transform(recipe, tensor, given));
}

template <class Out, class Result>
constexpr void require_output() {
  static_assert(!std::is_const_v<ElementOf<Out>>, "the output's elements are const");
  static_assert(may_be_one_type<ElementOf<Out>, Result>(),
                "the output's element type is not the result's; rearrange_into can Convert");
}

template <class Out, class X>
void convert_into(const Recipe& recipe, Out& out, X& input, const Convert& convert,
                  Bindings given) {
  require_output<Out, void>();
  static_assert(std::same_as<BackendOf<X>, MemoryBackend>, "convert a torch tensor with its `to`");
  BackendOf<X>::convert_into(recipe, ein::take(out), ein::take(input), convert, given);
}

template <class Result, class Out, class X>
void transform_into(const Recipe& recipe, Out& out, X& input, Bindings given) {
  require_output<Out, Result>();
  BackendOf<X>::transform_into(recipe, ein::take(out), ein::take(input), given);
}

/// The tensors among the arguments, with lists spread out.
template <class First, class... Rest>
auto gather(First& first, Rest&... rest) {
  static_assert((may_hold<ElementOf<First>, Rest>() && ...), "the operands' element types differ");
  std::vector<typename BackendOf<First>::Tensor> tensors;
  tensors.reserve(1 + sizeof...(Rest));
  const auto add = [&]<class X>(X& argument) {
    if constexpr (TensorList<X>) {
      for (auto& tensor : ein::take(argument)) tensors.push_back(std::move(tensor));
    } else if constexpr (Adapted<X>) {
      tensors.push_back(ein::take(argument));
    }
  };
  (add(first), ..., add(rest));
  return tensors;
}

template <class First, class... Rest>
auto pack_all(const Recipe& recipe, First& first, Rest&... rest) {
  auto packed = BackendOf<First>::pack(recipe, ein::gather(first, rest...));
  auto tensor = ein::fresh<ElementOf<First>>(std::move(packed.tensor));
  return Packed<decltype(tensor)>{std::move(tensor), std::move(packed.shapes)};
}

template <class X>
auto unpack_all(const Recipe& recipe, X&& tensor, std::span<const Dims> packed_shapes) {
  auto pieces = BackendOf<X>::unpack(recipe, ein::take(tensor), packed_shapes);
  std::vector<decltype(ein::derived<X, true>(std::move(pieces[0])))> results;
  results.reserve(pieces.size());
  for (auto& piece : pieces) results.push_back(ein::derived<X, true>(std::move(piece)));
  return results;
}

template <class X>
Dims shape_in(const X& tensor) {
  if constexpr (Adapted<X>) {
    if (!is_tensor(tensor)) MemoryBackend::refuse_unreadable();
    return shape_of(tensor);
  } else {
    return to_dims(tensor);
  }
}

}  // namespace ein
}  // namespace dimwise
