// The open form of an integer formula, for the code that builds and takes apart formulas.
#pragma once

#include <initializer_list>
#include <optional>

#include "dimwise/core/small_vector.hpp"
#include "symbolic/context.hpp"

namespace dimwise::sym {

using Operands = SmallVector<Expr, 8>;

struct Term {
  Expr monomial;  ///< an atom or a product
  std::int64_t coefficient = 0;
};

/// constant + Σ terms. Overflow or an operand that is no integer formula makes it invalid.
struct Polynomial {
  SmallVector<Term, 8> terms;  ///< sorted by handle; no coefficient is 0 or the least int64
  std::int64_t constant = 0;
  bool valid = true;

  Polynomial() = default;
  explicit Polynomial(Expr expr) { add(expr); }

  void add(Expr expr, std::int64_t scale = 1);
  /// The monomial may be the constant 1.
  void add_term(Expr monomial, std::int64_t coefficient);
  /// The gcd of the terms' coefficients; 0 without terms.
  [[nodiscard]] std::int64_t content() const;
  /// Divides the coefficients, which `divisor` must divide, and floors the constant.
  void divide(std::int64_t divisor);
  /// The atoms that divide every term; none if there is a constant.
  [[nodiscard]] Operands common_factors() const;
  [[nodiscard]] Expr build() const;
};

/// `sign*atom + offset`, for a formula of just that form.
struct ShiftedAtom {
  Expr atom;
  Node node;
  std::int64_t sign = 1;
  std::int64_t offset = 0;

  /// The formula with something else in the atom's place.
  [[nodiscard]] Expr with(Expr replacement) const { return replacement * sign + offset; }
};
std::optional<ShiftedAtom> as_shifted_atom(Expr expr);

/// `slope*atom + rest`, with one power of the atom taken out of each term that has it.
struct LinearForm {
  Expr slope;
  Expr rest;
};
LinearForm isolate(Expr expr, Expr atom);

/// The distinct atoms in the terms, not those nested within other atoms.
Operands atoms_of(Expr expr);
/// Sorted, with a power repeated; none for the constant 1.
Operands factors_of(Expr monomial);
Expr monomial_of(Operands factors);
/// The divisor of a quotient by a constant, which is at least 2.
std::optional<std::int64_t> constant_divisor(const Node& node);

inline bool is_integer_kind(Kind kind) { return kind >= Kind::constant && kind <= Kind::integer; }
inline bool is_integer(Expr expr) {
  return expr.is_inline() || is_integer_kind(node_of(expr).kind);
}

inline Expr intern(Kind kind, std::span<const Expr> operands) {
  return Context::active().arena().intern(kind, operands);
}
inline Expr intern(Kind kind, std::initializer_list<Expr> operands) {
  return intern(kind, std::span(operands.begin(), operands.size()));
}

}  // namespace dimwise::sym
