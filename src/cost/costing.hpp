// A study's cost, as formulas and at particular sizes.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "conditions/search.hpp"
#include "cost/session/memory.hpp"
#include "cost/usage.hpp"
#include "dimwise/model/cost.hpp"

namespace dimwise::analysis {

using NumberOf = std::function<std::int64_t(sym::Expr)>;
/// What a limit on memory applies to: a session under this traffic, or if empty, the plain total.
using Basis = std::optional<session::Traffic>;

/// Each call takes a session of `study()`, so none may be made inside one of another study.
class Costing {
 public:
  explicit Costing(std::shared_ptr<const Study> study);

  /// Not the study that was given, if the values inside functions had to be worked out again.
  [[nodiscard]] const Study& study() const { return *study_; }
  [[nodiscard]] const Usage& usage() const { return usage_; }

  /// With `is_brief`, a formula too long to read is left out, though it has no `unknown`.
  [[nodiscard]] Cost cost(bool is_brief = false) const;

  struct Example {
    std::string sizes;  ///< "batch = 1, seq = 256"
    Cost cost;
  };
  /// The cost at everyday sizes that break no condition and no caution, if such are found. Those
  /// that are `preferred` take their place, where that breaks none either.
  [[nodiscard]] std::optional<Example> example(const Sizes& preferred = {}) const;
  /// Such sizes, one for every input size. Needs a session, and a study that does not fail.
  [[nodiscard]] std::optional<Ranges> everyday_sizes() const;
  /// The cost where every input size has one value. Needs a session.
  [[nodiscard]] Cost cost_at(const Ranges& sizes) const;
  /// "batch = 1, seq = 256", without the sizes that the options fix.
  [[nodiscard]] std::string free_sizes_text(Ranges sizes) const;

  /// Why there is no total at any size.
  [[nodiscard]] std::optional<UnknownCause> unknown_total(Basis basis = {}) const;
  /// Given a number for each factor of an amount. It may stop at any figure above `enough`. Needs
  /// a session, and a total that is known.
  [[nodiscard]] std::int64_t total(const NumberOf& number_of, Basis basis = {},
                                   std::int64_t enough = too_much) const;
  /// Worked out on first use. Needs a total that is known.
  [[nodiscard]] const session::Memory& session_memory() const;
  /// The input sizes that the memory depends on.
  [[nodiscard]] std::vector<sym::SymbolId> symbols() const;
  /// What sizes that run respect: conditions, cautions and assumptions. Needs a session.
  [[nodiscard]] std::vector<sym::Cond> rules() const;
  /// The same for everyday sizes.
  [[nodiscard]] std::vector<sym::Cond> everyday_rules() const;

 private:
  [[nodiscard]] std::optional<Ranges> example_sizes(const std::vector<sym::Cond>& rules) const;
  /// `is_range` if requests may have any sizes up to these.
  void add_session_figures(Cost& cost, const NumberOf& number_of, bool is_range) const;

  std::shared_ptr<const Study> study_;
  Usage usage_;
  mutable std::optional<session::Memory> session_memory_;
};

/// Gives a formula's value where each of its symbols has one size, or else `too_much`. The sizes
/// must outlive it.
NumberOf evaluator_at(const Ranges& sizes);

/// "48.2 KiB", rounded to the nearest or else upward.
std::string bytes_text(std::int64_t bytes, bool rounds_up = false);

}  // namespace dimwise::analysis
