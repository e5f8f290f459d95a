#include "cost/profile.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include "conditions/question.hpp"

namespace dimwise::analysis {
namespace {

using graph::NodeId;
using graph::none;
using sym::Cond;
using sym::Interval;
using sym::SymbolId;

constexpr std::size_t most_curves = 8;
constexpr std::size_t most_followers = 4;
constexpr std::int64_t most_points = 48;
/// Up to here, a reader of the plot who has only doubles still gets every size right.
constexpr std::int64_t largest_size = std::int64_t{1} << 52;

/// The node of the main graph that is, or contains, this one.
NodeId outermost(const graph::Model& model, NodeId node) {
  while (node != none && model.nodes[node].graph != graph::main_graph) {
    node = model.graphs[model.nodes[node].graph].owner;
  }
  return node;
}

std::vector<Profile::Step> steps_at(const Costing& costing, const Ranges& sizes) {
  const graph::Model& model = costing.study().model();
  const Usage& usage = costing.usage();
  const std::vector<std::int64_t> amounts = usage.amounts.numbers(evaluator_at(sizes));
  std::vector<Profile::Step> by_node(model.nodes.size());
  Profile::Step start;
  std::int64_t held = 0;
  for (const auto [action, subject] : usage.held.events) {
    if (action == Timeline::Action::take) {
      held = capped_sum(held, amounts[subject]);
    } else if (action == Timeline::Action::drop) {
      if (held != too_much) held -= amounts[subject];
    } else if (const NodeId node = outermost(model, subject); node != none) {
      by_node[node].node = node;
      by_node[node].live_bytes = std::max(by_node[node].live_bytes, held);
    } else {
      start.live_bytes = held;
    }
  }
  for (const auto [node, amount] : usage.node_macs) {
    by_node[node].macs = capped_sum(by_node[node].macs, amounts[amount]);
  }
  std::vector<Profile::Step> steps;
  for (const NodeId node : costing.study().graph().nodes) {
    if (by_node[node].node != none) steps.push_back(by_node[node]);
  }
  const auto is_lower = [&](const Profile::Step& one) { return one.live_bytes < start.live_bytes; };
  if (std::ranges::all_of(steps, is_lower)) steps.insert(steps.begin(), start);
  return steps;
}

std::vector<std::int64_t> value_bytes_at(const Study& study, const Ranges& sizes) {
  const std::vector<infer::Value>& values = study.inference().values;
  const sym::FactScope scope;
  learn_all(study.conditions());
  Amounts amounts;
  std::vector<std::pair<graph::ValueId, AmountId>> exact;
  for (graph::ValueId id = 0; id < values.size(); ++id) {
    if (study.model().values[id].graph != graph::main_graph) continue;
    const AmountId amount = amounts.of(values[id], false);
    if (amounts[amount].formula.known() && !amounts[amount].is_upper_bound) {
      exact.emplace_back(id, amount);
    }
  }
  const std::vector<std::int64_t> numbers = amounts.numbers(evaluator_at(sizes));
  std::vector<std::int64_t> bytes(values.size(), too_much);
  for (const auto& [id, amount] : exact) bytes[id] = numbers[amount];
  return bytes;
}

/// Varies one input size, and keeps the others at their everyday values as far as the rules let it.
class Variation {
 public:
  Variation(const Costing& costing, const std::vector<Cond>& rules, const Ranges& everyday,
            SymbolId id, std::vector<SymbolId> followers)
      : costing_(costing),
        everyday_(everyday),
        id_(id),
        followers_(std::move(followers)),
        held_(everyday) {
    held_.erase(id);
    for (const SymbolId follower : followers_) held_.erase(follower);
    for (const Cond rule : rules) rules_.push_back(at_sizes(rule, held_));
    bool is_possible = true;
    const sym::FactScope scope;
    for (const Cond rule : rules_) is_possible = is_possible && sym::learn(rule);
    const sym::SizeSet* const sizes = sym::allowed_sizes(id);
    if (is_possible && sizes != nullptr) allowed_ = *sizes;
  }

  [[nodiscard]] Profile::Curve curve(const std::optional<MemoryFit>& limit) const {
    const Study& study = costing_.study();
    Profile::Curve curve{
        study.symbol(id_).name, everyday_.at(id_).low, costing_.free_sizes_text(held_), {}, {}};
    for (const SymbolId follower : followers_) {
      curve.followers.push_back(study.symbol(follower).name);
    }
    if (allowed_.empty() || curve.everyday_size > largest_size) return curve;
    std::set<std::int64_t> sizes = spread_up_to(last_size(limit));
    sizes.insert(curve.everyday_size);
    if (limit && limit->largest.contains(curve.symbol)) {
      sizes.insert(std::min(limit->largest.at(curve.symbol), largest_size));
    }
    for (const std::int64_t size : sizes) {
      if (auto point = point_at(size, limit.has_value())) curve.points.push_back(std::move(*point));
    }
    return curve;
  }

 private:
  /// The end of a range that the options give, or that is near; or else a few times the everyday.
  [[nodiscard]] std::int64_t last_size(const std::optional<MemoryFit>& limit) const {
    const std::int64_t end = std::min(allowed_.hull().high, largest_size);
    std::int64_t last = std::max<std::int64_t>(4 * std::min(everyday_.at(id_).low, end), 16);
    if (costing_.study().symbol(id_).range.has_high() || end <= 8 * last) return end;
    if (!limit) return last;
    for (std::int64_t reach = last; reach < end; reach *= 2) {
      const auto point = point_at(allowed_.at_or_below(reach).value_or(reach), true);
      if (point && point->total_bytes > limit->limit) return reach;
    }
    return last;
  }

  /// Every allowed size if they are few, or else some at about even steps.
  [[nodiscard]] std::set<std::int64_t> spread_up_to(std::int64_t last) const {
    std::set<std::int64_t> sizes;
    const std::int64_t first = allowed_.hull().low;
    if (first > last) return sizes;
    const std::int64_t unit =
        allowed_.hull().is_point() ? 1 : std::max<std::int64_t>(allowed_.congruence().modulus, 1);
    const std::int64_t step = unit * (((last - first) / unit / most_points) + 1);
    for (std::int64_t wanted = first; wanted < last + step; wanted += step) {
      if (const auto size = allowed_.at_or_below(std::min(wanted, last))) sizes.insert(*size);
    }
    return sizes;
  }

  [[nodiscard]] std::optional<Profile::Point> point_at(std::int64_t size, bool has_limit) const {
    const Ranges varied{{id_, Interval::exactly(size)}};
    std::vector<Cond> rules = rules_;
    for (Cond& rule : rules) rule = at_sizes(rule, varied);
    Ranges following;
    for (const SymbolId follower : followers_) following[follower] = everyday_.at(follower);
    if (!following.empty()) {
      // A mask may broadcast from a length of 1, but that is not how anyone runs the model.
      auto moves = repair(rules, following, Direction::above);
      if (!moves) moves = repair(rules, following, Direction::either);
      for (const auto& [id, to] : moves.value_or(Ranges{})) following[id] = to;
    }
    if (!satisfied(rules, following)) return std::nullopt;
    Ranges sizes = held_;
    sizes.insert(varied.begin(), varied.end());
    sizes.insert(following.begin(), following.end());
    const NumberOf number_of = evaluator_at(sizes);
    const Usage& usage = costing_.usage();
    Profile::Point point{size,
                         usage.held.peak(usage.amounts.numbers(number_of)).bytes,
                         {},
                         sizes_text(costing_.study(), following)};
    if (point.peak_bytes == too_much) return std::nullopt;
    Basis basis;
    if (costing_.study().options().runtime != Runtime::onnx) basis = session::Traffic::repeated;
    if (has_limit && !costing_.unknown_total(basis))
      point.total_bytes = costing_.total(number_of, basis);
    return point;
  }

  const Costing& costing_;
  const Ranges& everyday_;
  SymbolId id_;
  std::vector<SymbolId> followers_;
  Ranges held_;
  /// With the held sizes put in.
  std::vector<Cond> rules_;
  sym::SizeSet allowed_;
};

/// The other input sizes that share a rule with this one.
std::vector<SymbolId> tied_to(SymbolId id, const std::vector<Cond>& rules, const Ranges& sizes) {
  std::set<SymbolId> tied;
  for (const Cond rule : rules) {
    const std::vector<SymbolId> symbols = sym::symbols_in(rule);
    if (std::ranges::binary_search(symbols, id)) tied.insert(symbols.begin(), symbols.end());
  }
  std::erase_if(tied, [&](SymbolId other) { return other == id || !sizes.contains(other); });
  return {tied.begin(), tied.end()};
}

std::int64_t span_of(const Profile::Curve& curve) {
  return curve.points.empty() ? 0 : curve.points.back().size - curve.points.front().size;
}

/// Under `total == past + seq` no size can change alone, and under `total >= past + seq` some
/// cannot go far. Then another size follows, or all that are tied to it do.
Profile::Curve curve_of(const Costing& costing, const std::vector<Cond>& rules,
                        const Ranges& everyday, SymbolId id,
                        const std::optional<MemoryFit>& limit) {
  Profile::Curve best = Variation(costing, rules, everyday, id, {}).curve(limit);
  const std::vector<SymbolId> tied = tied_to(id, rules, everyday);
  if (tied.size() > most_followers) return best;
  // A curve of one size alone is easier to read, so another has to be much longer.
  std::int64_t least_span = (3 * span_of(best)) + 1;
  const auto consider = [&](std::vector<SymbolId> followers) {
    Profile::Curve curve =
        Variation(costing, rules, everyday, id, std::move(followers)).curve(limit);
    if (span_of(curve) < least_span) return;
    least_span = span_of(curve);
    best = std::move(curve);
  };
  for (const SymbolId follower : tied) consider({follower});
  if (best.points.size() < 2 && tied.size() > 1) consider(tied);
  return best;
}

std::vector<SymbolId> varying_sizes(const Study& study) {
  const sym::FactScope scope;
  learn_all(study.conditions());
  std::vector<SymbolId> varying;
  for (const infer::InputSymbol& input : study.inference().input_symbols) {
    const sym::SizeSet* const sizes = sym::allowed_sizes(input.id);
    if (sizes != nullptr && !sizes->empty() && !sizes->hull().is_point()) {
      varying.push_back(input.id);
    }
  }
  return varying;
}

}  // namespace

std::optional<Profile> profile_of(const Costing& costing, const std::optional<MemoryFit>& limit) {
  const Study& study = costing.study();
  if (study.fails()) return std::nullopt;
  const Study::Session session(study);
  const std::optional<Ranges> everyday = costing.everyday_sizes();
  if (!everyday) return std::nullopt;

  Profile profile;
  profile.sizes = costing.free_sizes_text(*everyday);
  profile.cost = costing.cost_at(*everyday);
  profile.steps = steps_at(costing, *everyday);
  profile.live_is_upper_bound = costing.usage().held.is_upper_bound;
  profile.value_bytes = value_bytes_at(study, *everyday);
  if (costing.usage().held.unknown) return profile;
  std::vector<Cond> rules = costing.everyday_rules();
  if (!satisfied(rules, *everyday)) rules = costing.rules();
  std::size_t tried = 0;
  for (const SymbolId id : varying_sizes(study)) {
    Profile::Curve curve;
    if (++tried <= most_curves) curve = curve_of(costing, rules, *everyday, id, limit);
    if (curve.points.size() > 1) {
      profile.curves.push_back(std::move(curve));
    } else {
      profile.without_curve.push_back(study.symbol(id).name);
    }
  }
  return profile;
}

}  // namespace dimwise::analysis
