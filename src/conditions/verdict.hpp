// The diagnostics of an analysis: what is wrong in the user's terms, where, and what would work.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "conditions/question.hpp"
#include "conditions/study.hpp"
#include "dimwise/model/cost.hpp"
#include "dimwise/model/policy.hpp"
#include "dimwise/model/results.hpp"

namespace dimwise::analysis {

struct Verdict {
  std::vector<Diagnostic> diagnostics;
  bool ok = true;
  /// Why the conditions may not be all. Empty if they are.
  std::optional<UnknownCause> incomplete;
  // Where the given sizes break a condition or a caution: what would run, and the study that
  // states the rule.
  std::optional<Nearest> nearest;
  Nearest suggestion;
  std::shared_ptr<const Study> stated_by;
  std::optional<MemoryFit> memory_fit;
  std::vector<PolicyViolation> policy_violations;
};

/// For sizes that run: what the model was made for instead, or empty if they are everyday ones.
std::string accident_text(const Question& question);

/// `general` gives the study without the given sizes, and is called only if there are any.
Verdict judge(const Study& study, bool strict,
              const std::function<std::shared_ptr<const Study>()>& general);

}  // namespace dimwise::analysis
