#include "conditions/element_limits.hpp"

#include <map>
#include <tuple>

namespace dimwise::analysis {

std::vector<infer::ElementDemand> element_limits(const Study& study) {
  using sym::Expr;
  if (study.fails()) return {};
  const sym::FactScope scope;
  learn_all(study.conditions());
  const auto plain = [](auto formula) { return sym::tidy(sym::simplify(formula)); };
  using Key = std::tuple<graph::ValueId, int, std::uint32_t, std::uint32_t, std::uint32_t, bool>;
  std::map<Key, infer::ElementDemand> joined;
  for (infer::ElementDemand next : study.inference().element_demands) {
    infer::InputPart& part = next.part;
    {
      // An empty input has no element that could be wrong.
      const sym::FactScope filled;
      for (const Expr size : study.inference().values[part.input].shape) sym::learn(size >= 1);
      next.when = plain(next.when);
    }
    if (next.when.is_false()) continue;
    for (Expr* bound : {&next.least, &next.most, &part.first, &part.count}) *bound = plain(*bound);
    const Key key{part.input,          part.axis,          part.first.handle(),
                  part.count.handle(), next.when.handle(), next.is_divisor};
    infer::ElementDemand& all = joined.emplace(key, next).first->second;
    if (next.least.known())
      all.least = all.least.known() ? sym::max(all.least, next.least) : next.least;
    if (!next.most.known() || sym::proves(all.most <= next.most)) continue;
    all.most = all.most.known() ? sym::min(all.most, next.most) : next.most;
    all.place = next.place;
  }
  std::vector<infer::ElementDemand> limits;
  limits.reserve(joined.size());
  for (const auto& [key, limit] : joined) limits.push_back(limit);
  return limits;
}

}  // namespace dimwise::analysis
