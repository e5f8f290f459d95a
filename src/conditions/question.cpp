#include "conditions/question.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "conditions/everyday.hpp"
#include "dimwise/core/error.hpp"
#include "infer/wording.hpp"

namespace dimwise::analysis {
namespace {

using sym::Interval;

/// A name whose axes are not tied stands for several symbols.
void set_range(Ranges& ranges, const Study& study, const std::string& name, Interval range) {
  if (const infer::InputSymbol* found = study.find_symbol(name)) {
    ranges[found->id] = range;
    if (!found->answers_to(name) || study.inference().untied.empty()) return;
    for (const infer::InputSymbol& input : study.inference().input_symbols) {
      if (input.shared_name == found->shared_name) ranges[input.id] = range;
    }
    return;
  }
  std::vector<std::string_view> names;
  for (const infer::InputSymbol& input : study.inference().input_symbols) {
    names.emplace_back(study.symbol(input.id).name);
  }
  throw Error("unknown-symbol", fmt::format("the model has no input size '{}'{}", name,
                                            infer::did_you_mean(name, names)));
}

}  // namespace

bool declares_shape(const graph::Model& model, graph::ValueId input) {
  const graph::TypeId type = model.values[input].declared;
  return type != graph::none && model.types[type].has_shape;
}

bool declares_shape(const graph::Model& model, std::string_view input) {
  return std::ranges::any_of(model.graphs[graph::main_graph].inputs, [&](graph::ValueId id) {
    return model.values[id].name == input && declares_shape(model, id);
  });
}

infer::Options without_sizes(const Study& study) {
  infer::Options options = study.options();
  options.dims.clear();
  options.untied = study.inference().untied;
  // Without a declared shape an input has no symbols that could stand for the given sizes.
  std::erase_if(options.input_shapes,
                [&](const auto& given) { return declares_shape(study.model(), given.input); });
  return options;
}

std::shared_ptr<const Study> with_axes_untied(const Study& study) {
  infer::Options options = study.options();
  for (const infer::InputSymbol& input : study.inference().input_symbols) {
    options.untied.push_back(input.shared_name);
  }
  return study.redo(std::move(options));
}

std::shared_ptr<const Study> redo_at(const Study& study, const Ranges& sizes) {
  infer::Options options = study.options();
  std::erase_if(options.dims, [&](const infer::Options::DimRange& dim) {
    const infer::InputSymbol* input = study.find_symbol(dim.name);
    return input != nullptr && sizes.contains(input->id);
  });
  for (const auto& [id, range] : sizes) options.dims.push_back({study.symbol(id).name, range});
  return study.redo(std::move(options));
}

std::string sizes_text(const Study& study, const Ranges& sizes) {
  std::string text;
  for (const auto& [id, range] : sizes) {
    text += fmt::format("{}{} = {}", text.empty() ? "" : ", ", study.symbol(id).name, range.low);
    if (!range.is_point()) text += range.has_high() ? fmt::format("..{}", range.high) : "..";
  }
  return text;
}

Question::Question(std::shared_ptr<const Study> general, const infer::Options& given,
                   const Sizes& sizes)
    : study_(std::move(general)) {
  for (const auto& dim : given.dims) {
    // Any other bounds a size that depends on contents.
    if (study_->find_symbol(dim.name) != nullptr) set_range(ranges_, *study_, dim.name, dim.range);
  }
  for (const auto& shape : given.input_shapes) add_input_shape(shape);
  for (const auto& [name, size] : sizes) {
    if (size < 0 || size == Interval::no_high) {
      throw Error("invalid-option", fmt::format("{} = {} is not a size", name, size));
    }
    set_range(ranges_, *study_, name, Interval::exactly(size));
  }
  widen();
}

void Question::add_input_shape(const infer::Options::InputShape& given) {
  for (const infer::InputSymbol& symbol : study_->inference().input_symbols) {
    for (const auto& [input, axis] : symbol.axes) {
      if (study_->model().values[input].name == given.input && axis < std::ssize(given.dims)) {
        ranges_[symbol.id] = Interval::exactly(given.dims[axis]);
      }
    }
  }
}

void Question::widen() {
  Ranges wider;
  for (const auto& [id, range] : ranges_) {
    if (range.low < study_->symbol(id).range.low) wider[id] = {range.low, Interval::no_high};
  }
  if (!wider.empty()) study_ = redo_at(*study_, wider);
}

std::vector<sym::Cond> Question::rules(bool with_cautions) const {
  std::vector<sym::Cond> rules = conds_of(study_->conditions());
  const std::vector<sym::Cond>& assumed = study_->inference().assumptions;
  rules.insert(rules.end(), assumed.begin(), assumed.end());
  if (with_cautions) {
    for (const Clause& caution : study_->cautions()) rules.push_back(caution.holds);
  }
  return rules;
}

Answer Question::runs() const {
  if (study_->fails()) return Answer::no;
  bool is_cautious = false;
  {
    const Study::Session session(*study_);
    is_cautious = satisfied(conds_of(study_->cautions()), ranges_);
    if (refused(study_->inference().assumptions, ranges_)) return Answer::no;
    const auto& exactness = study_->inference().algebra->exactness_assumptions();
    if (!refused(exactness, ranges_)) {
      if (refused(rules(false), ranges_)) return Answer::no;
      if (study_->complete()) {
        return satisfied(rules(false), ranges_) ? Answer::yes : Answer::unknown;
      }
    }
  }
  // More is known at particular sizes than in general.
  const std::shared_ptr<const Study> particular = redo_at(*study_, ranges_);
  if (particular->fails()) return Answer::no;
  const bool is_proved = is_cautious && particular->complete() && particular->conditions().empty();
  return is_proved ? Answer::yes : Answer::unknown;
}

std::vector<Clause> Question::broken(const std::vector<Clause>& clauses) const {
  const Study::Session session(*study_);
  return broken_clauses(clauses, ranges_);
}

Ranges Question::sizes_in(const std::vector<Clause>& clauses) const {
  const Study::Session session(*study_);
  Ranges mentioned;
  for (const Clause& clause : clauses) {
    for (const sym::SymbolId id : sym::symbols_in(clause.holds)) {
      if (const auto found = ranges_.find(id); found != ranges_.end()) mentioned.insert(*found);
    }
  }
  return mentioned;
}

std::optional<Ranges> Question::confirmed_repair(std::span<const sym::Cond> rules,
                                                 Direction direction) const {
  std::optional<Ranges> changes;
  {
    const Study::Session session(*study_);
    changes = repair(rules, ranges_, direction);
  }
  if (!changes || changes->empty() || study_->complete()) return changes;
  Ranges all = *changes;
  all.insert(ranges_.begin(), ranges_.end());
  return redo_at(*study_, all)->fails() ? std::nullopt : changes;
}

Nearest Question::nearest() const { return nearest_within(rules(true)); }

Nearest Question::suggestion() const {
  std::vector<sym::Cond> everyday = study_->inference().assumptions;
  {
    const Study::Session session(*study_);
    for (const Clause& clause : everyday_clauses(*study_)) everyday.push_back(clause.holds);
  }
  const Nearest found = nearest_within(everyday);
  return found.empty() ? nearest() : found;
}

Nearest Question::nearest_within(std::span<const sym::Cond> rules) const {
  Nearest nearest;
  if (study_->fails()) return nearest;
  const auto record = [&](Direction direction) {
    for (const auto& [id, size] : confirmed_repair(rules, direction).value_or(Ranges{})) {
      Sizes& side = size.low < ranges_.at(id).low ? nearest.below : nearest.above;
      side[study_->symbol(id).name] = size.low;
    }
  };
  record(Direction::below);
  record(Direction::above);
  if (nearest.empty()) {
    record(Direction::either);
    nearest.needs_both = !nearest.below.empty() && !nearest.above.empty();
  }
  return nearest;
}

}  // namespace dimwise::analysis
