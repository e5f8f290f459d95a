// Makes a recipe from a pattern, at compile time or at run time, and holds the rules on what each
// operation takes. Internal: dimwise::ein may change in any release.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "dimwise/einops/recipe.hpp"

namespace dimwise::ein {

class Draft {
 public:
  /// The text must outlive this. `reduction` matters only to Operation::reduce.
  constexpr Draft(Operation operation, std::string_view text, Reduction reduction)
      : text_(text), operation_(operation) {
    const notation::EinopsPattern pattern = notation::EinopsParser::parse(text);
    complaint_ = pattern.complaint;
    if (is_sound()) check_outline(pattern);
    for (std::size_t i = 0; is_sound() && i < pattern.tensors.size(); ++i) {
      add_tensor(pattern, pattern.tensors[i], i == pattern.input_count());
    }
    if (!is_sound()) return;
    for (const Axis& axis : axes_) check_sides(axis);
    if (operation == Operation::pack && run_ == no_axis) fail("the pattern needs a '*'");
    if (operation == Operation::reduce) stages_.push_back({reduction, 0, input_axes_});
    add_inline_stages();
  }

  /// If it has a problem, the recipe means nothing.
  [[nodiscard]] constexpr const Complaint& complaint() const { return complaint_; }

  /// It points into this.
  [[nodiscard]] constexpr Recipe recipe() const {
    return {text_,
            operation_,
            {axes_.data(), axes_.size()},
            {factors_.data(), factors_.size()},
            {groups_.data(), groups_.size()},
            {tensors_.data(), tensors_.size()},
            {stages_.data(), stages_.size()},
            run_,
            is_permutation()};
  }

 private:
  using Factor = notation::Factor;
  using Kind = Factor::Kind;
  static constexpr notation::Reduction unreduced = notation::Reduction::none;

  [[nodiscard]] constexpr bool is_sound() const { return complaint_.problem == nullptr; }
  [[nodiscard]] constexpr bool is(Operation operation) const { return operation_ == operation; }
  [[nodiscard]] constexpr bool only_describes() const {
    return is(Operation::pack) || is(Operation::parse_shape);
  }
  constexpr void fail(const char* problem) {
    if (is_sound()) complaint_ = {problem, Complaint::nowhere, name_of(operation_)};
  }
  constexpr void fail(const char* problem, notation::Extent subject) {
    if (is_sound()) complaint_ = {problem, subject.begin, subject.in(text_)};
  }
  static constexpr notation::Extent extent_of(const Factor& factor) {
    return {static_cast<std::uint16_t>(factor.offset),
            static_cast<std::uint16_t>(factor.offset + factor.text.size())};
  }

  constexpr void check_outline(const notation::EinopsPattern& pattern) {
    if (pattern.has_arrow == only_describes()) {
      fail(pattern.has_arrow ? "{} takes no '->'" : "{} needs a '->' and the axes of the result");
    }
    if (pattern.input_count() != 1 && !is(Operation::einsum)) fail("{} describes one tensor");
  }

  constexpr void add_tensor(const notation::EinopsPattern& pattern, GroupList tensor,
                            bool is_output) {
    const auto first = static_cast<std::uint16_t>(groups_.size());
    for (const Group& group : pattern.groups_of(tensor)) {
      if (group.is_parenthesised) {
        check_product(group);
        groups_.push_back(group);
      } else if (group.factor_count == 0) {
        fail("'{}' reduces no axis", group.text);
      }
      for (const Factor& factor : pattern.factors_of(group)) {
        // The axes of `mean(h w)` lie side by side, and are no product.
        if (!group.is_parenthesised) {
          groups_.push_back(
              {static_cast<std::uint16_t>(factors_.size()), 1, false, extent_of(factor)});
        }
        check_factor(factor, group, is_output);
        factors_.push_back(axis_for(factor, is_output));
      }
    }
    tensors_.push_back({first, static_cast<std::uint16_t>(groups_.size() - first), tensor.text});
    if (!is_output) input_axes_ = static_cast<AxisIndex>(axes_.size());
  }

  constexpr void check_product(const Group& group) {
    if (is(Operation::pack)) fail("pack takes only names and a '*', not '{}'", group.text);
    if (is(Operation::parse_shape) && group.factor_count > 1) {
      fail("parse_shape cannot split '{}'; match can", group.text);
    }
  }

  constexpr void check_factor(const Factor& factor, const Group& group, bool is_output) {
    const notation::Extent text = extent_of(factor);
    const bool is_name = factor.kind == Kind::name;
    if (is_name && (factor.text.front() == '_' || factor.text.back() == '_')) {
      fail("a name cannot start or end with an underscore, as '{}' does", text);
    }
    if (is(Operation::pack)) {
      if (factor.kind != Kind::star && (!is_name || factor.size != unknown_size)) {
        fail("pack takes only names and a '*', not '{}'", group.text);
      }
    } else if (factor.kind == Kind::star) {
      fail("'{}' belongs to pack; write '...' for any number of axes", text);
    }
    if (factor.kind == Kind::any && !is(Operation::parse_shape)) {
      fail("'{}' belongs to parse_shape; give this axis a name", text);
    }
    if (factor.kind == Kind::ellipsis && group.is_parenthesised && !is_output) {
      fail("an input cannot have '{}' in parentheses", text);
    }
    if (factor.reduction == unreduced) return;
    if (!is(Operation::einops)) fail("only einops takes an inline reduction: '{}'", group.text);
    if (is_output) fail("the reduction in '{}' belongs before '->'", group.text);
  }

  constexpr AxisIndex axis_for(const Factor& factor, bool is_output) {
    const bool is_run = factor.kind == Kind::ellipsis || factor.kind == Kind::star;
    AxisIndex index = is_run ? run_ : no_axis;
    for (std::size_t i = 0; factor.kind == Kind::name && i < axes_.size(); ++i) {
      if (axes_[i].text.in(text_) == factor.text) index = static_cast<AxisIndex>(i);
    }
    if (index == no_axis) {
      index = static_cast<AxisIndex>(axes_.size());
      axes_.push_back({factor.size, extent_of(factor), factor.kind, factor.reduction});
      if (is_run) run_ = index;
    }
    Axis& axis = axes_[index];
    if (is_output ? axis.is_in_output : axis.is_in_input && !is(Operation::einsum)) {
      fail("'{}' appears twice on one side", extent_of(factor));
    }
    (is_output ? axis.is_in_output : axis.is_in_input) = true;
    if (axis.size == unknown_size) axis.size = factor.size;
    if (factor.size != unknown_size && factor.size != axis.size) {
      fail("'{}' has another size earlier in the pattern", extent_of(factor));
    }
    return index;
  }

  constexpr void check_sides(const Axis& axis) {
    if (only_describes() || (axis.kind == Kind::number && axis.size == 1)) return;
    if (!axis.is_in_input) {
      const bool repeats = is(Operation::repeat) || is(Operation::einops) || is(Operation::view);
      if (axis.kind == Kind::ellipsis) fail("'{}' is only in the result", axis.text);
      if (is(Operation::einsum) && axis.is_named() && may_be_letters(axis)) {
        fail("'{}' is only in the result; names are words, so separate them: i j -> i", axis.text);
      }
      if (!repeats) fail("'{}' is only in the result; repeat adds axes", axis.text);
    } else if (axis.is_in_output) {
      if (axis.reduction != unreduced) fail("'{}' is reduced, and yet in the result", axis.text);
    } else if (is(Operation::einops)) {
      if (axis.reduction == unreduced) {
        fail("'{}' is not in the result; put it in a reduction such as sum( )", axis.text);
      }
    } else if (!is(Operation::reduce) && !is(Operation::einsum)) {
      fail(axis.kind == Kind::number ? "each '{}' is an axis of its own; give this one a name"
                                     : "'{}' is not in the result; reduce removes axes",
           axis.text);
    }
  }

  /// Whether an input has a longer name with this one's first letter, as in NumPy's `ii->i`.
  [[nodiscard]] constexpr bool may_be_letters(const Axis& missing) const {
    const char letter = missing.text.in(text_)[0];
    bool has_letter = false;
    for (const Axis& axis : axes_) {
      const std::string_view name = axis.text.in(text_);
      has_letter |= axis.is_in_input && name.size() > 1 && name.find(letter) != name.npos;
    }
    return has_letter;
  }

  /// From right to left. Neighbours of one kind run together.
  constexpr void add_inline_stages() {
    for (AxisIndex i = input_axes_; i-- > 0;) {
      if (axes_[i].reduction == unreduced) continue;
      // The parser's list is ours with `none` before it.
      const auto reduction = static_cast<Reduction>(static_cast<int>(axes_[i].reduction) - 1);
      if (stages_.empty() || stages_.back().reduction != reduction) {
        stages_.push_back({reduction, i, static_cast<AxisIndex>(i + 1)});
      }
      stages_.back().first = i;
    }
  }

  [[nodiscard]] constexpr bool is_permutation() const {
    bool is_plain = run_ == no_axis && stages_.empty() && !is(Operation::einsum);
    for (const Group& group : groups_) is_plain = is_plain && group.factor_count == 1;
    for (const Axis& axis : axes_) {
      is_plain = is_plain && axis.is_in_input && axis.is_in_output && axis.size == unknown_size;
    }
    return is_plain;
  }

  std::string_view text_;
  Operation operation_;
  SmallVector<Axis, 12> axes_;
  SmallVector<AxisIndex, 24> factors_;
  SmallVector<Group, 16> groups_;
  SmallVector<GroupList, 4> tensors_;
  SmallVector<Stage, 2> stages_;
  AxisIndex run_ = no_axis;
  AxisIndex input_axes_ = 0;
  Complaint complaint_;
};

}  // namespace dimwise::ein
