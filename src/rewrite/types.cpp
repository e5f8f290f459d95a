#include "rewrite/types.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "dimwise/notation/formula.hpp"
#include "infer/inputs_declared.hpp"
#include "infer/inputs_names.hpp"
#include "rewrite/queries.hpp"
#include "symbolic/text.hpp"

namespace dimwise::rewrite {
namespace {

using graph::NewDim;
using graph::NewType;
using graph::TypeKind;
using MaybeType = std::optional<NewType>;

/// What both say.
MaybeType common_part(NewType a, const MaybeType& b) {
  if (!b || a.dtype != b->dtype || a.containers != b->containers) return std::nullopt;
  if (a.shape && (!b->shape || a.shape->size() != b->shape->size())) a.shape.reset();
  for (std::size_t axis = 0; a.shape && axis < a.shape->size(); ++axis) {
    if ((*a.shape)[axis] != (*b->shape)[axis]) (*a.shape)[axis] = {};
  }
  return a;
}

/// Whether they have one rank, and numbers on the same axes.
bool fix_the_same_axes(const NewType& a, const NewType& b) {
  if (!a.shape || !b.shape) return !a.shape && !b.shape;
  return std::ranges::equal(*a.shape, *b.shape, {}, &NewDim::size, &NewDim::size);
}

class Typist {
 public:
  Typist(const analysis::Study& study, const Sizes& pinned)
      : study_(study), model_(study.model()), inference_(study.inference()), session_(study) {
    for (const infer::InputSymbol& input : inference_.input_symbols) {
      const sym::Symbol& symbol = study.symbol(input.id);
      const auto pin = pinned.find(symbol.name);
      if (pin != pinned.end()) {
        for (const auto& [value, axis] : input.axes) pinned_axes_[{value, axis}] = pin->second;
      }
      if (infer::is_placeholder(input.original)) continue;
      if (pin != pinned.end()) pinned_names_[input.original] = pin->second;
      dims_[symbol.expr.handle()] = {-1, input.original};
      foreign_names_.insert(input.original);
    }
  }

  graph::Edits run() && {
    derive_all();
    mark_untouchable_graphs();
    graph::Edits edits;
    edits.drops_stray_types = true;
    for (const ValueId id : study_.graph().outputs) is_model_output_[id] = true;
    for (ValueId id = 0; id < model_.values.size(); ++id) {
      if (is_untouchable(model_.values[id].graph)) continue;
      if (MaybeType type = type_to_state(id))
        edits.types.emplace_hint(edits.types.end(), id, std::move(*type));
    }
    return edits;
  }

 private:
  const NewDim& dim_of(sym::Expr size) {
    const auto [entry, is_new] = dims_.try_emplace(size.handle());
    NewDim& dim = entry->second;
    if (!is_new || !size.known()) return dim;
    if (const auto number = size.value()) {
      dim.size = std::max<std::int64_t>(*number, -1);
    } else if (sym::node_of(size).weight <= infer::max_declared_formula_bytes) {
      dim.name = sym::to_string(size);
      // An input's axis that is named "past + seq" is a size of its own.
      while (foreign_names_.contains(dim.name)) dim.name = "(" + dim.name + ")";
      if (dim.name.size() > infer::max_declared_formula_bytes) dim.name.clear();
    }
    return dim;
  }

  /// A size that depends on contents has a name only where one name means one size: not for the
  /// items of a container, and not where ONNX Runtime's own inference would carry it to those.
  MaybeType derive(const infer::Value& value, bool names_contents) {
    if (value.kind == TypeKind::unknown) return {};
    if (value.kind != TypeKind::tensor) return derive_container(value);
    if (value.dtype == DType::unknown) return {};
    NewType type{value.dtype};
    if (!value.has_rank) return type;
    type.shape.emplace().reserve(value.shape.size());
    for (const sym::Expr size : value.shape) {
      const bool is_withheld = !names_contents && size.known() && sym::depends_on_contents(size);
      type.shape->push_back(is_withheld ? NewDim{} : dim_of(size));
    }
    return type;
  }

  MaybeType derive_container(const infer::Value& value) {
    const bool is_map = value.kind == TypeKind::map;
    if (!value.extras || (is_map && value.dtype == DType::unknown)) return {};
    const std::vector<infer::Value>& items = value.extras->items;
    if (items.empty() && !value.extras->item) return {};
    MaybeType type = derive(items.empty() ? *value.extras->item : items.front(), false);
    for (const infer::Value& item : items) {
      if (type) type = common_part(std::move(*type), derive(item, false));
    }
    if (!type) return {};
    type->containers.insert(type->containers.begin(),
                            {value.kind, is_map ? value.dtype : DType::unknown});
    return type;
  }

  [[nodiscard]] MaybeType declared(ValueId id) const {
    NewType type;
    for (graph::TypeId next = model_.values[id].declared; next != none;) {
      const graph::DeclaredType& stated = model_.types[next];
      if (stated.kind != TypeKind::tensor) {
        type.containers.push_back({stated.kind, stated.dtype});
        next = stated.inner;
        continue;
      }
      type.dtype = stated.dtype;
      if (!stated.has_shape) return type;
      type.shape.emplace();
      for (const graph::DeclaredDim& dim : graph::Model::view(model_.dims, stated.dims)) {
        const auto pin = pinned_names_.find(dim.name);
        type.shape->push_back(pin != pinned_names_.end() ? NewDim{pin->second}
                              : dim.size >= 0            ? NewDim{dim.size}
                                                         : NewDim{-1, std::string(dim.name)});
      }
      return type;
    }
    return {};
  }

  [[nodiscard]] std::string_view owner_op(GraphId graph) const {
    const graph::NodeId owner = model_.graphs[graph].owner;
    return owner == none ? "" : model_.operators[model_.nodes[owner].op].name;
  }

  [[nodiscard]] bool is_mapped_over_items(GraphId graph) const {
    for (; graph != none; graph = model_.graphs[graph].parent) {
      if (owner_op(graph) == "SequenceMap") return true;
    }
    return false;
  }

  void derive_all() {
    for (ValueId id = 0; id < model_.values.size(); ++id) {
      if (!inference_.values[id].is_declared) continue;
      const MaybeType kept = declared(id);
      if (!kept || !kept->shape) continue;
      for (const NewDim& dim : *kept->shape) {
        if (notation::is_name(dim.name)) foreign_names_.insert(dim.name);
      }
    }
    for (ValueId id = 0; id < model_.values.size(); ++id) {
      const infer::Value& value = inference_.values[id];
      is_claim_[id] = value.is_declared;
      derived_[id] = derive(value, !is_mapped_over_items(model_.values[id].graph));
    }
    std::vector<bool> is_seen(model_.values.size());
    for (const infer::Call& call : inference_.calls) {
      for (const auto& [id, value] : call.values) {
        const MaybeType type = derive(value, false);
        derived_[id] = !is_seen[id] ? type : type ? common_part(*type, derived_[id]) : type;
        is_seen[id] = true;
        if (value.is_declared) is_claim_[id] = true;
      }
    }
  }

  /// A Loop that makes no pass takes the shapes of its stacks from the types in its body, with 0
  /// for each size that is no number. Other numbers there would be another result.
  [[nodiscard]] bool would_change_empty_stacks(GraphId body) const {
    for (const ValueId made :
         possibly_empty_stacks(model_, inference_, model_.graphs[body].owner)) {
      const MaybeType& fresh = derived_[made];
      const NewType old = declared(made).value_or(NewType{});
      const bool is_scalar = fresh && fresh->shape && fresh->shape->empty();
      if (fresh && !is_scalar && !fix_the_same_axes(*fresh, old)) return true;
    }
    return false;
  }

  void mark_untouchable_graphs() {
    // Functions have value_info from IR version 10 on.
    constexpr std::int64_t first_with_function_types = 10;
    const std::vector<bool> is_followed = fully_followed(model_, inference_, true);
    for (GraphId id = 0; id < model_.graphs.size(); ++id) {
      const graph::FunctionId function = model_.graphs[id].function;
      if ((function != none &&
           (model_.ir_version < first_with_function_types || !is_followed[function])) ||
          (owner_op(id) == "Loop" && would_change_empty_stacks(id))) {
        untouchable_.insert(id);
      }
      for (const auto* listed : {&model_.graphs[id].inputs, &model_.graphs[id].outputs}) {
        if (function != none && model_.functions[function].body == id) break;
        for (const ValueId value : *listed) is_listed_[value] = true;
      }
    }
  }

  [[nodiscard]] bool is_untouchable(GraphId graph) const {
    for (; graph != none; graph = model_.graphs[graph].parent) {
      if (untouchable_.contains(graph)) return true;
    }
    return false;
  }

  [[nodiscard]] MaybeType input_type(ValueId id) const {
    MaybeType type = declared(id);
    if (!type || !type->shape) return type;
    for (int axis = 0; axis < std::ssize(*type->shape); ++axis) {
      const auto pin = pinned_axes_.find({id, axis});
      if (pin != pinned_axes_.end()) (*type->shape)[axis] = {pin->second};
    }
    return type;
  }

  MaybeType type_to_state(ValueId id) {
    const graph::Value& value = model_.values[id];
    if (value.is_input && value.graph == graph::main_graph) return input_type(id);
    MaybeType old = declared(id);
    MaybeType& fresh = derived_[id];
    // The analysis itself rests on the entry of a value whose producer has no rule.
    if (is_claim_[id]) return old;
    if (value.initializer != none && (!old || value.is_input)) return {};
    // ONNX Runtime lets an optional stand in for what it holds.
    if (old && fresh && old->containers != fresh->containers) return old;
    if (!fresh) {
      if (old && !is_listed_[id]) old->shape.reset();
      return old;
    }
    if (!old || !old->shape || !is_listed_[id]) return std::move(fresh);
    if (!fresh->shape) {
      // The checker wants a shape for each of the model's outputs.
      const auto& extras = inference_.values[id].extras;
      const bool has_several_ranks = extras && !extras->alternatives.empty();
      if (is_model_output_[id] || !has_several_ranks) fresh->shape = old->shape;
    } else if (is_model_output_[id] && fresh->shape->size() == old->shape->size()) {
      // What the author says of an output is all that its users have, where nothing is derived.
      for (std::size_t axis = 0; axis < old->shape->size(); ++axis) {
        if ((*fresh->shape)[axis] == NewDim{}) (*fresh->shape)[axis] = (*old->shape)[axis];
      }
    }
    return std::move(fresh);
  }

  const analysis::Study& study_;
  const graph::Model& model_;
  const infer::Inference& inference_;
  analysis::Study::Session session_;
  std::map<std::pair<ValueId, int>, std::int64_t> pinned_axes_;
  std::unordered_map<std::string_view, std::int64_t> pinned_names_;
  /// The file's own names of axes, where they stay.
  std::unordered_set<std::string> foreign_names_;
  std::unordered_map<std::uint32_t, NewDim> dims_;
  std::set<GraphId> untouchable_;

  // By ValueId.
  std::vector<MaybeType> derived_ = std::vector<MaybeType>(model_.values.size());
  std::vector<bool> is_claim_ = std::vector<bool>(model_.values.size());
  /// Among the inputs or the outputs of a graph.
  std::vector<bool> is_listed_ = std::vector<bool>(model_.values.size());
  std::vector<bool> is_model_output_ = std::vector<bool>(model_.values.size());
};

}  // namespace

graph::Edits stated_types(const analysis::Study& study, const Sizes& pinned) {
  return Typist(study, pinned).run();
}

bool follows_from(const graph::Edits& claimed, const graph::Edits& known,
                  const analysis::Study& study) {
  const analysis::Study::Session session(study);
  const sym::FactScope scope;
  if (!analysis::learn_all(study.conditions())) return true;
  const infer::DeclaredSizes sizes(study.inference(), true);
  using Key = std::pair<std::int64_t, std::string_view>;
  std::set<std::pair<Key, Key>> proved;
  const auto follows = [&](const NewDim& claim, const NewDim& fact) {
    if (claim == fact || claim == NewDim{}) return true;
    return !proved.emplace(Key(claim.size, claim.name), Key(fact.size, fact.name)).second ||
           sym::proves(sizes.of({claim.size, claim.name}) == sizes.of({fact.size, fact.name}));
  };
  return std::ranges::all_of(claimed.types, [&](const auto& entry) {
    const NewType& claim = entry.second;
    if (!claim.shape) return true;
    const auto fact = known.types.find(entry.first);
    return fact != known.types.end() && fact->second.shape &&
           std::ranges::equal(*claim.shape, *fact->second.shape, follows);
  });
}

}  // namespace dimwise::rewrite
