#include "conditions/points.hpp"

#include <algorithm>
#include <cstdlib>
#include <utility>

namespace dimwise::analysis {
namespace {

class PointSearch {
 public:
  PointSearch(std::vector<sym::SymbolId> order, const Ranges& targets)
      : order_(std::move(order)), targets_(targets) {}

  /// `rules` are what is left of them at the sizes that are chosen.
  std::optional<Ranges> extend(const Ranges& chosen, const std::vector<sym::Cond>& rules) {
    std::optional<std::pair<sym::SymbolId, sym::SizeSet>> next;
    for (const sym::SymbolId id : order_) {
      if (chosen.contains(id)) continue;
      sym::SizeSet sizes = left_to(id, rules);
      if (sizes.empty()) return std::nullopt;
      // One that has no choice left goes first, whatever the order.
      const bool is_forced = sizes.hull().is_point();
      if (!next || is_forced) next.emplace(id, std::move(sizes));
      if (is_forced) break;
    }
    if (!next) return rules.empty() ? std::optional(chosen) : std::nullopt;
    return choose(next->first, next->second, chosen, rules);
  }

 private:
  static sym::SizeSet left_to(sym::SymbolId id, const std::vector<sym::Cond>& rules) {
    sym::SizeSet sizes(sym::Context::active().symbols()[id].range);
    for (const sym::Cond rule : rules) {
      const sym::Node node = sym::node_of(rule);
      if (node.has_one_symbol() && node.only_symbol == id)
        sizes = sizes.where(rule).value_or(sizes);
    }
    return sizes;
  }

  std::optional<Ranges> with(sym::SymbolId id, std::int64_t size, Ranges chosen,
                             const std::vector<sym::Cond>& rules) {
    if (--steps_left_ < 0) return std::nullopt;
    const Ranges one{{id, chosen[id] = sym::Interval::exactly(size)}};
    std::vector<sym::Cond> rest;
    for (const sym::Cond rule : rules) {
      const sym::Cond left = at_sizes(rule, one);
      if (!left.known() || left.is_false()) return std::nullopt;
      if (!left.is_true()) rest.push_back(left);
    }
    return extend(chosen, rest);
  }

  /// Steps away from the target, ever further, and then back toward it by halves.
  std::optional<Ranges> choose(sym::SymbolId id, const sym::SizeSet& sizes, const Ranges& chosen,
                               const std::vector<sym::Cond>& rules) {
    constexpr std::int64_t near = 8;
    constexpr std::int64_t farthest = std::int64_t{1} << 32;
    const auto given = targets_.find(id);
    const std::int64_t target = given == targets_.end() ? 1 : given->second.low;
    const auto at = [&](std::int64_t distance) -> std::int64_t {
      const std::int64_t place = std::clamp(target + distance, sizes.hull().low, sizes.hull().high);
      return (distance < 0 ? sizes.at_or_below(place) : sizes.at_or_above(place)).value_or(place);
    };
    std::vector<std::int64_t> failed;
    const auto attempt = [&](std::int64_t distance) -> std::optional<Ranges> {
      if (std::ranges::count(failed, at(distance)) != 0) return std::nullopt;
      auto point = with(id, at(distance), chosen, rules);
      if (!point) failed.push_back(at(distance));
      return point;
    };
    for (std::int64_t before = 0, far = 0; far < farthest && steps_left_ >= 0;
         before = std::exchange(far, far < near ? far + 1 : 2 * far)) {
      const int nearer =
          std::abs(at(-std::max<std::int64_t>(far, 1)) - target) < std::abs(at(far) - target) ? -1
                                                                                              : 1;
      for (const int side : {nearer, -nearer}) {
        std::int64_t distance = far == 0 && side < 0 ? 1 : far;
        auto best = attempt(side * distance);
        for (std::int64_t failing = before; best && distance - failing > 1;) {
          const std::int64_t middle = (distance + failing) / 2;
          auto point = attempt(side * middle);
          (point ? distance : failing) = middle;
          if (point) best = std::move(point);
        }
        if (best) return best;
      }
    }
    return std::nullopt;
  }

  std::vector<sym::SymbolId> order_;
  const Ranges& targets_;
  int steps_left_ = 20'000;
};

}  // namespace

std::optional<Ranges> find_point(const Study& study, std::span<const sym::Cond> rules,
                                 const Ranges& targets, std::span<const sym::SymbolId> first) {
  std::vector<sym::SymbolId> order(first.begin(), first.end());
  for (const infer::InputSymbol& input : study.inference().input_symbols) order.push_back(input.id);
  std::vector<sym::Cond> all = study.inference().assumptions;
  all.insert(all.end(), rules.begin(), rules.end());
  std::erase_if(all, [](sym::Cond rule) { return rule.is_true(); });
  if (std::ranges::any_of(all, [](sym::Cond rule) { return !rule.known() || rule.is_false(); }))
    return std::nullopt;
  return PointSearch(std::move(order), targets).extend({}, all);
}

std::optional<Dims> shape_at(const infer::Value& value, const Ranges& point) {
  infer::Shape shape = value.shape;
  for (sym::Expr& size : shape) {
    size = sym::substitute(size, [&](sym::SymbolId id) -> std::optional<sym::Expr> {
      return point.contains(id) ? std::optional<sym::Expr>(point.at(id).low) : std::nullopt;
    });
  }
  return value.has_rank ? shape.constants() : std::nullopt;
}

}  // namespace dimwise::analysis
