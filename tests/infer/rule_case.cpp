#include "rule_case.hpp"

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cctype>
#include <cmath>
#include <random>
#include <set>
#include <stdexcept>

#include "graph/tensor.hpp"
#include "row_run.hpp"
#include "symbolic/real.hpp"
#include "symbolic/text.hpp"

namespace dimwise::rule_test {
namespace {

using infer::Demand;
using infer::Value;
using sym::Cond;
using sym::Expr;
using Kind = Clause::Kind;

/// A row's first failure ends it, since one fault would otherwise repeat at every point.
template <class... Args>
void expect(bool holds, fmt::format_string<Args...> complaint, Args&&... args) {
  if (!holds) throw std::runtime_error(fmt::format(complaint, std::forward<Args>(args)...));
}

std::string to_text(const Point& point) {
  std::string text;
  for (const auto& [name, size] : point) {
    text += fmt::format("{}{} = {}", text.empty() ? "" : ", ", name, size);
  }
  return text;
}

/// Chooses the points at which a row is checked: some that it accepts, and their neighbours.
class Grid {
 public:
  explicit Grid(const Case& tested) : case_(tested) {
    for (std::int64_t size = 0; size <= 18; ++size) pool_.push_back(size);
    pool_.insert(pool_.end(), {23, 24, 31, 32, 33, 48, 64});
    for (const Clause& clause : tested.row.clauses) add_bounds_in(clause.text);
    for (std::size_t i = 0; i < tested.row.outputs.count; ++i) {
      add_bounds_in(tested.row.outputs.items[i]);
    }
    for (const ValueText& input : tested.inputs) {
      for (const std::string& size : input.sizes.value_or(std::vector<std::string>())) {
        sizes_.push_back(read_expr(size, {}));
      }
    }
  }

  std::set<Point> points() {
    const Cond accepted = read_cond(case_.clause(Kind::needs, ""), {});
    const Cond safe = accepted && read_cond(case_.clause(Kind::cautions, ""), {});
    std::set<Point> points;
    for (int attempt = 0; attempt < 60 && points.size() < 48; ++attempt) {
      const std::optional<Point> point = search(attempt % 2 == 0 ? safe : accepted, attempt);
      if (!point || !points.insert(*point).second) continue;
      for (const auto& [name, size] : *point) {
        Point neighbour = *point;
        neighbour[name] = random_() % 2 == 0 ? size + 1 : pool_[random_() % pool_.size()];
        if (is_meaningful(neighbour)) points.insert(neighbour);
      }
    }
    return points;
  }

 private:
  void add_bounds_in(const char* text) {
    for (const std::string& word : words_in(text)) {
      const bool is_number = std::ranges::all_of(word, [](char c) { return std::isdigit(c) != 0; });
      if (!is_number || word.size() < 2 || word.size() > 6) continue;
      const std::int64_t bound = std::stoll(word);
      pool_.insert(pool_.end(), {bound - 1, bound, bound + 1});
    }
  }

  /// Binds one size after another to a value that leaves `wanted` possible. Early attempts try
  /// the least sizes first, since 0 and 1 are where rules go wrong.
  std::optional<Point> search(Cond wanted, int attempt) {
    std::vector<std::string> names;
    names.reserve(case_.ranges.size());
    for (const auto& [name, range] : case_.ranges) names.push_back(name);
    shuffle(names);
    Point point;
    for (const std::string& name : names) {
      std::vector<std::int64_t> sizes = pool_;
      if (attempt > 0 && random_() % 4 != 0) shuffle(sizes);
      if (attempt > 0 && random_() % 2 != 0) sizes.insert(sizes.begin(), random_() % 6);
      const bool found = std::ranges::any_of(sizes, [&](std::int64_t size) {
        point[name] = size;
        return is_meaningful(point) && !at_point(wanted, point).is_false();
      });
      if (!found) return std::nullopt;
    }
    return point;
  }

  /// The sizes bound so far are in range, meet the assumption, and make no input's size negative.
  [[nodiscard]] bool is_meaningful(const Point& point) const {
    const auto in_range = [&](const auto& size) {
      return case_.ranges.at(size.first).contains(size.second);
    };
    const auto is_size = [&](Expr size) { return at_point(size, point).value().value_or(0) >= 0; };
    if (!std::ranges::all_of(point, in_range) || !std::ranges::all_of(sizes_, is_size))
      return false;
    // The assumption is a fact of the context, so only its text can tell whether it holds.
    return point.size() < case_.ranges.size() ||
           read_cond(case_.clause(Kind::assuming, ""), point).is_true();
  }

  /// The same on every standard library, unlike std::shuffle.
  template <class T>
  void shuffle(std::vector<T>& items) {
    for (std::size_t i = items.size(); i > 1; --i) std::swap(items[i - 1], items[random_() % i]);
  }

  const Case& case_;
  std::vector<std::int64_t> pool_;
  std::vector<Expr> sizes_;
  std::minstd_rand random_;
};

/// Compares values with what a row expects, at one point, in the run's context.
class Comparison {
 public:
  /// A run at concrete sizes may know more than the row expects.
  Comparison(const Run& run, Point point, bool may_know_more)
      : run_(run), point_(std::move(point)), may_know_more_(may_know_more) {}

  void value(const std::string& what, const Value& actual, const ValueText& expected) {
    if (expected.kind == graph::TypeKind::unknown) return;
    expect(actual.kind == expected.kind, "{} is another kind of value", what);
    expect(expected.dtype == DType::unknown || actual.dtype == expected.dtype, "{} is {}, not {}",
           what, dtype_name(actual.dtype), dtype_name(expected.dtype));
    if (expected.kind != graph::TypeKind::tensor) {
      container(what, actual, expected);
    } else if (expected.sizes) {
      tensor(what, actual, expected);
    } else {
      expect(!actual.has_rank || may_know_more_, "{} has the shape {}, not an unknown rank", what,
             infer::to_string(actual.shape));
    }
  }

 private:
  void tensor(const std::string& what, const Value& actual, const ValueText& expected) {
    expect(actual.has_rank, "{} has an unknown rank\n{}", what, run_.gaps());
    formulas(what + ' ' + infer::to_string(actual.shape) + ": axis",
             {actual.shape.data(), actual.shape.size()}, *expected.sizes);
    if (expected.elements) {
      const infer::Elements elements = elements_of(actual);
      formulas(what + ": element", {elements.data(), elements.size()}, *expected.elements);
    }
    // Small tensors carry their elements in place of bounds, and empty ones need neither.
    const bool has_bounds =
        !may_know_more_ || actual.range.low.known() || actual.range.high.known();
    if (!expected.range || !has_bounds || evaluate(actual.shape.count()).is(0)) return;
    if (may_know_more_ && !expected.range->attained) return;
    formula(what + ": the low bound", actual.range.low, expected.range->low);
    formula(what + ": the high bound", actual.range.high, expected.range->high);
    if (may_know_more_) return;
    expect(actual.range.attained == expected.range->attained, "{}: its bounds are {}attained", what,
           actual.range.attained ? "" : "not ");
    formula(what + ": the step", actual.range.step, expected.range->step);
  }

  void container(const std::string& what, const Value& actual, const ValueText& expected) {
    expect(actual.extras != nullptr, "nothing is known of what {} holds", what);
    const infer::Extras& extras = *actual.extras;
    formula(what + ": the length", extras.length, expected.length);
    const std::int64_t length = evaluate(extras.length).value().value_or(1);
    const bool is_sequence = expected.kind == graph::TypeKind::sequence;
    for (std::int64_t i = 0; i < (is_sequence ? std::min<std::int64_t>(length, 16) : 1); ++i) {
      const bool is_listed = i < std::ssize(extras.items);
      expect(is_listed || extras.item != nullptr, "nothing is known of the items of {}", what);
      Comparison inner = *this;
      inner.point_["position"] = i;
      inner.position_ = extras.position;
      inner.may_know_more_ = may_know_more_ || (is_listed && !expected.is_itemised);
      inner.value(fmt::format("{}, item {}", what, i), is_listed ? extras.items[i] : *extras.item,
                  expected.items.at(expected.is_itemised ? i : 0));
    }
  }

  [[nodiscard]] infer::Elements elements_of(const Value& value) const {
    if (value.has_elements || value.constant == graph::none) return value.elements;
    Dims integers;
    if (graph::read_integers(run_.model(), value.constant, integers)) {
      return {integers.begin(), integers.end()};
    }
    infer::Elements elements;
    SmallVector<double, 8> reals;
    graph::read_reals(run_.model(), value.constant, reals);
    for (const double real : reals) elements.push_back(sym::real_constant(real));
    return elements;
  }

  void formulas(const std::string& what, std::span<const Expr> actual,
                const std::vector<std::string>& expected) {
    expect(actual.size() == expected.size(), "{} count is {}, not {}", what, actual.size(),
           expected.size());
    for (std::size_t i = 0; i < actual.size(); ++i) {
      formula(fmt::format("{} {}", what, i), actual[i], expected[i]);
    }
  }

  void formula(const std::string& what, Expr actual, const std::string& expected) {
    if (expected.empty() || expected == "_") return;
    const bool is_data = expected == "data" || expected.starts_with("data(");
    if (may_know_more_ && (is_data || expected == "?")) return;
    bool matches = expected == "?" ? !actual.known() : sym::depends_on_contents(actual);
    if (!is_data && expected != "?") matches = same_number(evaluate(actual), expected);
    expect(matches, "{} is {}, not {}", what, sym::to_string(actual), expected);
    if (!expected.starts_with("data(")) return;
    const std::vector<std::string> ends = split(expected.substr(5, expected.size() - 6), ",");
    formula(what + ": the least", extreme(actual, &sym::Symbol::low), ends.at(0));
    formula(what + ": the most", extreme(actual, &sym::Symbol::high), ends.at(1));
  }

  [[nodiscard]] bool same_number(Expr actual, const std::string& expected) const {
    const Expr wanted = read_expr(expected, point_);
    if (actual.is_constant() && wanted.is_constant()) return actual.is(wanted);
    // A row writes 0.7 for the float32 nearest to it.
    const std::optional<double> a = sym::real_value(actual);
    const std::optional<double> b = sym::real_value(wanted);
    return a && b && std::abs(*a - *b) <= 1e-7 * std::abs(*b);
  }

  /// The formula with each size that depends on contents at one of its ends.
  static Expr extreme(Expr expr, Expr sym::Symbol::* end) {
    return sym::substitute(expr, [&](sym::SymbolId id) -> std::optional<Expr> {
      const sym::Symbol symbol = sym::Context::active().symbols()[id];
      if (symbol.origin == sym::Origin::input) return std::nullopt;
      return extreme(symbol.*end, end);
    });
  }

  [[nodiscard]] Expr evaluate(Expr expr) const {
    return sym::substitute(at_point(expr, point_), [&](sym::SymbolId id) -> std::optional<Expr> {
      if (!sym::Context::active().symbols()[id].expr.is(position_)) return std::nullopt;
      return point_.at("position");
    });
  }

  const Run& run_;
  Point point_;
  bool may_know_more_;
  Expr position_;
};

/// Whether the row leaves something open, which a rule may then report as a gap.
bool is_vague(const ValueText& value) {
  const auto is_open = [](const std::string& formula) {
    return formula == "?" || formula.starts_with("data");
  };
  return (value.kind == graph::TypeKind::tensor && !value.sizes) ||
         std::ranges::any_of(value.formulas(), is_open) ||
         std::ranges::any_of(value.items, is_vague);
}

void check_messages(const char* what, const std::string& actual, const char* expected) {
  if (expected == nullptr) {
    expect(actual.empty(), "did not expect {}: {}", what, actual);
  } else {
    expect(!actual.empty() && actual.find(expected) != std::string::npos,
           "expected {} with \"{}\", but got: {}", what, expected,
           actual.empty() ? "none" : actual);
  }
}

void check_outputs(const Case& tested, const Run& run, const Point& point, bool may_know_more) {
  for (const ValueText& output : tested.outputs) {
    if (output.kind == graph::TypeKind::unknown) continue;
    Comparison(run, point, may_know_more).value(output.name, run.value(output.name), output);
  }
}

/// Says whether the clause holds at the point, after checking that the run's demands agree.
bool check_demands(const Case& tested, const Run& run, const Point& point, Demand::Kind kind) {
  const bool is_caution = kind == Demand::Kind::caution;
  const std::string stated = tested.clause(is_caution ? Kind::cautions : Kind::needs, "");
  const bool holds = read_cond(stated, point).is_true();
  const Cond actual = run.demands(kind);
  expect(at_point(actual, point).is_true() == holds, "the {} are {}, not {}",
         is_caution ? "cautions" : "conditions", sym::to_string(actual),
         stated.empty() ? "none" : stated);
  return holds;
}

void check_point(const Case& tested, const Run& symbolic, const Point& point) {
  const bool fails = tested.clause(Kind::fails) != nullptr;
  const bool runs = !fails && check_demands(tested, symbolic, point, Demand::Kind::condition);
  const bool is_safe = runs && check_demands(tested, symbolic, point, Demand::Kind::caution);
  if (runs) check_outputs(tested, symbolic, point, false);
  if (point.empty()) return;

  const Run concrete(tested, point);
  const sym::Context::Activation active(*concrete.result().algebra);
  const std::string errors = concrete.findings(Severity::error);
  expect(runs || !errors.empty(), "these sizes are refused as formulas, but not as numbers");
  // What a rule cannot model as formulas, it may still refuse as numbers.
  const bool is_modelled = symbolic.gaps().empty();
  if (!runs || (!errors.empty() && !is_modelled)) return;
  expect(errors.empty(), "these sizes are refused as numbers only: {}", errors);
  // The converse does not hold: a caution that no size can meet may be left out.
  expect(!is_safe || !is_modelled || !concrete.demands(Demand::Kind::caution).is_false(),
         "a caution is broken as numbers, but not as formulas");
  try {
    check_outputs(tested, concrete, point, true);
  } catch (const std::runtime_error& failure) {
    expect(false, "with the sizes as numbers, {}", failure.what());
  }
}

void check_row(const Row& row) {
  const Case tested(row);
  const Run run(tested, {});
  const sym::Context::Activation active(*run.result().algebra);
  check_messages("an error", run.findings(Severity::error), tested.clause(Kind::fails));
  if (tested.clause(Kind::fails) == nullptr) {
    const bool may_warn = tested.clause(Kind::cautions) != nullptr;
    if (!may_warn || tested.clause(Kind::warns) != nullptr) {
      check_messages("a warning", run.findings(Severity::warning), tested.clause(Kind::warns));
    }
    const bool may_have_gaps = std::ranges::any_of(tested.inputs, is_vague) ||
                               std::ranges::any_of(tested.outputs, is_vague);
    // The gap of an input that is not fully known stands for those that follow from it.
    const bool is_explained = may_have_gaps && run.gaps().empty() && !run.result().complete();
    if (tested.clause(Kind::unknown) != nullptr ? !is_explained : !may_have_gaps) {
      const char* const reason = tested.clause(Kind::unknown);
      check_messages("a gap", run.gaps() + (reason != nullptr ? run.missing_kernels() : ""),
                     reason);
    }
  }

  const std::set<Point> points = Grid(tested).points();
  expect(!points.empty(), "no sizes of the grid meet the row's conditions");
  for (const Point& point : points) {
    try {
      check_point(tested, run, point);
    } catch (const std::runtime_error& failure) {
      expect(false, "{}\nat {}", failure.what(), point.empty() ? "its sizes" : to_text(point));
    }
  }
}

}  // namespace

void check_rows(std::initializer_list<Row> rows) {
  for (const Row& row : rows) {
    try {
      check_row(row);
    } catch (const std::exception& failure) {
      ADD_FAILURE_AT(row.location.file_name(), static_cast<int>(row.location.line()))
          << row.program << '\n'
          << failure.what();
    }
  }
}

}  // namespace dimwise::rule_test
