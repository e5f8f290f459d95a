#include "conditions/nonlinear.hpp"

#include <numeric>
#include <optional>
#include <vector>

#include "conditions/search.hpp"
#include "symbolic/polynomial.hpp"
#include "symbolic/real.hpp"
#include "symbolic/rebuild.hpp"
#include "symbolic/work.hpp"

namespace dimwise::analysis {
namespace {

using sym::Cond;
using sym::Expr;
using sym::Interval;
using sym::SizeSet;

constexpr std::int64_t longest_period = 256;
constexpr std::uint32_t heaviest = 200;
constexpr std::int64_t work_per_residue = 20'000;
constexpr int most_exceptions = 8;

/// Past `longest_period` if there is no short one.
std::int64_t period_of(Expr expr, std::int64_t period) {
  const sym::Node node = sym::node_of(expr);
  for (const Expr operand : node.operands()) period = period_of(operand, period);
  const std::int64_t divisor =
      std::min(sym::constant_divisor(node).value_or(1), longest_period + 1);
  return period > longest_period ? period : std::lcm(period, divisor);
}

/// Whether it holds at `first`, `first + period` and so on. There the roundings are exact.
sym::Truth truth_along(Cond cond, std::int64_t first, std::int64_t period) {
  if (!sym::spend(work_per_residue)) return sym::Truth::unknown;
  const sym::Context& own = sym::Context::active();
  sym::Context scratch;
  const sym::Context::Activation active(scratch);
  sym::allow_work(work_per_residue);
  const Expr size = scratch.add_input_symbol("", {0, Interval::no_high}) * period + first;
  const Cond along = sym::as_cond(
      sym::import_from(own, sym::as_operand(cond), [&](sym::SymbolId) { return size; }));
  return along.known() ? sym::decide(along) : sym::Truth::unknown;
}

/// For each residue, whether it holds at all such sizes from `start`, a multiple of `period`, on.
std::optional<std::vector<bool>> pattern_from(Cond cond, const SizeSet& sizes, std::int64_t start,
                                              std::int64_t period) {
  const Expr size = sym::Context::active().symbols()[sym::node_of(cond).only_symbol].expr;
  std::vector<bool> pattern;
  for (std::int64_t residue = 0; residue < period; ++residue) {
    const bool occurs = !sizes.all_satisfy(size < start || sym::floor_mod(size, period) != residue);
    const sym::Truth truth = occurs ? truth_along(cond, start + residue, period) : sym::Truth::no;
    if (truth == sym::Truth::unknown) return std::nullopt;
    pattern.push_back(truth == sym::Truth::yes);
  }
  return pattern;
}

/// The pattern, overruled on each stretch of sizes below `start` that departs from it.
Cond with_exceptions(Cond cond, const SizeSet& sizes, std::int64_t start,
                     const std::vector<bool>& pattern) {
  struct Stretch {
    Interval sizes;
    bool holds;
    bool departs = false;
  };
  const sym::SymbolId id = sym::node_of(cond).only_symbol;
  std::vector<Stretch> stretches;
  for (auto x = sizes.at_or_above(0); x && *x < start; x = sizes.at_or_above(*x + 1)) {
    const Cond there = at_sizes(cond, {{id, Interval::exactly(*x)}});
    if (!there.is_true() && !there.is_false()) return Cond::unknown();
    if (stretches.empty() || stretches.back().holds != there.is_true())
      stretches.push_back({Interval::exactly(*x), there.is_true()});
    stretches.back().sizes.high = *x;
    stretches.back().departs |= there.is_true() != pattern[*x % std::ssize(pattern)];
  }
  const Expr size = sym::Context::active().symbols()[id].expr;
  Cond result = false;
  for (std::size_t residue = 0; residue < pattern.size(); ++residue) {
    if (pattern[residue]) result = result || sym::floor_mod(size, pattern.size()) == residue;
  }
  int exceptions = 0;
  for (const Stretch& one : stretches) {
    if (!one.departs) continue;
    if (++exceptions > most_exceptions) return Cond::unknown();
    const Cond within = size >= one.sizes.low && size <= one.sizes.high;
    result = one.holds ? result || within : result && !within;
  }
  return result;
}

}  // namespace

Cond tabulated(Cond cond, const SizeSet& sizes) {
  const Expr whole = sym::as_operand(cond);
  if (sym::node_of(cond).weight > heaviest || sym::has_reals(whole) || sizes.hull().low < 0)
    return Cond::unknown();
  const std::int64_t period = period_of(whole, sizes.period());
  if (period > longest_period) return Cond::unknown();
  for (const std::int64_t least_start : {256, 4096, 32768}) {
    const std::int64_t start = ((least_start / period) + 1) * period;
    if (const auto pattern = pattern_from(cond, sizes, start, period))
      return sym::spend(start * heaviest) ? with_exceptions(cond, sizes, start, *pattern) : Cond();
  }
  return Cond::unknown();
}

}  // namespace dimwise::analysis
