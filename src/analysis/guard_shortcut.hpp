// The usual case of a guard: all inputs, in the model's order, at everyday sizes.
#pragma once

#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>
#include <vector>

#include "dimwise/model/guard.hpp"

namespace dimwise::analysis {

struct GuardPlan;

/// With the order known, so is the axis that gives each size, and the rest is comparing. Sizes are
/// held below a limit at which no element count can overflow, so nothing is multiplied.
class GuardShortcut {
 public:
  /// An axis that is the first to give a size.
  struct Source {
    std::uint32_t tensor;
    std::uint32_t axis;
    std::uint32_t size;
    std::int64_t min;
    std::int64_t max;
  };

  GuardShortcut() = default;
  /// The plan must outlive this.
  explicit GuardShortcut(const GuardPlan& plan);

  [[nodiscard]] std::span<const Source> sources() const { return sources_; }

  /// Fills in the inputs' sizes, and says whether all is well up to the conditions. False only
  /// means that a closer look is needed.
  [[gnu::always_inline]] bool passes(std::span<const TensorRef> given, std::int64_t* sizes) const {
    if (given.size() != count_) return false;
    for (const Source& source : sources_) {
      const std::span<const std::int64_t> shape = given[source.tensor].shape;
      if (source.axis >= shape.size()) return false;
      const std::int64_t size = shape[source.axis];
      if (size < source.min || size > source.max) return false;
      sizes[source.size] = size;
    }
    std::uint64_t differences = 0;
    const Tensor* expected = tensors_.data();
    const std::int64_t* previous = nullptr;
    for (const TensorRef& tensor : given) {
      if (tensor.shape.size() != expected->rank || tensor.name.size() != expected->name.size() ||
          tensor.dtype != expected->dtype || (tensor.length && !has_right_length(tensor))) {
        return false;
      }
      differences |= name_differences(tensor.name, expected->name);
      const std::int64_t* const shape = tensor.shape.data();
      if (expected->repeats_previous) {
        differences |=
            shape_differences(shape, expected->rank, [&](std::size_t i) { return previous[i]; });
      } else {
        const Axis* const axes = axes_.data() + expected->first_axis;
        differences |= shape_differences(shape, expected->rank, [&](std::size_t i) {
          return (sizes[axes[i].size] & axes[i].mask) | axes[i].fixed;
        });
      }
      previous = shape;
      ++expected;
    }
    return differences == 0;
  }

 private:
  struct Tensor {
    std::string_view name;
    std::size_t rank;
    std::size_t first_axis;
    DType dtype;
    /// It has the axes of the tensor before it, as most of a decoder's inputs do.
    bool repeats_previous;
  };

  /// A named axis has a mask of all ones and a `fixed` of 0; a fixed one has a mask of 0.
  struct Axis {
    std::int32_t mask;
    std::uint32_t size;
    std::int64_t fixed;

    bool operator==(const Axis&) const = default;
  };

  /// 0 if each size is the expected one. Everyday ranks take no loop.
  template <class Expected>
  [[gnu::always_inline]] static std::uint64_t shape_differences(const std::int64_t* shape,
                                                                std::size_t rank,
                                                                const Expected& expected) {
    const auto at = [&](std::size_t i) {
      return static_cast<std::uint64_t>(shape[i] ^ expected(i));
    };
    if (rank == 4) return at(0) | at(1) | at(2) | at(3);
    if (rank == 2) return at(0) | at(1);
    if (rank == 3) return at(0) | at(1) | at(2);
    std::uint64_t differences = 0;
    for (std::size_t i = 0; i < rank; ++i) differences |= at(i);
    return differences;
  }

  static bool has_right_length(const TensorRef& tensor) {
    std::uint64_t count = 1;
    for (const std::int64_t size : tensor.shape) count *= static_cast<std::uint64_t>(size);
    return count == *tensor.length;
  }

  /// 0 for equal names of equal length. For names this short, a call of memcmp costs more.
  static std::uint64_t name_differences(std::string_view given, std::string_view name) {
    constexpr std::size_t word = sizeof(std::uint64_t);
    const auto at = [&](std::size_t offset) {
      std::uint64_t a = 0;
      std::uint64_t b = 0;
      std::memcpy(&a, given.data() + offset, word);
      std::memcpy(&b, name.data() + offset, word);
      return a ^ b;
    };
    if (name.size() < word) return given == name ? 0 : 1;
    const std::size_t last = name.size() - word;
    std::uint64_t differences = at(0) | at(last);
    if (last <= word) return differences;
    differences |= at(word);
    for (std::size_t offset = 2 * word; offset < last; offset += word) differences |= at(offset);
    return differences;
  }

  /// No list of tensors is this long, so a plan that has no shortcut never passes by it.
  std::size_t count_ = SIZE_MAX;
  std::vector<Source> sources_;
  std::vector<Tensor> tensors_;
  std::vector<Axis> axes_;
};

}  // namespace dimwise::analysis
