#include "symbolic/world.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "symbolic/real.hpp"
#include "symbolic/text.hpp"

namespace dimwise::sym::testing {
namespace {

constexpr Outcome undefined{0, Outcome::State::undefined};
constexpr Outcome too_large{0, Outcome::State::too_large};
constexpr Wide limit = Wide{1} << 120;

Outcome checked(Wide value) { return value > limit || value < -limit ? too_large : Outcome{value}; }
Outcome add(Wide x, Wide y) { return checked(x + y); }
Outcome subtract(Wide x, Wide y) { return checked(x - y); }
Outcome multiply(Wide x, Wide y) {
  const auto size = [](Wide value) { return value < 0 ? -value : value; };
  return x != 0 && size(y) > limit / size(x) ? too_large : checked(x * y);
}
Outcome c_div(Wide x, Wide y) { return y == 0 ? undefined : Outcome{x / y}; }
Outcome c_mod(Wide x, Wide y) { return y == 0 ? undefined : Outcome{x % y}; }
Outcome python_mod(Wide x, Wide y) { return y == 0 ? undefined : Outcome{(x % y + y) % y}; }
Outcome python_div(Wide x, Wide y) { return c_div(x - python_mod(x, y).value, y); }
Outcome ceiling_div(Wide x, Wide y) { return c_div(x + python_mod(-x, y).value, y); }
Outcome least(Wide x, Wide y) { return {std::min(x, y)}; }
Outcome greatest(Wide x, Wide y) { return {std::max(x, y)}; }
Outcome stretched(Wide x, Wide y) { return {x == 1 ? y : x}; }

using Plain = Outcome (*)(Wide, Wide);

Outcome lift(Plain plain, Outcome x, Outcome y) {
  return !x.has_value() ? x : !y.has_value() ? y : plain(x.value, y.value);
}

Sample combine(Expr formula, std::string text, const Sample& x, const Sample& y, Plain plain) {
  Sample result{formula, std::move(text), {}};
  for (std::size_t i = 0; i < x.outcomes.size(); ++i) {
    result.outcomes.push_back(lift(plain, x.outcomes[i], y.outcomes[i]));
  }
  return result;
}

struct Operation {
  const char* name;
  Expr (*build)(Expr, Expr);
  Plain plain;
  bool scales;  // linear only with a constant on the right
};

constexpr std::array<Operation, 14> operations = {{
    {"+", operator+, add, false},
    {"+", operator+, add, false},
    {"-", operator-, subtract, false},
    {"min", min, least, false},
    {"max", max, greatest, false},
    {"broadcast", broadcast, stretched, false},
    {"*", operator*, multiply, true},
    {"*", operator*, multiply, true},
    {"//", floor_div, python_div, true},
    {"//", floor_div, python_div, true},
    {"%", floor_mod, python_mod, true},
    {"ceil_div", ceil_div, ceiling_div, true},
    {"trunc_div", trunc_div, c_div, true},
    {"trunc_mod", trunc_mod, c_mod, true},
}};

std::string spelt(const std::string& name, const std::string& x, const std::string& y) {
  const bool is_call = name[0] >= 'a' && name != "and" && name != "or";
  return is_call ? name + "(" + x + ", " + y + ")" : "(" + x + " " + name + " " + y + ")";
}

Outcome whole(double value) {
  if (std::isnan(value)) return undefined;
  return std::fabs(value) < 0x1p62 ? Outcome{static_cast<std::int64_t>(value)} : too_large;
}

double finite(double value) { return std::isfinite(value) ? value : NAN; }

/// Not a number where it is undefined.
double evaluate_real(Expr formula, const Point& point) {
  const Node node = node_of(formula);
  if (node.kind == Kind::real_constant) return std::bit_cast<double>(node.number);
  if (node.kind < Kind::real_constant) {
    const Outcome outcome = evaluate(formula, point);
    return outcome.has_value() ? static_cast<double>(outcome.value) : NAN;
  }
  if (node.kind == Kind::real_select) {
    const Outcome when = evaluate(node.operands()[0], point);
    return when.has_value() ? evaluate_real(node.operands()[when.value != 0 ? 1 : 2], point) : NAN;
  }
  const double x = evaluate_real(node.operands().front(), point);
  const double y = node.count == 2 ? evaluate_real(node.operands().back(), point) : x;
  if (std::isnan(x) || std::isnan(y)) return NAN;
  switch (node.kind) {
    case Kind::real_add: return x + y;
    case Kind::real_sub: return x - y;
    case Kind::real_mul: return x * y;
    case Kind::real_div: return finite(x / y);
    case Kind::real_min: return std::min(x, y);
    case Kind::real_max: return std::max(x, y);
    case Kind::real_sqrt: return std::sqrt(x);
    case Kind::real_floor: return std::floor(x);
    case Kind::real_ceil: return std::ceil(x);
    case Kind::real_trunc: return std::trunc(x);
    case Kind::round32: return static_cast<float>(x);
    default: return x;
  }
}

}  // namespace

Outcome evaluate(Expr formula, const Point& point) {
  const Node node = node_of(formula);
  const auto at = [&](std::size_t i) { return evaluate(node.operands()[i], point); };
  const auto fold = [&](Plain plain) {
    Outcome result = at(0);
    for (std::size_t i = 1; i < node.count; ++i) result = lift(plain, result, at(i));
    return result;
  };
  Outcome result{node.number};
  switch (node.kind) {
    case Kind::constant: return result;
    case Kind::symbol: return {point[node.number]};
    case Kind::sum:
      for (std::size_t i = 0; i < node.count; ++i) {
        result = lift(add, result, lift(multiply, at(i), {node.coefficients()[i]}));
      }
      return result;
    case Kind::product: return fold(multiply);
    case Kind::quotient: return fold(python_div);
    case Kind::min: return fold(least);
    case Kind::max: return fold(greatest);
    case Kind::broadcast: return fold(stretched);
    case Kind::select:
      result = at(0);
      return result.has_value() ? at(result.value != 0 ? 1 : 2) : result;
    case Kind::group: return at(0);
    case Kind::integer: return whole(evaluate_real(node.operands()[0], point));
    case Kind::non_negative: result = at(0); return {result.value >= 0, result.state};
    case Kind::zero: result = at(0); return {result.value == 0, result.state};
    case Kind::non_zero: result = at(0); return {result.value != 0, result.state};
    case Kind::all:
    case Kind::any:
      for (std::size_t i = 0; i < node.count; ++i) {
        result = at(i);
        if (!result.has_value() || (result.value != 0) == (node.kind == Kind::any)) break;
      }
      return result;
    default: return undefined;
  }
}

std::string show(Wide value) {
  if (value < 0) return show(-value).insert(0, "-");
  return (value >= 10 ? show(value / 10) : "") + static_cast<char>('0' + value % 10);
}

World::World(std::uint64_t seed)
    : seed_(seed), random_(seed), is_extreme_(seed % 4 == 0), is_linear_(seed % 3 != 0) {
  const Interval c_range = seed % 5 < 2 ? Interval{} : Interval{-6, 9};
  const Expr a = context.add_input_symbol("a", {.low = 1});
  context.add_input_symbol("b", {.low = 0});
  context.add_input_symbol("c", c_range);
  context.add_bounded_symbol("n", Origin::data, 0, 2 * a);
  for (int i = 0; i < 48; ++i) {
    const auto size = [&](std::int64_t low) {
      if (i >= 40 && between(0, 1) == 0) return is_extreme_ ? large() : between(low, 3000);
      return between(low, i < 20 ? 3 : 20);
    };
    const std::int64_t first = size(1);
    const std::int64_t c = between(0, 1) == 0 ? size(0) : -size(0);
    points.push_back({first, size(0), std::clamp(c, c_range.low, c_range.high),
                      between(0, 2 * std::min<std::int64_t>(first, 1 << 30))});
    in_play.push_back(i);
  }
}

// Not std::uniform_int_distribution, whose numbers differ between standard libraries.
std::int64_t World::between(std::int64_t low, std::int64_t high) {
  return low + static_cast<std::int64_t>(random_() % static_cast<std::uint64_t>(high - low + 1));
}

std::int64_t World::large() {
  constexpr std::array<int, 8> bits = {24, 30, 31, 32, 61, 62, 63, 63};
  const Wide power = Wide{1} << bits[between(0, bits.size() - 1)];
  return static_cast<std::int64_t>(std::min<Wide>(power + between(-3, 1), detail::int64_max));
}

Sample World::constant(std::int64_t value) {
  const std::string text = value == detail::int64_min ? show(value + 1) + " - 1" : show(value);
  return {value, value < 0 ? "(" + text + ")" : text, std::vector(points.size(), Outcome{value})};
}

Sample World::leaf() {
  const std::int64_t roll = between(0, 9);
  if (roll == 0 && is_extreme_) return constant(between(0, 1) == 0 ? large() : -large() - 1);
  if (roll < 3) return constant(between(-3, 8));
  // Meeting a formula again is what makes terms cancel and proofs succeed.
  if (roll < 6 && !earlier_.empty()) return earlier_[between(0, std::ssize(earlier_) - 1)];
  const std::int64_t id = one_symbol_ ? 1 : between(0, 6) % 4;
  Sample symbol{context.symbols()[id].expr, symbol_names[id], {}};
  for (const Point& point : points) symbol.outcomes.push_back({point[id]});
  return symbol;
}

Sample World::integer(int depth) {
  if (depth == 0 || between(0, 7) == 0) return leaf();
  const Sample x = integer(depth - 1);
  Sample result;
  if (between(0, 11) == 0) {
    const Sample when = condition(depth - 1);
    const Sample no = integer(depth - 1);
    result = {select(when.cond(), x.formula, no.formula),
              "(" + x.text + " if " + when.text + " else " + no.text + ")", when.outcomes};
    for (std::size_t i = 0; i < points.size(); ++i) {
      Outcome& outcome = result.outcomes[i];
      if (outcome.has_value()) outcome = (outcome.value != 0 ? x : no).outcomes[i];
    }
  } else {
    const Operation& operation = operations[between(0, operations.size() - 1)];
    constexpr std::array<int, 10> scales = {2, 2, 2, 3, 4, 4, 6, 8, -1, -2};
    const bool by_constant = operation.scales && between(0, is_linear_ ? 30 : 1) != 0;
    const Sample y = by_constant ? constant(scales[between(0, 9)]) : integer(depth - 1);
    result = combine(operation.build(x.formula, y.formula), spelt(operation.name, x.text, y.text),
                     x, y, operation.plain);
  }
  // A formula built under facts is only good while they last, so it is not kept.
  if (facts.empty() && result.formula.known() && result.text.size() < 40) {
    earlier_.push_back(result);
    if (earlier_.size() > 6) earlier_.erase(earlier_.begin());
  }
  return result;
}

Sample World::comparison(const Sample& x, const Sample& y, std::int64_t which) {
  const auto make = [&](Cond cond, const char* sign, Plain plain) {
    return combine(as_operand(cond), spelt(sign, x.text, y.text), x, y, plain);
  };
  const Expr p = x.formula;
  const Expr q = y.formula;
  switch (which) {
    case 0: return make(p == q, "==", [](Wide u, Wide v) { return Outcome{u == v}; });
    case 1: return make(p != q, "!=", [](Wide u, Wide v) { return Outcome{u != v}; });
    case 2: return make(p <= q, "<=", [](Wide u, Wide v) { return Outcome{u <= v}; });
    default: return make(p > q, ">", [](Wide u, Wide v) { return Outcome{u > v}; });
  }
}

Sample World::condition(int depth) {
  const std::int64_t roll = depth == 0 ? 9 : between(0, 9);
  if (roll > 2) {
    const Sample x = integer(depth);
    const Sample y = integer(static_cast<int>(between(0, depth)));
    return comparison(x, y, between(0, 3));
  }
  const Sample x = condition(depth - 1);
  if (roll == 0) {
    return combine(as_operand(!x.cond()), "(not " + x.text + ")", x, constant(1),
                   [](Wide u, Wide one) { return Outcome{one - u}; });
  }
  const Sample y = condition(depth - 1);
  const bool both = roll == 1;
  Sample result{as_operand(both ? x.cond() && y.cond() : x.cond() || y.cond()),
                spelt(both ? "and" : "or", x.text, y.text), x.outcomes};
  for (std::size_t i = 0; i < points.size(); ++i) {
    Outcome& outcome = result.outcomes[i];
    if (outcome.has_value() && (outcome.value != 0) == both) outcome = y.outcomes[i];
  }
  return result;
}

Sample World::narrowing_fact() {
  for (;;) {
    const std::size_t witness = in_play[between(0, std::ssize(in_play) - 1)];
    Sample fact = condition(static_cast<int>(between(0, 2)));
    if (between(0, 2) == 0) {
      // Few random equations hold anywhere, so this one is made to.
      const Sample x = integer(2);
      const Wide value = x.outcomes[witness].value;
      if (value > detail::int64_max || value < detail::int64_min) continue;
      fact = comparison(x, constant(static_cast<std::int64_t>(value)), 0);
    }
    const auto fails = [&](std::size_t i) {
      return !fact.outcomes[i].has_value() || fact.outcomes[i].value == 0;
    };
    if (fails(witness)) continue;
    std::erase_if(in_play, fails);
    facts.push_back(fact.text);
    return fact;
  }
}

void World::keep_to_one_symbol(std::int64_t count) {
  one_symbol_ = true;
  points.clear();
  for (std::int64_t b = 0; b < count; ++b) points.push_back({1, b, 0, 0});
  in_play.resize(points.size());
  std::iota(in_play.begin(), in_play.end(), 0);
}

void World::drop_points_unless(Cond cond) {
  std::erase_if(in_play,
                [&](std::size_t i) { return evaluate(as_operand(cond), points[i]).value == 0; });
}

struct World::Real {
  Expr formula;
  std::string text;
  std::vector<double> values;
};

/// As a graph would compute it: every step is rounded to the tensor's type.
World::Real World::real(int depth, bool single) {
  Real result;
  const std::int64_t roll = depth == 0 ? between(0, 1) : between(0, 11);
  if (roll == 0) {
    constexpr std::array decimals = {0.5, 2.0,     0.25, 1.5, 3.0, 0.7,
                                     0.1, 1.0 / 3, -0.5, 1.0, 7.0, 1e6};
    const double value = decimals[between(0, decimals.size() - 1)];
    result = {real_constant(value), std::to_string(value), std::vector(points.size(), value)};
  } else if (roll == 1) {
    const Sample size = integer(1);
    result = {size.formula, size.text, {}};
    for (const Outcome outcome : size.outcomes) {
      // Beyond 2**53 a double would round before the float does.
      const bool usable =
          outcome.has_value() && std::fabs(static_cast<double>(outcome.value)) < 0x1p53;
      result.values.push_back(usable ? static_cast<double>(outcome.value) : NAN);
    }
  } else {
    const Real x = real(depth - 1, single);
    const Real y = roll < 10 ? real(depth - 1, single) : x;
    const auto make = [&](Expr formula, const char* name, double (*plain)(double, double)) {
      result = {formula, roll < 10 ? spelt(name, x.text, y.text) : name + ("(" + x.text + ")"), {}};
      for (std::size_t i = 0; i < points.size(); ++i) {
        const bool defined = !std::isnan(x.values[i] + y.values[i]);
        result.values.push_back(defined ? plain(x.values[i], y.values[i]) : NAN);
      }
    };
    const Expr p = x.formula;
    const Expr q = y.formula;
    switch (roll) {
      case 2: make(real_add(p, q), "+", [](double u, double v) { return u + v; }); break;
      case 3: make(real_sub(p, q), "-", [](double u, double v) { return u - v; }); break;
      case 4:
      case 5: make(real_mul(p, q), "*", [](double u, double v) { return u * v; }); break;
      case 6:
      case 7: make(real_div(p, q), "/", [](double u, double v) { return u / v; }); break;
      case 8: make(real_min(p, q), "min", [](double u, double v) { return std::min(u, v); }); break;
      case 9: make(real_max(p, q), "max", [](double u, double v) { return std::max(u, v); }); break;
      case 10: make(real_sqrt(p), "sqrt", [](double u, double) { return std::sqrt(u); }); break;
      default: make(real_ceil(p), "ceil", [](double u, double) { return std::ceil(u); });
    }
  }
  for (double& value : result.values) value = finite(single ? static_cast<float>(value) : value);
  result.formula = rounded(result.formula, single ? DType::float32 : DType::float64);
  result.text = (single ? "f32(" : "f64(") + result.text + ")";
  return result;
}

Sample World::from_reals(int depth, bool as_condition) {
  const bool single = between(0, 2) != 0;
  const Real x = real(depth, single);
  const bool which = between(0, 1) == 0;
  Sample result;
  if (as_condition) {
    const Real y = real(depth - 1, single);
    result.formula =
        as_operand(which ? real_less(x.formula, y.formula) : real_equal(x.formula, y.formula));
    result.text = spelt(which ? "<" : "==", x.text, y.text);
    for (std::size_t i = 0; i < points.size(); ++i) {
      const double u = x.values[i];
      const double v = y.values[i];
      result.outcomes.push_back(std::isnan(u + v) ? undefined : Outcome{which ? u < v : u == v});
    }
    return result;
  }
  result.formula = to_integer(which ? real_floor(x.formula) : x.formula);
  result.text = (which ? "floor(" : "trunc(") + x.text + ")";
  for (const double u : x.values) result.outcomes.push_back(whole(which ? std::floor(u) : u));
  return result;
}

std::optional<Expr> World::lookup(std::string_view name) const {
  for (const Symbol& symbol : context.symbols()) {
    if (symbol.name == name) return symbol.expr;
  }
  return std::nullopt;
}

std::string World::describe(const Sample& sample, std::size_t point) const {
  std::string text = "seed " + std::to_string(seed_) + ": " + sample.text + "\n  built as " +
                     to_string(sample.formula) + "\n  is " + show(sample.outcomes[point].value) +
                     " at";
  for (std::size_t i = 0; i < symbol_names.size(); ++i) {
    text.append(" ").append(symbol_names[i]).append("=").append(show(points[point][i]));
  }
  for (const std::string& fact : facts) text.append("\n  given ").append(fact);
  return text;
}

}  // namespace dimwise::sym::testing
