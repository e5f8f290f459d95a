#include "rewrite/free/reshape_factors.hpp"

#include <algorithm>

#include "rewrite/refusal.hpp"

namespace dimwise::rewrite {

using sym::Expr;

ReshapeFactors::Factors ReshapeFactors::factors_of(AxisClasses::Id id,
                                                   std::int64_t exported) const {
  if (const auto joined = by_class_.find(id); joined != by_class_.end()) return joined->second;
  const auto size = sizes_.find(id);
  if (size == sizes_.end()) return {{exported, exported}};
  const auto joined = by_product_.find(size->second.handle());
  return joined != by_product_.end() && !joined->second.empty() ? joined->second
                                                                : Factors{{exported, size->second}};
}

void ReshapeFactors::follow(NodeId node) {
  const Dims& from = classes_.sizes_of(input_of(model_, node, 0));
  const std::vector<AxisGroup> groups =
      groups_of(from, classes_.sizes_of(first_output(model_, node)));
  for (int axis = 0; axis < std::ssize(from); ++axis) {
    if (!sizes_.contains(classes_.of_input(node, 0, axis))) continue;
    if (from[axis] == 1)
      refuse(model_, node,
             "reshapes a size that was 1 in the export, so the file does not show where it goes");
    if (groups.empty())
      refuse(model_, node, "reshapes a freed size along with one that is no number");
  }
  for (const AxisGroup& group : groups) {
    if (group.from.size() > 1 || group.to.size() > 1) regroup(node, group);
  }
}

// Only one part can take the change, so a weight must fix all others.
ReshapeFactors::Factors ReshapeFactors::parted(NodeId node, const Factor& whole,
                                               std::span<const int> axes) const {
  const ValueId output = first_output(model_, node);
  Factors parts;
  std::vector<std::size_t> open;
  std::int64_t product = 1;
  Expr others = 1;
  for (; product < whole.exported && parts.size() < axes.size(); product *= parts.back().exported) {
    const AxisClasses::Id id = classes_.of_value(output, axes[parts.size()]);
    const std::int64_t size = classes_.sizes_of(output)[axes[parts.size()]];
    if (!classes_.is_rigid(id)) open.push_back(parts.size());
    if (classes_.is_rigid(id)) others *= size;
    parts.push_back({size, size});
  }
  if (product != whole.exported || open.size() != 1)
    refuse(model_, node,
           "splits a freed size, and the file does not show which part of it changes");
  parts[open.front()].size = sym::floor_div(whole.size, others);
  return parts;
}

void ReshapeFactors::regroup(NodeId node, const AxisGroup& group) {
  const ValueId output = first_output(model_, node);
  const Dims& to = classes_.sizes_of(output);
  Factors left;
  for (const int axis : group.from) {
    std::ranges::copy(factors_of(classes_.of_input(node, 0, axis),
                                 classes_.sizes_of(input_of(model_, node, 0))[axis]),
                      std::back_inserter(left));
  }
  const auto is_fixed = [](const Factor& one) { return one.size.is_constant(); };
  if (std::ranges::all_of(left, is_fixed)) return;
  const auto refuse_reading = [&] {
    refuse(model_, node,
           "moves a freed size across axes, and the file does not show where it goes");
  };
  for (std::size_t at = 0; at < group.to.size(); ++at) {
    Factors taken;
    for (std::int64_t need = to[group.to[at]]; need > 1; need /= taken.back().exported) {
      const Factor next = left.front();
      left.erase(left.begin());
      if (need % next.exported == 0) {
        taken.push_back(next);
        continue;
      }
      if (next.exported % need != 0 || (!is_fixed(next) && !taken.empty())) refuse_reading();
      const Factors parts =
          is_fixed(next) ? Factors{{need, need}, {next.exported / need, next.exported / need}}
                         : parted(node, next, {group.to.data() + at, group.to.size() - at});
      taken.push_back(parts.front());
      left.insert(left.begin(), parts.begin() + 1, parts.end());
    }
    Expr size = 1;
    for (const Factor& one : taken) {
      size *= one.size;
      // Another axis has just the freed size's number, and might be the one that has it.
      const auto is_rival = [&](int axis) {
        return axis != group.to[at] && to[axis] == one.exported &&
               !classes_.is_rigid(classes_.of_value(output, axis));
      };
      if (!is_fixed(one) && std::ranges::any_of(taken, is_fixed) &&
          std::ranges::any_of(group.to, is_rival))
        refuse_reading();
    }
    if (size.is_constant()) continue;
    const AxisClasses::Id id = classes_.of_value(output, group.to[at]);
    sizes_.try_emplace(id, size);
    if (taken.size() == 1) continue;
    if (by_class_.try_emplace(id, taken).first->second != taken)
      by_class_[id] = {{to[group.to[at]], size}};
    if (Factors& known = by_product_.try_emplace(size.handle(), taken).first->second;
        known != taken)
      known.clear();
  }
}

}  // namespace dimwise::rewrite
