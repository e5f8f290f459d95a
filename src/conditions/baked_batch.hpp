// Constants that were made for a fixed batch, and hold a part for each sample.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "infer/rules/mapped_axes.hpp"

namespace dimwise::analysis {

class BakedBatch {
 public:
  BakedBatch(const infer::InferredNode& reader, const std::vector<const infer::Kinship*>& kinships,
             std::int64_t batch)
      : reader_(reader), kinships_(kinships), batch_(batch) {}

  /// Whether all samples have the same part, where they take so many turns in memory.
  [[nodiscard]] bool is_repeated(graph::ValueId id, sym::Expr rounds, int depth = 0) const;
  /// Whether sample i has the indices of sample 0, but for the first of each `columns`. That one
  /// is below `stride` in sample 0, and `i * stride` higher in sample i.
  [[nodiscard]] bool numbers_samples(graph::ValueId id, std::int64_t columns,
                                     std::int64_t stride) const;

 private:
  const infer::InferredNode& reader_;
  const std::vector<const infer::Kinship*>& kinships_;
  std::int64_t batch_;
};

}  // namespace dimwise::analysis
