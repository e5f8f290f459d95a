#include "rewrite/free/readings.hpp"

#include <algorithm>
#include <cmath>

#include "graph/tensor.hpp"
#include "infer/formulas.hpp"
#include "rewrite/editor/vocabulary.hpp"
#include "symbolic/real.hpp"

namespace dimwise::rewrite {
namespace {

using infer::Family;
using infer::InferredNode;

class Reader {
 public:
  Reader(const InferredNode& node, const infer::MappedAxes& axes, const AxisClasses& classes,
         const std::function<bool(AxisClasses::Id)>& is_free, const std::vector<bool>& is_live)
      : node_(node), axes_(axes), classes_(classes), is_free_(is_free), is_live_(is_live) {}

  [[nodiscard]] std::string_view read() const {
    if (axes_.family() == Family::elementwise && divides_a_sum())
      return "divides a sum by a number that may be the size";
    const Dims& sizes = classes_.sizes_of(node_.input_id(0));
    for (int axis = 0; axis < std::ssize(sizes); ++axis) {
      if (!is_free_(classes_.of_input(node_.id, 0, axis))) continue;
      if (const std::string_view why = along(axis, sizes[axis]); !why.empty()) return why;
    }
    return {};
  }

 private:
  /// Of a list that is an attribute, or else this input.
  [[nodiscard]] std::int64_t entry(std::string_view name, std::size_t input, std::size_t at,
                                   std::int64_t fallback) const {
    if (const graph::Attribute* const list = node_.attribute(name))
      return at < list->list.count ? node_.model().integers[list->list.first + at] : fallback;
    const auto list = is_baked(input) ? node_.constants(input) : std::nullopt;
    return list && at < list->size() ? (*list)[at].value().value_or(fallback) : fallback;
  }

  [[nodiscard]] bool is_baked(std::size_t input) const {
    return node_.has_input(input) && !is_live_[node_.input_id(input)];
  }

  [[nodiscard]] bool has_free_axis(std::size_t input) const {
    for (int axis = 0; axis < node_.input(input).shape.rank(); ++axis) {
      if (is_free_(classes_.of_input(node_.id, input, axis))) return true;
    }
    return false;
  }

  [[nodiscard]] std::string_view along(int axis, std::int64_t size) const {
    constexpr std::size_t no_input = 64;
    const infer::Axes named = axes_.named().value_or(infer::Axes{});
    const auto place = static_cast<std::size_t>(std::ranges::find(named, axis) - named.begin());
    const bool is_named = place < named.size();
    const ValueId output = first_output(node_.model(), node_.id);
    switch (axes_.family()) {
      case Family::unknown: return "has no rule that says what its attributes do";
      case Family::resize: {
        const bool is_fixed = is_named && axes_.has_sizes() && is_baked(3) &&
                              !is_free_(classes_.of_value(output, axis));
        return is_fixed ? "resizes to a size that may be a setting, or may follow the input's" : "";
      }
      case Family::slice: {
        // No end of the export's comes near what exporters write for "to the end".
        constexpr std::int64_t far = 1 << 30;
        const auto is_plain = [&](std::int64_t bound) {
          return bound == 0 || bound >= far || bound <= -far || (std::abs(bound) == 1 && size > 2);
        };
        return is_named && !(is_plain(entry("starts", 1, place, 0)) &&
                             is_plain(entry("ends", 2, place, far)))
                   ? "cuts at a position that may be a setting, or may follow the size"
                   : "";
      }
      case Family::split:
        return is_named && axes_.habit() == infer::Habit::lists_axes && is_baked(1)
                   ? "crops to a size that may be a setting, or may follow the input's"
                   : "";
      case Family::pad:
        return is_named && entry("pads", 1, place, 0) != entry("pads", 1, place + named.size(), 0)
                   ? "pads one side more, which may have been to round the size up"
                   : "";
      case Family::along_axis:
        return is_named && node_.node().outputs.count > 1 && is_baked(1) &&
                       entry("", 1, 0, 0) == size
                   ? "keeps as many as there were, which may be a setting"
                   : "";
      case Family::gather:
      case Family::gather_elements:
      case Family::gather_nd:
      case Family::scatter_nd: {
        const bool is_indexed =
            named.empty() ? axis < node_.shape(1).at(-1).value().value_or(0) : is_named;
        if (!is_indexed || !is_baked(1) || node_.input(1).from_contents || has_free_axis(1))
          return {};
        const auto indices = node_.constants(1);
        const auto is_end = [](sym::Expr index) { return index.is(0) || index.is(-1); };
        return indices && std::ranges::all_of(*indices, is_end)
                   ? ""
                   : "picks positions that may be settings, or may follow the size";
      }
      case Family::fixed: break;
      default: return {};
    }
    if (axes_.habit() == infer::Habit::unpools && is_baked(2))
      return "fills a size that may be a setting, or may follow the input's";
    if (axes_.habit() == infer::Habit::samples_at_coordinates)
      return "samples at coordinates that may have been scaled by the size";
    if (axis < 2 || !has_trait(node_.op(), infer::slides_a_window)) return {};
    const auto at = static_cast<std::size_t>(axis - 2);
    const std::int64_t before = entry("pads", no_input, at, 0);
    const std::int64_t after = entry("pads", no_input, at + node_.shape(0).rank() - 2, 0);
    if (before != after && entry("strides", no_input, at, 1) > 1)
      return "pads one side more, which may have been to round the size up";
    // An adaptive pool is exported as a plain one, with the window that gives its few results.
    constexpr std::int64_t few = 8;
    const std::int64_t results = classes_.sizes_of(output)[axis];
    const std::int64_t window = entry("kernel_shape", no_input, at, 1);
    const bool averages = axes_.habit() == infer::Habit::averages;
    const bool may_adapt = (averages || axes_.habit() == infer::Habit::pools) &&
                           before + after == 0 && window > 1 &&
                           (results == 1 || (results <= few && (averages || window > 3)));
    return may_adapt ? "pools with a window that may be a setting, or may follow the size" : "";
  }

  [[nodiscard]] bool divides_a_sum() const {
    const graph::Model& model = node_.model();
    const auto number =
        node_.node().inputs.count == 2 && is_baked(1) ? node_.constants(1) : std::nullopt;
    const NodeId sum = model.values[node_.input_id(0)].producer;
    if (!number || number->size() != 1 || sum == none || standard_op(model, sum) != ops::reduce_sum)
      return false;
    const auto count = [&](ValueId id) {
      double product = 1;
      for (const std::int64_t size : classes_.sizes_of(id)) product *= static_cast<double>(size);
      return product;
    };
    const ValueId terms = input_of(model, sum, 0);
    const auto free_axes = [&](ValueId id) {
      int free = 0;
      for (int axis = 0; axis < std::ssize(classes_.sizes_of(id)); ++axis)
        free += is_free_(classes_.of_value(id, axis)) ? 1 : 0;
      return free;
    };
    const double summed = count(terms) / count(node_.input_id(0));
    const double given = sym::real_value(number->front())
                             .value_or(static_cast<double>(number->front().value().value_or(0)));
    const auto is_about = [&](double size) {
      return std::abs(given - size) < 1e-3 || std::abs((given * size) - 1) < 1e-3;
    };
    return free_axes(terms) > free_axes(node_.input_id(0)) &&
           (is_about(summed) || is_about(summed - 1));
  }

  const InferredNode& node_;
  const infer::MappedAxes& axes_;
  const AxisClasses& classes_;
  const std::function<bool(AxisClasses::Id)>& is_free_;
  const std::vector<bool>& is_live_;
};

}  // namespace

std::string_view second_reading(const InferredNode& node, const infer::MappedAxes& axes,
                                const AxisClasses& classes,
                                const std::function<bool(AxisClasses::Id)>& is_free,
                                const std::vector<bool>& is_live) {
  return node.has_input(0) ? Reader(node, axes, classes, is_free, is_live).read() : "";
}

}  // namespace dimwise::rewrite
