// Copies that reorder elements or short runs, a block at a time. Strides here count bytes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "kernels/loops.hpp"

namespace dimwise::kernels {

/// One loop is contiguous in the input, and another in the output, whose strides are positive.
void copy_in_blocks(std::byte* out, const std::byte* in, std::int64_t element, const Loops& loops);

/// What all blocks of a copy have in common. In each tile, element (x, y) goes from
/// `in_rows[x] + y*element` to `out_rows[y] + x*element`.
struct BlockShape {
  struct Tile {
    std::int64_t in;
    std::int64_t out;
  };

  std::int64_t element;
  std::span<const std::int64_t> in_rows;
  std::span<const std::int64_t> out_rows;
  /// Whether both lists of rows go in even steps from 0.
  bool is_evenly_spaced;
  std::span<const Tile> tiles;
  /// The cache lines of a block, in pairs, which are fetched while the one before is copied.
  std::span<const Tile> lines;
};

struct Block {
  std::byte* out;
  const std::byte* in;
  const std::byte* next_out;
  const std::byte* next_in;
  /// Whether the bytes that fill a register after each row of the input are the array's.
  bool may_read_past;
};

inline constexpr std::int64_t narrow_register_bytes = 16;

struct BlockKernels {
  void (*copy)(const BlockShape&, const Block&);
  /// Writes rows that lie side by side in `in` past the cache.
  void (*stream)(std::byte* out, std::span<const std::int64_t> out_rows, const std::byte* in,
                 std::int64_t row_bytes);
  /// Orders streamed stores before whatever follows.
  void (*finish_streaming)();
};

/// Those for the best instruction set that this processor has.
const BlockKernels& block_kernels();

}  // namespace dimwise::kernels
