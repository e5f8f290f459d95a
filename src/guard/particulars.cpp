// The plans that a guard makes when a request first calls for them.
#include <algorithm>
#include <utility>

#include "conditions/flags.hpp"
#include "conditions/question.hpp"
#include "guard/plan.hpp"

namespace dimwise::analysis {
namespace {

constexpr std::size_t most_plans = 32;

template <class Make>
std::shared_ptr<const GuardPlan> cached(GuardPlan::Particulars& cache,
                                        std::span<const std::int64_t> key, const Make& make) {
  const std::scoped_lock lock(cache.mutex);
  for (const auto& [known_key, known] : cache.plans) {
    if (std::ranges::equal(known_key, key)) return known;
  }
  std::shared_ptr<GuardPlan> plan;
  try {
    plan = make();
  } catch (const Error& error) {
    // The request contradicts an assumption, or is beyond what an analysis takes.
    plan = std::make_shared<GuardPlan>();
    plan->refusal = error.what();
  }
  if (cache.plans.size() == most_plans) cache.plans.clear();
  cache.plans.emplace_back(std::vector(key.begin(), key.end()), plan);
  return plan;
}

}  // namespace

std::shared_ptr<const GuardPlan> GuardPlan::pinned(std::span<const std::int64_t> values) const {
  return cached(pinned_plans, values, [&] {
    Ranges ranges;
    for (std::size_t i = 0; i < values.size(); ++i) {
      const sym::SymbolId id = study->inference().input_symbols[i].id;
      if (values[i] != unbound) ranges[id] = sym::Interval::exactly(values[i]);
    }
    auto plan = plan_guard(redo_at(*study, ranges), refuses_cautions);
    plan->flag_text = flag_text;
    plan->adviser = adviser;
    return plan;
  });
}

std::shared_ptr<const GuardPlan> GuardPlan::variant(std::span<const std::int64_t> key) const {
  return cached(variants, key, [&] {
    infer::Options options = study->options();
    std::string text;
    for (std::size_t flag = 0; flag < flags.size(); ++flag) {
      if (key[flag] == unbound) continue;
      const auto choice = static_cast<std::size_t>(key[flag]);
      assume_flag(*study, flag, choice, options);
      text += (text.empty() ? " with " : " and ") + analysis::flag_text(*study, flag, choice);
    }
    for (std::size_t i = flags.size(); i < key.size(); i += 2) {
      options.input_shapes.push_back(
          {tensors[key[i]].name, Dims(static_cast<std::size_t>(key[i + 1]), 1)});
    }
    auto plan = plan_guard(study->redo(std::move(options)), refuses_cautions);
    plan->flag_text = std::move(text);
    return plan;
  });
}

}  // namespace dimwise::analysis
