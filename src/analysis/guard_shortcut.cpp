#include "analysis/guard_shortcut.hpp"

#include <algorithm>
#include <bit>

#include "analysis/guard_plan.hpp"

namespace dimwise::analysis {
namespace {

using Kind = GuardPlan::Axis::Kind;

constexpr int count_bits = 63;

/// How many bits each named size may have without the element count overflowing, or a negative
/// number if the tensor needs the full check.
int bits_for_a_size(const GuardPlan::Tensor& tensor) {
  if (!tensor.has_rank || tensor.dtype == DType::unknown) return -1;
  int spare = count_bits;
  int named = 0;
  for (const GuardPlan::Axis& axis : tensor.axes) {
    if (axis.kind == Kind::named) {
      ++named;
    } else if (axis.kind == Kind::fixed) {
      spare -= static_cast<int>(std::bit_width(static_cast<std::uint64_t>(axis.size)));
    } else {
      return -1;
    }
    if (spare < 0) return -1;
  }
  return spare / std::max(named, 1);
}

}  // namespace

GuardShortcut::GuardShortcut(const GuardPlan& plan) {
  constexpr std::size_t no_source = SIZE_MAX;
  std::vector<std::size_t> source_of(plan.sizes.size(), no_source);
  for (std::uint32_t index = 0; index < plan.input_count; ++index) {
    const GuardPlan::Tensor& tensor = plan.tensors[index];
    const int bits = bits_for_a_size(tensor);
    if (bits < 0) return;
    const auto limit = static_cast<std::int64_t>((std::uint64_t{1} << bits) - 1);
    const std::size_t first_axis = axes_.size();
    for (std::uint32_t position = 0; position < tensor.axes.size(); ++position) {
      const GuardPlan::Axis& axis = tensor.axes[position];
      axes_.push_back(axis.kind == Kind::named ? Axis{-1, axis.index, 0} : Axis{0, 0, axis.size});
      if (axis.kind != Kind::named) continue;
      if (source_of[axis.index] == no_source) {
        source_of[axis.index] = sources_.size();
        const GuardPlan::Size& size = plan.sizes[axis.index];
        sources_.push_back({index, position, axis.index, size.min, size.max});
      }
      std::int64_t& max = sources_[source_of[axis.index]].max;
      max = std::min(max, limit);
    }
    const std::span<const Axis> own = std::span(axes_).subspan(first_axis);
    const bool repeats =
        index > 0 && std::ranges::equal(own, std::span(axes_).subspan(tensors_.back().first_axis,
                                                                      tensors_.back().rank));
    tensors_.push_back({tensor.name, own.size(), first_axis, tensor.dtype, repeats});
  }
  count_ = plan.input_count;
}

}  // namespace dimwise::analysis
