// The guard against the plain way to check inputs: hash maps of names to vectors, and of symbols to
// sizes. The plain way checks no derived condition, which is in its favour.
//
//     bench_guard [MODEL] [Google Benchmark's flags]
#include <benchmark/benchmark.h>

#include <algorithm>
#include <exception>
#include <iostream>
#include <string>
#include <unordered_map>
#include <vector>

#include "dimwise/model.hpp"

namespace {

using dimwise::TensorRef;
using dimwise::ValueInfo;
using Shape = std::vector<std::int64_t>;

/// Successive runs differ in their sizes, as a server's do.
constexpr std::size_t feed_count = 8;

struct Feed {
  std::vector<std::string> names;
  std::vector<Shape> shapes;
  std::vector<TensorRef> tensors;
};

Feed feed_near(const dimwise::Analysis& analysis, std::int64_t size) {
  dimwise::Sizes sizes;
  for (const dimwise::SymbolInfo& symbol : analysis.symbols()) {
    if (symbol.origin == dimwise::SymbolInfo::Origin::input) sizes[symbol.name] = size;
  }
  const dimwise::Nearest nearest = analysis.nearest(sizes);
  for (const auto& [name, near] : nearest.above.empty() ? nearest.below : nearest.above) {
    sizes[name] = near;
  }
  Feed feed;
  const std::vector<ValueInfo> inputs = analysis.inputs();
  for (const ValueInfo& input : inputs) {
    feed.names.push_back(input.name);
    Shape& shape = feed.shapes.emplace_back();
    for (const dimwise::Dim& dim : input.shape.value()) {
      shape.push_back(dim.value ? *dim.value : sizes.at(dim.formula));
    }
  }
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    feed.tensors.push_back({feed.names[i], inputs[i].dtype, feed.shapes[i]});
  }
  return feed;
}

struct PlainTensor {
  dimwise::DType dtype;
  Shape shape;
};
using PlainFeed = std::unordered_map<std::string, PlainTensor>;

PlainFeed by_name(const std::vector<TensorRef>& tensors) {
  PlainFeed feed;
  for (const TensorRef& tensor : tensors) {
    feed.emplace(tensor.name,
                 PlainTensor{tensor.dtype, Shape(tensor.shape.begin(), tensor.shape.end())});
  }
  return feed;
}

bool check_plainly(const std::vector<ValueInfo>& inputs, const PlainFeed& feed) {
  std::unordered_map<std::string, std::int64_t> sizes;
  for (const ValueInfo& input : inputs) {
    const auto found = feed.find(input.name);
    if (found == feed.end() || found->second.dtype != input.dtype) return false;
    const Shape& shape = found->second.shape;
    if (shape.size() != input.shape->size()) return false;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      const dimwise::Dim& dim = (*input.shape)[axis];
      const std::int64_t expected =
          dim.value ? *dim.value : sizes.try_emplace(dim.formula, shape[axis]).first->second;
      if (shape[axis] != expected) return false;
    }
  }
  return feed.size() == inputs.size();
}

/// `check` takes the number of a feed.
template <class Check>
void measure(const char* name, std::size_t tensor_count, Check check) {
  benchmark::RegisterBenchmark(name, [=](benchmark::State& state) mutable {
    std::size_t run = 0;
    for ([[maybe_unused]] const auto step : state) {
      if (check(run++ % feed_count)) continue;
      state.SkipWithError("good inputs were refused");
      break;
    }
    state.counters["per_tensor"] = {
        static_cast<double>(tensor_count),
        benchmark::Counter::kIsIterationInvariantRate | benchmark::Counter::kInvert};
  });
}

void compare(const std::string& path) {
  const dimwise::Analysis analysis = dimwise::analyze(path);
  const dimwise::Guard guard(analysis);
  const std::vector<ValueInfo> inputs = analysis.inputs();
  std::vector<Feed> feeds;
  std::vector<std::vector<TensorRef>> reversed;
  std::vector<PlainFeed> maps;
  feeds.reserve(feed_count);
  for (std::int64_t size = 2; feeds.size() < feed_count; ++size) {
    const Feed& feed = feeds.emplace_back(feed_near(analysis, size));
    reversed.emplace_back(feed.tensors.rbegin(), feed.tensors.rend());
    maps.push_back(by_name(feed.tensors));
  }

  dimwise::Bindings sizes;
  measure("guard", inputs.size(),
          [&](std::size_t i) { return !guard.check_inputs(feeds[i].tensors, sizes); });
  measure("guard/reverse_order", inputs.size(),
          [&](std::size_t i) { return !guard.check_inputs(reversed[i], sizes); });
  measure("plain", inputs.size(),
          [&](std::size_t i) { return check_plainly(inputs, by_name(feeds[i].tensors)); });
  measure("plain/map_built_beforehand", inputs.size(),
          [&](std::size_t i) { return check_plainly(inputs, maps[i]); });
  benchmark::RunSpecifiedBenchmarks();
}

}  // namespace

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  try {
    compare(argc > 1 ? argv[1] : "examples/decoder.onnx");
  } catch (const std::exception& error) {
    std::cerr << "error: " << error.what() << '\n';
    return 1;
  }
}
