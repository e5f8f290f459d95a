// Transposes the tiles of a block in registers, compiled once for each instruction set.
#include <algorithm>
#include <array>
#include <cstring>

#include "dimwise/core/compiler.hpp"
#include "kernels/blocks.hpp"
#include "kernels/prefetch.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/blocks_simd.cpp"
#include <hwy/foreach_target.h>
// Highway must follow foreach_target.h.
#include <hwy/cache_control.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace dimwise::kernels::HWY_NAMESPACE {  // NOLINT(readability-identifier-naming)
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using std::byte;
using std::int64_t;

/// Asks for the next block's lines, a few at each step. All at once would stall the work.
class Fetcher {
 public:
  HWY_INLINE Fetcher(const BlockShape& shape, const Block& block, int64_t steps)
      : line_(shape.lines.data()),
        end_(line_ + shape.lines.size()),
        pace_(shape.lines.empty() ? 0 : blocks_in(std::ssize(shape.lines), steps)),
        in_(block.next_in),
        out_(block.next_out) {}

  HWY_INLINE void step() {
    if (line_ == end_) return;
    const auto* const stop = line_ + std::min<int64_t>(pace_, end_ - line_);
    do {
      prefetch(in_, line_->in);
      prefetch(out_, line_->out);
    } while (++line_ != stop);
  }

 private:
  const BlockShape::Tile* line_;
  const BlockShape::Tile* end_;
  int64_t pace_;
  const byte* in_;
  const byte* out_;
};

/// Calls `copy(out, in, x, y)` for each piece of each tile. One that would pass the tile's edge is
/// moved back, and copies some elements again.
template <class Copy>
HWY_INLINE void for_each_piece(const BlockShape shape, const Block block, int64_t width,
                               int64_t height, Copy copy) {
  const int64_t last_x = std::max<int64_t>(std::ssize(shape.in_rows) - width, 0);
  const int64_t last_y = std::max<int64_t>(std::ssize(shape.out_rows) - height, 0);
  Fetcher fetcher(
      shape, block,
      std::ssize(shape.tiles) * (blocks_in(last_x, width) + 1) * (blocks_in(last_y, height) + 1));
  for (const BlockShape::Tile tile : shape.tiles) {
    for (int64_t y = 0; y < last_y + height; y += height) {
      for (int64_t x = 0; x < last_x + width; x += width) {
        fetcher.step();
        copy(block.out + tile.out, block.in + tile.in, std::min(x, last_x), std::min(y, last_y));
      }
    }
  }
}

/// Rows at any offsets.
struct Listed {
  HWY_INLINE explicit Listed(std::span<const int64_t> rows) : offsets(rows.data()) {}
  template <class Byte>
  HWY_INLINE Byte* row(Byte* base, int64_t first, int i) const {
    return base + offsets[first + i];
  }

  const int64_t* offsets;
};

/// Rows at even steps, which saves reading a list.
struct Spaced {
  HWY_INLINE explicit Spaced(std::span<const int64_t> rows) : step(rows[1]) {}
  template <class Byte>
  HWY_INLINE Byte* row(Byte* base, int64_t first, int i) const {
    return base + (first * step) + (i * step);
  }

  int64_t step;
};

// Two overlapping moves of a fixed size cover any length up to twice that size.
template <int64_t Size>
HWY_INLINE void move(byte* out, const byte* in, int64_t length) {
  if constexpr (Size == 32) {
    for (int64_t i = Size; i < length - Size; i += Size) std::memcpy(out + i, in + i, Size);
  }
  std::memcpy(out, in, Size);
  if constexpr (Size > 1) std::memcpy(out + length - Size, in + length - Size, Size);
}

template <int64_t Size>
HWY_NOINLINE void move_elements(const BlockShape& shape, const Block& block) {
  const int64_t element = shape.element;
  const auto in_rows = shape.in_rows;
  const auto out_rows = shape.out_rows;
  for_each_piece(shape, block, std::ssize(in_rows), 1,
                 [=](byte* out, const byte* in, int64_t /*x*/, int64_t y) HWY_ATTR {
                   out += out_rows[y];
                   in += y * element;
                   for (const int64_t row : in_rows) {
                     move<Size>(out, in + row, element);
                     out += element;
                   }
                 });
}

void move_elements(const BlockShape& shape, const Block& block) {
  if (shape.element < 2) return move_elements<1>(shape, block);
  if (shape.element < 4) return move_elements<2>(shape, block);
  if (shape.element < 8) return move_elements<4>(shape, block);
  if (shape.element < 16) return move_elements<8>(shape, block);
  if (shape.element < 32) return move_elements<16>(shape, block);
  move_elements<32>(shape, block);
}

#if HWY_TARGET != HWY_SCALAR
constexpr int64_t wide_bytes = HWY_ARCH_X86 && HWY_MAX_BYTES >= 32 ? 32 : 16;
template <class T>
using Wide = hn::FixedTag<T, wide_bytes / sizeof(T)>;
template <class T>
constexpr int side = narrow_register_bytes / sizeof(T);

// Through bytes, since the elements need not be aligned.
template <class D>
HWY_INLINE hn::Vec<D> load(D d, const byte* in) {
  const hn::Repartition<std::uint8_t, D> bytes;
  return hn::BitCast(d, hn::LoadU(bytes, reinterpret_cast<const std::uint8_t*>(in)));
}
template <class D>
HWY_INLINE void store(hn::Vec<D> vector, D /*d*/, byte* out) {
  const hn::Repartition<std::uint8_t, D> bytes;
  hn::StoreU(hn::BitCast(bytes, vector), bytes, reinterpret_cast<std::uint8_t*>(out));
}

// Zipping row i with row i + Count/2, log2(Count) times, puts the elements of each column side by
// side. Each 16-byte half of the registers does so for itself.
template <int Count, class D>
HWY_INLINE void zip(D d, hn::Vec<D>* rows) {
  DIMWISE_UNROLL(4)
  for (int round = 1; round < Count; round *= 2) {
    hn::Vec<D> zipped[Count];  // NOLINT(*-c-arrays): a template argument would lose its alignment
    DIMWISE_UNROLL(8)
    for (int i = 0; i < Count / 2; ++i) {
      zipped[2 * i] = hn::InterleaveLower(d, rows[i], rows[i + (Count / 2)]);
      zipped[(2 * i) + 1] = hn::InterleaveUpper(d, rows[i], rows[i + (Count / 2)]);
    }
    DIMWISE_UNROLL(16)
    for (int i = 0; i < Count; ++i) rows[i] = zipped[i];
  }
}

/// Reads 16 bytes from each of as many rows as a register has lanes. If `IsWhole`, the tile has at
/// least `Height` rows of output, and else at most.
template <class Rows, class D, int Height, bool IsWhole>
HWY_NOINLINE void transpose(const BlockShape& shape, const Block& block) {
  using T = hn::TFromD<D>;
  constexpr D d;
  constexpr int64_t lanes = hn::MaxLanes(d);
  const Rows from(shape.in_rows);
  const Rows to(shape.out_rows);
  const int64_t height = std::ssize(shape.out_rows);
  for_each_piece(
      shape, block, lanes, Height, [=](byte* out, const byte* in, int64_t x, int64_t y) HWY_ATTR {
        in += y * sizeof(T);
        out += x * sizeof(T);
        hn::Vec<D> rows[side<T>];  // NOLINT(*-avoid-c-arrays)
        DIMWISE_UNROLL(16)
        for (int i = 0; i < side<T>; ++i) {
          const auto low = load(hn::Full128<T>(), from.row(in, x, i));
          if constexpr (lanes == side<T>) {
            rows[i] = low;
          } else {
            rows[i] = hn::Combine(d, load(hn::Full128<T>(), from.row(in, x, i + side<T>)), low);
          }
        }
        zip<side<T>>(d, rows);
        DIMWISE_UNROLL(16)
        for (int i = 0; i < Height; ++i) {
          if (IsWhole || i < height) store(rows[i], d, to.row(out, y, i));
        }
      });
}

/// Reads a whole register from each of `Width` rows. That takes fewer instructions than halves do,
/// but twice the registers if `Width` fills one too.
template <class Rows, class T, int Width>
HWY_NOINLINE void transpose_wide(const BlockShape& shape, const Block& block) {
  constexpr Wide<T> d;
  const Rows from(shape.in_rows);
  const Rows to(shape.out_rows);
  for_each_piece(shape, block, Width, 2 * side<T>,
                 [=](byte* out, const byte* in, int64_t x, int64_t y) HWY_ATTR {
                   in += y * sizeof(T);
                   out += x * sizeof(T);
                   hn::Vec<Wide<T>> rows[Width];  // NOLINT(*-avoid-c-arrays)
                   DIMWISE_UNROLL(16)
                   for (int i = 0; i < Width; ++i) rows[i] = load(d, from.row(in, x, i));
                   zip<side<T>>(d, rows);
                   if constexpr (Width > side<T>) zip<side<T>>(d, rows + side<T>);
                   DIMWISE_UNROLL(16)
                   for (int i = 0; i < side<T>; ++i) {
                     if constexpr (Width > side<T>) {
                       store(hn::ConcatLowerLower(d, rows[i + side<T>], rows[i]), d,
                             to.row(out, y, i));
                       store(hn::ConcatUpperUpper(d, rows[i + side<T>], rows[i]), d,
                             to.row(out, y, i + side<T>));
                     } else {
                       const hn::Full128<T> half;
                       store(hn::LowerHalf(half, rows[i]), half, to.row(out, y, i));
                       store(hn::UpperHalf(half, rows[i]), half, to.row(out, y, i + side<T>));
                     }
                   }
                 });
}

/// For output rows that are shorter than a register, and so are written in pieces of `Width`.
template <class T, int Width>
HWY_NOINLINE void transpose_narrow(const BlockShape& shape, const Block& block) {
  constexpr hn::Full128<T> d;
  constexpr int64_t piece = Width * sizeof(T);
  const Listed from(shape.in_rows);
  const Listed to(shape.out_rows);
  const int64_t height = std::ssize(shape.out_rows);
  for_each_piece(shape, block, Width, side<T>,
                 [=](byte* out, const byte* in, int64_t x, int64_t y) HWY_ATTR {
                   in += y * sizeof(T);
                   out += x * sizeof(T);
                   hn::Vec<hn::Full128<T>> rows[Width];  // NOLINT(*-avoid-c-arrays)
                   DIMWISE_UNROLL(16)
                   for (int i = 0; i < Width; ++i) rows[i] = load(d, from.row(in, x, i));
                   zip<Width>(d, rows);
                   alignas(line_bytes) std::array<byte, Width * narrow_register_bytes> columns;
                   DIMWISE_UNROLL(16)
                   for (int i = 0; i < Width; ++i)
                     store(rows[i], d, &columns[i * narrow_register_bytes]);
                   DIMWISE_UNROLL(16)
                   for (int i = 0; i < side<T>; ++i) {
                     if (i == height) break;
                     std::memcpy(to.row(out, y, i), &columns[i * piece], piece);
                   }
                 });
}

template <class T, int Width = side<T> / 2>
void transpose_any_narrow(const BlockShape& shape, const Block& block) {
  if constexpr (Width >= 2) {
    if (std::ssize(shape.in_rows) >= Width) return transpose_narrow<T, Width>(shape, block);
    transpose_any_narrow<T, Width / 2>(shape, block);
  }
}

/// Both sides of the tile fill 16 bytes.
template <class Rows, class T>
void transpose_whole(const BlockShape& shape, const Block& block) {
  const bool is_wide = std::ssize(shape.in_rows) >= 2 * side<T>;
  if constexpr (wide_bytes == 32) {
    if (std::ssize(shape.out_rows) >= 2 * side<T>) {
      if (!is_wide) return transpose_wide<Rows, T, side<T>>(shape, block);
      if constexpr (sizeof(T) >= 4) return transpose_wide<Rows, T, 2 * side<T>>(shape, block);
    }
  }
  if (is_wide) return transpose<Rows, Wide<T>, side<T>, true>(shape, block);
  transpose<Listed, hn::Full128<T>, side<T>, false>(shape, block);
}

template <class T>
void transpose_any(const BlockShape& shape, const Block& block) {
  const int64_t width = std::ssize(shape.in_rows);
  const int64_t height = std::ssize(shape.out_rows);
  if (width < 2 || height < 2 || (height < side<T> && !block.may_read_past))
    return move_elements(shape, block);
  if (width < side<T>) return transpose_any_narrow<T>(shape, block);
  if (height >= side<T>) {
    return shape.is_evenly_spaced ? transpose_whole<Spaced, T>(shape, block)
                                  : transpose_whole<Listed, T>(shape, block);
  }
  if (width < 2 * side<T>) return transpose<Listed, hn::Full128<T>, side<T>, false>(shape, block);
  if (height <= side<T> / 2) return transpose<Listed, Wide<T>, side<T> / 2, false>(shape, block);
  transpose<Listed, Wide<T>, side<T>, false>(shape, block);
}
#endif

void copy_block(const BlockShape& shape, const Block& block) {
#if HWY_TARGET != HWY_SCALAR
  if (shape.element == 1) return transpose_any<std::uint8_t>(shape, block);
  if (shape.element == 2) return transpose_any<std::uint16_t>(shape, block);
  if (shape.element == 4) return transpose_any<std::uint32_t>(shape, block);
  if (shape.element == 8) return transpose_any<std::uint64_t>(shape, block);
#endif
  move_elements(shape, block);
}

// Only whole cache lines are streamed: part of one would be written to memory twice.
void stream_rows(byte* first, std::span<const int64_t> out_rows, const byte* in, int64_t length) {
  for (const int64_t row : out_rows) {
    byte* const out = first + row;
    int64_t done = 0;
#if HWY_TARGET != HWY_SCALAR
    const Wide<std::uint32_t> d;
    done = std::min<int64_t>(length, -reinterpret_cast<std::uintptr_t>(out) % line_bytes);
    if (done != 0) std::memcpy(out, in, done);
    for (; done + line_bytes <= length; done += line_bytes) {
      for (int64_t i = done; i < done + line_bytes; i += wide_bytes) {
        hn::Stream(load(d, in + i), d, reinterpret_cast<std::uint32_t*>(out + i));
      }
    }
#endif
    if (done != length) std::memcpy(out + done, in + done, length - done);
    in += length;
  }
}

void finish_streaming() { hwy::FlushStream(); }

const BlockKernels* block_table() {
  static constexpr BlockKernels table{copy_block, stream_rows, finish_streaming};
  return &table;
}

}  // namespace
}  // namespace dimwise::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace dimwise::kernels {

HWY_EXPORT(block_table);  // NOLINT(readability-identifier-naming)

const BlockKernels& block_kernels() { return *HWY_DYNAMIC_DISPATCH(block_table)(); }

}  // namespace dimwise::kernels
#endif
