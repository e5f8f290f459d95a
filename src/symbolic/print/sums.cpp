// The shortest of a few ways to write a polynomial.
#include <algorithm>
#include <utility>

#include "symbolic/print/printer.hpp"

namespace dimwise::sym::print {
namespace {

std::optional<Coefficient> positive_constant(const Terms& terms) {
  if (variable_count(terms) != 0 || constant_of(terms) <= 0) return std::nullopt;
  return constant_of(terms);
}

std::string digits(Coefficient magnitude) {
  // 2**63 is the size of the least int64, but no literal may be that large.
  if (magnitude > detail::int64_max) return std::to_string(detail::int64_max);
  return std::to_string(static_cast<std::int64_t>(magnitude));
}

}  // namespace

Text Printer::sum(const Terms& terms) { return arranged(with_remainders(terms)); }

Text Printer::arranged(const Terms& terms) {
  if (const auto named = named_sums_.find(terms); named != named_sums_.end()) {
    return factors_[named->second].text;
  }
  Text best = flat(terms);
  if (terms.size() < 2) return best;
  effort_left_ -= std::ssize(terms);
  if (effort_left_ < 0) return best;

  const auto consider = [&](const std::optional<Terms>& other) {
    if (!other) return;
    Text text = flat(*other);
    if (text.text.size() < best.text.size()) best = std::move(text);
  };
  consider(with_constant_inside(terms));
  if (common_term(terms) != constant_terms(1) || find_divisor(terms)) {
    consider(factored(terms));
  } else {
    consider(partly_factored(terms));
  }
  return best;
}

Text Printer::flat(const Terms& terms) {
  if (terms.empty()) return {"0"};
  struct Part {
    Monomial monomial;  // in the order of writing
    Coefficient coefficient;
  };
  const auto before = [this](FactorId a, FactorId b) { return comes_before(a, b); };
  std::vector<Part> parts;
  for (const auto& [monomial, coefficient] : terms) {
    Part part{monomial, coefficient};
    std::sort(part.monomial.begin(), part.monomial.end(), before);
    if (coefficient > detail::int64_max || coefficient < -detail::int64_max) {
      parts.push_back({part.monomial, coefficient < 0 ? -1 : 1});
    }
    parts.push_back(std::move(part));
  }
  // Positive terms first, then negative ones; the constant goes last unless it is the only
  // positive.
  const bool constant_first = std::none_of(parts.begin(), parts.end(), [](const Part& part) {
    return part.coefficient > 0 && !part.monomial.empty();
  });
  const auto group = [&](const Part& part) {
    if (part.monomial.empty()) return constant_first && part.coefficient > 0 ? 0 : 3;
    return part.coefficient > 0 ? 1 : 2;
  };
  std::stable_sort(parts.begin(), parts.end(), [&](const Part& a, const Part& b) {
    if (group(a) != group(b)) return group(a) < group(b);
    const auto [x, y] =
        std::mismatch(a.monomial.begin(), a.monomial.end(), b.monomial.begin(), b.monomial.end());
    if (x != a.monomial.end() && y != b.monomial.end()) return before(*x, *y);
    if (a.monomial.size() != b.monomial.size()) return a.monomial.size() > b.monomial.size();
    return a.coefficient < b.coefficient;
  });

  if (parts.size() == 1 && parts[0].coefficient > 0) {
    return term(parts[0].monomial, parts[0].coefficient);
  }
  std::string text;
  for (const auto& [monomial, coefficient] : parts) {
    const Text next = term(monomial, coefficient < 0 ? -coefficient : coefficient);
    if (text.empty() && coefficient < 0) {
      text.append("-").append(next.at_least(Binding::product));
    } else {
      text.append(text.empty() ? "" : coefficient < 0 ? " - " : " + ");
      text.append(next.at_least(Binding::remainder));
    }
  }
  return {std::move(text), Binding::sum};
}

Text Printer::term(const Monomial& monomial, Coefficient magnitude) {
  std::vector<Text> pieces;
  if (magnitude != 1 || monomial.empty()) pieces.push_back({digits(magnitude)});
  for (auto factor = monomial.begin(); factor != monomial.end();) {
    const std::ptrdiff_t power = std::count(factor, monomial.end(), *factor);
    const Text& base = factors_[*factor].text;
    pieces.push_back(power == 1 ? base
                                : Text{base.at_least(Binding::atom) + "**" + std::to_string(power),
                                       Binding::power});
    factor += power;
  }
  if (pieces.size() == 1) return pieces[0];
  std::string text;
  for (const Text& piece : pieces) {
    text.append(text.empty() ? "" : "*").append(piece.at_least(Binding::product));
  }
  return {std::move(text), Binding::product};
}

/// Plain names first, then the rest, each by the text past any opening parentheses.
bool Printer::comes_before(FactorId a, FactorId b) const {
  const auto key = [this](FactorId id) {
    const Text& text = factors_[id].text;
    const bool compound = text.binding != Binding::atom || text.text.ends_with(')');
    return std::tuple(compound,
                      std::string_view(text.text).substr(text.text.find_first_not_of('(')),
                      text.text.size());
  };
  return key(a) < key(b);
}

Terms Printer::with_remainders(Terms terms) {
  while (std::optional<Terms> shorter = with_one_remainder(terms)) terms = std::move(*shorter);
  return terms;
}

/// Since n % d - n + d*(n//d) is zero, any multiple of it may be added. This takes the multiple
/// that cancels a term with n//d, if that leaves fewer terms.
std::optional<Terms> Printer::with_one_remainder(const Terms& terms) {
  if (variable_count(terms) < 2) return std::nullopt;
  for (const auto& [monomial, coefficient] : terms) {
    for (const FactorId quotient : monomial) {
      if (factors_[quotient].form != Factor::Form::quotient || effort_left_ < 0) continue;
      for (auto& [numerator, divisor] : readings(quotient, terms)) {
        const auto& [lead, lead_coefficient] = *divisor.begin();
        const std::optional<Monomial> rest = divided(monomial, times(lead, {quotient}));
        if (!rest || coefficient % lead_coefficient != 0) continue;
        const Coefficient multiple = -coefficient / lead_coefficient;
        effort_left_ -= std::ssize(terms);
        Terms result = terms;
        add_multiple(result, numerator, -multiple, *rest);
        add_multiple(result, divisor, multiple, times(*rest, {quotient}));
        // Under a product, the numerator's constant comes out as one more term.
        const std::size_t slack = !rest->empty() && constant_of(numerator) != 0 ? 1 : 0;
        const auto still_there = [&](const auto& term) {
          return !term.first.empty() && result.contains(times(term.first, *rest));
        };
        if (!fits(result) || variable_count(result) + 1 >= variable_count(terms) + slack ||
            std::any_of(numerator.begin(), numerator.end(), still_there)) {
          continue;
        }
        const FactorId remainder =
            division(Factor::Form::remainder, std::move(numerator), std::move(divisor));
        add_term(result, times(*rest, {remainder}), multiple);
        if (fits(result)) return result;
      }
    }
  }
  return std::nullopt;
}

/// The divisions that a quotient stands for: itself, and the two-stage ones that the algebra fused
/// into it, as h//8 is also (h//2)//4 where the terms mention h//2.
std::vector<Printer::Division> Printer::readings(FactorId quotient, const Terms& terms) const {
  const Factor& outer = factors_[quotient];
  std::vector<Division> found{{outer.numerator, outer.divisor}};
  const std::optional<Coefficient> whole = positive_constant(outer.divisor);
  if (!whole) return found;
  for (const auto& term : terms) {
    for (const FactorId id : term.first) {
      const Factor& inner = factors_[id];
      const std::optional<Coefficient> first = positive_constant(inner.divisor);
      if (inner.form != Factor::Form::quotient || !first) continue;
      if (*first == *whole || *whole % *first != 0) continue;
      const Coefficient shift = constant_of(outer.numerator) - constant_of(inner.numerator);
      if (shift % *first != 0 || plus(inner.numerator, shift) != outer.numerator) continue;
      Terms numerator = plus({{{id}, 1}}, shift / *first);
      if (fits(numerator)) found.push_back({std::move(numerator), constant_terms(*whole / *first)});
    }
  }
  return found;
}

/// (h + 1)//2 - 1 as (h - 1)//2, and 7 - (h + 7) % 8 as (-h) % 8.
std::optional<Terms> Printer::with_constant_inside(const Terms& terms) {
  const auto is_division = [this](const auto& term) {
    return term.first.size() == 1 && positive_constant(factors_[term.first[0]].divisor);
  };
  const Coefficient constant = constant_of(terms);
  if (constant == 0 || std::count_if(terms.begin(), terms.end(), is_division) != 1) {
    return std::nullopt;
  }
  const auto& [monomial, coefficient] = *std::find_if(terms.begin(), terms.end(), is_division);
  if (constant % coefficient != 0) return std::nullopt;
  const Factor& factor = factors_[monomial[0]];
  const Coefficient divisor = constant_of(factor.divisor);
  const Coefficient shift = constant / coefficient;

  Terms numerator;
  if (factor.form == Factor::Form::quotient && coefficient > 0) {
    numerator = plus(factor.numerator, shift * divisor);
  } else if (factor.form == Factor::Form::remainder && coefficient < 0 && shift == 1 - divisor) {
    numerator = plus(negated(factor.numerator), divisor - 1);
  } else {
    return std::nullopt;
  }
  if (!fits(numerator)) return std::nullopt;
  Terms result = plus(terms, -constant);
  result.erase(monomial);
  add_term(result, {division(factor.form, std::move(numerator), factor.divisor)},
           coefficient < 0 ? -coefficient : coefficient);
  return fits(result) ? std::optional(result) : std::nullopt;
}

/// The terms as a single product, whose factors may be sums. They must have a proper divisor.
Terms Printer::factored(const Terms& terms) {
  const Terms common = common_term(terms);
  auto [monomial, coefficient] = std::pair<Monomial, Coefficient>(*common.begin());
  std::vector<Terms> pending{*divided(terms, common)};
  while (!pending.empty()) {
    const Terms next = std::move(pending.back());
    pending.pop_back();
    const std::optional<Terms> divisor =
        named_sums_.contains(next) ? std::nullopt : find_divisor(next);
    if (divisor) {
      pending.push_back(*divided(next, *divisor));
      pending.push_back(*divisor);
    } else if (common_term(next) == constant_terms(-1)) {
      coefficient = -coefficient;
      pending.push_back(negated(next));
    } else if (next != constant_terms(1)) {
      monomial = times(monomial, {add_factor({arranged(next)})});
    }
  }
  return {{monomial, coefficient}};
}

/// Gathers the terms that share the commonest factor into a product, again and again.
std::optional<Terms> Printer::partly_factored(const Terms& terms) {
  Terms rest = terms;
  Terms gathered;
  while (effort_left_ > 0) {
    effort_left_ -= std::ssize(rest);
    std::map<FactorId, int> uses;
    for (const auto& term : rest) {
      for (std::size_t i = 0; i < term.first.size(); ++i) {
        if (i == 0 || term.first[i] != term.first[i - 1]) ++uses[term.first[i]];
      }
    }
    const auto commonest = std::max_element(uses.begin(), uses.end(), [this](auto a, auto b) {
      return a.second != b.second ? a.second < b.second : comes_before(b.first, a.first);
    });
    if (commonest == uses.end() || commonest->second < 2) break;

    Terms sharing;
    for (const auto& term : rest) {
      if (divided(term.first, {commonest->first})) sharing.insert(term);
    }
    add_multiple(rest, sharing, -1);
    const Terms product = factored(sharing);
    const bool shorter = flat(product).text.size() < flat(sharing).text.size();
    add_multiple(gathered, shorter ? product : sharing, 1);
  }
  if (gathered.empty()) return std::nullopt;
  add_multiple(gathered, rest, 1);
  return fits(gathered) ? std::optional(gathered) : std::nullopt;
}

}  // namespace dimwise::sym::print
