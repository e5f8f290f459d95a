// Random patterns on random layouts, against plain loops over every axis.
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include "dimwise/core/error.hpp"
#include "dimwise/einops/runtime.hpp"

namespace dimwise {
namespace {

using std::int64_t;
using std::size_t;

/// A tensor's axes, each as the numbers of its factors.
using Layout = std::vector<Dims>;

/// Steps to the next index in row-major order; false after the last.
bool advance(Dims& index, const Dims& shape) {
  for (size_t i = index.size(); i-- > 0;) {
    if (++index[i] < shape[i]) return true;
    index[i] = 0;
  }
  return false;
}

void for_each_index(const Dims& shape, const std::function<void(const Dims&)>& visit) {
  if (std::ranges::count(shape, 0) != 0) return;
  Dims index(shape.size());
  do {
    visit(index);
  } while (advance(index, shape));
}

double read(const AnyArray& array, const Dims& index) {
  const int64_t offset = array.offset_of(index);
  switch (array.type().dtype) {
    case DType::boolean: return static_cast<const bool*>(array.data())[offset] ? 1 : 0;
    case DType::int32: return static_cast<const int*>(array.data())[offset];
    case DType::float32: return static_cast<const float*>(array.data())[offset];
    default: return static_cast<const double*>(array.data())[offset];
  }
}

void write(const AnyArray& array, int64_t offset, double value) {
  switch (array.type().dtype) {
    case DType::boolean: static_cast<bool*>(array.data())[offset] = value != 0; break;
    case DType::int32: static_cast<int*>(array.data())[offset] = static_cast<int>(value); break;
    case DType::float32:
      static_cast<float*>(array.data())[offset] = static_cast<float>(value);
      break;
    default: static_cast<double*>(array.data())[offset] = value;
  }
}

class Trial {
 public:
  Trial(unsigned seed, int most_axes) : random_(seed) {
    for (int i = below(most_axes + 1); i > 0; --i) {
      const bool is_long = below(8) == 0 && std::ranges::count(sizes, 17) < 2 && most_axes < 6;
      names_.push_back("a" + std::to_string(sizes.size()));
      sizes.push_back(below(40) == 0 ? 0 : is_long ? 17 : 1 + below(3));
    }
  }

  int below(size_t bound) { return static_cast<int>(random_() % bound); }

  /// Some of the axes, in a random order.
  Dims pick(const Dims& axes, int percent) {
    Dims picked;
    for (const int64_t axis : axes) {
      if (below(100) < percent) picked.insert(picked.begin() + below(picked.size() + 1), axis);
    }
    return picked;
  }

  [[nodiscard]] Dims all_axes() const {
    Dims axes(sizes.size());
    std::iota(axes.begin(), axes.end(), 0);
    return axes;
  }

  Layout grouped(const Dims& axes) {
    Layout layout;
    for (const int64_t axis : axes) {
      if (below(12) == 0) layout.emplace_back();
      if (layout.empty() || below(3) != 0) layout.emplace_back();
      layout.back().push_back(axis);
    }
    return layout;
  }

  [[nodiscard]] std::string text(const Layout& layout) const {
    std::string text;
    for (const Dims& group : layout) {
      text += group.size() != 1 ? "(" : "";
      for (const int64_t axis : group) text += names_[axis] + " ";
      text += group.size() != 1 ? ") " : "";
    }
    return text;
  }

  /// Writes an axis as `...` if it stands alone wherever an input has it.
  void hide_an_axis(const std::vector<Layout>& inputs) {
    if (sizes.empty()) return;
    const int axis = below(sizes.size());
    int uses = 0;
    for (const Layout& layout : inputs) {
      const auto alone = std::ranges::count(layout, Dims{axis});
      for (const Dims& group : layout) {
        if (alone > 1 || (group.size() > 1 && std::ranges::count(group, axis) != 0)) return;
      }
      uses += static_cast<int>(alone);
    }
    if (uses != 0) names_[axis] = "...";
  }

  [[nodiscard]] std::vector<Binding> bindings(const Dims& axes) const {
    std::vector<Binding> given;
    for (const int64_t axis : axes) {
      if (names_[axis] != "...") given.emplace_back(names_[axis], sizes[axis]);
    }
    return given;
  }

  [[nodiscard]] Dims shape(const Layout& layout) const {
    Dims shape;
    for (const Dims& group : layout) {
      shape.push_back(1);
      for (const int64_t axis : group) shape.back() *= sizes[axis];
    }
    return shape;
  }

  /// Where the values of all axes lead in a tensor.
  [[nodiscard]] Dims place(const Layout& layout, const Dims& index) const {
    Dims place;
    for (const Dims& group : layout) {
      place.push_back(0);
      for (const int64_t axis : group) place.back() = (place.back() * sizes[axis]) + index[axis];
    }
    return place;
  }

  /// Small whole numbers; transposed, sliced, reversed and, if allowed, broadcast.
  AnyArray array(DType type, const Dims& shape, bool may_broadcast) {
    Dims order(shape.size());
    std::iota(order.begin(), order.end(), 0);
    const bool is_plain = below(3) == 0;
    if (!is_plain) order = pick(order, 100);
    Dims strides(shape.size());
    int64_t count = 1;
    int64_t start = 0;
    for (size_t i = order.size(); i-- > 0;) {
      const int64_t size = std::max<int64_t>(shape[order[i]], 1);
      const int twist = is_plain ? -1 : below(8);
      if (twist == 0 && may_broadcast) continue;
      if (twist == 1) count *= 2;
      if (twist == 2) start += (size - 1) * count;
      strides[order[i]] = twist == 2 ? -count : count;
      count *= size;
    }
    const AnyArray memory = AnyArray::allocate(type, {count});
    for (int64_t i = 0; i < count; ++i) write(memory, i, below(5) - 2);
    return memory.restrided(start, shape, strides);
  }

  /// Checks `apply` and `apply_into` against totals that start at `start`.
  template <class In>
  void check(const EinopsRecipe& recipe, const In& in, const std::vector<Binding>& given,
             const Layout& out, double start,
             const std::function<double(double, const Dims&)>& update) {
    const AnyArray expected = AnyArray::allocate(DType::float64, shape(out));
    auto* const totals = static_cast<double*>(expected.data());
    std::fill_n(totals, expected.size(), start);
    for_each_index(sizes, [&](const Dims& index) {
      double& total = totals[expected.offset_of(place(out, index))];
      total = update(total, index);
    });
    const AnyArray returned = recipe.apply(in, given);
    ASSERT_EQ(returned.shape(), expected.shape());
    const AnyArray filled = array(returned.type().dtype, returned.shape(), false);
    recipe.apply_into(filled, in, given);
    int wrong = 0;
    for_each_index(expected.shape(), [&](const Dims& index) {
      const double right = read(expected, index);
      for (const double found : {read(returned, index), read(filled, index)}) {
        const bool is_same = std::abs(found - right) <= 1e-9 || found == right;
        wrong += is_same || (std::isnan(found) && std::isnan(right)) ? 0 : 1;
      }
    });
    ASSERT_EQ(wrong, 0);
  }

  Dims sizes;

 private:
  std::minstd_rand random_;
  std::vector<std::string> names_;
};

TEST(Property, RearrangeAndRepeatOfArraysAndLists) {
  for (unsigned seed = 1; seed <= 1500 && !HasFailure(); ++seed) {
    Trial trial(seed * 7919, 6);
    const bool repeats = trial.below(2) == 0;
    const Layout in = trial.grouped(trial.pick(trial.all_axes(), repeats ? 70 : 100));
    const Layout out = trial.grouped(trial.pick(trial.all_axes(), 100));
    trial.hide_an_axis({in});
    const std::string pattern = trial.text(in) + "-> " + trial.text(out);
    SCOPED_TRACE(pattern + " with seed " + std::to_string(seed));
    const EinopsRecipe recipe(repeats ? Operation::repeat : Operation::rearrange, pattern);
    const std::vector<Binding> given = trial.bindings(trial.all_axes());
    const Dims shape = trial.shape(in);
    const AnyArray x = trial.array(DType::int32, shape, true);
    trial.check(recipe, x, given, out, 0,
                [&](double, const Dims& index) { return read(x, trial.place(in, index)); });

    if (shape.empty() || shape[0] == 0) continue;
    std::vector<AnyArray> list(shape[0]);
    for (AnyArray& item : list) {
      item = trial.array(DType::float64, {shape.begin() + 1, shape.end()}, true);
    }
    trial.check(recipe, list, given, out, 0, [&](double, const Dims& index) {
      const Dims place = trial.place(in, index);
      return read(list[place[0]], {place.begin() + 1, place.end()});
    });
  }
}

TEST(Property, Reduce) {
  for (unsigned seed = 1; seed <= 1500 && !HasFailure(); ++seed) {
    Trial trial(seed * 7919, 5);
    const auto reduction = static_cast<Reduction>(trial.below(7));
    const Layout in = trial.grouped(trial.pick(trial.all_axes(), 100));
    const Dims kept = trial.pick(trial.all_axes(), 60);
    const Layout out = trial.grouped(kept);
    trial.hide_an_axis({in});
    double count = 1;
    for (const int64_t axis : trial.all_axes()) {
      if (std::ranges::count(kept, axis) == 0) count *= static_cast<double>(trial.sizes[axis]);
    }
    const std::string pattern = trial.text(in) + "-> " + trial.text(out);
    SCOPED_TRACE(pattern + " with seed " + std::to_string(seed));
    const EinopsRecipe recipe(Operation::reduce, pattern, reduction);
    const std::vector<Binding> given = trial.bindings(trial.all_axes());
    const AnyArray x = trial.array(DType::float64, trial.shape(in), true);
    if (count == 0 && (reduction == Reduction::min || reduction == Reduction::max)) {
      EXPECT_THROW((void)recipe.apply(x, given), Error);
      continue;
    }
    // Past this, a product of twos could overflow before it meets a zero.
    if (reduction == Reduction::prod && count > 1000) continue;
    const double starts[] = {0, count == 0 ? NAN : 0.0, 9, -9, 1, 0, 1};
    const auto which = static_cast<int>(reduction);
    trial.check(recipe, x, given, out, starts[which], [&](double total, const Dims& index) {
      const double v = read(x, trial.place(in, index));
      const double next[] = {total + v,           total + (v / count), std::min(total, v),
                             std::max(total, v),  total * v,           v != 0 ? 1.0 : total,
                             v != 0 ? total : 0.0};
      return next[which];
    });
  }
}

TEST(Property, Einsum) {
  for (unsigned seed = 1; seed <= 2500 && !HasFailure(); ++seed) {
    Trial trial(seed * 7919, 5);
    constexpr DType types[] = {DType::int32, DType::float32, DType::float64};
    const size_t count = trial.below(20) == 0 ? 8 : 1 + trial.below(4);
    const DType type = types[trial.below(3)];
    std::vector<Dims> axes(count);
    for (Dims& some : axes) {
      some = trial.pick(trial.all_axes(), 50);
      if (!some.empty() && trial.below(6) == 0) some.push_back(some[trial.below(some.size())]);
    }
    // Every axis is whole in one operand. In the others it may have size 1.
    Dims whole_in;
    for (const int64_t axis : trial.all_axes()) {
      whole_in.push_back(trial.below(count));
      Dims& some = axes[whole_in.back()];
      if (std::ranges::count(some, axis) == 0) some.push_back(axis);
    }
    std::vector<Layout> in(count);
    for (size_t i = 0; i < count; ++i) in[i] = trial.grouped(axes[i]);
    const Layout out = trial.grouped(trial.pick(trial.all_axes(), 55));
    trial.hide_an_axis(in);

    std::string pattern;
    std::vector<AnyArray> operands;
    for (size_t i = 0; i < count; ++i) {
      pattern += (i == 0 ? "" : ", ") + trial.text(in[i]);
      for (Dims& group : in[i]) {
        const bool may_shrink = group.size() == 1 && std::cmp_not_equal(whole_in[group[0]], i) &&
                                std::ranges::count(axes[i], group[0]) == 1;
        if (may_shrink && trial.below(8) == 0) group.clear();
      }
      operands.push_back(trial.array(type, trial.shape(in[i]), true));
    }
    pattern += "-> " + trial.text(out);
    SCOPED_TRACE(pattern + " with seed " + std::to_string(seed));
    trial.check(EinopsRecipe(Operation::einsum, pattern), operands,
                trial.bindings(trial.all_axes()), out, 0, [&](double total, const Dims& index) {
                  double product = 1;
                  for (size_t i = 0; i < count; ++i) {
                    product *= read(operands[i], trial.place(in[i], index));
                  }
                  return total + product;
                });
  }
}

}  // namespace
}  // namespace dimwise
