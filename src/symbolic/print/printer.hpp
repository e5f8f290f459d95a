// Writes formulas as a person would, with Python's syntax.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "symbolic/context.hpp"
#include "symbolic/print/terms.hpp"
#include "symbolic/shorthands.hpp"

namespace dimwise::sym::print {

/// How tightly a text holds together, loosest first. Python ranks `%`, `//` and `*` alike, but
/// `h//2*w` misleads a reader, so here each has a rank of its own.
enum class Binding : std::uint8_t {
  select,
  any,
  all,
  comparison,
  sum,
  remainder,
  quotient,
  product,
  power,
  atom,
};

struct Text {
  std::string text;
  Binding binding = Binding::atom;

  /// The text, in parentheses if it binds less tightly than that.
  [[nodiscard]] std::string at_least(Binding needed) const {
    return binding < needed ? "(" + text + ")" : text;
  }
};

std::string join(const std::vector<std::string>& parts, const char* separator);

/// The name under which a symbol is printed.
std::string symbol_name(const Context& context, SymbolId id);

/// Only reads the active context, and takes no account of its facts.
class Printer {
 public:
  explicit Printer(std::span<const Shorthand> shorthands = {});

  /// A formula, or a condition other than true and false.
  const Text& formula(Expr expr);
  Text condition(Cond cond);

 private:
  /// What terms are products of. The parts of a quotient or a remainder stay open to rearranging.
  struct Factor {
    enum class Form : std::uint8_t { closed, quotient, remainder };

    Text text;
    Form form = Form::closed;
    Terms numerator;
    Terms divisor;
  };
  struct Division {
    Terms numerator;
    Terms divisor;
  };
  struct Sides {
    Text left;
    Text right;
    bool swapped = false;  ///< the positive terms are on the right
    std::optional<Coefficient> right_value;
  };

  // printer.cpp
  Text node_text(Expr expr);
  Text extremum(const char* function, std::span<const Expr> operands);
  Text call(const char* function, Expr operand);
  Text infix(const Node& node, const char* sign, Binding result, Binding left, Binding right);
  [[nodiscard]] const Shorthand* shorthand_for(Expr expr) const;
  Terms terms_of(Expr expr);
  Terms opened(Expr expr);
  FactorId factor_of(Expr atom);
  FactorId add_factor(Factor factor);
  FactorId division(Factor::Form form, Terms numerator, Terms divisor);

  // sums.cpp
  Text sum(const Terms& terms);
  Text arranged(const Terms& terms);
  Text flat(const Terms& terms);
  Text term(const Monomial& monomial, Coefficient magnitude);
  [[nodiscard]] bool comes_before(FactorId a, FactorId b) const;
  Terms with_remainders(Terms terms);
  std::optional<Terms> with_one_remainder(const Terms& terms);
  [[nodiscard]] std::vector<Division> readings(FactorId quotient, const Terms& terms) const;
  std::optional<Terms> with_constant_inside(const Terms& terms);
  Terms factored(const Terms& terms);
  std::optional<Terms> partly_factored(const Terms& terms);

  // conditions.cpp
  Text condition_text(const Node& node);
  Text inequality(Expr non_negative);
  Sides equation(Expr zero);
  Sides sides(const Terms& terms);
  Text junction(const Node& node);

  std::span<const Shorthand> shorthands_;
  std::map<Terms, FactorId> named_sums_;
  std::deque<Factor> factors_;
  std::map<std::string, FactorId> factor_by_text_;
  std::map<std::uint32_t, FactorId> factor_by_handle_;
  std::map<std::uint32_t, Text> texts_;
  /// Terms that may still be rearranged. Past that a huge formula is printed as it is stored.
  std::ptrdiff_t effort_left_ = 50'000;
};

}  // namespace dimwise::sym::print
