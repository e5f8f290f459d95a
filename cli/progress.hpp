// The weight scan's progress, on one line of standard error.
#pragma once

#include "dimwise/model/policy.hpp"

namespace dimwise::cli {

/// For a terminal only. The line is gone once the scan ends.
class ProgressLine {
 public:
  void show(const ScanProgress& progress);
  /// For a scan that an error cut short.
  void erase();

 private:
  static constexpr int not_shown = -1;

  int percent_ = not_shown;
};

}  // namespace dimwise::cli
