// Sorts the arguments of a match into tensors and bindings. Internal: dimwise::contract may change
// in any release.
#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <source_location>
#include <type_traits>

#include "dimwise/contract/adapter.hpp"
#include "dimwise/contract/machine.hpp"
#include "dimwise/contract/names.hpp"
#include "dimwise/contract/shape_ref.hpp"

namespace dimwise::contract {

/// How an argument binds names. `supply(argument, sink)` calls `sink.size` and `sink.run` with
/// each. Where the names are known at compile time, `sizes` and `runs` count them, and
/// `describe(writer)` writes the same names.
template <class Argument>
struct Binder {
  using Unbound = void;
};

template <class T>
concept Binds = !requires { typename Binder<T>::Unbound; };

template <class T>
concept BindsStatically = requires { Binder<T>::sizes; };

/// The pattern that bound a name earlier. It is null for a name that is given directly.
using Earlier = const std::string_view*;

template <FixedString name>
struct Binder<NamedSize<name>> {
  static constexpr std::size_t sizes = 1;
  static constexpr std::size_t runs = 0;
  static constexpr void describe(auto& writer) { writer.size(name.view(), 0, nullptr); }
  DIMWISE_INLINE static constexpr void supply(const NamedSize<name>& given, auto& sink) {
    sink.size(name.view(), given.value, nullptr);
  }
};

template <FixedString name>
struct Binder<NamedRun<name>> {
  static constexpr std::size_t sizes = 0;
  static constexpr std::size_t runs = 1;
  static constexpr void describe(auto& writer) { writer.run(name.view(), {}, nullptr); }
  static constexpr void supply(const NamedRun<name>& given, auto& sink) {
    sink.run(name.view(), given.sizes, nullptr);
  }
};

/// Writes what it is supplied as Bindings.
struct BindingWriter {
  Binding* next;

  constexpr void size(std::string_view name, std::int64_t value, Earlier earlier) {
    write({name, value}, earlier);
  }
  constexpr void run(std::string_view name, std::span<const std::int64_t> sizes, Earlier earlier) {
    write({name, sizes}, earlier);
  }
  constexpr void write(Binding binding, Earlier earlier) {
    binding.is_carried = earlier != nullptr;
    if (earlier != nullptr) binding.earlier_pattern = *earlier;
    *next++ = binding;
  }
};

template <class T>
concept TensorLike = Adapted<T> || ShapeRange<T> || std::is_same_v<T, ShapeRef>;

/// Keeps a shape that had to be worked out or converted. As a temporary, it lasts for the call.
template <class T>
struct ShapeKeeper {
  DIMWISE_INLINE constexpr ShapeRef refer(const T& shape) {
    if constexpr (std::is_same_v<T, ShapeRef>) {
      return shape;
    } else {
      return ShapeRef({std::data(shape), std::size(shape)});
    }
  }
};

template <class T>
  requires(ShapeRange<T> && !detail::Int64Array<T>)
struct ShapeKeeper<T> {
  DIMWISE_INLINE constexpr ShapeRef refer(const T& shape) {
    for (const auto size : shape) copy.push_back(static_cast<std::int64_t>(size));
    return ShapeRef({copy.data(), copy.size()});
  }

  Dims copy;
};

template <Adapted T>
struct ShapeKeeper<T> {
  using Returned = decltype(AdapterOf<T>::shape(std::declval<const T&>()));
  using Shape = std::remove_cvref_t<Returned>;
  static constexpr bool is_kept = !std::is_lvalue_reference_v<Returned> &&
                                  detail::Int64Array<Shape> &&
                                  std::is_default_constructible_v<Shape>;
  static constexpr bool is_borrowed = std::is_lvalue_reference_v<Returned>;

  DIMWISE_INLINE constexpr ShapeRef refer(const T& tensor) {
    if (!is_tensor(tensor)) return {};
    ShapeRef shape;
    if constexpr (is_borrowed) {
      shape = kept.refer(AdapterOf<T>::shape(tensor));
    } else {
      if constexpr (is_kept) {
        kept = AdapterOf<T>::shape(tensor);
      } else {
        kept = shape_of(tensor);
      }
      shape = ShapeRef({std::data(kept), std::size(kept)});
    }
    if constexpr (requires { AdapterOf<T>::dtype(tensor); }) {
      shape.dtype = AdapterOf<T>::dtype(tensor);
      shape.has_dtype = true;
    }
    return shape;
  }

  std::conditional_t<is_borrowed, ShapeKeeper<Shape>, std::conditional_t<is_kept, Shape, Dims>>
      kept{};
};

/// Stands for the argument of a match that follows the first.
template <class T>
DIMWISE_INLINE constexpr decltype(auto) prepare(const T& argument, ShapeKeeper<T>&& keeper = {}) {
  if constexpr (Binds<T>) {
    return (argument);
  } else if constexpr (TensorLike<T>) {
    return keeper.refer(argument);
  } else {
    static_assert(TensorLike<T>,
                  "dimwise: an argument is not a tensor, a shape or a binding; is the header of "
                  "its adapter included?");
    return ShapeRef{};
  }
}

/// The first tensor of a match. It notes the call site, which cannot follow a parameter pack.
struct First {
  template <class T>
  DIMWISE_INLINE constexpr First(const T& first, ShapeKeeper<T>&& keeper = {},
                                 std::source_location site = std::source_location::current())
      : where(site) {
    static_assert(!Binds<T>, "dimwise: the first argument of a match is a tensor or a shape");
    if constexpr (!Binds<T>) tensor = prepare(first, static_cast<ShapeKeeper<T>&&>(keeper));
  }
  constexpr First(std::initializer_list<std::int64_t> shape,
                  std::source_location site = std::source_location::current())
      : tensor({shape.begin(), shape.size()}), where(site) {}

  ShapeRef tensor;
  std::source_location where;
};

}  // namespace dimwise::contract
