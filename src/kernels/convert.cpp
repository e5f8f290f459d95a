// Converts a tile at a time: its channels are laid out as planes in the cache, where each has one
// scale and one bias.
#include <algorithm>
#include <array>
#include <cstdlib>
#include <memory>

#include "kernels/convert_simd.hpp"
#include "kernels/loops.hpp"

namespace dimwise::kernels {
namespace {

DType work_type(DType in, DType out) {
  const auto is_wide = [](DType type) {
    return type == DType::float64 || (is_integer(type) && dtype_bits(type) >= 32);
  };
  return is_wide(in) || is_wide(out) ? DType::float64 : DType::float32;
}

class Converter {
 public:
  Converter(DType out_type, DType in_type, Loops loops, const Scaling& scaling)
      : steps_(convert_steps(in_type, work_type(in_type, out_type), out_type)),
        narrows_(out_type != work_type(in_type, out_type)),
        in_size_(dtype_bits(in_type) / 8),
        out_size_(dtype_bits(out_type) / 8),
        scaling_(scaling),
        outer_(std::move(loops)) {
    if (scaling_.channel.size == 1) borrow_channel();
    channels_at_once_ = std::min(scaling_.channel.size, most_channels);
    const std::int64_t room = tile_elements / channels_at_once_;
    while (!outer_.empty() && count_of(plane_) * outer_.back().size <= room) {
      plane_.insert(plane_.begin(), take_last(outer_));
    }
    rows_at_once_ = room / count_of(plane_);
    rows_ = take_last(outer_);
  }

  void run(std::byte* out, const std::byte* in) {
    const std::int64_t count =
        count_of(outer_) * rows_.size * count_of(plane_) * scaling_.channel.size;
    const Blocked rows(rows_, rows_at_once_, outer_);
    const Blocked channels(scaling_.channel, channels_at_once_, outer_);
    for_ranges(count_of(outer_), count * out_size_, [&](std::int64_t first, std::int64_t last) {
      const std::unique_ptr<Buffers> buffers(new Buffers);  // left unset
      for (Odometer at(outer_, first); first < last; ++first, at.advance()) {
        Loops tile{{channels.length(at), scaling_.channel.in, scaling_.channel.out},
                   {rows.length(at), rows_.in, rows_.out}};
        tile.append(plane_);
        convert_tile(out + (at.out() * out_size_), in + (at.in() * in_size_), tile,
                     channels.start(at), *buffers);
      }
    });
  }

 private:
  static constexpr std::int64_t tile_elements = 8192;
  static constexpr std::int64_t most_channels = 32;

  struct alignas(64) Buffers {
    std::array<std::byte, tile_elements * sizeof(double)> in, work, out;
  };

  // A tile must hold the input's innermost axis too, or it would use little of each cache line.
  void borrow_channel() {
    const Axis* const innermost =
        std::ranges::min_element(outer_, {}, [](const Axis& axis) { return std::abs(axis.in); });
    if (outer_.empty() || innermost + 1 == outer_.end()) return;
    scaling_.channel = *innermost;
    outer_.erase(innermost);
  }

  /// Gives one side of a tile the strides of a buffer. Returns whether its planes had them already.
  static bool pack_side(Loops& tile, std::int64_t Axis::* side) {
    bool were_packed = true;
    std::int64_t stride = 1;
    for (std::size_t i = tile.size(); i-- > 0;) {
      were_packed = were_packed && (i == 0 || tile[i].size == 1 || tile[i].*side == stride);
      tile[i].*side = stride;
      stride *= tile[i].size;
    }
    return were_packed;
  }

  void convert_tile(std::byte* out, const std::byte* in, const Loops& tile,
                    std::int64_t first_channel, Buffers& buffers) const {
    Loops gather = tile;
    Loops scatter = tile;
    const bool writes_directly = pack_side(gather, &Axis::out);
    const bool reads_directly = pack_side(scatter, &Axis::in);
    const std::int64_t length = count_of(tile) / tile[0].size;
    if (!reads_directly) copy(buffers.in.data(), in, in_size_, gather);
    for (std::int64_t channel = 0; channel < tile[0].size; ++channel) {
      const std::byte* const from = reads_directly ? in + (channel * tile[0].in * in_size_)
                                                   : &buffers.in[channel * length * in_size_];
      std::byte* const to = writes_directly ? out + (channel * tile[0].out * out_size_)
                                            : &buffers.out[channel * length * out_size_];
      const auto of_channel = [&](std::span<const double> numbers) {
        return numbers[numbers.size() == 1 ? 0 : first_channel + channel];
      };
      steps_.widen(narrows_ ? buffers.work.data() : to, from, length, of_channel(scaling_.scale),
                   of_channel(scaling_.bias));
      if (narrows_) steps_.narrow(to, buffers.work.data(), length);
    }
    if (!writes_directly) copy(out, buffers.out.data(), out_size_, scatter);
  }

  ConvertSteps steps_;
  bool narrows_;
  std::int64_t in_size_;
  std::int64_t out_size_;
  Scaling scaling_;
  Loops outer_;
  /// A tile has some channels, some of `rows_`, and all of these.
  Loops plane_;
  Axis rows_;
  std::int64_t channels_at_once_ = 1;
  std::int64_t rows_at_once_ = 1;
};

}  // namespace

bool can_convert(DType from, DType to) {
  const ConvertSteps steps = convert_steps(from, work_type(from, to), to);
  return steps.widen != nullptr && steps.narrow != nullptr;
}

void convert(void* out, DType out_type, const void* in, DType in_type, std::span<const Axis> axes,
             const Scaling& scaling) {
  if (count_of(axes) * scaling.channel.size == 0) return;
  Converter(out_type, in_type, merged(axes, &Axis::out), scaling)
      .run(static_cast<std::byte*>(out), static_cast<const std::byte*>(in));
}

}  // namespace dimwise::kernels
