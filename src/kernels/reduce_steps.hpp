// The inner loops of a reduction, behind pointers so that one driver serves every type.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "kernels/kernels.hpp"

namespace dimwise::kernels {

/// A strip of neighbouring results, each made from the elements at the same few offsets.
struct Strip {
  std::int64_t width;
  /// From one result's elements to the next result's.
  std::int64_t stride;
  /// At each offset, this many neighbours belong to one result.
  std::int64_t group;
};

/// Results are built up as "totals", which may be wider than either type, and are at most 8 bytes.
/// Strides and offsets count elements.
struct ReduceSteps {
  /// Sets totals to what no elements give.
  void (*start)(void* totals, std::int64_t count);
  /// Adds a run of elements to one total.
  void (*add_run)(void* total, const void* in, std::int64_t length, std::int64_t stride);
  /// Adds the elements at these offsets to a strip of totals.
  void (*add_rows)(void* totals, const void* in, std::span<const std::int64_t> offsets,
                   Strip strip);
  /// Adds `count` rows, `stride` apart, to a strip of at most `widest_strip` totals. Neighbours in
  /// a row are contiguous, and `count` is a multiple of `rows_at_once`. May be null.
  void (*add_many_rows)(void* totals, const void* in, std::int64_t width, std::int64_t count,
                        std::int64_t stride);
  /// Writes the results of totals of `count` elements each.
  void (*finish)(void* out, std::int64_t stride, const void* totals, std::int64_t width,
                 std::int64_t count);
  /// Adds one strip of totals to another.
  void (*merge)(void* totals, const void* others, std::int64_t width);
  /// All of the above at once, for contiguous results of a few rows. May be null.
  void (*reduce_rows)(void* out, const void* in, std::span<const std::int64_t> offsets, Strip strip,
                      Axis lines);
  std::size_t total_bytes;
};

/// `add_rows` and `reduce_rows` take at most this many offsets, and groups of at most this size.
inline constexpr std::int64_t most_rows = 16;
inline constexpr std::int64_t largest_group = 4;
/// More rows at once are more streams than the prefetcher follows.
inline constexpr std::int64_t rows_at_once = 4;
inline constexpr std::int64_t widest_strip = 1024;
inline constexpr std::int64_t longest_run = std::int64_t{1} << 16;

/// Plain loops, for any type that has a `reduced_type`.
ReduceSteps plain_steps(Reduction reduction, DType type);
/// For contiguous elements, replaces the steps that have vector forms for this type.
void use_vectors(ReduceSteps& steps, Reduction reduction, DType type);

}  // namespace dimwise::kernels
