#include "einops/equation.hpp"

#include <algorithm>
#include <string_view>
#include <utility>

namespace dimwise::ein {
namespace {

using std::int32_t;
using std::int64_t;
using std::size_t;
using std::to_string;

// Finds the size of every axis: the recipe's, and after them one for each axis of the longest
// `...`.
class Sizing {
 public:
  Sizing(const Recipe& recipe, std::span<const Dims> shapes, Bindings given)
      : recipe_(recipe), shapes_(shapes) {
    inputs_.reserve(shapes.size());
    for (size_t i = 0; i < shapes.size(); ++i) {
      longest_run_ =
          std::max(longest_run_, inputs_.emplace_back(recipe, i, shapes[i]).run_length());
    }
    given_sizes(recipe, given, sizes_);
    sizes_.resize(sizes_.size() + longest_run_, unknown_size);
    for (size_t i = 0; i < shapes.size(); ++i) bind_lone_axes(i);
    solve_groups();
    // An axis that is 1 wherever it stands alone, and that no group decides, is 1.
    for (size_t i = 0; i < shapes.size(); ++i) {
      for_each_lone_axis(i, [&](size_t index, size_t /*axis*/) {
        if (sizes_[index] == unknown_size) sizes_[index] = 1;
      });
    }
    solve_groups();
  }

  [[nodiscard]] const Dims& sizes() const { return sizes_; }
  [[nodiscard]] size_t longest_run() const { return longest_run_; }
  [[nodiscard]] size_t run_length(size_t operand) const { return inputs_[operand].run_length(); }

 private:
  /// Calls `visit(index in sizes_, axis of the operand)` for each axis that is no product.
  template <class Visit>
  void for_each_lone_axis(size_t operand, const Visit& visit) const {
    const InputShape& input = inputs_[operand];
    input.for_each_group([&](const Group& group, size_t axis) {
      if (group.factor_count == 1) visit(recipe_.factors[group.first_factor], axis);
    });
    for (size_t i = 0; i < input.run_length(); ++i) {
      visit(sizes_.size() - input.run_length() + i, input.run_start() + i);
    }
  }

  void bind_lone_axes(size_t operand) {
    Dims here(sizes_.size(), unknown_size);
    for_each_lone_axis(operand, [&](size_t index, size_t axis) {
      const int64_t size = shapes_[operand][axis];
      const auto refuse = [&](int64_t other, const char* where) {
        const std::string name = index < recipe_.axes.size()
                                     ? quoted(recipe_, recipe_.axes[index].text)
                                     : "that axis of '...'";
        inputs_[operand].refuse(axis, name + " is " + to_string(other) + where);
      };
      if (here[index] != unknown_size && here[index] != size) refuse(here[index], " beside it");
      here[index] = size;
      if (size == 1) return;
      if (sizes_[index] != unknown_size && sizes_[index] != size) {
        refuse(sizes_[index], " elsewhere");
      }
      sizes_[index] = size;
    });
  }

  void solve_groups() {
    for (int solved = 0, before = -1; solved != before;) {
      before = std::exchange(solved, 0);
      for (const InputShape& input : inputs_) {
        input.for_each_group([&](const Group& group, size_t axis) {
          if (group.factor_count != 1 && input.solve(group, axis, sizes_)) ++solved;
        });
      }
    }
  }

  const Recipe& recipe_;
  std::span<const Dims> shapes_;
  std::vector<InputShape> inputs_;
  size_t longest_run_ = 0;
  Dims sizes_;
};

// Calls `visit(index in Sizing::sizes, axis)` for each factor of a tensor, and returns its rank.
template <class Visit>
size_t for_each_factor(const Recipe& recipe, size_t tensor, size_t run_length, size_t size_count,
                       const Visit& visit) {
  size_t axis = 0;
  for (const Group& group : recipe.groups_of(recipe.tensors[tensor])) {
    const bool is_run = recipe.is_run(group);
    for (const AxisIndex factor : recipe.factors_of(group)) {
      if (factor != recipe.run) visit(factor, axis);
      for (size_t i = 0; factor == recipe.run && i < run_length; ++i) {
        visit(size_count - run_length + i, is_run ? axis++ : axis);
      }
    }
    if (!is_run) ++axis;
  }
  return axis;
}

}  // namespace

Equation::Equation(const Recipe& recipe, std::span<const Dims> shapes, Bindings given)
    : operands(shapes.size()) {
  if (shapes.size() != recipe.inputs().size()) {
    fail(recipe, "tensor-count",
         "the number of operands is " + to_string(shapes.size()) + ", but the pattern has " +
             to_string(recipe.inputs().size()));
  }
  const Sizing sizing(recipe, shapes, given);
  const Dims& all = sizing.sizes();
  Dims label_of(all.size(), -1);
  const auto add = [&](Term& term, size_t index, size_t axis) {
    term.subscripts.push_back({static_cast<int32_t>(label_of[index]), static_cast<int32_t>(axis)});
    term.labels |= only(label_of[index]);
  };
  for (size_t i = 0; i < shapes.size(); ++i) {
    Dims split;
    for_each_factor(recipe, i, sizing.run_length(i), all.size(), [&](size_t index, size_t axis) {
      if (all[index] == 1 || shapes[i][axis] == 1) return;
      if (label_of[index] < 0) {
        if (sizes.size() == 64) fail(recipe, "too-large", "more than 64 axes are longer than 1");
        label_of[index] = static_cast<int64_t>(sizes.size());
        sizes.push_back(all[index]);
      }
      add(operands[i], index, axis);
      split.push_back(all[index]);
    });
    checked_count(split);
  }
  for (size_t index = 0; index < recipe.axes.size(); ++index) {
    if (index == recipe.run || all[index] == 1 || label_of[index] >= 0) continue;
    fail(recipe, "wrong-size",
         quoted(recipe, recipe.axes[index].text) + " is to be " + to_string(all[index]) +
             ", but it is 1 in every operand");
  }
  Dims split;
  shape.resize(for_each_factor(recipe, shapes.size(), sizing.longest_run(), all.size(),
                               [&](size_t index, size_t axis) {
                                 if (all[index] != 1) add(result, index, axis);
                                 split.push_back(all[index]);
                               }),
               1);
  checked_count(split);
  for (const Subscript& subscript : result.subscripts) {
    shape[subscript.axis] *= sizes[subscript.label];
  }
}

Dims Equation::strides_of(const Term& term, const Dims& strides) const {
  Dims by_label(sizes.size());
  Dims next = strides;
  for (size_t i = term.subscripts.size(); i-- > 0;) {
    const auto [label, axis] = term.subscripts[i];
    by_label[label] += next[axis];
    next[axis] *= sizes[label];
  }
  return by_label;
}

double Equation::volume(Labels labels) const {
  double product = 1;
  for (; labels != 0; labels &= labels - 1) {
    product *= static_cast<double>(sizes[std::countr_zero(labels)]);
  }
  return product;
}

EinsumPlan plan_einsum(const Recipe& recipe, std::span<const Dims> shapes, Bindings given) {
  constexpr std::string_view letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
  const Equation equation(recipe, shapes, given);
  if (equation.sizes.size() > letters.size()) {
    fail(recipe, "too-large", "more axes are longer than 1 than there are letters");
  }
  EinsumPlan plan;
  for (const Equation::Term& operand : equation.operands) {
    if (!plan.operand_shapes.empty()) plan.subscripts += ',';
    Dims& shape = plan.operand_shapes.emplace_back();
    for (const Equation::Subscript& subscript : operand.subscripts) {
      plan.subscripts += letters[subscript.label];
      shape.push_back(equation.sizes[subscript.label]);
    }
  }
  plan.subscripts += "->";
  for (const Equation::Subscript& subscript : equation.result.subscripts) {
    plan.subscripts += letters[subscript.label];
  }
  for (const Pairing& pairing : choose_order(equation)) {
    plan.path.push_back(static_cast<int64_t>(pairing.first));
    plan.path.push_back(static_cast<int64_t>(pairing.second));
  }
  plan.shape = equation.shape;
  return plan;
}

}  // namespace dimwise::ein
