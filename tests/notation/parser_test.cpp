#include "dimwise/notation/parser.hpp"

#include <gtest/gtest.h>

#include <string>
#include <vector>

namespace dimwise::notation {
namespace {

static_assert(parse_formula("h % 8 in (0, 7) and min(h, w, 3) > 1").steps.back().op ==
              Op::logical_and);
static_assert(parse_formula("trunc(f32(n*0.7))").steps.back().type == Type::integer);
static_assert(parse_formula("h + * w").error.value().offset == 4);
static_assert(is_name("größe") && is_name("_1") && is_name("高さ"));
static_assert(!is_name("") && !is_name("1a") && !is_name("a b") && !is_name("a×b"));
static_assert(!is_name("lambda") && !is_name("max") && !is_name("a\xc3"));

std::string prefix_form(const Steps& steps, const Step& step) {
  std::string text(step.text);
  for (std::size_t i = 0; i < operand_count(step.op); ++i) {
    text.append(i == 0 ? "[" : " ").append(prefix_form(steps, steps[step.operands[i]]));
  }
  return operand_count(step.op) == 0 ? text : text + "]";
}

std::string outcome(const std::string& text) {
  const auto [steps, error] = parse_formula(text);
  if (!error) return prefix_form(steps, steps.back());
  return std::to_string(column_of(text, error->offset)) + ": " + std::string(error->problem);
}

using Rows = std::vector<std::pair<const char*, const char*>>;

TEST(Parser, FollowsPythonsPrecedence) {
  const Rows rows = {
      {"a - b - c", "-[-[a b] c]"},
      {"a + b*c//d % e", "+[a %[//[*[b c] d] e]]"},
      {"-a**-b**c*d", "*[-[**[a -[**[b c]]]] d]"},
      {"+a*(b\t+\nc)", "*[a +[b c]]"},
      {"not a < b and c == d or True", "or[and[not[<[a b]] ==[c d]] True]"},
      {"a if b < c else d if False else e", "if[<[b c] a if[False d e]]"},
      {"min(a, b, 1.5e-3)", "min[min[a b] 1.5e-3]"},
  };
  for (const auto& [text, expected] : rows) EXPECT_EQ(outcome(text), expected) << text;
}

TEST(Parser, NamesTheColumnAndTheProblem) {
  const Rows rows = {
      {"", "1: expected a number, a name or '('"},
      {"(a + b", "7: expected ')'"},
      {"a)", "2: ')' closes nothing"},
      {"größe 2", "7: expected an operator"},
      {"a ≤ 2", "3: unexpected character"},
      {"a^2", "2: write ** for a power"},
      {"a = 2", "3: write == to compare"},
      {"2a", "1: malformed number"},
      {"010", "1: malformed number"},
      {"9223372036854775808", "1: the number does not fit in 64 bits"},
      {"log(a)", "1: no such function"},
      {"max + 1", "5: expected '(' after a function's name"},
      {"max(a)", "6: expected ',' and a second argument"},
      {"abs(a, b)", "6: expected ')'"},
      {"broadcast(a, b, c)", "15: expected ')'"},
      {"a + class", "5: a keyword cannot name a size"},
      {"a if b > 1", "11: expected 'else'"},
      {"a in 3", "6: expected a list such as (0, 7)"},
      {"a in (3)", "8: expected ','"},
      {"a in (1, 2) + 1", "13: a list must end a comparison"},
      {"a not b", "7: expected 'in' after 'not'"},
      {"a and b > 1", "1: expected a condition, not a number"},
      {"(a > 1) + 1", "4: expected a number, not a condition"},
      {"a/2//2", "2: expected an integer; use //, floor, ceil or trunc"},
  };
  for (const auto& [text, expected] : rows) EXPECT_EQ(outcome(text), expected) << text;
}

TEST(Parser, BoundsItsRecursion) {
  EXPECT_EQ(outcome(std::string(400, '(') + "a" + std::string(400, ')')), "a");
  EXPECT_EQ(outcome(std::string(100'000, '(')), "501: nested too deeply");
  EXPECT_EQ(outcome(std::string(100'000, '-')), "501: nested too deeply");
}

TEST(Parser, EndsOnEveryShortSequenceOfTokens) {
  const std::vector<std::string> tokens = {"a ",  "1.",    "(",    ")",   ",",   "-",    "**",  "<",
                                           "if ", "else ", "not ", "in ", "or ", "min(", "\xe2"};
  const std::size_t n = tokens.size();
  int accepted = 0;
  for (std::size_t choice = 0; choice < n * n * n * n; ++choice) {
    const std::string text = tokens[choice % n] + tokens[choice / n % n] +
                             tokens[choice / n / n % n] + tokens[choice / n / n / n];
    const auto [steps, error] = parse_formula(text);
    ASSERT_TRUE(error ? error->offset <= text.size() : !steps.empty()) << text;
    accepted += error ? 0 : 1;
  }
  EXPECT_GT(accepted, 20);
}

}  // namespace
}  // namespace dimwise::notation
