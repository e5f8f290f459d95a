// A block has long contiguous rows on both sides, so that it uses whole cache lines. All blocks
// have one shape, so their offsets are listed once.
#include "kernels/blocks.hpp"

#include <algorithm>
#include <cstdlib>
#include <memory>

#include "kernels/prefetch.hpp"

namespace dimwise::kernels {
namespace {

using std::int64_t;
using Offsets = SmallVector<int64_t, 64>;
using Tiles = SmallVector<BlockShape::Tile, 16>;

constexpr int64_t most_block_bytes = int64_t{128} << 10;
constexpr int64_t longest_row_bytes = 1024;
// Below this, the processor's own prefetching is as good, and costs no instructions. It follows
// wide elements at even steps further.
constexpr int64_t least_fetched_bytes = int64_t{5} << 19;
constexpr int64_t least_fetched_even_bytes = int64_t{4} << 20;
constexpr int64_t least_streamed_bytes = int64_t{18} << 20;
static_assert(least_streamed_bytes >= least_fetched_even_bytes, "streaming needs the listed rows");
// Both ends of a streamed row go through the cache, so such rows are made longer.
constexpr int64_t streamed_row_factor = 4;

/// The offsets of all positions on one side.
Offsets offsets_of(const Loops& loops, int64_t Axis::* side) {
  Offsets offsets(count_of(loops));
  int64_t count = 1;
  for (std::size_t i = loops.size(); i-- > 0; count *= loops[i].size) {
    for (int64_t k = count; k < count * loops[i].size; ++k) {
      offsets[k] = offsets[k - count] + loops[i].*side;
    }
  }
  return offsets;
}

/// Widens a block until it has rows of this many elements on one side.
void lengthen(Loops& block, const Loops& loops, int64_t Axis::* side, int64_t length,
              int64_t lanes) {
  SmallVector<const Axis*, 10> order;
  for (const Axis& loop : loops) order.push_back(&loop);
  // What repeats the input is no part of its rows.
  std::ranges::sort(order, {}, [&](const Axis* loop) {
    return static_cast<std::uint64_t>(std::abs(loop->*side) - 1);
  });
  for (const Axis* loop : order) {
    if (length <= 1) return;
    const int64_t parts = std::max<int64_t>((loop->size + (length / 2)) / length, 1);
    int64_t size = blocks_in(loop->size, parts);
    if (loop == order[0]) size = std::min(blocks_in(size, lanes) * lanes, loop->size);
    int64_t& widest = block[loop - loops.begin()].size;
    widest = std::max(widest, size);
    length = (length + (loop->size / 2)) / loop->size;
    if (size != loop->size) return;
  }
}

Loops block_of(const Loops& loops, int64_t element, int64_t out_factor) {
  if (count_of(loops) * element <= most_block_bytes) return loops;
  const int64_t lanes = std::max<int64_t>(32 / element, 1);
  for (int64_t length = std::max<int64_t>(longest_row_bytes / element, 4);;
       length = length * 3 / 4) {
    Loops block = loops;
    for (Axis& axis : block) axis.size = 1;
    lengthen(block, loops, &Axis::in, std::max<int64_t>(length, 2), lanes);
    lengthen(block, loops, &Axis::out, std::max<int64_t>(length * out_factor, 2), lanes);
    if (count_of(block) * element <= most_block_bytes || length <= 2) return block;
  }
}

/// One side of a block, as contiguous rows.
struct Rows {
  Rows(const Loops& block, int64_t Axis::* side, int64_t element) : bytes(element) {
    Loops own;
    for (const Axis& axis : block) own.push_back({axis.*side == 0 ? 1 : axis.size, axis.*side, 0});
    own = merged(own, &Axis::in);
    if (!own.empty() && own.back().in == element) bytes *= take_last(own).size;
    starts = offsets_of(own, &Axis::in);
  }

  [[nodiscard]] Offsets lines() const {
    Offsets found;
    for (const int64_t start : starts) {
      for (int64_t at = 0; at < bytes - 1; at += line_bytes) found.push_back(start + at);
      found.push_back(start + bytes - 1);
    }
    return found;
  }

  int64_t bytes;
  Offsets starts;
};

/// Lists a block's offsets. The axes that continue a tile's rows go to the shorter side first.
class Listing {
 public:
  Listing(Loops block, int64_t element) : element_(element) {
    Loops x;
    Loops y;
    const auto grow = [&](Loops& side, int64_t Axis::* contiguous) {
      const int64_t bytes = count_of(side) * element;
      const Axis* const next = std::ranges::find(block, bytes, contiguous);
      if (next == block.end() || (!side.empty() && bytes >= 256)) return false;
      side.insert(side.begin(), *next);
      block.erase(next);
      return true;
    };
    grow(x, &Axis::out);
    grow(y, &Axis::in);
    while (count_of(x) <= count_of(y) ? grow(x, &Axis::out) || grow(y, &Axis::in)
                                      : grow(y, &Axis::in) || grow(x, &Axis::out)) {
    }
    is_even_ = x.size() == 1 && y.size() == 1;
    in_rows_ = offsets_of(x, &Axis::in);
    out_rows_ = offsets_of(y, &Axis::out);
    tiles_ = paired(offsets_of(block, &Axis::in), offsets_of(block, &Axis::out));
  }

  void fetch(const Offsets& in_lines, const Offsets& out_lines) {
    lines_ = paired(in_lines, out_lines);
  }
  [[nodiscard]] BlockShape shape() const {
    return {element_, in_rows_, out_rows_, is_even_, tiles_, lines_};
  }

 private:
  static Tiles paired(const Offsets& in, const Offsets& out) {
    Tiles pairs(std::max(in.size(), out.size()));
    for (std::size_t i = 0; i < pairs.size(); ++i) {
      pairs[i] = {in[std::min(i, in.size() - 1)], out[std::min(i, out.size() - 1)]};
    }
    return pairs;
  }

  int64_t element_;
  bool is_even_;
  Offsets in_rows_;
  Offsets out_rows_;
  Tiles tiles_;
  Tiles lines_;
};

/// The block with its output in a buffer, in the same order but without gaps.
Loops packed(Loops block, int64_t element) {
  for (std::size_t i = block.size(); i-- > 0; element *= block[i].size) block[i].out = element;
  return block;
}

int64_t last_read(const Loops& loops) {
  int64_t last = 0;
  for (const Axis& loop : loops) last += std::max<int64_t>((loop.size - 1) * loop.in, 0);
  return last;
}

/// The blocks of a copy. The last along an axis is moved back to end with it, and so writes some
/// elements again.
class Grid {
 public:
  Grid(const Loops& loops, const Loops& block, bool follows_input) {
    for (std::size_t i = 0; i < loops.size(); ++i) {
      if (block[i].size == loops[i].size) continue;
      const Axis step{blocks_in(loops[i].size, block[i].size), loops[i].in * block[i].size,
                      loops[i].out * block[i].size};
      const int64_t past = (step.size * block[i].size) - loops[i].size;
      std::size_t place = steps_.size();
      while (follows_input && place > 0 && std::abs(steps_[place - 1].in) < std::abs(step.in))
        --place;
      steps_.insert(steps_.begin() + place, step);
      back_.insert(back_.begin() + place, {1, past * loops[i].in, past * loops[i].out});
    }
  }

  [[nodiscard]] const Loops& steps() const { return steps_; }
  [[nodiscard]] BlockShape::Tile start(const Odometer& at) const {
    BlockShape::Tile start{at.in(), at.out()};
    for (std::size_t i = 0; i < steps_.size(); ++i) {
      if (at.index(i) + 1 == steps_[i].size)
        start = {start.in - back_[i].in, start.out - back_[i].out};
    }
    return start;
  }

 private:
  Loops steps_;
  Loops back_;
};

}  // namespace

void copy_in_blocks(std::byte* out, const std::byte* in, int64_t element, const Loops& loops) {
  const BlockKernels& kernels = block_kernels();
  const int64_t bytes = count_of(loops) * element;
  const bool streams = bytes >= least_streamed_bytes &&
                       std::ranges::none_of(loops, [](const Axis& loop) { return loop.out < 0; });
  const Loops block = block_of(loops, element, streams ? streamed_row_factor : 1);
  Listing listing(streams ? packed(block, element) : block, element);
  const bool is_even = listing.shape().is_evenly_spaced && element >= 4;
  const bool fetches = bytes >= (is_even ? least_fetched_even_bytes : least_fetched_bytes);
  const Rows written(fetches ? block : Loops(), &Axis::out, element);
  if (fetches) {
    listing.fetch(Rows(block, &Axis::in, element).lines(), streams ? Offsets{0} : written.lines());
  }
  const BlockShape shape = listing.shape();
  // Through the cache, it is best to finish the output's rows; past it, the input's.
  const Grid grid(loops, block, streams);
  const int64_t last_safe_start = last_read(loops) - last_read(block) - narrow_register_bytes;
  for_ranges(count_of(grid.steps()), bytes, [&](int64_t first, int64_t last) {
    // NOLINTNEXTLINE(*-c-arrays): left unset
    const std::unique_ptr<std::byte[]> buffer(streams ? new std::byte[count_of(block) * element]
                                                      : nullptr);
    Odometer at(grid.steps(), first);
    for (BlockShape::Tile next = grid.start(at); first < last; ++first) {
      const BlockShape::Tile here = next;
      at.advance();
      next = grid.start(at);
      kernels.copy(shape, {streams ? buffer.get() : out + here.out, in + here.in,
                           streams ? buffer.get() : out + next.out, in + next.in,
                           here.in <= last_safe_start});
      if (streams) kernels.stream(out + here.out, written.starts, buffer.get(), written.bytes);
    }
    if (streams) kernels.finish_streaming();
  });
}

}  // namespace dimwise::kernels
