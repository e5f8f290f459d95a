// What a model costs in memory and arithmetic, as plain data.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "dimwise/model/results.hpp"

namespace dimwise {

/// An amount on every run that succeeds.
struct Figure {
  /// A number, a formula over the input sizes, or unknown.
  Dim amount;
  /// A run may need less than `amount`.
  bool is_upper_bound = false;
  /// A number that no sizes within the ranges and conditions exceed, if there is one.
  std::optional<std::int64_t> at_most;
  /// Why `amount` is unknown.
  std::optional<UnknownCause> unknown;
};

/// The bytes held while one node runs.
struct PeakCandidate {
  Dim bytes;
  NodeRef node;  ///< empty for the start, when only the inputs are held
};

struct Cost {
  /// Initializers, the outputs of Constant nodes and the tables of classical models, in bodies and
  /// functions too.
  Figure weight_bytes;
  /// The elements of those weights.
  Figure parameters;
  /// Multiply-accumulates in matrix products, convolutions, recurrent layers and attention.
  Figure macs;
  /// The most held at once by tensors other than weights, if nodes run in file order and nothing is
  /// shared or done in place.
  Figure peak_bytes;
  /// `peak_bytes` is the greatest of these. The first is the greatest at large sizes.
  std::vector<PeakCandidate> peaks;
  /// An estimate of the most that one node needs within itself: a convolution's unfolded input,
  /// attention scores, or the tensors inside a function.
  Figure scratch_bytes;
  /// An estimate of the weights that a runtime copies into a layout of its own.
  Figure copied_bytes;
  /// Weights, peak, scratch and copies together: what a runtime of one's own would need.
  Figure total_bytes;
  /// The peak rise in resident memory of a default CPU session of ONNX Runtime that serves these
  /// sizes again and again. It errs high, and has no formula: an open size leaves it unknown.
  Figure session_bytes;
  /// The same with `enable_mem_pattern` off.
  Figure session_bytes_without_pattern;
  /// The same if requests have any sizes up to these. For ranges, that is `session_bytes` itself.
  Figure session_bytes_with_changing_sizes;
};

/// How a model compares with `AnalysisOptions::max_memory`.
struct MemoryFit {
  std::int64_t limit = 0;
  /// Every size within the ranges and conditions provably fits.
  bool always = false;
  /// For the one input size that was left free: the largest that provably fits, and that breaks no
  /// condition and no caution. Empty if there is none.
  Sizes largest;
};

}  // namespace dimwise
