// Chooses how to copy: whole runs, channels shuffled in registers, or blocks transposed.
#include <algorithm>
#include <array>
#include <bit>
#include <cstdlib>

#include "kernels/blocks.hpp"
#include "kernels/copy_simd.hpp"
#include "kernels/loops.hpp"

namespace dimwise::kernels {
namespace {

using std::int64_t;

// Runs are cut into pieces of this size, so that threads can share a single long one.
constexpr int64_t longest_run_bytes = int64_t{256} << 10;
// Shorter runs and planes leave parts of cache lines unused, unless they are copied in blocks.
constexpr int64_t least_run_bytes = 256;
constexpr int64_t least_plane_bytes = 32;
constexpr int64_t widest_small_side = 64;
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

bool is_few_channels(const Axis& axis) { return axis.size >= 2 && axis.size <= 4; }

// Two to four channels that become long planes, or come from them.
bool shuffle_channels(Copy& copy, const CopyKernels::OfSize& kernels) {
  const Axis x = *std::ranges::find(copy.loops, copy.element, &Axis::out);
  const Axis y = *std::ranges::find(copy.loops, copy.element, &Axis::in);
  const bool interleaves = is_few_channels(x) && y.out == x.size * copy.element;
  const bool deinterleaves = is_few_channels(y) && x.in % copy.element == 0 &&
                             x.in >= y.size * copy.element && x.in <= 4 * copy.element;
  if (interleaves == deinterleaves || (interleaves ? y : x).size * copy.element < least_plane_bytes)
    return false;
  copy.take(&Axis::out, copy.element);
  copy.take(&Axis::in, copy.element);
  if (interleaves) {
    copy_runs(copy, y, kernels.interleave[x.size - 2], 1, {.plane_stride = x.in});
  } else {
    copy_runs(copy, x, kernels.deinterleave[(x.in / copy.element) - 2], 1,
              {.plane_stride = y.out, .planes = y.size});
  }
  return true;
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
  if (x.size > widest_small_side || y.size > widest_small_side) return false;
  const auto element = static_cast<int64_t>(element_bytes);
  std::array<int64_t, widest_small_side> in_rows;
  std::array<int64_t, widest_small_side> out_rows;
  for (int64_t i = 0; i < x.size; ++i) in_rows[i] = i * x.in * element;
  for (int64_t i = 0; i < y.size; ++i) out_rows[i] = i * y.out * element;
  const BlockShape::Tile whole{};
  block_kernels().copy(
      {element,
       std::span(in_rows).first(x.size),
       std::span(out_rows).first(y.size),
       true,
       {&whole, 1},
       {}},
      {static_cast<std::byte*>(out), static_cast<const std::byte*>(in), nullptr, nullptr, false});
  return true;
}

}  // namespace

void copy(void* out, const void* in, std::size_t element_bytes, std::span<const Axis> axes) {
  const auto element = static_cast<int64_t>(element_bytes);
  const int64_t bytes = count_of(axes) * element;
  if (bytes == 0) return;
  if (axes.size() == 2 && transpose_small(out, in, element_bytes, axes[0], axes[1])) return;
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
  const bool is_lane = size <= 8 && std::has_single_bit(size);
  if (is_lane) read_forwards(job);
  if (job.element < least_run_bytes && job.has(&Axis::out, job.element) &&
      job.has(&Axis::in, job.element)) {
    if (is_lane && shuffle_channels(job, job.kernels.of_size[std::countr_zero(size)])) return;
    return copy_in_blocks(job.out, job.in, job.element, job.loops);
  }
  if (pick_groups(job)) return;
  copy_runs(job, {job.element, 1, 1}, job.kernels.copy_bytes, 1);
}

}  // namespace dimwise::kernels
