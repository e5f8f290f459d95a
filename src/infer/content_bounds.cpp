#include "infer/content_bounds.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "dimwise/core/error.hpp"
#include "infer/formulas.hpp"
#include "symbolic/text.hpp"

namespace dimwise::infer {
namespace {

void raise_to(Expr& low, Expr other) {
  if (other.known()) low = low.known() ? sym::max(low, other) : other;
}

void lower_to(Expr& high, Expr other) {
  if (other.known()) high = high.known() ? sym::min(high, other) : other;
}

/// False unless the condition is linear in the size, or joins such with `and`.
bool take_bounds(Cond cond, Expr size, ContentBound& bound) {
  const sym::Node node = sym::node_of(cond);
  if (node.kind == sym::Kind::all) {
    const std::vector<Expr> parts(node.operands().begin(), node.operands().end());
    return std::ranges::all_of(
        parts, [&](Expr one) { return take_bounds(sym::as_cond(one), size, bound); });
  }
  if (node.kind != sym::Kind::non_negative && node.kind != sym::Kind::zero) return false;
  const Expr sum = node.operands()[0];
  const Expr rest = with_symbol(sum, size, 0);
  const Expr slope = with_symbol(sum, size, 1) - rest;
  if (!slope.is_constant() || slope.is(0) || !(rest + slope * size).is(sum)) return false;
  const bool is_equation = node.kind == sym::Kind::zero;
  if (is_equation || *slope.value() < 0) lower_to(bound.high, sym::floor_div(-rest, slope));
  if (is_equation || *slope.value() > 0) raise_to(bound.low, -sym::floor_div(rest, slope));
  return true;
}

}  // namespace

std::optional<ContentBound> parse_content_bound(
    const std::string& text,
    const std::function<std::optional<Expr>(std::string_view)>& input_size) {
  ContentBound bound;
  Expr size;
  const Cond cond = sym::parse_cond(text, [&](std::string_view name) {
    if (const auto known = input_size(name)) return known;
    if (bound.name.empty()) {
      bound.name = name;
      size = sym::Context::active().add_bounded_symbol("", sym::Origin::data, {}, {});
    }
    return name == bound.name ? std::optional(size) : std::nullopt;
  });
  if (bound.name.empty()) return std::nullopt;
  bound.is_intricate = !cond.known() || !take_bounds(cond, size, bound);
  return bound;
}

void apply_content_bounds(std::vector<ContentBound>& bounds, std::string_view name, Expr& low,
                          Expr& high) {
  for (ContentBound& bound : bounds) {
    if (bound.name != name) continue;
    bound.is_used = true;
    if (bound.is_intricate) {
      throw Error(
          "invalid-option",
          fmt::format("{0} depends on contents, and takes only bounds such as '{0} <= 1000'",
                      name));
    }
    raise_to(low, bound.low);
    lower_to(high, bound.high);
    if (!sym::proves(low > high)) continue;
    throw Error("impossible-assumption",
                fmt::format("{} cannot be at least {} and at most {}", name, sym::to_string(low),
                            sym::to_string(high)));
  }
}

}  // namespace dimwise::infer
