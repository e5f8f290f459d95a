// Chooses how to copy: whole runs, channels shuffled in registers, or tiles transposed.
#include <algorithm>
#include <array>
#include <bit>
#include <cstdlib>

#include "kernels/copy_simd.hpp"
#include "kernels/loops.hpp"

namespace dimwise::kernels {
namespace {

using std::int64_t;

// Runs are cut into pieces of this size, so that threads can share a single long one.
constexpr int64_t longest_run_bytes = int64_t{256} << 10;
constexpr int64_t most_small_bytes = int64_t{16} << 10;
constexpr int64_t beyond_private_cache = int64_t{2} << 20;
constexpr int64_t least_streamed_bytes = int64_t{14} << 20;
constexpr int64_t lines_at_once = 16;

/// A copy whose strides count bytes.
struct Copy {
  std::byte* out;
  const std::byte* in;
  int64_t element;
  Loops loops;
  int64_t bytes;
  const CopyKernels& kernels;

  /// Removes and gives the loop with this stride; one of size 1 if there is none.
  Axis take(int64_t Axis::* side, int64_t stride) {
    const Axis* const found = std::ranges::find(loops, stride, side);
    if (found == loops.end()) return {};
    const Axis axis = *found;
    loops.erase(found);
    return axis;
  }
  void reverse(Axis& loop) {
    in += (loop.size - 1) * loop.in;
    out += (loop.size - 1) * loop.out;
    loop = {loop.size, -loop.in, -loop.out};
  }
  [[nodiscard]] bool has(int64_t Axis::* side, int64_t stride) const {
    return std::ranges::find(loops, stride, side) != loops.end();
  }
};

// Runs go in the output's order, a few at a time, and then on along the input, so that neither side
// is touched at more places than the prefetcher follows.
void copy_runs(Copy& copy, Axis run, CopyKernels::RunKernel kernel, int64_t unit,
               const Runs& kind = {}) {
  const int64_t step = std::max(std::abs(run.in), run.out);
  const int64_t run_bytes = run.size * step;
  Axis lines = take_last(copy.loops);
  Axis onward = copy.take(&Axis::in, run.size * run.in);
  // The prefetcher follows one stream in each page. So rather read straight on and write to a few
  // pages in turn, than hop back and forth within the pages that are read.
  constexpr int64_t page = 4096;
  if (onward.size <= lines_at_once && onward.out >= page && std::abs(lines.in) < 2 * page) {
    std::swap(lines, onward);
  }
  const int64_t most_lines = onward.size > 1 ? std::max(lines_at_once, 256 / run_bytes)
                                             : std::max<int64_t>(longest_run_bytes / run_bytes, 1);
  const Blocked line_blocks(lines, most_lines, copy.loops);
  copy.loops.push_back(onward);
  const Blocked pieces(run, std::max<int64_t>(longest_run_bytes / step, 1), copy.loops);
  for_each_position(copy.loops, copy.bytes, [&](const Odometer& at) {
    kernel({copy.out + at.out(),
            copy.in + at.in(),
            pieces.length(at) * unit,
            {line_blocks.length(at), lines.in, lines.out},
            kind.plane_stride,
            kind.planes,
            kind.picking});
  });
}

/// Axes that are contiguous on one side, so they act as one there; on the other they have offsets.
class TileSide {
 public:
  TileSide(int64_t Axis::* contiguous, int64_t Axis::* scattered, int64_t element)
      : contiguous_(contiguous), scattered_(scattered), element_(element) {}

  [[nodiscard]] int64_t size() const { return size_; }

  bool grow(Copy& copy) {
    const Axis axis = copy.take(contiguous_, size_ * element_);
    if (axis.size == 1) return false;
    axes_.insert(axes_.begin(), {axis.size, axis.*scattered_, 0});
    size_ *= axis.size;
    return true;
  }

  [[nodiscard]] Axis as_axis() const {
    Axis whole{size_, 0, 0};
    whole.*contiguous_ = element_;
    return whole;
  }

  [[nodiscard]] int64_t offset_of(int64_t i) const {
    return axes_.size() == 1 ? i * axes_[0].in : Odometer(axes_, i).in();
  }

  void list_offsets(int64_t first, int64_t count, int64_t* offsets) const {
    if (axes_.size() == 1) {
      const int64_t stride = axes_[0].in;
      for (int64_t i = 0, offset = first * stride; i < count; ++i, offset += stride)
        offsets[i] = offset;
      return;
    }
    Odometer at(axes_, first);
    for (int64_t i = 0; i < count; ++i, at.advance()) offsets[i] = at.in();
  }

 private:
  int64_t Axis::* contiguous_;
  int64_t Axis::* scattered_;
  int64_t element_;
  int64_t size_ = 1;
  Loops axes_;
};

/// The offsets of one block of a side, listed again only when the block changes.
class BlockOffsets {
 public:
  const int64_t* of(const TileSide& side, int64_t first, int64_t count) {
    if (first != first_) side.list_offsets(first, count, offsets_.data());
    first_ = first;
    return offsets_.data();
  }

 private:
  int64_t first_ = -1;
  std::array<int64_t, widest_tile_bytes> offsets_;
};

struct Tiling {
  Writing writing;
  int64_t x_bytes;
  int64_t y_bytes;
};

// `x` and `y` hold only their innermost axes so far.
Tiling choose_tiling(const Copy& copy, const TileSide& x, const TileSide& y) {
  constexpr int64_t widest = widest_tile_bytes;
  if (copy.bytes >= least_streamed_bytes) return {Writing::streamed, widest, widest};
  // Short axes scatter a tile's rows, and only long rows get the prefetcher going.
  if (std::min(x.size(), y.size()) * copy.element < 128) return {Writing::direct, widest, widest};
  // Rows this far apart fall into one or two sets of a cache, and evict each other half used.
  constexpr int64_t competing = 2048;
  const bool inputs_compete = x.offset_of(1) % competing == 0;
  const bool outputs_compete = y.offset_of(1) % competing == 0;
  if (!inputs_compete && !outputs_compete) return {Writing::direct, widest / 8, widest};
  // Blocks of large elements have few enough rows for one set, if only one side competes.
  if (copy.element >= 4 && !outputs_compete) return {Writing::direct, widest / 16, widest};
  if (copy.element >= 4 && !inputs_compete) return {Writing::direct, widest / 2, widest / 2};
  return {copy.bytes >= beyond_private_cache ? Writing::streamed : Writing::buffered, widest,
          widest};
}

void transpose(Copy& copy, const CopyKernels::OfSize& kernels) {
  TileSide x(&Axis::out, &Axis::in, copy.element);
  TileSide y(&Axis::in, &Axis::out, copy.element);
  x.grow(copy);
  y.grow(copy);
  const Tiling tiling = choose_tiling(copy, x, y);
  const Writing writing = tiling.writing;
  const int64_t x_block = tiling.x_bytes / copy.element;
  const int64_t y_block = tiling.y_bytes / copy.element;
  for (bool grew = true; grew;) {
    grew = x.size() < x_block && x.grow(copy);
    grew = (y.size() < y_block && y.grow(copy)) || grew;
  }
  // Through the cache, it is best to finish the output's rows; past it, the input's.
  const bool is_x_inner = writing == Writing::direct;
  const Blocked outer((is_x_inner ? y : x).as_axis(), is_x_inner ? y_block : x_block, copy.loops);
  const Blocked inner((is_x_inner ? x : y).as_axis(), is_x_inner ? x_block : y_block, copy.loops);
  const Blocked& x_blocks = is_x_inner ? inner : outer;
  const Blocked& y_blocks = is_x_inner ? outer : inner;
  for_ranges(count_of(copy.loops), copy.bytes, [&](int64_t first, int64_t last) {
    BlockOffsets in_offsets;
    BlockOffsets out_offsets;
    for (Odometer at(copy.loops, first); first < last; ++first) {
      const int64_t x_count = x_blocks.length(at);
      const int64_t y_count = y_blocks.length(at);
      const Tile tile{copy.out + at.out(),
                      copy.in + at.in(),
                      in_offsets.of(x, x_blocks.start(at), x_count),
                      out_offsets.of(y, y_blocks.start(at), y_count),
                      x_count,
                      y_count};
      const int64_t here = at.in() + tile.in_offsets[0];
      at.advance();
      kernels.transpose(tile, writing, at.in() + x.offset_of(x_blocks.start(at)) - here);
    }
    if (writing == Writing::streamed) copy.kernels.finish_streaming();
  });
}

bool is_few_channels(const Axis& axis) { return axis.size >= 2 && axis.size <= 4; }

// Each side is contiguous along an axis of its own. Two to four channels on either are a special
// case.
void shuffle(Copy& copy, const CopyKernels::OfSize& kernels) {
  const Axis x = *std::ranges::find(copy.loops, copy.element, &Axis::out);
  const Axis y = *std::ranges::find(copy.loops, copy.element, &Axis::in);
  const bool interleaves = is_few_channels(x) && y.out == x.size * copy.element;
  const bool deinterleaves = is_few_channels(y) && x.in % copy.element == 0 &&
                             x.in >= y.size * copy.element && x.in <= 4 * copy.element;
  if (interleaves == deinterleaves) return transpose(copy, kernels);
  copy.take(&Axis::out, copy.element);
  copy.take(&Axis::in, copy.element);
  if (interleaves)
    return copy_runs(copy, y, kernels.interleave[x.size - 2], 1, {.plane_stride = x.in});
  copy_runs(copy, x, kernels.deinterleave[(x.in / copy.element) - 2], 1,
            {.plane_stride = y.out, .planes = y.size});
}

// An input that is contiguous only backwards, as BGR is for RGB, is read forwards. The output's
// innermost axis keeps its direction.
void read_forwards(Copy& copy) {
  if (copy.has(&Axis::in, copy.element) || !copy.has(&Axis::out, copy.element)) return;
  for (Axis& loop : copy.loops) {
    if (loop.in == -copy.element && loop.out != copy.element) return copy.reverse(loop);
  }
}

// Pixels of a few bytes that stay side by side: their channels reordered, dropped or repeated, or
// they themselves thinned out or mirrored.
bool pick_groups(Copy& copy) {
  constexpr int64_t width = Picking::register_bytes;
  constexpr int64_t worth_it = 64;
  if (copy.loops.empty() || copy.loops.back().out != copy.element) return false;
  const bool has_channels = copy.loops.size() > 1 && copy.loops.back().size * copy.element <= width;
  const Axis channels = has_channels ? copy.loops.back() : Axis{};
  const Axis pixels = copy.loops[copy.loops.size() - (has_channels ? 2 : 1)];
  const int64_t group = channels.size * copy.element;
  const int64_t last_channel = (channels.size - 1) * channels.in;
  const int64_t span = std::abs(last_channel) + copy.element;
  if (pixels.out != group || pixels.in == 0 || pixels.size < worth_it || span > width) return false;
  const int64_t count = std::min(width / group, ((width - span) / std::abs(pixels.in)) + 1);
  if (count * channels.size < 2) return false;

  const int64_t start =
      std::min<int64_t>(last_channel, 0) + std::min<int64_t>((count - 1) * pixels.in, 0);
  Picking picking{group, pixels.in, count, start, {}};
  for (int64_t i = 0; i < count * group; ++i) {
    const int64_t offset =
        (i / group * pixels.in) + (i % group / copy.element * channels.in) + (i % copy.element);
    picking.places[i] = static_cast<std::uint8_t>(offset - start);
  }
  copy.loops.resize(copy.loops.size() - (has_channels ? 2 : 1));
  copy_runs(copy, pixels, copy.kernels.pick, 1, {.picking = &picking});
  return true;
}

// A run that both sides share is one larger element.
void absorb_run(Copy& copy) {
  if (copy.loops.empty()) return;
  const Axis last = copy.loops.back();
  if (last.in == copy.element && last.out == copy.element)
    copy.element *= take_last(copy.loops).size;
}

// A small matrix is transposed in less time than planning would take.
bool transpose_small(void* out, const void* in, std::size_t element_bytes, Axis x, Axis y) {
  if (x.out != 1) std::swap(x, y);
  if (x.out != 1 || y.in != 1 || x.size <= 4 || y.size <= 4) return false;
  if (element_bytes > 8 || !std::has_single_bit(element_bytes)) return false;
  const auto element = static_cast<int64_t>(element_bytes);
  copy_kernels().of_size[std::countr_zero(element_bytes)].transpose_small(
      {static_cast<std::byte*>(out),
       static_cast<const std::byte*>(in),
       {x.in * element},
       {y.out * element},
       x.size,
       y.size});
  return true;
}

}  // namespace

void copy(void* out, const void* in, std::size_t element_bytes, std::span<const Axis> axes) {
  const auto element = static_cast<int64_t>(element_bytes);
  const int64_t bytes = count_of(axes) * element;
  if (bytes == 0) return;
  if (bytes <= most_small_bytes && axes.size() == 2 &&
      transpose_small(out, in, element_bytes, axes[0], axes[1]))
    return;
  Copy job{static_cast<std::byte*>(out),
           static_cast<const std::byte*>(in),
           element,
           merged(axes, &Axis::out),
           bytes,
           copy_kernels()};
  for (Axis& loop : job.loops) {
    loop = {loop.size, loop.in * element, loop.out * element};
    if (loop.out < 0) job.reverse(loop);
  }
  absorb_run(job);
  const auto size = static_cast<std::uint64_t>(job.element);
  if (size <= 8 && std::has_single_bit(size)) {
    read_forwards(job);
    if (job.has(&Axis::out, job.element) && job.has(&Axis::in, job.element)) {
      return shuffle(job, job.kernels.of_size[std::countr_zero(size)]);
    }
  }
  if (pick_groups(job)) return;
  copy_runs(job, {job.element, 1, 1}, job.kernels.copy_bytes, 1);
}

}  // namespace dimwise::kernels
