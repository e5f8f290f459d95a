#include "cost/dominance.hpp"

#include <algorithm>
#include <array>
#include <functional>
#include <unordered_map>
#include <utility>

namespace dimwise::analysis {
namespace {

using sym::Expr;

constexpr std::size_t sample_count = 6;
constexpr int most_pairings = 20'000;
constexpr int most_atom_proofs = 200;
constexpr int most_whole_proofs = 24;
constexpr std::uint32_t heaviest_proof = 120;

using Samples = std::array<double, sample_count>;

/// Sample 0 has every size large, sample 1 every size least, and the others one size in four large.
std::int64_t sample_size(sym::SymbolId id, std::size_t sample) {
  constexpr std::int64_t large = 4096;
  const sym::SizeSet* sizes = sym::allowed_sizes(id);
  if (sizes == nullptr || sizes->empty()) return 1;
  const bool is_large = sample == 0 || sample == 2 + (id % (sample_count - 2));
  const std::int64_t least = sizes->hull().low;
  return is_large ? sizes->at_or_below(large).value_or(least) : least;
}

class Judge {
 public:
  /// These only order the moments, and spare hopeless proofs.
  Samples samples_of(const Terms& terms) {
    Samples sums{};
    for (const auto& [monomial, coefficient] : terms) {
      Samples product;
      product.fill(static_cast<double>(coefficient));
      for (const Expr atom : sym::factors_of(monomial)) {
        std::ranges::transform(product, samples_of(atom), product.begin(), std::multiplies<>());
      }
      std::ranges::transform(sums, product, sums.begin(), std::plus<>());
    }
    return sums;
  }

  bool dominates(const Terms& larger, const Terms& smaller) {
    if (pairings_left_ <= 0) return false;
    pairings_left_ -= static_cast<int>(larger.size() + smaller.size());
    sym::Polynomial difference;
    for (const sym::Term& term : larger) difference.add(term.monomial, term.coefficient);
    for (const sym::Term& term : smaller) difference.add(term.monomial, -term.coefficient);
    if (!difference.valid) return false;
    if (pays_for_itself(difference)) return true;
    if (whole_proofs_left_-- <= 0) return false;
    const Expr whole = difference.build();
    return whole.known() && sym::node_of(whole).weight <= heaviest_proof && sym::proves(whole >= 0);
  }

 private:
  struct Part {
    sym::Operands factors;
    std::int64_t count;
  };

  const Samples& samples_of(Expr atom) {
    const auto [entry, is_new] = samples_.try_emplace(atom.handle());
    for (std::size_t i = 0; is_new && i < sample_count; ++i) {
      const Expr at = sym::substitute(atom, [i](sym::SymbolId id) { return sample_size(id, i); });
      entry->second[i] = static_cast<double>(at.value().value_or(0));
    }
    return entry->second;
  }

  bool is_at_least(Expr a, Expr b) {
    const std::uint64_t key = (std::uint64_t{a.handle()} << 32U) | b.handle();
    const auto [entry, is_new] = orders_.try_emplace(key, false);
    if (is_new && (sym::node_of(a).symbol_mask & sym::node_of(b).symbol_mask) != 0 &&
        std::ranges::equal(samples_of(a), samples_of(b), std::greater_equal<>())) {
      entry->second = atom_proofs_left_-- > 0 && sym::proves(a >= b);
    }
    return entry->second;
  }

  /// A number r with `larger >= r*smaller`, for products of factors that are not negative.
  std::int64_t ratio(sym::Operands larger, const sym::Operands& smaller) {
    --pairings_left_;
    for (const Expr factor : smaller) {
      const Expr* match = std::ranges::find(larger, factor.handle(), &Expr::handle);
      if (match == larger.end()) {
        match = std::ranges::find_if(larger, [&](Expr own) { return is_at_least(own, factor); });
      }
      if (match == larger.end()) return 0;
      larger.erase(match);
    }
    std::int64_t ratio = 1;
    for (const Expr rest : larger) {
      ratio = detail::checked_mul(ratio, sym::bounds(rest).low).value_or(ratio);
    }
    return ratio;
  }

  /// Shows that a sum is not negative by setting each negative term against larger positive ones.
  bool pays_for_itself(const sym::Polynomial& sum) {
    std::vector<Part> credits;
    std::vector<Part> debts;
    if (sum.constant == detail::int64_min) return false;
    (sum.constant < 0 ? debts : credits).push_back({{}, std::abs(sum.constant)});
    for (const auto& [monomial, coefficient] : sum.terms) {
      Part part{sym::factors_of(monomial), std::abs(coefficient)};
      const auto may_be_negative = [](Expr factor) { return sym::bounds(factor).low < 0; };
      if (std::ranges::any_of(part.factors, may_be_negative)) return false;
      (coefficient < 0 ? debts : credits).push_back(std::move(part));
    }
    // The debts that few credits can pay come first, and draw on the least useful credits.
    const auto degree = [](const Part& part) { return part.factors.size(); };
    std::ranges::stable_sort(debts, std::greater<>(), degree);
    std::ranges::stable_sort(credits, {}, degree);
    for (Part& debt : debts) {
      for (Part& credit : credits) {
        if (debt.count == 0 || credit.count == 0 || pairings_left_ <= 0) continue;
        const std::int64_t rate = ratio(credit.factors, debt.factors);
        if (rate == 0) continue;
        const std::int64_t needed = ((debt.count - 1) / rate) + 1;
        debt.count = needed <= credit.count ? 0 : debt.count - (credit.count * rate);
        credit.count -= std::min(needed, credit.count);
      }
      if (debt.count != 0) return false;
    }
    return true;
  }

  std::unordered_map<std::uint32_t, Samples> samples_;
  std::unordered_map<std::uint64_t, bool> orders_;
  int pairings_left_ = most_pairings;
  int atom_proofs_left_ = most_atom_proofs;
  int whole_proofs_left_ = most_whole_proofs;
};

}  // namespace

std::vector<Moment> undominated(std::vector<Moment> moments) {
  if (moments.size() < 2) return moments;
  struct Ranked {
    Samples samples;
    Moment* moment;
  };
  Judge judge;
  std::vector<Ranked> ranked;
  ranked.reserve(moments.size());
  for (Moment& moment : moments) ranked.push_back({judge.samples_of(moment.terms), &moment});
  std::ranges::stable_sort(ranked, [](const Ranked& a, const Ranked& b) {
    return a.samples != b.samples ? a.samples > b.samples : a.moment->node < b.moment->node;
  });
  std::vector<Ranked> kept;
  for (const Ranked& next : ranked) {
    const auto dominates = [&](const Ranked& other) {
      return std::ranges::equal(other.samples, next.samples, std::greater_equal<>()) &&
             judge.dominates(other.moment->terms, next.moment->terms);
    };
    if (std::ranges::none_of(kept, dominates)) kept.push_back(next);
  }
  std::vector<Moment> result;
  result.reserve(kept.size());
  for (const Ranked& one : kept) result.push_back(std::move(*one.moment));
  return result;
}

}  // namespace dimwise::analysis
