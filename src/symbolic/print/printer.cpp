#include "symbolic/print/printer.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cmath>
#include <limits>
#include <utility>

#include "symbolic/decimal.hpp"

namespace dimwise::sym::print {
namespace {

template <class Float>
std::string shortest_decimal(Float value) {
  std::array<char, 32> buffer{};
  std::string text(buffer.data(), std::to_chars(buffer.data(), &buffer.back(), value).ptr);
  if (text.find_first_of(".e") == std::string::npos) text += ".0";
  return text;
}

/// A float's value takes up to 17 digits as a double, so it is written `f32(0.7)` where that is
/// shorter and reads back the same.
Text real_number(double value) {
  Text plain{shortest_decimal(value), std::signbit(value) ? Binding::sum : Binding::atom};
  if (std::abs(value) > std::numeric_limits<float>::max()) return plain;
  const std::string digits = shortest_decimal(static_cast<float>(value));
  const double read = read_decimal(digits).value_or(0);
  Text narrow{"f32(" + digits + ")"};
  const bool same = static_cast<double>(static_cast<float>(read)) == value;
  return same && narrow.text.size() < plain.text.size() ? narrow : plain;
}

bool is_number(Expr expr) {
  const Kind kind = node_of(expr).kind;
  return kind == Kind::constant || kind == Kind::real_constant;
}

}  // namespace

std::string join(const std::vector<std::string>& parts, const char* separator) {
  std::string text;
  for (const std::string& part : parts) text.append(text.empty() ? "" : separator).append(part);
  return text;
}

std::string symbol_name(const Context& context, SymbolId id) {
  const std::string& name = context.symbols()[id].name;
  return name.empty() ? std::string("_").append(std::to_string(id)) : name;
}

Printer::Printer(std::span<const Shorthand> shorthands) : shorthands_(shorthands) {
  for (const Shorthand& shorthand : shorthands) {
    if (node_of(shorthand.formula).kind != Kind::sum) continue;
    const Terms terms = with_remainders(opened(shorthand.formula));
    named_sums_.emplace(terms, factor_of(shorthand.formula));
  }
}

const Text& Printer::formula(Expr expr) {
  if (const auto seen = texts_.find(expr.handle()); seen != texts_.end()) return seen->second;
  const Shorthand* shorthand = shorthand_for(expr);
  Text text = shorthand != nullptr ? Text{shorthand->name} : node_text(expr);
  return texts_.emplace(expr.handle(), std::move(text)).first->second;
}

Text Printer::node_text(Expr expr) {
  const Node node = node_of(expr);
  const std::span<const Expr> operands = node.operands();
  const auto are_opposite = [&] {
    const Terms first = terms_of(operands[0]);
    return first == negated(terms_of(operands[1]));
  };
  switch (node.kind) {
    case Kind::unknown: return {"?"};
    case Kind::symbol: return {symbol_name(Context::active(), static_cast<SymbolId>(node.number))};
    case Kind::constant:
    case Kind::sum:
    case Kind::product: return sum(opened(expr));
    case Kind::quotient: return factors_[factor_of(expr)].text;
    case Kind::group:
    case Kind::integer: return formula(operands[0]);
    case Kind::min:
    case Kind::real_min: return extremum("min", operands);
    case Kind::max:
      if (operands.size() == 2 && are_opposite()) {
        // Of x and -x, the one that does not start with a minus sign.
        return call("abs", operands[formula(operands[0]).text.starts_with('-') ? 1 : 0]);
      }
      [[fallthrough]];
    case Kind::real_max: return extremum("max", operands);
    case Kind::broadcast: {
      const std::string first = formula(operands[0]).text;
      return {"broadcast(" + first + ", " + formula(operands[1]).text + ")"};
    }
    case Kind::select:
    case Kind::real_select: {
      std::string text = formula(operands[1]).at_least(Binding::any);
      text += " if " + condition(as_cond(operands[0])).text;
      return {text + " else " + formula(operands[2]).text, Binding::select};
    }
    case Kind::real_constant: return real_number(std::bit_cast<double>(node.number));
    case Kind::real_add: return infix(node, " + ", Binding::sum, Binding::sum, Binding::remainder);
    case Kind::real_sub: return infix(node, " - ", Binding::sum, Binding::sum, Binding::remainder);
    case Kind::real_mul:
      return infix(node, "*", Binding::product, Binding::product, Binding::power);
    case Kind::real_div:
      return infix(node, "/", Binding::quotient, Binding::product, Binding::power);
    case Kind::real_sqrt: return call("sqrt", operands[0]);
    case Kind::real_floor: return call("floor", operands[0]);
    case Kind::real_ceil: return call("ceil", operands[0]);
    case Kind::real_trunc: return call("trunc", operands[0]);
    case Kind::round32: return call("f32", operands[0]);
    case Kind::round64: return call("f64", operands[0]);
    case Kind::non_negative:
    case Kind::zero:
    case Kind::non_zero:
    case Kind::all:
    case Kind::any: break;
  }
  return condition_text(node);
}

Text Printer::extremum(const char* function, std::span<const Expr> operands) {
  std::vector<std::string> parts;
  std::vector<std::string> numbers;
  for (const Expr operand : operands) {
    (is_number(operand) ? numbers : parts).push_back(formula(operand).text);
  }
  std::sort(parts.begin(), parts.end());
  parts.insert(parts.end(), numbers.begin(), numbers.end());
  return {function + ("(" + join(parts, ", ") + ")")};
}

Text Printer::call(const char* function, Expr operand) {
  return {function + ("(" + formula(operand).text + ")")};
}

Text Printer::infix(const Node& node, const char* sign, Binding result, Binding left,
                    Binding right) {
  std::string text = formula(node.operands()[0]).at_least(left);
  return {text.append(sign).append(formula(node.operands()[1]).at_least(right)), result};
}

const Shorthand* Printer::shorthand_for(Expr expr) const {
  for (const Shorthand& shorthand : shorthands_) {
    if (shorthand.formula.is(expr)) return &shorthand;
  }
  return nullptr;
}

Terms Printer::terms_of(Expr expr) {
  return shorthand_for(expr) != nullptr ? Terms{{{factor_of(expr)}, 1}} : opened(expr);
}

/// The formula's own terms, even if it has a shorthand.
Terms Printer::opened(Expr expr) {
  const Node node = node_of(expr);
  if (node.kind == Kind::product) {
    Monomial monomial;
    for (const Expr atom : node.operands()) monomial = times(monomial, {factor_of(atom)});
    return {{monomial, 1}};
  }
  if (node.kind != Kind::sum && node.kind != Kind::constant) return {{{factor_of(expr)}, 1}};
  Terms terms = constant_terms(node.number);
  for (std::size_t i = 0; i < node.count; ++i) {
    add_multiple(terms, terms_of(node.operands()[i]), node.coefficients()[i]);
  }
  return terms;
}

FactorId Printer::factor_of(Expr atom) {
  const auto seen = factor_by_handle_.find(atom.handle());
  if (seen != factor_by_handle_.end()) return seen->second;
  const Node node = node_of(atom);
  FactorId id = 0;
  if (node.kind == Kind::quotient && shorthand_for(atom) == nullptr) {
    Terms numerator = terms_of(node.operands()[0]);
    id = division(Factor::Form::quotient, std::move(numerator), terms_of(node.operands()[1]));
  } else {
    id = add_factor({formula(atom)});
  }
  factor_by_handle_.emplace(atom.handle(), id);
  return id;
}

FactorId Printer::add_factor(Factor factor) {
  const auto [entry, added] =
      factor_by_text_.try_emplace(factor.text.text, static_cast<FactorId>(factors_.size()));
  if (added) factors_.push_back(std::move(factor));
  return entry->second;
}

FactorId Printer::division(Factor::Form form, Terms numerator, Terms divisor) {
  const bool is_quotient = form == Factor::Form::quotient;
  std::string text = sum(numerator).at_least(Binding::quotient);
  text.append(is_quotient ? "//" : " % ").append(sum(divisor).at_least(Binding::power));
  return add_factor({{std::move(text), is_quotient ? Binding::quotient : Binding::remainder},
                     form,
                     std::move(numerator),
                     std::move(divisor)});
}

}  // namespace dimwise::sym::print
