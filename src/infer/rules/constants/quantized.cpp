// Quantization, and the sums and joins of quantized tensors that a quantizer makes of a grid.
#include <algorithm>
#include <cmath>

#include "infer/rules/constants/call.hpp"
#include "infer/rules/constants/sum.hpp"

namespace dimwise::infer::constants {
namespace {

/// The scale at this input and the zero point after it: one for all elements, or one for each
/// position on an axis.
class Scale {
 public:
  Scale(const Call& call, std::size_t input)
      : scales_(call.numbers(input)),
        zeros_(call.node.has_input(input + 1) ? &call.numbers(input + 1) : nullptr),
        axis_(scales_.count() == 1 ? -1 : call.axis()) {
    require(scales_.dtype() == DType::float32 && scales_.is_exact() &&
            call.node.integer("block_size") == 0 &&
            (axis_ < 0 || (call.axes.family() == Family::quantize && scales_.rank() == 1)) &&
            (zeros_ == nullptr || (zeros_->is_exact() && zeros_->count() == scales_.count())));
  }

  [[nodiscard]] Number real(Number level, const Dims& index) const {
    return {static_cast<float>(level.real - zero(index)) * static_cast<float>(step(index)), 0,
            level.error};
  }

  /// `slack` is how many levels a kernel's own arithmetic may be off.
  [[nodiscard]] Number level(Number real, const Dims& index, DType dtype, double slack) const {
    require(is_integer(dtype) && dtype_bits(dtype) <= 16 && std::isfinite(real.real) &&
            step(index) > 0);
    const double count = std::ldexp(1, dtype_bits(dtype));
    const double lowest = is_signed_integer(dtype) ? -count / 2 : 0;
    const auto at = [&](double steps) {
      return std::clamp(std::nearbyint(steps) + zero(index), lowest, lowest + count - 1);
    };
    const double steps = static_cast<float>(real.real / step(index));
    require(std::abs(steps) < 0x1p30);
    const double margin = slack + (real.error / step(index));
    return Number::whole(static_cast<std::int64_t>(at(steps)),
                         at(steps - margin) == at(steps + margin) ? 0 : Number::undecided);
  }

 private:
  [[nodiscard]] double step(const Dims& index) const {
    return scales_.at(axis_ < 0 ? 0 : index[axis_]).real;
  }
  [[nodiscard]] double zero(const Dims& index) const {
    return zeros_ == nullptr ? 0 : zeros_->at(axis_ < 0 ? 0 : index[axis_]).real;
  }

  const Array& scales_;
  const Array* zeros_;
  int axis_;
};

/// A fused kernel multiplies by ratios of scales, in float32.
constexpr double fused_slack = 2e-4;

void convert(Call& call) {
  const Array& from = call.numbers(0);
  Array& to = call.output();
  const Scale scale(call, 1);
  const bool is_undone = call.axes.habit() == Habit::dequantizes;
  require((is_undone ? to : from).dtype() == DType::float32 &&
          !is_floating((is_undone ? from : to).dtype()) && call.node.integer("precision") <= 1);
  for_each_index(to.dims(), [&](const Dims& index, std::int64_t offset) {
    to.set(offset, is_undone ? scale.real(from.at(offset), index)
                             : scale.level(from.at(offset), index, to.dtype(), 0));
  });
}

void combine(Call& call, bool adds) {
  Array& result = call.output();
  const Scale left(call, 1);
  const Scale right(call, 4);
  const Scale own(call, 6);
  for_each_index(result.dims(), [&](const Dims& index, std::int64_t offset) {
    const Number a = left.real(call.numbers(0).at(index), index);
    const Number b = right.real(call.numbers(3).at(index), index);
    Number real = adds ? Number{a.real + b.real, 0, a.error + b.error} : times(a, b);
    // Large terms may cancel.
    if (adds) real.error += 4 * epsilon_of(DType::float32) * (std::abs(a.real) + std::abs(b.real));
    result.set(offset, own.level(real, index, result.dtype(), fused_slack));
  });
}

/// Its kernel takes each level to a float and back.
void join(Call& call) {
  const Scale own(call, 0);
  std::vector<Array> pieces;
  for (std::size_t i = 2; i < call.input_count(); i += 3) {
    Array& piece = pieces.emplace_back(call.numbers(i));
    const Scale scale(call, i + 1);
    for (std::int64_t at = 0; at < piece.count(); ++at)
      piece.set(at, own.level(scale.real(piece.at(at), {}), {}, piece.dtype(), 0));
  }
  concatenate(call.output(), call.axis(), pieces.size(), [&](std::size_t i) { return &pieces[i]; });
}

}  // namespace

bool compute_quantized(Call& call) {
  if (call.axes.family() == Family::quantize) {
    convert(call);
  } else if (call.op() == "QLinearAdd" || call.op() == "QLinearMul") {
    combine(call, call.op() == "QLinearAdd");
  } else if (call.op() == "QLinearConcat") {
    join(call);
  } else {
    return false;
  }
  return true;
}

}  // namespace dimwise::infer::constants
