#include "analysis/options.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <set>
#include <utility>

#include "analysis/custom_rule.hpp"
#include "conditions/question.hpp"
#include "dimwise/core/error.hpp"
#include "infer/inputs_declared.hpp"
#include "infer/stored.hpp"
#include "infer/wording.hpp"

namespace dimwise::analysis {
namespace {

using graph::none;

constexpr std::int64_t free_axis = -1;

std::vector<graph::ValueId> fed_inputs(const graph::Model& model) {
  std::vector<graph::ValueId> ids = model.graphs[graph::main_graph].inputs;
  std::erase_if(ids, [&](graph::ValueId id) { return model.values[id].initializer != none; });
  return ids;
}

class Resolver {
 public:
  Resolver(const AnalysisOptions& given, const Naming& naming, Tying tying)
      : naming_(naming),
        model_(*naming.model()),
        tying_(tying),
        options_(options_without_sizes(given)) {}

  infer::Options run(const AnalysisOptions& given) && {
    options_.keep_calls = given.list_bodies;
    for (const auto& [input, dims] : given.input_shapes) add_shape(input, dims);
    for (const auto& [name, range] : given.dims) {
      for (const std::string& size : sizes_named(name)) {
        options_.dims.push_back({size, {range.min, range.max.value_or(sym::Interval::no_high)}});
      }
    }
    for (const auto& [input, elements] : given.values) {
      options_.values.push_back({input, elements});
      for (std::string& element : options_.values.back().elements) spell_out(element);
    }
    options_.assumptions = given.assumptions;
    for (std::string& formula : options_.assumptions) spell_out(formula);
    std::ranges::copy(equations_, std::back_inserter(options_.assumptions));
    if (tying_ != Tying::none) options_.ties = ties_of(naming_.groups(), tying_ == Tying::all);
    return std::move(options_);
  }

 private:
  [[nodiscard]] std::vector<std::string> sizes_named(std::string_view name) const {
    const SizeGroup* const group = naming_.group_named(name);
    if (group == nullptr) return {std::string(name)};
    const bool is_one =
        tying_ == Tying::all || (tying_ != Tying::none && group->members.size() == 1);
    return is_one ? std::vector{group->name} : group->members;
  }

  /// A formula speaks of a short name as one size.
  void spell_out(std::string& formula) {
    infer::rename_in(formula, [this](std::string_view name) {
      const std::vector<std::string> sizes = sizes_named(name);
      for (const std::string& other : std::span(sizes).subspan(1)) {
        equations_.insert(fmt::format("{} == {}", other, sizes[0]));
      }
      return sizes[0];
    });
  }

  void add_shape(const std::string& name, const Dims& sizes) {
    const graph::ValueId id = input_named(model_, name);
    if (id == none && name.empty()) {
      std::vector<std::string_view> names;
      for (const graph::ValueId input : fed_inputs(model_))
        names.push_back(model_.values[input].name);
      throw Error(
          "unknown-input",
          fmt::format("a shape without a name needs a model with one input, and this has {}",
                      names.empty() ? "none" : infer::join_words(names, " and ")));
    }
    if (id != none && std::ranges::count(sizes, free_axis) != 0) return add_axes(id, sizes);
    options_.input_shapes.push_back(
        {id == none ? name : std::string(model_.values[id].name), sizes});
  }

  /// Of a shape with free axes, the others are so many sizes.
  void add_axes(graph::ValueId id, const Dims& sizes) {
    const graph::Value& input = model_.values[id];
    if (!declares_shape(model_, id)) {
      throw Error("invalid-option",
                  fmt::format("the input '{}' declares no shape, so none of its axes can stay free",
                              input.name));
    }
    const graph::DeclaredType& type = model_.types[input.declared];
    const auto fits = [](const graph::DeclaredDim& dim, std::int64_t size) {
      return dim.size < 0 || size == free_axis || dim.size == size;
    };
    if (!std::ranges::equal(graph::Model::view(model_.dims, type.dims), sizes, fits)) {
      const char* const hint =
          type.dims.count == sizes.size() ? "; `dimwise free` makes fixed sizes dynamic" : "";
      throw Error("input-shape-mismatch",
                  fmt::format("the input '{}' cannot have the shape [{}]: it is {}{}", input.name,
                              fmt::join(sizes, ", "), infer::declared_text(model_, type), hint));
    }
    for (const infer::InputSymbol& symbol : naming_.bare()->inference().input_symbols) {
      for (const auto& [holder, axis] : symbol.axes) {
        if (holder == id && sizes[axis] != free_axis)
          options_.dims.push_back({symbol.shared_name, sym::Interval::exactly(sizes[axis])});
      }
    }
  }

  const Naming& naming_;
  const graph::Model& model_;
  Tying tying_;
  infer::Options options_;
  std::set<std::string> equations_;
};

}  // namespace

graph::ValueId input_named(const graph::Model& model, std::string_view name) {
  if (name.empty()) {
    const std::vector<graph::ValueId> fed = fed_inputs(model);
    return fed.size() == 1 ? fed[0] : none;
  }
  const std::vector<graph::ValueId>& inputs = model.graphs[graph::main_graph].inputs;
  const auto found =
      std::ranges::find(inputs, name, [&](graph::ValueId id) { return model.values[id].name; });
  return found == inputs.end() ? none : *found;
}

infer::Options options_without_sizes(const AnalysisOptions& given) {
  infer::Options options;
  for (const CustomRule& rule : given.rules) options.rules.push_back(adapt(rule));
  options.freeze_initializers = given.freeze_initializers;
  options.use_stored_assumptions = given.use_stored_assumptions;
  options.runtime = given.runtime;
  options.names = given.option_names;
  return options;
}

infer::Options resolve(const AnalysisOptions& given, const Naming& naming, Tying tying) {
  return Resolver(given, naming, tying).run(given);
}

std::vector<std::string> drop_absent_names(AnalysisOptions& given, const Naming& naming) {
  std::vector<std::string> absent;
  const auto drop = [&absent](auto& entries, const auto& is_present) {
    std::erase_if(entries, [&](const auto& entry) {
      if (is_present(entry.first)) return false;
      absent.push_back(entry.first);
      return true;
    });
  };
  const auto is_input = [&](const auto& name) {
    return input_named(*naming.model(), name) != none;
  };
  drop(given.input_shapes, is_input);
  drop(given.values, is_input);
  drop(given.dims, [&](const std::string& name) {
    const Study& bare = *naming.bare();
    return bare.find_symbol(name) != nullptr || naming.group_named(name) != nullptr ||
           std::ranges::count(bare.inference().algebra->symbols(), name, &sym::Symbol::name) != 0;
  });
  return absent;
}

}  // namespace dimwise::analysis
