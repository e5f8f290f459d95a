#include "infer/join.hpp"

#include <algorithm>
#include <array>
#include <functional>

#include "infer/containers.hpp"
#include "infer/driver.hpp"
#include "infer/formulas.hpp"
#include "infer/site.hpp"

namespace dimwise::infer {
namespace {

constexpr std::size_t most_alternatives = 4;

using JoinFormulas = std::function<Expr(Expr, Expr)>;

struct Joiner {
  JoinFormulas sizes;
  /// For elements, and for the sizes that all items of a sequence share. It makes no symbols.
  JoinFormulas exactly;
  /// A formula if it holds outside its case, else unknown.
  std::function<Expr(Expr)> outside;
};

Value join_two(const Value& yes, const Value& no, const Joiner& joiner);

ElementRange range_of(const Value& value) {
  if (!value.has_elements || value.elements.empty()) return value.range;
  ElementRange range{value.elements[0], value.elements[0], false, {}};
  for (const Expr element : value.elements) {
    range.low = sym::min(range.low, element);
    range.high = sym::max(range.high, element);
  }
  return range;
}

void join_tensors(Value& joined, const Value& yes, const Value& no, const Joiner& joiner) {
  if (!yes.has_rank || !no.has_rank || yes.shape.rank() != no.shape.rank()) return;
  joined.has_rank = true;
  for (int axis = 0; axis < yes.shape.rank(); ++axis) {
    joined.shape.push_back(joiner.sizes(yes.shape[axis], no.shape[axis]));
  }
  if (yes.has_elements && no.has_elements && yes.shape.is(no.shape)) {
    joined.has_elements = true;
    for (std::size_t i = 0; i < yes.elements.size(); ++i) {
      joined.elements.push_back(joiner.exactly(yes.elements[i], no.elements[i]));
    }
  }
  if (is_integer(joined.dtype)) {
    const ElementRange first = range_of(yes);
    const ElementRange second = range_of(no);
    const Expr low = joiner.outside(first.low);
    joined.range.low = sym::min(low, joiner.outside(second.low));
    const Expr high = joiner.outside(first.high);
    joined.range.high = sym::max(high, joiner.outside(second.high));
  }
}

void join_containers(Value& joined, const Value& yes, const Value& no, const Joiner& joiner) {
  if (!yes.extras || !no.extras) return;
  Extras extras;
  extras.length = joiner.sizes(yes.extras->length, no.extras->length);
  if (lists_items(yes) && lists_items(no) && yes.extras->items.size() == no.extras->items.size()) {
    for (std::size_t i = 0; i < yes.extras->items.size(); ++i) {
      extras.items.push_back(join_two(yes.extras->items[i], no.extras->items[i], joiner));
    }
  } else {
    const Joiner of_items{joiner.exactly, joiner.exactly, joiner.outside};
    const Value first = item_at(yes.extras->length.is(0) ? no : yes, Expr::unknown());
    const Value second = item_at(no.extras->length.is(0) ? yes : no, Expr::unknown());
    extras.item = std::make_shared<const Value>(join_two(first, second, of_items));
  }
  joined.extras = std::make_shared<const Extras>(std::move(extras));
}

Value join_two(const Value& yes, const Value& no, const Joiner& joiner) {
  Value joined;
  joined.gap = std::min(yes.gap, no.gap);
  joined.from_contents = yes.from_contents && no.from_contents;
  // Both have one type, so either can tell it; but an optional may stand in for what it holds.
  if (yes.kind != no.kind && yes.kind != TypeKind::unknown && no.kind != TypeKind::unknown) {
    return joined;
  }
  joined.kind = yes.kind != TypeKind::unknown ? yes.kind : no.kind;
  joined.dtype = yes.dtype != DType::unknown ? yes.dtype : no.dtype;
  if (joined.kind == TypeKind::tensor) {
    join_tensors(joined, yes, no, joiner);
  } else {
    join_containers(joined, yes, no, joiner);
  }
  return joined;
}

/// Joins the values of two cases, of which `when` tells the first from the second.
class CaseJoiner {
 public:
  CaseJoiner(Site& site, Cond when, sym::SymbolId first_local)
      : site_(site),
        when_(mentions_data(sym::as_operand(when)) ? Cond::unknown() : when),
        first_local_(first_local) {}

  Value operator()(const Value& yes, const Value& no) {
    return join_two(yes, no,
                    {[this](Expr a, Expr b) { return size(a, b); },
                     [this](Expr a, Expr b) { return exactly(a, b); },
                     [this](Expr expr) { return outside(expr); }});
  }

 private:
  [[nodiscard]] Expr outside(Expr expr) const {
    return mentions_newer(expr, first_local_) ? Expr::unknown() : expr;
  }

  [[nodiscard]] Expr exactly(Expr yes, Expr no) const {
    const Expr if_taken = outside(yes);
    return sym::select(when_, if_taken, outside(no));
  }

  [[nodiscard]] Expr bound(Expr expr, bool is_low) const {
    if (outside(expr).known()) return expr;
    const sym::Node node = sym::node_of(expr);
    if (node.kind == sym::Kind::symbol) {
      const sym::Symbol& symbol = sym::Context::active().symbols()[node.only_symbol];
      const Expr stated = outside(is_low ? symbol.low : symbol.high);
      if (stated.known()) return stated;
    }
    const sym::Interval range = sym::bounds(expr);
    if (is_low) return std::max<std::int64_t>(range.low, 0);
    return range.has_high() ? Expr(range.high) : Expr::unknown();
  }

  Expr size(Expr yes, Expr no) {
    const Expr chosen = exactly(yes, no);
    if (chosen.known() || !yes.known() || !no.known()) return chosen;
    const std::array ends{bound(yes, true), bound(no, true), bound(yes, false), bound(no, false)};
    const Expr least = sym::min(ends[0], ends[1]);
    return site_.data_size("branch", least, sym::max(ends[2], ends[3]));
  }

  Site& site_;
  Cond when_;
  sym::SymbolId first_local_;
};

std::vector<Alternative> flattened(std::span<const Alternative> cases) {
  std::vector<Alternative> flat;
  for (const Alternative& outer : cases) {
    const auto& extras = outer.value->extras;
    if (!extras || extras->alternatives.empty()) {
      flat.push_back(outer);
      continue;
    }
    for (const Alternative& inner : extras->alternatives) {
      flat.push_back({outer.when && inner.when, inner.value});
    }
  }
  return flat;
}

bool have_one_rank(const Value& a, const Value& b) {
  return a.has_rank == b.has_rank && a.shape.rank() == b.shape.rank();
}

}  // namespace

Value either(Cond when, const Value& yes, const Value& no) {
  const auto choose = [when](Expr a, Expr b) { return sym::select(when, a, b); };
  return join_two(yes, no, {choose, choose, [](Expr expr) { return expr; }});
}

Value join(Site& site, std::span<const Alternative> cases, sym::SymbolId first_local) {
  if (cases.size() == 1) return *cases.front().value;
  Extras ranks;
  for (const Alternative& next : flattened(cases)) {
    const auto same = std::ranges::find_if(ranks.alternatives, [&](const Alternative& earlier) {
      return have_one_rank(*earlier.value, *next.value);
    });
    if (same == ranks.alternatives.end()) {
      ranks.alternatives.push_back(next);
      continue;
    }
    CaseJoiner join_cases(site, same->when, first_local);
    *same = {same->when || next.when,
             std::make_shared<const Value>(join_cases(*same->value, *next.value))};
  }
  if (ranks.alternatives.size() == 1) return *ranks.alternatives.front().value;

  Value joined =
      either(Cond::unknown(), *ranks.alternatives[0].value, *ranks.alternatives[1].value);
  const auto is_guarded = [](const Alternative& one) { return one.when.known(); };
  if (ranks.alternatives.size() <= most_alternatives &&
      std::ranges::all_of(ranks.alternatives, is_guarded)) {
    joined.extras = std::make_shared<const Extras>(std::move(ranks));
  } else {
    site.incomplete("yields too many different ranks, depending on branches");
  }
  return joined;
}

}  // namespace dimwise::infer
