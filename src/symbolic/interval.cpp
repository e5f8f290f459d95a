#include "symbolic/interval.hpp"

#include <algorithm>
#include <array>

#include "dimwise/core/compiler.hpp"

namespace dimwise::sym {
namespace {

using Wide = detail::Int128;

// Beyond any finite end, yet small enough that a product of two ends fits.
constexpr Wide unbounded = Wide{1} << 63;

bool is_infinite(Wide end) { return end == unbounded || end == -unbounded; }
Wide low_of(Interval a) { return a.has_low() ? Wide{a.low} : -unbounded; }
// A finite upper end must not be mistaken for minus infinity.
Wide high_of(Interval a) {
  return a.has_high() ? std::max(Wide{a.high}, 1 - unbounded) : unbounded;
}

// Saturating moves an end outwards or drops it, so the result still contains every value.
std::int64_t saturate(Wide end) {
  return static_cast<std::int64_t>(std::clamp<Wide>(end, detail::int64_min, detail::int64_max));
}

Interval spanning(const std::array<Wide, 4>& corners) {
  const auto [low, high] = std::ranges::minmax(corners);
  return {saturate(low), saturate(high)};
}

Wide corner_quotient(Wide a, Wide positive) {
  if (is_infinite(a)) return a;
  if (is_infinite(positive)) return a < 0 ? -1 : 0;
  return a / positive - (a % positive < 0 ? 1 : 0);
}

Interval over_positive(Interval a, Interval b) {
  return spanning({corner_quotient(low_of(a), low_of(b)), corner_quotient(low_of(a), high_of(b)),
                   corner_quotient(high_of(a), low_of(b)),
                   corner_quotient(high_of(a), high_of(b))});
}

Interval negated(Interval a) { return a * Interval::exactly(-1); }

}  // namespace

Interval operator+(Interval a, Interval b) {
  return {a.has_low() && b.has_low() ? saturate(Wide{a.low} + b.low) : Interval::no_low,
          a.has_high() && b.has_high() ? saturate(Wide{a.high} + b.high) : Interval::no_high};
}

Interval operator*(Interval a, Interval b) {
  return spanning({low_of(a) * low_of(b), low_of(a) * high_of(b), high_of(a) * low_of(b),
                   high_of(a) * high_of(b)});
}

Interval power(Interval base, int exponent) {
  if (exponent % 2 == 0) {
    const Interval mirrored = negated(base);
    base = {std::max({base.low, mirrored.low, std::int64_t{0}}),
            std::max(base.high, mirrored.high)};
  }
  Interval result = Interval::exactly(1);
  for (int i = 0; i < exponent; ++i) result = result * base;
  return result;
}

Interval floor_div(Interval a, Interval b) {
  const Interval positive = intersect(b, {.low = 1});
  const Interval negative = intersect(negated(b), {.low = 1});
  if (positive.empty() && negative.empty()) return {};
  if (negative.empty()) return over_positive(a, positive);
  if (positive.empty()) return over_positive(negated(a), negative);
  return hull(over_positive(a, positive), over_positive(negated(a), negative));
}

Interval intersect(Interval a, Interval b) {
  return {std::max(a.low, b.low), std::min(a.high, b.high)};
}

Interval hull(Interval a, Interval b) { return {std::min(a.low, b.low), std::max(a.high, b.high)}; }

}  // namespace dimwise::sym
