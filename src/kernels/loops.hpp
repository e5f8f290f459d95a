// Nested loops over strided memory.
#pragma once

#include <cstdint>
#include <span>

#include "dimwise/core/small_vector.hpp"
#include "kernels/kernels.hpp"
#include "kernels/threads.hpp"

namespace dimwise::kernels {

/// Outermost first.
using Loops = SmallVector<Axis, 10>;

inline std::int64_t count_of(std::span<const Axis> loops) {
  std::int64_t count = 1;
  for (const Axis& loop : loops) count *= loop.size;
  return count;
}

inline std::int64_t blocks_in(std::int64_t size, std::int64_t block) {
  return (size + block - 1) / block;
}

/// The axes longer than 1, by falling stride `key`, with neighbours merged where both strides
/// allow.
Loops merged(std::span<const Axis> axes, std::int64_t Axis::* key);

/// Removes and gives the innermost loop; one of size 1 if there is none.
Axis take_last(Loops& loops);

/// A position in nested loops.
class Odometer {
 public:
  Odometer(std::span<const Axis> loops, std::int64_t flat) : loops_(loops), index_(loops.size()) {
    for (std::size_t i = loops.size(); flat != 0 && i-- > 0;) {
      index_[i] = flat % loops[i].size;
      flat /= loops[i].size;
      in_ += index_[i] * loops[i].in;
      out_ += index_[i] * loops[i].out;
    }
  }

  [[nodiscard]] std::int64_t in() const { return in_; }
  [[nodiscard]] std::int64_t out() const { return out_; }
  [[nodiscard]] std::int64_t index(std::size_t loop) const { return index_[loop]; }

  /// After the last position comes the first.
  void advance() {
    for (std::size_t i = loops_.size(); i-- > 0;) {
      const Axis& loop = loops_[i];
      if (++index_[i] < loop.size) {
        in_ += loop.in;
        out_ += loop.out;
        return;
      }
      index_[i] = 0;
      in_ -= (loop.size - 1) * loop.in;
      out_ -= (loop.size - 1) * loop.out;
    }
  }

 private:
  std::span<const Axis> loops_;
  Dims index_;
  std::int64_t in_ = 0;
  std::int64_t out_ = 0;
};

/// Calls `visit(odometer)` at every position, on several threads if `bytes` is worth it.
template <class Visit>
void for_each_position(const Loops& loops, std::int64_t bytes, const Visit& visit) {
  for_ranges(count_of(loops), bytes, [&](std::int64_t first, std::int64_t last) {
    for (Odometer at(loops, first); first < last; ++first, at.advance()) visit(at);
  });
}

/// An axis cut into blocks, whose loop over the blocks has been added to others.
class Blocked {
 public:
  Blocked(Axis axis, std::int64_t block, Loops& loops)
      : size_(axis.size), block_(block), loop_(loops.size()) {
    const std::int64_t step = block < axis.size ? block : 0;
    loops.push_back({blocks_in(axis.size, block), axis.in * step, axis.out * step});
  }

  [[nodiscard]] std::int64_t start(const Odometer& at) const { return at.index(loop_) * block_; }
  [[nodiscard]] std::int64_t length(const Odometer& at) const {
    const std::int64_t left = size_ - start(at);
    return left < block_ ? left : block_;
  }

 private:
  std::int64_t size_;
  std::int64_t block_;
  std::size_t loop_;
};

}  // namespace dimwise::kernels
