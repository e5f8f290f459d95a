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

/// Offsets that need no list.
struct Spaced {
  std::int64_t stride;
  std::int64_t first = 0;

  std::int64_t operator[](std::int64_t i) const { return first + (i * stride); }
  Spaced operator+(std::int64_t i) const { return {stride, (*this)[i]}; }
};

/// Element (x, y) goes from `in + in_offsets[x] + y*size` to `out + out_offsets[y] + x*size`.
template <class InOffsets, class OutOffsets = InOffsets>
struct TileOf {
  std::byte* out;
  const std::byte* in;
  InOffsets in_offsets;
  OutOffsets out_offsets;
  std::int64_t x_count;
  std::int64_t y_count;
};
using Tile = TileOf<const std::int64_t*>;

/// How a tile is written.
enum class Writing : std::uint8_t {
  direct,
  /// Through a buffer, whole rows at a time, as rows far apart may compete for one cache set.
  buffered,
  /// Likewise, and past the cache, which the output would not fit.
  streamed,
};

/// A tile is at most this wide on either side.
inline constexpr std::int64_t widest_tile_bytes = 1024;

struct CopyKernels {
  using RunKernel = void (*)(const Runs&);
  /// For 2, 3 and 4 channels.
  using ByChannels = std::array<RunKernel, 3>;
  struct OfSize {
    /// `ahead` is the way to the next tile's input, which is fetched meanwhile.
    void (*transpose)(const Tile&, Writing, std::int64_t ahead);
    /// For a whole matrix that fits the first-level cache.
    void (*transpose_small)(const TileOf<Spaced>&);
    ByChannels interleave;
    ByChannels deinterleave;
  };

  RunKernel copy_bytes;
  RunKernel pick;
  /// For elements of 1, 2, 4 and 8 bytes.
  std::array<OfSize, 4> of_size;
  /// Orders streamed stores before whatever follows.
  void (*finish_streaming)();
};

/// Those for the best instruction set that this processor has.
const CopyKernels& copy_kernels();

}  // namespace dimwise::kernels
