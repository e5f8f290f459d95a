// The exact solution of conditions on one symbol.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "symbolic/expr.hpp"
#include "symbolic/interval.hpp"

namespace dimwise::sym {

/// x % modulus == residue. A modulus of 1 says nothing.
struct Congruence {
  std::int64_t modulus = 1;
  std::int64_t residue = 0;
};

/// A set of integers with a least element: arithmetic progressions that share one step.
class SizeSet {
 public:
  /// first, first + period, ... up to last, which is a member or `Interval::no_high`.
  struct Run {
    std::int64_t first;
    std::int64_t last;
  };

  SizeSet() = default;
  /// `range` must have a low end.
  explicit SizeSet(Interval range);

  /// The members at which `cond`, which mentions at most one symbol, holds. Empty if the
  /// condition is not linear piece by piece, or needs too many pieces.
  [[nodiscard]] std::optional<SizeSet> where(Cond cond) const;
  /// Whether `cond` provably holds at every member. Stops at the first that breaks it.
  [[nodiscard]] bool all_satisfy(Cond cond) const;

  [[nodiscard]] bool empty() const { return runs_.empty(); }
  [[nodiscard]] bool contains(std::int64_t x) const;
  [[nodiscard]] std::optional<std::int64_t> at_or_above(std::int64_t x) const;
  [[nodiscard]] std::optional<std::int64_t> at_or_below(std::int64_t x) const;
  [[nodiscard]] Interval hull() const;
  /// The strongest congruence that all members share, for a set of two or more.
  [[nodiscard]] Congruence congruence() const;

  /// Not always the least period.
  [[nodiscard]] std::int64_t period() const { return period_; }
  /// Disjoint, sorted by `first`, and not extensible by a neighbour.
  [[nodiscard]] const std::vector<Run>& runs() const { return runs_; }

 private:
  class Sweep;

  std::int64_t period_ = 1;
  std::vector<Run> runs_;
};

}  // namespace dimwise::sym
