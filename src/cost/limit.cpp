#include "cost/limit.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "conditions/listing.hpp"
#include "cost/costing.hpp"
#include "dimwise/core/error.hpp"

namespace dimwise::analysis {
namespace {

using sym::Expr;
using sym::Interval;

/// Memory need not grow with a size: padding to a multiple shrinks as the size nears it. So the
/// search halves ranges, larger half first, and drops one only where its least total is too much.
class Search {
 public:
  Search(const Costing& costing, sym::SymbolId id, std::int64_t limit, Basis basis)
      : costing_(costing),
        session_(costing.study()),
        id_(id),
        limit_(limit),
        basis_(basis),
        ceiling_(id) {
    const Study& study = costing.study();
    for (const sym::Cond rule : costing.rules()) {
      const std::vector<sym::SymbolId> symbols = sym::symbols_in(rule);
      if (!std::ranges::binary_search(symbols, id)) continue;
      rules_.push_back(rule);
      const auto is_given = [&](sym::SymbolId one) {
        return one == id || study.symbol(one).range.has_high();
      };
      if (std::ranges::all_of(symbols, is_given)) closed_rules_.push_back(rule);
    }
    const sym::FactScope scope;
    learn_all(study.conditions());
    if (const sym::SizeSet* sizes = sym::allowed_sizes(id)) allowed_ = *sizes;
  }

  /// Empty if no size fits, or if the search `gave_up`.
  std::optional<std::int64_t> largest() {
    constexpr std::int64_t beyond_any_memory = std::int64_t{1} << 60;
    if (allowed_.empty()) return std::nullopt;
    // Before the search learns anything, so that these bounds hold at every size.
    const Amounts& amounts =
        basis_ ? costing_.session_memory().amounts() : costing_.usage().amounts;
    for (const Amount& amount : amounts.all()) {
      for (const Expr factor : amount.factors) ceiling_.of(factor);
    }
    const Interval all = allowed_.hull();
    const auto size = largest_in(all.low, std::min(all.high, beyond_any_memory));
    // Only an axis of empty tensors gets this far, and then there is no largest.
    return size && size == allowed_.at_or_below(beyond_any_memory) && all.high > beyond_any_memory
               ? std::nullopt
               : size;
  }

  [[nodiscard]] bool gave_up() const { return steps_left_ < 0; }

 private:
  std::optional<std::int64_t> largest_in(std::int64_t low, std::int64_t high) {
    const auto first = allowed_.at_or_above(low);
    const auto last = allowed_.at_or_below(high);
    if (!first || !last || *first > *last || --steps_left_ < 0) return std::nullopt;
    const Ranges sizes{{id_, {*first, *last}}};
    if (least_total(sizes) > limit_ || refused(rules_, sizes)) return std::nullopt;
    if (*first == *last) return satisfied(closed_rules_, sizes) ? first : std::nullopt;
    const std::int64_t middle = *first + ((*last - *first) / 2);
    const auto above = largest_in(middle + 1, *last);
    return above ? above : largest_in(*first, middle);
  }

  std::int64_t least_total(const Ranges& sizes) {
    const Interval range = sizes.at(id_);
    const Expr size = costing_.study().symbol(id_).expr;
    const sym::FactScope scope;
    if (!range.is_point() && !sym::learn(size >= range.low && size <= range.high)) return too_much;
    const auto number_at = evaluator_at(sizes);
    const auto least = [&](Expr factor) {
      const Expr most = ceiling_.of(factor);
      if (!most.known() || range.is_point()) return number_at(most);
      const Expr simpler = sym::simplify(most);
      const std::int64_t least = sym::bounds(most).low;
      return std::max(least, simpler.known() ? sym::bounds(simpler).low : 0);
    };
    return costing_.total(least, basis_, limit_);
  }

  const Costing& costing_;
  Study::Session session_;
  sym::SymbolId id_;
  std::int64_t limit_;
  Basis basis_;
  /// Takes the other sizes at their worst.
  Ceiling ceiling_;
  std::vector<sym::Cond> rules_;
  /// Those whose other sizes all have ranges, throughout which they must hold.
  std::vector<sym::Cond> closed_rules_;
  sym::SizeSet allowed_;
  int steps_left_ = 2000;
};

struct FreeSizes {
  std::vector<sym::SymbolId> varying;
  /// Those of them that the options give no upper end.
  std::vector<sym::SymbolId> open;

  [[nodiscard]] std::optional<sym::SymbolId> only() const {
    if (open.size() == 1) return open[0];
    return varying.size() == 1 ? std::optional(varying[0]) : std::nullopt;
  }
};

FreeSizes free_sizes(const Costing& costing) {
  const Study& study = costing.study();
  const Study::Session session(study);
  const sym::FactScope scope;
  learn_all(study.conditions());
  FreeSizes sizes;
  for (const sym::SymbolId id : costing.symbols()) {
    if (sym::bounds(study.symbol(id).expr).is_point()) continue;
    sizes.varying.push_back(id);
    if (!study.symbol(id).range.has_high()) sizes.open.push_back(id);
  }
  return sizes;
}

std::string parts_text(const Cost& cost) {
  std::string text;
  for (const auto& [figure, label] : {std::pair{&cost.weight_bytes, "weights"},
                                      {&cost.peak_bytes, "activations"},
                                      {&cost.scratch_bytes, "scratch"},
                                      {&cost.copied_bytes, "copied constants"}}) {
    if (figure->at_most.value_or(0) == 0) continue;
    text += fmt::format("{}{} {}", text.empty() ? "" : " + ", label, bytes_text(*figure->at_most));
  }
  return text;
}

Diagnostic unproved(std::int64_t limit, NodeRef node, std::string detail) {
  return {Severity::error, "memory-unproved", std::move(node),
          fmt::format("it cannot be proved that the model fits in {}", bytes_text(limit)),
          std::move(detail)};
}

std::string session_parts_text(const Costing& costing, const Cost& cost, std::int64_t limit) {
  const std::int64_t loaded = costing.session_memory().loaded_bytes();
  std::string text = fmt::format(
      "a default ONNX Runtime session takes {} to load the model, and the rest to run it",
      bytes_text(loaded));
  const auto without = cost.session_bytes_without_pattern.at_most;
  if (without && *without <= limit) {
    text += fmt::format("; with enable_mem_pattern off, {} would do", bytes_text(*without, true));
  }
  return text;
}

Diagnostic too_large(const Costing& costing, const Cost& cost, Limited limited,
                     const MemoryFit& fit, bool is_one_size) {
  const bool is_session = limited == Limited::session;
  const Figure& total = is_session ? cost.session_bytes : cost.total_bytes;
  std::string message =
      fmt::format("the model's memory grows past the limit of {}", bytes_text(fit.limit));
  if (total.at_most) {
    const bool is_exact = is_one_size && !total.is_upper_bound && !is_session;
    const std::string limit = bytes_text(fit.limit);
    const std::string needed = bytes_text(*total.at_most, true);
    message =
        fmt::format("the model {} {}, over the limit of {}", is_exact ? "needs" : "may need up to",
                    needed == limit ? fmt::format("{} bytes", *total.at_most) : needed, limit);
  }
  for (const auto& [name, size] : fit.largest)
    message += fmt::format(" (try {} <= {})", name, size);
  std::string parts;
  if (total.at_most)
    parts = is_session ? session_parts_text(costing, cost, fit.limit) : parts_text(cost);
  return {Severity::error, "memory-limit", cost.peaks.empty() ? NodeRef{} : cost.peaks[0].node,
          std::move(message), std::move(parts)};
}

std::string names_text(const Study& study, const std::vector<sym::SymbolId>& ids) {
  constexpr std::size_t most_names = 6;
  std::string text;
  for (const sym::SymbolId id : std::span(ids).first(std::min(ids.size(), most_names))) {
    text += (text.empty() ? "" : ", ") + study.symbol(id).name;
  }
  return ids.size() > most_names ? text + ", ..." : text;
}

std::optional<Diagnostic> judge_fit(const Costing& costing, Limited limited, bool strict,
                                    MemoryFit& fit) {
  const FreeSizes sizes = free_sizes(costing);
  // A range says that requests differ. An open size only asks for the largest that fits,
  // unless every size must.
  const bool has_range = sizes.varying.size() > (strict ? 0 : sizes.open.size());
  Basis basis;
  if (limited == Limited::session) {
    basis = has_range ? session::Traffic::changing : session::Traffic::repeated;
  }
  if (const auto cause = costing.unknown_total(basis)) {
    return unproved(fit.limit, cause->node, sentence(cause->node, cause->reason));
  }
  const Cost cost = costing.cost(true);
  const auto most = (basis ? cost.session_bytes : cost.total_bytes).at_most;
  fit.always = most && *most <= fit.limit;
  if (fit.always && sizes.open.empty()) return std::nullopt;
  if (const auto id = sizes.only()) {
    const std::string& name = costing.study().symbol(*id).name;
    Search search(costing, *id, std::min(fit.limit, too_much - 1), basis);
    if (const auto size = search.largest()) fit.largest[name] = *size;
    if (fit.always) return std::nullopt;
    if (search.gave_up()) {
      return unproved(fit.limit, {}, fmt::format("the search for the largest {} gave up", name));
    }
    if (fit.largest.empty()) {
      const Usage& usage = costing.usage();
      return Diagnostic{
          Severity::error,
          "memory-limit",
          {},
          fmt::format("no {} both runs and fits in {}", name, bytes_text(fit.limit)),
          basis ? "a default ONNX Runtime session takes " +
                      bytes_text(costing.session_memory().loaded_bytes()) + " to load the model"
                : "the weights and their copies take " +
                      bytes_text(capped_sum(usage.weights.bytes, usage.copied.bytes))};
    }
    if (!sizes.open.empty() && !strict) return std::nullopt;
  }
  if (fit.always) return std::nullopt;
  if (sizes.open.size() > 1) {
    return unproved(fit.limit, {},
                    fmt::format("its memory depends on {}: give a size or a range for all but one",
                                names_text(costing.study(), sizes.open)));
  }
  return too_large(costing, cost, limited, fit, sizes.varying.empty());
}

}  // namespace

void hold_to_memory(const std::shared_ptr<const Study>& study, std::int64_t limit, Limited limited,
                    bool strict, Verdict& verdict) {
  if (limit < 0) throw Error("invalid-option", "a limit on memory cannot be negative");
  MemoryFit& fit = verdict.memory_fit.emplace();
  fit.limit = limit;
  if (study->fails()) return;
  if (auto error = judge_fit(Costing(study), limited, strict, fit)) {
    verdict.diagnostics.push_back(std::move(*error));
    verdict.ok = false;
  }
}

}  // namespace dimwise::analysis
