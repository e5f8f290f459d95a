#include "dimwise/shape_program.hpp"

#include <gtest/gtest.h>

#include <array>
#include <string>
#include <vector>

#include "symbolic/compile.hpp"

namespace dimwise {
namespace {

constexpr std::array<std::int64_t, 3> first_shape = {2, 4, 8};
constexpr std::array<std::int64_t, 1> second_shape = {24};
constexpr std::array<ShapeProgram::Shape, 2> inputs = {first_shape, second_shape};

Result<ShapeProgram> compiled(const std::vector<std::string>& formulas) {
  return ShapeProgram::compile(formulas, {{"x", InputAxis{0, 1}},
                                          {"y", InputAxis{1, 0}},
                                          {"absent", InputAxis{2, 0}},
                                          {"deep", InputAxis{1, 1}}});
}

/// The result, or the failure in words.
std::string outcome(const std::string& formula) {
  const Result<ShapeProgram> program = compiled({formula});
  if (!program) return program.error().what();
  std::array<std::int64_t, 1> result{};
  const EvalStatus status = program->evaluate(inputs, result);
  return status ? std::to_string(result[0]) : program->describe(status);
}

TEST(ShapeProgram, ReadsSymbolsFromInputShapes) {
  const ShapeProgram program = compiled({"3", "x", "5", "y"}).value();
  std::array<std::int64_t, 4> wide{};
  std::array<std::int32_t, 4> narrow{};
  ASSERT_TRUE(program.evaluate(inputs, wide));
  ASSERT_TRUE(program.evaluate(inputs, narrow));
  EXPECT_EQ(wide, (std::array<std::int64_t, 4>{3, 4, 5, 24}));
  EXPECT_EQ(narrow, (std::array{3, 4, 5, 24}));
  ASSERT_TRUE(program.evaluate_at(std::array<std::int64_t, 2>{7, 9}, narrow));
  EXPECT_EQ(narrow, (std::array{3, 7, 5, 9}));
}

TEST(ShapeProgram, GivesRepeatedAndSharedResultsInOrder) {
  std::array<std::int64_t, 6> results{};
  ASSERT_TRUE(compiled({"x + 1", "x + 1", "y", "2*(x + 1)", "x", "7"})->evaluate(inputs, results));
  EXPECT_EQ(results, (std::array<std::int64_t, 6>{5, 5, 24, 10, 4, 7}));
}

TEST(ShapeProgram, EvaluatesAsPythonDoes) {
  const std::vector<std::pair<const char*, const char*>> rows = {
      {"y - x - 1", "19"},
      {"-x**2", "-16"},
      {"2**3**2", "512"},
      {"(-2)**63", "-9223372036854775808"},
      {"-y//5", "-5"},
      {"-y % 5", "1"},
      {"y % -5", "-1"},
      {"(1 - y)//8", "-3"},
      {"(1 - y) % 8", "1"},
      {"y//5*5", "20"},
      {"2**40//y", "45812984490"},
      {"min(y, 9, x) + max(1, x) + abs(x - y)", "28"},
      {"broadcast(1, y) + broadcast(0, y)", "24"},
      {"1 < x <= 4 < y", "1"},
      {"y > x > 4", "0"},
      {"x in (1, 4) and y not in (3,)", "1"},
      {"not x == 4 or y == 1", "0"},
      {"1 if x == 3 else 2 if x == 4 else 3", "2"},
      {"trunc(f32(10*f32(0.7))) + 10*trunc(10*f32(0.7))", "67"},
      {"floor(-y/5) + 10*ceil(y/5) + 100*trunc(-y/5)", "-355"},
      {"floor(sqrt(y) if x/8 == .5 else 1e3)", "4"},
      // What is not needed may fail.
      {"x == 4 or y//(x - 4) > 0", "1"},
      {"x != 4 and absent > 0", "0"},
      {"y if x == 4 else y**99", "24"},
      {"free if x != 4 else y", "24"},
      // What is needed may not.
      {"y//(x - 4) > 0 or x == 4", "formula 0 divides by zero"},
      {"x == 4 and y % 0 == 0", "formula 0 divides by zero"},
      {"floor(y/0)", "formula 0 divides by zero"},
      {"absent", "formula 0 reads absent from axis 0 of input 2, which was not passed"},
      {"x + deep", "formula 0 reads deep from axis 1 of input 1, which has too few axes"},
      {"0*free", "formula 0 needs free, which has no value"},
      {"9223372036854775807 + x", "formula 0 overflows"},
      {"(-2)**63//-1", "formula 0 overflows"},
      {"abs((-2)**63)", "formula 0 overflows"},
      {"trunc(1e19)", "formula 0 overflows"},
      {"f32(1e39) > 0", "formula 0 overflows"},
      {"floor(sqrt(-x))", "formula 0 has a negative exponent, or the root of a negative"},
      {"2**-x", "formula 0 has a negative exponent, or the root of a negative"},
      {"x/2", "column 1 of 'x/2': a size must be an integer; use //, floor, ceil or trunc"},
      {"x y", "column 3 of 'x y': expected an operator"},
  };
  for (const auto& [formula, expected] : rows) EXPECT_EQ(outcome(formula), expected) << formula;
}

TEST(ShapeProgram, SaysWhichFormulaFailed) {
  const ShapeProgram program = compiled({"x", "y*2**30", "deep"}).value();
  std::array<std::int32_t, 3> narrow{};
  EvalStatus status = program.evaluate(inputs, narrow);
  EXPECT_EQ(status.code, EvalCode::overflow);
  EXPECT_EQ(status.formula, 1U);
  EXPECT_EQ(narrow[0], 4);

  std::array<std::int64_t, 3> wide{};
  status = program.evaluate(inputs, wide);
  EXPECT_EQ(status.code, EvalCode::axis_beyond_rank);
  EXPECT_EQ(program.symbols()[status.symbol].name, "deep");
  EXPECT_EQ(program.evaluate({}, wide).code, EvalCode::missing_input);
  EXPECT_EQ(program.evaluate_at({}, wide).code, EvalCode::unbound_symbol);
  EXPECT_EQ(program.evaluate(inputs, std::span(wide).first(2)).code, EvalCode::output_too_small);
  EXPECT_TRUE(ShapeProgram().evaluate(inputs, wide));
  EXPECT_STREQ(ShapeProgram::compile({}, {{"x"}, {"x"}}).error().code(), "repeated-symbol");
}

TEST(ShapeProgram, TakesLongFormulas) {
  const auto sum_of_multiples = [](int count) {
    std::string text = "x";
    for (int i = 2; i <= count; ++i) text.append(" + x*").append(std::to_string(i));
    return text;
  };
  EXPECT_EQ(outcome(sum_of_multiples(5000)), "50010000");
  // The second sum reuses each product of the first, so they are all alive at once.
  EXPECT_EQ(outcome(sum_of_multiples(500) + " + " + sum_of_multiples(500)), "1002000");
  EXPECT_EQ(outcome(sum_of_multiples(5000) + " + " + sum_of_multiples(5000)),
            "the formulas are too large for one ShapeProgram");
}

TEST(ShapeProgram, OutlivesTheContextItWasCompiledFrom) {
  ShapeProgram program;
  {
    sym::Context context;
    const sym::Context::Activation activation(context);
    const sym::Expr found = context.add_bounded_symbol("found", sym::Origin::data, 0, 9);
    const sym::Expr seq = context.add_input_symbol("seq", {.low = 1});
    const std::array formulas = {2 * seq + 1, sym::as_operand(seq <= 3), found, sym::Expr()};
    program = sym::compile(context, formulas, std::array{sym::ProgramSymbol{1, InputAxis{0, 1}}});
  }
  std::array<std::int64_t, 4> results{};
  EXPECT_EQ(program.describe(program.evaluate(inputs, results)),
            "formula 2 needs found, which has no value");
  EXPECT_EQ(results, (std::array<std::int64_t, 4>{9, 0, 0, 0}));
  EXPECT_EQ(program.evaluate_at(std::array<std::int64_t, 2>{3, 5}, results).code,
            EvalCode::unknown_formula);
  EXPECT_EQ(results, (std::array<std::int64_t, 4>{7, 1, 5, 0}));
}

}  // namespace
}  // namespace dimwise
