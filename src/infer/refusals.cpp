#include "infer/refusals.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "infer/kernels.hpp"
#include "infer/rules/misreads.hpp"

namespace dimwise::infer {
namespace {

using graph::none;
using graph::ValueId;

void refuse(Inference& result, graph::NodeId node, std::string message) {
  result.findings.push_back({{Severity::warning, refusal::refused, node, std::move(message)}});
}

void check_versions(const graph::Model& model, Releases releases, Inference& result) {
  const auto check = [&](Releases able, const std::string& what) {
    if (releases.meets(able)) return;
    refuse(result, none, fmt::format("{} is newer than {} loads", what, describe(releases)));
  };
  check(releases_with_ir_version(model.ir_version), fmt::format("IR version {}", model.ir_version));
  for (const graph::Opset& opset : model.opsets) {
    check(releases_with_opset(opset.domain, opset.version),
          fmt::format("opset {} of {}", opset.version,
                      opset.domain.empty() ? "ai.onnx" : opset.domain));
  }
}

/// It inlines a function, and then looks for the domains of its nodes among the model's imports.
void check_nested_calls(const graph::Model& model, Inference& result) {
  std::vector<bool> is_seen(model.operators.size());
  for (graph::NodeId id = 0; id < model.nodes.size() && model.ir_version != 0; ++id) {
    const graph::Operator& op = model.operators[model.nodes[id].op];
    if (op.function == none || op.opset == 0 || is_seen[model.nodes[id].op]) continue;
    is_seen[model.nodes[id].op] = true;
    if (std::ranges::count(model.opsets, op.domain, &graph::Opset::domain) != 0) continue;
    refuse(result, id,
           fmt::format("is of the domain {}, which ONNX Runtime needs the model itself to import",
                       op.domain));
  }
}

/// onnx's inference reads such an input, and has no access to external data.
void check_external_sizes(const graph::Model& model, Inference& result) {
  if (std::ranges::none_of(model.tensors, &graph::Tensor::is_external)) return;
  for (graph::NodeId id = 0; id < model.nodes.size(); ++id) {
    const OperatorRecord* const record = record_of(model.operators[model.nodes[id].op]);
    const auto inputs = model.inputs_of(model.nodes[id]);
    for (std::size_t i = 0; i < inputs.size() && record != nullptr; ++i) {
      if (inputs[i] == none || !record->traits.sizes.has(i)) continue;
      const graph::Value& input = model.values[inputs[i]];
      if (input.initializer == none || !model.tensors[input.initializer].is_external) continue;
      refuse(result, id,
             "takes a size from external data, which ONNX Runtime cannot read while it loads: keep "
             "small tensors in the model's own file");
      break;
    }
  }
}

/// Folding a Shape removes the nodes that only it reads, and overlooks those of a branch that has
/// just taken the place of its If.
void find_values_lost_in_folding(const graph::Model& model, Inference& result) {
  std::vector<bool> is_settled(model.nodes.size());
  std::vector<ValueId> measured;
  for_each_node(model, result, [&](const InferredNode& node) {
    if (has_trait(node.op(), takes_a_branch)) is_settled[node.id] = node.constants(0).has_value();
    if (has_trait(node.op(), reads_only_shape) && node.output().shape.rank() == 1 &&
        node.input(0).has_rank && node.shape(0).count().is_constant())
      measured.push_back(node.input_id(0));
  });
  std::vector<int> readers(model.values.size());
  std::vector<graph::NodeId> settled_reader(model.values.size(), none);
  for (const graph::Graph& one : model.graphs) {
    const bool is_inlined = one.owner != none && is_settled[one.owner];
    for (const ValueId output : one.outputs) {
      if (output != none) ++readers[output];
    }
    for (const graph::NodeId id : one.nodes) {
      for (const ValueId input : model.inputs_of(model.nodes[id])) {
        if (input == none) continue;
        if (is_inlined && model.values[input].graph == one.parent) {
          settled_reader[input] = one.owner;
        } else {
          ++readers[input];
        }
      }
    }
  }
  while (!measured.empty()) {
    const ValueId value = measured.back();
    measured.pop_back();
    if (value == none || model.values[value].producer == none || --readers[value] != 0 ||
        result.values[value].constant != none)
      continue;
    std::ranges::copy(model.inputs_of(model.nodes[model.values[value].producer]),
                      std::back_inserter(measured));
    if (settled_reader[value] == none) continue;
    result.findings.push_back(
        {{Severity::warning, refusal::misread, settled_reader[value],
          "always takes one branch, and ONNX Runtime may then remove a value that the branch reads "
          "along with its Shape: `dimwise fold` repairs it"}});
    return;
  }
}

}  // namespace

bool is_refusal(const graph::Problem& problem) {
  constexpr auto codes = std::to_array<std::string_view>(
      {refusal::no_kernel, refusal::refused, refusal::misread, "external-data-outside",
       "function-opset-differs", "repeated-weight", "unlisted-weight"});
  return std::ranges::find(codes, problem.code) != codes.end();
}

void find_refusals_of_file(const graph::Model& model, Releases releases, Inference& result) {
  // A graph that came from no file has the newest opset by default.
  if (model.ir_version != 0) check_versions(model, releases, result);
  if (!model.functions.empty()) check_nested_calls(model, result);
  check_external_sizes(model, result);
}

void find_misreads(const graph::Model& model, Inference& result) {
  if (model.graphs.size() > 1) find_values_lost_in_folding(model, result);
  const Misreads misreads(model, result);
  for_each_node(model, result, [&](const InferredNode& node) {
    const auto is_hidden = [&](std::size_t input) {
      const graph::NodeId producer = model.values[node.input_id(input)].producer;
      return producer != graph::none &&
             model.nodes[producer].name.starts_with(graph::safeguard_prefix);
    };
    // onnx infers a loop's body once, and knows nothing of one pass.
    if (std::ranges::all_of(misreads.of(node), is_hidden) || is_in_a_pass(result, node.scope.visit))
      return;
    result.findings.push_back(
        {{Severity::warning, refusal::misread, node.id,
          "runs otherwise than onnx infers, and ONNX Runtime builds on that inference when it "
          "loads the model: `dimwise annotate` repairs it"},
         node.scope.place_of(node.id).call});
  });
}

}  // namespace dimwise::infer
