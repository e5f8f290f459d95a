// Holds the types and shapes that a file stores for its values against the derived ones.
#include <fmt/core.h>

#include <unordered_map>

#include "infer/inputs.hpp"
#include "infer/inputs_declared.hpp"
#include "infer/wording.hpp"
#include "symbolic/text.hpp"

namespace dimwise::infer {
namespace {

using graph::none;
using graph::ValueId;

/// Values whose declarations are wrong in one way. An output is the best example to show.
struct Tally {
  std::size_t count = 0;
  ValueId example = none;
  bool shows_output = false;

  void add(ValueId id, bool is_output) {
    if (count++ > 0 && (shows_output || !is_output)) return;
    example = id;
    shows_output = is_output;
  }
};

class DeclarationCheck {
 public:
  DeclarationCheck(const graph::Model& model, Inference& result)
      : model_(model), result_(result), sizes_(result) {}

  void run() {
    std::vector<bool> is_output(model_.values.size());
    for (const ValueId id : model_.graphs[graph::main_graph].outputs) is_output[id] = true;
    Tally types;
    Tally merged;
    Tally shapes;
    for (ValueId id = 0; id < model_.values.size(); ++id) {
      const graph::Value& stored = model_.values[id];
      if (stored.declared == none || stored.is_input || result_.values[id].is_declared) continue;
      const graph::DeclaredType& type = model_.types[stored.declared];
      if (has_other_type(type, result_.values[id])) {
        types.add(id, is_output[id]);
      } else if (is_output[id] && loses_batch(type, result_.values[id])) {
        merged.add(id, true);
      } else if (has_other_shape(type, result_.values[id], stored.graph == graph::main_graph)) {
        shapes.add(id, is_output[id]);
      }
    }
    report(types, Severity::error, "declared-type-mismatch",
           "ONNX Runtime refuses to load a model that states a wrong type");
    report(merged, Severity::warning, "batch-lost",
           "the samples of a batch do not come out one by one, and may be mixed; if the batch was "
           "only "
           "renamed, `dimwise free` repairs that");
    const std::optional<std::string> misleading =
        result_.releases.bits != 0 ? find_misleading_shape() : std::nullopt;
    if (!misleading) {
      report(shapes, Severity::warning, "stale-shape", "derived shapes are used");
      if (shapes.count != 0)
        result_.findings.back().is_minor = !shapes.shows_output || has_given_size();
      return;
    }
    const std::string message = *misleading +
                                "; ONNX Runtime trusts that, and may fail or give wrong results: "
                                "`dimwise annotate` repairs it";
    result_.findings.push_back({{Severity::warning, "stale-shape", none, message}});
    result_.mark_incomplete({}, *misleading);
  }

 private:
  struct NamedAxis {
    ValueId value;
    std::size_t axis;
  };

  /// The runtime folds and shares buffers by the stored shapes of the values that nodes read. To it
  /// a name is no formula: it only says that two sizes are equal.
  std::optional<std::string> find_misleading_shape() {
    const auto is_claim = [](const graph::Value& one) {
      return one.declared != none && !one.is_input;
    };
    if (std::ranges::none_of(model_.values, is_claim)) return std::nullopt;
    std::vector<bool> is_read(model_.values.size());
    const auto mark = [&](std::span<const ValueId> ids) {
      for (const ValueId id : ids) {
        if (id != none) is_read[id] = true;
      }
    };
    for (const graph::Node& node : model_.nodes) mark(model_.inputs_of(node));
    for (const graph::Graph& body : std::span(model_.graphs).subspan(1)) mark(body.outputs);
    std::vector<graph::NameMap<std::string_view, NamedAxis>> names(model_.graphs.size());
    for (ValueId id = 0; id < model_.values.size(); ++id) {
      const graph::Value& stored = model_.values[id];
      if (stored.declared == none || !is_read[id] || !model_.types[stored.declared].has_shape ||
          is_weight(stored))
        continue;
      if (auto claim = find_false_claim(id, names[stored.graph])) return claim;
    }
    return std::nullopt;
  }

  /// The runtime takes its shape from the tensor itself.
  [[nodiscard]] bool is_weight(const graph::Value& value) const {
    return value.producer != none
               ? model_.operators[model_.nodes[value.producer].op].name == "Constant"
               : value.initializer != none && !value.is_input;
  }

  std::optional<std::string> find_false_claim(ValueId id,
                                              graph::NameMap<std::string_view, NamedAxis>& names) {
    const graph::Value& stored = model_.values[id];
    const Value& value = result_.values[id];
    if (!value.has_rank || value.is_declared || value.kind != TypeKind::tensor) return std::nullopt;
    const bool is_enforced = stored.is_input && stored.graph == graph::main_graph;
    const auto dims = graph::Model::view(model_.dims, model_.types[stored.declared].dims);
    if (dims.size() != value.shape.size()) return mismatch_text(id);
    const auto may_differ = [&](Expr a, Expr b) {
      return !is_enforced && a.known() && b.known() && !a.is(b) &&
             decide_equal(a, b) != sym::Truth::yes;
    };
    for (std::size_t axis = 0; axis < dims.size(); ++axis) {
      const Expr size = value.shape[axis];
      if (dims[axis].size >= 0 && may_differ(size, dims[axis].size)) return mismatch_text(id);
      if (dims[axis].size >= 0 || dims[axis].name.empty()) continue;
      const NamedAxis first = names.try_emplace(dims[axis].name, id, axis).first->second;
      const Expr other = result_.values[first.value].shape[first.axis];
      if (!may_differ(size, other) || sym::depends_on_contents(size) ||
          sym::depends_on_contents(other)) {
        continue;
      }
      const bool is_false = decide_equal(size, other) == sym::Truth::no;
      std::string claim = fmt::format(
          "the file gives the name {} both to axis {} of '{}' and to axis {} of '{}', which {} "
          "differ",
          dims[axis].name, first.axis, model_.values[first.value].name, axis, stored.name,
          is_false ? "do" : "may");
      if (is_false || stored.graph == graph::main_graph) return claim;
      // What holds only inside a body is no longer at hand, and might prove it.
      result_.mark_incomplete({}, claim);
    }
    return std::nullopt;
  }

  [[nodiscard]] std::string mismatch_text(ValueId id) const {
    const graph::Value& stored = model_.values[id];
    const Value& derived = result_.values[id];
    return fmt::format("the file declares '{}' as {}, but it is {}{}", stored.name,
                       declared_text(model_, model_.types[stored.declared]),
                       type_text(derived.kind, derived.dtype),
                       derived.has_rank ? " " + to_string(derived.shape) : "");
  }

  static bool has_other_type(const graph::DeclaredType& type, const Value& value) {
    // ONNX Runtime lets an optional stand in for what it holds.
    const auto is_definite = [](TypeKind kind) {
      return kind != TypeKind::unknown && kind != TypeKind::optional;
    };
    if (!is_definite(type.kind) || !is_definite(value.kind)) return false;
    return type.kind != value.kind ||
           (type.kind == TypeKind::tensor && type.dtype != value.dtype &&
            type.dtype != DType::unknown && value.dtype != DType::unknown);
  }

  /// Then a name that was only a label stands against a number.
  [[nodiscard]] bool has_given_size() const {
    return std::ranges::any_of(result_.input_symbols, [this](const InputSymbol& one) {
      return size_of(one, result_).is_constant();
    });
  }

  /// Its first axis is named as that of an input, but has one size whatever that is.
  bool loses_batch(const graph::DeclaredType& type, const Value& value) {
    const auto dims = graph::Model::view(model_.dims, type.dims);
    if (dims.size() != value.shape.size() || dims.size() < 2 || !value.shape[0].is(1)) return false;
    const bool is_batch = std::ranges::any_of(result_.input_symbols, [&](const InputSymbol& one) {
      return one.axes[0].axis == 0 && one.answers_to(dims[0].name);
    });
    const Expr claimed = is_batch ? size_named(dims[0].name) : Expr::unknown();
    return claimed.known() && decide_equal(claimed, 1) != sym::Truth::yes;
  }

  bool has_other_shape(const graph::DeclaredType& type, const Value& value, bool is_top_level) {
    if (!type.has_shape || !value.has_rank) return false;
    const auto dims = graph::Model::view(model_.dims, type.dims);
    if (dims.size() != value.shape.size()) return true;
    for (std::size_t axis = 0; axis < dims.size(); ++axis) {
      const Expr size = value.shape[axis];
      const bool is_fixed = dims[axis].size >= 0;
      const Expr claimed = is_fixed ? Expr(dims[axis].size) : size_named(dims[axis].name);
      if (!size.known() || !claimed.known() || size.is(claimed)) continue;
      const sym::Truth is_equal = decide_equal(size, claimed);
      if (is_equal == sym::Truth::no && (is_fixed || !sizes_.of_formula(dims[axis].name).is(size)))
        return true;
      // A fixed size where the inputs make it vary. In a body, the branch may still fix it.
      if (is_equal == sym::Truth::unknown && is_fixed && is_top_level &&
          !sym::depends_on_contents(size)) {
        return true;
      }
    }
    return false;
  }

  Expr size_named(std::string_view dim_param) {
    const auto [entry, is_new] = read_.try_emplace(dim_param);
    if (is_new) entry->second = sizes_.of({-1, dim_param});
    return entry->second;
  }

  sym::Truth decide_equal(Expr a, Expr b) {
    const auto [entry, is_new] =
        decided_.try_emplace(std::uint64_t{a.handle()} << 32U | b.handle());
    if (is_new) entry->second = sym::decide(a == b);
    return entry->second;
  }

  void report(const Tally& tally, Severity severity, std::string_view code,
              std::string_view upshot) {
    if (tally.count == 0) return;
    const std::size_t others = tally.count - 1;
    result_.findings.push_back(
        {{severity, code, none,
          fmt::format("{}{}; {}", mismatch_text(tally.example),
                      others == 0 ? "" : fmt::format(" (and likewise for {} more)", others),
                      upshot)}});
  }

  const graph::Model& model_;
  Inference& result_;
  DeclaredSizes sizes_;
  graph::NameMap<std::string_view, Expr> read_;
  std::unordered_map<std::uint64_t, sym::Truth> decided_;
};

}  // namespace

void check_declarations(const graph::Model& model, Inference& result) {
  DeclarationCheck(model, result).run();
}

}  // namespace dimwise::infer
