// What a rule sees of one node. It owns the plumbing, so that a rule states only the operator.
#pragma once

#include <fmt/core.h>

#include <optional>
#include <span>
#include <string_view>

#include "graph/model.hpp"
#include "infer/runtime.hpp"
#include "infer/value.hpp"

namespace dimwise::infer {

class Driver;
struct ElementDemand;
struct Preference;

/// Who makes a demand, and how firmly.
enum class Strictness : std::uint8_t {
  specification,  ///< no run can break it
  kernel,         ///< no run in ONNX Runtime can, though the specification would allow it
  caution,        ///< a run that breaks it may fail
};

/// Accessors that cannot deliver end the rule, by an exception that the driver catches: with an
/// error if the node is at fault, else with "unknown, because...". Outputs set by then stand,
/// unless there was an error. Before a rule runs, the node has passed its schema's checks, and each
/// output has the kind and element type that the schema implies, if it does.
///
/// A message continues the node's name and begins with "needs": "needs its inputs to agree on axis
/// {}". It is formatted only if needed. Errors go on to list the input shapes.
class Site {
 public:
  Site(Driver& driver, graph::NodeId id, std::span<Value* const> inputs, std::span<Value> outputs);

  [[nodiscard]] std::string_view op() const { return operator_.name; }
  [[nodiscard]] std::string_view domain() const { return operator_.domain; }
  [[nodiscard]] int opset() const { return operator_.opset; }
  [[nodiscard]] const graph::Model& model() const { return model_; }

  /// Whether the runtime may be one of these releases, as those of a quirk. An operator that is no
  /// standard's is what ONNX Runtime makes of it.
  [[nodiscard]] bool has(Releases releases) const;
  /// Whether it can be no other.
  [[nodiscard]] bool surely_has(Releases releases) const;

  // Inputs.
  [[nodiscard]] int input_count() const { return static_cast<int>(inputs_.size()); }
  [[nodiscard]] bool has_input(int i) const { return i < input_count() && inputs_[i] != nullptr; }
  const Value& input(int i) { return has_input(i) ? *inputs_[i] : missing_input(i); }
  DType dtype(int i) { return input(i).dtype; }
  /// Present, and of known rank.
  [[nodiscard]] bool has_rank(int i) const { return has_input(i) && inputs_[i]->has_rank; }
  const Shape& shape(int i) { return has_rank(i) ? inputs_[i]->shape : missing_rank(i); }
  /// Demands this rank. If the rank is unknown, so are the sizes, and the rule goes on.
  Shape shape(int i, int rank);
  /// Demands a rank within these limits.
  const Shape& shape(int i, int least_rank, int most_rank);

  /// Whether `elements` would give anything but unknowns. It reads no constant.
  [[nodiscard]] bool has_elements(int i) const;
  /// Needs a constant element count, of at most a few thousand. Elements of a small integer tensor
  /// that depend on contents are symbols, for which `sym::depends_on_contents` holds.
  const Elements& elements(int i);
  /// Demands exactly one element, at any rank.
  Expr scalar(int i);
  std::optional<Dims> constant_integers(int i);
  /// As `constant_integers`, but ends the rule with "unknown" unless all are constants.
  Dims integers(int i);

  // Attributes. Without a fallback, an absent one is an error.
  [[nodiscard]] const graph::Attribute* attribute(std::string_view name) const;
  [[nodiscard]] bool has_attribute(std::string_view name) const {
    return attribute(name) != nullptr;
  }
  std::int64_t integer(std::string_view name);
  std::int64_t integer(std::string_view name, std::int64_t fallback);
  bool flag(std::string_view name, bool fallback = false) {
    return integer(name, fallback ? 1 : 0) != 0;
  }
  float real(std::string_view name, float fallback);
  std::string_view text(std::string_view name);
  std::string_view text(std::string_view name, std::string_view fallback);
  // Lists are empty if absent.
  std::span<const std::int64_t> integers(std::string_view name);
  std::span<const float> reals(std::string_view name);
  std::span<const std::string_view> texts(std::string_view name);
  /// The constant in a tensor attribute, with its elements if it is small.
  Value tensor(std::string_view name);
  /// An attribute that holds a TensorProto.DataType number.
  DType dtype(std::string_view name, DType fallback);

  /// Demands `-rank <= axis < rank`, and counts it from the front.
  int wrap_axis(std::int64_t axis, int rank);
  int axis(std::string_view name, std::int64_t fallback, int rank) {
    return wrap_axis(integer(name, fallback), rank);
  }

  // Demands. One that is proved costs nothing; one that is refuted is an error and ends the rule;
  // any other becomes a condition, and a fact from here on. One that is unknown or depends on
  // contents only makes the report incomplete.
  template <class... Args>
  void require(Cond holds, fmt::string_view why, const Args&... args) {
    if (holds.is_true()) return;
    demand(holds, Strictness::specification, why, fmt::make_format_args(args...));
  }
  /// A demand of ONNX Runtime's CPU kernel that the specification does not make.
  template <class... Args>
  void require_for_kernel(Cond holds, fmt::string_view why, const Args&... args) {
    if (holds.is_true() || !has(all_releases)) return;
    demand(holds, Strictness::kernel, why, fmt::make_format_args(args...));
  }
  /// Past this, a run may fail, depending on contents.
  template <class... Args>
  void caution(Cond holds, fmt::string_view why, const Args&... args) {
    if (!holds.is_true()) demand(holds, Strictness::caution, why, fmt::make_format_args(args...));
  }
  /// Past this, a run in these releases may fail. The message goes on to name them.
  template <class... Args>
  void caution_in(Releases releases, Cond holds, fmt::string_view why, const Args&... args) {
    if (holds.is_true() || !has(releases)) return;
    demand(holds, Strictness::caution, why, fmt::make_format_args(args...), releases);
  }
  template <class... Args>
  [[noreturn]] void fail(fmt::string_view why, const Args&... args) {
    reject(fmt::vformat(why, fmt::make_format_args(args...)));
  }

  /// Demands `a == b`, and gives the better known of the two.
  template <class... Args>
  Expr agree(Expr a, Expr b, fmt::string_view why, const Args&... args) {
    if (a.is(b)) return a;
    require(a == b, why, args...);
    return better_of(a, b);
  }
  /// Demands that input `i` has this shape; `what` names it, as in "the bias".
  void require_shape(int i, const Shape& expected, std::string_view what);
  /// Demands that they broadcast together as in NumPy, and gives the result.
  Shape broadcast(const Shape& a, const Shape& b);
  /// Demands that `from` broadcasts to `to` without changing it.
  void require_broadcast_to(const Shape& from, const Shape& to, std::string_view what);

  // What the node was made for, where it also takes other sizes. These demand nothing.
  /// For two sizes of which either may also be 1, or be that of an empty tensor.
  void prefer_equal(Expr a, Expr b);
  void prefer_at_most(Expr size, Expr most);
  /// For a node that reads this many elements from the front of an input's axis.
  void prefer_to_fit(Expr count, int input, int axis);

  /// Leaves it to whoever feeds the model that, where `checked` holds, the elements of an input
  /// which is `from_contents` lie within these bounds. `column` narrows that to one index of the
  /// last axis.
  void limit_contents(int input, Cond checked, Expr least, Expr most,
                      std::optional<int> column = {});
  /// Likewise that none is 0.
  void divide_by_contents(int input);

  /// Ends the rule. The reason continues the node's name: "takes its axes from a run-time input".
  [[noreturn]] void give_up(std::string_view reason);
  /// Goes on, but the rule cannot state all that the node demands or yields.
  void incomplete(std::string_view reason);
  /// Warns, unless `when` is refuted, that ONNX Runtime departs from the specification here.
  void differs_from_specification(Cond when, std::string_view how);
  /// Goes on, but if so, ONNX Runtime has no CPU kernel for `what`, as in "this form of gate".
  void lacks_kernel(bool is_so, std::string_view what = {});
  /// Goes on, but if so, ONNX Runtime does not take the node as it stands.
  template <class... Args>
  void refuse(bool is_so, fmt::string_view why, const Args&... args) {
    if (is_so && has(all_releases))
      report_refusal(fmt::vformat(why, fmt::make_format_args(args...)));
  }
  /// `code` must be a literal.
  void warn(std::string_view code, std::string message);

  /// A new size that depends on contents. `name` is a hint, such as "nonzero"; `high` may be
  /// unknown.
  Expr data_size(std::string_view name, Expr low, Expr high);

  // Outputs. Setting one that the node leaves out does nothing.
  [[nodiscard]] int output_count() const { return static_cast<int>(outputs_.size()); }
  [[nodiscard]] bool has_output(int i) const;
  Value& output(int i) { return i < output_count() ? outputs_[i] : unused_output(); }
  /// Keeps the element type that the schema implied.
  Value& set_output(int i, Shape shape);
  Value& set_output(int i, DType dtype, Shape shape);

  /// For a custom rule, which has no record. Each call adds to the node's multiply-accumulates.
  void add_macs(Expr count);

  // For control flow.
  [[nodiscard]] Driver& driver() { return driver_; }
  [[nodiscard]] graph::NodeId id() const { return id_; }

 private:
  void demand(Cond holds, Strictness strictness, fmt::string_view why, fmt::format_args args,
              Releases in = {});
  void prefer(Preference preference);
  void demand_of_elements(std::uint32_t source, ElementDemand demand);
  void report_refusal(std::string why);
  [[noreturn]] void reject(std::string why, std::string_view code = "shape-mismatch");
  [[noreturn]] const Value& missing_input(int i);
  [[noreturn]] const Shape& missing_rank(int i);
  const graph::Attribute* typed_attribute(std::string_view name, graph::AttributeKind kind);
  const graph::Attribute& required_attribute(std::string_view name, graph::AttributeKind kind);
  Expr broadcast_axis(Expr a, Expr b, int axis);
  static Expr better_of(Expr a, Expr b);
  Value& unused_output();

  Driver& driver_;
  const graph::Model& model_;
  graph::NodeId id_;
  const graph::Node& node_;
  const graph::Operator& operator_;
  std::span<Value* const> inputs_;
  std::span<Value> outputs_;
};

/// The text of a formula or a shape, as messages show it.
std::string describe(Expr expr);
std::string describe(const Shape& shape);

/// Lets messages take formulas and shapes as arguments.
struct DescribedFormatter {
  static constexpr auto parse(fmt::format_parse_context& context) { return context.begin(); }
  template <class T>
  auto format(const T& item, fmt::format_context& context) const {
    // Not fmt::format_to: g++ and clang 19 give its compiled part different names.
    auto out = context.out();
    for (const char letter : describe(item)) *out++ = letter;
    return out;
  }
};

}  // namespace dimwise::infer

template <>
struct fmt::formatter<dimwise::sym::Expr> : dimwise::infer::DescribedFormatter {};
template <>
struct fmt::formatter<dimwise::infer::Shape> : dimwise::infer::DescribedFormatter {};
