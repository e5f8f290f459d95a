// Checking a model's inputs before a run, and its outputs after it.
//
//     const dimwise::Guard guard(dimwise::analyze("model.onnx"));
//     dimwise::Bindings sizes;
//     if (auto error = guard.check_inputs(inputs, sizes)) throw *error;
//     auto shape = guard.output_shape("logits", sizes);
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "dimwise/core/dtype.hpp"
#include "dimwise/core/error.hpp"
#include "dimwise/core/small_vector.hpp"
#include "dimwise/model/results.hpp"

namespace dimwise {

class Analysis;

namespace analysis {
struct GuardPlan;
class GuardCheck;
}  // namespace analysis

/// A tensor to check. It owns nothing.
struct TensorRef {
  std::string_view name;
  DType dtype = DType::unknown;
  std::span<const std::int64_t> shape;
  /// How many elements the data holds, if that is to be checked.
  std::optional<std::size_t> length = {};
  /// The elements, contiguous and in host memory. Without them, an input's indices are not checked,
  /// and a flag chooses no case.
  const void* data = nullptr;
};

/// A fixed size, a named one with or without a maximum, or with `{}`, any size.
struct AxisSpec {
  AxisSpec() = default;
  template <std::integral Integer>
  AxisSpec(Integer fixed) : size(static_cast<std::int64_t>(fixed)) {}
  AxisSpec(const char* label, std::optional<std::int64_t> most = {}) : name(label), max(most) {}
  AxisSpec(std::string label, std::optional<std::int64_t> most = {})
      : name(std::move(label)), max(most) {}

  std::optional<std::int64_t> size;
  std::string name;
  /// It holds for every axis of this name.
  std::optional<std::int64_t> max;
};

struct TensorSpec {
  std::string name;
  DType dtype = DType::unknown;  ///< `unknown` takes any
  std::vector<AxisSpec> axes = {};
  bool is_optional = false;
};

enum class TensorRole : std::uint8_t { input, output };

enum class GuardCode : std::uint8_t {
  missing_tensor,
  unexpected_tensor,
  repeated_tensor,
  wrong_rank,
  wrong_dtype,
  wrong_size,  ///< not the fixed size, or for an output, not the size derived from the inputs
  negative_size,
  above_maximum,
  size_conflict,  ///< two axes of one name differ
  broken_condition,
  wrong_length,
  count_overflow,
  not_finite,
  element_out_of_range,  ///< an index outside its table, or a divisor of 0
  caution_broken,
};

/// Parts that do not apply to the code are empty.
struct Violation {
  GuardCode code = GuardCode::missing_tensor;
  /// For a broken condition, the tensor and the axis that gave the first size it mentions.
  std::string tensor = {};
  TensorRole role = TensorRole::input;
  std::optional<int> axis = {};
  /// A rank, a size, a maximum, a count of elements, or the number of a DType.
  std::optional<std::int64_t> expected = {};
  std::optional<std::int64_t> actual = {};
  /// In a conflict, the tensor that gave the expected size.
  std::string other_tensor = {};
  std::string condition = {};
  /// The row-major position of the first element that is not finite, or is out of range.
  std::optional<std::int64_t> element = {};
};

/// `code()` is the GuardCode's name with hyphens, such as "wrong-rank".
class GuardError : public Error {
 public:
  GuardError(Violation violation, const std::string& message, std::function<Nearest()> search = {});

  [[nodiscard]] const Violation& violation() const noexcept { return details_->violation; }
  /// For sizes that a model's conditions refuse: the closest everyday ones, searched for on each
  /// call. Otherwise empty.
  [[nodiscard]] Nearest nearest() const {
    return details_->search ? details_->search() : Nearest{};
  }

 private:
  struct Details {
    Violation violation;
    std::function<Nearest()> search;
  };

  std::shared_ptr<const Details> details_;
};

/// The sizes of one run. Each thread needs its own, and may use it again for the next run.
class Bindings {
 private:
  friend class analysis::GuardCheck;

  struct Source {
    std::uint32_t tensor = 0;
    std::uint32_t axis = 0;
  };
  static constexpr std::size_t inline_count = 16;

  SmallVector<std::int64_t, inline_count> sizes_;
  SmallVector<Source, inline_count> sources_;
  SmallVector<std::int64_t, inline_count> results_;
  SmallVector<std::uint64_t, 4> seen_;
  /// Set once the inputs have passed.
  const analysis::GuardPlan* checked_by_ = nullptr;
  /// For flags and sizes that had to be analysed on their own.
  std::shared_ptr<const analysis::GuardPlan> particular_;
};

struct GuardOptions {
  /// Refuse inputs that give two sizes to axes of one name ("size-conflict"). Without this, such
  /// axes need only meet the model's conditions, and their sizes are named by input and axis.
  bool enforce_names = true;
  /// Also refuse sizes that break a caution ("caution-broken").
  bool refuse_cautions = false;
};

/// Immutable, cheap to copy, and safe to share between threads.
///
/// A check that passes allocates nothing, with two exceptions: a Bindings grows once for a model
/// with more than 16 sizes, and each value of a flag, and sizes outside the analysis' assumptions,
/// such as a batch of 0, are analysed when they first occur.
class Guard {
 public:
  /// Whether a run returns every output, or only those that were asked for.
  enum class Outputs : std::uint8_t { all, some };

  /// Enforces the conditions, the limits on elements, and the ranges and assumptions that the
  /// analysis was given. Throws an Error ("cannot-run") if the model fails at every size.
  explicit Guard(const Analysis& analysis, const GuardOptions& options = {});
  /// `conditions` are formulas over the names of the inputs' axes, such as "height % 8 == 0".
  /// Throws an Error for descriptors that make no sense.
  Guard(const std::vector<TensorSpec>& inputs, const std::vector<TensorSpec>& outputs,
        const std::vector<std::string>& conditions = {});

  /// The first fault, if any. Tensors may come in any order, but the model's own is quickest.
  [[nodiscard]] std::optional<GuardError> check_inputs(std::span<const TensorRef> inputs,
                                                       Bindings& bindings) const;

  /// Whether `check_inputs` reads this input's `data`.
  [[nodiscard]] bool reads_data(std::string_view input) const;

  /// The first NaN or infinity in the floating-point and complex tensors, or a shape that does not
  /// fit a `length`. Throws an Error ("missing-data") if one has elements but no `data`.
  [[nodiscard]] static std::optional<GuardError> check_finite(std::span<const TensorRef> tensors,
                                                              TensorRole role = TensorRole::input);

  // These need bindings from a `check_inputs` of this guard that passed, and a name that the model
  // has. Otherwise they throw an Error.

  [[nodiscard]] std::optional<GuardError> check_outputs(std::span<const TensorRef> outputs,
                                                        Bindings& bindings,
                                                        Outputs expected = Outputs::all) const;
  /// Empty if the sizes so far do not determine it.
  [[nodiscard]] std::optional<Dims> output_shape(std::string_view name,
                                                 const Bindings& bindings) const;
  /// Empty if no tensor has given this size.
  [[nodiscard]] std::optional<std::int64_t> size(std::string_view name,
                                                 const Bindings& bindings) const;

 private:
  std::shared_ptr<const analysis::GuardPlan> plan_;
};

}  // namespace dimwise
