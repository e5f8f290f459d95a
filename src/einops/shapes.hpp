// Checks on shapes that all operations share, and the words for their errors.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

#include "dimwise/einops/any_array.hpp"
#include "dimwise/einops/plan.hpp"

namespace dimwise::ein {

std::string text_of(const Dims& shape);
std::string text_of(ElementType type);
std::string quoted(const Recipe& recipe, notation::Extent text);

/// The number of elements. Throws unless no size is negative and, as in NumPy, the product of those
/// that are not 0 fits 64 bits, so that no partial product overflows.
std::int64_t checked_count(std::span<const std::int64_t> shape);

/// Each axis' size as the pattern or the caller gives it, or `unknown_size`.
void given_sizes(const Recipe& recipe, Bindings given, Dims& sizes);

/// One input beside its part of the pattern.
class InputShape {
 public:
  /// Throws if the shape is malformed or its rank does not fit.
  InputShape(const Recipe& recipe, std::size_t tensor, const Dims& shape);

  /// How many axes `...` or `*` stands for, and where they start.
  [[nodiscard]] std::size_t run_length() const { return run_length_; }
  [[nodiscard]] std::size_t run_start() const { return run_start_; }
  [[nodiscard]] std::span<const std::int64_t> run() const {
    return {shape_.data() + run_start_, run_length_};
  }

  /// Calls `visit(group, axis)` for every group but the run.
  template <class Visit>
  void for_each_group(const Visit& visit) const {
    std::size_t axis = 0;
    for (const Group& group : groups_) {
      if (recipe_.is_run(group)) {
        axis += run_length_;
      } else {
        visit(group, axis++);
      }
    }
  }

  /// Checks a group against its axis, finding the size of one factor if need be. False if two or
  /// more are unknown.
  bool solve(const Group& group, std::size_t axis, Dims& sizes) const;

  /// Throws "axis 1 of [2, 3] is 3, but ...".
  [[noreturn]] void refuse(std::size_t axis, const std::string& objection,
                           const char* code = "wrong-size") const;

 private:
  const Recipe& recipe_;
  const Dims& shape_;
  std::span<const Group> groups_;
  int tensor_;
  std::size_t run_start_ = 0;
  std::size_t run_length_ = 0;
};

}  // namespace dimwise::ein
