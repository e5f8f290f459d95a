// Runs rearrange, reduce and repeat on memory, as a view or with the kernels.
#include <optional>
#include <utility>

#include "einops/mapping.hpp"
#include "einops/memory.hpp"

namespace dimwise::ein {
namespace {

using std::int64_t;
using std::size_t;
using List = MemoryBackend::List;

static_assert(static_cast<int>(Reduction::all) == static_cast<int>(kernels::Reduction::all));
kernels::Reduction for_kernel(Reduction reduction) {
  return static_cast<kernels::Reduction>(reduction);
}

ElementType result_type(const Recipe& recipe, ElementType type) {
  for (const Stage& stage : recipe.stages) {
    const DType reduced = kernels::reduced_type(for_kernel(stage.reduction), type.dtype);
    if (reduced == DType::unknown) {
      fail(recipe, "wrong-dtype",
           "there is no " + std::string(name_of(stage.reduction)) + " of " + text_of(type));
    }
    type = reduced;
  }
  return type;
}

// The strides of an empty array are not checked, and so must not be multiplied.
Dims strides_in(const Mapping& mapping, const AnyArray& in) {
  return in.size() == 0 ? Dims(mapping.parts.size()) : mapping.input_strides(in.strides());
}

// The strides of the result as a view, if the parts of each of its axes lie at even steps.
std::optional<Dims> joined_strides(const Mapping& mapping, const Dims& strides) {
  Dims joined(mapping.shape.size());
  Dims lengths(mapping.shape.size(), 1);
  bool is_even = true;
  for (size_t i = mapping.order.size(); i-- > 0;) {
    const Part& part = mapping.parts[mapping.order[i]];
    const int64_t stride = strides[mapping.order[i]];
    if (lengths[part.out] == 1) {
      joined[part.out] = stride;
    } else if (is_even && part.size != 1) {
      is_even = stride == joined[part.out] * lengths[part.out];
    }
    lengths[part.out] *= part.size;
  }
  if (is_even) return joined;
  if (checked_count(mapping.shape) == 0) return Dims(mapping.shape.size());
  return std::nullopt;
}

void copy_parts(const Mapping& mapping, const AnyArray& out, const AnyArray& in,
                const Dims& strides) {
  if (out.size() == 0) return;
  const Dims out_strides = mapping.output_strides(out.strides());
  KernelAxes axes;
  for (const std::int32_t part : mapping.order) {
    const int64_t size = mapping.parts[part].size;
    if (size != 1) axes.push_back({size, strides[part], out_strides[part]});
  }
  kernels::copy(out.data(), in.data(), in.type().bytes, axes);
}

AnyArray view_or_copy(const Recipe& recipe, const Mapping& mapping, const AnyArray& in,
                      const Dims& strides) {
  if (const std::optional<Dims> joined = joined_strides(mapping, strides)) {
    return in.restrided(0, mapping.shape, *joined);
  }
  if (recipe.operation == Operation::view) {
    fail(recipe, "not-a-view",
         text_of(in.shape()) + " with strides " + text_of(in.strides()) +
             " has no such view; rearrange and repeat can copy");
  }
  AnyArray out = AnyArray::allocate(in.type(), mapping.shape);
  copy_parts(mapping, out, in, strides);
  return out;
}

// The input on its way through the reductions, with a size and a stride for each part.
class Reducing {
 public:
  Reducing(const Mapping& mapping, const AnyArray& in)
      : mapping_(mapping), array_(in), strides_(strides_in(mapping, in)) {
    for (const Part& part : mapping.parts)
      sizes_.push_back(part.in == Part::nowhere ? 1 : part.size);
  }

  [[nodiscard]] const AnyArray& array() const { return array_; }
  [[nodiscard]] const Dims& strides() const { return strides_; }

  /// Runs a stage into memory of its own.
  void advance(const Stage& stage) {
    Dims left = sizes_;
    for (const int64_t part : mapping_.reduced_by(stage)) left[part] = 1;
    const DType type = kernels::reduced_type(for_kernel(stage.reduction), array_.type().dtype);
    AnyArray next = AnyArray::allocate(type, left);
    write(stage, next, next.strides());
    for (size_t i = 0; i < mapping_.input_parts; ++i) strides_[i] = next.strides()[i];
    sizes_ = left;
    array_ = std::move(next);
  }

  void write(const Stage& stage, const AnyArray& out, const Dims& out_strides) const {
    KernelAxes reduced;
    Dims left = sizes_;
    for (const int64_t part : mapping_.reduced_by(stage)) {
      reduced.push_back({std::exchange(left[part], 1), strides_[part], 0});
    }
    KernelAxes kept;
    for (size_t i = 0; i < left.size(); ++i) {
      if (left[i] != 1) kept.push_back({left[i], strides_[i], out_strides[i]});
    }
    kernels::reduce(for_kernel(stage.reduction), array_.type().dtype, out.data(), array_.data(),
                    kept, reduced);
  }

 private:
  const Mapping& mapping_;
  AnyArray array_;
  Dims strides_;
  Dims sizes_;
};

bool repeats(const Mapping& mapping) {
  for (size_t i = mapping.input_parts; i < mapping.parts.size(); ++i) {
    if (mapping.parts[i].size != 1) return true;
  }
  return false;
}

void write(const Recipe& recipe, const Mapping& mapping, const AnyArray& out, const AnyArray& in) {
  if (out.size() == 0) return;
  if (recipe.stages.empty()) return copy_parts(mapping, out, in, strides_in(mapping, in));
  Reducing source(mapping, in);
  for (const Stage& stage : recipe.stages.first(recipe.stages.size() - 1)) source.advance(stage);
  if (!repeats(mapping)) {
    return source.write(recipe.stages.back(), out, mapping.output_strides(out.strides()));
  }
  source.advance(recipe.stages.back());
  copy_parts(mapping, out, source.array(), source.strides());
}

AnyArray stacked(List items, const Dims& shape) {
  AnyArray all = AnyArray::allocate(items[0].type(), shape);
  const Dims strides(all.strides().begin() + 1, all.strides().end());
  for (size_t i = 0; i < items.size(); ++i) {
    const int64_t offset = static_cast<int64_t>(i) * items[i].size();
    copy_elements(all.restrided(offset, items[i].shape(), strides), items[i]);
  }
  return all;
}

// Unless it is reduced, each item goes straight to its place in the result.
void write_list(const Recipe& recipe, const Mapping& mapping, const AnyArray& out, List items,
                const Dims& shape) {
  if (out.size() == 0) return;
  if (!recipe.stages.empty()) return write(recipe, mapping, out, stacked(items, shape));
  for (size_t item = 0; item < items.size(); ++item) {
    const Placement place = mapping.place_item(item, items[item].strides(), out.strides());
    kernels::copy(
        static_cast<std::byte*>(out.data()) + place.offset * static_cast<int64_t>(out.type().bytes),
        items[item].data(), out.type().bytes, place.axes);
  }
}

// A small tensor is copied in less time than a Mapping takes, so a plain permutation goes without.
// Anything amiss is left for the general path to report.
bool permute_into(const Recipe& recipe, const AnyArray& out, const AnyArray& in) {
  constexpr size_t most_axes = 8;
  const size_t rank = recipe.axes.size();
  if (rank > most_axes || in.rank() != rank || out.rank() != rank || out.may_overlap(in)) {
    return false;
  }
  kernels::Axis axes[most_axes];
  for (size_t i = 0; i < rank; ++i) {
    const AxisIndex source = recipe.factors[rank + i];
    axes[i] = {in.shape()[source], in.strides()[source], out.strides()[i]};
    if (axes[i].size != out.shape()[i]) return false;
  }
  require_writable(recipe, out, in.type());
  kernels::copy(out.data(), in.data(), in.type().bytes, {axes, rank});
  return true;
}

}  // namespace

AnyArray MemoryBackend::transform(const Recipe& recipe, const AnyArray& in, Bindings given) {
  const Mapping mapping(recipe, in.shape(), given);
  if (recipe.stages.empty()) return view_or_copy(recipe, mapping, in, strides_in(mapping, in));
  const ElementType type = result_type(recipe, in.type());
  if (repeats(mapping)) {
    Reducing source(mapping, in);
    for (const Stage& stage : recipe.stages) source.advance(stage);
    return view_or_copy(recipe, mapping, source.array(), source.strides());
  }
  AnyArray out = AnyArray::allocate(type, mapping.shape);
  write(recipe, mapping, out, in);
  return out;
}

std::optional<AnyArray> MemoryBackend::try_view(const Recipe& recipe, const AnyArray& in,
                                                Bindings given) {
  const Mapping mapping(recipe, in.shape(), given);
  if (!recipe.stages.empty()) return std::nullopt;
  const std::optional<Dims> joined = joined_strides(mapping, strides_in(mapping, in));
  if (!joined) return std::nullopt;
  return in.restrided(0, mapping.shape, *joined);
}

void MemoryBackend::transform_into(const Recipe& recipe, const AnyArray& out, const AnyArray& in,
                                   Bindings given) {
  if (recipe.is_permutation && given.empty() && permute_into(recipe, out, in)) return;
  const Mapping mapping(recipe, in.shape(), given);
  require_output_shape(recipe, out.shape(), mapping.shape);
  require_writable(recipe, out, result_type(recipe, in.type()));
  write_apart(out, {&in, 1}, [&](const AnyArray& target) { write(recipe, mapping, target, in); });
}

AnyArray MemoryBackend::transform(const Recipe& recipe, List in, Bindings given) {
  if (recipe.operation == Operation::view) fail(recipe, "not-a-view", "stacking a list copies it");
  const Dims shape = stacked_shape(recipe, shapes_of_one_type(recipe, in));
  const Mapping mapping(recipe, shape, given);
  AnyArray out = AnyArray::allocate(result_type(recipe, in[0].type()), mapping.shape);
  write_list(recipe, mapping, out, in, shape);
  return out;
}

void MemoryBackend::transform_into(const Recipe& recipe, const AnyArray& out, List in,
                                   Bindings given) {
  const Dims shape = stacked_shape(recipe, shapes_of_one_type(recipe, in));
  const Mapping mapping(recipe, shape, given);
  require_output_shape(recipe, out.shape(), mapping.shape);
  require_writable(recipe, out, result_type(recipe, in[0].type()));
  write_apart(out, in,
              [&](const AnyArray& target) { write_list(recipe, mapping, target, in, shape); });
}

}  // namespace dimwise::ein
