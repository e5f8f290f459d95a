#include "rewrite/static/unrolling.hpp"

#include <algorithm>
#include <map>
#include <optional>
#include <ranges>
#include <utility>

#include "infer/containers.hpp"
#include "infer/rules/mapped_axes.hpp"
#include "rewrite/editor/copier.hpp"
#include "rewrite/editor/emitter.hpp"

namespace dimwise::rewrite {
namespace {

using infer::Family;
using infer::Habit;
using infer::InferredNode;

/// `rewrite` says whether it has put other nodes in the node's place.
bool rewrite_main_graph(
    Draft& draft, const analysis::Study& study,
    const std::function<bool(const InferredNode&, const infer::Kinship&, Emitter&)>& rewrite) {
  const infer::Traversal traversal(study.model(), &study.inference());
  const infer::Scope scope = traversal.main_scope();
  const auto kinships = infer::kinships_of(study.model(), study.options());
  Emitter emit(draft, graph::main_graph, "");
  bool has_changed = false;
  for (const NodeId id : study.graph().nodes) {
    const bool is_replaced =
        rewrite({traversal, scope, id}, *kinships[study.model().nodes[id].op], emit);
    if (!is_replaced) emit.keep(id);
    has_changed |= is_replaced;
  }
  draft.model().graphs[graph::main_graph].nodes = emit.take();
  return has_changed;
}

/// Along a new axis, or else one that they have.
void join(Draft& draft, Emitter& emit, Inputs items, int axis, bool is_new_axis, ValueId output) {
  constexpr int opset_with_axes_as_input = 13;
  const ValueId axes =
      is_new_axis && emit.opset() >= opset_with_axes_as_input ? emit.integers({axis}) : none;
  for (ValueId& item : items) {
    if (!is_new_axis) break;
    item = axes != none ? emit.node(ops::unsqueeze, {item, axes})
                        : emit.node(ops::unsqueeze, {item}, {draft.list_attribute("axes", {axis})});
  }
  emit.node(ops::concat, items, {integer_attribute("axis", axis)}, output);
}

bool has_numbers_for_shapes(const InferredNode& loop, GraphId graph) {
  const auto is_plain = [&](ValueId id) {
    const infer::Value& value = loop.value(id);
    return id == none ||
           (value.kind == graph::TypeKind::tensor && value.has_rank && value.shape.constants());
  };
  const graph::Graph& body = loop.model().graphs[graph];
  return std::ranges::all_of(body.inputs, is_plain) &&
         std::ranges::all_of(body.nodes, [&](NodeId node) {
           return std::ranges::all_of(outputs_of(loop.model(), node), is_plain) &&
                  std::ranges::all_of(bodies_of(loop.model(), node), [&](GraphId inner) {
                    return has_numbers_for_shapes(loop, inner);
                  });
         });
}

std::optional<std::int64_t> passes_of(const InferredNode& loop) {
  const std::vector<infer::Scope> bodies = loop.traversal.bodies(loop.scope, loop.id);
  if (bodies.empty() || bodies.front().visit == nullptr) return std::nullopt;
  const infer::Visit& first = *bodies.front().visit;
  if (first.fate == infer::Fate::never_entered) return 0;
  const auto is_certain = [](const infer::Scope& pass) {
    return pass.visit->fate == infer::Fate::may_run && sym::proves(pass.visit->guard);
  };
  if (!std::ranges::all_of(bodies, is_certain)) return std::nullopt;
  return first.is_pass ? std::ssize(bodies) : first.passes.value();
}

void unroll(Draft& draft, Emitter& emit, const InferredNode& loop, std::int64_t passes) {
  const graph::Model& model = loop.model();
  const GraphId id = bodies_of(model, loop.id)[0];
  const graph::Graph& body = model.graphs[id];
  const auto outputs = outputs_of(model, loop.id);
  const std::size_t carried = body.inputs.size() - 2;
  Copier copier(draft, loop.id);
  copier.copy_weights(id, graph::main_graph);
  // The condition comes first, and then what is carried.
  Inputs state{loop.has_input(1)
                   ? loop.input_id(1)
                   : emit.constant(DType::boolean,
                                   loop.value(body.inputs[1]).shape.constants().value_or(Dims{}),
                                   "\1")};
  for (std::size_t i = 0; i < carried; ++i)
    state.push_back(input_of(draft.model(), loop.id, i + 2));
  const ValueId counter_shape =
      emit.integers(loop.value(body.inputs[0]).shape.constants().value_or(Dims{}));
  std::vector<Inputs> stacks(body.outputs.size());
  for (std::int64_t pass = 0; pass < passes; ++pass) {
    copier.bind(body.inputs[0], emit.node(ops::reshape, {emit.integers({pass}), counter_shape}));
    for (std::size_t i = 0; i < state.size(); ++i) copier.bind(body.inputs[i + 1], state[i]);
    for (const NodeId node : body.nodes) {
      if (pass == 0 || !has_trait(model, node, infer::holds_constant))
        emit.keep(copier.copy(node, graph::main_graph));
    }
    for (std::size_t i = 0; i < body.outputs.size(); ++i) {
      const ValueId result = copier.copy_of(body.outputs[i]);
      i < state.size() ? void(state[i] = result) : stacks[i].push_back(result);
    }
  }
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (outputs[i] == none) continue;
    if (i >= carried) {
      join(draft, emit, stacks[i + 1], 0, true, outputs[i]);
    } else if (loop.value(outputs[i]).kind == graph::TypeKind::tensor ||
               std::ranges::count(model.graphs[graph::main_graph].outputs, outputs[i]) != 0) {
      emit.node(ops::identity, {state[i + 1]}, {}, outputs[i]);
    } else {
      // An old Identity takes no sequence.
      std::ranges::replace(draft.model().edges, outputs[i], state[i + 1]);
    }
  }
}

class Unpacker {
 public:
  explicit Unpacker(Draft& draft) : draft_(draft) {}

  /// A node that makes a container stays, until nothing reads it.
  bool rewrite(const InferredNode& node, const infer::Kinship& kinship, Emitter& emit) {
    const ValueId output = first_output(node.model(), node.id);
    const auto known = items_.find(node.input_id(0));
    const bool reads_items = known != items_.end();
    if (kinship.family == Family::to_items) split(node, kinship, emit);
    if (reads_items && has_trait(node.op(), infer::is_identity)) items_[output] = known->second;
    if (reads_items && kinship.family == Family::from_items && !known->second.empty()) {
      const int axis = infer::MappedAxes(node, kinship).named().value_or(infer::Axes{-1}).front();
      if (axis >= 0) join(draft_, emit, known->second, axis, node.integer("new_axis") != 0, output);
      return axis >= 0;
    }
    if (kinship.family != Family::items) return false;
    if (kinship.habit == Habit::none) {
      const auto inputs = inputs_of(node.model(), node.id);
      if (std::ranges::count(inputs, none) == 0) items_[output] = {inputs.begin(), inputs.end()};
    }
    if (kinship.habit == Habit::none || !reads_items) return false;
    Inputs items = known->second;
    const bool inserts = kinship.habit == Habit::inserts;
    const auto at =
        position(node, inserts ? 2 : 1, std::ssize(items), std::ssize(items) - (inserts ? 0 : 1));
    if (!at) return false;
    if (kinship.habit == Habit::picks) {
      if (node.output().kind != graph::TypeKind::tensor) return false;
      emit.node(ops::identity, {items[*at]}, {}, output);
      return true;
    }
    inserts ? void(items.insert(items.begin() + *at, node.input_id(1)))
            : void(items.erase(items.begin() + *at));
    items_[output] = std::move(items);
    return false;
  }

  /// Says whether there were any. None of them can fail, since their positions were in range.
  bool drop_unread_containers() {
    graph::Model& model = draft_.model();
    std::vector<std::uint32_t> readers = reader_counts(model);
    std::vector<NodeId>& nodes = model.graphs[graph::main_graph].nodes;
    for (NodeId& node : std::views::reverse(nodes)) {
      const ValueId output = first_output(model, node);
      if (!items_.contains(output) || readers[output] != 0) continue;
      for (const ValueId input : inputs_of(model, std::exchange(node, none))) {
        if (input != none) --readers[input];
      }
    }
    return std::erase(nodes, none) != 0;
  }

 private:
  static std::optional<std::int64_t> position(const InferredNode& node, std::size_t input,
                                              std::int64_t length, std::int64_t last) {
    const auto given = node.has_input(input) ? node.constants(input) : infer::Elements{last};
    if (!given || given->size() != 1) return std::nullopt;
    const std::int64_t index = given->front().value().value_or(last + 1);
    const std::int64_t at = index < 0 ? index + length : index;
    return at >= 0 && at <= last ? std::optional(at) : std::nullopt;
  }

  void split(const InferredNode& node, const infer::Kinship& kinship, Emitter& emit) {
    constexpr std::int64_t most_items = 4096;
    const std::int64_t count = infer::length_of(node.output()).value().value_or(most_items + 1);
    const int axis = infer::MappedAxes(node, kinship).named().value_or(infer::Axes{-1}).front();
    if (count > most_items || axis < 0 || !node.shape(0).constants()) return;
    Inputs items;
    for (std::int64_t first = 0; std::ssize(items) < count;) {
      const infer::Value item = infer::item_at(node.output(), items.size());
      const auto dims = item.shape.constants();
      if (!item.has_rank || !dims) return;
      const bool is_squeezed = item.shape.rank() < node.shape(0).rank();
      if (is_squeezed && !node.shape(0)[axis].is(count)) return;
      const std::int64_t end = first + (is_squeezed ? 1 : (*dims)[axis]);
      items.push_back(
          is_squeezed
              ? emit.node(ops::gather,
                          {node.input_id(0),
                           emit.node(ops::reshape, {emit.integers({first}), emit.integers({})})},
                          {integer_attribute("axis", axis)})
              : emit.node(ops::slice, {node.input_id(0), emit.integers({first}),
                                       emit.integers({end}), emit.integers({axis})}));
      first = end;
    }
    items_[first_output(node.model(), node.id)] = std::move(items);
  }

  Draft& draft_;
  std::map<ValueId, Inputs> items_;
};

}  // namespace

bool unroll_loops(Draft& draft, const analysis::Study& study, const graph::Model& original) {
  return rewrite_main_graph(
      draft, study, [&](const InferredNode& node, const infer::Kinship& kinship, Emitter& emit) {
        if (kinship.family != Family::loop) return false;
        const GraphId body = bodies_of(node.model(), node.id)[0];
        const auto passes = passes_of(node);
        const bool stacks = node.node().outputs.count + 2 > node.node().inputs.count;
        if (!passes || (passes == 0 && stacks) ||
            (passes != 0 && body < original.graphs.size() && has_numbers_for_shapes(node, body)))
          return false;
        unroll(draft, emit, node, *passes);
        return true;
      });
}

bool unpack_sequences(Draft& draft, const analysis::Study& study) {
  Unpacker unpacker(draft);
  const bool has_changed =
      rewrite_main_graph(draft, study, std::bind_front(&Unpacker::rewrite, &unpacker));
  return unpacker.drop_unread_containers() || has_changed;
}

}  // namespace dimwise::rewrite
