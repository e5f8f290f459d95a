#include "conditions/verdict.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "conditions/advice.hpp"
#include "conditions/cases.hpp"
#include "conditions/everyday.hpp"
#include "conditions/listing.hpp"
#include "conditions/question.hpp"
#include "conditions/stored_claims.hpp"
#include "infer/refusals.hpp"

namespace dimwise::analysis {
namespace {

/// Each takes a search with an allowance of its own.
constexpr std::size_t max_counterexamples = 20;
/// Each of these also takes an inference, so they are for models with few sizes.
constexpr std::size_t max_reruns = 4;
constexpr std::size_t most_sizes_for_reruns = 1000;

std::string conjunction_text(const Study& study, const std::vector<Clause>& clauses) {
  const Study::Session session(study);
  std::string text;
  for (const Clause& clause : clauses) {
    const std::string part = text_of(clause);
    const bool binds_loosely = clauses.size() > 1 && part.find(" or ") != std::string::npos;
    text += text.empty() ? "" : " and ";
    text += binds_loosely ? "(" + part + ")" : part;
  }
  return text;
}

/// " (try 96 or 104)", with names unless they are plain from `about`.
std::string advice(const Study& study, const Ranges& about, const Nearest& nearest) {
  std::string text;
  for (const Sizes* side : {&nearest.below, &nearest.above}) {
    const char* separator = nearest.needs_both ? " with " : side->size() > 1 ? ", or " : " or ";
    for (const auto& [name, size] : *side) {
      const bool is_plain = about.size() == 1 && side->size() == 1 && !nearest.needs_both &&
                            study.symbol(about.begin()->first).name == name;
      text += text.empty() ? " (try " : separator;
      text += is_plain ? std::to_string(size) : fmt::format("{} = {}", name, size);
      separator = " with ";
    }
  }
  return text.empty() ? text : text + ")";
}

/// The everyday clauses that the sizes break, in words: "height to be a multiple of 32". It leaves
/// out what follows from those that are `said`.
std::string purpose_text(const Question& question, std::span<const Clause> said) {
  const Study::Session session(question.study());
  const auto is_said = [said](Cond rule) { return entails(conds_of(said), rule); };
  std::string text;
  for (const Advice& one : advice_on(question.study(), everyday_clauses(question.study()))) {
    if (!refused(one.rules, question.sizes()) || std::ranges::all_of(one.rules, is_said)) continue;
    text += fmt::format("{}{} to be {}", text.empty() ? "" : " and ", one.subject, one.words);
  }
  return text;
}

NodeRef node_of_demand(const Study& study, std::uint32_t demand) {
  return node_at(study, study.inference().demands[demand].place);
}

std::string demand_sentence(const Study& study, std::uint32_t demand) {
  return sentence(node_of_demand(study, demand), study.inference().demands[demand].why);
}

Diagnostic diagnostic_of(const Study& study, const infer::Finding& finding) {
  const graph::Problem& problem = finding.problem;
  NodeRef node = node_at(study, {problem.node, finding.call});
  std::string message = sentence(node, problem.message);
  // To inference this is no fault of the model's, but what was not checked must not pass.
  const Severity severity = problem.code == "limit-reached" ? Severity::error : problem.severity;
  return {severity, std::string(problem.code), std::move(node), std::move(message),
          {},       finding.is_minor};
}

/// Whether each of the findings concerns only sizes that nobody uses.
std::vector<bool> unusual_findings(const Study& study) {
  const std::vector<infer::Finding>& findings = study.inference().findings;
  std::vector<bool> are_unusual(findings.size());
  if (std::ranges::none_of(findings, &Cond::known, &infer::Finding::when)) return are_unusual;
  const Study::Session session(study);
  const std::vector<Clause> everyday = everyday_clauses(study);
  const sym::FactScope scope;
  learn_all(everyday);
  for (std::size_t i = 0; i < findings.size(); ++i) {
    are_unusual[i] = findings[i].when.known() && sym::refutes(findings[i].when);
  }
  return are_unusual;
}

/// Names the node at which `particular` fails, with its shapes, or else the one behind `clause`.
void add_culprit(Diagnostic& diagnostic, const Study* particular, const Study& general,
                 const Clause& clause) {
  if (particular != nullptr && particular->first_error() != nullptr) {
    Diagnostic error = diagnostic_of(*particular, *particular->first_error());
    diagnostic.node = std::move(error.node);
    diagnostic.detail = std::move(error.message);
  } else {
    diagnostic.node = node_of_demand(general, clause.source);
    diagnostic.detail = demand_sentence(general, clause.source);
  }
}

struct FixedAxis {
  std::int64_t size;
  Clause clause;
};

/// The input sizes that were left open, and that one condition leaves only one value.
std::map<sym::SymbolId, FixedAxis> fixed_axes(const Study& study) {
  std::map<sym::SymbolId, FixedAxis> fixed;
  if (study.conditions().empty()) return fixed;
  const Study::Session session(study);
  const std::vector<infer::InputSymbol>& inputs = study.inference().input_symbols;
  for (const Clause& clause : study.conditions()) {
    const sym::SymbolId id = sym::node_of(clause.holds).only_symbol;
    if (id >= inputs.size() || study.is_given(inputs[id])) continue;
    const sym::SizeSet* possible = sym::allowed_sizes(id);
    if (possible == nullptr || possible->hull().is_point()) continue;
    const auto left = possible->where(clause.holds);
    if (left && !left->empty() && left->hull().is_point()) fixed[id] = {left->hull().low, clause};
  }
  return fixed;
}

class Judge {
 public:
  explicit Judge(const Study& study) : study_(study) { add_findings(study); }

  Verdict run(bool strict, const std::function<std::shared_ptr<const Study>()>& general) && {
    const bool has_sizes = !study_.options().dims.empty() || !study_.options().input_shapes.empty();
    std::optional<Question> question;
    // At one size, an index bound that is too wide looks like a loose bound, and only over all
    // sizes does it show as a caution.
    if (has_sizes && (study_.fails() || study_.inference().has_met_caution)) {
      question.emplace(general(), study_.options(), Sizes{});
      if (question->study().fails()) question.reset();
    }
    if (study_.fails()) {
      if (!question || !refuse(*question)) report_dead_end(question.has_value());
    } else {
      if (!question || !warn_of_cautions(*question, strict)) warn_of_unmet_cautions();
      if (study_.inference().possible_misread) warn_of_misreads();
      warn_of_fixed_axes(general);
      if (strict) demand_proof();
    }
    verdict_.ok = std::ranges::none_of(verdict_.diagnostics, is_error);
    verdict_.incomplete = why_incomplete();
    return std::move(verdict_);
  }

 private:
  static bool is_error(const Diagnostic& one) { return one.severity == Severity::error; }

  Diagnostic& add(Diagnostic diagnostic) {
    return verdict_.diagnostics.emplace_back(std::move(diagnostic));
  }

  /// A warning that many nodes give in the same words is stated once.
  void add_findings(const Study& study) {
    struct Repeats {
      std::size_t first;
      std::set<std::pair<graph::NodeId, std::uint32_t>> places;
    };
    std::map<std::pair<graph::OperatorId, std::string_view>, Repeats> warnings;
    const std::vector<bool> are_unusual = unusual_findings(study);
    for (std::size_t i = 0; i < are_unusual.size(); ++i) {
      const infer::Finding& finding = study.inference().findings[i];
      const graph::Problem& problem = finding.problem;
      if (problem.severity != Severity::error && problem.node != graph::none) {
        const auto [entry, is_new] =
            warnings.try_emplace({study.model().nodes[problem.node].op, problem.message},
                                 Repeats{verdict_.diagnostics.size(), {}});
        entry->second.places.emplace(problem.node, finding.call);
        if (!is_new) continue;
      }
      add(diagnostic_of(study, finding)).is_minor |= are_unusual[i];
    }
    for (const auto& [wording, repeats] : warnings) {
      const std::size_t more = repeats.places.size() - 1;
      if (more == 0) continue;
      verdict_.diagnostics[repeats.first].message +=
          fmt::format(" (likewise {} more node{})", more, more == 1 ? "" : "s");
    }
  }

  /// Restates the errors as sizes that break the model's conditions, if that is what they are.
  bool refuse(const Question& question) {
    if (refuse_as_rewritten(question)) return true;
    const Study& general = question.study();
    const std::vector<Clause> broken = question.broken(general.conditions());
    if (broken.empty()) return false;
    const std::shared_ptr<const Study> tidier = with_other_conditions_met(question);
    if (tidier) {
      verdict_.diagnostics.clear();
      add_findings(*tidier);
    }
    std::erase_if(verdict_.diagnostics, is_error);
    Diagnostic& error = add({Severity::error, "size-refused", {}, {}, {}});
    error.message = breach_text(question, broken, "does not run: the model needs");
    add_culprit(error, tidier ? tidier.get() : &study_, general, broken.front());
    return true;
  }

  /// Likewise for sizes that break what an earlier rewrite relied on.
  bool refuse_as_rewritten(const Question& question) {
    const std::vector<Clause> claims = stored_claims(question.study());
    const std::vector<Clause> broken = claims.empty() ? claims : question.broken(claims);
    if (broken.empty()) return false;
    std::erase_if(verdict_.diagnostics, is_error);
    Diagnostic& error = add({Severity::error, "size-refused", {}, {}, {}});
    error.message = breach_text(question, broken, "is refused: the rewritten model needs");
    error.detail = reason_for_claim(question.study(), broken.front());
    return true;
  }

  /// The study again, assuming the conditions on the sizes that were not given, so that the shapes
  /// at the failing node are in their simplest form. Null if there are no such conditions.
  [[nodiscard]] std::shared_ptr<const Study> with_other_conditions_met(
      const Question& question) const {
    infer::Options options = study_.options();
    // With the user's own assumptions, these could contradict the given sizes.
    if (!options.assumptions.empty()) return nullptr;
    for (const Clause& clause : question.study().conditions()) {
      const bool is_on_one_size = !clause.text.empty();
      if (is_on_one_size && question.sizes_in({clause}).empty()) {
        options.assumptions.push_back(clause.text);
      }
    }
    if (options.assumptions.empty()) return nullptr;
    return study_.redo(std::move(options));
  }

  bool warn_of_cautions(const Question& question, bool strict) {
    const std::vector<Clause> broken = question.broken(question.study().cautions());
    if (broken.empty()) return false;
    Diagnostic& warning =
        add({strict ? Severity::error : Severity::warning, "caution-broken", {}, {}, {}});
    warning.message = breach_text(question, broken, "may fail: the model is safe only with");
    add_culprit(warning, nullptr, question.study(), broken.front());
    return true;
  }

  std::string breach_text(const Question& question, const std::vector<Clause>& broken,
                          std::string_view outcome) {
    const Study& general = question.study();
    Ranges sizes = question.sizes_in(broken);
    if (sizes.empty()) sizes = question.sizes();
    verdict_.stated_by = question.shared_study();
    verdict_.nearest = question.nearest();
    verdict_.suggestion = question.suggestion();
    std::vector<Clause> said = general.conditions();
    said.insert(said.end(), broken.begin(), broken.end());
    const std::string purpose = purpose_text(question, said);
    return fmt::format("{} {} {}{}{}{}", sizes_text(general, sizes), outcome,
                       conjunction_text(general, broken),
                       purpose.empty() ? "" : ", and was made for ", purpose,
                       advice(general, sizes, verdict_.suggestion));
  }

  void report_dead_end(bool sizes_are_at_fault) {
    const std::string_view none_runs =
        sizes_are_at_fault ? "none of the given sizes can run" : "no input size can run";
    if (const auto demand = study_.dead_end()) {
      add({Severity::error, "no-size-runs", node_of_demand(study_, *demand),
           fmt::format("{}: the model needs {}", none_runs,
                       conjunction_text(study_, study_.conditions())),
           demand_sentence(study_, *demand)});
    } else if (!study_.inference().input_symbols.empty() &&
               study_.first_error()->problem.code == "shape-mismatch") {
      add({Severity::note, "no-size-runs", {}, std::string(none_runs), {}});
    }
  }

  /// The loader knows only what the file says, though its stored shapes may say these very sizes.
  void warn_of_misreads() {
    const std::shared_ptr<const Study> of_file =
        study_.redo({.rules = study_.options().rules, .runtime = study_.options().runtime});
    const auto is_shown = [](const infer::Finding& one) {
      return one.problem.code == infer::refusal::misread ||
             (one.problem.code == "stale-shape" && !one.is_minor);
    };
    if (std::ranges::none_of(of_file->inference().findings, is_shown)) return;
    const infer::Finding& misread = *study_.inference().possible_misread;
    misread_ = {add(diagnostic_of(study_, misread)).node, misread.problem.message};
  }

  void warn_of_unmet_cautions() {
    if (study_.unmet_cautions().empty()) return;
    const std::uint32_t demand = study_.unmet_cautions().front();
    add({Severity::warning, "caution-broken", node_of_demand(study_, demand),
         "a run may fail at any of these sizes", demand_sentence(study_, demand)});
  }

  /// It is no fault of the model's if the given sizes leave another only one value.
  void warn_of_fixed_axes(const std::function<std::shared_ptr<const Study>()>& general) {
    const std::map<sym::SymbolId, FixedAxis> fixed = fixed_axes(study_);
    if (fixed.empty()) return;
    const std::map<sym::SymbolId, FixedAxis> always = fixed_axes(*general());
    for (const auto& [id, axis] : fixed) {
      if (!always.contains(id)) continue;
      Diagnostic& warning = add({Severity::warning, "fixed-axis", {}, {}, {}});
      warning.message = fmt::format("{0} is declared dynamic, but the model runs only at {0} = {1}",
                                    study_.symbol(id).name, axis.size);
      add_culprit(warning, nullptr, study_, axis.clause);
      warning.detail += "; `dimwise free` may repair that";
    }
  }

  void demand_proof() {
    for (const auto& [claim, sizes] : open_claims(study_)) {
      Diagnostic& error =
          sizes ? add({Severity::error, "strict-size-fails", {}, {}, {}}) : add_unproved({});
      if (sizes) error.message = sizes_text(study_, *sizes) + " is refused";
      error.message += ": the rewritten model needs " + claim.text;
      error.detail = reason_for_claim(study_, claim);
    }
    report_counterexamples(study_.conditions(), "strict-size-fails",
                           "does not run: the model needs");
    report_counterexamples(study_.cautions(), "strict-unproved",
                           "may fail: the model is safe only with");
    if (std::ranges::any_of(verdict_.diagnostics, is_error)) return;
    if (const auto cause = why_incomplete()) {
      add_unproved(cause->node, sentence(cause->node, cause->reason));
    } else {
      report_inexact_ranges();
    }
  }

  void report_counterexamples(std::span<const Clause> clauses, const char* code,
                              std::string_view outcome) {
    const std::size_t shown = std::min(clauses.size(), max_counterexamples);
    for (const Clause& clause : clauses.first(shown)) report_counterexample(clause, code, outcome);
    if (shown == clauses.size()) return;
    add({Severity::note,
         "too-many-diagnostics",
         {},
         fmt::format("only the first {} of {} such conditions are listed", shown, clauses.size()),
         {}});
  }

  void report_counterexample(const Clause& clause, const char* code, std::string_view outcome) {
    std::optional<Ranges> sizes;
    {
      const Study::Session session(study_);
      sizes = counterexample(clause.holds);
    }
    const std::string rule = conjunction_text(study_, {clause});
    std::shared_ptr<const Study> particular;
    const bool is_small = study_.inference().input_symbols.size() <= most_sizes_for_reruns;
    if (sizes && is_small && ++reruns_ <= max_reruns) particular = redo_at(study_, *sizes);
    Diagnostic& error = sizes ? add({Severity::error, code, {}, {}, {}}) : add_unproved({});
    error.message += sizes ? fmt::format("{} {} {}", sizes_text(study_, *sizes), outcome, rule)
                           : ": the model needs " + rule;
    add_culprit(error, particular.get(), study_, clause);
  }

  Diagnostic& add_unproved(NodeRef node, std::string detail = {}) {
    return add({Severity::error, "strict-unproved", std::move(node),
                "it cannot be proved that every size runs", std::move(detail)});
  }

  [[nodiscard]] std::optional<UnknownCause> why_incomplete() const {
    if (misread_) return misread_;
    const auto first = std::ranges::find_if(verdict_.diagnostics, [](const Diagnostic& one) {
      return one.code == "size-refused" || one.code == "no-size-runs" ||
             one.code == "caution-broken";
    });
    const std::optional<infer::Gap>& gap = study_.inference().incomplete;
    if (gap && !verdict_.stated_by) return UnknownCause{node_at(study_, gap->place), gap->reason};
    if (study_.complete() && !verdict_.stated_by) return std::nullopt;
    return UnknownCause{{}, first != verdict_.diagnostics.end() ? first->message : "no size runs"};
  }

  /// An open range is taken to stay within the assumed bounds, but a stated end is checked.
  void report_inexact_ranges() {
    const Study::Session session(study_);
    for (const Clause& bound : exactness_bounds(study_)) {
      const auto is_closed = [&](sym::SymbolId id) { return study_.symbol(id).range.has_high(); };
      if (std::ranges::all_of(sym::symbols_in(bound.holds), is_closed)) {
        add_unproved({}, "the model's arithmetic on sizes is exact only with " + text_of(bound));
        return;
      }
    }
  }

  const Study& study_;
  Verdict verdict_;
  std::optional<UnknownCause> misread_;
  std::size_t reruns_ = 0;
};

}  // namespace

std::string accident_text(const Question& question) {
  const std::string purpose = purpose_text(question, {});
  if (purpose.empty()) return {};
  const Nearest suggestion = question.suggestion();
  return fmt::format("not these sizes: the model was made for {}{}", purpose,
                     advice(question.study(), question.sizes(), suggestion));
}

Verdict judge(const Study& study, bool strict,
              const std::function<std::shared_ptr<const Study>()>& general) {
  return Judge(study).run(strict, general);
}

}  // namespace dimwise::analysis
