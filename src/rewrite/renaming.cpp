#include "rewrite/renaming.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <memory>
#include <utility>

#include "analysis/naming.hpp"
#include "dimwise/core/error.hpp"
#include "dimwise/notation/formula.hpp"
#include "infer/inputs_names.hpp"
#include "infer/stored.hpp"
#include "infer/wording.hpp"

namespace dimwise::rewrite {
namespace {

using NewNames = std::map<std::string, std::string, std::less<>>;

std::vector<const infer::InputSymbol*> sizes_named(const analysis::Naming& naming,
                                                   const std::string& name) {
  const analysis::SizeGroup* const group = naming.group_named(name);
  std::vector<const infer::InputSymbol*> sizes;
  for (const std::string& member : group != nullptr ? group->members : std::vector{name}) {
    sizes.push_back(naming.bare()->find_symbol(member));
  }
  if (sizes[0] != nullptr) return sizes;
  std::vector<std::string_view> names;
  for (const analysis::SizeGroup& one : naming.groups()) names.emplace_back(one.name);
  throw Error("unknown-symbol", fmt::format("the model has no input size '{}' to rename{}", name,
                                            infer::did_you_mean(name, names)));
}

/// Inputs may share a type, so this one gets its own.
void name_axis(graph::Model& model, infer::InputSymbol::Axis at, std::string_view name) {
  graph::DeclaredType type = model.types[model.values[at.input].declared];
  const std::uint32_t first = std::exchange(type.dims.first, model.dims.size());
  for (std::uint32_t i = 0; i < type.dims.count; ++i) model.dims.push_back(model.dims[first + i]);
  model.dims[type.dims.first + at.axis].name = name;
  model.values[at.input].declared = static_cast<graph::TypeId>(model.types.size());
  model.types.push_back(type);
}

void rename_in_options(const NewNames& names, AnalysisOptions& options) {
  const infer::Renaming renamed = [&names](std::string_view name) {
    const auto found = names.find(name);
    return found == names.end() ? std::string(name) : found->second;
  };
  for (const auto& [name, range] : std::exchange(options.dims, {})) {
    const SizeRange& kept = options.dims.emplace(renamed(name), range).first->second;
    if (kept.min == range.min && kept.max == range.max) continue;
    throw Error("conflicting-sizes", fmt::format("{} is given two sizes", renamed(name)));
  }
  for (std::string& formula : options.assumptions) infer::rename_in(formula, renamed);
  for (auto& [input, elements] : options.values) {
    for (std::string& element : elements) infer::rename_in(element, renamed);
  }
}

}  // namespace

void rename_sizes(const std::map<std::string, std::string>& renames, graph::Model& model,
                  AnalysisOptions& options) {
  const analysis::Naming naming(std::make_shared<const graph::Model>(model), options);
  const auto names = std::make_shared<NewNames>();
  model.storage.push_back(names);
  NewNames dim_params;
  for (const auto& [old_name, new_name] : renames) {
    if (!notation::is_name(new_name)) {
      throw Error("invalid-option",
                  fmt::format("'{}' cannot name a size: use letters, digits and _", new_name));
    }
    names->emplace(old_name, new_name);
    for (const infer::InputSymbol* size : sizes_named(naming, old_name)) {
      if (names->emplace(size->shared_name, new_name).first->second != new_name)
        throw Error("invalid-option", fmt::format("{} is given two names", size->shared_name));
      if (infer::is_placeholder(size->original)) continue;
      names->emplace(size->original, new_name);
      dim_params.emplace(size->original, new_name);
    }
  }
  for (graph::DeclaredDim& dim : model.dims) {
    if (dim_params.contains(dim.name)) dim.name = names->find(dim.name)->second;
  }
  for (const infer::InputSymbol& size : naming.bare()->inference().input_symbols) {
    const auto found = names->find(size.shared_name);
    if (found != names->end() && infer::is_placeholder(size.original))
      name_axis(model, size.axes[0], found->second);
  }
  rename_in_options(*names, options);
}

}  // namespace dimwise::rewrite
