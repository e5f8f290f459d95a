#include "infer/ledger.hpp"

#include <algorithm>
#include <cctype>
#include <limits>
#include <set>

#include "infer/formulas.hpp"
#include "symbolic/text.hpp"
#include "symbolic/work.hpp"

namespace dimwise::infer {
namespace {

constexpr std::int64_t most_named_elements = 8;
constexpr std::string_view unstated_demand = "demands something of a size that is unknown";

// The last part of a value's name as an identifier: "/rpn/least_output_0" gives "least".
std::string short_identifier(std::string_view name) {
  constexpr std::size_t longest = 20;
  sym::spend(std::ssize(name) / 4);
  name = name.substr(name.find_last_of('/') + 1);
  name = name.substr(0, std::min(name.find("_output_"), longest));
  std::string identifier;
  for (const char letter : name) {
    identifier += std::isalnum(static_cast<unsigned char>(letter)) != 0 ? letter : '_';
  }
  const bool starts_well =
      !identifier.empty() && std::isalpha(static_cast<unsigned char>(identifier[0])) != 0;
  return starts_well ? identifier : "v" + identifier;
}

ElementRange range_of_type(DType dtype) {
  if (dtype == DType::boolean) return {0, 1, false, {}};
  const bool is_signed = is_signed_integer(dtype);
  if (dtype_bits(dtype) == 64) return {};
  const std::int64_t count = std::int64_t{1} << dtype_bits(dtype);
  const std::int64_t low = is_signed ? -count / 2 : 0;
  return {low, low + count - 1, false, {}};
}

// A message may quote long names and formulas, and a function's body may give it on every call.
std::string counted(std::string message) {
  sym::spend(100 + (2 * std::ssize(message)));
  return message;
}

bool is_consistent(Cond fact) {
  const sym::Node node = sym::node_of(fact);
  if (node.is_tangled && sym::is_crowded()) return true;
  const sym::FactScope trial;
  return sym::learn(fact);
}

constexpr std::int64_t int32_limit = std::numeric_limits<std::int32_t>::max();

/// That a size fits its type is no bound to budget by.
bool is_bounded(Expr size) { return sym::bounds(size).high < int32_limit; }

std::array<std::uint32_t, 5> key_of(const Preference& one) {
  return {one.size.handle(), one.other.handle(), one.when.handle(), one.value,
          static_cast<std::uint32_t>(one.kind)};
}

}  // namespace

void Ledger::prefer(const Preference& preference) {
  for (const Expr size : {preference.size, preference.other}) {
    if (!size.known() || sym::depends_on_contents(size)) return;
  }
  if (preferred_.insert(key_of(preference)).second) result_.preferences.push_back(preference);
}

bool Ledger::demand(Cond holds, bool from_kernel, Place place,
                    const std::function<std::string()>& why) {
  const Cond simple = sym::simplify(holds);
  if (simple.is_true()) return true;
  if (!simple.known()) {
    mark_incomplete(place, unstated_demand);
    return true;
  }
  const bool on_contents = sym::depends_on_contents(simple);
  if (sym::node_of(simple).is_tangled && !on_contents) sym::count_tangle();
  if (simple.is_false() || !is_consistent(holds && simple)) return false;
  ++doubts_;
  const bool is_kept_whole = sym::is_crowded() && sym::node_of(simple).kind == sym::Kind::any;
  result_.demands.push_back({is_kept_whole && on_contents ? simple : sym::tidy(simple),
                             on_contents ? Demand::Kind::contents : Demand::Kind::condition,
                             from_kernel, place, counted(why())});
  // The original may be an equation that the simplified form no longer shows.
  if (!is_kept_whole) sym::learn(holds);
  sym::learn(simple);
  return true;
}

void Ledger::caution(Cond holds, Place place, const std::function<std::string()>& why) {
  holds = sym::tidy(sym::simplify(holds));
  if (holds.is_true()) return;
  note_caution();
  if (!holds.known()) {
    mark_incomplete(place, unstated_demand);
    return;
  }
  ++doubts_;
  result_.demands.push_back({holds, Demand::Kind::caution, false, place, counted(why())});
}

std::uint32_t Ledger::add_gap(Place place, std::string_view reason) {
  result_.gaps.push_back({place, counted(std::string(reason))});
  return static_cast<std::uint32_t>(result_.gaps.size() - 1);
}

void Ledger::report(Severity severity, std::string_view code, Place place, std::string message) {
  result_.findings.push_back(
      {{severity, code, place.node, counted(std::move(message))}, place.call});
}

void Ledger::add_departure(Cond when, Place place, std::string_view how) {
  departures_.push_back({when, place, counted(std::string(how))});
}

void Ledger::report_departures(const graph::Model& model) {
  constexpr std::size_t longest_shown = 40;
  std::set<std::pair<graph::OperatorId, std::string_view>> reported;
  for (const Departure& departure : departures_) {
    const std::pair kind(model.nodes[departure.place.node].op, std::string_view(departure.how));
    const Cond when = sym::tidy(sym::simplify(departure.when));
    if (when.is_true()) result_.departures.push_back(departure.place.node);
    if (when.is_false() || !reported.insert(kind).second) continue;
    std::string message = departure.how;
    if (when.known() && !when.is_true() && !sym::depends_on_contents(when)) {
      const std::string text = sym::to_string(when);
      if (text.size() <= longest_shown) message += " (here when " + text + ")";
    }
    report(Severity::warning, "differs-from-specification", departure.place,
           message + "; ONNX Runtime and the specification differ on this");
    result_.findings.back().when = departure.when;
    result_.findings.back().is_minor = !when.known() || sym::depends_on_contents(when);
  }
}

std::string Ledger::unused_name(std::string_view hint) {
  const std::vector<sym::Symbol>& symbols = result_.algebra->symbols();
  for (; names_seen_ < symbols.size(); ++names_seen_) names_.insert(symbols[names_seen_].name);
  std::string name(hint);
  int& count = name_counts_[name];
  while (names_.contains(name)) name = std::string(hint) + "_" + std::to_string(++count + 1);
  return name;
}

Expr Ledger::add_symbol(std::string_view hint, sym::Origin origin, Expr low, Expr high,
                        Place place) {
  std::string name = unused_name(hint);
  apply_content_bounds(result_.content_bounds, name, low, high);
  const Expr least = sym::tidy(low);
  const Expr symbol =
      result_.algebra->add_bounded_symbol(std::move(name), origin, least, sym::tidy(high));
  result_.symbol_places.resize(result_.algebra->symbols().size());
  result_.symbol_places.back() = place;
  return symbol;
}

bool has_unnamed_contents(const Value& value) {
  if (!value.has_rank || value.constant != graph::none) return false;
  // A formula could not hold every uint64.
  if (value.dtype == DType::uint64) return false;
  if (!is_integer(value.dtype) && value.dtype != DType::boolean) return false;
  if (value.has_elements && std::ranges::all_of(value.elements, &Expr::known)) return false;
  if (!std::ranges::all_of(value.shape, &Expr::is_inline)) return false;
  return value.shape.count().value().value_or(detail::int64_max) <= most_named_elements;
}

void Ledger::name_contents(Value& value, std::string_view name, Place place) {
  if (!has_unnamed_contents(value)) return;
  if (!value.has_elements) value.set_elements(Elements(*value.shape.count().value()));
  const ElementRange widest = range_of_type(value.dtype);
  const Expr low = value.range.low.known() ? value.range.low : widest.low;
  const Expr high = value.range.high.known() ? value.range.high : widest.high;
  const std::string stem = short_identifier(name) + "_";
  for (std::size_t i = 0; i < value.elements.size(); ++i) {
    if (value.elements[i].known()) continue;
    const std::string hint = stem + (value.elements.size() == 1 ? "value" : std::to_string(i));
    value.elements[i] = low.is(high) ? low : add_symbol(hint, sym::Origin::data, low, high, place);
    if (!low.is(high) && (!high.known() || high.value() >= int32_limit) &&
        place.node != graph::none)
      loose_.insert(sym::node_of(value.elements[i]).only_symbol);
  }
}

Expr Ledger::name_length(Expr size, Place place) {
  if (loose_.empty() || !mentions_data(size)) return size;
  const auto loose_in = [this](Expr expr) {
    std::vector<sym::SymbolId> ids = sym::symbols_in(expr);
    std::erase_if(ids, [this](sym::SymbolId id) { return !loose_.contains(id); });
    return ids;
  };
  const auto symbol_of = [this](sym::SymbolId id) { return result_.algebra->symbols()[id].expr; };
  const auto length_for = [&](Expr part) {
    const auto [entry, is_new] = lengths_.try_emplace(part.handle());
    const sym::Interval range = sym::bounds(part);
    if (is_new) {
      entry->second = add_symbol("length", sym::Origin::data,
                                 range.has_low() ? range.low : Expr::unknown(), {}, place);
    }
    return entry->second;
  };
  // Sizes that come from one element stay related.
  for (const sym::SymbolId id : loose_in(size)) {
    const Expr element = symbol_of(id);
    const bool is_the_size = size.is(element) || size.is(sym::max(element, 0));
    if ((is_the_size || lengths_.contains(element.handle())) && !is_bounded(element))
      size = with_symbol(size, element, length_for(element));
  }
  return loose_in(size).empty() || is_bounded(size) ? size : length_for(size);
}

Ledger::Mark Ledger::mark() const {
  return {result_.demands.size(),
          result_.preferences.size(),
          result_.element_demands.size(),
          result_.findings.size(),
          result_.gaps.size(),
          departures_.size(),
          result_.calls.size(),
          result_.visits.size(),
          static_cast<sym::SymbolId>(result_.algebra->symbols().size()),
          result_.complete()};
}

std::vector<Demand> Ledger::take_demands(const Mark& since) {
  const auto first = result_.demands.begin() + static_cast<std::ptrdiff_t>(since.demands);
  std::vector<Demand> taken(std::make_move_iterator(first),
                            std::make_move_iterator(result_.demands.end()));
  result_.demands.resize(since.demands);
  return taken;
}

std::optional<Finding> Ledger::take_mismatch(const Mark& since) {
  std::vector<Finding>& findings = result_.findings;
  const auto is_mismatch = [](const Finding& one) { return one.problem.code == shape_mismatch; };
  const auto first = std::find_if(findings.begin() + static_cast<std::ptrdiff_t>(since.findings),
                                  findings.end(), is_mismatch);
  if (first == findings.end()) return std::nullopt;
  Finding taken = *first;
  findings.erase(std::remove_if(first, findings.end(), is_mismatch), findings.end());
  return taken;
}

void Ledger::discard(const Mark& since) {
  result_.findings.resize(since.findings);
  undo(since);
}

void Ledger::undo(const Mark& since) {
  result_.demands.resize(since.demands);
  for (; result_.preferences.size() > since.preferences; result_.preferences.pop_back()) {
    preferred_.erase(key_of(result_.preferences.back()));
  }
  result_.element_demands.resize(since.element_demands);
  result_.gaps.resize(since.gaps);
  departures_.resize(since.departures);
  result_.visits.resize(since.visits);
  // Findings and symbols may still name these calls, so only their values go.
  for (std::size_t i = since.calls; i < result_.calls.size(); ++i) result_.calls[i].values.clear();
  if (since.complete) result_.incomplete.reset();
}

}  // namespace dimwise::infer
