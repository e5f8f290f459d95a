// What an operator's schema says: how many inputs, which attributes, which element types.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "graph/model.hpp"
#include "infer/value.hpp"

namespace dimwise::infer {

struct Schema;

/// The schema in force for an operator at its opset version, or null.
const Schema* find_schema(const graph::Operator& op);

/// Checks the node's arity and attributes, and the types of its inputs (null where left out), and
/// gives each output the kind and element type that the schema implies. False after adding errors.
/// It runs for every node, so it must not allocate on success.
bool apply_schema(const Schema& schema, const graph::Model& model, graph::NodeId node,
                  std::span<Value* const> inputs, std::span<Value> outputs,
                  std::vector<graph::Problem>& problems);

/// Reports, once for each operator, opsets that are missing, too old or newer than the tables, and
/// operators that their domain does not have at the model's opset. Gives for each of the model's
/// operators whether a built-in rule may be trusted with it.
std::vector<bool> check_opsets(const graph::Model& model, std::vector<graph::Problem>& problems,
                               const std::function<bool(const graph::Operator&)>& has_custom_rule);

}  // namespace dimwise::infer
