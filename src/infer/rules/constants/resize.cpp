// Resize, as exporters use it to fit a table of positions to an image: one axis after the other.
#include <algorithm>
#include <cmath>

#include "infer/rules/constants/call.hpp"
#include "infer/rules/constants/sum.hpp"

namespace dimwise::infer::constants {
namespace {

struct Tap {
  std::int64_t position;
  double weight;
};

/// Coordinates are computed in float32, as the kernel does, since they are rounded to positions.
class Sampler {
 public:
  Sampler(const Call& call, std::int64_t from, std::int64_t to, float scale)
      : call_(call), from_(static_cast<float>(from)), to_(static_cast<float>(to)), scale_(scale) {}

  [[nodiscard]] SmallVector<Tap, 4> taps(std::int64_t index) const {
    const std::string_view mode = call_.node.text("mode");
    const float x = coordinate(static_cast<float>(index));
    if (mode.empty() || mode == "nearest") return {tap(nearest(x), 1)};
    const float left = std::floor(x);
    if (mode == "linear") return {tap(left, 1 - (x - left)), tap(left + 1, x - left)};
    const double a = call_.real("cubic_coeff_a", -0.75);
    SmallVector<Tap, 4> four;
    for (const float at : {left - 1, left, left + 1, left + 2}) {
      const double d = std::abs(x - at);
      four.push_back(tap(
          at, d <= 1 ? ((((a + 2) * d) - (a + 3)) * d * d) + 1 : a * (d - 1) * (d - 2) * (d - 2)));
    }
    return four;
  }

 private:
  [[nodiscard]] Tap tap(float position, double weight) const {
    return {static_cast<std::int64_t>(std::clamp(position, 0.0F, from_ - 1)), weight};
  }

  [[nodiscard]] float coordinate(float x) const {
    const std::string_view mode = call_.node.text("coordinate_transformation_mode");
    if (mode == "asymmetric") return x / scale_;
    if (mode == "align_corners") return to_ == 1 ? 0 : x * (from_ - 1) / (to_ - 1);
    require(mode.empty() || mode == "half_pixel" || mode == "pytorch_half_pixel");
    return to_ == 1 && mode.starts_with("pytorch") ? 0 : ((x + 0.5F) / scale_) - 0.5F;
  }

  [[nodiscard]] float nearest(float x) const {
    const std::string_view mode = call_.node.text("nearest_mode");
    if (mode == "floor" || mode == "ceil") return mode == "floor" ? std::floor(x) : std::ceil(x);
    // Releases differ on a coordinate that is nearly half way.
    const float beyond = std::abs(x - std::floor(x) - 0.5F);
    require(beyond == 0 || beyond > 1e-4F);
    return mode == "round_prefer_ceil" ? std::floor(x + 0.5F) : std::ceil(x - 0.5F);
  }

  const Call& call_;
  float from_;
  float to_;
  float scale_;
};

Array resized_along(const Array& from, int axis, std::int64_t size, const Sampler& sampler) {
  Dims dims = from.dims();
  dims[axis] = size;
  Array result(from.dtype(), dims);
  std::vector<SmallVector<Tap, 4>> taps(size);
  for (std::int64_t i = 0; i < size; ++i) taps[i] = sampler.taps(i);
  for_each_index(dims, [&](Dims index, std::int64_t offset) {
    const auto& own = taps[index[axis]];
    Sum sum;
    for (const auto& [position, weight] : own) {
      index[axis] = position;
      if (own.size() == 1) return result.copy(offset, from, from.offset(index));
      require(is_floating(from.dtype()) && has_numbers(from.dtype()) &&
              std::isfinite(from.at(index).real));
      // A weight is as far off as its coordinate.
      sum.add(times(from.at(index),
                    {weight, 0, epsilon_of(DType::float32) * static_cast<double>(position + 4)}));
    }
    result.set(offset, sum.total(from.dtype()));
  });
  return result;
}

}  // namespace

void resize(Call& call) {
  constexpr int opset_with_modes = 11;
  const Dims wanted = call.output().dims();
  Array result = call.input(0);
  require(call.node.op().opset >= opset_with_modes && call.node.attribute("axes") == nullptr &&
          call.node.integer("antialias") + call.node.integer("exclude_outside") == 0 &&
          result.count() > 0 && call.output().count() > 0);
  require(call.axes.has_sizes() ||
          (call.numbers(2).count() == result.rank() && call.input(2).is_exact()));
  // A kernel copies an input that has the shape already, whatever the scales.
  const bool changes = wanted != result.dims();
  // Axes that shrink go first, so that no step is larger than the input and the result.
  for (const bool shrinks : {true, false}) {
    for (int axis = 0; changes && axis < result.rank(); ++axis) {
      const std::int64_t size = call.input(0).dims()[axis];
      const float scale = call.axes.has_sizes()
                              ? static_cast<float>(wanted[axis]) / static_cast<float>(size)
                              : static_cast<float>(call.input(2).at(axis).real);
      if (scale != 1 && shrinks == (scale < 1))
        result = resized_along(result, axis, wanted[axis], {call, size, wanted[axis], scale});
    }
  }
  require(result.dims() == wanted);
  call.output() = std::move(result);
}

}  // namespace dimwise::infer::constants
