// Swin's window partition, with a contract on the way in and a periodic one on the way out.
#include <cstdio>
#include <numeric>
#include <vector>

#include "dimwise/contract.hpp"

namespace {

struct Tensor {
  std::vector<std::int64_t> shape;
  std::vector<float> values;
};

}  // namespace

template <>
struct dimwise::TensorAdapter<Tensor> {
  static const auto& shape(const Tensor& tensor) { return tensor.shape; }
};

namespace {

using namespace dimwise::literals;

Tensor partition_windows(const Tensor& x, std::int64_t window) {
  const auto d = dimwise::match<"b (h p) (w p) c">(x, "p"_d = window);
  const auto [b, h, w, p, c] = d.get<"b", "h", "w", "p", "c">();

  Tensor y{{b * h * w, p, p, c}, {}};
  for (std::int64_t band = 0; band < b * h; ++band) {
    for (std::int64_t column = 0; column < w; ++column) {
      for (std::int64_t row = band * p; row < (band + 1) * p; ++row) {
        const auto first = x.values.begin() + (row * w + column) * p * c;
        y.values.insert(y.values.end(), first, first + p * c);
      }
    }
  }

  DIMWISE_EVERY_NTH(dimwise::match<"(b h w) p p c">(y, d));
  return y;
}

Tensor numbered_images(std::int64_t count, std::int64_t height, std::int64_t width) {
  Tensor images{{count, height, width, 1}, std::vector<float>(count * height * width)};
  std::iota(images.values.begin(), images.values.end(), 0.0F);
  return images;
}

}  // namespace

int main() {
  for (const std::int64_t width : {14, 15}) {
    try {
      const Tensor windows = partition_windows(numbered_images(2, 14, width), 7);
      std::printf("%d windows; the second starts at pixel %g\n", static_cast<int>(windows.shape[0]),
                  windows.values[7 * 7]);
    } catch (const dimwise::ShapeError& error) {
      std::puts(error.what());
    }
  }
}
