// The sliding window of convolutions and pools.
#pragma once

#include <cstdint>
#include <span>

#include "infer/site.hpp"

namespace dimwise::infer::network {

/// How a window moves along one spatial axis.
struct WindowAxis {
  Expr kernel;
  Expr stride;
  Expr dilation;
  Expr pad_before;
  Expr pad_after;

  /// The distance that the dilated kernel covers.
  [[nodiscard]] Expr extent() const { return (kernel - 1) * dilation + 1; }
  [[nodiscard]] Expr padding() const { return pad_before + pad_after; }
  /// How far the window can move within a padded axis; negative if it does not fit.
  [[nodiscard]] Expr travel(Expr size) const {
    const Expr padded = size + padding();
    return padded - extent();
  }
};

enum class AutoPad : std::uint8_t { none, valid, same };

/// A node's `strides`, `dilations`, `pads` and `auto_pad`, checked.
class Window {
 public:
  Window(Site& site, Shape kernel);

  [[nodiscard]] int rank() const { return kernel_.rank(); }
  [[nodiscard]] AutoPad auto_pad() const { return auto_pad_; }
  [[nodiscard]] std::span<const std::int64_t> pads() const { return pads_; }
  /// Whether the kernel has any element.
  [[nodiscard]] Cond is_filled() const;
  [[nodiscard]] bool is_dilated() const;
  /// Its pads are 0 under any `auto_pad`.
  [[nodiscard]] WindowAxis axis(int i) const;

 private:
  Shape kernel_;
  std::span<const std::int64_t> strides_;
  std::span<const std::int64_t> dilations_;
  std::span<const std::int64_t> pads_;
  AutoPad auto_pad_;
};

/// A list attribute that is absent or has `count` entries, each at least `least`.
std::span<const std::int64_t> axis_list(Site& site, std::string_view name, int count,
                                        std::int64_t least);

/// Demands that the window fits, and gives the number of places where it does.
Expr fitting_positions(Site& site, const WindowAxis& window, Expr size, int axis);
/// `trunc(travel/stride) + 1`, which ONNX Runtime also computes where the window does not fit.
/// Demands that this is not negative.
Expr truncated_positions(Site& site, Expr travel, Expr stride, int axis);

// Between [batch, channels, spatial...] and [batch, spatial..., channels], from rank 2.
Shape channels_first(Shape shape);
Shape channels_last(Shape shape);

}  // namespace dimwise::infer::network
