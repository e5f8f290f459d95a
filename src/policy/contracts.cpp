#include "policy/contracts.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "dimwise/notation/contract_pattern.hpp"
#include "symbolic/context.hpp"
#include "symbolic/real.hpp"
#include "symbolic/syntax.hpp"
#include "symbolic/text.hpp"

namespace dimwise::analysis::policy {
namespace {

using notation::Op;
using notation::Step;
using notation::Term;
using sym::Cond;
using sym::Expr;

struct Matched {
  notation::ContractPattern pattern;
  const infer::Shape* shape;
  std::size_t index;

  [[nodiscard]] Expr axis(const Term& term) const {
    return (*shape)[term.axis < 0 ? shape->rank() + term.axis : term.axis];
  }
  [[nodiscard]] const Step& last_step(const Term& term) const {
    return pattern.steps[term.formula];
  }
};

class Matcher {
 public:
  explicit Matcher(std::vector<Matched> matched) : matched_(std::move(matched)) {}

  /// Binding only chooses values. Every term is checked with them afterwards.
  void bind() {
    for_terms(Term::Kind::size, [&](const Matched& one, const Term& term) {
      const Step& step = one.last_step(term);
      if (step.op == Op::name) sizes_.try_emplace(step.text, one.axis(term));
    });
    for (std::size_t before = graph::none; std::exchange(before, sizes_.size()) != sizes_.size();) {
      for_terms(Term::Kind::size, [&](const Matched& one, const Term& term) { solve(one, term); });
    }
    std::map<std::string_view, Expr> widest;
    for_terms(Term::Kind::size_or_one, [&](const Matched& one, const Term& term) {
      const Step& step = one.last_step(term);
      if (step.op != Op::name) return;
      Expr& size = widest.try_emplace(step.text, 1).first->second;
      size = sym::broadcast(size, one.axis(term));
    });
    sizes_.merge(widest);
  }

  void add_claims(std::vector<Cond>& claims) {
    for (const Matched& one : matched_) {
      Cond all = true;
      bool is_false = false;
      for (const Term& term : one.pattern.terms) {
        const Cond claim = claim_of(one, term);
        is_false = is_false || claim.is_false();
        all = all && claim;
      }
      claims[one.index] = is_false ? Cond(false) : all;
    }
  }

 private:
  template <class Visit>
  void for_terms(Term::Kind kind, Visit visit) {
    for (const Matched& one : matched_) {
      for (const Term& term : one.pattern.terms) {
        if (term.kind == kind) visit(one, term);
      }
    }
  }

  [[nodiscard]] Expr evaluate(const Matched& one, const Term& term) const {
    const notation::Steps& steps = one.pattern.steps;
    std::vector<Expr> values(term.formula + std::size_t{1});
    for (std::size_t i = 0; i < values.size(); ++i) {
      const Step& step = steps[i];
      if (step.op == Op::literal) {
        values[i] = step.value;
      } else if (step.op == Op::decimal) {
        values[i] = sym::real_constant(sym::decimal_value(one.pattern.text, step));
      } else if (step.op == Op::name) {
        if (const auto found = sizes_.find(step.text); found != sizes_.end()) {
          values[i] = found->second;
        }
      } else {
        const auto operands = std::span(step.operands).first(notation::operand_count(step.op));
        const bool is_real = std::ranges::any_of(
            operands, [&](auto at) { return steps[at].type == notation::Type::real; });
        const auto [a, b, c] = step.operands;
        values[i] = sym::apply_step(step.op, is_real, values[a], values[b], values[c]);
      }
    }
    return values.back();
  }

  /// Binds the one open name of a formula that is linear in it, such as `4*k + 1`.
  void solve(const Matched& one, const Term& term) {
    std::set<std::string_view> open;
    for (const Step& step : one.pattern.steps) {
      const bool is_within = step.offset >= term.text.begin && step.offset < term.text.end;
      if (step.op == Op::name && is_within && !sizes_.contains(step.text)) open.insert(step.text);
    }
    if (open.size() != 1) return;
    Expr& size = sizes_[*open.begin()];
    const auto at = [&](int value) {
      size = value;
      return evaluate(one, term);
    };
    const Expr start = at(0);
    const Expr slope = at(1) - start;
    if (at(2).is(start + slope * 2) && at(97).is(start + slope * 97)) {
      size = sym::max(sym::floor_div(one.axis(term) - start, slope), 0);
    } else {
      sizes_.erase(*open.begin());
    }
  }

  Cond claim_of(const Matched& one, const Term& term) {
    if (term.kind == Term::Kind::run) {
      const int length = one.shape->rank() - one.pattern.tensors[0].rank;
      const infer::Shape run = one.shape->slice(term.axis, term.axis + length);
      const auto [first, is_new] = runs_.try_emplace(one.last_step(term).text, run);
      Cond same = first->second.rank() == length;
      for (int i = 0; i < length && !is_new && !same.is_false(); ++i) {
        same = same && first->second[i] == run[i];
      }
      return same;
    }
    const Expr value = evaluate(one, term);
    if (term.kind == Term::Kind::condition) return sym::as_cond(value);
    const Cond equal = one.axis(term) == value;
    return term.kind == Term::Kind::size ? equal : equal || one.axis(term) == 1;
  }

  std::vector<Matched> matched_;
  std::map<std::string_view, Expr> sizes_;
  std::map<std::string_view, infer::Shape> runs_;
};

}  // namespace

std::vector<Cond> contract_claims(std::span<const Contract> contracts) {
  std::vector<Cond> claims(contracts.size());
  std::vector<Matched> matched;
  for (std::size_t i = 0; i < contracts.size(); ++i) {
    const infer::Value& value = *contracts[i].value;
    if (value.kind != graph::TypeKind::tensor || !value.has_rank) continue;
    notation::ContractPattern pattern{contracts[i].pattern, {}, {}, {}, {}};
    notation::ContractParser::parse(pattern, notation::ForeignTypes::axes);
    const notation::TensorPattern& tensor = pattern.tensors[0];
    const int rank = value.shape.rank();
    const bool has_dtype =
        tensor.dtypes == 0 || ((tensor.dtypes >> static_cast<unsigned>(value.dtype)) & 1U) != 0;
    if (has_dtype && (tensor.has_run ? rank >= tensor.rank : rank == tensor.rank)) {
      matched.push_back({std::move(pattern), &value.shape, i});
    } else if (has_dtype || value.dtype != DType::unknown) {
      claims[i] = false;
    }
  }
  Matcher matcher(std::move(matched));
  matcher.bind();
  matcher.add_claims(claims);
  return claims;
}

}  // namespace dimwise::analysis::policy
