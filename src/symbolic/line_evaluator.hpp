// Evaluates a condition on one symbol along an arithmetic progression, many members at a time.
#pragma once

#include <cstdint>

#include "symbolic/arena.hpp"

namespace dimwise::sym {

struct Piece {
  bool holds = false;
  /// The answer is the same for this many members after the first; `Interval::no_high` for all.
  std::int64_t steps = 0;
  /// 1 for an answer, 0 if there is none, or else a factor to lengthen the period by and ask again.
  std::int64_t period_factor = 1;
};

/// With the symbol at `first + k*period`, every formula is `value + k*slope` until a min, max or
/// comparison in it changes sides. So one evaluation answers for all k up to that point.
class LineEvaluator {
 public:
  /// `budget` limits the nodes visited over all calls.
  explicit LineEvaluator(std::int64_t budget) : budget_(budget) {}

  Piece piece(Cond cond, std::int64_t first, std::int64_t period, std::int64_t steps);

 private:
  struct Line {
    std::int64_t value = 0;
    std::int64_t slope = 0;
  };

  bool holds(Cond cond);
  bool is_non_negative(Line line);
  bool is_zero(Line line);
  Line evaluate(Expr expr);
  Line plus(Line a, Line b, std::int64_t scale);
  Line times(Line a, Line b);
  Line quotient(Line a, Line b);
  Line at_first(Expr expr);
  void keep_to_first();
  void shorten(std::int64_t steps);
  Line fail();

  std::int64_t budget_;
  std::int64_t first_ = 0;
  std::int64_t period_ = 1;
  Piece piece_;
};

}  // namespace dimwise::sym
