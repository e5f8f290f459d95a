#include "kernels/copy_simd.hpp"

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "dimwise/core/compiler.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/copy_simd.cpp"
#include <hwy/foreach_target.h>
// Highway must follow foreach_target.h.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace dimwise::kernels::HWY_NAMESPACE {  // NOLINT(readability-identifier-naming)
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using std::byte;
using std::int64_t;

// Registers of at most 32 bytes. With SVE, their size is known only at run time.
#if HWY_TARGET == HWY_SCALAR
#define DIMWISE_HAS_VECTORS 0
#else
#define DIMWISE_HAS_VECTORS 1
template <class T>
using Tag = hn::CappedTag<T, 32 / sizeof(T)>;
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
  for (std::size_t i = 0; i < 32; i += hn::Lanes(d)) {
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
    DIMWISE_UNROLL(4)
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
  // SVE's vectors cannot be the elements of an array.
  auto first = hn::Zero(d);
  auto second = first;
  auto third = first;
  auto fourth = first;
  if constexpr (Channels == 2) {
    hn::LoadInterleaved2(d, as<T>(in), first, second);
  } else if constexpr (Channels == 3) {
    hn::LoadInterleaved3(d, as<T>(in), first, second, third);
  } else {
    hn::LoadInterleaved4(d, as<T>(in), first, second, third, fourth);
  }
  hn::StoreU(first, d, as<T>(out));
  if (wanted > 1) hn::StoreU(second, d, as<T>(out + plane_stride));
  if (Channels > 2 && wanted > 2) hn::StoreU(third, d, as<T>(out + (2 * plane_stride)));
  if (Channels > 3 && wanted > 3) hn::StoreU(fourth, d, as<T>(out + (3 * plane_stride)));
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
    const auto lanes = static_cast<int64_t>(hn::Lanes(Tag<T>()));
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
    {shuffle_channels<T, 2, true>, shuffle_channels<T, 3, true>, shuffle_channels<T, 4, true>},
    {shuffle_channels<T, 2, false>, shuffle_channels<T, 3, false>, shuffle_channels<T, 4, false>}};

const CopyKernels* copy_table() {
  static constexpr CopyKernels table{copy_bytes,
                                     pick,
                                     {of_size<std::uint8_t>, of_size<std::uint16_t>,
                                      of_size<std::uint32_t>, of_size<std::uint64_t>}};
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
