// Which version of an operator a model means, and whether there is one.
#include <fmt/core.h>

#include <set>

#include "infer/schema.hpp"
#include "infer/schema_tables.hpp"
#include "infer/wording.hpp"

namespace dimwise::infer {
namespace {

const Schema* version_at(std::span<const Schema> versions, int opset) {
  const Schema* found = nullptr;
  for (const Schema& schema : versions) {
    if (schema.since <= opset) found = &schema;
  }
  return found;
}

// For a domain that is not imported ONNX Runtime takes its own newest opset, which is certain only
// where there is just one.
int effective_opset(const graph::Operator& op, const Domain& domain) {
  return op.opset == 0 && domain.newest_opset == 1 ? 1 : op.opset;
}

std::string_view domain_text(std::string_view domain) {
  return domain.empty() ? "ai.onnx" : domain;
}

class OpsetCheck {
 public:
  OpsetCheck(const graph::Model& model, std::vector<graph::Problem>& problems)
      : model_(model), problems_(problems) {}

  /// `node` is the first that uses the operator.
  bool is_trusted(const graph::Operator& op, graph::NodeId node, bool is_custom) {
    const Domain* const domain = find_domain(op.domain);
    const auto versions = versions_of(op.domain, op.name);
    if (op.opset == 0) report_missing(op.domain, domain != nullptr, node);
    if (domain == nullptr) return true;
    if (versions.empty()) {
      const bool is_defined = is_custom || op.function != graph::none;
      if (is_defined || op.opset > domain->newest_opset) return true;
      report_unknown(op, node);
      return false;
    }
    const int opset = effective_opset(op, *domain);
    if (opset == 0) return false;
    if (opset > domain->newest_opset) report_too_new(op, *domain);

    const Schema* const schema = version_at(versions, opset);
    if (schema != nullptr && schema->status != Schema::Status::removed) {
      check_against_model(op, versions, node);
      return true;
    }
    if (op.function == graph::none) report_unavailable(op, schema, versions.front().since, node);
    return false;
  }

 private:
  void warn_once(std::string_view code, std::string_view domain, std::string message) {
    if (!warned_.emplace(code, domain).second) return;
    problems_.push_back({Severity::warning, code, graph::none, std::move(message)});
  }

  /// The standard forbids it, but published models rely on ONNX Runtime's leniency.
  void report_missing(std::string_view domain, bool is_known, graph::NodeId node) {
    const graph::FunctionId function = model_.graphs[model_.nodes[node].graph].function;
    const bool is_taken = is_known && function == graph::none;
    if (!warned_.emplace(is_taken ? "opset-missing" : "", domain).second) return;
    problems_.push_back(
        {is_taken ? Severity::warning : Severity::error, "opset-missing", graph::none,
         fmt::format("{} uses the domain {} but imports no opset of it; ONNX Runtime {}",
                     function == graph::none
                         ? "the model"
                         : fmt::format("the function '{}'", model_.functions[function].name),
                     domain_text(domain),
                     is_taken ? "takes the newest that it knows" : "refuses it")});
  }

  void report_unknown(const graph::Operator& op, graph::NodeId node) {
    std::vector<std::string_view> names;
    for (const Schema& schema : all_schemas()) {
      if (schema.domain().name.is(op.domain)) names.push_back(schema.name.view());
    }
    problems_.push_back({Severity::error, "unknown-operator", node,
                         fmt::format("is no operator of {}{}", domain_text(op.domain),
                                     did_you_mean(op.name, names))});
  }

  void report_too_new(const graph::Operator& op, const Domain& domain) {
    warn_once("opset-too-new", op.domain,
              fmt::format("opset {} of {} is newer than dimwise knows: its operators are taken as "
                          "they are at opset {}",
                          op.opset, domain_text(op.domain), domain.newest_opset));
  }

  void report_unavailable(const graph::Operator& op, const Schema* removal, int first_opset,
                          graph::NodeId node) {
    if (removal != nullptr) {
      problems_.push_back({Severity::error, "operator-removed", node,
                           fmt::format("was removed in opset {}, and the model has opset {}",
                                       int{removal->since}, op.opset)});
    } else if (op.domain.empty() && first_opset <= oldest_opset) {
      problems_.push_back(
          {Severity::warning, "opset-too-old", node,
           fmt::format(
               "differs at opset {} from the operator that dimwise knows, that of opset {}: "
               "convert the model to opset {} or later with onnx.version_converter",
               op.opset, first_opset, oldest_opset)});
    } else {
      problems_.push_back({Severity::error, "operator-not-in-opset", node,
                           fmt::format("needs opset {} or later, but the model has opset {}",
                                       first_opset, op.opset)});
    }
  }

  // ONNX Runtime inlines a function, and then reads its nodes at the model's opset.
  void check_against_model(const graph::Operator& op, std::span<const Schema> versions,
                           graph::NodeId node) {
    for (const graph::Opset& imported : model_.opsets) {
      if (imported.domain != op.domain || op.opset == 0 || model_.ir_version == 0) continue;
      if (version_at(versions, imported.version) == version_at(versions, op.opset)) continue;
      problems_.push_back(
          {Severity::warning, "function-opset-differs", node,
           fmt::format("is taken at its function's opset {}, but ONNX Runtime takes it at the "
                       "model's opset {}, where the operator differs",
                       op.opset, imported.version)});
    }
  }

  const graph::Model& model_;
  std::vector<graph::Problem>& problems_;
  std::set<std::pair<std::string_view, std::string_view>> warned_;
};

}  // namespace

const Schema* find_schema(const graph::Operator& op) {
  const auto versions = versions_of(op.domain, op.name);
  if (versions.empty()) return nullptr;
  const Schema* const schema = version_at(versions, effective_opset(op, versions[0].domain()));
  return schema != nullptr && schema->status != Schema::Status::removed ? schema : nullptr;
}

std::vector<bool> check_opsets(const graph::Model& model, std::vector<graph::Problem>& problems,
                               const std::function<bool(const graph::Operator&)>& has_custom_rule) {
  OpsetCheck check(model, problems);
  std::vector<bool> is_seen(model.operators.size());
  std::vector<bool> is_trusted(model.operators.size());
  for (graph::NodeId node = 0; node < model.nodes.size(); ++node) {
    const graph::OperatorId op = model.nodes[node].op;
    if (is_seen[op]) continue;
    is_seen[op] = true;
    is_trusted[op] =
        check.is_trusted(model.operators[op], node, has_custom_rule(model.operators[op]));
  }
  return is_trusted;
}

}  // namespace dimwise::infer
