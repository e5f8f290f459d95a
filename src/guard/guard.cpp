// The checks of a guard.
#include "dimwise/model/guard.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <utility>

#include "conditions/question.hpp"
#include "dimwise/core/compiler.hpp"
#include "guard/adviser.hpp"
#include "guard/contents.hpp"
#include "guard/limits.hpp"
#include "guard/plan.hpp"
#include "infer/wording.hpp"

namespace dimwise {
namespace analysis {
namespace {

using Axis = GuardPlan::Axis;
using Fault = std::optional<GuardError>;
using Shape = std::span<const std::int64_t>;

constexpr std::int64_t unbound = GuardPlan::unbound;
constexpr std::uint32_t word_bits = 64;

std::string shape_text(Shape shape) { return fmt::format("[{}]", fmt::join(shape, ", ")); }

std::string_view role_name(TensorRole role) {
  return role == TensorRole::input ? "input" : "output";
}

bool has_sizes(const GuardPlan::Formula& formula, Shape sizes) {
  return std::ranges::none_of(formula.sizes, [&](std::uint32_t i) { return sizes[i] == unbound; });
}

}  // namespace

class GuardCheck {
 public:
  GuardCheck(const GuardPlan& plan, Bindings& bindings) : plan_(&plan), bindings_(bindings) {}

  Fault inputs(std::span<const TensorRef> given) {
    const GuardPlan* const owner = plan_;
    bindings_.checked_by_ = nullptr;
    bindings_.particular_.reset();
    reset_sizes(0);
    Fault fault = match_by_name(given, TensorRole::input, true);
    if (!fault && (has_ranked_scalar_ || !plan_->flags.empty())) fault = choose_variant(given);
    if (!fault && !(meets_limits() && meets_claims())) fault = judge_sizes();
    if (!fault && !plan_->contents.empty()) fault = check_contents(*plan_, given, bindings_.sizes_);
    if (!fault && !plan_->limits.empty()) fault = check_limits(*plan_, given, bindings_.sizes_);
    if (!fault) bindings_.checked_by_ = owner;
    return fault;
  }

  Fault outputs(std::span<const TensorRef> given, bool needs_all) {
    // What an earlier run's outputs gave does not bind this one's.
    for (std::size_t i = 0; i < plan_->sizes.size(); ++i) {
      const bool is_from_output = bindings_.sources_[i].tensor >= plan_->input_count;
      if (is_from_output) bindings_.sizes_[i] = plan_->initial_sizes[i];
    }
    if (Fault fault = match_by_name(given, TensorRole::output, needs_all)) return fault;
    for (std::uint32_t i = 0; i < plan_->sizes.size(); ++i) {
      if (bindings_.sizes_[i] > plan_->sizes[i].max) return above_maximum(i);
    }
    if (plan_->derived.empty()) return std::nullopt;
    for (const TensorRef& tensor : given) {
      if (Fault fault = match_derived(plan_->output_index.at(tensor.name), tensor)) return fault;
    }
    return std::nullopt;
  }

  /// The plan under which the inputs passed.
  static const GuardPlan& plan_of(const GuardPlan& owner, const Bindings& bindings) {
    if (bindings.checked_by_ != &owner) {
      throw Error("unchecked-inputs", "these bindings are not from inputs that this guard passed");
    }
    return bindings.particular_ ? *bindings.particular_ : owner;
  }

  static Shape sizes_of(const Bindings& bindings) { return bindings.sizes_; }

 private:
  void reset_sizes(std::size_t first) {
    const auto& initial = plan_->initial_sizes;
    if (first == 0) bindings_.sources_.clear();
    bindings_.sizes_.resize(initial.size());
    bindings_.sources_.resize(initial.size());
    std::copy(initial.begin() + first, initial.end(), bindings_.sizes_.begin() + first);
  }

  Fault match_by_name(std::span<const TensorRef> given, TensorRole role, bool needs_all) {
    const bool is_input = role == TensorRole::input;
    const auto& index = is_input ? plan_->input_index : plan_->output_index;
    auto& seen = bindings_.seen_;
    seen.clear();
    seen.resize(plan_->tensors.size() / word_bits + 1);
    const auto mark = [&seen](std::uint32_t i) {
      const std::uint64_t bit = std::uint64_t{1} << (i % word_bits);
      return (std::exchange(seen[i / word_bits], seen[i / word_bits] | bit) & bit) == 0;
    };
    const std::uint32_t first = is_input ? 0 : plan_->input_count;
    const std::size_t end = is_input ? plan_->input_count : plan_->tensors.size();
    // Most callers keep the model's order.
    std::uint32_t next = first;
    for (const TensorRef& tensor : given) {
      if (next == end || plan_->tensors[next].name != tensor.name) {
        const auto found = index.find(tensor.name);
        if (found == index.end()) return unexpected(tensor.name, role);
        next = found->second;
      }
      if (!mark(next)) return fault(GuardCode::repeated_tensor, next, "is given twice");
      if (Fault fault = match(next++, tensor)) return fault;
    }
    for (std::uint32_t i = first; needs_all && i < end; ++i) {
      const GuardPlan::Tensor& tensor = plan_->tensors[i];
      if (!mark(i)) continue;
      if (!tensor.is_optional) return fault(GuardCode::missing_tensor, i, "is missing");
      if (!tensor.default_shape) continue;
      if (Fault fault = match(i, {"", tensor.dtype, *tensor.default_shape})) return fault;
    }
    return std::nullopt;
  }

  /// Binds the sizes that the tensor is the first to give.
  Fault match(std::uint32_t index, const TensorRef& given) {
    const GuardPlan::Tensor& tensor = plan_->tensors[index];
    if (tensor.dtype != DType::unknown && given.dtype != tensor.dtype) {
      return fault(
          GuardCode::wrong_dtype, index,
          fmt::format("is {}, but must be {}", dtype_name(given.dtype), dtype_name(tensor.dtype)),
          static_cast<int>(tensor.dtype), static_cast<int>(given.dtype));
    }
    bool has_rank = tensor.has_rank;
    if (has_rank && given.shape.size() != tensor.axes.size()) {
      // ONNX Runtime takes [1] for a scalar.
      has_rank = !plan_->study || index >= plan_->input_count || !tensor.axes.empty() ||
                 std::ranges::count(given.shape, 1) != std::ssize(given.shape);
      has_ranked_scalar_ = true;
    }
    if (has_rank && given.shape.size() != tensor.axes.size()) {
      return fault(
          GuardCode::wrong_rank, index,
          fmt::format("is {}, but must have rank {}", shape_text(given.shape), tensor.axes.size()),
          std::ssize(tensor.axes), std::ssize(given.shape));
    }
    std::int64_t* const sizes = bindings_.sizes_.data();
    std::int64_t count = 1;
    bool overflows = false;
    for (std::uint32_t i = 0; i < given.shape.size(); ++i) {
      const Axis axis = has_rank ? tensor.axes[i] : Axis{};
      const std::int64_t size = given.shape[i];
      const bool is_named = axis.kind == Axis::Kind::named;
      if (is_named && sizes[axis.index] == unbound) {
        sizes[axis.index] = size;
        bindings_.sources_[axis.index] = {index, i};
      }
      const bool differs = is_named ? size != sizes[axis.index]
                                    : axis.kind == Axis::Kind::fixed && size != axis.size;
      if (differs || size < 0) return wrong_axis({index, i}, axis, size);
      overflows |= detail::mul_overflows(count, size, count);
    }
    if (overflows && std::ranges::count(given.shape, 0) == 0) {
      return fault(GuardCode::count_overflow, index,
                   fmt::format("is {}, whose element count overflows", shape_text(given.shape)));
    }
    if (!given.length || std::cmp_equal(*given.length, count)) return std::nullopt;
    return fault(GuardCode::wrong_length, index,
                 fmt::format("is {}, which is {} elements, but its data holds {}",
                             shape_text(given.shape), count, *given.length),
                 count, static_cast<std::int64_t>(*given.length));
  }

  [[nodiscard]] GuardError wrong_axis(Bindings::Source at, Axis axis, std::int64_t size) const {
    if (size < 0) return axis_fault(GuardCode::negative_size, at, {}, size, "which is negative");
    if (axis.kind == Axis::Kind::fixed) {
      return axis_fault(GuardCode::wrong_size, at, axis.size, size,
                        fmt::format("but must have {}", axis.size));
    }
    const std::int64_t bound = bindings_.sizes_[axis.index];
    const Bindings::Source source = bindings_.sources_[axis.index];
    return axis_fault(GuardCode::size_conflict, at, bound, size,
                      fmt::format("but {} = {} from axis {} of {}", plan_->sizes[axis.index].name,
                                  bound, source.axis, title(source.tensor)),
                      plan_->tensors[source.tensor].name);
  }

  [[nodiscard]] Fault match_derived(std::uint32_t index, const TensorRef& given) const {
    const std::vector<Axis>& axes = plan_->tensors[index].axes;
    for (std::uint32_t i = 0; i < axes.size(); ++i) {
      if (axes[i].kind != Axis::Kind::derived) continue;
      const GuardPlan::Formula& formula = plan_->derived[axes[i].index];
      const auto expected = formula.at(bindings_.sizes_);
      if (!expected || *expected == given.shape[i]) continue;
      return axis_fault(GuardCode::wrong_size, {index, i}, expected, given.shape[i],
                        fmt::format("but must have {} = {}", formula.text, *expected));
    }
    return std::nullopt;
  }

  [[nodiscard]] bool meets_limits() const {
    const std::int64_t* const sizes = bindings_.sizes_.data();
    for (std::uint32_t i = 0; i < plan_->input_size_count; ++i) {
      if (sizes[i] < plan_->sizes[i].min || sizes[i] > plan_->sizes[i].max) return false;
    }
    return true;
  }

  bool meets_claims() {
    const std::size_t count = plan_->exactness.size() + plan_->conditions.size();
    if (count == 0) return true;
    auto& results = bindings_.results_;
    if (results.size() != count) results.resize(count);
    if (!plan_->all_claims.evaluate_at(bindings_.sizes_, std::span(results.data(), count))) {
      return false;
    }
    return std::ranges::count(results, 0) == 0;
  }

  Fault judge_sizes() {
    if (const auto pins = sizes_to_pin(); !pins.empty()) return judge_pinned(pins);
    for (std::uint32_t i = 0; i < plan_->input_size_count; ++i) {
      const GuardPlan::Size& limits = plan_->sizes[i];
      const std::int64_t size = bindings_.sizes_[i];
      if (size > limits.max) return above_maximum(i);
      if (size != unbound && size < limits.min) {
        return broken({fmt::format("{} >= {}", limits.name, limits.min), {i}, {}});
      }
    }
    for (const GuardPlan::Formula& condition : plan_->conditions) {
      if (!has_sizes(condition, bindings_.sizes_)) continue;
      if (condition.at(bindings_.sizes_).value_or(0) == 0) return broken(condition);
    }
    return std::nullopt;
  }

  /// The sizes that lie outside what the analysis assumed, or nothing if none does.
  [[nodiscard]] SmallVector<std::int64_t, Bindings::inline_count> sizes_to_pin() const {
    const Shape sizes = Shape(bindings_.sizes_).first(plan_->input_size_count);
    SmallVector<std::int64_t, Bindings::inline_count> pins(sizes.size(), unbound);
    for (std::size_t i = 0; i < sizes.size(); ++i) {
      if (plan_->sizes[i].min_is_assumed && sizes[i] < plan_->sizes[i].min) pins[i] = sizes[i];
    }
    for (const GuardPlan::Formula& bound : plan_->exactness) {
      if (bound.at(bindings_.sizes_).value_or(0) != 0) continue;
      for (const std::uint32_t i : bound.sizes) {
        const sym::Symbol& symbol =
            plan_->study->symbol(plan_->study->inference().input_symbols[i].id);
        if (!symbol.range.is_point() && symbol.range.contains(sizes[i])) pins[i] = sizes[i];
      }
    }
    if (std::ranges::count(pins, unbound) == std::ssize(pins)) pins.clear();
    return pins;
  }

  Fault judge_pinned(Shape pins) {
    std::shared_ptr<const GuardPlan> particular = plan_->pinned(pins);
    if (particular->refusal) {
      GuardPlan::Formula cause{"", {}, {}, *particular->refusal};
      for (std::uint32_t i = 0; i < pins.size(); ++i) {
        if (pins[i] != unbound) cause.sizes.push_back(i);
      }
      return broken(cause);
    }
    go_on_with(std::move(particular));
    return judge_sizes();
  }

  Fault choose_variant(std::span<const TensorRef> given) {
    const Dims key = variant_for(*plan_, given, has_ranked_scalar_);
    if (key.empty()) return std::nullopt;
    std::shared_ptr<const GuardPlan> variant = plan_->variant(key);
    if (variant->refusal) {
      return GuardError({GuardCode::broken_condition},
                        fmt::format("no size runs{} ({})", variant->flag_text, *variant->refusal));
    }
    go_on_with(std::move(variant));
    return std::nullopt;
  }

  void go_on_with(std::shared_ptr<const GuardPlan> particular) {
    plan_ = particular.get();
    bindings_.particular_ = std::move(particular);
    reset_sizes(plan_->input_size_count);
  }

  [[nodiscard]] std::function<Nearest()> search_for_nearest() const {
    if (!plan_->adviser) return {};
    Sizes sizes;
    for (std::uint32_t i = 0; i < plan_->input_size_count; ++i) {
      if (bindings_.sizes_[i] != unbound) sizes[plan_->sizes[i].name] = bindings_.sizes_[i];
    }
    return [adviser = plan_->adviser, sizes = std::move(sizes)] { return adviser->nearest(sizes); };
  }

  [[nodiscard]] TensorRole role_of(std::uint32_t tensor) const {
    return tensor < plan_->input_count ? TensorRole::input : TensorRole::output;
  }

  [[nodiscard]] std::string title(std::uint32_t tensor) const {
    return fmt::format("{} '{}'", role_name(role_of(tensor)), plan_->tensors[tensor].name);
  }

  [[nodiscard]] GuardError fault(GuardCode code, std::uint32_t tensor, std::string_view what,
                                 std::optional<std::int64_t> expected = {},
                                 std::optional<std::int64_t> actual = {}) const {
    return {{code, plan_->tensors[tensor].name, role_of(tensor), {}, expected, actual},
            fmt::format("{} {}", title(tensor), what)};
  }

  [[nodiscard]] Violation violation_at(GuardCode code, Bindings::Source at) const {
    return {code, plan_->tensors[at.tensor].name, role_of(at.tensor), static_cast<int>(at.axis)};
  }

  [[nodiscard]] GuardError axis_fault(GuardCode code, Bindings::Source at,
                                      std::optional<std::int64_t> expected, std::int64_t actual,
                                      std::string_view what, const std::string& other = {}) const {
    Violation violation = violation_at(code, at);
    violation.expected = expected;
    violation.actual = actual;
    violation.other_tensor = other;
    return {std::move(violation),
            fmt::format("{} has size {} on axis {}, {}", title(at.tensor), actual, at.axis, what),
            code == GuardCode::above_maximum ? search_for_nearest() : nullptr};
  }

  [[nodiscard]] GuardError unexpected(std::string_view name, TensorRole role) const {
    std::vector<std::string_view> names;
    for (std::uint32_t i = 0; i < plan_->tensors.size(); ++i) {
      if (role_of(i) == role) names.emplace_back(plan_->tensors[i].name);
    }
    return {{GuardCode::unexpected_tensor, std::string(name), role},
            fmt::format("the model has no {} '{}'{}", role_name(role), name,
                        infer::did_you_mean(name, names))};
  }

  [[nodiscard]] GuardError above_maximum(std::uint32_t index) const {
    const GuardPlan::Size& size = plan_->sizes[index];
    std::string what = fmt::format("but {} is at most {}{}", size.name.empty() ? "it" : size.name,
                                   size.max, plan_->flag_text);
    if (!size.max_reason.empty()) what += ": " + size.max_reason;
    return axis_fault(GuardCode::above_maximum, bindings_.sources_[index], size.max,
                      bindings_.sizes_[index], what);
  }

  [[nodiscard]] GuardError broken(const GuardPlan::Formula& condition) const {
    const GuardCode code =
        condition.is_caution ? GuardCode::caution_broken : GuardCode::broken_condition;
    Violation violation{code};
    std::string message;
    for (const std::uint32_t i : condition.sizes) {
      if (message.empty()) {
        violation = violation_at(code, bindings_.sources_[i]);
        violation.actual = bindings_.sizes_[i];
      }
      message += fmt::format("{}{} = {}", message.empty() ? "" : ", ", plan_->sizes[i].name,
                             bindings_.sizes_[i]);
    }
    violation.condition = condition.text;
    if (condition.is_caution) {
      message += fmt::format("{} may fail{}: the model is safe only with {}",
                             message.empty() ? "a run" : "", plan_->flag_text, condition.text);
    } else {
      message += (message.empty() ? "no size runs" : " does not run") + plan_->flag_text;
      if (!condition.text.empty()) message += ": the model needs " + condition.text;
    }
    if (!condition.reason.empty()) message += " (" + condition.reason + ")";
    return {std::move(violation), message, search_for_nearest()};
  }

  const GuardPlan* plan_;
  Bindings& bindings_;
  bool has_ranked_scalar_ = false;
};

}  // namespace analysis

namespace {

using analysis::GuardCheck;
using analysis::GuardPlan;

const char* code_name(GuardCode code) {
  static constexpr std::array names{"missing-tensor",   "unexpected-tensor",    "repeated-tensor",
                                    "wrong-rank",       "wrong-dtype",          "wrong-size",
                                    "negative-size",    "above-maximum",        "size-conflict",
                                    "broken-condition", "wrong-length",         "count-overflow",
                                    "not-finite",       "element-out-of-range", "caution-broken"};
  return names.at(static_cast<std::size_t>(code));
}

std::optional<std::int64_t> size_of(const GuardPlan& plan, GuardPlan::Axis axis,
                                    std::span<const std::int64_t> sizes) {
  using Kind = GuardPlan::Axis::Kind;
  if (axis.kind == Kind::fixed) return axis.size;
  if (axis.kind == Kind::derived) return plan.derived[axis.index].at(sizes);
  if (axis.kind == Kind::named && sizes[axis.index] != GuardPlan::unbound) return sizes[axis.index];
  return std::nullopt;
}

}  // namespace

GuardError::GuardError(Violation violation, const std::string& message,
                       std::function<Nearest()> search)
    : Error(code_name(violation.code), message),
      details_(std::make_shared<const Details>(Details{std::move(violation), std::move(search)})) {}

Guard::Guard(const std::vector<TensorSpec>& inputs, const std::vector<TensorSpec>& outputs,
             const std::vector<std::string>& conditions)
    : plan_(analysis::plan_guard(inputs, outputs, conditions)) {}

std::optional<GuardError> Guard::check_inputs(std::span<const TensorRef> inputs,
                                              Bindings& bindings) const {
  return GuardCheck(*plan_, bindings).inputs(inputs);
}

bool Guard::reads_data(std::string_view input) const {
  const auto found = plan_->input_index.find(input);
  return found != plan_->input_index.end() && plan_->tensors[found->second].is_read;
}

std::optional<GuardError> Guard::check_outputs(std::span<const TensorRef> outputs,
                                               Bindings& bindings, Outputs expected) const {
  return GuardCheck(GuardCheck::plan_of(*plan_, bindings), bindings)
      .outputs(outputs, expected == Outputs::all);
}

std::optional<Dims> Guard::output_shape(std::string_view name, const Bindings& bindings) const {
  const GuardPlan& plan = GuardCheck::plan_of(*plan_, bindings);
  const auto found = plan.output_index.find(name);
  if (found == plan.output_index.end()) {
    throw Error("unknown-name", fmt::format("the model has no output '{}'", name));
  }
  const GuardPlan::Tensor& tensor = plan.tensors[found->second];
  if (!tensor.has_rank) return std::nullopt;
  Dims shape;
  for (const GuardPlan::Axis axis : tensor.axes) {
    const auto size = size_of(plan, axis, GuardCheck::sizes_of(bindings));
    if (!size) return std::nullopt;
    shape.push_back(*size);
  }
  return shape;
}

std::optional<std::int64_t> Guard::size(std::string_view name, const Bindings& bindings) const {
  const GuardPlan& plan = GuardCheck::plan_of(*plan_, bindings);
  const auto found = std::ranges::find(plan.sizes, name, &GuardPlan::Size::name);
  if (found == plan.sizes.end()) {
    // The case of a flag has no need of the sizes that stand for either branch.
    if (std::ranges::count(plan_->sizes, name, &GuardPlan::Size::name) != 0) return std::nullopt;
    throw Error("unknown-symbol", fmt::format("the model has no size '{}'", name));
  }
  const auto index = static_cast<std::uint32_t>(found - plan.sizes.begin());
  return size_of(plan, {GuardPlan::Axis::Kind::named, index}, GuardCheck::sizes_of(bindings));
}

}  // namespace dimwise
