#include "symbolic/rebuild.hpp"

#include <bit>
#include <unordered_map>

#include "symbolic/condition.hpp"
#include "symbolic/memo.hpp"
#include "symbolic/polynomial.hpp"
#include "symbolic/real.hpp"
#include "symbolic/real_internals.hpp"

namespace dimwise::sym {
namespace {

using Change = std::function<Expr(Expr)>;
using Binary = Expr (*)(Expr, Expr);

Expr fold(const Node& node, const Change& change, Binary combine) {
  Expr result = change(node.operands()[0]);
  for (const Expr operand : node.operands().subspan(1)) result = combine(result, change(operand));
  return result;
}

Expr rebuild_sum(const Node& node, const Change& change) {
  Polynomial sum;
  sum.constant = node.number;
  for (std::uint32_t i = 0; i < node.count; ++i) {
    sum.add(change(node.operands()[i]), node.coefficients()[i]);
  }
  return sum.build();
}

Expr rebuild_select(const Node& node, const Change& change) {
  const Cond when = as_cond(change(node.operands()[0]));
  if (when.is_true() || when.is_false()) return change(node.operands()[when.is_true() ? 1 : 2]);
  const Expr yes = change(node.operands()[1]);
  return select(when, yes, change(node.operands()[2]));
}

using Done = std::unordered_map<std::uint32_t, Expr>;

Expr substitute(Expr expr, const Substitution& replacement, Done& done) {
  const Node node = node_of(expr);
  if (node.only_symbol == Node::no_symbol) return expr;
  if (node.kind == Kind::symbol) return replacement(node.only_symbol).value_or(expr);
  if (const auto found = done.find(expr.handle()); found != done.end()) return found->second;
  const Expr changed =
      rebuild(expr, node, [&](Expr part) { return substitute(part, replacement, done); });
  return done[expr.handle()] = changed;
}

}  // namespace

Expr rebuild(Expr expr, const Change& change) { return rebuild(expr, node_of(expr), change); }

Expr rebuild(Expr expr, const Node& node, const Change& change) {
  charge(4 + node.count);
  const auto only = [&] { return change(node.operands()[0]); };
  switch (node.kind) {
    case Kind::unknown:
    case Kind::constant:
    case Kind::real_constant:
    case Kind::symbol: return expr;
    case Kind::sum: return rebuild_sum(node, change);
    case Kind::product: return fold(node, change, operator*);
    case Kind::quotient: return fold(node, change, floor_div);
    case Kind::min: return fold(node, change, min);
    case Kind::max: return fold(node, change, max);
    case Kind::broadcast: return fold(node, change, broadcast);
    case Kind::select:
    case Kind::real_select: return rebuild_select(node, change);
    case Kind::group: {
      const Expr inner = only();
      return inner.is(node.operands()[0]) ? expr : inner;
    }
    case Kind::integer: return integer_atom(only());
    case Kind::real_add: return fold(node, change, real_add);
    case Kind::real_sub: return fold(node, change, real_sub);
    case Kind::real_mul: return fold(node, change, real_mul);
    case Kind::real_div: return fold(node, change, real_div);
    case Kind::real_min: return fold(node, change, real_min);
    case Kind::real_max: return fold(node, change, real_max);
    case Kind::real_sqrt: return real_sqrt(only());
    case Kind::real_floor: return real_floor(only());
    case Kind::real_ceil: return real_ceil(only());
    case Kind::real_trunc: return real_trunc(only());
    case Kind::round32: return rounded(only(), DType::float32);
    case Kind::round64: return rounded(only(), DType::float64);
    case Kind::non_negative:
    case Kind::zero:
    case Kind::non_zero: return as_operand(compare(node.kind, only()));
    case Kind::all:
    case Kind::any: break;
  }
  Cond result = node.kind == Kind::all;
  for (const Expr part : node.operands()) result = join(node.kind, result, as_cond(change(part)));
  return as_operand(result);
}

Expr import_from(const Context& other, Expr expr, const std::function<Expr(SymbolId)>& symbol) {
  Done done;
  const Change change = [&](Expr part) -> Expr {
    const Node node = other.arena().node(part);
    if (node.kind == Kind::constant) return node.number;
    if (node.kind == Kind::real_constant) return real_constant(std::bit_cast<double>(node.number));
    if (node.kind == Kind::symbol) return symbol(node.only_symbol);
    if (node.kind == Kind::group) return change(node.operands()[0]);
    if (const auto found = done.find(part.handle()); found != done.end()) return found->second;
    const Expr changed = rebuild(part, node, change);
    return done[part.handle()] = changed;
  };
  return change(expr);
}

Expr substitute(Expr expr, const Substitution& replacement) {
  Done done;
  return substitute(expr, replacement, done);
}

std::function<Expr(Expr)> substituter(Substitution replacement) {
  return [replacement = std::move(replacement), done = Done()](Expr expr) mutable {
    return substitute(expr, replacement, done);
  };
}

Cond substitute(Cond cond, const Substitution& replacement) {
  return as_cond(substitute(as_operand(cond), replacement));
}

}  // namespace dimwise::sym
