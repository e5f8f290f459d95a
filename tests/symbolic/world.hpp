// Random formulas, each built twice: through the algebra, and as plain values at many points.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <random>
#include <string>
#include <vector>

#include "dimwise/core/compiler.hpp"
#include "symbolic/context.hpp"

namespace dimwise::sym::testing {

using Wide = detail::Int128;

/// A size `a` from 1, a size `b` from 0, any integer `c`, and a count `n` from 0 to 2*a.
inline constexpr std::array<const char*, 4> symbol_names = {"a", "b", "c", "n"};
using Point = std::array<std::int64_t, symbol_names.size()>;

/// A condition is 1 or 0.
struct Outcome {
  enum class State : std::uint8_t { value, undefined, too_large };

  Wide value = 0;
  State state = State::value;

  [[nodiscard]] bool has_value() const { return state == State::value; }
};

/// Walks a stored formula in 128 bits, with none of the algebra's or ShapeProgram's code.
Outcome evaluate(Expr formula, const Point& point);

struct Sample {
  Expr formula;  ///< or a condition, as an operand
  std::string text;
  std::vector<Outcome> outcomes;  ///< at each of the world's points

  [[nodiscard]] Cond cond() const { return as_cond(formula); }
};

std::string show(Wide value);

class World {
 public:
  explicit World(std::uint64_t seed);

  std::int64_t between(std::int64_t low, std::int64_t high);
  Sample integer(int depth);
  Sample condition(int depth);
  /// An integer worked out in float or double arithmetic, or a comparison of such reals.
  Sample from_reals(int depth, bool as_condition);
  /// A condition that holds at some point still in play. The others leave play.
  Sample narrowing_fact();
  /// From now on only `b` is used, and the points are its first so many values.
  void keep_to_one_symbol(std::int64_t count);
  void drop_points_unless(Cond cond);

  [[nodiscard]] std::optional<Expr> lookup(std::string_view name) const;
  [[nodiscard]] std::string describe(const Sample& sample, std::size_t point) const;

  Context context;
  std::vector<Point> points;
  /// The indices of the points at which all facts hold.
  std::vector<std::size_t> in_play;
  std::vector<std::string> facts;

 private:
  struct Real;

  Sample leaf();
  Sample constant(std::int64_t value);
  Sample comparison(const Sample& x, const Sample& y, std::int64_t which);
  Real real(int depth, bool single);
  std::int64_t large();

  Context::Activation activation_{context};
  std::uint64_t seed_;
  std::mt19937_64 random_;
  bool is_extreme_;
  bool is_linear_;
  bool one_symbol_ = false;
  std::vector<Sample> earlier_;
};

}  // namespace dimwise::sym::testing
