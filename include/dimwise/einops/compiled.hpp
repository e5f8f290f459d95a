// Recipes that are made and checked at compile time. Internal: dimwise::ein may change in any
// release.
#pragma once

#include <array>
#include <cstddef>
#include <span>
#include <type_traits>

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

/// The name in `"p"_d = 7`; empty for any other argument.
template <class Argument>
inline constexpr std::string_view size_name{};
template <FixedString name>
inline constexpr std::string_view size_name<NamedSize<name>> = name.view();

template <class Argument>
concept GivenSize = !size_name<std::remove_cvref_t<Argument>>.empty();

/// The arguments that are sizes.
template <class... Arguments>
constexpr auto bindings_in(const Arguments&... arguments) {
  std::array<Binding, (std::size_t{GivenSize<Arguments>} + ... + 0)> bindings;
  [[maybe_unused]] Binding* next = bindings.data();
  [[maybe_unused]] const auto add = [&]<class Argument>(const Argument& argument) {
    if constexpr (GivenSize<Argument>) *next++ = {size_name<Argument>, argument.value};
  };
  (add(arguments), ...);
  return bindings;
}

template <class Source, class... Arguments>
struct Call {
  static constexpr std::string_view pattern = Source::recipe.text;
  static constexpr Complaint complaint = [] {
    if (Source::frozen.complaint.problem != nullptr) return Source::frozen.complaint;
    const std::string_view names[] = {size_name<Arguments>..., {}};
    Binding bindings[sizeof...(Arguments) + 1]{};
    std::size_t count = 0;
    for (const std::string_view name : names) {
      if (!name.empty()) bindings[count++].name = name;
    }
    const Complaint misnamed = check_names(Source::recipe, {bindings, count});
    if (misnamed.problem != nullptr) return misnamed;
    return check_solvable(Source::recipe, {bindings, count});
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
