// Rearranges, scales and converts in one pass.
#include <string>
#include <utility>

#include "einops/mapping.hpp"
#include "einops/memory.hpp"

namespace dimwise::ein {
namespace {

class Conversion {
 public:
  Conversion(const Recipe& recipe, const AnyArray& out, ElementType in_type, const Dims& in_shape,
             const Convert& convert, Bindings given)
      : mapping_(recipe, in_shape, given), convert_(convert) {
    require_output_shape(recipe, out.shape(), mapping_.shape);
    require_writable(recipe, out, out.type());
    if (!kernels::can_convert(in_type.dtype, out.type().dtype)) {
      fail(recipe, "wrong-dtype",
           "there is no conversion from " + text_of(in_type) + " to " + text_of(out.type()));
    }
    if (!convert.along.empty()) {
      const AxisIndex axis = recipe.find(convert.along);
      if (axis == no_axis) {
        fail(recipe, "unknown-name",
             "the pattern has no axis '" + std::string(convert.along) + "'");
      }
      channel_ = mapping_.part_of(axis);
    }
    require_count(recipe, "scale", convert.scale.size());
    require_count(recipe, "bias", convert.bias.size());
  }

  void write(const AnyArray& out, const AnyArray& in) const {
    if (out.size() == 0) return;
    const Dims from = mapping_.input_strides(in.strides());
    const Dims to = mapping_.output_strides(out.strides());
    Placement place{0, {}, Dims(mapping_.parts.size())};
    for (std::size_t i = 0; i < mapping_.parts.size(); ++i) {
      const std::int64_t size = mapping_.parts[i].size;
      place.axes.push_back(size == 1 ? kernels::Axis{} : kernels::Axis{size, from[i], to[i]});
    }
    write(out, in, place);
  }

  void write(const AnyArray& out, MemoryBackend::List items) const {
    for (std::size_t i = 0; i < items.size() && out.size() != 0; ++i) {
      write(out, items[i], mapping_.place_item(i, items[i].strides(), out.strides()));
    }
  }

 private:
  static constexpr std::size_t no_channel = SIZE_MAX;

  void require_count(const Recipe& recipe, const char* name, std::size_t count) const {
    if (count == 1) return;
    const std::string has =
        std::string("the ") + name + " has " + std::to_string(count) + " numbers, but ";
    if (channel_ == no_channel) fail(recipe, "wrong-size", has + "`along` names no axis");
    const std::int64_t size = mapping_.parts[channel_].size;
    if (std::cmp_equal(count, size)) return;
    fail(recipe, "wrong-size",
         has + "'" + std::string(convert_.along) + "' is " + std::to_string(size));
  }

  void write(const AnyArray& out, const AnyArray& in, Placement place) const {
    kernels::Scaling scaling{{}, convert_.scale, convert_.bias};
    if (channel_ != no_channel) {
      scaling.channel = std::exchange(place.axes[channel_], {});
      for (std::span<const double>* numbers : {&scaling.scale, &scaling.bias}) {
        if (numbers->size() == 1) continue;
        *numbers = numbers->subspan(place.index[channel_], scaling.channel.size);
      }
    }
    const auto bytes = static_cast<std::int64_t>(out.type().bytes);
    kernels::convert(static_cast<std::byte*>(out.data()) + place.offset * bytes, out.type().dtype,
                     in.data(), in.type().dtype, place.axes, scaling);
  }

  Mapping mapping_;
  const Convert& convert_;
  std::size_t channel_ = no_channel;
};

}  // namespace

void MemoryBackend::convert_into(const Recipe& recipe, const AnyArray& out, const AnyArray& in,
                                 const Convert& convert, Bindings given) {
  const Conversion conversion(recipe, out, in.type(), in.shape(), convert, given);
  write_apart(out, {&in, 1}, [&](const AnyArray& target) { conversion.write(target, in); });
}

void MemoryBackend::convert_into(const Recipe& recipe, const AnyArray& out, List in,
                                 const Convert& convert, Bindings given) {
  const Dims shape = stacked_shape(recipe, shapes_of_one_type(recipe, in));
  const Conversion conversion(recipe, out, in[0].type(), shape, convert, given);
  write_apart(out, in, [&](const AnyArray& target) { conversion.write(target, in); });
}

}  // namespace dimwise::ein
