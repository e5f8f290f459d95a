// Conditions are stored as comparisons with zero, and printed with terms on both sides.
#include <algorithm>
#include <utility>

#include "symbolic/print/printer.hpp"

namespace dimwise::sym::print {
namespace {

Text compare(const Text& left, const char* sign, const Text& right) {
  return {left.at_least(Binding::sum) + sign + right.at_least(Binding::sum), Binding::comparison};
}

}  // namespace

Text Printer::condition(Cond cond) {
  if (cond.is_true()) return {"True"};
  if (cond.is_false()) return {"False"};
  return formula(as_operand(cond));
}

Text Printer::condition_text(const Node& node) {
  if (node.kind == Kind::all || node.kind == Kind::any) return junction(node);
  if (node.kind == Kind::non_negative) return inequality(node.operands()[0]);
  const Sides both = equation(node.operands()[0]);
  return compare(both.left, node.kind == Kind::zero ? " == " : " != ", both.right);
}

Text Printer::inequality(Expr non_negative) {
  const Terms terms = with_remainders(terms_of(non_negative));
  if (constant_of(terms) == -1) {
    const Sides strict = sides(plus(terms, 1));
    if (!strict.right_value) {
      return compare(strict.left, strict.swapped ? " < " : " > ", strict.right);
    }
  }
  const Sides both = sides(terms);
  return compare(both.left, both.swapped ? " <= " : " >= ", both.right);
}

Printer::Sides Printer::equation(Expr zero) {
  Terms terms = with_remainders(terms_of(zero));
  if (terms.empty()) return sides(terms);

  // (h + 1) % 8 == 0 reads better as h % 8 == 7.
  const auto [monomial, sign] = *terms.begin();
  if (variable_count(terms) == 1 && monomial.size() == 1 && (sign == 1 || sign == -1)) {
    const Factor& factor = factors_[monomial[0]];
    const Coefficient divisor = constant_of(factor.divisor);
    const Coefficient residue = -sign * constant_of(terms);
    if (factor.form == Factor::Form::remainder && variable_count(factor.divisor) == 0 &&
        residue >= 0 && residue < divisor) {
      const Coefficient shift = constant_of(factor.numerator);
      const FactorId plain = division(factor.form, plus(factor.numerator, -shift), factor.divisor);
      terms = plus({{{plain}, 1}}, -(((residue - shift) % divisor + divisor) % divisor));
    }
  }
  // The stored sign is arbitrary, so it must not decide which side is which.
  Sides one = sides(terms);
  Sides other = sides(negated(terms));
  const auto rank = [](const Sides& s) { return std::pair(s.left.text.size(), s.left.text); };
  return rank(other) < rank(one) ? other : one;
}

/// Puts the fewer of the positive and the negative terms on the left, and the constant on the
/// right.
Printer::Sides Printer::sides(const Terms& terms) {
  Terms left;
  Terms right;
  for (const auto& [monomial, coefficient] : terms) {
    if (monomial.empty()) continue;
    add_term(coefficient > 0 ? left : right, monomial,
             coefficient > 0 ? coefficient : -coefficient);
  }
  const bool swapped = left.empty() || (!right.empty() && right.size() < left.size());
  if (swapped) std::swap(left, right);
  const Coefficient constant = swapped ? constant_of(terms) : -constant_of(terms);
  Sides result{arranged(left), arranged(plus(right, constant)), swapped};
  if (right.empty()) result.right_value = constant;
  return result;
}

Text Printer::junction(const Node& node) {
  const bool is_any = node.kind == Kind::any;
  const Binding binding = is_any ? Binding::any : Binding::all;
  // Operands that may fail keep their order and come last, since those before them guard them.
  std::vector<std::string> parts;
  std::vector<std::string> guarded;
  std::map<std::string, std::map<Coefficient, std::string>> listed;
  for (const Expr operand : node.operands()) {
    const Node part = node_of(operand);
    if (!part.may_fail && part.kind == (is_any ? Kind::zero : Kind::non_zero)) {
      const Sides both = equation(part.operands()[0]);
      if (both.right_value) {
        listed[both.left.at_least(Binding::sum)][*both.right_value] = both.right.text;
        continue;
      }
    }
    (part.may_fail ? guarded : parts).push_back(formula(operand).at_least(Binding::comparison));
  }
  for (const auto& [subject, values] : listed) {
    std::vector<std::string> items;
    for (const auto& value : values) items.push_back(value.second);
    if (items.size() == 1) {
      parts.push_back(subject + (is_any ? " == " : " != ") + items[0]);
    } else {
      parts.push_back(subject + (is_any ? " in (" : " not in (") + join(items, ", ") + ")");
    }
  }
  std::sort(parts.begin(), parts.end());
  parts.insert(parts.end(), guarded.begin(), guarded.end());
  return {join(parts, is_any ? " or " : " and "),
          parts.size() == 1 ? Binding::comparison : binding};
}

}  // namespace dimwise::sym::print
