// What a pattern means before any shape is known. Internal: dimwise::ein may change in any release.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "dimwise/contract/names.hpp"
#include "dimwise/einops/operation.hpp"
#include "dimwise/notation/einops_pattern.hpp"

namespace dimwise::ein {

using AxisIndex = std::uint16_t;
using Bindings = std::span<const Binding>;
using notation::Complaint;
using notation::Group;
using notation::GroupList;

inline constexpr AxisIndex no_axis = 0xFFFF;
inline constexpr std::int64_t unknown_size = notation::Factor::no_size;

/// An axis that is not a product. A name is one however often it appears; each number is its own.
struct Axis {
  std::int64_t size = unknown_size;
  notation::Extent text{};
  notation::Factor::Kind kind = notation::Factor::Kind::name;
  notation::Reduction reduction = notation::Reduction::none;
  bool is_in_input = false;
  bool is_in_output = false;

  [[nodiscard]] constexpr bool is_named() const { return kind == notation::Factor::Kind::name; }
};

/// Reduces those of the axes from `first` to before `end` that are not in the output.
struct Stage {
  Reduction reduction = Reduction::sum;
  AxisIndex first = 0;
  AxisIndex end = 0;
};

/// It owns nothing.
struct Recipe {
  std::string_view text;
  Operation operation = Operation::rearrange;
  /// In order of first appearance, so those of the inputs come first.
  std::span<const Axis> axes;
  std::span<const AxisIndex> factors;
  std::span<const Group> groups;
  /// The inputs, and then the output if the operation has one.
  std::span<const GroupList> tensors;
  /// In the order in which they run.
  std::span<const Stage> stages;
  /// The axis that stands for `...` or `*`.
  AxisIndex run = no_axis;
  /// The output is the input's axes in some order, and no size is demanded.
  bool is_permutation = false;

  [[nodiscard]] constexpr std::span<const Group> groups_of(const GroupList& tensor) const {
    return groups.subspan(tensor.first_group, tensor.group_count);
  }
  [[nodiscard]] constexpr std::span<const AxisIndex> factors_of(const Group& group) const {
    return factors.subspan(group.first_factor, group.factor_count);
  }
  [[nodiscard]] constexpr std::span<const GroupList> inputs() const {
    const bool has_output = operation != Operation::pack && operation != Operation::parse_shape;
    return tensors.first(tensors.size() - (has_output ? 1 : 0));
  }
  [[nodiscard]] constexpr bool is_run(const Group& group) const {
    return group.factor_count == 1 && !group.is_parenthesised && factors[group.first_factor] == run;
  }
  [[nodiscard]] constexpr AxisIndex find(std::string_view name) const {
    for (std::size_t i = 0; i < axes.size(); ++i) {
      if (axes[i].is_named() && axes[i].text.in(text) == name) return static_cast<AxisIndex>(i);
    }
    return no_axis;
  }
};

/// Whether the given names are the pattern's.
constexpr Complaint check_names(const Recipe& recipe, Bindings given) {
  for (std::size_t i = 0; i < given.size(); ++i) {
    const std::string_view name = given[i].name;
    if (recipe.find(name) == no_axis) {
      if (given[i].is_carried) continue;
      return {"the pattern has no axis '{}'", Complaint::nowhere, name};
    }
    if (given[i].is_run) return {"'{}' is one axis, and takes one size", Complaint::nowhere, name};
    for (std::size_t earlier = 0; earlier < i; ++earlier) {
      if (given[earlier].name == name) return {"'{}' is given twice", Complaint::nowhere, name};
    }
  }
  return {};
}

/// Whether every size follows from the given ones and the shapes of the inputs.
constexpr Complaint check_solvable(const Recipe& recipe, Bindings given) {
  SmallVector<bool, 32> is_known;
  for (const Axis& axis : recipe.axes) is_known.push_back(axis.size != unknown_size);
  for (const Binding& binding : given) {
    if (const AxisIndex axis = recipe.find(binding.name); axis != no_axis) is_known[axis] = true;
  }
  for (bool has_grown = true; has_grown;) {
    has_grown = false;
    for (const GroupList& input : recipe.inputs()) {
      for (const Group& group : recipe.groups_of(input)) {
        int missing = 0;
        for (const AxisIndex axis : recipe.factors_of(group)) missing += is_known[axis] ? 0 : 1;
        if (missing != 1) continue;
        for (const AxisIndex axis : recipe.factors_of(group)) is_known[axis] = true;
        has_grown = true;
      }
    }
  }
  for (std::size_t i = 0; i < recipe.axes.size(); ++i) {
    if (is_known[i]) continue;
    const Axis& axis = recipe.axes[i];
    return {axis.is_in_input ? "give the size of '{}', or of the other axes in its parentheses"
                             : "give the size of the new axis '{}'",
            axis.text.begin, axis.text.in(recipe.text)};
  }
  return {};
}

}  // namespace dimwise::ein
