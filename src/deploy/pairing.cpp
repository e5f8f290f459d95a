#include "deploy/pairing.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "conditions/describer.hpp"
#include "symbolic/text.hpp"

namespace dimwise::deploy {
namespace {

using analysis::Study;
using graph::none;
using graph::ValueId;

std::string name_of(const Study& study, ValueId id) {
  return std::string(study.model().values[id].name);
}

bool has_default(const Study& study, ValueId id) {
  return study.model().values[id].initializer != none;
}

/// For each of `before`, its position in `after`, or -1. Those without a namesake pair up in order,
/// if they are as many.
std::vector<std::ptrdiff_t> partners(const Study& old, const std::vector<ValueId>& before,
                                     const Study& now, const std::vector<ValueId>& after) {
  std::map<std::string, std::ptrdiff_t> positions;
  for (std::ptrdiff_t i = 0; i < std::ssize(after); ++i)
    positions.emplace(name_of(now, after[i]), i);
  std::vector<std::ptrdiff_t> found(before.size(), -1);
  std::vector<std::size_t> lonely;
  for (std::size_t i = 0; i < before.size(); ++i) {
    const auto namesake = positions.find(name_of(old, before[i]));
    if (namesake != positions.end())
      found[i] = i < after.size() && after[i] == after[namesake->second]
                     ? static_cast<std::ptrdiff_t>(i)
                     : namesake->second;
    if (namesake == positions.end() && !has_default(old, before[i])) lonely.push_back(i);
  }
  const std::set<std::ptrdiff_t> taken(found.begin(), found.end());
  std::vector<std::ptrdiff_t> spare;
  for (std::ptrdiff_t i = 0; i < std::ssize(after); ++i) {
    if (!taken.contains(i) && !has_default(now, after[i])) spare.push_back(i);
  }
  for (std::size_t i = 0; i < lonely.size() && lonely.size() == spare.size(); ++i)
    found[lonely[i]] = spare[i];
  return found;
}

ValueInfo described(const Study& study, ValueId id) {
  return analysis::Describer(study).value({id, none, &study.inference().values[id]});
}

class Pairer {
 public:
  Pairer(const Study& before, const Study& after, std::vector<Change>& changes)
      : before_(before), after_(after), changes_(changes) {}

  std::vector<Pair> pair(bool are_inputs) {
    const auto list = are_inputs ? &graph::Graph::inputs : &graph::Graph::outputs;
    const std::vector<ValueId>& old = before_.graph().*list;
    const std::vector<ValueId>& now = after_.graph().*list;
    const std::string noun = are_inputs ? "input" : "output";
    const std::vector<std::ptrdiff_t> found = partners(before_, old, after_, now);
    std::vector<Pair> pairs;
    for (std::size_t i = 0; i < old.size(); ++i) {
      const std::string name = name_of(before_, old[i]);
      if (found[i] < 0) {
        if (!are_inputs || before_.inference().values[old[i]].constant == none)
          add(are_inputs ? "input-removed" : "output-removed", name,
              fmt::format("is no {} any more", noun));
        continue;
      }
      const Pair one{old[i], now[found[i]]};
      if (name_of(after_, one.after) != name)
        add(are_inputs ? "input-renamed" : "output-renamed", name,
            "has the new name " + name_of(after_, one.after));
      // Callers unpack a list of outputs.
      if (!are_inputs && std::cmp_not_equal(found[i], i) && std::ranges::count(found, -1) == 0)
        add("output-moved", name, fmt::format("was output {}, and is now output {}", i, found[i]));
      if (!are_inputs || takes_the_same(one)) pairs.push_back(one);
    }
    for (std::ptrdiff_t i = 0; i < std::ssize(now); ++i) {
      if (std::ranges::count(found, i) != 0 || (are_inputs && has_default(after_, now[i])))
        continue;
      add(are_inputs ? "input-added" : "output-added", name_of(after_, now[i]), "is a new " + noun)
          .kind = are_inputs ? Change::Kind::breaks : Change::Kind::note;
    }
    return pairs;
  }

 private:
  Change& add(std::string code, std::string subject, std::string message) {
    return changes_.emplace_back(
        Change{Change::Kind::breaks, std::move(code), std::move(subject), std::move(message)});
  }

  bool takes_the_same(const Pair& input) {
    const ValueInfo old = described(before_, input.before);
    const ValueInfo now = described(after_, input.after);
    if (old.has_default && !now.has_default)
      add("input-required", old.name, "had a default, and must now be given");
    const auto may_agree = [](const Dim& a, const Dim& b) {
      return !a.value || !b.value || a.value == b.value;
    };
    const bool fits =
        !now.shape || (old.shape && std::ranges::equal(*old.shape, *now.shape, may_agree));
    const bool has_type = old.kind == now.kind && old.dtype == now.dtype;
    if (fits && has_type) return true;
    add(has_type ? "input-shape" : "input-type", old.name,
        fmt::format("was {}, and must now be {}", type_text(old), type_text(now)))
        .kind = has_type && !old.shape ? Change::Kind::unproved : Change::Kind::breaks;
    return false;
  }

  const Study& before_;
  const Study& after_;
  std::vector<Change>& changes_;
};

/// Stored shapes speak of the names that the inputs had.
void forget_stored_shapes(graph::Model& model, const Study& own) {
  for (ValueId id = 0; id < model.values.size(); ++id) {
    graph::Value& value = model.values[id];
    if (value.producer != none && !own.inference().values[id].is_declared &&
        value.graph == graph::main_graph)
      value.declared = none;
  }
}

}  // namespace

Pairing pair_up(const Study& before, const Study& after, std::vector<Change>& changes) {
  Pairer pairer(before, after, changes);
  return {pairer.pair(true), pairer.pair(false)};
}

std::shared_ptr<const Study> fed_as_before(const Study& before, const Study& after,
                                           const Pairing& pairing) {
  auto model = std::make_shared<graph::Model>(after.model());
  forget_stored_shapes(*model, after);
  infer::Options options{.rules = after.options().rules,
                         .freeze_initializers = after.options().freeze_initializers,
                         .use_stored_assumptions = false,
                         .runtime = after.options().runtime};
  const auto names = std::make_shared<std::map<std::string, sym::Interval>>();
  model->storage.push_back(names);
  const Study::Session session(before);
  for (const auto& [old, now] : pairing.inputs) {
    const infer::Value& fed = before.inference().values[old];
    if (fed.kind != graph::TypeKind::tensor || !fed.has_rank || model->values[now].declared == none)
      continue;
    graph::DeclaredType type = model->types[model->values[now].declared];
    const graph::Slice own =
        std::exchange(type.dims, {static_cast<std::uint32_t>(model->dims.size()),
                                  static_cast<std::uint32_t>(fed.shape.size())});
    for (int axis = 0; axis < fed.shape.rank(); ++axis) {
      const std::int64_t fixed = type.has_shape ? model->dims[own.first + axis].size : -1;
      const sym::Expr size = fed.shape[axis];
      model->dims.push_back({fixed >= 0 ? fixed : size.value().value_or(-1), {}});
      if (model->dims.back().size < 0 && size.known())
        model->dims.back().name =
            names->emplace(sym::to_string(size), sym::bounds(size)).first->first;
    }
    type.has_shape = true;
    model->values[now].declared = static_cast<graph::TypeId>(model->types.size());
    model->types.push_back(type);
    const std::string old_name = name_of(before, old);
    const std::string new_name = name_of(after, now);
    const auto pass_on = [&](const auto& given, auto& own_options) {
      for (auto one : given) {
        if (std::exchange(one.input, new_name) == old_name) own_options.push_back(std::move(one));
      }
    };
    pass_on(before.options().values, options.values);
    pass_on(before.options().exclusions, options.exclusions);
  }
  for (const auto& [name, range] : *names) options.dims.push_back({name, range});
  options.is_redone = true;
  return std::make_shared<const Study>(std::move(model), std::move(options));
}

}  // namespace dimwise::deploy
