// Recipes that are made and checked at compile time. Internal: dimwise::ein may change in any
// release.
#pragma once

#include <array>
#include <cstddef>
#include <span>
#include <type_traits>

#include "dimwise/contract/arguments.hpp"
#include "dimwise/einops/draft.hpp"

namespace dimwise::ein {

/// Unlike a SmallVector, it can outlive constant evaluation.
template <class T, std::size_t Capacity>
struct FrozenList {
  constexpr FrozenList(std::span<const T> source) : size(source.size()) {
    for (std::size_t i = 0; i < size; ++i) items[i] = source[i];
  }
  constexpr operator std::span<const T>() const { return {items, size}; }

  T items[Capacity]{};
  std::size_t size;
};

/// No list is longer than the pattern has bytes.
template <std::size_t Bytes>
struct Frozen {
  constexpr explicit Frozen(const Draft& draft) : Frozen(draft.recipe(), draft.complaint()) {}
  constexpr Frozen(const Recipe& recipe, const Complaint& found)
      : complaint(found),
        axes(recipe.axes),
        factors(recipe.factors),
        groups(recipe.groups),
        tensors(recipe.tensors),
        stages(recipe.stages),
        run(recipe.run),
        is_permutation(recipe.is_permutation) {}

  Complaint complaint;
  FrozenList<Axis, Bytes> axes;
  FrozenList<AxisIndex, Bytes> factors;
  FrozenList<Group, Bytes> groups;
  FrozenList<GroupList, Bytes> tensors;
  FrozenList<Stage, Bytes> stages;
  AxisIndex run;
  bool is_permutation;
};

template <Operation operation, FixedString text, Reduction reduction>
struct Compiled {
  static constexpr Frozen<sizeof(text.text)> frozen{Draft(operation, text.view(), reduction)};
  static constexpr Recipe recipe{text.view(),    operation,     frozen.axes,
                                 frozen.factors, frozen.groups, frozen.tensors,
                                 frozen.stages,  frozen.run,    frozen.is_permutation};
};

/// `"p"_d = 7`, or a Match.
template <class Argument>
concept GivenSize = contract::BindsStatically<std::remove_cvref_t<Argument>>;

template <class Argument>
inline constexpr std::size_t binding_count = 0;
template <GivenSize Argument>
inline constexpr std::size_t binding_count<Argument> =
    contract::Binder<Argument>::sizes + contract::Binder<Argument>::runs;

/// What the arguments that are sizes give.
template <class... Arguments>
constexpr auto bindings_in(const Arguments&... arguments) {
  std::array<Binding, (binding_count<Arguments> + ... + 0)> bindings;
  contract::BindingWriter writer{bindings.data()};
  [[maybe_unused]] const auto add = [&]<class Argument>(const Argument& argument) {
    if constexpr (GivenSize<Argument>) contract::Binder<Argument>::supply(argument, writer);
  };
  (add(arguments), ...);
  return bindings;
}

template <class Source, class... Arguments>
struct Call {
  static constexpr std::string_view pattern = Source::recipe.text;
  static constexpr Complaint complaint = [] {
    if (Source::frozen.complaint.problem != nullptr) return Source::frozen.complaint;
    std::array<Binding, (binding_count<Arguments> + ... + 0)> bindings;
    contract::BindingWriter writer{bindings.data()};
    [[maybe_unused]] const auto add = [&]<class Argument>(std::type_identity<Argument>) {
      if constexpr (GivenSize<Argument>) contract::Binder<Argument>::describe(writer);
    };
    (add(std::type_identity<Arguments>()), ...);
    const Complaint misnamed = check_names(Source::recipe, bindings);
    if (misnamed.problem != nullptr) return misnamed;
    return check_solvable(Source::recipe, bindings);
  }();
};

/// Stops the build if the pattern is malformed, or the sizes among the arguments do not suit it.
template <Operation operation, FixedString text, Reduction reduction, class... Arguments>
constexpr const Recipe& recipe_for() {
  using Source = Compiled<operation, text, reduction>;
  using Checked = Call<Source, std::remove_cvref_t<Arguments>...>;
  if constexpr (Checked::complaint.problem != nullptr) {
    static_assert(sizeof(notation::Rejected<notation::complaint_text<Checked>()>) != 0);
  }
  return Source::recipe;
}

}  // namespace dimwise::ein
