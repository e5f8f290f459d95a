// What a contract costs, beside the same check written by hand. The compiler sees no input.
#include "dimwise/contract.hpp"

#include <benchmark/benchmark.h>

#include <stdexcept>

#include "dimwise/core/compiler.hpp"

namespace {

using namespace dimwise::literals;
using std::int64_t;
using Shape = std::span<const int64_t>;
using Found = std::array<int64_t, 4>;

constexpr dimwise::FixedString pattern = "_ b ... (h p) (w p) z^3 c";
constexpr int64_t example[] = {12, 2, 1, 2, 3, 12, 8, 64, 5};

DIMWISE_INLINE Found by_hand(Shape x, int64_t p, int64_t c) {
  const std::size_t n = x.size();
  if (n < 6 || p <= 0 || c < 0 || x[n - 1] != c) throw std::invalid_argument("shape");
  const int64_t height = x[n - 4];
  const int64_t width = x[n - 3];
  if (x[1] < 0 || height < 0 || width < 0 || height % p != 0 || width % p != 0) {
    throw std::invalid_argument("shape");
  }
  int64_t z = 0;
  while (z * z * z < x[n - 2]) ++z;
  if (z * z * z != x[n - 2]) throw std::invalid_argument("shape");
  return {x[1], height / p, width / p, z};
}

DIMWISE_INLINE Found by_match(Shape x, int64_t p, int64_t c) {
  return dimwise::match<pattern>(x, "p"_d = p, "c"_d = c).get<"b", "h", "w", "z">();
}

const dimwise::Contract parsed = dimwise::Contract::parse(pattern.view()).value();

DIMWISE_NOINLINE Found by_parsed(Shape x, int64_t p, int64_t c) {
  const auto d = parsed.match(x, "p"_d = p, "c"_d = c);
  return {d["b"], d["h"], d["w"], d["z"]};
}

template <class T>
T opaque(T value) {
  asm volatile("" : "+r"(value));
  return value;
}

template <Found (*check)(Shape, int64_t, int64_t)>
DIMWISE_INLINE void call() {
  const Found found = check({opaque(+example), opaque(std::size(example))}, opaque(4), opaque(5));
  asm volatile("" : : "r"(found[0]), "r"(found[1]), "r"(found[2]), "r"(found[3]));
}

template <Found (*check)(Shape, int64_t, int64_t)>
void always(benchmark::State& state) {
  if (check(Shape(example), opaque(4), opaque(5)) != Found{2, 3, 2, 4})
    state.SkipWithError("wrong sizes");
  for ([[maybe_unused]] auto pass : state) call<check>();
}

void periodic(benchmark::State& state) {
  for ([[maybe_unused]] auto pass : state) {
    DIMWISE_EVERY_NTH(call<by_match>());
    benchmark::ClobberMemory();
  }
}

void parse_and_plan(benchmark::State& state) {
  for ([[maybe_unused]] auto pass : state) {
    const auto contract = dimwise::Contract::parse(pattern.view()).value();
    opaque(contract.match(example, "p"_d = 4, "c"_d = 5)["z"]);
  }
}

BENCHMARK(always<by_hand>)->Name("by_hand");
BENCHMARK(always<by_match>)->Name("match");
BENCHMARK(always<by_parsed>)->Name("parsed");
BENCHMARK(periodic)->Threads(1)->Threads(2);
BENCHMARK(parse_and_plan);

}  // namespace
