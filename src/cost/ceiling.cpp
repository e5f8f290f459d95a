#include "cost/ceiling.hpp"

#include <algorithm>

#include "symbolic/real_internals.hpp"

namespace dimwise::analysis {

using sym::Expr;
using sym::Kind;

bool may_be_undefined(Expr expr) {
  const sym::Node node = sym::node_of(expr);
  if (!node.may_fail) return false;
  if (std::ranges::any_of(node.operands(), may_be_undefined)) return true;
  if (node.kind == Kind::real_sqrt) return sym::real_bounds(node.operands()[0]).low < 0;
  if (node.kind != Kind::quotient && node.kind != Kind::real_div) return false;
  const auto [low, high] = sym::real_bounds(node.operands()[1]);
  return low <= 0 && high >= 0;
}

bool Ceiling::is_kept(Expr expr) const {
  if (!kept_) return !sym::depends_on_contents(expr);
  const sym::SymbolId only = sym::node_of(expr).only_symbol;
  return only == *kept_ || only == sym::Node::no_symbol;
}

Expr Ceiling::end(Expr expr, bool is_upper) {
  // A symbol's bound may mention an earlier symbol, and so on down the whole graph.
  constexpr int deepest = 256;
  if (!expr.known() || is_kept(expr)) return expr;
  const std::uint64_t key = (std::uint64_t{expr.handle()} * 2) + (is_upper ? 1 : 0);
  if (const auto found = ends_.find(key); found != ends_.end()) return found->second;
  ++depth_;
  Expr result = depth_ < deepest ? end_by_parts(sym::node_of(expr), is_upper) : Expr::unknown();
  --depth_;
  if (!result.known()) {
    const sym::Interval range = sym::bounds(expr);
    if (is_upper ? range.has_high() : range.has_low()) result = is_upper ? range.high : range.low;
  }
  return ends_[key] = result;
}

Expr Ceiling::end_of_choice(std::span<const Expr> choices, bool takes_max, bool is_upper) {
  // Any one operand bounds a min from above, and a max from below.
  const bool needs_all = takes_max == is_upper;
  Expr result;
  for (const Expr choice : choices) {
    const Expr next = end(choice, is_upper);
    if (!next.known() && needs_all) return next;
    if (!next.known()) continue;
    if (!result.known()) result = next;
    result = takes_max ? sym::max(result, next) : sym::min(result, next);
  }
  return result;
}

Expr Ceiling::end_by_parts(const sym::Node& node, bool is_upper) {
  const auto parts = node.operands();
  switch (node.kind) {
    case Kind::symbol: {
      const sym::Symbol& symbol = sym::Context::active().symbols()[node.only_symbol];
      return end(sym::simplify(is_upper ? symbol.high : symbol.low), is_upper);
    }
    case Kind::sum: {
      Expr sum = node.number;
      for (std::size_t i = 0; i < parts.size(); ++i) {
        const std::int64_t coefficient = node.coefficients()[i];
        sum += end(parts[i], is_upper == (coefficient > 0)) * coefficient;
      }
      return sum;
    }
    case Kind::product: {
      Expr product = 1;
      for (const Expr factor : parts) {
        if (sym::bounds(factor).low < 0) return Expr::unknown();
        product *= sym::max(end(factor, is_upper), 0);
      }
      return product;
    }
    case Kind::quotient: {
      if (sym::bounds(parts[1]).low < 1) return Expr::unknown();
      if (is_kept(parts[1])) return sym::floor_div(end(parts[0], is_upper), parts[1]);
      if (sym::bounds(parts[0]).low < 0) return Expr::unknown();
      const Expr above = end(parts[0], is_upper);
      return sym::floor_div(above, sym::max(end(parts[1], !is_upper), 1));
    }
    case Kind::min:
    case Kind::max: return end_of_choice(parts, node.kind == Kind::max, is_upper);
    case Kind::broadcast: return end_of_choice(parts, is_upper, is_upper);
    case Kind::select:
      if (is_kept(parts[0])) {
        const Expr yes = end(parts[1], is_upper);
        return sym::select(sym::as_cond(parts[0]), yes, end(parts[2], is_upper));
      }
      // Without its condition, an arm could divide by zero.
      if (std::ranges::any_of(parts.subspan(1), may_be_undefined)) return Expr::unknown();
      return end_of_choice(parts.subspan(1), is_upper, is_upper);
    case Kind::group: return end(parts[0], is_upper);
    default: return Expr::unknown();
  }
}

}  // namespace dimwise::analysis
