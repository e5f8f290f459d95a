#include <gtest/gtest.h>

#include <atomic>
#include <cstdlib>
#include <new>
#include <thread>
#include <utility>

#include "dimwise/core/compiler.hpp"
#include "dimwise/model.hpp"

namespace {
thread_local std::size_t allocations = 0;
}

// Counts allocations. Arrays and the aligned forms come through here or are not used by the guard.
void* operator new(std::size_t size) {
  ++allocations;
  if (void* memory = std::malloc(size == 0 ? 1 : size)) return memory;
  throw std::bad_alloc();
}
void* operator new(std::size_t size, const std::nothrow_t& /*tag*/) noexcept {
  ++allocations;
  return std::malloc(size == 0 ? 1 : size);
}
void* operator new[](std::size_t size) { return operator new(size); }
DIMWISE_NOINLINE void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t /*size*/) noexcept { operator delete(memory); }
void operator delete[](void* memory) noexcept { operator delete(memory); }
void operator delete[](void* memory, std::size_t /*size*/) noexcept { operator delete(memory); }

namespace dimwise {
namespace {

constexpr DType f32 = DType::float32;
constexpr DType i64 = DType::int64;
constexpr std::int64_t huge = std::int64_t{1} << 62;

struct Given {
  const char* name;
  DType dtype;
  std::vector<std::int64_t> shape;
  std::optional<std::size_t> length = {};
};
using Tensors = std::vector<Given>;

std::vector<TensorRef> refs(const Tensors& tensors) {
  std::vector<TensorRef> all;
  for (const Given& one : tensors) all.push_back({one.name, one.dtype, one.shape, one.length});
  return all;
}

std::string outcome(const std::optional<GuardError>& error) {
  return error ? std::string(error->code()) + ": " + error->what() : "ok";
}

std::string check(const Guard& guard, const Tensors& inputs, Bindings& sizes) {
  return outcome(guard.check_inputs(refs(inputs), sizes));
}

Guard by_hand() {
  return {{{"ids", i64, {"batch", {"seq", 512}}},
           {"mask", f32, {"batch", "seq", 2}},
           {"bias", f32, {"heads", {}}, true}},
          {{"scores", f32, {"batch", {"found", 10}}}, {"labels", i64, {"found"}}},
          {"seq % 2 == 0", "heads <= batch"}};
}

TEST(Guard, NamesEachFaultOfTheInputs) {
  const Given ids{"ids", i64, {3, 4}};
  const Given mask{"mask", f32, {3, 4, 2}};
  const std::vector<std::pair<Tensors, const char*>> rows{
      {{ids, mask}, "ok"},
      {{mask, {"bias", f32, {2, 99}}, ids}, "ok"},
      {{{"ids", i64, {0, 4}, 0}, {"mask", f32, {0, 4, 2}}}, "ok"},
      {{ids}, "missing-tensor: input 'mask' is missing"},
      {{ids, {"masks", f32, {}}},
       "unexpected-tensor: the model has no input 'masks' (did you mean 'mask'?)"},
      {{ids, mask, ids}, "repeated-tensor: input 'ids' is given twice"},
      {{{"ids", i64, {4}}, mask}, "wrong-rank: input 'ids' is [4], but must have rank 2"},
      {{{"ids", f32, {3, 4}}, mask}, "wrong-dtype: input 'ids' is float32, but must be int64"},
      {{ids, {"mask", f32, {3, 4, 5}}},
       "wrong-size: input 'mask' has size 5 on axis 2, but must have 2"},
      {{{"ids", i64, {-1, 4}}, mask},
       "negative-size: input 'ids' has size -1 on axis 0, which is negative"},
      {{{"ids", i64, {3, 514}}, {"mask", f32, {3, 514, 2}}},
       "above-maximum: input 'ids' has size 514 on axis 1, but seq is at most 512"},
      {{ids, {"mask", f32, {3, 6, 2}}},
       "size-conflict: input 'mask' has size 6 on axis 1, but seq = 4 from axis 1 of input 'ids'"},
      {{{"ids", i64, {3, 5}}, {"mask", f32, {3, 5, 2}}},
       "broken-condition: seq = 5 does not run: the model needs seq % 2 == 0"},
      {{ids, mask, {"bias", f32, {4, 1}}},
       "broken-condition: heads = 4, batch = 3 does not run: the model needs heads <= batch"},
      {{{"ids", i64, {3, 4}, 11}, mask},
       "wrong-length: input 'ids' is [3, 4], which is 12 elements, but its data holds 11"},
      {{{"ids", i64, {huge, 4}}, mask},
       "count-overflow: input 'ids' is [4611686018427387904, 4], whose element count overflows"},
      {{ids, mask, {"bias", f32, {0, huge}, 0}}, "ok"},
  };
  const Guard guard = by_hand();
  Bindings sizes;
  for (const auto& [inputs, expected] : rows) EXPECT_EQ(check(guard, inputs, sizes), expected);
}

TEST(Guard, ChecksOutputsUnderTheSameBindings) {
  const Guard guard = by_hand();
  Bindings sizes;
  ASSERT_EQ(check(guard, {{"ids", i64, {3, 4}}, {"mask", f32, {3, 4, 2}}}, sizes), "ok");
  EXPECT_EQ(guard.size("seq", sizes), 4);
  EXPECT_EQ(guard.size("heads", sizes), std::nullopt);
  EXPECT_FALSE(guard.output_shape("scores", sizes));

  const auto outputs = [&](const Tensors& given, Guard::Outputs expected = Guard::Outputs::all) {
    return guard.check_outputs(refs(given), sizes, expected);
  };
  EXPECT_EQ(outcome(outputs({{"scores", f32, {3, 7}}, {"labels", i64, {7}}})), "ok");
  EXPECT_EQ(outcome(outputs({{"scores", f32, {3, 2}}, {"labels", i64, {2}}})), "ok");
  EXPECT_EQ(outcome(outputs({{"labels", i64, {2}}})), "missing-tensor: output 'scores' is missing");
  EXPECT_EQ(outcome(outputs({{"labels", i64, {2}}}, Guard::Outputs::some)), "ok");
  EXPECT_EQ(outcome(outputs({{"scores", f32, {3, 11}}, {"labels", i64, {11}}})),
            "above-maximum: output 'scores' has size 11 on axis 1, but found is at most 10");

  const auto conflict = outputs({{"scores", f32, {5, 2}}, {"labels", i64, {2}}});
  ASSERT_TRUE(conflict);
  const Violation& violation = conflict->violation();
  EXPECT_EQ(violation.code, GuardCode::size_conflict);
  EXPECT_EQ(violation.tensor, "scores");
  EXPECT_EQ(violation.role, TensorRole::output);
  EXPECT_EQ(violation.axis, 0);
  EXPECT_EQ(violation.expected, 3);
  EXPECT_EQ(violation.actual, 5);
  EXPECT_EQ(violation.other_tensor, "ids");
}

TEST(Guard, RefusesMisuse) {
  const Guard guard = by_hand();
  Bindings sizes;
  EXPECT_THROW((void)guard.check_outputs({}, sizes), Error);
  ASSERT_NE(check(guard, {}, sizes), "ok");
  EXPECT_THROW((void)guard.output_shape("scores", sizes), Error);
  EXPECT_THROW(Guard({{"x", f32}, {"x", f32}}, {}), Error);
  EXPECT_THROW(Guard({{"x", f32, {-2}}}, {}), Error);
  EXPECT_THROW(Guard({{"x", f32, {"n"}}}, {}, {"m > 1"}), Error);
  EXPECT_THROW(Guard({{"x", f32, {"n"}}}, {}, {"n >"}), Error);
  EXPECT_THROW(Guard(analyze("examples/unet.onnx", {.dims = {{"height", 100}}})), Error);
}

Tensors decoder_feed(std::int64_t batch, std::int64_t seq, std::int64_t past) {
  Tensors feed{{"input_ids", i64, {batch, seq}}};
  for (const char* name : {"past.0.key", "past.0.value", "past.1.key", "past.1.value"}) {
    feed.push_back({name, f32, {batch, 2, past, 8}});
  }
  return feed;
}

TEST(Guard, EnforcesAnAnalysis) {
  const Guard guard(analyze("examples/decoder.onnx", {.dims = {{"batch", {2, 8}}}}));
  Bindings sizes;
  EXPECT_EQ(check(guard, decoder_feed(2, 29, 100), sizes),
            "broken-condition: seq = 29, past = 100 does not run: the model needs past + seq <= 128"
            " (Gather /positions/Gather needs its indices to lie on an axis of size 128)");
  EXPECT_EQ(check(guard, decoder_feed(9, 1, 0), sizes),
            "above-maximum: input 'input_ids' has size 9 on axis 0, but batch is at most 8");
  EXPECT_EQ(check(guard, decoder_feed(1, 1, 0), sizes),
            "broken-condition: batch = 1 does not run: the model needs batch >= 2");

  for (std::size_t axis = 0; axis < 4; ++axis) {
    Tensors uneven = decoder_feed(2, 28, 100);
    ++uneven.back().shape[axis];
    EXPECT_TRUE(
        check(guard, uneven, sizes).starts_with(axis % 2 == 0 ? "size-conflict" : "wrong-size"));
  }

  ASSERT_EQ(check(guard, decoder_feed(2, 28, 100), sizes), "ok");
  EXPECT_EQ(guard.output_shape("present.1.key", sizes), (Dims{2, 2, 128, 8}));
  const Tensors stale{{"present.1.key", f32, {2, 2, 100, 8}}};
  EXPECT_EQ(outcome(guard.check_outputs(refs(stale), sizes, Guard::Outputs::some)),
            "wrong-size: output 'present.1.key' has size 100 on axis 2, but must have "
            "past + seq = 128");
}

TEST(Guard, MissesNothingWhenInputsComeInOrder) {
  const Guard guard({{"a_name_longer_than_two_words", f32, {"n", "m"}}, {"b", i64, {"m", 3}}},
                    {{"out", f32, {"m"}}});
  const Given a{"a_name_longer_than_two_words", f32, {5, 6}, 30};
  const Given b{"b", i64, {6, 3}};
  const std::vector<std::pair<Tensors, const char*>> rows{
      {{a, {"c", i64, {6, 3}}}, "unexpected-tensor"},
      {{{a.name, f32, {5}}, b}, "wrong-rank"},
      {{a, {"b", f32, {6, 3}}}, "wrong-dtype"},
      {{a, {"b", i64, {6, 4}}}, "wrong-size"},
      {{a, {"b", i64, {5, 3}}}, "size-conflict"},
      {{{a.name, f32, {-5, 6}}, b}, "negative-size"},
      {{{a.name, f32, {5, 6}, 31}, b}, "wrong-length"},
      {{{a.name, f32, {huge, 6}}, b}, "count-overflow"},
      {{{a.name, f32, {huge / 8, 6}}, b}, "ok"},
      {{a, b}, "ok"},
  };
  Bindings sizes;
  for (std::string name = a.name; char& letter : name) {
    const char right = std::exchange(letter, '#');
    EXPECT_TRUE(check(guard, {{name.c_str(), f32, {5, 6}}, b}, sizes).starts_with("unexpected"))
        << name;
    letter = right;
  }
  for (const auto& [inputs, code] : rows)
    EXPECT_TRUE(check(guard, inputs, sizes).starts_with(code)) << code;
  EXPECT_EQ(outcome(guard.check_outputs(refs({{"out", f32, {7}}}), sizes)),
            "size-conflict: output 'out' has size 7 on axis 0, but m = 6 from axis 1 of input "
            "'a_name_longer_than_two_words'");
}

TEST(Guard, KnowsASizeThatTheOptionsFix) {
  const Guard guard(
      analyze("examples/decoder.onnx", {.dims = {{"batch", 2}}, .assumptions = {"seq >= batch"}}));
  Bindings sizes;
  EXPECT_TRUE(check(guard, decoder_feed(2, 1, 0), sizes).starts_with("broken-condition"));
  EXPECT_TRUE(check(guard, decoder_feed(3, 4, 0), sizes).starts_with("wrong-size"));
  ASSERT_EQ(check(guard, decoder_feed(2, 4, 0), sizes), "ok");
  EXPECT_EQ(guard.size("batch", sizes), 2);
}

/// y holds at most the first row of x, and z its first column, so only `rows` may be 0.
GraphBuilder first_row_and_column() {
  using Tensor = GraphBuilder::Tensor;
  GraphBuilder graph;
  graph.input("x", f32, {"rows", "columns"})
      .constant("zero", Tensor::list({0}))
      .constant("one", Tensor::list({1}))
      .node("Slice", {"x", "zero", "one"}, {"y"})
      .node("Gather", {"x", "zero"}, {"z"}, {{"axis", 1}})
      .output("y")
      .output("z");
  return graph;
}

TEST(Guard, AnalysesASizeBelowTheAssumedMinimum) {
  const Guard guard(analyze(first_row_and_column()));
  Bindings sizes;
  ASSERT_EQ(check(guard, {{"x", f32, {0, 5}}}, sizes), "ok");
  EXPECT_EQ(guard.output_shape("y", sizes), (Dims{0, 5}));
  ASSERT_EQ(check(guard, {{"x", f32, {3, 5}}}, sizes), "ok");
  EXPECT_EQ(guard.output_shape("y", sizes), (Dims{1, 5}));
  EXPECT_TRUE(check(guard, {{"x", f32, {3, 0}}}, sizes)
                  .starts_with("broken-condition: columns = 0 does not run (Gather z needs"));
}

TEST(Guard, AnalysesASizeThatAFloatCannotHold) {
  GraphBuilder graph;
  graph.input("x", f32, {"n"})
      .constant("scale", GraphBuilder::Tensor::reals(f32, {1}, {2.0}))
      .node("Resize", {"x", "", "scale"}, {"y"})
      .output("y");
  const Guard guard(analyze(graph));
  Bindings sizes;
  constexpr std::int64_t exact = 1 << 24;
  ASSERT_EQ(check(guard, {{"x", f32, {exact + 1}}}, sizes), "ok");
  EXPECT_EQ(guard.output_shape("y", sizes), Dims{2 * exact});
}

TEST(Guard, TakesTheShapeOfADefaultThatIsLeftOut) {
  GraphBuilder graph;
  graph.input("x", f32, {"n"}).input("bias", f32, {"n"}).weight("bias", f32, {4});
  const Guard guard(analyze(graph.node("Add", {"x", "bias"}, {"y"}).output("y")));
  Bindings sizes;
  EXPECT_EQ(check(guard, {{"x", f32, {4}}}, sizes), "ok");
  EXPECT_EQ(check(guard, {{"x", f32, {6}}, {"bias", f32, {6}}}, sizes), "ok");
  EXPECT_TRUE(check(guard, {{"x", f32, {6}}}, sizes).starts_with("size-conflict: input 'bias'"));
}

TEST(Guard, PassesWithoutAllocating) {
  const Guard guard(analyze("examples/decoder.onnx"));
  const Tensors feed = decoder_feed(2, 3, 0);
  const Tensors result{{"present.0.key", f32, {2, 2, 3, 8}}};
  const std::vector<TensorRef> inputs = refs(feed);
  const std::vector<TensorRef> reversed(inputs.rbegin(), inputs.rend());
  const std::vector<TensorRef> outputs = refs(result);

  const std::size_t before = allocations;
  Bindings sizes;
  const bool passes = !guard.check_inputs(inputs, sizes) && !guard.check_inputs(reversed, sizes) &&
                      guard.output_shape("logits", sizes) == Dims{2, 3, 100} &&
                      !guard.check_outputs(outputs, sizes, Guard::Outputs::some);
  EXPECT_EQ(allocations, before);
  EXPECT_TRUE(passes);
  EXPECT_TRUE(guard.check_inputs({}, sizes));
  EXPECT_GT(allocations, before) << "the counter is not in use";
}

TEST(Guard, IsSharedBetweenThreads) {
  const Guard guard(analyze(first_row_and_column()));
  std::atomic<int> right = 0;
  constexpr int threads = 4;
  constexpr int runs = 100;
  {
    std::vector<std::thread> pool(threads);
    for (std::thread& thread : pool) {
      thread = std::thread([&] {
        Bindings sizes;
        for (std::int64_t run = 0; run < runs; ++run) {
          const bool passes = check(guard, {{"x", f32, {run % 3, run + 1}}}, sizes) == "ok";
          right += passes && guard.output_shape("z", sizes) == Dims{run % 3, 1} ? 1 : 0;
        }
      });
    }
    for (std::thread& thread : pool) thread.join();
  }
  EXPECT_EQ(right, threads * runs);
}

}  // namespace
}  // namespace dimwise
