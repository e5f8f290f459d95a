// The algebra against plain arithmetic, on seeded random formulas.
// DIMWISE_SEEDS=FIRST:COUNT runs other seeds than the usual ones.
#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>
#include <functional>

#include "symbolic/compile.hpp"
#include "symbolic/text.hpp"
#include "symbolic/world.hpp"

namespace dimwise::sym::testing {
namespace {

/// How often a property had something to say, so that it cannot pass by answering "unknown".
struct Tally {
  int asked = 0;
  int answered = 0;

  bool count(bool has_answer) {
    ++asked;
    answered += has_answer ? 1 : 0;
    return has_answer;
  }
  [[nodiscard]] double share() const { return static_cast<double>(answered) / asked; }
};

void for_each_world(const std::function<void(World&)>& check) {
  std::uint64_t first = 1;
  std::uint64_t count = 120;
  if (const char* seeds = std::getenv("DIMWISE_SEEDS")) {
    char* colon = nullptr;
    first = std::strtoull(seeds, &colon, 10);
    count = *colon == ':' ? std::strtoull(colon + 1, nullptr, 10) : 1;
  }
  for (std::uint64_t seed = first; seed < first + count && !::testing::Test::HasFailure(); ++seed) {
    World world(seed);
    check(world);
  }
}

/// Calls `wrong` with each point in play at which the sample has a value, and that value.
void expect_never(const World& world, const Sample& sample, const std::string& claim,
                  const std::function<bool(const Point&, Wide)>& wrong) {
  for (const std::size_t i : world.in_play) {
    if (sample.outcomes[i].has_value() && wrong(world.points[i], sample.outcomes[i].value)) {
      ADD_FAILURE() << world.describe(sample, i) << "\n  but " << claim;
      return;
    }
  }
}

void expect_same(const World& world, const Sample& sample, const char* how, Expr formula) {
  if (!formula.known()) return;
  expect_never(
      world, sample, how + (" gives " + to_string(formula)), [&](const Point& point, Wide value) {
        const Outcome got = evaluate(formula, point);
        return got.has_value() ? got.value != value : got.state == Outcome::State::undefined;
      });
}

void expect_sound_formula(const World& world, const Sample& sample) {
  expect_same(world, sample, "building", sample.formula);
  const Expr simple = simplify(sample.formula);
  expect_same(world, sample, "simplify", simple);
  expect_same(world, sample, "tidy", tidy(simple));
  for (const Interval range : {bounds(sample.formula), bounds(simple)}) {
    expect_never(world, sample, "its bounds are " + show(range.low) + ".." + show(range.high),
                 [&](const Point&, Wide value) {
                   return (range.has_low() && value < range.low) ||
                          (range.has_high() && value > range.high);
                 });
  }
}

/// Says whether the prover had an answer.
bool expect_sound_condition(const World& world, const Sample& sample) {
  expect_same(world, sample, "building", sample.formula);
  const Cond simple = simplify(sample.cond());
  expect_same(world, sample, "simplify", as_operand(simple));
  expect_same(world, sample, "tidy", as_operand(tidy(simple)));
  const Truth truth = decide(sample.cond());
  if (truth == Truth::unknown) return false;
  expect_same(world, sample, "the prover", truth == Truth::yes ? 1 : 0);
  return true;
}

TEST(AlgebraProperty, FormulasKeepTheirValuesAndBounds) {
  Tally known;
  for_each_world([&](World& world) {
    for (int i = 0; i < 20; ++i) {
      const Sample sample = world.integer(1 + i % 4);
      if (known.count(sample.formula.known())) expect_sound_formula(world, sample);
    }
  });
  EXPECT_GT(known.share(), 0.9);
}

TEST(AlgebraProperty, EveryYesOrNoIsRight) {
  Tally decided;
  for_each_world([&](World& world) {
    for (int i = 0; i < 20; ++i) {
      const Sample sample = world.condition(1 + i % 3);
      if (sample.formula.is_inline()) {
        expect_same(world, sample, "building", sample.formula);
      } else {
        decided.count(expect_sound_condition(world, sample));
      }
    }
  });
  EXPECT_GT(decided.share(), 0.15);
}

void check_under_facts(World& world, int levels, Tally& decided) {
  // Some were built before the fact, as a graph's earlier values are.
  std::vector<Sample> formulas = {world.integer(2), world.integer(3)};
  std::vector<Sample> conditions = {world.condition(1), world.condition(2)};
  const std::vector<std::size_t> in_play = world.in_play;
  const std::size_t from_before = 2;
  {
    const FactScope scope;
    const Sample fact = world.narrowing_fact();
    ASSERT_TRUE(learn(fact.cond())) << world.describe(fact, world.in_play[0]);
    formulas.push_back(world.integer(2));
    conditions.push_back(world.condition(1));
    conditions.push_back(fact);
    for (const Sample& sample : formulas) expect_sound_formula(world, sample);
    for (const Sample& sample : conditions) decided.count(expect_sound_condition(world, sample));
    if (levels > 1) check_under_facts(world, levels - 1, decided);
    for (const Sample& sample : conditions) expect_sound_condition(world, sample);
  }
  world.facts.pop_back();
  world.in_play = in_play;
  for (std::size_t i = 0; i < from_before; ++i) {
    expect_sound_formula(world, formulas[i]);
    expect_sound_condition(world, conditions[i]);
  }
}

TEST(AlgebraProperty, FactsHoldInTheirScopeAndNoLonger) {
  Tally decided;
  for_each_world([&](World& world) {
    check_under_facts(world, 2, decided);
    check_under_facts(world, 4, decided);
  });
  EXPECT_GT(decided.share(), 0.4);
}

TEST(AlgebraProperty, SubstitutionCommutesWithEvaluation) {
  for_each_world([](World& world) {
    for (int i = 0; i < 8; ++i) {
      Sample sample = i % 2 == 0 ? world.integer(3) : world.condition(2);
      const Expr size = max(world.integer(2).formula, 0);
      if (!sample.formula.known() || !size.known()) continue;
      const Expr replaced = substitute(sample.formula, [&](SymbolId id) {
        return id == 1 ? std::optional(size) : std::nullopt;
      });
      sample.text += " with b = " + to_string(size);
      for (const std::size_t at : world.in_play) {
        Point moved = world.points[at];
        const Outcome b = evaluate(size, moved);
        moved[1] = static_cast<std::int64_t>(b.value);
        const bool usable = b.has_value() && moved[1] == b.value;
        sample.outcomes[at] =
            usable ? evaluate(sample.formula, moved) : Outcome{0, Outcome::State::undefined};
      }
      expect_same(world, sample, "substitute", replaced);
    }
  });
}

void expect_members(const SizeSet& set, const std::vector<bool>& members) {
  std::optional<std::int64_t> previous;
  const Congruence congruence = set.congruence();
  for (std::int64_t x = 0; x < std::ssize(members); ++x) {
    ASSERT_EQ(set.contains(x), members[x]) << x;
    if (members[x]) {
      ASSERT_EQ(set.at_or_above(previous.value_or(-1) + 1), x);
      ASSERT_TRUE(set.hull().contains(x) && x % congruence.modulus == congruence.residue) << x;
      previous = x;
    }
    ASSERT_EQ(set.at_or_below(x), previous) << x;
  }
}

TEST(AlgebraProperty, SizeSetsMatchBruteForce) {
  constexpr std::int64_t count = 150;
  Tally solved;
  for_each_world([&](World& world) {
    world.keep_to_one_symbol(count);
    for (const Interval range : {Interval{.low = 0}, Interval{3, count - 10}}) {
      SizeSet set(range);
      std::vector<bool> members(count);
      for (std::int64_t x = 0; x < count; ++x) members[x] = range.contains(x);
      for (int i = 0; i < 3 && !set.empty(); ++i) {
        const Sample sample = world.condition(2);
        SCOPED_TRACE(world.describe(sample, 0));
        const std::optional<SizeSet> next = set.where(sample.cond());
        if (!solved.count(next.has_value())) continue;
        const bool all = set.all_satisfy(sample.cond());
        for (std::int64_t x = 0; x < count; ++x) {
          const Outcome outcome = sample.outcomes[x];
          ASSERT_FALSE(all && members[x] && outcome.has_value() && outcome.value == 0) << x;
          members[x] = members[x] && (outcome.has_value() ? outcome.value != 0 : next->contains(x));
        }
        // Far out, the stored condition stands in for the plain one.
        for (const std::int64_t x : {1'000'003LL, 1LL << 40, (1LL << 40) + 1}) {
          const Outcome outcome = evaluate(sample.formula, {1, x, 0, 0});
          ASSERT_EQ(next->contains(x), set.contains(x) && outcome.value != 0) << x;
        }
        set = *next;
        expect_members(set, members);
      }
    }
  });
  EXPECT_GT(solved.share(), 0.8);
}

void drop_inexact_points(World& world) {
  for (const Cond cond : world.context.exactness_assumptions()) world.drop_points_unless(cond);
}

TEST(AlgebraProperty, RealsMatchTheMachine) {
  Tally known;
  for_each_world([&](World& world) {
    for (int i = 0; i < 10; ++i) {
      const Sample size = world.from_reals(1 + i % 3, false);
      const Sample comparison = world.from_reals(1 + i % 2, true);
      drop_inexact_points(world);
      if (known.count(size.formula.known())) expect_sound_formula(world, size);
      expect_sound_condition(world, comparison);
    }
    for (const Cond assumed : world.context.exactness_assumptions()) {
      // Nothing may be assumed that rules out everyday sizes.
      for (const Point& point : std::span(world.points).first(40)) {
        const Outcome holds = evaluate(as_operand(assumed), point);
        ASSERT_FALSE(holds.has_value() && holds.value == 0) << to_string(assumed);
      }
    }
  });
  EXPECT_GT(known.share(), 0.8);
}

/// Overflow is the one failure allowed where the sample has a value, and only with large numbers.
void expect_program_agrees(const World& world, const Sample& sample, const ShapeProgram& program,
                           const std::string& how, Tally& results) {
  expect_never(world, sample, how + " differs", [&](const Point& point, Wide value) {
    std::array<std::int64_t, 1> result{};
    const EvalStatus status = program.evaluate_at(point, result);
    return results.count(static_cast<bool>(status)) ? result[0] != value
                                                    : status.code != EvalCode::overflow;
  });
}

TEST(AlgebraProperty, PrintedTextsAndProgramsKeepTheValue) {
  const std::vector<SymbolSource> sources = {{"a"}, {"b"}, {"c"}, {"n"}};
  const std::vector<ProgramSymbol> symbols = {{0}, {1}, {2}, {3}};
  Tally results;
  Tally identical;
  for_each_world([&](World& world) {
    const NameLookup lookup = [&](std::string_view name) { return world.lookup(name); };
    for (int i = 0; i < 16; ++i) {
      const bool is_condition = i % 3 == 0;
      const Sample sample = i >= 12        ? world.from_reals(2, is_condition)
                            : is_condition ? world.condition(2)
                                           : world.integer(2 + i % 4);
      if (!sample.formula.known()) continue;
      drop_inexact_points(world);
      expect_program_agrees(world, sample, compile(world.context, {&sample.formula, 1}, symbols),
                            "its program", results);

      const std::string text = is_condition ? to_string(sample.cond()) : to_string(sample.formula);
      SCOPED_TRACE(text);
      expect_program_agrees(world, sample, ShapeProgram::compile({text}, sources).value(),
                            "its text's program", results);
      try {
        const Expr read =
            is_condition ? as_operand(parse_cond(text, lookup)) : parse_expr(text, lookup);
        drop_inexact_points(world);
        expect_same(world, sample, "parsing its text", read);
        identical.count(read.is(sample.formula));
      } catch (const Error& error) {
        // Only a text with a huge number in it may overflow on the way back.
        EXPECT_NE(std::string(error.what()).find("overflows"), std::string::npos) << error.what();
        EXPECT_NE(std::search_n(text.begin(), text.end(), 18, '0',
                                [](char c, char) { return c >= '0' && c <= '9'; }),
                  text.end());
      }
    }
  });
  EXPECT_GT(results.share(), 0.95);
  EXPECT_GT(identical.share(), 0.9);
}

}  // namespace
}  // namespace dimwise::sym::testing
