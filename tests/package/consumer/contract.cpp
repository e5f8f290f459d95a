// Prints the number of patches down an image.
#include <cstdio>
#include <dimwise/contract.hpp>

int main() {
  using namespace dimwise::literals;
  const int shape[] = {2, 28, 14, 3};
  const auto sizes = dimwise::match<"b (h p) (w p) c">(shape, "p"_d = 7);
  std::printf("%d", static_cast<int>(sizes["h"_d]));
}
