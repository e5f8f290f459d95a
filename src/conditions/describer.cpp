#include "conditions/describer.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <unordered_set>

#include "conditions/causes.hpp"
#include "conditions/element_limits.hpp"
#include "conditions/everyday.hpp"
#include "conditions/stored_claims.hpp"

namespace dimwise::analysis {
namespace {

using sym::Expr;

/// What each value adds to the allowance of text.
constexpr std::int64_t text_per_value = 1024;

ValueKind kind_of(graph::TypeKind kind) {
  switch (kind) {
    case graph::TypeKind::tensor: return ValueKind::tensor;
    case graph::TypeKind::sequence: return ValueKind::sequence;
    case graph::TypeKind::optional: return ValueKind::optional;
    case graph::TypeKind::map: return ValueKind::map;
    case graph::TypeKind::unknown: break;
  }
  return ValueKind::unknown;
}

std::span<const infer::Alternative> alternatives_of(const infer::Value& value) {
  if (!value.extras) return {};
  return value.extras->alternatives;
}

/// The formulas that describing these values would print, each once.
std::vector<Expr> formulas_of(std::span<const Listed> values) {
  std::vector<Expr> formulas;
  std::unordered_set<std::uint32_t> seen;
  const auto add = [&](Expr formula) {
    if (formula.known() && !formula.is_inline() && seen.insert(formula.handle()).second) {
      formulas.push_back(formula);
    }
  };
  for (const Listed& listed : values) {
    const infer::Value& value = *listed.value;
    std::ranges::for_each(contents_of(value).shape, add);
    if (value.kind == graph::TypeKind::sequence && value.extras) add(value.extras->length);
    for (const infer::Alternative& alternative : alternatives_of(value)) {
      add(sym::as_operand(alternative.when));
      std::ranges::for_each(contents_of(*alternative.value).shape, add);
    }
  }
  return formulas;
}

}  // namespace

const infer::Value& contents_of(const infer::Value& value) {
  if (!value.extras) return value;  // NOLINT(bugprone-return-const-ref-from-parameter)
  if (value.extras->item) return contents_of(*value.extras->item);
  const std::vector<infer::Value>& items = value.extras->items;
  const auto is_like_first = [&](const infer::Value& item) {
    return item.has_rank && item.shape.is(items.front().shape);
  };
  return !items.empty() && std::ranges::all_of(items, is_like_first) ? items.front() : value;
}

const std::vector<sym::Shorthand>& Describer::abbreviate(std::span<const Listed> values) {
  std::vector<Expr> formulas = formulas_of(values);
  for (const auto* clauses : {&study_.conditions(), &study_.cautions()}) {
    for (const Clause& clause : *clauses) {
      if (clause.text.empty()) formulas.push_back(sym::as_operand(clause.holds));
    }
  }
  dims_.clear();
  shorthands_ = sym::choose_shorthands(formulas);
  return shorthands_;
}

const Dim& Describer::dim(Expr size) {
  if (text_left_ < 0 && !size.is_constant()) size = Expr::unknown();
  const auto [entry, is_new] = dims_.try_emplace(size.handle());
  if (is_new && size.known()) {
    const bool is_omitted = sym::node_of(size).weight > heaviest_;
    entry->second = {is_omitted ? "(too long to show)" : sym::to_string(size, shorthands_),
                     size.value()};
  }
  text_left_ -= std::ssize(entry->second.formula);
  return entry->second;
}

std::string Describer::text(sym::Cond cond) const { return sym::to_string(cond, shorthands_); }

std::string Describer::text(const Clause& clause) const {
  return clause.text.empty() ? text(clause.holds) : clause.text;
}

std::optional<std::vector<Dim>> Describer::shape(const infer::Value& value) {
  const infer::Value& tensor = contents_of(value);
  if (!tensor.has_rank) return std::nullopt;
  std::vector<Dim> dims;
  dims.reserve(tensor.shape.size());
  for (const Expr size : tensor.shape) dims.push_back(dim(size));
  return dims;
}

ValueInfo Describer::value(const Listed& listed) {
  const infer::Value& value = *listed.value;
  const graph::Value& declared = study_.model().values[listed.id];
  text_left_ += text_per_value;
  ValueInfo info;
  info.name = name_of(study_, listed);
  info.kind = kind_of(value.kind);
  info.dtype = value.dtype;
  info.shape = shape(value);
  info.is_declared = value.is_declared;
  info.has_default = declared.is_input && declared.initializer != graph::none;
  if (value.kind == graph::TypeKind::sequence && value.extras) {
    info.length = dim(value.extras->length);
  }
  for (const infer::Alternative& alternative : alternatives_of(value)) {
    if (text_left_ < 0) break;
    info.cases.push_back({text(alternative.when), shape(*alternative.value)});
    text_left_ -= std::ssize(info.cases.back().when);
  }
  if (value.gap != graph::none && !value.is_fully_known()) {
    const infer::Gap& gap = study_.inference().gaps[value.gap];
    info.unknown = {node_at(study_, gap.place), gap.reason};
    text_left_ -= std::ssize(info.unknown->node.name) + std::ssize(info.unknown->node.op) +
                  std::ssize(gap.reason);
  }
  const bool lacks_size = info.shape && !std::ranges::all_of(*info.shape, &Dim::known);
  if (text_left_ < 0 && (lacks_size || info.unknown)) {
    info.unknown = {{}, "the listing is past its limit on text"};
  }
  return info;
}

std::vector<ValueInfo> Describer::values(std::span<const Listed> listed) {
  std::vector<ValueInfo> infos;
  infos.reserve(listed.size());
  for (const Listed& one : listed) infos.push_back(value(one));
  return infos;
}

std::set<sym::SymbolId> Describer::content_symbols(std::span<const Listed> listed) const {
  const infer::Inference& inference = study_.inference();
  if (inference.algebra->symbols().size() == inference.input_symbols.size()) return {};
  std::set<sym::SymbolId> found;
  for (const Expr formula : formulas_of(listed)) {
    if (!sym::depends_on_contents(formula)) continue;
    for (const sym::SymbolId id : sym::symbols_in(formula)) {
      if (study_.symbol(id).origin != sym::Origin::input) found.insert(id);
    }
  }
  return found;
}

Expr Describer::bound_over(const std::set<sym::SymbolId>& listed, sym::SymbolId id,
                           bool is_upper) const {
  constexpr int max_steps = 32;
  constexpr std::uint32_t max_readable_weight = 24;
  const auto end_of = [&](sym::SymbolId of) {
    return is_upper ? study_.symbol(of).high : study_.symbol(of).low;
  };
  Expr bound = end_of(id);
  for (int step = 0; step < max_steps && bound.known(); ++step) {
    const Expr looser = sym::substitute(bound, [&](sym::SymbolId other) {
      const bool is_shown =
          study_.symbol(other).origin == sym::Origin::input || listed.contains(other);
      return is_shown ? study_.symbol(other).expr : end_of(other);
    });
    if (looser.is(bound)) {
      const bool has_number = sym::bounds(study_.symbol(id).expr).has_high();
      const bool is_unreadable = step > 0 && sym::node_of(bound).weight > max_readable_weight;
      return is_unreadable && has_number ? Expr() : sym::tidy(bound);
    }
    if (!sym::proves(is_upper ? bound <= looser : bound >= looser)) break;
    bound = looser;
  }
  return Expr::unknown();
}

std::vector<SymbolInfo> Describer::symbols(std::span<const Listed> listed) {
  const std::set<sym::SymbolId> mentioned = content_symbols(listed);
  const infer::Inference& inference = study_.inference();
  const sym::FactScope scope;
  if (!study_.fails()) learn_all(study_.conditions());
  const auto describe = [&](sym::SymbolId id) {
    const sym::Symbol& symbol = study_.symbol(id);
    const sym::SizeSet* sizes = sym::allowed_sizes(id);
    const sym::Interval range =
        sizes != nullptr && !sizes->empty() ? sizes->hull() : sym::bounds(symbol.expr);
    const auto end = [&](Expr formula, bool has_number, std::int64_t number) {
      if (formula.known()) return dim(formula);
      return has_number ? dim(number) : Dim{};
    };
    const bool is_input = symbol.origin == sym::Origin::input;
    SymbolInfo info;
    info.name = symbol.name.empty() ? dim(symbol.expr).formula : symbol.name;
    info.min =
        end(is_input ? Expr() : bound_over(mentioned, id, false), range.has_low(), range.low);
    info.max =
        end(is_input ? Expr() : bound_over(mentioned, id, true), range.has_high(), range.high);
    return info;
  };

  std::vector<SymbolInfo> infos;
  for (const infer::InputSymbol& input : inference.input_symbols) {
    infos.emplace_back(describe(input.id)).dim_param = input.original;
  }
  for (const sym::SymbolId id : mentioned) {
    SymbolInfo& info = infos.emplace_back(describe(id));
    const bool is_data = study_.symbol(id).origin == sym::Origin::data;
    info.origin = is_data ? SymbolInfo::Origin::data : SymbolInfo::Origin::iteration;
    if (id < inference.symbol_places.size()) {
      info.node = node_at(study_, inference.symbol_places[id]);
    }
  }
  return infos;
}

std::vector<Condition> Describer::conditions(std::span<const Clause> clauses) const {
  constexpr std::size_t most_causes = 16;
  std::vector<Condition> conditions;
  for (const Clause& clause : clauses) {
    const infer::Demand& demand = study_.inference().demands[clause.source];
    conditions.push_back(
        {text(clause), node_at(study_, demand.place), demand.why, demand.from_kernel});
    if (conditions.size() <= most_causes) conditions.back().cause = cause_of(study_, clause);
  }
  return conditions;
}

std::vector<ElementLimit> Describer::element_limits() {
  std::vector<ElementLimit> limits;
  for (const infer::ElementDemand& one : analysis::element_limits(study_)) {
    limits.push_back({std::string(study_.model().values[one.part.input].name), dim(one.least),
                      dim(one.most), one.is_divisor,
                      one.part.axis < 0 ? std::nullopt : std::optional(one.part.axis),
                      dim(one.part.first), dim(one.part.count),
                      one.when.is_true() ? "" : text(one.when), node_at(study_, one.place)});
  }
  return limits;
}

std::vector<std::string> Describer::everyday() const {
  std::vector<std::string> texts;
  for (const Clause& clause : everyday_clauses(study_)) texts.push_back(text(clause));
  return texts;
}

Describer::Assumptions Describer::assumptions() const {
  Assumptions assumed;
  for (const infer::InputSymbol& input : study_.inference().input_symbols) {
    const sym::Symbol& symbol = study_.symbol(input.id);
    const sym::Interval range = symbol.range;
    if (input.axes.size() > 1 && !range.is_point()) assumed.shared_names.push_back(symbol.name);
    const char* sign = range.is_point() ? "==" : ">=";
    assumed.ranges.push_back(fmt::format("{} {} {}", symbol.name, sign, range.low));
    if (range.has_high() && !range.is_point()) {
      assumed.ranges.push_back(fmt::format("{} <= {}", symbol.name, range.high));
    }
  }
  assumed.given = study_.options().assumptions;
  for (const infer::Options::DimRange& dim : study_.options().dims) {
    if (study_.find_symbol(dim.name) != nullptr) continue;
    if (dim.range.low > 0)
      assumed.given.push_back(fmt::format("{} >= {}", dim.name, dim.range.low));
    if (dim.range.has_high())
      assumed.given.push_back(fmt::format("{} <= {}", dim.name, dim.range.high));
  }
  for (const Clause& claim : stored_claims(study_)) {
    const auto lists_it = [&](const auto& texts) {
      return std::ranges::count(texts, claim.text) != 0;
    };
    if (!lists_it(assumed.ranges) && !lists_it(assumed.given)) assumed.given.push_back(claim.text);
  }
  for (const Clause& bound : exactness_bounds(study_)) assumed.exactness.push_back(text(bound));
  return assumed;
}

std::vector<std::string> Describer::Assumptions::all() const {
  std::vector<std::string> texts = ranges;
  texts.insert(texts.end(), given.begin(), given.end());
  texts.insert(texts.end(), exactness.begin(), exactness.end());
  return texts;
}

}  // namespace dimwise::analysis
