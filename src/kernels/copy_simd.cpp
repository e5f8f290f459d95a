#include "kernels/copy_simd.hpp"

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "kernels/prefetch.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/copy_simd.cpp"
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

// Registers of a size known when compiling: 32 bytes where there are such, else 16.
#if HWY_TARGET == HWY_SCALAR
#define DIMWISE_HAS_VECTORS 0
#else
#define DIMWISE_HAS_VECTORS 1
constexpr int64_t vector_bytes = HWY_ARCH_X86 && HWY_MAX_BYTES >= 32 ? 32 : 16;
template <class T>
using Tag = hn::FixedTag<T, vector_bytes / sizeof(T)>;
#endif

template <class T>
HWY_INLINE const T* as(const byte* address) {
  return reinterpret_cast<const T*>(address);
}
template <class T>
HWY_INLINE T* as(byte* address) {
  return reinterpret_cast<T*>(address);
}

// Two overlapping moves of a fixed size cover any length up to twice that size.
template <int64_t Size>
HWY_INLINE void copy_short(Runs runs) {
  const int64_t last = runs.length - Size;
  for (int64_t i = 0; i < runs.lines.size; ++i) {
    byte* const out = runs.out + (i * runs.lines.out);
    const byte* const in = runs.in + (i * runs.lines.in);
    std::memcpy(out, in, Size);
    if (last != 0) std::memcpy(out + last, in + last, Size);
  }
}

HWY_INLINE void copy_32(byte* out, const byte* in) {
#if DIMWISE_HAS_VECTORS
  const Tag<std::uint8_t> d;
  for (int64_t i = 0; i < 32; i += vector_bytes) {
    hn::StoreU(hn::LoadU(d, as<std::uint8_t>(in + i)), d, as<std::uint8_t>(out + i));
  }
#else
  std::memcpy(out, in, 32);
#endif
}

HWY_INLINE void copy_row(byte* out, const byte* in, int64_t length) {
  constexpr int64_t worth_a_call = 2048;
  if (length < 32 || length >= worth_a_call) {
    std::memcpy(out, in, length);
    return;
  }
  for (int64_t done = 0; done < length - 32; done += 32) copy_32(out + done, in + done);
  copy_32(out + length - 32, in + length - 32);
}

void copy_bytes(const Runs& given) {
  const Runs runs = given;
  if (runs.length < 2) return copy_short<1>(runs);
  if (runs.length < 4) return copy_short<2>(runs);
  if (runs.length < 8) return copy_short<4>(runs);
  if (runs.length < 16) return copy_short<8>(runs);
  if (runs.length < 32) return copy_short<16>(runs);
  for (int64_t i = 0; i < runs.lines.size; ++i) {
    copy_row(runs.out + (i * runs.lines.out), runs.in + (i * runs.lines.in), runs.length);
  }
}

// Registers are wider than their groups, so both ends of a run are left to plain moves.
void pick(const Runs& given) {
  const Runs runs = given;
  const Picking picking = *runs.picking;
  const auto pick_plainly = [&](byte* out, const byte* in, int64_t first, int64_t last) HWY_ATTR {
    for (int64_t i = first; i < last; ++i) {
      for (int64_t k = 0; k < picking.group_bytes; ++k) {
        out[(i * picking.group_bytes) + k] =
            in[(i * picking.pitch) + picking.start + picking.places[k]];
      }
    }
  };
  for (int64_t line = 0; line < runs.lines.size; ++line) {
    byte* const out = runs.out + (line * runs.lines.out);
    const byte* const in = runs.in + (line * runs.lines.in);
    int64_t next = 0;
#if DIMWISE_HAS_VECTORS
    const hn::Full128<std::uint8_t> d;
    const auto places = hn::LoadU(d, picking.places.data());
    const int64_t margin =
        Picking::register_bytes / std::min(std::abs(picking.pitch), picking.group_bytes) + 1;
    if (picking.pitch < 0) pick_plainly(out, in, 0, next = std::min(margin, runs.length));
    const int64_t from = (next * picking.pitch) + picking.start;
    byte* const to = out + (next * picking.group_bytes);
    const int64_t in_step = picking.groups_at_once * picking.pitch;
    const int64_t out_step = picking.groups_at_once * picking.group_bytes;
    const int64_t steps =
        std::max<int64_t>(runs.length - margin - next, 0) / picking.groups_at_once;
#pragma GCC unroll 4
    for (int64_t i = 0; i < steps; ++i) {
      hn::StoreU(
          hn::TableLookupBytes(hn::LoadU(d, as<std::uint8_t>(in + (from + (i * in_step)))), places),
          d, as<std::uint8_t>(to + (i * out_step)));
    }
    next += steps * picking.groups_at_once;
#endif
    pick_plainly(out, in, next, runs.length);
  }
}

// Only whole cache lines are streamed: part of one would be written to memory twice.
HWY_INLINE void stream_bytes(byte* out, const byte* in, int64_t length) {
  int64_t done = 0;
#if DIMWISE_HAS_VECTORS
  const Tag<std::uint32_t> d;
  done = std::min<int64_t>(length, -reinterpret_cast<std::uintptr_t>(out) % line_bytes);
  if (done != 0) std::memcpy(out, in, done);
  for (; done + line_bytes <= length; done += line_bytes) {
    for (int64_t i = done; i < done + line_bytes; i += vector_bytes) {
      const auto bytes = hn::LoadU(Tag<std::uint8_t>(), as<std::uint8_t>(in + i));
      hn::Stream(hn::BitCast(d, bytes), d, as<std::uint32_t>(out + i));
    }
  }
#endif
  if (done != length) std::memcpy(out + done, in + done, length - done);
}

template <class T, class AnyTile>
HWY_INLINE void transpose_plainly(const AnyTile& tile) {
  for (int64_t y = 0; y < tile.y_count; ++y) {
    byte* const out = tile.out + tile.out_offsets[y];
    for (int64_t x = 0; x < tile.x_count; ++x) {
      std::memcpy(out + (x * sizeof(T)), tile.in + tile.in_offsets[x] + (y * sizeof(T)), sizeof(T));
    }
  }
}

#if DIMWISE_HAS_VECTORS
template <class T>
constexpr int square_side = 16 / sizeof(T);

// Each 16-byte half of the registers holds a square of its own, so no shuffle crosses the halves.
// Zipping row i with row i + side/2, log2(side) times, is a transposition.
template <class D>
HWY_INLINE void transpose_squares(D d, hn::Vec<D>* rows) {
  constexpr int side = square_side<hn::TFromD<D>>;
#pragma GCC unroll 4
  for (int round = 1; round < side; round *= 2) {
    hn::Vec<D> zipped[side];  // NOLINT(*-c-arrays): a template argument would lose its alignment
#pragma GCC unroll 8
    for (int i = 0; i < side / 2; ++i) {
      zipped[2 * i] = hn::InterleaveLower(d, rows[i], rows[i + (side / 2)]);
      zipped[(2 * i) + 1] = hn::InterleaveUpper(d, rows[i], rows[i + (side / 2)]);
    }
#pragma GCC unroll 16
    for (int i = 0; i < side; ++i) rows[i] = zipped[i];
  }
}

// Through bytes, since the elements need not be aligned.
template <class D>
HWY_INLINE hn::Vec<D> load(D d, const byte* in) {
  return hn::BitCast(d, hn::LoadU(hn::Repartition<std::uint8_t, D>(), as<std::uint8_t>(in)));
}
template <class D>
HWY_INLINE void store(hn::Vec<D> vector, D /*d*/, byte* out) {
  const hn::Repartition<std::uint8_t, D> bytes;
  hn::StoreU(hn::BitCast(bytes, vector), bytes, as<std::uint8_t>(out));
}

// Reads 16 bytes from each of as many rows as a register has lanes.
template <class T, class D, class OutOffsets, class InOffsets>
HWY_INLINE void transpose_block(D d, byte* out, OutOffsets out_offsets, const byte* in,
                                InOffsets in_offsets) {
  constexpr int side = square_side<T>;
  const hn::Full128<T> half;
  hn::Vec<D> rows[side];  // NOLINT(*-avoid-c-arrays)
#pragma GCC unroll 16
  for (int i = 0; i < side; ++i) {
    const auto low = load(half, in + in_offsets[i]);
    if constexpr (hn::MaxLanes(d) == side) {
      rows[i] = low;
    } else {
      rows[i] = hn::Combine(d, load(half, in + in_offsets[i + side]), low);
    }
  }
  transpose_squares(d, rows);
#pragma GCC unroll 16
  for (int i = 0; i < side; ++i) store(rows[i], d, out + out_offsets[i]);
}

// Whole 32-byte loads take fewer instructions a cache line than halves, so more lines are on their
// way at once. Only elements of 4 and 8 bytes leave enough registers for that.
template <class T>
constexpr bool has_wide_blocks = vector_bytes == 32 && sizeof(T) >= 4;

// A few rows of the output at a time, each written straight on.
template <class T, class AnyTile>
HWY_INLINE void transpose_wide_blocks(const AnyTile tile) {
  const Tag<T> d;
  constexpr int side = square_side<T>;
  constexpr int64_t lanes = 2 * side;
  for (int64_t y_next = 0; y_next < tile.y_count; y_next += lanes) {
    const int64_t y = std::min(y_next, tile.y_count - lanes);
    const byte* const in = tile.in + (y * sizeof(T));
    std::array<byte*, lanes> out;
#pragma GCC unroll 8
    for (int64_t i = 0; i < lanes; ++i) out[i] = tile.out + tile.out_offsets[y + i];
    for (int64_t x_next = 0; x_next < tile.x_count; x_next += lanes) {
      const int64_t x = std::min(x_next, tile.x_count - lanes);
      hn::Vec<Tag<T>> rows[lanes];  // NOLINT(*-avoid-c-arrays)
#pragma GCC unroll 8
      for (int64_t i = 0; i < lanes; ++i) rows[i] = load(d, in + tile.in_offsets[x + i]);
      transpose_squares(d, rows);
      transpose_squares(d, rows + side);
#pragma GCC unroll 4
      for (int i = 0; i < side; ++i) {
        store(hn::ConcatLowerLower(d, rows[i + side], rows[i]), d, out[i] + (x * sizeof(T)));
        store(hn::ConcatUpperUpper(d, rows[i + side], rows[i]), d, out[i + side] + (x * sizeof(T)));
      }
    }
  }
}

// A block that would pass the edge is moved back, and copies some elements again.
template <class T, class D, class AnyTile>
HWY_INLINE void transpose_blocks(D d, const AnyTile tile, int64_t ahead) {
  constexpr int64_t y_side = square_side<T>;
  constexpr int64_t x_side = hn::MaxLanes(d);
  for (int64_t x_next = 0; x_next < tile.x_count; x_next += x_side) {
    const int64_t x = std::min(x_next, tile.x_count - x_side);
    std::array<int64_t, x_side> in_offsets;  // a copy that no store can alias
#pragma GCC unroll 32
    for (int64_t i = 0; i < x_side; ++i) in_offsets[i] = tile.in_offsets[x + i];
    if (ahead != 0) {
#pragma GCC unroll 32
      for (const int64_t offset : in_offsets) prefetch(tile.in, offset + ahead);
    }
    for (int64_t y_next = 0; y_next < tile.y_count; y_next += y_side) {
      const int64_t y = std::min(y_next, tile.y_count - y_side);
      transpose_block<T>(d, tile.out + (x * sizeof(T)), tile.out_offsets + y,
                         tile.in + (y * sizeof(T)), in_offsets.data());
    }
  }
}
#endif

template <class T, class AnyTile>
HWY_INLINE void transpose_directly(const AnyTile& tile, [[maybe_unused]] int64_t ahead) {
#if DIMWISE_HAS_VECTORS
  constexpr int64_t side = square_side<T>;
  if (tile.y_count >= side) {
    if (tile.x_count * int64_t{sizeof(T)} >= vector_bytes)
      return transpose_blocks<T>(Tag<T>(), tile, ahead);
    if (tile.x_count >= side) return transpose_blocks<T>(hn::Full128<T>(), tile, ahead);
  }
#endif
  transpose_plainly<T>(tile);
}

template <class T, class AnyTile>
HWY_INLINE bool transpose_if_wide([[maybe_unused]] const AnyTile& tile) {
#if DIMWISE_HAS_VECTORS
  if constexpr (has_wide_blocks<T>) {
    if (std::min(tile.x_count, tile.y_count) * int64_t{sizeof(T)} >= vector_bytes) {
      transpose_wide_blocks<T>(tile);
      return true;
    }
  }
#endif
  return false;
}

template <class T>
void transpose_small(const TileOf<Spaced>& tile) {
  transpose_directly<T>(tile, 0);
}

// One strip at a time, each a cache line of the input wide.
template <class T>
void transpose(const Tile& given, Writing writing, int64_t ahead) {
  constexpr int64_t strip = line_bytes / sizeof(T);
  constexpr int64_t pitch = widest_tile_bytes + line_bytes;
  alignas(line_bytes) std::array<byte, strip * pitch> buffer;
  const Tile tile = given;
  if (writing == Writing::direct && transpose_if_wide<T>(tile)) return;
  const int64_t row_bytes = tile.x_count * sizeof(T);
  for (int64_t next = 0; next < tile.y_count; next += strip) {
    // A last strip too thin for a block is moved back, like the blocks themselves.
    const int64_t first = std::max<int64_t>(std::min<int64_t>(next, tile.y_count - (strip / 4)), 0);
    const int64_t rows = std::min(strip, tile.y_count - first);
    const byte* const in = tile.in + (first * sizeof(T));
    const int64_t* const out_offsets = tile.out_offsets + first;
    if (writing == Writing::direct) {
      transpose_directly<T>(Tile{tile.out, in, tile.in_offsets, out_offsets, tile.x_count, rows},
                            ahead);
      continue;
    }
    transpose_directly<T>(
        TileOf<const int64_t*, Spaced>{
            buffer.data(), in, tile.in_offsets, {pitch}, tile.x_count, rows},
        ahead);
    for (int64_t y = 0; y < rows; ++y) {
      if (writing == Writing::streamed) {
        stream_bytes(tile.out + out_offsets[y], &buffer[y * pitch], row_bytes);
      } else {
        copy_row(tile.out + out_offsets[y], &buffer[y * pitch], row_bytes);
      }
    }
  }
}

#if DIMWISE_HAS_VECTORS
template <class T, int Channels>
HWY_INLINE void interleave_vector(byte* out, const byte* in, int64_t plane_stride) {
  const Tag<T> d;
  const auto plane = [&](int i) HWY_ATTR { return hn::LoadU(d, as<T>(in + (i * plane_stride))); };
  if constexpr (Channels == 2) {
    hn::StoreInterleaved2(plane(0), plane(1), d, as<T>(out));
  } else if constexpr (Channels == 3) {
    hn::StoreInterleaved3(plane(0), plane(1), plane(2), d, as<T>(out));
  } else {
    hn::StoreInterleaved4(plane(0), plane(1), plane(2), plane(3), d, as<T>(out));
  }
}

template <class T, int Channels>
HWY_INLINE void deinterleave_vector(byte* out, const byte* in, int64_t plane_stride,
                                    int64_t wanted) {
  const Tag<T> d;
  hn::Vec<Tag<T>> planes[4];  // NOLINT(*-avoid-c-arrays)
  if constexpr (Channels == 2) {
    hn::LoadInterleaved2(d, as<T>(in), planes[0], planes[1]);
  } else if constexpr (Channels == 3) {
    hn::LoadInterleaved3(d, as<T>(in), planes[0], planes[1], planes[2]);
  } else {
    hn::LoadInterleaved4(d, as<T>(in), planes[0], planes[1], planes[2], planes[3]);
  }
#pragma GCC unroll 4
  for (int i = 0; i < Channels; ++i) {
    if (i < wanted) hn::StoreU(planes[i], d, as<T>(out + (i * plane_stride)));
  }
}
#endif

template <class T, int Channels, bool Interleaves>
void shuffle_channels(const Runs& given) {
  constexpr int64_t size = sizeof(T);
  constexpr int64_t in_step = Interleaves ? size : size * Channels;
  constexpr int64_t out_step = Interleaves ? size * Channels : size;
  const Runs runs = given;
  const int64_t wanted = runs.planes == 0 ? Channels : runs.planes;
  for (int64_t line = 0; line < runs.lines.size; ++line) {
    byte* const out = runs.out + (line * runs.lines.out);
    const byte* const in = runs.in + (line * runs.lines.in);
    int64_t done = 0;
#if DIMWISE_HAS_VECTORS
    constexpr int64_t lanes = vector_bytes / size;
    // What follows the last wanted channel of the last group may not be the array's.
    const int64_t whole = wanted == Channels ? runs.length : runs.length - 1;
    if (whole >= lanes) {
      for (int64_t next = 0; next < whole; next += lanes) {
        const int64_t i = std::min(next, whole - lanes);
        if constexpr (Interleaves) {
          interleave_vector<T, Channels>(out + (i * out_step), in + (i * in_step),
                                         runs.plane_stride);
        } else {
          deinterleave_vector<T, Channels>(out + (i * out_step), in + (i * in_step),
                                           runs.plane_stride, wanted);
        }
      }
      done = whole;
    }
#endif
    for (int64_t i = done; i < runs.length; ++i) {
      for (int64_t channel = 0; channel < wanted; ++channel) {
        std::memcpy(out + (i * out_step) + (channel * (Interleaves ? size : runs.plane_stride)),
                    in + (i * in_step) + (channel * (Interleaves ? runs.plane_stride : size)),
                    size);
      }
    }
  }
}

template <class T>
constexpr CopyKernels::OfSize of_size{
    transpose<T>,
    transpose_small<T>,
    {shuffle_channels<T, 2, true>, shuffle_channels<T, 3, true>, shuffle_channels<T, 4, true>},
    {shuffle_channels<T, 2, false>, shuffle_channels<T, 3, false>, shuffle_channels<T, 4, false>}};

void finish_streaming() { hwy::FlushStream(); }

const CopyKernels* copy_table() {
  static constexpr CopyKernels table{copy_bytes,
                                     pick,
                                     {of_size<std::uint8_t>, of_size<std::uint16_t>,
                                      of_size<std::uint32_t>, of_size<std::uint64_t>},
                                     finish_streaming};
  return &table;
}

#undef DIMWISE_HAS_VECTORS

}  // namespace
}  // namespace dimwise::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace dimwise::kernels {

HWY_EXPORT(copy_table);  // NOLINT(readability-identifier-naming)

const CopyKernels& copy_kernels() { return *HWY_DYNAMIC_DISPATCH(copy_table)(); }

}  // namespace dimwise::kernels
#endif
