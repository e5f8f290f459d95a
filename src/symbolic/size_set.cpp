#include "symbolic/size_set.hpp"

#include <algorithm>
#include <map>
#include <numeric>

#include "symbolic/line_evaluator.hpp"
#include "symbolic/work.hpp"

namespace dimwise::sym {
namespace {

using Run = SizeSet::Run;

constexpr std::int64_t endless = Interval::no_high;
// Far from the ends of int64, so that stepping along a run cannot overflow.
constexpr std::int64_t farthest = std::int64_t{1} << 61;
constexpr std::int64_t steps_per_sorted_run = 16;

std::int64_t steps_in(Run run, std::int64_t period) {
  return run.last == endless ? endless : (run.last - run.first) / period;
}

std::int64_t after_steps(std::int64_t first, std::int64_t steps, std::int64_t period) {
  return steps == endless ? endless : first + steps * period;
}

std::int64_t runs_after_split(const std::vector<Run>& runs, std::int64_t period,
                              std::int64_t factor) {
  std::int64_t count = 0;
  for (const Run run : runs) count += std::min(factor - 1, steps_in(run, period)) + 1;
  return count;
}

std::vector<Run> with_longer_period(const std::vector<Run>& runs, std::int64_t period,
                                    std::int64_t factor) {
  std::vector<Run> split;
  for (const Run run : runs) {
    for (std::int64_t i = 0; i < factor && i <= steps_in(run, period); ++i) {
      const std::int64_t first = run.first + i * period;
      const std::int64_t longer = period * factor;
      split.push_back({first, after_steps(first, steps_in({first, run.last}, longer), longer)});
    }
  }
  return split;
}

std::vector<Run> joined(std::vector<Run> runs, std::int64_t period) {
  spend(steps_per_sorted_run * std::ssize(runs));
  std::ranges::sort(runs, {}, &Run::first);
  std::vector<Run> result;
  std::map<std::int64_t, std::size_t> continued_at;
  for (const Run run : runs) {
    const auto found = continued_at.find(run.first);
    const std::size_t index = found == continued_at.end() ? result.size() : found->second;
    if (index == result.size()) result.push_back(run);
    result[index].last = run.last;
    if (run.last != endless) continued_at[run.last + period] = index;
  }
  return result;
}

// The same members as runs of `period/factor`, if all runs interleave that neatly.
std::optional<std::vector<Run>> with_shorter_period(const std::vector<Run>& runs,
                                                    std::int64_t period, std::int64_t factor) {
  spend(steps_per_sorted_run * std::ssize(runs));
  const std::int64_t shorter = period / factor;
  std::map<std::int64_t, std::int64_t> left;
  for (const Run run : runs) left.emplace(run.first, run.last);
  std::vector<Run> merged;
  while (!left.empty()) {
    Run whole{left.begin()->first, left.begin()->second};
    std::vector<Run> strands;
    for (std::int64_t i = 0; i < factor; ++i) {
      const auto found = left.find(whole.first + i * shorter);
      if (found == left.end()) break;
      strands.push_back({found->first, found->second});
      whole.last = std::max(whole.last, found->second);
      left.erase(found);
    }
    if (!std::ranges::equal(strands, with_longer_period({whole}, shorter, factor), {}, &Run::last,
                            &Run::last)) {
      return std::nullopt;
    }
    merged.push_back(whole);
  }
  return joined(std::move(merged), shorter);
}

}  // namespace

/// Walks a set piece by piece, on each of which a condition is all true or all false.
class SizeSet::Sweep {
 public:
  Sweep(SizeSet set, Cond cond, std::int64_t budget)
      : set_(std::move(set)), cond_(cond), budget_(budget), evaluator_(budget) {}

  /// The members that satisfy the condition. With `needs_all`, nothing unless every member does.
  std::optional<SizeSet> run(bool needs_all) && {
    for (;;) {
      if (!spend(8 + std::ssize(set_.runs_))) return std::nullopt;
      std::vector<Run> kept;
      const std::int64_t factor = pass(needs_all, kept);
      if (factor == 0) return std::nullopt;
      if (factor == 1) {
        set_.runs_ = std::move(kept);
        return std::move(set_);
      }
      // Each run takes at least a step.
      if (runs_after_split(set_.runs_, set_.period_, factor) > budget_) return std::nullopt;
      set_.runs_ = with_longer_period(set_.runs_, set_.period_, factor);
      set_.period_ *= factor;
    }
  }

 private:
  // Gives 1 when done, 0 on failure, or else the factor by which the period must grow.
  std::int64_t pass(bool needs_all, std::vector<Run>& kept) {
    const std::int64_t period = set_.period_;
    for (Run run : set_.runs_) {
      if (run.first < -farthest || (run.last > farthest && run.last != endless)) return 0;
      while (run.first <= run.last) {
        if (run.first > farthest) return 0;
        const Piece piece = evaluator_.piece(cond_, run.first, period, steps_in(run, period));
        if (piece.period_factor != 1) return piece.period_factor;
        if (!piece.holds && needs_all) return 0;
        if (piece.steps != endless && piece.steps > (farthest - run.first) / period) return 0;
        const std::int64_t last = after_steps(run.first, piece.steps, period);
        if (piece.holds) kept.push_back({run.first, last});
        if (last == endless) break;
        run.first = last + period;
      }
    }
    return 1;
  }

  SizeSet set_;
  Cond cond_;
  std::int64_t budget_;
  LineEvaluator evaluator_;
};

SizeSet::SizeSet(Interval range) {
  if (!range.empty()) runs_.push_back({range.low, range.high});
}

std::optional<SizeSet> SizeSet::where(Cond cond) const {
  constexpr std::int64_t budget = 400000;
  auto set = Sweep(*this, cond, budget).run(false);
  if (!set) return std::nullopt;
  spend(set->period_);
  set->runs_ = joined(std::move(set->runs_), set->period_);
  for (std::int64_t factor = 2; factor <= set->period_; ++factor) {
    while (set->period_ % factor == 0) {
      auto merged = with_shorter_period(set->runs_, set->period_, factor);
      if (!merged) break;
      set->runs_ = std::move(*merged);
      set->period_ /= factor;
    }
  }
  return set;
}

bool SizeSet::all_satisfy(Cond cond) const {
  constexpr std::int64_t budget = 50000;
  return Sweep(*this, cond, budget).run(true).has_value();
}

bool SizeSet::contains(std::int64_t x) const { return at_or_above(x) == x; }

std::optional<std::int64_t> SizeSet::at_or_above(std::int64_t x) const {
  std::optional<std::int64_t> best;
  for (const Run run : runs_) {
    if (run.last < x) continue;
    const std::int64_t gap = *detail::checked_floor_mod(run.first % period_ - x % period_, period_);
    const auto member = x <= run.first ? run.first : detail::checked_add(x, gap);
    if (member && (!best || *member < *best)) best = member;
  }
  return best;
}

std::optional<std::int64_t> SizeSet::at_or_below(std::int64_t x) const {
  std::optional<std::int64_t> best;
  for (const Run run : runs_) {
    if (run.first > x) continue;
    const std::int64_t top = std::min(x, run.last);
    const std::int64_t member =
        top - *detail::checked_floor_mod(top % period_ - run.first % period_, period_);
    if (!best || member > *best) best = member;
  }
  return best;
}

Interval SizeSet::hull() const {
  if (runs_.empty()) return {1, 0};
  return {runs_.front().first, std::ranges::max(runs_, {}, &Run::last).last};
}

Congruence SizeSet::congruence() const {
  std::int64_t modulus = 0;
  for (const Run run : runs_) {
    modulus = std::gcd(modulus, run.first - runs_.front().first);
    if (run.last != run.first) modulus = std::gcd(modulus, period_);
  }
  if (modulus == 0) return {};
  return {modulus, *detail::checked_floor_mod(runs_.front().first, modulus)};
}

}  // namespace dimwise::sym
