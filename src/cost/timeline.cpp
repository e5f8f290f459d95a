// The peak as a formula. What is held is a vector of coefficients over the distinct monomials, so
// that no formula is built for a moment that another one dominates coefficient by coefficient.
#include "cost/timeline.hpp"

#include <unordered_map>
#include <utility>

#include "cost/dominance.hpp"
#include "dimwise/core/compiler.hpp"

namespace dimwise::analysis {
namespace {

using sym::Expr;

// Past these the peak is bounded by the greatest coefficient that each monomial ever has.
constexpr std::size_t most_moments = 400;
constexpr std::int64_t spare_comparisons = 500'000;
constexpr std::int64_t comparisons_per_event = 12;

struct Entry {
  std::uint32_t column;
  std::int64_t coefficient;
};

/// Column 0 stands for 1, and each other for a monomial less its least value, which is never
/// negative. So column 0 holds the bytes at the least sizes, in which a few bytes of shape
/// arithmetic no longer make a moment incomparable.
class Columns {
 public:
  explicit Columns(const Amounts& amounts) : amounts_(amounts), rows_(amounts.all().size()) {}

  [[nodiscard]] std::size_t size() const { return columns_.size(); }
  [[nodiscard]] bool is_valid() const { return is_valid_; }

  const SmallVector<Entry, 3>& row(AmountId id) {
    if (rows_[id].empty()) fill(rows_[id], amounts_[id].formula);
    return rows_[id];
  }

  /// Back to plain monomials. Empty on overflow.
  [[nodiscard]] std::optional<Terms> terms(std::span<const Entry> entries) const {
    Terms terms{{1, 0}};
    for (const auto [index, coefficient] : entries) {
      const auto offset = detail::checked_mul(coefficient, index == 0 ? 1 : -columns_[index].least);
      const auto constant = detail::checked_add(terms[0].coefficient, offset.value_or(0));
      if (!offset || !constant) return std::nullopt;
      terms[0].coefficient = *constant;
      if (index != 0) terms.push_back({columns_[index].monomial, coefficient});
    }
    return terms;
  }

 private:
  struct Column {
    Expr monomial;
    std::int64_t least;
  };

  void fill(SmallVector<Entry, 3>& row, Expr formula) {
    const sym::Polynomial polynomial(formula);
    is_valid_ &= polynomial.valid;
    row.push_back({0, polynomial.constant});
    for (const auto& [monomial, coefficient] : polynomial.terms) {
      const sym::Interval range = sym::bounds(monomial);
      const auto offset = detail::checked_mul(coefficient, range.low);
      const auto least = detail::checked_add(row[0].coefficient, offset.value_or(0));
      if (!range.has_low() || !offset || !least) {
        // The whole is a size, and so is not negative, whatever its parts are.
        row = {{column_of(formula, 0), 1}};
        row.push_back({0, columns_[row[0].column].least});
        return;
      }
      const std::uint32_t column = column_of(monomial, range.low);
      row[0].coefficient = *least;
      row.push_back({column, coefficient});
    }
  }

  std::uint32_t column_of(Expr monomial, std::int64_t least) {
    const auto [entry, is_new] = indices_.try_emplace(monomial.handle(), columns_.size());
    if (is_new) columns_.push_back({monomial, least});
    return entry->second;
  }

  const Amounts& amounts_;
  std::vector<SmallVector<Entry, 3>> rows_;
  std::vector<Column> columns_{{1, 0}};
  std::unordered_map<std::uint32_t, std::uint32_t> indices_;
  bool is_valid_ = true;
};

class Sweep {
 public:
  Sweep(const Timeline& timeline, const Amounts& amounts)
      : columns_(amounts),
        comparisons_left_(spare_comparisons +
                          (comparisons_per_event * std::ssize(timeline.events))) {
    bool has_grown = false;
    for (const auto [action, subject] : timeline.events) {
      if (action != Timeline::Action::run) {
        change(subject, action == Timeline::Action::take);
        has_grown |= action == Timeline::Action::take;
      } else if (std::exchange(has_grown, false) && is_exact()) {
        consider(subject);
      }
    }
  }

  [[nodiscard]] PeakFormula result() const {
    if (has_overflowed_ || !columns_.is_valid()) return {};
    if (is_exact()) {
      PeakFormula exact = greatest_moment();
      if (exact.bytes.known()) return exact;
    }
    std::vector<Entry> greatest;
    greatest.reserve(held_.size());
    for (std::uint32_t i = 0; i < held_.size(); ++i) greatest.push_back({i, held_[i].greatest});
    const auto terms = columns_.terms(greatest);
    return {terms ? tidy_sum(*terms) : Expr::unknown(), {}};
  }

 private:
  struct Held {
    std::int64_t now = 0;
    std::int64_t greatest = 0;
    bool is_listed = false;
  };
  struct Snapshot {
    std::vector<Entry> entries;
    graph::NodeId node;
  };

  [[nodiscard]] bool is_exact() const {
    return comparisons_left_ > 0 && snapshots_.size() <= most_moments;
  }

  void change(AmountId id, bool is_taken) {
    const auto& row = columns_.row(id);
    if (held_.size() < columns_.size()) held_.resize(columns_.size());
    for (const auto [column, coefficient] : row) {
      Held& held = held_[column];
      positives_ -= held.now > 0 ? 1 : 0;
      negatives_ -= held.now < 0 ? 1 : 0;
      has_overflowed_ |= is_taken ? detail::add_overflows(held.now, coefficient, held.now)
                                  : detail::sub_overflows(held.now, coefficient, held.now);
      positives_ += held.now > 0 ? 1 : 0;
      negatives_ += held.now < 0 ? 1 : 0;
      held.greatest = std::max(held.greatest, held.now);
      if (!std::exchange(held.is_listed, true)) listed_.push_back(column);
    }
  }

  /// Whether the snapshot is at least what is held in every column, or with `is_reversed`, at most.
  bool covers(const Snapshot& snapshot, bool is_reversed) {
    // A column that the snapshot lacks is 0 there, which matters where what is held is not.
    std::int64_t unmatched = is_reversed ? negatives_ : positives_;
    for (const auto [column, coefficient] : snapshot.entries) {
      --comparisons_left_;
      const std::int64_t now = held_[column].now;
      if (is_reversed ? coefficient > now : coefficient < now) return false;
      unmatched -= (is_reversed ? now < 0 : now > 0) ? 1 : 0;
    }
    return unmatched == 0;
  }

  void consider(graph::NodeId node) {
    for (auto one = snapshots_.begin(); one != snapshots_.end(); ++one) {
      if (!covers(*one, false)) continue;
      if (node != graph::none && covers(*one, true)) one->node = node;
      // What dominates one moment is likely to dominate the next.
      std::rotate(snapshots_.begin(), one, one + 1);
      return;
    }
    std::erase_if(snapshots_, [this](const Snapshot& one) { return covers(one, true); });
    std::erase_if(listed_, [this](std::uint32_t column) {
      held_[column].is_listed = held_[column].now != 0;
      return !held_[column].is_listed;
    });
    Snapshot& snapshot = *snapshots_.insert(snapshots_.begin(), {{}, node});
    snapshot.entries.reserve(listed_.size());
    for (const std::uint32_t column : listed_) {
      snapshot.entries.push_back({column, held_[column].now});
    }
    comparisons_left_ -= std::ssize(listed_);
  }

  [[nodiscard]] PeakFormula greatest_moment() const {
    std::vector<Moment> moments;
    for (const Snapshot& snapshot : snapshots_) {
      auto terms = columns_.terms(snapshot.entries);
      if (!terms) return {};
      moments.push_back({std::move(*terms), snapshot.node});
    }
    if (moments.empty()) return {0, {{0, graph::none}}};
    PeakFormula peak;
    sym::Operands operands;
    for (const Moment& moment : undominated(std::move(moments))) {
      const Expr bytes = tidy_sum(moment.terms);
      if (std::ranges::count(operands, bytes.handle(), &Expr::handle) != 0) continue;
      operands.push_back(bytes);
      peak.candidates.push_back({bytes, moment.node});
    }
    // `sym::max` would try again, pair by pair, to drop operands.
    std::ranges::sort(operands, {}, &Expr::handle);
    peak.bytes = operands.size() == 1 ? operands[0] : sym::intern(sym::Kind::max, operands);
    return peak;
  }

  Columns columns_;
  std::vector<Held> held_;
  /// Includes every column of `held_` that is not 0.
  std::vector<std::uint32_t> listed_;
  std::int64_t positives_ = 0;
  std::int64_t negatives_ = 0;
  std::vector<Snapshot> snapshots_;
  std::int64_t comparisons_left_;
  bool has_overflowed_ = false;
};

}  // namespace

PeakFormula peak_formula(const Timeline& timeline, const Amounts& amounts) {
  return Sweep(timeline, amounts).result();
}

}  // namespace dimwise::analysis
