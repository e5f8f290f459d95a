// Prints the allocations that views take, a small product, the code of an error, and an element of
// a product that is large enough for threads and BLAS.
#include <cstdio>
#include <cstdlib>
#include <dimwise/einops.hpp>
#include <vector>

int allocations = 0;
void* operator new(std::size_t bytes) { return ++allocations, std::malloc(bytes); }
void operator delete(void* block) noexcept { std::free(block); }
void operator delete(void* block, std::size_t) noexcept { std::free(block); }

int main() {
  using namespace dimwise;
  const float elements[] = {1, 2, 3, 4};
  const View x(elements, {4});
  allocations = 0;
  const auto m = view<"r c -> r copy:4 c">(rearrange<"(c r) -> r c">(x, "r"_d = 2));
  std::printf("%d ", allocations);
  std::printf("%g %s ", einsum<"r n c, r n c ->">(m, m)(), try_view<"a -> a">(m).error().code());

  const std::vector<float> twos(512 * 512, 2);
  const View large(twos.data(), {512, 512});
  std::printf("%g", einsum<"i k, k j -> i j">(large, large)(511, 511));
}
