#include "infer/rules/network/operands.hpp"

#include <algorithm>
#include <string>

#include "infer/rules/tensor/ranges.hpp"

namespace dimwise::infer::network {
namespace {

std::int64_t checked_positive(Site& site, std::string_view name, std::int64_t value) {
  if (value < 1) site.fail("needs {} to be positive, not {}", name, value);
  return value;
}

}  // namespace

std::string_view choice(Site& site, std::string_view name,
                        std::initializer_list<std::string_view> choices) {
  const std::string_view given = site.text(name, *choices.begin());
  if (std::find(choices.begin(), choices.end(), given) != choices.end()) return given;
  std::string allowed;
  for (const std::string_view& each : choices) {
    if (!allowed.empty()) allowed += &each + 1 == choices.end() ? " or " : ", ";
    allowed += each;
  }
  site.fail("needs {} to be {}, not '{}'", name, allowed, given);
}

std::int64_t positive_integer(Site& site, std::string_view name) {
  return checked_positive(site, name, site.integer(name));
}

std::int64_t positive_integer(Site& site, std::string_view name, std::int64_t fallback) {
  return checked_positive(site, name, site.integer(name, fallback));
}

void require_implemented(Site& site, Cond holds, std::string_view remedy) {
  if (site.has(all_releases))
    site.caution(holds, "needs {} to run on ONNX Runtime's CPU provider", remedy);
}

Cond is_single(const Shape& shape) {
  return shape.rank() == 1 ? shape[0] == 1 : Cond(shape.empty());
}

void require_per_tensor(Site& site, std::initializer_list<int> inputs) {
  for (const int i : inputs) {
    if (!site.has_rank(i)) continue;
    site.require(is_single(site.shape(i)), "needs one scale or zero point in input {}", i);
  }
}

void require_per_channel(Site& site, std::initializer_list<int> inputs, Expr channels) {
  for (const int i : inputs) {
    if (!site.has_rank(i)) continue;
    const Shape& shape = site.shape(i, 0, 1);
    if (shape.empty()) continue;
    site.require(shape[0] == 1 || shape[0] == channels,
                 "needs 1 or {} scales or zero points in input {}", channels, i);
  }
}

Elements listed(Site& site, int i, int count, std::string_view what) {
  if (site.input(i).has_rank) {
    const Expr given = site.shape(i).count();
    site.require(given == count, "needs {} elements in {}", count, what);
    if (given.is(count)) return site.elements(i);
  }
  site.incomplete("reads a list whose length is not fixed");
  return Elements(static_cast<std::size_t>(count));
}

void require_elements_below(Site& site, int i, Expr limit, fmt::string_view why) {
  if (!site.has_rank(i)) return;
  const Cond is_checked = site.shape(i).count() > 0;
  const Expr last = limit - 1;
  tensor::require_within(site, i, tensor::range_of(site, i), is_checked, 0, last, why);
}

}  // namespace dimwise::infer::network
