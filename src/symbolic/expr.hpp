// Formulas over sizes, and conditions on them.
//
// Both are 32-bit handles into the Context that is active on this thread (context.hpp).
// Constructors normalise, and may use that context's facts: a result equals the plain operation
// wherever those facts hold and no divisor is zero.
#pragma once

#include <concepts>
#include <cstdint>
#include <optional>
#include <span>

namespace dimwise::sym {

/// An integer formula, or a real one where real.hpp made it, or unknown. Unknown spreads through
/// every operation, and is also the result of overflow and of a constant zero divisor.
class Expr {
 public:
  constexpr Expr() = default;
  template <std::integral Integer>
    requires(!std::same_as<Integer, bool>)
  Expr(Integer value) : Expr(constant(static_cast<std::int64_t>(value))) {}

  static constexpr Expr unknown() { return {}; }
  static constexpr Expr from_handle(std::uint32_t handle) {
    Expr expr;
    expr.handle_ = handle;
    return expr;
  }

  [[nodiscard]] constexpr bool known() const { return handle_ != 0; }
  /// The value of an integer constant.
  [[nodiscard]] std::optional<std::int64_t> value() const {
    if (is_inline()) return static_cast<std::int32_t>(handle_) >> 1;
    return stored_value();
  }
  [[nodiscard]] bool is_constant() const { return value().has_value(); }
  /// The same known formula; `is(1)` tests for a literal. `==` builds a condition instead.
  [[nodiscard]] constexpr bool is(Expr other) const { return known() && handle_ == other.handle_; }

  [[nodiscard]] constexpr std::uint32_t handle() const { return handle_; }
  /// Small constants live in the handle itself, marked by its low bit.
  [[nodiscard]] constexpr bool is_inline() const { return (handle_ & 1U) != 0; }

 private:
  static constexpr std::int64_t inline_limit = std::int64_t{1} << 30;

  static Expr constant(std::int64_t value) {
    if (value < -inline_limit || value >= inline_limit) return stored_constant(value);
    return from_handle((static_cast<std::uint32_t>(value) << 1U) | 1U);
  }
  static Expr stored_constant(std::int64_t value);
  [[nodiscard]] std::optional<std::int64_t> stored_value() const;

  std::uint32_t handle_ = 0;
};

/// A statement about sizes, or unknown. To branch on one, ask `proves` or `decide`.
class Cond {
 public:
  constexpr Cond() = default;
  template <std::same_as<bool> Bool>
  constexpr Cond(Bool truth) : handle_(truth ? true_handle : false_handle) {}

  static constexpr Cond unknown() { return {}; }
  static constexpr Cond from_handle(std::uint32_t handle) {
    Cond cond;
    cond.handle_ = handle;
    return cond;
  }

  [[nodiscard]] constexpr bool known() const { return handle_ != 0; }
  /// Literally true, with no proof needed.
  [[nodiscard]] constexpr bool is_true() const { return handle_ == true_handle; }
  [[nodiscard]] constexpr bool is_false() const { return handle_ == false_handle; }
  [[nodiscard]] constexpr bool is(Cond other) const { return known() && handle_ == other.handle_; }
  [[nodiscard]] constexpr std::uint32_t handle() const { return handle_; }

 private:
  static constexpr std::uint32_t false_handle = 1;
  static constexpr std::uint32_t true_handle = 3;

  std::uint32_t handle_ = 0;
};

// Integer arithmetic. A real operand gives unknown.
Expr operator+(Expr a, Expr b);
Expr operator-(Expr a, Expr b);
Expr operator-(Expr a);
Expr operator*(Expr a, Expr b);
inline Expr& operator+=(Expr& a, Expr b) { return a = a + b; }
inline Expr& operator-=(Expr& a, Expr b) { return a = a - b; }
inline Expr& operator*=(Expr& a, Expr b) { return a = a * b; }
Expr product(std::span<const Expr> factors);
/// Unknown unless the exponent is a small constant that is not negative.
Expr pow(Expr base, Expr exponent);

Expr floor_div(Expr a, Expr b);  ///< Python's `//`
Expr floor_mod(Expr a, Expr b);  ///< Python's `%`, and ONNX's Mod
Expr ceil_div(Expr a, Expr b);
Expr trunc_div(Expr a, Expr b);  ///< C's `/`, and ONNX's Div
Expr trunc_mod(Expr a, Expr b);  ///< C's `%`, and ONNX's Mod with fmod
/// `a / b` where that is a polynomial, as in `(b*p + b*s) / (p + s)`.
std::optional<Expr> exact_quotient(Expr a, Expr b);

Expr min(Expr a, Expr b);
Expr max(Expr a, Expr b);
Expr abs(Expr a);
/// `b` if `a` is 1, else `a`.
Expr broadcast(Expr a, Expr b);
/// `yes if when else no`. The arms may be real.
Expr select(Cond when, Expr yes, Expr no);
/// 1 or 0, which is how a bool tensor holds an element; `e != 0` gives the condition back.
inline Expr indicator(Cond when) { return select(when, 1, 0); }

Cond operator==(Expr a, Expr b);
Cond operator!=(Expr a, Expr b);
Cond operator>=(Expr a, Expr b);
Cond operator>(Expr a, Expr b);
inline Cond operator<=(Expr a, Expr b) { return b >= a; }
inline Cond operator<(Expr a, Expr b) { return b > a; }
Cond operator!(Cond a);
Cond operator&&(Cond a, Cond b);
Cond operator||(Cond a, Cond b);
inline Cond implies(Cond premise, Cond consequence) { return !premise || consequence; }
inline Cond divisible(Expr a, Expr by) { return floor_mod(a, by) == 0; }

enum class Truth : std::uint8_t { no, yes, unknown };

/// What the facts say of a condition. Yes and no are proofs.
Truth decide(Cond claim);
bool proves(Cond claim);
inline bool refutes(Cond claim) { return proves(!claim); }

/// Whether it mentions a symbol other than an input size: a tensor's contents or a loop's counter.
bool depends_on_contents(Expr expr);
bool depends_on_contents(Cond cond);

}  // namespace dimwise::sym
