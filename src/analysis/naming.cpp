#include "analysis/naming.hpp"

#include <algorithm>
#include <utility>

#include "analysis/options.hpp"
#include "conditions/question.hpp"

namespace dimwise::analysis {

Naming::Naming(std::shared_ptr<const graph::Model> model, const AnalysisOptions& given)
    : model_(std::move(model)), options_(options_without_sizes(given)) {
  for (const auto& [input, dims] : given.input_shapes) {
    const graph::ValueId id = input_named(*model_, input);
    if (id != graph::none && !declares_shape(*model_, id))
      options_.input_shapes.push_back({std::string(model_->values[id].name), dims});
  }
}

bool Naming::are_bare(const infer::Options& options) const {
  return options.dims.empty() && options.assumptions.empty() && options.values.empty() &&
         options.exclusions.empty() && options.ties.empty() && options.untied.empty() &&
         options.input_shapes.size() == options_.input_shapes.size();
}

void Naming::offer(const std::shared_ptr<const Study>& study) {
  if (are_bare(study->options())) std::call_once(bare_made_, [&] { bare_ = study; });
}

const std::shared_ptr<const Study>& Naming::bare() const {
  std::call_once(bare_made_, [this] { bare_ = std::make_shared<const Study>(model_, options_); });
  return bare_;
}

const std::vector<SizeGroup>& Naming::groups() const {
  std::call_once(groups_made_, [this] { groups_ = group_sizes(bare()); });
  return groups_;
}

const SizeGroup* Naming::group_named(std::string_view name) const {
  // Most names are the file's, and need no inference.
  for (const graph::ValueId id : model_->graphs[graph::main_graph].inputs) {
    if (!declares_shape(*model_, id)) continue;
    const auto dims =
        graph::Model::view(model_->dims, model_->types[model_->values[id].declared].dims);
    if (std::ranges::count(dims, name, &graph::DeclaredDim::name) != 0) return nullptr;
  }
  if (name.empty() || bare()->find_symbol(name) != nullptr) return nullptr;
  const auto found = std::ranges::find(groups(), name, &SizeGroup::short_name);
  return found == groups().end() ? nullptr : &*found;
}

}  // namespace dimwise::analysis
