#include "infer/schema.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "infer/schema_tables.hpp"
#include "infer/wording.hpp"

namespace dimwise::infer {
namespace {

using Arity = Parameter::Arity;

constexpr std::array<TypeKind, 4> kinds{TypeKind::tensor, TypeKind::sequence, TypeKind::optional,
                                        TypeKind::map};

std::string_view kind_text(graph::AttributeKind kind) {
  constexpr auto texts = std::to_array<std::string_view>(
      {"without a type or a value", "a float", "an integer", "a string", "a tensor", "a graph",
       "a list of floats", "a list of integers", "a list of strings", "a list of tensors",
       "a list of graphs", "a sparse tensor", "a list of sparse tensors", "a type",
       "a list of types"});
  return texts[static_cast<std::size_t>(kind)];
}

std::string limits_text(Schema::Limits limits, std::string_view noun) {
  const int least = limits.least;
  const int most = limits.most;
  const std::string_view plural = least == 1 ? "" : "s";
  if (most == Schema::Limits::unbounded)
    return fmt::format("at least {} {}{}", least, noun, plural);
  if (least == most) return fmt::format("{} {}{}", least, noun, plural);
  return fmt::format("{} {} {} {}s", least, most == least + 1 ? "or" : "to", most, noun);
}

std::string types_text(const TypeSet& types) {
  std::vector<std::string> names;
  for (std::size_t k = 0; k < kinds.size(); ++k) {
    for (std::uint32_t rest = types[k]; rest != 0; rest &= rest - 1) {
      names.push_back(type_text(kinds[k], static_cast<DType>(std::countr_zero(rest))));
    }
  }
  if (names.empty()) return "a sparse tensor";
  return join_words(std::vector<std::string_view>(names.begin(), names.end()), " or ");
}

bool admits(const TypeSet& types, const Value& value) {
  if (value.kind == TypeKind::unknown) return true;
  const std::uint32_t mask = types[static_cast<std::size_t>(value.kind) - 1];
  if (value.kind == TypeKind::sequence && value.extras && value.extras->item &&
      value.extras->item->kind == TypeKind::map) {
    return (mask & 1U) != 0;
  }
  if (value.dtype == DType::unknown) return mask != 0;
  return ((mask >> static_cast<unsigned>(value.dtype)) & 1U) != 0;
}

/// What every member of the set has in common.
void imply_type(const TypeSet& types, Value& output) {
  if (std::count(types.begin(), types.end(), 0U) != 3) return;
  for (std::size_t k = 0; k < kinds.size(); ++k) {
    if (types[k] == 0) continue;
    output.kind = kinds[k];
    if (std::has_single_bit(types[k]))
      output.dtype = static_cast<DType>(std::countr_zero(types[k]));
  }
}

/// The last parameter takes all that remain.
const Parameter& parameter_at(std::span<const Parameter> parameters, std::size_t index) {
  return parameters[std::min(index, parameters.size() - 1)];
}

class NodeCheck {
 public:
  NodeCheck(const Schema& schema, const graph::Model& model, graph::NodeId node,
            std::vector<graph::Problem>& problems)
      : schema_(schema), model_(model), id_(node), node_(model.nodes[node]), problems_(problems) {}

  bool run(std::span<Value* const> inputs, std::span<Value> outputs) {
    if (check_count(inputs.size(), schema_.input_count, "input", "wrong-input-count")) {
      check_inputs(inputs);
    }
    check_outputs();
    check_attributes();
    if (passed_) type_outputs(outputs);
    return passed_;
  }

 private:
  [[nodiscard]] int opset() const { return model_.operators[node_.op].opset; }

  // What the tables refuse, a later opset may well allow.
  void report(std::string_view code, std::string message) {
    const int newest = schema_.domain().newest_opset;
    if (opset() > newest) message += fmt::format(", as far as is known from opset {}", newest);
    problems_.push_back(
        {opset() > newest ? Severity::warning : Severity::error, code, id_, std::move(message)});
    passed_ = false;
  }

  [[nodiscard]] std::string at_opset() const {
    return schema_.domain_index == 0 && opset() > 0 ? fmt::format(" at opset {}", opset()) : "";
  }

  bool check_count(std::size_t count, Schema::Limits limits, std::string_view noun,
                   std::string_view code) {
    if (count >= limits.least &&
        (count <= limits.most || limits.most == Schema::Limits::unbounded)) {
      return true;
    }
    report(code,
           fmt::format("needs {}{}, but has {}", limits_text(limits, noun), at_opset(), count));
    return false;
  }

  [[nodiscard]] std::string_view input_name(std::size_t index) const {
    const auto ids = model_.inputs_of(node_);
    return index < ids.size() && ids[index] != graph::none ? model_.values[ids[index]].name : "";
  }

  void check_inputs(std::span<Value* const> inputs) {
    const auto parameters = schema_.inputs();
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      const Parameter& parameter = parameter_at(parameters, i);
      if (inputs[i] == nullptr) {
        if (parameter.arity != Arity::single) continue;
        report("missing-input", fmt::format("needs input {} ({}){}, but leaves it out", i,
                                            parameter.name.view(), at_opset()));
      } else if (!admits(parameter.types(), *inputs[i])) {
        report("unsupported-type",
               fmt::format("needs input {} ({}) to be {}{}, but '{}' is {}", i,
                           parameter.name.view(), types_text(parameter.types()), at_opset(),
                           input_name(i), type_text(inputs[i]->kind, inputs[i]->dtype)));
      } else if (parameter.arity != Arity::mixed && inputs[i]->kind != TypeKind::unknown) {
        bind(groups_[parameter.group], *inputs[i], i);
      }
    }
  }

  struct Group {
    TypeKind kind = TypeKind::unknown;
    DType dtype = DType::unknown;
    bool is_reported = false;
    std::uint32_t first_input = 0;
  };

  void bind(Group& group, const Value& input, std::size_t index) {
    if (group.dtype == DType::unknown) {
      group = {input.kind, input.dtype, false, static_cast<std::uint32_t>(index)};
      return;
    }
    const bool agrees =
        input.kind == group.kind && (input.dtype == group.dtype || input.dtype == DType::unknown);
    if (agrees || group.is_reported) return;
    group.is_reported = true;
    report("type-mismatch",
           fmt::format("needs inputs {} and {} to have one type, but '{}' is {} and '{}' is {}",
                       group.first_input, index, input_name(group.first_input),
                       type_text(group.kind, group.dtype), input_name(index),
                       type_text(input.kind, input.dtype)));
  }

  void check_outputs() {
    const auto ids = model_.outputs_of(node_);
    if (!check_count(ids.size(), schema_.output_count, "output", "wrong-output-count")) return;
    if (ids.size() < 8 && ((schema_.refused_output_counts >> ids.size()) & 1U) != 0) {
      report("wrong-output-count", fmt::format("cannot have {} outputs{}", ids.size(), at_opset()));
    }
    for (std::size_t i = 0; i < ids.size(); ++i) {
      if (ids[i] != graph::none) continue;
      const Parameter& parameter = parameter_at(schema_.outputs(), i);
      if (parameter.arity != Arity::single) continue;
      report("missing-output",
             fmt::format("needs output {} ({}), but leaves it out", i, parameter.name.view()));
    }
  }

  void check_attributes() {
    const auto specs = schema_.attributes();
    std::uint64_t seen = 0;
    for (const graph::Attribute& attribute : model_.attributes_of(node_)) {
      const auto spec = std::find_if(specs.begin(), specs.end(), [&](const AttributeSpec& listed) {
        return listed.name.is(attribute.name);
      });
      if (spec == specs.end()) {
        check_unlisted(attribute.name);
        continue;
      }
      const std::uint64_t bit = std::uint64_t{1} << (spec - specs.begin());
      if ((seen & bit) != 0) {
        report("repeated-attribute", fmt::format("has the attribute '{}' twice", attribute.name));
      } else if (attribute.kind != spec->kind && !attribute.is_reference) {
        report("wrong-attribute-type",
               fmt::format("needs the attribute '{}' to be {}, but it is {}", attribute.name,
                           kind_text(spec->kind), kind_text(attribute.kind)));
      }
      seen |= bit;
    }
    for (std::size_t i = 0; i < specs.size(); ++i) {
      if (!specs[i].is_required || ((seen >> i) & 1U) != 0) continue;
      report("missing-attribute",
             fmt::format("needs the attribute '{}'{}", specs[i].name.view(), at_opset()));
    }
  }

  void check_unlisted(std::string_view name) {
    if (schema_.status == Schema::Status::lenient || name.starts_with("__")) return;
    std::vector<std::string_view> known;
    for (const AttributeSpec& spec : schema_.attributes()) known.push_back(spec.name.view());
    const auto inputs = schema_.inputs();
    const bool is_input = std::any_of(inputs.begin(), inputs.end(),
                                      [&](const Parameter& input) { return input.name.is(name); });
    report("unknown-attribute",
           fmt::format("has the attribute '{}', which it does not take{}{}", name, at_opset(),
                       is_input ? " (it is an input there)" : did_you_mean(name, known)));
  }

  void type_outputs(std::span<Value> outputs) const {
    const auto parameters = schema_.outputs();
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      const Parameter& parameter = parameter_at(parameters, i);
      const Group& group = groups_[parameter.group];
      const bool is_bound = parameter.arity != Arity::mixed && group.kind != TypeKind::unknown;
      if (is_bound) {
        outputs[i].kind = group.kind;
        outputs[i].dtype = group.dtype;
      }
      if (!is_bound || group.dtype == DType::unknown) imply_type(parameter.types(), outputs[i]);
    }
  }

  const Schema& schema_;
  const graph::Model& model_;
  graph::NodeId id_;
  const graph::Node& node_;
  std::vector<graph::Problem>& problems_;
  std::array<Group, Parameter::max_groups> groups_;
  bool passed_ = true;
};

}  // namespace

bool apply_schema(const Schema& schema, const graph::Model& model, graph::NodeId node,
                  std::span<Value* const> inputs, std::span<Value> outputs,
                  std::vector<graph::Problem>& problems) {
  return NodeCheck(schema, model, node, problems).run(inputs, outputs);
}

}  // namespace dimwise::infer
