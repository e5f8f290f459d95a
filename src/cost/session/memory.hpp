// The resident memory that a default session of ONNX Runtime's CPU provider adds to its process.
#pragma once

#include <functional>

#include "cost/session/plan.hpp"
#include "cost/usage.hpp"

namespace dimwise::session {

enum class Traffic : std::uint8_t {
  repeated,         ///< one set of sizes, again and again
  without_pattern,  ///< the same, with the memory pattern turned off
  changing,         ///< any sizes up to those
  changing_without_pattern,
};

/// Each thread past the first adds its stack, and its buffers for packing matrices.
inline constexpr std::int64_t bytes_per_thread = std::int64_t{256} << 10;

class Memory {
 public:
  /// Needs a session of a study that does not fail, with its conditions among the facts. `stored`
  /// are its weights.
  Memory(const analysis::Study& study, const analysis::Weights& stored);

  /// Why `bytes` leaves something out, beyond the causes of the study's Usage.
  [[nodiscard]] const std::optional<UnknownCause>& unknown() const { return unknown_; }
  [[nodiscard]] const Amounts& amounts() const { return amounts_; }
  /// What the session holds before its first run.
  [[nodiscard]] std::int64_t loaded_bytes() const { return loaded_; }

  /// The peak, given a number for each factor of an amount. It may stop at any figure above
  /// `enough`.
  [[nodiscard]] std::int64_t bytes(const std::function<std::int64_t(sym::Expr)>& number_of,
                                   Traffic traffic, std::int64_t enough = analysis::too_much) const;

 private:
  Amounts amounts_;
  /// One for each width of vector unit, where that matters.
  std::vector<Plan> plans_;
  std::int64_t loaded_ = 0;
  /// What loading needs for a moment, on top of that.
  std::int64_t passing_ = 0;
  bool has_fixed_inputs_ = true;
  std::optional<UnknownCause> unknown_;
};

}  // namespace dimwise::session
