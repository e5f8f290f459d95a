// The distinct sizes of a model's tensors. Layers repeat, so there are far fewer than tensors.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <unordered_map>
#include <vector>

#include "cost/ceiling.hpp"
#include "infer/value.hpp"
#include "symbolic/polynomial.hpp"

namespace dimwise::analysis {

using AmountId = std::uint32_t;

/// A number too large for int64, or unknown. Sums and products stay there.
inline constexpr std::int64_t too_much = detail::int64_max;
inline std::int64_t capped_sum(std::int64_t a, std::int64_t b) {
  return detail::checked_add(a, b).value_or(too_much);
}
inline std::int64_t capped_product(std::int64_t a, std::int64_t b) {
  return detail::checked_mul(a, b).value_or(too_much);
}
std::int64_t packed_bytes(std::int64_t count, int bits);

/// The bytes of a tensor; or with 8 bits an element, any product. It mentions only input sizes.
struct Amount {
  /// Kept apart because each alone has tighter bounds than their product multiplied out.
  infer::Shape factors;
  int bits = 8;
  sym::Expr formula;  ///< unknown if a factor has no bound, or on overflow
  bool is_upper_bound = false;
};

/// Adding to it needs an active context.
class Amounts {
 public:
  static constexpr AmountId nothing = 0;

  Amounts() { amounts_.push_back({{0}, 8, 0, false}); }

  /// `is_guarded` is for sizes in a body, which mean nothing on a run that does not enter it.
  AmountId of(const infer::Shape& shape, int bits, bool is_guarded);
  /// Also for containers, and for values whose rank depends on a branch.
  AmountId of(const infer::Value& value, bool is_guarded);

  [[nodiscard]] const Amount& operator[](AmountId id) const { return amounts_[id]; }
  [[nodiscard]] std::span<const Amount> all() const { return amounts_; }
  [[nodiscard]] Ceiling& ceiling() { return ceiling_; }

  /// Every amount as a number, given a number for each factor.
  [[nodiscard]] std::vector<std::int64_t> numbers(
      const std::function<std::int64_t(sym::Expr)>& number_of) const;

 private:
  struct Key {
    infer::Shape shape;
    int bits;
    bool is_guarded;

    bool operator==(const Key& other) const;
  };
  struct Hash {
    std::size_t operator()(const Key& key) const noexcept;
  };

  Amount make(const Key& key);
  sym::Expr formula_of(const infer::Value& value, bool is_guarded, bool& is_upper_bound);

  Ceiling ceiling_;
  std::vector<Amount> amounts_;
  std::unordered_map<Key, AmountId, Hash> ids_;
};

/// The sum in the form for people. Unknown if it is too long to be of use.
sym::Expr tidy_sum(std::span<const sym::Term> terms);

}  // namespace dimwise::analysis
