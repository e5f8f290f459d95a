// Walks the input of a reduction once, along whichever axis is closest to contiguous.
#include <algorithm>
#include <array>
#include <cstdlib>
#include <memory>

#include "kernels/loops.hpp"
#include "kernels/reduce_steps.hpp"

namespace dimwise::kernels {
namespace {

using std::byte;
using std::int64_t;

// Fewer channels than this leave vectors mostly empty, if they are reduced a pixel at a time.
constexpr int64_t few_channels = 16;
// With fewer strips than this, threads share the elements of each instead.
constexpr int64_t enough_strips = 8;
// Fixed, so that a result does not depend on the number of threads.
constexpr int64_t parts_of_a_strip = 16;

struct alignas(64) Totals {
  std::array<byte, widest_strip * sizeof(double)> bytes;
};

class Reducer {
 public:
  Reducer(Reduction reduction, DType type, void* out, const void* in, Loops kept, Loops reduced)
      : out_(static_cast<byte*>(out)),
        in_(static_cast<const byte*>(in)),
        in_size_(dtype_bits(type) / 8),
        out_size_(dtype_bits(reduced_type(reduction, type)) / 8),
        count_(count_of(reduced)),
        bytes_(count_of(kept) * count_ * in_size_),
        steps_(plain_steps(reduction, type)),
        kept_(std::move(kept)),
        reduced_(std::move(reduced)) {
    across_ = take_last(kept_);
    const Axis last = reduced_.empty() ? Axis{} : reduced_.back();
    const bool is_group = last.in == 1 && last.size <= largest_group && across_.in == last.size;
    by_runs_ = !is_group &&
               (across_.size == 1 || (last.in != 0 && std::abs(last.in) < std::abs(across_.in)));
    if (is_group) group_ = take_last(reduced_).size;
    by_pixels_ = !by_runs_ && across_.in == 1 && across_.size < few_channels &&
                 last.in == across_.size && last.size >= widest_strip;
    if (by_runs_ || by_pixels_) run_ = take_last(reduced_);
    if (by_runs_ ? run_.in == 1 : across_.in == group_) use_vectors(steps_, reduction, type);
  }

  void run() {
    const bool is_direct = steps_.reduce_rows != nullptr && !by_runs_ && !by_pixels_ &&
                           across_.out == 1 && count_ != 0 && count_of(reduced_) <= most_rows;
    if (is_direct) return run_directly();
    const Blocked pieces(run_, longest_run, reduced_);
    // A strip of runs is read one run after another, so its width only spreads the overhead.
    const Blocked strips(across_, by_runs_ ? 16 : widest_strip, kept_);
    const bool is_shared = count_of(kept_) < enough_strips && bytes_ >= 2 * bytes_worth_a_thread;
    for_each_position(kept_, is_shared ? 0 : bytes_, [&](const Odometer& at) {
      const int64_t width = strips.length(at);
      const byte* const in = in_ + (at.in() * in_size_);
      Totals totals;
      steps_.start(&totals, width);
      if (is_shared) {
        add_in_parts(totals, in, width, pieces);
      } else if (count_ != 0) {
        add(totals, in, width, pieces, 0, count_of(reduced_));
      }
      steps_.finish(out_ + (at.out() * out_size_), across_.out, &totals, width, count_);
    });
  }

 private:
  void run_directly() {
    std::array<int64_t, most_rows> offsets{};
    const int64_t rows = count_of(reduced_);
    Odometer row(reduced_, 0);
    for (int64_t i = 0; i < rows; ++i, row.advance()) offsets[i] = row.in();
    const Axis lines = take_last(kept_);
    const Blocked line_blocks(lines, blocks_in(longest_run, across_.size), kept_);
    const Blocked strips(across_, longest_run, kept_);
    for_each_position(kept_, bytes_, [&](const Odometer& at) {
      steps_.reduce_rows(out_ + (at.out() * out_size_), in_ + (at.in() * in_size_),
                         std::span(offsets).first(rows), {strips.length(at), across_.in, group_},
                         {line_blocks.length(at), lines.in, lines.out});
    });
  }

  // Adds the positions `first` to `last` of the reduced loops.
  void add(Totals& totals, const byte* in, int64_t width, const Blocked& pieces, int64_t first,
           int64_t last) const {
    if (by_pixels_) return add_pixels(totals, in, pieces, first, last);
    Odometer at(reduced_, first);
    for (; by_runs_ && first < last; ++first, at.advance()) {
      for (int64_t i = 0; i < width; ++i) {
        steps_.add_run(&totals.bytes[i * steps_.total_bytes],
                       in + ((at.in() + (i * across_.in)) * in_size_), pieces.length(at), run_.in);
      }
    }
    std::array<int64_t, rows_at_once> offsets;
    while (first < last) {
      if (const int64_t rows = even_rows(at, last - first); rows != 0) {
        steps_.add_many_rows(&totals, in + (at.in() * in_size_), width, rows,
                             reduced_[row_loop()].in);
        first += rows;
        at = Odometer(reduced_, first);
        continue;
      }
      const int64_t rows = std::min(last - first, rows_at_once);
      for (int64_t i = 0; i < rows; ++i, ++first, at.advance()) offsets[i] = at.in();
      steps_.add_rows(&totals, in, std::span(offsets).first(rows), {width, across_.in, group_});
    }
  }

  // Many pixels make one wide row, whose totals are folded into those of the channels at the end.
  void add_pixels(Totals& totals, const byte* in, const Blocked& pieces, int64_t first,
                  int64_t last) const {
    constexpr int64_t pixels_in_a_row = widest_strip / few_channels;
    const int64_t width = pixels_in_a_row * across_.size;
    constexpr std::array<int64_t, 1> here{};
    Totals wide;
    steps_.start(&wide, width);
    for (Odometer at(reduced_, first); first < last; ++first, at.advance()) {
      const byte* const pixels = in + (at.in() * in_size_);
      const int64_t count = pieces.length(at) * across_.size;
      int64_t done = 0;
      if (steps_.add_many_rows != nullptr) {
        const int64_t rows = count / width / rows_at_once * rows_at_once;
        steps_.add_many_rows(&wide, pixels, width, rows, width);
        done = rows * width;
      }
      for (; done < count; done += width) {
        steps_.add_rows(&wide, pixels + (done * in_size_), here,
                        {std::min(width, count - done), 1, 1});
      }
    }
    for (int64_t i = 0; i < width; i += across_.size) {
      steps_.merge(&totals, &wide.bytes[i * steps_.total_bytes], across_.size);
    }
  }

  // The last of the reduced loops is that over the pieces of a run.
  [[nodiscard]] std::size_t row_loop() const { return reduced_.size() - 2; }

  // How many of the next rows lie at even steps, if they are worth adding in one call.
  [[nodiscard]] int64_t even_rows(const Odometer& at, int64_t most) const {
    if (steps_.add_many_rows == nullptr || group_ != 1 || reduced_.size() < 2) return 0;
    const int64_t rows = std::min(most, reduced_[row_loop()].size - at.index(row_loop()));
    return rows < 4 * rows_at_once ? 0 : rows - (rows % rows_at_once);
  }

  void add_in_parts(Totals& totals, const byte* in, int64_t width, const Blocked& pieces) const {
    const int64_t positions = count_of(reduced_);
    const int64_t each = blocks_in(positions, parts_of_a_strip);
    const int64_t count = blocks_in(positions, each);
    const std::unique_ptr<Totals[]> parts(new Totals[count]);  // NOLINT(*-c-arrays): left unset
    for_ranges(count, width * count_ * in_size_, [&](int64_t first, int64_t last) {
      for (int64_t i = first; i < last; ++i) {
        steps_.start(&parts[i], width);
        add(parts[i], in, width, pieces, i * each, std::min((i + 1) * each, positions));
      }
    });
    for (int64_t i = 0; i < count; ++i) steps_.merge(&totals, &parts[i], width);
  }

  byte* out_;
  const byte* in_;
  int64_t in_size_;
  int64_t out_size_;
  int64_t count_;
  int64_t bytes_;
  ReduceSteps steps_;
  Loops kept_;
  Loops reduced_;
  /// The innermost kept axis.
  Axis across_;
  /// Whether each result is made from runs along `run_`, or a strip of results from rows.
  bool by_runs_ = false;
  /// Or whether `across_` is a few channels, and `run_` their pixels.
  bool by_pixels_ = false;
  Axis run_;
  int64_t group_ = 1;
};

// Pools pixels of a few channels. It reduces a window at every element of a row, which fills the
// vectors, and then picks the results that are wanted.
bool pool_pixels(Reduction reduction, DType type, byte* out, const byte* in, Loops kept,
                 const Loops& window) {
  const Axis channels = take_last(kept);
  const Axis pixels = take_last(kept);
  const bool has_vectors =
      type == DType::float32 || (type == DType::uint8 && reduced_type(reduction, type) == type);
  if (!has_vectors || channels.in != 1 || channels.size >= few_channels ||
      pixels.size < few_channels || pixels.in < channels.size ||
      pixels.in > largest_group * channels.size || count_of(window) > most_rows) {
    return false;
  }
  const int64_t in_size = dtype_bits(type) / 8;
  const int64_t out_size = dtype_bits(reduced_type(reduction, type)) / 8;
  using Buffer = std::array<byte, int64_t{32} << 10>;
  const int64_t room = int64_t{sizeof(Buffer)} / out_size / pixels.in;
  const Axis rows = take_last(kept);
  const int64_t bytes =
      count_of(kept) * rows.size * pixels.size * channels.size * count_of(window) * in_size;
  const Blocked row_blocks(rows, std::max<int64_t>(room / pixels.size, 1), kept);
  const Blocked pixel_blocks(pixels, room, kept);
  for_each_position(kept, bytes, [&](const Odometer& at) {
    alignas(64) Buffer everywhere;
    const int64_t height = row_blocks.length(at);
    const int64_t count = pixel_blocks.length(at);
    const int64_t width = ((count - 1) * pixels.in) + channels.size;
    Reducer(reduction, type, everywhere.data(), in + (at.in() * in_size),
            {{height, rows.in, width}, {width, 1, 1}}, window)
        .run();
    const std::array<Axis, 3> wanted{
        {{height, width, rows.out}, {count, pixels.in, pixels.out}, channels}};
    copy(out + (at.out() * out_size), everywhere.data(), out_size, wanted);
  });
  return true;
}

}  // namespace

void reduce(Reduction reduction, DType type, void* out, const void* in, std::span<const Axis> kept,
            std::span<const Axis> reduced) {
  if (count_of(kept) == 0) return;
  Loops forward;
  if (count_of(reduced) == 0) {
    // No element is read, so no stride of the input may be followed.
    Loops unread(kept.begin(), kept.end());
    for (Axis& axis : unread) axis.in = 0;
    return Reducer(reduction, type, out, in, merged(unread, &Axis::out), {{0, 0, 0}, {}}).run();
  }
  for (const Axis& axis : reduced) {
    if (axis.in < 0)
      in = static_cast<const byte*>(in) + ((axis.size - 1) * axis.in * (dtype_bits(type) / 8));
    forward.push_back({axis.size, std::abs(axis.in), 0});
  }
  Loops results = merged(kept, &Axis::in);
  forward = merged(forward, &Axis::in);
  if (pool_pixels(reduction, type, static_cast<byte*>(out), static_cast<const byte*>(in), results,
                  forward))
    return;
  Reducer(reduction, type, out, in, std::move(results), std::move(forward)).run();
}

}  // namespace dimwise::kernels
