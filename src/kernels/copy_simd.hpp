// The inner loops of a copy, compiled once for each instruction set. Strides here count bytes.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "kernels/kernels.hpp"

namespace dimwise::kernels {

/// Groups of a few bytes, which lie `pitch` apart in the input, and side by side in the output.
struct Picking {
  static constexpr std::int64_t register_bytes = 16;

  std::int64_t group_bytes;
  std::int64_t pitch;
  /// So many groups come from one register, which is loaded from `start` bytes past the first.
  std::int64_t groups_at_once;
  std::int64_t start;
  /// For each byte of their output, its place in that register.
  std::array<std::uint8_t, register_bytes> places;
};

/// `lines.size` runs of `length`, which a kernel counts in bytes or in groups of channels.
struct Runs {
  std::byte* out = nullptr;
  const std::byte* in = nullptr;
  std::int64_t length = 0;
  Axis lines = {};
  /// From one channel to the next, on the side where they are planes.
  std::int64_t plane_stride = 0;
  /// How many of a group's channels are wanted as planes, if not all.
  std::int64_t planes = 0;
  const Picking* picking = nullptr;
};

struct CopyKernels {
  using RunKernel = void (*)(const Runs&);
  /// For 2, 3 and 4 channels.
  using ByChannels = std::array<RunKernel, 3>;
  struct OfSize {
    ByChannels interleave;
    ByChannels deinterleave;
  };

  RunKernel copy_bytes;
  RunKernel pick;
  /// For elements of 1, 2, 4 and 8 bytes.
  std::array<OfSize, 4> of_size;
};

/// Those for the best instruction set that this processor has.
const CopyKernels& copy_kernels();

}  // namespace dimwise::kernels
