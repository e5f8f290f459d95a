// Times einops. Without arguments it times small calls with compile-time patterns. For
// bench/einops_speed.py, it takes one workload, and prints the seconds of memcpy, of the `_into`
// form and of the form that allocates:
//
//     bench_einops OPERATION PATTERN DTYPE 8x512x768... h=12...
#include "dimwise/einops.hpp"

#include <benchmark/benchmark.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstring>
#include <string>

#include "dimwise/core/compiler.hpp"

namespace {

using namespace dimwise;

/// The best time of one call, over batches that are long enough for the clock.
template <class Call>
double seconds_for(const Call& call, double budget) {
  using Clock = std::chrono::steady_clock;
  double best = 1e9;
  int calls = 1;
  for (int round = 0; round < 3 || budget > 0; ++round) {
    const auto start = Clock::now();
    for (int i = 0; i < calls; ++i) {
      call();
      benchmark::ClobberMemory();
    }
    const double taken = std::chrono::duration<double>(Clock::now() - start).count();
    best = std::min(best, taken / calls);
    budget -= taken;
    if (taken < 1e-4) calls *= 2;
  }
  return best;
}

AnyArray filled(DType type, const Dims& shape) {
  AnyArray array = AnyArray::allocate(type, shape);
  // Such bytes are ordinary numbers in every type.
  auto* const bytes = static_cast<unsigned char*>(array.data());
  for (std::size_t i = 0; i < array.size() * array.type().bytes; ++i) bytes[i] = 0x3C + (i % 3);
  return array;
}

void time_small_calls() {
  const Array<float> x(filled(DType::float32, {32, 32}));
  const Array<float> out({32, 32});
  const View<const float> in = x;
  const auto report = [](const char* name, const auto& call) {
    std::printf("%-52s %4.0f ns\n", name, 1e9 * seconds_for(call, 0.2));
  };
  report("32 by 32 floats, rearrange_into<\"i j -> j i\">",
         [&] { rearrange_into<"i j -> j i">(out, in); });
  report("the same into new memory",
         [&] { benchmark::DoNotOptimize(contiguous(rearrange<"i j -> j i">(in))); });
  report("a view, rearrange<\"i (h d) -> h i d\">",
         [&] { benchmark::DoNotOptimize(rearrange<"i (h d) -> h i d">(in, "h"_d = 4)); });
  report("the same with a run-time pattern",
         [&] { benchmark::DoNotOptimize(rearrange(in, "i (h d) -> h i d", {{"h", 4}})); });
}

// Each is compiled apart, and knows no size.

DIMWISE_NOINLINE float sum_by_index(const View<float>& x) {
  float sum = 0;
  for (std::int64_t i = 0; i < x.shape()[0]; ++i) {
    for (std::int64_t j = 0; j < x.shape()[1]; ++j) {
      for (std::int64_t k = 0; k < x.shape()[2]; ++k) sum += x(i, j, k);
    }
  }
  return sum;
}

DIMWISE_NOINLINE float sum_by_pointer(const float* x, const Dims& shape) {
  float sum = 0;
  for (std::int64_t i = 0; i < shape[0]; ++i) {
    for (std::int64_t j = 0; j < shape[1]; ++j) {
      for (std::int64_t k = 0; k < shape[2]; ++k) sum += x[(i * shape[1] + j) * shape[2] + k];
    }
  }
  return sum;
}

template <bool is_checked>
DIMWISE_NOINLINE void scale_by_index(const View<float>& x) {
  for (std::int64_t i = 0; i < x.shape()[0]; ++i) {
    for (std::int64_t j = 0; j < x.shape()[1]; ++j) {
      for (std::int64_t k = 0; k < x.shape()[2]; ++k) {
        float& element = is_checked ? x(i, j, k) : x.unchecked(i, j, k);
        element = element * 0.5F + 1;
      }
    }
  }
}

DIMWISE_NOINLINE void scale_by_pointer(float* x, const Dims& shape) {
  for (std::int64_t i = 0; i < shape[0]; ++i) {
    for (std::int64_t j = 0; j < shape[1]; ++j) {
      for (std::int64_t k = 0; k < shape[2]; ++k) {
        float& element = x[(i * shape[1] + j) * shape[2] + k];
        element = element * 0.5F + 1;
      }
    }
  }
}

void time_indexing() {
  const Array<float> owner(filled(DType::float32, {16, 128, 256}));
  const View<float> x = owner;
  const Dims& shape = x.shape();
  const auto report = [](const char* name, const auto& indexed, const auto& pointed) {
    std::printf("%-52s %4.2f times a pointer\n", name,
                seconds_for(indexed, 0.2) / seconds_for(pointed, 0.2));
  };
  report(
      "x(i, j, k) in a sum", [&] { benchmark::DoNotOptimize(sum_by_index(x)); },
      [&] { benchmark::DoNotOptimize(sum_by_pointer(x.data(), shape)); });
  report(
      "x(i, j, k) read and written", [&] { scale_by_index<true>(x); },
      [&] { scale_by_pointer(x.data(), shape); });
  report(
      "the same, unchecked", [&] { scale_by_index<false>(x); },
      [&] { scale_by_pointer(x.data(), shape); });
}

EinopsRecipe recipe_of(std::string_view operation, std::string_view pattern) {
  if (operation.starts_with("reduce:")) {
    return {Operation::reduce, pattern, reduction_from_name(operation.substr(7)).value()};
  }
  return {operation == "einsum" ? Operation::einsum : Operation::repeat, pattern};
}

void time_workload(std::span<char*> words) {
  const EinopsRecipe recipe = recipe_of(words[0], words[1]);
  std::vector<AnyArray> inputs;
  std::vector<Binding> sizes;
  for (char* word : words.subspan(3)) {
    if (const char* const equals = std::strchr(word, '=')) {
      sizes.emplace_back(std::string_view(word, equals), std::stoll(equals + 1));
      continue;
    }
    Dims shape;
    for (; *word != '\0'; word += *word == '\0' ? 0 : 1) {
      shape.push_back(std::strtoll(word, &word, 10));
    }
    inputs.push_back(filled(dtype_from_name(words[2]).value(), shape));
  }
  const AnyArray& first = inputs[0];
  const auto allocating = [&] {
    const AnyArray result =
        inputs.size() == 1 ? recipe.apply(first, sizes) : recipe.apply(inputs, sizes);
    return result.is_contiguous() ? result : result.clone();
  };
  const AnyArray out = allocating().clone();
  const AnyArray spare = first.clone();
  const auto copying = [&] {
    std::memcpy(spare.data(), first.data(), first.size() * first.type().bytes);
  };
  const auto into = [&] {
    inputs.size() == 1 ? recipe.apply_into(out, first, sizes)
                       : recipe.apply_into(out, inputs, sizes);
  };
  constexpr double budget = 0.05;
  const double copying_time = seconds_for(copying, budget);
  const double into_time = seconds_for(into, budget);
  std::printf("%g %g %g\n", copying_time, into_time, seconds_for(allocating, budget));
}

}  // namespace

int main(int argc, char** argv) {
  if (argc >= 5) {
    time_workload({argv + 1, argv + argc});
    return 0;
  }
  time_small_calls();
  time_indexing();
}
