// The public interface, and the solver through it: a custom rule can demand anything.
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <random>
#include <sstream>
#include <thread>

#include "dimwise/core/checked.hpp"
#include "dimwise/model.hpp"

namespace dimwise {
namespace {

using Demands = std::function<std::vector<Claim>(Formula, Formula)>;

/// A model whose one node makes these demands of the sizes h and w.
Analysis demanding(const Demands& demands, AnalysisOptions options = {}) {
  options.rules.push_back({"test", "Demand", [demands](RuleContext& node) {
                             const auto shape = node.shape(0, 2);
                             for (const Claim claim : demands(shape[0], shape[1])) {
                               node.require(claim, "needs it");
                             }
                             node.set_output(0, node.dtype(0), shape);
                           }});
  GraphBuilder graph;
  graph.input("x", DType::float32, {"h", "w"}).node("test.Demand", {"x"}, {"y"}).output("y");
  return analyze(graph, options);
}

std::string conditions_text(const Analysis& analysis) {
  std::string text;
  for (const Condition& one : analysis.conditions()) text += (text.empty() ? "" : "; ") + one.holds;
  return text;
}

#define NEEDS(...)                                             \
  []([[maybe_unused]] Formula h, [[maybe_unused]] Formula w) { \
    return std::vector<Claim>{__VA_ARGS__};                    \
  }

TEST(Solver, WritesWhatAPersonWould) {
  const std::vector<std::pair<Demands, const char*>> rows{
      {NEEDS(h <= 1024, h <= 512, min(h, 600) == h), "h <= 512"},
      {NEEDS(floor_div(h - 10, 5) >= 3), "h >= 25"},
      {NEEDS(h % 2 == 0, floor_div(h, 2) % 2 == 0, h % 32 == 0), "h % 32 == 0"},
      {NEEDS(h % 4 == 0, h % 6 == 0, h <= 1000), "h <= 996; h % 12 == 0"},
      {NEEDS(ceil_div(h, 2) % 4 == 0), "h % 8 in (0, 7)"},
      {NEEDS(floor_div(h, 8) % 4 == 0), "h % 32 <= 7"},
      {NEEDS(ceil_div(h, 8) % 4 == 0), "(h + 7) % 32 <= 7"},
      {NEEDS(h % 3 != 0), "h % 3 != 0"},
      {NEEDS(h == 1 || h == 77), "h in (1, 77)"},
      {NEEDS(h != 3), "h != 3"},
      {NEEDS(h <= 2 || h >= 100000), "h <= 2 or h >= 100000"},
      {NEEDS(h % 8 == 0 || h == 1), "h % 8 == 0 or h == 1"},
      {NEEDS(h >= 224, h <= 224), "h == 224"},
      {NEEDS(h <= 512, h + w <= 512), "h + w <= 512"},
      {NEEDS(h == w || h == 1 || w == 1, w >= 2), "w >= 2; h == 1 or h == w"},
      {NEEDS(h == w || h == 1 || w == 1, h == w), "h == w"},
      {NEEDS(min(h, w) == w || h == 1), "h == 1 or h >= w"},
      {NEEDS(h * w == 256 * floor_div(h, 16) * floor_div(w, 16)), "h % 16 == 0; w % 16 == 0"},
      {NEEDS(h * w == 6 * ceil_div(h, 2) * ceil_div(w, 3)), "h % 2 == 0; w % 3 == 0"},
  };
  for (const auto& [demands, expected] : rows) {
    EXPECT_EQ(conditions_text(demanding(demands)), expected);
  }
}

/// A random condition, made alike from formulas and from numbers.
template <class Number>
class RandomClaims {
 public:
  using Truth = decltype(Number() == Number());

  RandomClaims(unsigned seed, Number h, Number w) : random_(seed), sizes_{h, w} {}

  std::vector<Truth> some() {
    std::vector<Truth> claims;
    for (int count = 1 + pick(3); count > 0; --count) {
      mixes_ = pick(3) == 0;
      own_ = pick(2);
      Truth claim = comparison();
      for (int more = pick(3); more > 0; --more) {
        const Truth next = comparison();
        claim = pick(4) == 0 ? claim && next : claim || next;
      }
      claims.push_back(claim);
    }
    return claims;
  }

 private:
  int pick(int count) { return static_cast<int>(random_() % static_cast<unsigned>(count)); }

  static Number quotient(Number a, int b) {
    if constexpr (std::is_integral_v<Number>) {
      return *detail::checked_floor_div(a, b);
    } else {
      return floor_div(a, b);
    }
  }

  Number term(int depth) {
    using std::max;
    using std::min;
    if (depth == 0) return sizes_.at(static_cast<std::size_t>(mixes_ ? pick(2) : own_));
    const Number inner = term(pick(depth));
    const int k = 2 + pick(5);
    const int form = pick(7);
    if (form == 0) return quotient(inner, k);
    if (form == 1) return inner - quotient(inner, k) * k;
    if (form == 2) return inner - k;
    if (form == 3) return quotient(inner + 1, k) * k;
    const Number other = pick(2) == 0 ? Number(3 * k) : term(0);
    if (form == 4) return inner + other;
    return form == 5 ? min(inner, other) : max(inner, other);
  }

  Truth comparison() {
    const Number left = term(pick(3));
    const Number right = pick(2) == 0 ? Number(pick(12)) : term(pick(3));
    const int form = pick(5);
    if (form == 0) return left != right;
    if (form == 1) return left <= right;
    return form == 2 ? left >= right : left == right;
  }

  std::mt19937 random_;
  std::array<Number, 2> sizes_;
  bool mixes_ = false;
  int own_ = 0;
};

bool runs_at(unsigned seed, std::int64_t h, std::int64_t w) {
  return std::ranges::count(RandomClaims<std::int64_t>(seed, h, w).some(), false) == 0;
}

void expect_same_sizes(unsigned seed, const Analysis& analysis) {
  constexpr std::int64_t largest = 26;
  std::vector<std::string> texts;
  for (const Condition& condition : analysis.conditions()) texts.push_back(condition.holds);
  const ShapeProgram program = ShapeProgram::compile(texts, {{"h", {}}, {"w", {}}}).value();
  std::vector<std::int64_t> results(texts.size());
  for (std::int64_t h = 1; h <= largest; ++h) {
    for (std::int64_t w = 1; w <= largest; ++w) {
      ASSERT_TRUE(program.evaluate_at(std::array{h, w}, results));
      const bool accepted = analysis.ok() && std::ranges::count(results, 0) == 0;
      ASSERT_EQ(accepted, runs_at(seed, h, w)) << "h = " << h << ", w = " << w;
    }
  }
}

void expect_suggestions_to_run(unsigned seed, const Analysis& analysis) {
  const Sizes given{{"h", 1 + seed % 17}, {"w", 1 + seed % 13}};
  const bool runs = runs_at(seed, given.at("h"), given.at("w"));
  EXPECT_EQ(analysis.runs(given), runs ? Answer::yes : Answer::no);
  Nearest nearest = analysis.nearest(given);
  EXPECT_TRUE(!runs || nearest.empty());
  if (nearest.needs_both) nearest.below.merge(nearest.above);
  for (Sizes changes : {nearest.below, nearest.above}) {
    if (changes.empty()) continue;
    changes.insert(given.begin(), given.end());
    EXPECT_TRUE(runs_at(seed, changes.at("h"), changes.at("w")));
  }
}

TEST(Solver, KeepsTheMeaningOfRandomDemands) {
  constexpr unsigned seeds = 300;
  for (unsigned seed = 0; seed < seeds; ++seed) {
    const Analysis analysis =
        demanding([seed](Formula h, Formula w) { return RandomClaims(seed, h, w).some(); });
    SCOPED_TRACE("seed " + std::to_string(seed) + ": " + conditions_text(analysis));
    expect_same_sizes(seed, analysis);
    expect_suggestions_to_run(seed, analysis);
  }
}

TEST(Solver, ReducesThousandsOfDemands) {
  const Analysis analysis = demanding([](Formula h, Formula w) {
    std::vector<Claim> claims;
    for (int limit = 3000; limit >= 1000; --limit) {
      claims.insert(claims.end(), {h + w <= limit, h <= limit - 500});
    }
    return claims;
  });
  EXPECT_EQ(conditions_text(analysis), "h <= 500; h + w <= 1000");
}

TEST(Analysis, AnswersForSizes) {
  const Analysis unet = analyze("examples/unet.onnx");
  EXPECT_TRUE(unet.ok() && unet.complete());
  EXPECT_EQ(type_text(unet.value("mask")), "float32 [batch, 2, height, width]");
  EXPECT_EQ(unet.runs({{"height", 96}, {"width", 8}}), Answer::yes);
  EXPECT_EQ(unet.runs({{"height", 96}}), Answer::unknown);
  EXPECT_TRUE(unet.accepts({{"height", 96}}));
  EXPECT_FALSE(unet.accepts({{"height", 100}}));
  EXPECT_TRUE(unet.accepts({{"batch", 0}}));
  EXPECT_FALSE(unet.accepts({{"width", 0}}));
  EXPECT_EQ(unet.nearest({{"height", 100}}).below, (Sizes{{"height", 96}}));
  EXPECT_EQ(unet.nearest({{"height", 100}}).above, (Sizes{{"height", 104}}));
  EXPECT_TRUE(unet.nearest({{"height", 3}}).below.empty());
  EXPECT_THROW((void)unet.accepts({{"heigth", 8}}), Error);
  EXPECT_THROW((void)unet.accepts({{"height", -8}}), Error);
  EXPECT_THROW((void)unet.value("nothing"), Error);
}

TEST(Analysis, LetsQueriesReplaceTheGivenSizes) {
  std::ostringstream bytes;
  bytes << std::ifstream("examples/decoder.onnx", std::ios::binary).rdbuf();
  const Analysis refused = analyze_bytes(bytes.str(), {.dims = {{"past", 100}, {"seq", 40}}});
  EXPECT_FALSE(refused.ok());
  EXPECT_EQ(conditions_text(refused), "past + seq <= 128");
  EXPECT_TRUE(refused.accepts({{"seq", 28}}));
  EXPECT_FALSE(refused.accepts({{"seq", 29}}));

  const Analysis assuming = analyze_bytes(bytes.str(), {.assumptions = {"seq <= past"}});
  EXPECT_FALSE(assuming.accepts({{"seq", 5}, {"past", 4}}));
  EXPECT_TRUE(assuming.accepts({{"seq", 4}, {"past", 4}}));
}

TEST(Analysis, CompilesTheShapeOfAnyValue) {
  const ShapeProgram program = analyze("examples/decoder.onnx").shape_program("present.0.key");
  const Dims ids{3, 5};
  const Dims cache{3, 2, 40, 8};
  std::array<std::int32_t, 4> shape{};
  ASSERT_TRUE(program.evaluate(std::array<ShapeProgram::Shape, 2>{ids, cache}, shape));
  EXPECT_EQ(shape, (std::array{3, 2, 45, 8}));
  EXPECT_EQ(program.evaluate(std::array<ShapeProgram::Shape, 1>{ids}, shape).code,
            EvalCode::missing_input);
}

TEST(Analysis, IsSharedBetweenThreads) {
  const Analysis shared = analyze("examples/unet.onnx", {.dims = {{"batch", {1, 8}}}});
  const auto everything = [](const Analysis& analysis) {
    std::ostringstream out;
    write_json(out, analysis, {.listing = Listing::all_values});
    write_text(out, analysis.explain("mask"));
    for (std::int64_t size = 0; size < 20; ++size) {
      out << analysis.accepts({{"width", size}}) << analysis.nearest({{"width", size}}).empty();
    }
    return out.str();
  };
  std::array<std::string, 4> texts;
  {
    std::vector<std::thread> pool;
    pool.reserve(texts.size());
    for (std::string& text : texts) pool.emplace_back([&] { text = everything(shared); });
    for (std::thread& thread : pool) thread.join();
  }
  const std::string alone =
      everything(analyze("examples/unet.onnx", {.dims = {{"batch", {1, 8}}}}));
  for (const std::string& text : texts) EXPECT_EQ(text, alone);
}

TEST(Analysis, IsMadeAgainUnderOtherOptions) {
  const Analysis pinned = analyze("examples/unet.onnx", {.dims = {{"batch", 2}}});
  const Analysis other = pinned.with({.dims = {{"height", 16}}});
  EXPECT_EQ(type_text(other.value("mask")), "float32 [batch, 2, 16, width]");
  EXPECT_EQ(type_text(pinned.value("mask")), "float32 [2, 2, height, width]");
  EXPECT_FALSE(pinned.with({.dims = {{"height", 100}}}).ok());
  EXPECT_THROW(static_cast<void>(pinned.with({.policy = Policy()})), Error);
}

void patches(RuleContext& node) {
  const auto image = node.shape(0, 3);
  const std::int64_t side = node.integer("side");
  if (side < 1) node.fail("needs a positive side");
  node.require(image[1] % side == 0, "needs whole patches");
  node.caution(image[0] <= 64, "may run out of scratch space");
  const Formula count = floor_div(image[1], side);
  node.set_output(0, node.dtype(0), {image[0], count, image[2] * side});
  node.set_output(1, DType::int64, {node.data_size("bright", 0, count)});
}

Analysis with_patches(int side, std::vector<CustomRule> rules) {
  GraphBuilder graph;
  graph.input("x", DType::float16, {"batch", "rows", 3})
      .node("acme.Patches", {"x"}, {"cut", "picked"}, {{"side", side}}, "cutter")
      .node("Transpose", {"cut"}, {"y"}, {{"perm", {0, 2, 1}}})
      .output("y")
      .output("picked");
  return analyze(graph, {.rules = std::move(rules)});
}

TEST(CustomRule, ExtendsAnAnalysis) {
  std::ostringstream text;
  write_text(text, with_patches(4, {{"acme", "Patches", patches}}));
  EXPECT_EQ(text.str(),
            "inputs   x       float16 [batch, rows, 3]\n"
            "outputs  y       float16 [batch, 12, rows//4]\n"
            "         picked  int64 [bright]\n"
            "use      batch  at most 64\n"
            "         rows   a multiple of 4\n"
            "needs    rows % 4 == 0     Patches cutter needs whole patches\n"
            "         and perhaps more  not complete: Patches cutter gives a size that depends on "
            "contents\n"
            "caution  batch <= 64       Patches cutter may run out of scratch space\n"
            "where    0 <= bright <= rows//4  depends on contents at Patches cutter\n"
            "cost     memory  at most 11.1 MiB for batch = 1, rows = 256 in a default session of "
            "ONNX Runtime 1.32\n"
            "                 256 KiB more for each thread\n"
            "         peak    at most 2*rows*(6*batch + 1) bytes, at Patches cutter\n"
            "         MACs    unknown: Patches cutter has no count of its arithmetic\n"
            "samples  not proved independent along batch  Patches cutter is not known to treat "
            "samples apart\n"
            "assumes  batch, rows >= 1\n");
}

TEST(Cost, AnswersForOtherSizes) {
  const Analysis unet =
      analyze("examples/unet.onnx", {.dims = {{"batch", 2}, {"width", 8}}, .max_memory = 16 << 20});
  EXPECT_EQ(unet.cost().peak_bytes.amount.formula, "1536*height");
  EXPECT_EQ(unet.cost().peaks.at(0).node.name, "/up.2/Concat");
  EXPECT_EQ(unet.cost({{"batch", 1}, {"height", 16}}).peak_bytes.amount.value, 96 * 16 * 8);
  EXPECT_TRUE(unet.cost({{"height", 100}}).peak_bytes.unknown);

  const std::int64_t largest = unet.memory_fit()->largest.at("height");
  EXPECT_LE(unet.cost({{"height", largest}}).session_bytes.at_most, 16 << 20);
  EXPECT_GT(unet.cost({{"height", largest + 8}}).session_bytes.at_most, 16 << 20);
}

TEST(CustomRule, ReportsFaultsAndAbsence) {
  const Analysis faulty = with_patches(0, {{"acme", "Patches", patches}});
  ASSERT_FALSE(faulty.ok());
  EXPECT_TRUE(faulty.diagnostics()[0].message.starts_with("Patches cutter needs a positive side"));

  const Analysis unaware = with_patches(4, {});
  EXPECT_TRUE(unaware.ok() && !unaware.complete());
  EXPECT_EQ(unaware.value("picked").unknown.value().node.name, "cutter");
  EXPECT_THROW((void)unaware.shape_program("picked"), Error);
  EXPECT_THROW(with_patches(4, {{"acme", "Patches", nullptr}}), Error);
}

}  // namespace
}  // namespace dimwise
