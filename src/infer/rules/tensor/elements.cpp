#include "infer/rules/tensor/elements.hpp"

#include <algorithm>

#include "infer/formulas.hpp"
#include "symbolic/context.hpp"
#include "symbolic/real.hpp"

namespace dimwise::infer::tensor {
namespace {

// Scales and regions of interest are this short; longer float tensors are weights.
constexpr std::int64_t max_real_elements = 16;

constexpr std::int64_t max_table_elements = 1024;
constexpr std::int64_t vast = std::int64_t{1} << 48;

/// Whether a formula can pass the ends of int64 at sizes that fit into memory, as
/// `n + 9223372036854775807` does.
bool may_overflow(Expr x) {
  if (x.is_inline() || !x.known()) return false;
  const sym::Node node = sym::node_of(x);
  if (node.kind != sym::Kind::sum) return false;
  const auto is_vast = [](std::int64_t number) { return number >= vast || number <= -vast; };
  if (!is_vast(node.number) && std::ranges::none_of(node.coefficients(), is_vast)) return false;
  const sym::Interval range = sym::bounds(x);
  if (range.has_low() && range.has_high()) return false;
  if (std::ranges::any_of(node.coefficients(), is_vast)) return true;
  return !proves(node.number > 0 ? x - node.number <= 0 : x - node.number >= 0);
}

Expr stored_real(Expr x, DType type) {
  const Expr nearest = sym::rounded(x, type);
  // ONNX Runtime computes narrower types in float32, and may not round between neighbouring nodes.
  if (dtype_bits(type) < 32 && sym::real_value(x) != sym::real_value(nearest))
    return Expr::unknown();
  return nearest;
}

}  // namespace

Expr Grid::at(const Dims& index) const {
  // A node that can never run may ask for any place, if the prover did not see that it cannot.
  const std::int64_t offset = offset_of(index, dims_);
  return 0 <= offset && offset < std::ssize(elements_) ? elements_[offset] : Expr::unknown();
}

std::int64_t offset_of(const Dims& index, const Dims& dims) {
  const std::int64_t* coordinate = index.end() - dims.size();
  std::int64_t offset = 0;
  for (const std::int64_t size : dims) {
    if (size != 1) offset = offset * size + *coordinate;
    ++coordinate;
  }
  return offset;
}

bool advance(Dims& index, const Dims& dims) {
  for (std::size_t axis = dims.size(); axis-- > 0;) {
    if (++index[axis] < dims[axis]) return true;
    index[axis] = 0;
  }
  return false;
}

std::optional<std::int64_t> count_up_to(const Shape& shape, std::int64_t limit) {
  std::int64_t count = 1;
  for (const Expr size : shape) {
    // Sizes that are not inline are formulas, or far beyond any limit.
    if (!size.is_inline() || *size.value() < 0) return std::nullopt;
    count = std::min(count * *size.value(), limit + 1);
  }
  return count <= limit ? std::optional(count) : std::nullopt;
}

bool is_readable(Site& site, int i) {
  if (!site.has_rank(i)) return false;
  const Value& value = site.input(i);
  if (value.has_elements) return count_up_to(value.shape, max_table_elements).has_value();
  const std::int64_t limit = is_floating(value.dtype) ? max_real_elements : max_table_elements;
  return site.has_elements(i) && count_up_to(value.shape, limit);
}

bool is_tracked(const Value& value) {
  const std::int64_t limit = is_floating(value.dtype) ? max_real_elements : max_tracked_elements;
  return value.has_rank && count_up_to(value.shape, limit);
}

bool follows_from_sizes(const Elements& elements) {
  return std::ranges::all_of(elements, [](Expr element) {
    return element.is_inline() || (element.known() && !mentions_data(element));
  });
}

void set_reshaped(Site& site, Shape shape) {
  const Value& source = site.input(0);
  Value& result = site.set_output(0, source.dtype, std::move(shape));
  result.constant = source.constant;
  result.range = source.range;
  if (source.extras && source.has_rank && !source.shape.empty() && !result.shape.empty() &&
      source.shape.back().is(result.shape.back())) {
    result.extras = source.extras;
  }
  const std::int64_t count = std::ssize(source.elements);
  if (source.has_elements && count_up_to(result.shape, count) == count) {
    result.set_elements(source.elements);
  }
}

sym::Interval limits_of(DType type) {
  const std::int64_t values = std::int64_t{1} << dtype_bits(type);
  if (is_signed_integer(type)) return {-values / 2, values / 2 - 1};
  return {0, values - 1};
}

bool fits(Expr x, DType type) {
  if (type == DType::int64) return !may_overflow(x);
  if (!is_integer(type) || !x.known()) return false;
  if (type == DType::uint64) return proves(x >= 0);
  const sym::Interval limits = limits_of(type);
  if (const auto number = x.value()) return limits.low <= *number && *number <= limits.high;
  if (dtype_bits(type) < 32) return proves(x >= limits.low) && proves(x <= limits.high);
  return (is_signed_integer(type) || proves(x >= 0)) &&
         sym::Context::active().assume_magnitude(x, limits.high);
}

Expr stored(Expr x, DType type) {
  if (type == DType::boolean || !x.known()) return x;
  if (is_floating(type)) return stored_real(x, type);
  if (fits(x, type)) return x;
  if (!is_integer(type) || dtype_bits(type) == 64) return Expr::unknown();
  const sym::Interval limits = limits_of(type);
  const Expr period = limits.high - limits.low + 1;
  return floor_mod(x - limits.low, period) + limits.low;
}

Expr finite_quotient(Expr a, Expr b) {
  return refutes(real_equal(b, 0)) ? real_div(a, b) : Expr::unknown();
}

Expr finite_sqrt(Expr x) { return refutes(real_less(x, 0)) ? real_sqrt(x) : Expr::unknown(); }

Cond is_nonzero(Expr element, DType type) {
  return is_floating(type) ? !sym::real_equal(element, 0) : element != 0;
}

}  // namespace dimwise::infer::tensor
