#include "cost/amounts.hpp"

#include <algorithm>

namespace dimwise::analysis {
namespace {

using sym::Expr;

constexpr int byte_bits = 8;

}  // namespace

std::int64_t packed_bytes(std::int64_t count, int bits) {
  if (count == too_much) return too_much;
  const std::int64_t rest = ((count % byte_bits * bits) + byte_bits - 1) / byte_bits;
  return capped_sum(capped_product(count / byte_bits, bits), rest);
}

bool Amounts::Key::operator==(const Key& other) const {
  return bits == other.bits && is_guarded == other.is_guarded &&
         std::ranges::equal(shape, other.shape, {}, &Expr::handle, &Expr::handle);
}

std::size_t Amounts::Hash::operator()(const Key& key) const noexcept {
  constexpr std::uint64_t odd_multiplier = 0x9e3779b97f4a7c15;
  auto hash = static_cast<std::uint64_t>(key.bits);
  for (const Expr size : key.shape) hash = (hash ^ size.handle()) * odd_multiplier;
  return hash;
}

AmountId Amounts::of(const infer::Shape& shape, int bits, bool is_guarded) {
  const auto [entry, is_new] =
      ids_.try_emplace({shape, bits, is_guarded}, static_cast<AmountId>(amounts_.size()));
  if (is_new) amounts_.push_back(make(entry->first));
  return entry->second;
}

Amount Amounts::make(const Key& key) {
  Amount amount{{}, key.bits, {}, false};
  // Numbers are multiplied in last, so that tensors share the product of their other sizes.
  Expr numbers = 1;
  Expr others = 1;
  for (Expr size : key.shape) {
    if (!size.is_inline() && size.known()) {
      size = sym::simplify(size);
      amount.is_upper_bound |= sym::depends_on_contents(size);
      size = ceiling_.of(size);
    }
    if (key.is_guarded) size = may_be_undefined(size) ? Expr::unknown() : sym::max(size, 0);
    amount.factors.push_back(size);
    Expr& product = size.is_inline() ? numbers : others;
    product = product.is(1) ? size : product * size;
  }
  // Elements narrower than a byte are packed, and the last byte may be partly empty.
  amount.formula = key.bits % byte_bits == 0
                       ? others * (numbers * (key.bits / byte_bits))
                       : sym::ceil_div(others * (numbers * key.bits), byte_bits);
  return amount;
}

AmountId Amounts::of(const infer::Value& value, bool is_guarded) {
  const int bits = dtype_bits(value.dtype);
  if (value.kind == graph::TypeKind::tensor && value.has_rank && bits != 0 && !value.is_declared) {
    return of(value.shape, bits, is_guarded);
  }
  bool is_upper_bound = false;
  const Expr bytes = formula_of(value, is_guarded, is_upper_bound);
  amounts_.push_back({{bytes}, byte_bits, bytes, is_upper_bound});
  return static_cast<AmountId>(amounts_.size() - 1);
}

Expr Amounts::formula_of(const infer::Value& value, bool is_guarded, bool& is_upper_bound) {
  if (!value.extras || value.is_declared || value.kind == graph::TypeKind::map) return {};
  const auto take = [&](AmountId id) {
    is_upper_bound |= amounts_[id].is_upper_bound;
    return amounts_[id].formula;
  };
  const infer::Extras& extras = *value.extras;
  if (!extras.alternatives.empty()) {
    Expr bytes = take(of(*extras.alternatives.back().value, true));
    for (const infer::Alternative& one :
         std::span(extras.alternatives).first(extras.alternatives.size() - 1)) {
      bytes = sym::select(one.when, take(of(*one.value, true)), bytes);
    }
    return take(of({bytes}, byte_bits, is_guarded));
  }
  if (extras.length.is(extras.items.size())) {
    Expr bytes = 0;
    for (const infer::Value& item : extras.items) bytes += take(of(item, is_guarded));
    return bytes;
  }
  if (!extras.item) return {};
  const Expr each = take(of(*extras.item, true));
  return take(of({extras.length, each}, byte_bits, is_guarded));
}

std::vector<std::int64_t> Amounts::numbers(
    const std::function<std::int64_t(Expr)>& number_of) const {
  std::unordered_map<std::uint32_t, std::int64_t> factors;
  std::vector<std::int64_t> numbers;
  numbers.reserve(amounts_.size());
  for (const Amount& amount : amounts_) {
    std::int64_t count = 1;
    for (const Expr factor : amount.factors) {
      const auto [entry, is_new] = factors.try_emplace(factor.handle(), too_much);
      if (is_new && factor.known()) entry->second = std::max<std::int64_t>(number_of(factor), 0);
      count = capped_product(count, entry->second);
    }
    numbers.push_back(packed_bytes(count, amount.bits));
  }
  return numbers;
}

Expr tidy_sum(std::span<const sym::Term> terms) {
  constexpr std::size_t most_terms = 1000;
  if (terms.size() > most_terms) return Expr::unknown();
  sym::Polynomial merged;
  for (const sym::Term& term : terms) merged.add(term.monomial, term.coefficient);
  if (!merged.valid || merged.terms.size() > most_terms) return Expr::unknown();
  // Term by term, since tidying a long sum would intern each of its prefixes.
  sym::Polynomial sum;
  sum.constant = merged.constant;
  for (const sym::Term& term : merged.terms) sum.add(sym::tidy(term.monomial * term.coefficient));
  return sum.build();
}

}  // namespace dimwise::analysis
