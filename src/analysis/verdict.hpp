// The diagnostics of an analysis: what is wrong in the user's terms, where, and what would work.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "analysis/study.hpp"
#include "dimwise/model/results.hpp"

namespace dimwise::analysis {

struct Verdict {
  std::vector<Diagnostic> diagnostics;
  bool ok = true;
  /// Where the given sizes break a condition or a caution.
  std::optional<Nearest> nearest;
  /// Where they break a condition: the study that states it.
  std::shared_ptr<const Study> refused_by;
};

/// `general` gives the study without the given sizes, and is called only if they are at fault.
Verdict judge(const Study& study, bool strict,
              const std::function<std::shared_ptr<const Study>()>& general);

}  // namespace dimwise::analysis
