#include "deploy/likeness.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <ranges>
#include <string>
#include <vector>

#include "graph/name_hash.hpp"
#include "graph/tensor.hpp"
#include "rewrite/editor/operators.hpp"
#include "rewrite/fold/rounds.hpp"
#include "rewrite/hazards.hpp"

namespace dimwise::deploy {
namespace {

using analysis::Study;
using graph::GraphId;
using graph::NodeId;
using graph::none;
using graph::ValueId;

using Number = std::size_t;
using Dictionary = graph::NameMap<std::string, Number>;

/// By ValueId: an integer or a truth is computed from it and from no contents, or a size.
std::vector<bool> steering_values(const Study& study) {
  const graph::Model& model = study.model();
  const std::vector<rewrite::Basis> bases = rewrite::bases_of_nodes(model);
  std::vector<bool> steers(model.values.size());
  for (const std::vector<GraphId> graphs = rewrite::graphs_in_use(model);
       const GraphId graph : std::views::reverse(graphs)) {
    for (const NodeId node : std::views::reverse(model.graphs[graph].nodes)) {
      const auto is_discrete = [&](ValueId id) {
        const DType dtype = id == none ? DType::float32 : study.inference().values[id].dtype;
        return !(is_floating(dtype) || (is_integer(dtype) && dtype_bits(dtype) <= 8)) ||
               (id != none && steers[id]);
      };
      const bool passes_on = bases[node] != rewrite::Basis::contents &&
                             std::ranges::any_of(rewrite::outputs_of(model, node), is_discrete) &&
                             !rewrite::has_trait(model, node, infer::reads_only_shape);
      const infer::OperatorRecord* const record =
          infer::record_of(model.operators[model.nodes[node].op]);
      const auto inputs = rewrite::inputs_of(model, node);
      for (std::size_t i = 0; i < inputs.size(); ++i) {
        if (inputs[i] != none && (passes_on || (record != nullptr && record->traits.sizes.has(i))))
          steers[inputs[i]] = true;
      }
    }
  }
  return steers;
}

class Numbering {
 public:
  /// `inputs` are in an order that both models share.
  Numbering(const Study& study, const std::vector<ValueId>& inputs, Dictionary& dictionary)
      : study_(study),
        model_(study.model()),
        dictionary_(dictionary),
        steers_(steering_values(study)),
        values_(model_.values.size(), 0) {
    for (const ValueId input : study.graph().inputs) values_[input] = unique();
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      const graph::TensorId fallback = model_.values[inputs[i]].initializer;
      values_[inputs[i]] = number(fmt::format(
          "input {} {}", i, fallback == none ? 0 : of_tensor(fallback, steers_[inputs[i]])));
    }
    const Study::Session session(study);
    ruled_by_loading_ = rewrite::nodes_ruled_by_loading(study);
    nodes_ = of_nodes(graph::main_graph, 0);
  }

  [[nodiscard]] Number of(ValueId value) const { return values_[value]; }
  /// In the order of the main graph.
  [[nodiscard]] const std::vector<Number>& nodes() const { return nodes_; }

 private:
  Number number(std::string key) {
    return dictionary_.try_emplace(std::move(key), dictionary_.size() + 1).first->second;
  }
  Number unique() { return number(fmt::format("unique {}", dictionary_.size())); }

  Number of_tensor(graph::TensorId id, bool steers) {
    constexpr std::int64_t most_settings = 8;
    const graph::Tensor& tensor = model_.tensors[id];
    const bool may_be_weight =
        is_floating(tensor.dtype) || (is_integer(tensor.dtype) && dtype_bits(tensor.dtype) <= 8);
    const std::string type = graph::describe_tensor(tensor);
    if (may_be_weight && !steers && graph::element_count(tensor) > most_settings)
      return number("weight " + type);
    std::string buffer;
    const auto raw = graph::is_constant(tensor) ? graph::read_raw(tensor, buffer) : std::nullopt;
    return raw ? number(fmt::format("tensor {} {}", type, *raw)) : unique();
  }

  Number of_attribute(const graph::Attribute& attribute, bool steers, int depth) {
    using enum graph::AttributeKind;
    const auto list = [&](const auto& array) { return graph::Model::view(array, attribute.list); };
    std::string key =
        fmt::format("{} {} {} {} {:?} ", attribute.name, static_cast<int>(attribute.kind),
                    attribute.is_reference, attribute.real, attribute.text);
    if (attribute.is_reference) return number(std::move(key));
    switch (attribute.kind) {
      case real:
      case text: break;
      case integer: key += std::to_string(attribute.integer); break;
      case integers: key += fmt::format("{}", list(model_.integers)); break;
      case reals: key += fmt::format("{}", list(model_.reals)); break;
      case texts: key += fmt::format("{}", list(model_.texts)); break;
      case tensor:
        key += std::to_string(of_tensor(static_cast<graph::TensorId>(attribute.integer), steers));
        break;
      case graph:
        key += std::to_string(of_body(static_cast<GraphId>(attribute.integer), depth + 1));
        break;
      default: return unique();
    }
    return number(std::move(key));
  }

  Number of_body(GraphId id, int depth) {
    const graph::Graph& body = model_.graphs[id];
    for (std::size_t i = 0; i < body.inputs.size(); ++i)
      values_[body.inputs[i]] = number(fmt::format("parameter {} {}", depth, i));
    const std::vector<Number> all = of_nodes(id, depth);
    std::set<Number> may_fail;
    for (std::size_t i = 0; i < all.size(); ++i) {
      if (operators_.must_stay(body.nodes[i])) may_fail.insert(all[i]);
    }
    std::vector<Number> results;
    results.reserve(body.outputs.size());
    for (const ValueId output : body.outputs)
      results.push_back(output == none ? 0 : values_[output]);
    return number(fmt::format("body {} {}", results, may_fail));
  }

  Number of_function(graph::FunctionId id) {
    if (const auto known = functions_.find(id); known != functions_.end()) return known->second;
    std::vector<Number> parts{of_body(model_.functions[id].body, 0)};
    for (const graph::Attribute& fallback :
         graph::Model::view(model_.attributes, model_.functions[id].defaults))
      parts.push_back(of_attribute(fallback, true, 0));
    return functions_[id] = number(fmt::format("function {}", parts));
  }

  /// Such as the safeguards that a rewrite adds.
  [[nodiscard]] bool is_no_op(NodeId id) const {
    if (rewrite::standard_op(model_, id) != rewrite::ops::reshape || study_.fails() ||
        rewrite::first_output(model_, id) == none)
      return false;
    const infer::Value& input = study_.inference().values[rewrite::input_of(model_, id, 0)];
    const infer::Value& output = study_.inference().values[rewrite::first_output(model_, id)];
    return input.has_rank && output.has_rank && input.shape.is(output.shape);
  }

  Number of_node(NodeId id, int depth) {
    const graph::Node& node = model_.nodes[id];
    const graph::Operator& op = model_.operators[node.op];
    const ValueId first = rewrite::first_output(model_, id);
    const bool is_constant = rewrite::has_trait(model_, id, infer::holds_constant) && first != none;
    if (is_constant && study_.inference().values[first].constant != none)
      return values_[first] = of_tensor(study_.inference().values[first].constant, steers_[first]);
    std::vector<Number> inputs;
    for (const ValueId input : model_.inputs_of(node))
      inputs.push_back(input == none ? 0 : values_[input]);
    if (std::ranges::binary_search(ruled_by_loading_, id)) inputs.push_back(unique());
    std::set<Number> attributes;
    for (const graph::Attribute& attribute : model_.attributes_of(node))
      attributes.insert(of_attribute(attribute, !is_constant || steers_[first], depth));
    const Number own =
        number(fmt::format("node {:?} {} {} {} {} {}", graph::full_name(op), op.opset,
                           op.function == none ? 0 : of_function(op.function), inputs, attributes,
                           node.outputs.count));
    for (std::size_t i = 0; i < node.outputs.count; ++i) {
      if (const ValueId output = model_.outputs_of(node)[i]; output != none)
        values_[output] = number(fmt::format("output {} {}", own, i));
    }
    if (is_no_op(id)) values_[first] = inputs.front();
    return own;
  }

  std::vector<Number> of_nodes(GraphId id, int depth) {
    const graph::Graph& graph = model_.graphs[id];
    for (const ValueId weight : graph.initializers) {
      if (values_[weight] == 0)
        values_[weight] = of_tensor(model_.values[weight].initializer, steers_[weight]);
    }
    std::vector<Number> numbers;
    numbers.reserve(graph.nodes.size());
    for (const NodeId node : graph.nodes) numbers.push_back(of_node(node, depth));
    return numbers;
  }

  const Study& study_;
  const graph::Model& model_;
  Dictionary& dictionary_;
  std::vector<bool> steers_;
  rewrite::Operators operators_{model_, study_.inference().is_unproved};
  /// By ValueId. One that is left out has 0.
  std::vector<Number> values_;
  std::vector<Number> nodes_;
  /// Their results depend on the shapes that each file states.
  std::vector<NodeId> ruled_by_loading_;
  std::map<graph::FunctionId, Number> functions_;
};

Likeness compare(const Study& before, const Study& after, const Pairing& pairing) {
  std::vector<ValueId> old_inputs;
  std::vector<ValueId> new_inputs;
  for (const auto& [old, now] : pairing.inputs) {
    old_inputs.push_back(old);
    new_inputs.push_back(now);
  }
  Dictionary dictionary;
  const Numbering old(before, old_inputs, dictionary);
  const Numbering now(after, new_inputs, dictionary);
  const std::set known(old.nodes().begin(), old.nodes().end());
  const rewrite::Operators operators(after.model(), after.inference().is_unproved);
  Likeness likeness{!after.fails(), {}};
  for (std::size_t i = 0; i < now.nodes().size(); ++i)
    likeness.fails_no_more &=
        known.contains(now.nodes()[i]) || !operators.must_stay(after.graph().nodes[i]);
  for (const Pair& output : pairing.outputs) {
    if (old.of(output.before) == now.of(output.after)) likeness.same_outputs.insert(output.before);
  }
  return likeness;
}

/// Only the study of a rewrite knows each node that may fail, and it takes no size for granted.
std::shared_ptr<const Study> exact_study(const Study& study, bool is_folded) {
  rewrite::Work work = rewrite::start(study, {.checks = false});
  work.options.dims.clear();
  work.options.input_shapes.clear();
  work.options.assumptions.clear();
  work.options.values.clear();
  work.options.exclusions.clear();
  work.options.ties.clear();
  if (is_folded) rewrite::folding::fold_in_rounds(work);
  work.study();
  return work.latest;
}

}  // namespace

Likeness likeness_of(const Study& before, const Study& after, const Pairing& pairing,
                     bool once_folded) {
  return compare(*exact_study(before, once_folded), *exact_study(after, once_folded), pairing);
}

}  // namespace dimwise::deploy
