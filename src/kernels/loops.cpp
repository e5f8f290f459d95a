#include "kernels/loops.hpp"

#include <cstdlib>

namespace dimwise::kernels {

Loops merged(std::span<const Axis> axes, std::int64_t Axis::* key) {
  Loops loops;
  for (const Axis& axis : axes) {
    if (axis.size == 1) continue;
    const Axis* place = loops.end();
    while (place != loops.begin() && std::abs((place - 1)->*key) < std::abs(axis.*key)) --place;
    loops.insert(place, axis);
  }
  for (std::size_t i = loops.size(); i-- > 1;) {
    const Axis inner = loops[i];
    Axis& outer = loops[i - 1];
    if (outer.in != inner.in * inner.size || outer.out != inner.out * inner.size) continue;
    outer = {outer.size * inner.size, inner.in, inner.out};
    loops.erase(loops.begin() + i);
  }
  return loops;
}

Axis take_last(Loops& loops) {
  if (loops.empty()) return {};
  const Axis last = loops.back();
  loops.pop_back();
  return last;
}

}  // namespace dimwise::kernels
