// What a guard checks, laid out for speed.
#pragma once

#include <cstdint>
#include <limits>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "dimwise/model/guard.hpp"
#include "dimwise/shape_program.hpp"
#include "graph/name_hash.hpp"

namespace dimwise::analysis {

class Adviser;
class Study;

struct GuardPlan {
  /// In `Bindings`, a size that no tensor has given yet.
  static constexpr std::int64_t unbound = -1;

  struct Axis {
    enum class Kind : std::uint8_t { fixed, named, derived, any };

    Kind kind = Kind::any;
    std::uint32_t index = 0;  ///< in `sizes` or `derived`
    std::int64_t size = 0;
  };

  struct Tensor {
    std::string name;
    DType dtype = DType::unknown;
    bool has_rank = true;
    bool is_optional = false;
    std::vector<Axis> axes = {};
    /// The shape it has when a run leaves it out.
    std::optional<Dims> default_shape = {};
    bool is_read = false;
  };

  struct Size {
    std::string name;
    std::int64_t min = 0;
    std::int64_t max = std::numeric_limits<std::int64_t>::max();
    /// Otherwise a smaller size is refused.
    bool min_is_assumed = false;
    std::string max_reason = {};
    /// Then its axes are fixed ones, and no tensor gives it.
    std::optional<std::int64_t> fixed = {};
  };

  struct Formula {
    std::string text;
    std::vector<std::uint32_t> sizes;  ///< those it mentions
    ShapeProgram program;
    std::string reason = {};
    bool is_caution = false;

    /// Empty while one of its sizes is `unbound`, and where it is undefined.
    [[nodiscard]] std::optional<std::int64_t> at(std::span<const std::int64_t> values) const;
  };

  /// As `infer::ElementDemand`.
  struct Limit {
    std::uint32_t tensor = 0;
    int axis = -1;
    bool is_divisor = false;
    std::optional<Formula> when = {}, least = {}, most = {}, first = {}, count = {};
    std::string reason = {};
  };

  /// The elements that an input was assumed to hold, in one of the two lists.
  struct Contents {
    std::uint32_t tensor = 0;
    std::vector<Formula> integers = {};
    std::vector<double> reals = {};  ///< of a float32 or a float64 input
  };

  /// Plans for particular flags, and for sizes outside the assumptions.
  struct Particulars {
    std::mutex mutex;
    std::vector<std::pair<std::vector<std::int64_t>, std::shared_ptr<const GuardPlan>>> plans;
  };

  /// Inputs, then outputs.
  std::vector<Tensor> tensors;
  std::uint32_t input_count = 0;
  graph::NameMap<std::string_view, std::uint32_t> input_index;
  graph::NameMap<std::string_view, std::uint32_t> output_index;
  /// The inputs' sizes, then those that only outputs give.
  std::vector<Size> sizes;
  std::uint32_t input_size_count = 0;
  /// What `Bindings` start from: `unbound`, but for a size that the options fix.
  SmallVector<std::int64_t, 16> initial_sizes;
  std::vector<Formula> derived;

  /// Where one of these fails, the other formulas may be inexact.
  std::vector<Formula> exactness;
  std::vector<Formula> conditions;
  /// The results of `exactness` and `conditions` together, for the run that passes them all.
  ShapeProgram all_claims;
  std::vector<Contents> contents;
  std::vector<Limit> limits;
  /// The tensor of each of the study's flags.
  std::vector<std::uint32_t> flags;
  /// What this plan takes for granted of the flags: " with sr == 16000".
  std::string flag_text;
  bool refuses_cautions = false;

  /// If the model fails at the pinned sizes: how.
  std::optional<std::string> refusal;
  std::shared_ptr<const Study> study;
  std::shared_ptr<const Adviser> adviser;
  mutable Particulars pinned_plans;
  mutable Particulars variants;

  /// The plan for the same model with each size that is not `unbound` fixed.
  [[nodiscard]] std::shared_ptr<const GuardPlan> pinned(std::span<const std::int64_t> values) const;
  /// The plan for the same model with a choice for each flag, or `unbound`. After those come pairs
  /// of a scalar input and the rank that it is fed at.
  [[nodiscard]] std::shared_ptr<const GuardPlan> variant(std::span<const std::int64_t> key) const;
};

std::shared_ptr<GuardPlan> plan_guard(std::shared_ptr<const Study> study, bool refuses_cautions);
std::shared_ptr<const GuardPlan> plan_guard(const std::vector<TensorSpec>& inputs,
                                            const std::vector<TensorSpec>& outputs,
                                            const std::vector<std::string>& conditions);

}  // namespace dimwise::analysis
