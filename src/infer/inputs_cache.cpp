#include "infer/inputs_cache.hpp"

#include <algorithm>
#include <numeric>
#include <optional>
#include <utility>

#include "graph/builder.hpp"
#include "graph/tensor.hpp"
#include "infer/operators.hpp"
#include "infer/schema.hpp"
#include "infer/schema_tables.hpp"

namespace dimwise::infer {
namespace {

using graph::AttributeKind;
using graph::none;
using graph::ValueId;

/// For each axis of a value, the index of the input symbol that it still is, or `none`.
using Axes = SmallVector<std::uint32_t, 6>;

std::optional<std::size_t> wrap(std::optional<std::int64_t> axis, std::size_t rank) {
  const auto limit = static_cast<std::int64_t>(rank);
  if (!axis || *axis < -limit || *axis >= limit) return std::nullopt;
  return *axis < 0 ? *axis + limit : *axis;
}

class CacheSearch {
 public:
  CacheSearch(const graph::Model& model, std::vector<InputSymbol>& symbols)
      : model_(model),
        traversal_(model),
        symbols_(symbols),
        track_of_(model.values.size(), none),
        budget_(1'000'000 + (16 * (std::ssize(model.nodes) + std::ssize(model.edges) +
                                   std::ssize(model.attributes)))) {}

  void run() {
    for (std::uint32_t index = 0; index < symbols_.size(); ++index) {
      for (const auto& [input, axis] : symbols_[index].axes) {
        const std::uint32_t rank = model_.types[model_.values[input].declared].dims.count;
        if (track_of_[input] == none) track_of_[input] = keep(Axes(rank, none));
        tracks_[track_of_[input]][axis] = index;
      }
    }
    walk(traversal_.main_scope());
  }

 private:
  std::uint32_t keep(std::optional<Axes> axes) {
    if (!axes) return none;
    tracks_.push_back(std::move(*axes));
    return graph::next_index(tracks_) - 1;
  }

  [[nodiscard]] std::uint32_t track(std::span<const ValueId> values, std::size_t index) const {
    return index < values.size() && values[index] != none ? track_of_[values[index]] : none;
  }

  void walk(const Scope& scope) {
    const Frame* const outer = std::exchange(frame_, scope.frame);
    budget_ -= std::ssize(model_.graphs[scope.graph].inputs);
    for (const graph::NodeId id : model_.graphs[scope.graph].nodes) {
      const graph::Node& node = model_.nodes[id];
      // Functions are walked once for each call, which can multiply without bound.
      budget_ -= 4 + node.inputs.count + node.outputs.count + node.attributes.count;
      if (budget_ < 0) break;
      visit(id, scope);
    }
    frame_ = outer;
  }

  void visit(graph::NodeId id, const Scope& scope) {
    const graph::Node& node = model_.nodes[id];
    const auto inputs = model_.inputs_of(node);
    const auto outputs = model_.outputs_of(node);
    const graph::Operator& op = model_.operators[node.op];
    // A function's values may still hold what its last call left.
    for (const ValueId output : outputs) {
      if (output != none) track_of_[output] = none;
    }
    if (model_.graphs.size() > 1 && has_trait(op, takes_a_branch)) {
      for (const Scope& branch : traversal_.bodies(scope, id)) enter(branch, {}, outputs);
      return;
    }
    const auto is_tracked = [&](ValueId input) {
      return input != none && track_of_[input] != none;
    };
    if (std::none_of(inputs.begin(), inputs.end(), is_tracked)) return;
    if (op.function != none) {
      traversal_.call(scope, id, [&](const Scope& body) { enter(body, inputs, outputs); });
    } else if (has_trait(op, joins_inputs)) {
      mark_concatenated(node);
    } else {
      mark_past(op, inputs);
      const std::uint32_t kept =
          track(inputs, 0) == none ? none : keep(pass_through(node, op, tracks_[track(inputs, 0)]));
      for (const ValueId output : outputs) {
        if (output != none) track_of_[output] = kept;
      }
    }
  }

  void enter(const Scope& scope, std::span<const ValueId> arguments,
             std::span<const ValueId> results) {
    if (scope.depth > graph::max_nesting) return;
    const graph::Graph& body = model_.graphs[scope.graph];
    for (std::size_t i = 0; i < body.inputs.size(); ++i) {
      track_of_[body.inputs[i]] = track(arguments, i);
    }
    walk(scope);
    for (std::size_t i = 0; i < results.size(); ++i) {
      if (results[i] != none && track(results, i) == none) {
        track_of_[results[i]] = track(body.outputs, i);
      }
    }
  }

  void mark(std::uint32_t tracked, std::optional<std::int64_t> axis, bool is_past) {
    if (tracked == none) return;
    const Axes& axes = tracks_[tracked];
    const auto index = wrap(axis, axes.size());
    if (!index || axes[*index] == none) return;
    symbols_[axes[*index]].is_cache = true;
    symbols_[axes[*index]].is_past |= is_past;
  }

  void mark_concatenated(const graph::Node& node) {
    const auto inputs = model_.inputs_of(node);
    if (inputs.size() < 2) return;
    const auto axis = axis_of(node);
    for (std::size_t i = 0; i < inputs.size(); ++i) mark(track(inputs, i), axis, i == 0);
  }

  // In every layout of a past, the tokens are the last axis but one.
  void mark_past(const graph::Operator& op, std::span<const ValueId> inputs) {
    const Schema* const schema = find_schema(op);
    if (schema == nullptr) return;
    const auto parameters = schema->inputs();
    for (std::size_t i = 0; i < parameters.size(); ++i) {
      const std::string_view name = parameters[i].name.view();
      if (name == "past" || name == "past_key" || name == "past_value" ||
          (op.name == "DecoderAttention" && name.ends_with("_cache"))) {
        mark(track(inputs, i), -2, true);
      }
    }
  }

  enum class Edit : std::uint8_t { cut, drop, insert };

  [[nodiscard]] std::optional<Axes> pass_through(const graph::Node& node, const graph::Operator& op,
                                                 Axes axes) const {
    if (has_trait({{}, op.name}, keeps_axes)) return axes;
    if (op.name == "Transpose") return transposed(node, axes);
    if (op.name == "Gather") return replaced(axes, axis_of(node), rank_of(operand(node, 1)));
    if (op.name == "Split") return replaced(axes, axis_of(node), 1);
    if (op.name == "Slice") return edited(node, Edit::cut, axes);
    if (op.name == "Squeeze") return edited(node, Edit::drop, axes);
    return op.name == "Unsqueeze" ? edited(node, Edit::insert, axes) : std::nullopt;
  }

  /// With `count` other axes in the place of this one.
  static std::optional<Axes> replaced(Axes axes, std::optional<std::int64_t> axis,
                                      std::optional<std::size_t> count) {
    const auto index = wrap(axis, axes.size());
    if (!index || !count || *count + axes.size() > max_rank) return std::nullopt;
    axes.erase(axes.begin() + *index);
    for (std::size_t i = 0; i < *count; ++i) axes.insert(axes.begin() + *index, none);
    return axes;
  }

  [[nodiscard]] std::optional<Axes> transposed(const graph::Node& node, Axes axes) const {
    const auto order = listed(node, "perm", none);
    if (!order) {
      std::reverse(axes.begin(), axes.end());
      return attribute(node, "perm") == nullptr ? std::optional(axes) : std::nullopt;
    }
    Axes moved;
    for (const std::int64_t axis : *order) {
      const auto index = wrap(axis, axes.size());
      moved.push_back(index ? axes[*index] : none);
    }
    return moved;
  }

  [[nodiscard]] std::optional<Axes> edited(const graph::Node& node, Edit edit, Axes axes) const {
    auto places = listed(node, "axes", operand(node, edit == Edit::cut ? 3 : 1));
    if (!places && edit == Edit::cut && operand(node, 3) == none) {
      places = listed(node, "starts", operand(node, 1));
      if (places) std::iota(places->begin(), places->end(), 0);
    }
    if (!places) return std::nullopt;
    const bool inserts = edit == Edit::insert;
    const std::size_t rank = axes.size() + (inserts ? places->size() : 0);
    if (rank > max_rank) return std::nullopt;
    std::uint64_t is_named = 0;
    for (const std::int64_t place : *places) {
      const auto index = wrap(place, rank);
      if (!index || ((is_named >> *index) & 1U) != 0) return std::nullopt;
      is_named |= std::uint64_t{1} << *index;
    }
    Axes result;
    for (std::size_t i = 0, from = 0; i < rank; ++i) {
      const bool named = ((is_named >> i) & 1U) != 0;
      if (!named || edit != Edit::drop) result.push_back(named ? none : axes[from]);
      if (!named || !inserts) ++from;
    }
    return result;
  }

  [[nodiscard]] ValueId operand(const graph::Node& node, std::size_t index) const {
    return index < node.inputs.count ? model_.inputs_of(node)[index] : none;
  }

  [[nodiscard]] const graph::Attribute* attribute(const graph::Node& node,
                                                  std::string_view name) const {
    return find_attribute(model_, node, name, frame_);
  }

  [[nodiscard]] std::optional<std::int64_t> axis_of(const graph::Node& node) const {
    const graph::Attribute* const axis = attribute(node, "axis");
    return axis == nullptr ? 0 : axis->integer;
  }

  /// A weight as if it were the attribute of a Constant node; of undefined kind for other values.
  [[nodiscard]] graph::Attribute constant(ValueId id) const {
    if (id == none) return {};
    const graph::Value& value = model_.values[id];
    if (value.initializer != none) {
      return {.kind = AttributeKind::tensor, .integer = value.initializer};
    }
    if (value.producer == none) return {};
    const graph::Node& producer = model_.nodes[value.producer];
    const auto attributes = model_.attributes_of(producer);
    const bool is_constant = has_trait(model_.operators[producer.op], holds_constant) &&
                             attributes.size() == 1 && !attributes[0].is_reference;
    return is_constant ? attributes[0] : graph::Attribute{};
  }

  [[nodiscard]] std::optional<std::size_t> rank_of(ValueId id) const {
    const graph::Attribute held = constant(id);
    if (held.kind == AttributeKind::integer) return 0;
    if (held.kind == AttributeKind::integers) return 1;
    if (held.kind == AttributeKind::tensor) return model_.tensors[held.integer].dims.size();
    if (id == none || model_.values[id].declared == none) return std::nullopt;
    const graph::DeclaredType& type = model_.types[model_.values[id].declared];
    return type.has_shape ? std::optional<std::size_t>(type.dims.count) : std::nullopt;
  }

  /// A few integers, from the attribute or else from the constant input.
  [[nodiscard]] std::optional<Dims> listed(const graph::Node& node, std::string_view name,
                                           ValueId input) const {
    const graph::Attribute* const given = attribute(node, name);
    const graph::Attribute held = given != nullptr ? *given : constant(input);
    Dims items;
    if (held.kind == AttributeKind::integers && held.list.count <= max_rank) {
      items.append(graph::Model::view(model_.integers, held.list));
      return items;
    }
    if (held.kind != AttributeKind::tensor) return std::nullopt;
    const graph::Tensor& tensor = model_.tensors[held.integer];
    if (graph::element_count(tensor) > max_rank || !graph::read_integers(tensor, items)) {
      return std::nullopt;
    }
    return items;
  }

  const graph::Model& model_;
  Traversal traversal_;
  const Frame* frame_ = nullptr;
  std::vector<InputSymbol>& symbols_;
  /// By ValueId, an index into `tracks_`.
  std::vector<std::uint32_t> track_of_;
  std::vector<Axes> tracks_;
  std::int64_t budget_;
};

}  // namespace

void mark_cache_axes(const graph::Model& model, std::vector<InputSymbol>& symbols) {
  if (!symbols.empty()) CacheSearch(model, symbols).run();
}

}  // namespace dimwise::infer
