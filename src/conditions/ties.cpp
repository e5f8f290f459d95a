#include "conditions/ties.hpp"

#include <algorithm>
#include <map>
#include <numeric>

#include "symbolic/polynomial.hpp"
#include "symbolic/work.hpp"

namespace dimwise::analysis {
namespace {

using sym::Expr;
using sym::SymbolId;

constexpr std::size_t most_sums = 64;

bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }

/// Solves the equations that nodes prefer, as far as they are sums of sizes. Input sizes are the
/// first symbols of a context, so an id is also an index.
class TieSearch {
 public:
  explicit TieSearch(const Study& study)
      : study_(study), inputs_(study.inference().input_symbols), leaders_(inputs_.size()) {
    std::iota(leaders_.begin(), leaders_.end(), 0);
  }

  Ties run() {
    for (const infer::Preference& one : study_.inference().preferences) {
      if (one.kind == infer::Preference::Kind::at_most) continue;
      if (!sym::spend(sym::node_of(one.size).weight + sym::node_of(one.other).weight)) break;
      const sym::Expr size = meant(one.size);
      equate(size - meant(one.other), one.kind == infer::Preference::Kind::equal);
    }
    tie_layers();
    std::map<std::uint32_t, SymbolId> by_sum;
    for (auto& [id, sum] : sums_) sum = meant(sum);
    for (const auto& [id, sum] : sums_)
      leaders_[id] = by_sum.emplace(sum.handle(), id).first->second;
    Ties ties;
    for (SymbolId id = 0; id < inputs_.size(); ++id) {
      ties.leaders.push_back(leader(id));
      ties.is_sum.push_back(sums_.contains(leader(id)));
    }
    return ties;
  }

 private:
  SymbolId leader(SymbolId id) {
    while (leaders_[id] != id) id = leaders_[id] = leaders_[leaders_[id]];
    return id;
  }

  Expr meant(Expr size) {
    return sym::substitute(size, [this](SymbolId id) {
      const auto sum = sums_.find(leader(id));
      return sum == sums_.end() ? study_.symbol(leader(id)).expr : sum->second = meant(sum->second);
    });
  }

  /// Without a mask, the caches of `past.0.key` and `past.1.key` never meet.
  void tie_layers() {
    std::map<std::pair<std::string, int>, SymbolId> first_of_series;
    for (const infer::InputSymbol& input : inputs_) {
      if (!input.is_past || !has_made_up_name(input)) continue;
      std::string series(study_.model().values[input.axes[0].input].name);
      std::erase_if(series, is_digit);
      const SymbolId first =
          first_of_series.emplace(std::pair(series, input.axes[0].axis), input.id).first->second;
      const sym::Expr length = meant(study_.symbol(first).expr);
      equate(length - meant(study_.symbol(input.id).expr), true);
    }
  }

  /// Unless it `is_firm`, names that a person chose stay apart.
  void equate(Expr difference, bool is_firm) {
    if (!difference.known() || difference.is_constant()) return;
    // Where a Reshape keeps the count, `batch*seq == other*seq`.
    if (const sym::Polynomial whole(difference); whole.valid && whole.terms.size() > 1) {
      const Expr factor = sym::monomial_of(whole.common_factors()) * whole.content();
      difference = sym::exact_quotient(difference, factor).value_or(difference);
    }
    const sym::Polynomial sum(difference);
    std::vector<SymbolId> added;
    std::vector<SymbolId> taken;
    for (const auto& [atom, coefficient] : sum.terms) {
      const sym::Node node = sym::node_of(atom);
      if (node.kind != sym::Kind::symbol || std::abs(coefficient) != 1) return;
      (coefficient > 0 ? added : taken).push_back(node.only_symbol);
    }
    if (added.empty() || taken.empty()) return;
    if (sum.terms.size() == 2 && sum.constant == 0) {
      const auto [first, second] = std::minmax(added[0], taken[0]);
      if (is_firm || has_made_up_name(inputs_[first]) || has_made_up_name(inputs_[second]))
        leaders_[second] = first;
    } else if (sums_.size() < most_sums && added.size() == 1 && sum.constant <= 0) {
      sums_[added[0]] = study_.symbol(added[0]).expr - difference;
    } else if (sums_.size() < most_sums && taken.size() == 1 && sum.constant >= 0) {
      sums_[taken[0]] = study_.symbol(taken[0]).expr + difference;
    }
  }

  const Study& study_;
  const std::vector<infer::InputSymbol>& inputs_;
  std::vector<SymbolId> leaders_;
  /// By a leader.
  std::map<SymbolId, Expr> sums_;
};

}  // namespace

bool has_made_up_name(const infer::InputSymbol& input) {
  return is_digit(input.shared_name.back());
}

Ties find_ties(const Study& study) {
  const Study::Session session(study);
  return TieSearch(study).run();
}

}  // namespace dimwise::analysis
