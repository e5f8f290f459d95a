#include "dimwise/contract.hpp"

#include <gtest/gtest.h>

#include <cstring>

#include <functional>
#include <list>
#include <map>
#include <random>
#include <thread>
#include <vector>

#include "dimwise/notation/einops_pattern.hpp"

namespace dimwise {
namespace {

using std::int64_t;
using Shape = std::vector<int64_t>;
constexpr int64_t most = detail::int64_max;

static_assert(match<"_ b ... (h p) (w p) z^3 c">({12, 2, 1, 2, 3, 12, 8, 64, 5}, "p"_d = 4)
                  .get<"b", "h", "w", "z", "c">() == std::array<int64_t, 5>{2, 3, 2, 4, 5});
static_assert(match<"(h p)">({6}, match<"*b p">({9, 3}))["b"_d] == Dims{9});
static_assert(!try_match<"(h p)">({0}, "p"_d = 0) && !try_match<"(a + b)">({3}, "b"_d = 5));
static_assert(try_match<"n trunc(f32(sqrt(n)*f32(0.7)))">({100, 7}).has_value());
static_assert(match<"*#b n, *#b n">({2, 1, 4}, std::array{3, 4})["b"_d] == Dims{2, 3});
static_assert(match<"*b n *c">({2, 3, 4, 5}, "b"_d = std::array{2, 3})["n"_d] == 4);
static_assert(!try_match<"float32 h w 3">(std::array<std::uint8_t, 3>{7, 8, 3}));
static_assert(notation::square_root(2) == 0x1.6a09e667f3bcdp0 &&
              notation::square_root(0.25) == 0.5);
static_assert(notation::EinopsParser::parse("b mean(h w) ... -> b copy:4 ()").groups.size() == 6);

/// The names that were found, or the error's code.
std::string outcome(const std::string& text, const std::vector<Shape>& shapes,
                    const std::vector<Binding>& bindings = {}) {
  const auto contract = Contract::parse(text);
  if (!contract) {
    const std::string message = contract.error().what();
    return message.substr(0, message.find('\n'));
  }
  std::vector<ShapeRef> tensors;
  tensors.reserve(shapes.size());
  for (const Shape& shape : shapes) tensors.emplace_back(shape, DType::float32);
  const auto found = contract->try_match_all(tensors, bindings);
  if (!found) return found.error().code();
  std::string listed;
  for (std::size_t i = 0; i < found->size(); ++i) {
    const Binding one = found->binding(i);
    listed.append(i == 0 ? "" : " ").append(one.name).append(one.is_run ? ":" : "=");
    listed += std::to_string(one.is_run ? std::ssize(one.run) : one.size);
  }
  return listed;
}

TEST(Contract, SolvesOrSaysWhyNot) {
  struct Row {
    const char* pattern;
    std::vector<Shape> shapes;
    const char* expected;
    std::vector<Binding> given = {};
  };
  const Row rows[] = {
      {"", {{}}, ""},
      {"(h p) p", {{12, 4}}, "h=3 p=4"},
      {"b *batch h*p ()", {{1, 2, 3, 8, 1}}, "b=1 h=4 p=2 batch:2", {{"p", 2}}},
      {"[b, h p + 1, ..], height=(h p)", {{1, 7, 9}, {6}}, "b=1 h=3 p=2 height=6", {{"p", 2}}},
      {"max (h (p + 1)) p max(h, p)", {{9, 6, 2, 2}}, "max=9 h=2 p=2"},
      {"(a -b) b", {{1, 2}}, "a=3 b=2"},
      {"(p p 3) 2**k (-n + 9)", {{48, 32, 4}}, "p=4 k=5 n=5"},
      {"z^2 y**3",
       {{3037000499LL * 3037000499, 2097151LL * 2097151 * 2097151}},
       "z=3037000499 y=2097151"},
      {"((a - 5)^3 + 9)", {{1}}, "a=3"},
      {"(h p) (h q) p q", {{0, 6, 0, 2}}, "h=3 p=0 q=2"},
      {"#n, #n, #n", {{1}, {0}, {1}}, "n=0"},
      {"größe where größe == 0 or 6 % größe == 0", {{0}}, "größe=0"},
      {"x: float16|floating[n]", {{2}}, "n=2"},
      {"integer n", {{2}}, "wrong-dtype"},
      {"a b ...", {{1}}, "wrong-rank"},
      {"*b, *b", {{1, 2}, {1, 3}}, "wrong-size"},
      {"#n n", {{2, 3}}, "wrong-size"},
      {"n", {{-1}}, "negative-size"},
      {"a (a - 2)", {{1, -1}}, "negative-size"},
      {"*b", {{2, -1}}, "negative-size"},
      {"(n p)", {{2}}, "negative-size", {{"p", -1}}},
      {"(h p)", {{0}}, "undetermined", {{"p", 0}}},
      {"(h p)", {{4}}, "no-solution", {{"p", 0}}},
      {"(a + b)", {{3}}, "no-solution", {{"b", 5}}},
      {"z^2", {{most}}, "no-solution"},
      {"a (a a)", {{most, 1}}, "overflow"},
      {"a (4 // a)", {{0, 1}}, "division-by-zero"},
      {"a 2**(a - 1)", {{0, 1}}, "out-of-domain"},
      {"a where a > 0 and a % 2 == 0", {{3}}, "broken-condition"},
      {"a", {{1}}, "binding-conflict", {{"a", 1}, {"a", 2}}},
      {"a, b", {{1}}, "tensor-count"},
      {"(a b)", {{4}}, "unsolvable"},
      {"(a//2)", {{4}}, "unsolvable"},
      {"(a - 3)^2", {{4}}, "unsolvable"},
      {"a where b > 1", {{4}}, "unsolvable"},
      {"a *a", {{4}}, "unsolvable"},
      {"a", {{4}}, "unsolvable", {{"b", 1}}},
      {"a (b", {}, "column 5: expected ')'"},
      {"*b n *c m, *c", {{1, 2, 3, 4, 5}, {4}}, "n=3 m=5 b:2 c:1"},
      {"*b (n 2) ..., *b", {{1, 2, 6, 4}, {1, 2}}, "n=3 b:2"},
      {"*b n ..., *b", {{1, 2}, {1, 2}}, "wrong-rank"},
      {"*b ..., *b", {{1, 3, 2}, {1, 2}}, "wrong-size"},
      {"*#b, *#b, *b ...", {{3, 1}, {4}, {3, 4, 5}}, "b:2"},
      {"*#b, *b", {{1, 3}, {3}}, "wrong-size"},
      {"*#b", {Shape(65, 1)}, "overflow"},
      {"... *b", {{1}}, "unsolvable"},
      {"... ...", {}, "column 5: a tensor has at most one '...'"},
      {"*a *b ...", {}, "column 7: a tensor has at most two runs of axes"},
      {"*#a *b", {}, "column 5: a run with '#' must be the only one of its tensor"},
      {"*min(a, b)", {}, "column 2: expected a name"},
      {"(a)(b)", {}, "column 4: expected a space between axes"},
      {"flaot32[a]", {}, "column 1: expected an element type, such as float32"},
      {"a where a", {}, "column 9: expected a condition, not a number"},
      {"a -> a", {}, "column 3: a contract has no '->'"},
  };
  for (const Row& row : rows) {
    EXPECT_EQ(outcome(row.pattern, row.shapes, row.given), row.expected) << row.pattern;
  }
}

TEST(Contract, AnErrorSaysWhereEverythingCameFrom) {
  const auto earlier = match<"b">(std::list{2});
  const auto found = try_match<"b c, k: ... (w p)">({2, 3}, Shape{5, 30}, earlier, "p"_d = 7);
  EXPECT_EQ(found.error().what(), std::string(__FILE__ ":") + std::to_string(__LINE__ - 1) +
                                      R"(: axis 1 of k is 30, but no whole w makes (w p) equal that
  pattern  b c, k: ... (w p)
  shape    [2, 3] of tensor 0
  shape    [5, 30] of k
  b = 2, from the match of 'b'
  p = 7, given
  c = 3, from axis 1 of tensor 0)");
  EXPECT_TRUE(found.error().tensor() == 1 && found.error().axis() == 1);
  EXPECT_THROW(match<"2">({3}), ShapeError);
}

/// `axes` gives the shape for a, b and p, or nothing where the conditions fail. Every shape with
/// small sizes must match exactly when brute force finds one solution.
template <FixedString pattern>
void agree_with_brute_force(const std::function<Shape(int64_t, int64_t, int64_t)>& axes) {
  const Contract parsed = Contract::parse(pattern.view()).value();
  const auto text = [](const ShapeError& e) { return std::string(std::strstr(e.what(), ": ")); };
  int matched = 0;
  for (int64_t p = 0; p <= 3; ++p) {
    std::map<Shape, std::vector<std::array<int64_t, 2>>> solutions;
    for (int64_t i = 0; i < 40 * 40; ++i)
      solutions[axes(i / 40, i % 40, p)].push_back({i / 40, i % 40});
    for (int64_t i = 0; i < 14 * 14; ++i) {
      const Shape shape{i / 14, i % 14};
      const auto fixed = try_match<pattern>(shape, "p"_d = p);
      const auto dynamic = parsed.try_match(shape, "p"_d = p);
      const auto& known = solutions[shape];
      ASSERT_TRUE(fixed.has_value() == (known.size() == 1) &&
                  dynamic.has_value() == fixed.has_value())
          << pattern.view() << " at " << i << " with p = " << p;
      const bool agree = fixed
                             ? fixed->template get<"a", "b">() == known[0] &&
                                   (*dynamic)["a"] == known[0][0] && (*dynamic)["b"] == known[0][1]
                             : text(fixed.error()) == text(dynamic.error());
      ASSERT_TRUE(agree) << pattern.view() << " at " << i << " with p = " << p;
      matched += fixed ? 1 : 0;
    }
  }
  EXPECT_GT(matched, 10) << pattern.view();
}

TEST(Contract, BothFormsAgreeWithBruteForce) {
#define AGREE(pattern, ...) \
  agree_with_brute_force<pattern>([](int64_t a, int64_t b, int64_t p) { return __VA_ARGS__; })
  AGREE("(a b + p) b", Shape{a * b + p, b});
  AGREE("(a - b) (b p)", Shape{a - b, b * p});
  AGREE("(a a p) (p - b + a//2)", Shape{a * a * p, p - b + a / 2});
  AGREE("((a - p)^3 + 8) (b p + b)", Shape{(a - p) * (a - p) * (a - p) + 8, b * p + b});
  AGREE("2^a (b + a % 3) where p == 0 or b % p == 0",
        p == 0 || b % p == 0 ? Shape{int64_t{1} << a, b + a % 3} : Shape{});
}

TEST(Contract, RandomFormulasAreSolvedRightlyOrNotAtAll) {
  struct Formula {
    std::string text;
    std::function<int64_t(int64_t)> at;
  };
  std::mt19937 random(1);
  const std::function<Formula(int)> draw = [&](int depth) -> Formula {
    const auto choice = depth == 0 ? random() % 2 : random() % 7;
    const auto k = static_cast<int64_t>(random() % 4);
    if (choice == 0) return {"x", [](int64_t x) { return x; }};
    if (choice == 1) return {std::to_string(k), [k](int64_t) { return k; }};
    const auto a = draw(depth - 1);
    const auto b = draw(depth - 1);
    if (choice == 2) return {"(-" + a.text + ")", [=](int64_t x) { return -a.at(x); }};
    if (choice == 3) return {"(" + a.text + "^2)", [=](int64_t x) { return a.at(x) * a.at(x); }};
    return {"(" + a.text + "+- "[choice - 4] + b.text + ")", [=](int64_t x) {
              return choice == 4   ? a.at(x) + b.at(x)
                     : choice == 5 ? a.at(x) - b.at(x)
                                   : a.at(x) * b.at(x);
            }};
  };
  int solved = 0;
  for (int round = 0; round < 1500; ++round) {
    const Formula formula = draw(3);
    const auto x = static_cast<int64_t>(random() % 9);
    if (formula.at(x) < 0 || formula.text.find('x') == std::string::npos) continue;
    const std::string found = outcome(formula.text, {{formula.at(x)}});
    const bool is_constant =
        formula.at(x) == formula.at(x + 1) && formula.at(x) == formula.at(x + 2);
    if (found == "unsolvable" || (found == "undetermined" && is_constant)) continue;
    ASSERT_EQ(found, "x=" + std::to_string(x)) << formula.text;
    ++solved;
  }
  EXPECT_GT(solved, 300);
}

TEST(Contract, AnyTextGetsAnAnswer) {
  const char* const tokens[] = {"a", "b", "2",       ".5",   " ",    " ",  "(",   ")", "[",
                                "]", ",", "*",       "...",  "_",    "#",  "=",   "-", "^",
                                ":", "<", " where ", "int8", "max(", "->", "\xe2"};
  std::mt19937 random(2);
  int parsed = 0;
  for (int round = 0; round < 20'000; ++round) {
    std::string text;
    for (auto n = random() % 8; n > 0; --n) text += tokens[random() % std::size(tokens)];
    parsed += outcome(text, {{2, 4}}).starts_with("column") ? 0 : 1;
    const notation::Complaint complaint = notation::EinopsParser::parse(text).complaint;
    ASSERT_TRUE(complaint.problem == nullptr || complaint.offset <= text.size()) << text;
  }
  EXPECT_GT(parsed, 1000);
  std::string chain = "a (a";
  for (int i = 0; i < 10'000; ++i) chain += "+a";
  EXPECT_EQ(outcome(chain + ")", {{1, 1}}), "unsolvable");
}

TEST(Contract, DecimalsAreTheNearestDouble) {
  std::mt19937_64 random(3);
  for (int round = 0; round < 5000; ++round) {
    const std::string text = std::to_string(random() % 100) + "." +
                             std::to_string(random() % 1'000'000'000'000'000) + "e" +
                             std::to_string(round % 24 - 12);
    ASSERT_EQ(notation::real_of(notation::decimal_value(text).value), std::stod(text)) << text;
  }
}

TEST(EveryNth, BacksOffForEachThread) {
  const auto calls_that_ran = [] {
    std::vector<int> ran;
    for (int call = 1; call <= 50; ++call) DIMWISE_EVERY_NTH(10, ran.push_back(call));
    return ran;
  };
  const std::vector<int> expected{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 12, 16, 24, 34, 44};
  EXPECT_EQ(calls_that_ran(), expected);
  std::thread([&] { EXPECT_EQ(calls_that_ran(), expected); }).join();
  int runs = 0;
  for (int call = 1; call <= 3032; ++call) DIMWISE_EVERY_NTH(++runs);
  EXPECT_EQ(runs, 10 + 9 + 2);
}

}  // namespace
}  // namespace dimwise
