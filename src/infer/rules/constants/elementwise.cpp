// Operators that compute each element from those at its own position.
#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "infer/rules/constants/call.hpp"

namespace dimwise::infer::constants {
namespace {

using Integer = std::int64_t;
/// Its arithmetic wraps, as that of kernels does.
using Word = std::uint64_t;

enum class Nature : std::uint8_t {
  rounded,       ///< every kernel gives the nearest float
  approximated,  ///< a kernel may be off in the last bits
  stepped,       ///< it jumps, so an error in an operand may change it altogether
};

/// A unary one ignores its second operand.
struct Operation {
  std::string_view name;
  double (*real)(double, double);
  Integer (*integer)(Integer, Integer) = nullptr;
  Nature nature = Nature::rounded;
  /// Says where an approximation is exact all the same.
  bool (*is_exact)(double a, double result) = nullptr;
};

template <auto Function>
constexpr Operation comparison(std::string_view name) {
  return {name, [](double a, double b) { return Function(a, b) ? 1.0 : 0.0; },
          [](Integer a, Integer b) -> Integer { return Function(a, b); }, Nature::stepped};
}

template <auto Function>
constexpr Operation wrapping(std::string_view name) {
  return {name, [](double a, double b) { return Function(a, b); },
          [](Integer a, Integer b) { return static_cast<Integer>(Function(Word(a), Word(b))); }};
}

constexpr Operation approximated(std::string_view name, double (*real)(double, double),
                                 bool (*is_exact)(double, double) = nullptr) {
  return {name, real, nullptr, Nature::approximated, is_exact};
}

constexpr Operation stepped(std::string_view name, double (*real)(double, double)) {
  return {name, real, nullptr, Nature::stepped};
}

/// A run fails or traps at these divisors.
Integer divisor(Integer a, Integer b) {
  require(b != 0 && !(b == -1 && a <= std::numeric_limits<std::int32_t>::min()));
  return b;
}

Integer remainder_like_divisor(Integer a, Integer b) {
  const Integer rest = a % divisor(a, b);
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

/// Kernels take a logarithm's exponent apart first. So the logarithm of a power of 2 is a multiple
/// of ln 2, and certain where that product rounds as the true value does.
bool is_plain_logarithm(double a, double result) {
  int exponent = 0;
  return std::frexp(a, &exponent) == 0.5 &&
         static_cast<float>(exponent - 1) * std::numbers::ln2_v<float> ==
             static_cast<float>(result);
}

/// Kernels differ in what they make of a NaN here.
double ordered(double a) {
  require(!std::isnan(a));
  return a;
}

constexpr auto at_zero = [](double a, double /*result*/) { return a == 0; };
constexpr Operation least{"Min",
                          [](double a, double b) { return std::min(ordered(a), ordered(b)); },
                          [](Integer a, Integer b) { return std::min(a, b); }};
constexpr Operation greatest{"Max",
                             [](double a, double b) { return std::max(ordered(a), ordered(b)); },
                             [](Integer a, Integer b) { return std::max(a, b); }};
constexpr Operation remainder_like_dividend{"Mod",
                                            [](double a, double b) { return std::fmod(a, b); },
                                            [](Integer a, Integer b) {
                                              // A kernel takes this remainder in double precision.
                                              require(std::abs(static_cast<double>(a)) < 0x1p53 &&
                                                      std::abs(static_cast<double>(b)) < 0x1p53);
                                              return a % divisor(a, b);
                                            },
                                            Nature::stepped};

constexpr auto operations = std::to_array<Operation>({
    wrapping<std::plus<>{}>("Add"),
    wrapping<std::plus<>{}>("Sum"),
    wrapping<std::minus<>{}>("Sub"),
    wrapping<std::multiplies<>{}>("Mul"),
    {"Div", [](double a, double b) { return a / b; },
     [](Integer a, Integer b) { return a / divisor(a, b); }},
    {"Mod", nullptr, remainder_like_divisor},
    least,
    greatest,
    {"Neg", [](double a, double) { return -a; },
     [](Integer a, Integer) { return static_cast<Integer>(-Word(a)); }},
    {"Abs", [](double a, double) { return std::abs(a); },
     [](Integer a, Integer) { return static_cast<Integer>(a < 0 ? -Word(a) : Word(a)); }},
    {"Relu", greatest.real, greatest.integer},
    {"Sign", [](double a, double) { return ordered(a) == 0 ? 0 : std::copysign(1, a); },
     [](Integer a, Integer) { return std::clamp<Integer>(a, -1, 1); }, Nature::stepped},
    comparison<std::equal_to<>{}>("Equal"),
    comparison<std::less<>{}>("Less"),
    comparison<std::less_equal<>{}>("LessOrEqual"),
    comparison<std::greater<>{}>("Greater"),
    comparison<std::greater_equal<>{}>("GreaterOrEqual"),
    comparison<std::equal_to<>{}>("Not"),
    comparison<std::not_equal_to<>{}>("Xor"),
    {"And", nullptr, [](Integer a, Integer b) { return a & b; }},
    {"Or", nullptr, [](Integer a, Integer b) { return a | b; }},
    {"BitwiseAnd", nullptr, [](Integer a, Integer b) { return a & b; }},
    {"BitwiseOr", nullptr, [](Integer a, Integer b) { return a | b; }},
    {"BitwiseXor", nullptr, [](Integer a, Integer b) { return a ^ b; }},
    {"BitwiseNot", nullptr, [](Integer a, Integer) { return ~a; }},
    stepped("Floor", [](double a, double) { return std::floor(a); }),
    stepped("Ceil", [](double a, double) { return std::ceil(a); }),
    stepped("Round", [](double a, double) { return std::nearbyint(a); }),
    stepped("IsNaN", [](double a, double) { return std::isnan(a) ? 1.0 : 0.0; }),
    approximated(
        "Pow", [](double a, double b) { return std::pow(a, b); },
        [](double, double result) { return static_cast<float>(result) == result; }),
    approximated(
        "Sqrt", [](double a, double) { return std::sqrt(a); }, at_zero),
    approximated("Reciprocal", [](double a, double) { return 1 / a; }),
    approximated("Exp", [](double a, double) { return std::exp(a); }),
    approximated(
        "Log", [](double a, double) { return std::log(a); }, is_plain_logarithm),
    approximated(
        "Sin", [](double a, double) { return std::sin(a); }, at_zero),
    approximated("Cos", [](double a, double) { return std::cos(a); }),
    approximated(
        "Tan", [](double a, double) { return std::tan(a); }, at_zero),
    approximated(
        "Atan", [](double a, double) { return std::atan(a); }, at_zero),
    approximated("Tanh", [](double a, double) { return std::tanh(a); }),
    approximated("Erf", [](double a, double) { return std::erf(a); }),
    approximated("Sigmoid", [](double a, double) { return 1 / (1 + std::exp(-a)); }),
    approximated(
        "Softplus",
        [](double a, double) { return std::max(a, 0.0) + std::log1p(std::exp(-std::abs(a))); }),
});

/// How far the result moves as the operands move within their errors.
double spread(const Operation& operation, Number a, Number b, double result) {
  if (a.error == 0 && b.error == 0) return 0;
  if (std::isinf(a.error + b.error)) return Number::undecided;
  const bool compares = operation.nature == Nature::stepped && operation.integer != nullptr;
  if (compares && std::abs(a.real - b.real) <= a.error + b.error) return Number::undecided;
  double widest = 0;
  for (const double x : {a.real - a.error, a.real + a.error}) {
    for (const double y : {b.real - b.error, b.real + b.error}) {
      const double other = operation.real(x, y);
      if (other == result) continue;
      if (operation.nature == Nature::stepped || std::isnan(other - result))
        return Number::undecided;
      widest = std::max(widest, std::abs(other - result));
    }
  }
  return widest;
}

Number apply(const Operation& operation, DType dtype, Number a, Number b) {
  if (!is_floating(dtype) && operation.name == "Pow") {
    const double power = std::pow(a.real, b.real);
    require(b.real >= 0 && std::trunc(b.real) == b.real && b.error == 0 &&
            std::abs(power) < 0x1p31);
    return Number::whole(static_cast<Integer>(power), a.error);
  }
  require(is_floating(dtype) ? operation.real != nullptr : operation.integer != nullptr);
  if (!is_floating(dtype))
    return Number::whole(operation.integer(a.integer, b.integer), a.error + b.error);
  const double result = operation.real(a.real, b.real);
  Number number{result, result != 0 ? 1 : 0, spread(operation, a, b, result)};
  if (operation.nature == Nature::approximated && std::isfinite(result) &&
      (operation.is_exact == nullptr || !operation.is_exact(a.real, result))) {
    constexpr double last_bits = 8;
    const bool is_relative = operation.name == "Pow" || operation.name == "Sqrt" ||
                             operation.name == "Exp" || operation.name == "Reciprocal";
    number.error +=
        last_bits * epsilon_of(dtype) * std::max(std::abs(result), is_relative ? 0.0 : 1.0);
  }
  return number;
}

/// `second` is null for a unary operator.
void combine(const Operation& operation, const Array& first, const Array* second, Array& result) {
  for_each_index(result.dims(), [&](const Dims& index, std::int64_t offset) {
    result.set(offset, apply(operation, first.dtype(), first.at(index),
                             second != nullptr ? second->at(index) : Number{}));
  });
}

Number converted(Number number, DType from, DType to) {
  if (is_floating(to)) {
    // Through a double it would be rounded twice.
    if (!is_floating(from) && to != DType::float64)
      number.real = static_cast<float>(number.integer);
    return number;
  }
  if (to == DType::boolean) {
    const bool is_open = number.error != 0 && !(std::abs(number.real) > number.error);
    return Number::whole(number.real != 0 ? 1 : 0, is_open ? Number::undecided : 0);
  }
  if (!is_floating(from)) return number;
  // Processors differ on a float that the type cannot hold.
  const double beyond = std::ldexp(1, dtype_bits(to) - (is_signed_integer(to) ? 1 : 0));
  const bool fits = number.real < beyond && number.real > (is_signed_integer(to) ? -beyond : -1);
  if (!fits || std::trunc(number.real - number.error) != std::trunc(number.real + number.error))
    return Number::whole(0, Number::undecided);
  return Number::whole(static_cast<Integer>(number.real));
}

void cast(Call& call) {
  const Array& from = call.numbers(0);
  Array& to = call.output();
  require(has_numbers(to.dtype()));
  for (std::int64_t i = 0; i < to.count(); ++i)
    to.set(i, converted(from.at(i), from.dtype(), to.dtype()));
}

void where(Call& call) {
  Array& result = call.output();
  const Array& condition = call.numbers(0);
  const std::array arms{&call.numbers(2), &call.numbers(1)};
  for_each_index(result.dims(), [&](const Dims& index, std::int64_t offset) {
    const Number truth = condition.at(index);
    Number chosen = arms[truth.integer != 0 ? 1 : 0]->at(index);
    chosen.error += truth.error;
    result.set(offset, chosen);
  });
}

void clip(Call& call) {
  Array& result = call.output() = call.numbers(0);
  for (const std::size_t side : {1, 2}) {
    const graph::Attribute* const old = call.node.attribute(side == 1 ? "min" : "max");
    Array bound(result.dtype(), {});
    const double widest = result.dtype() == DType::float64 && call.node.op().opset >= 12
                              ? std::numeric_limits<double>::max()
                              : std::numeric_limits<float>::max();
    if (call.node.has_input(side)) {
      bound.copy(0, call.numbers(side), 0);
    } else if (is_floating(result.dtype())) {
      bound.set(0, {old != nullptr ? old->real : side == 1 ? -widest : widest});
    } else {
      continue;
    }
    combine(side == 1 ? greatest : least, result, &bound, result);
  }
}

}  // namespace

bool compute_elementwise(Call& call) {
  const std::string_view op = call.op();
  const auto found = std::ranges::find(operations, op, &Operation::name);
  if (op == "Cast" || op == "CastLike") {
    cast(call);
  } else if (op == "Where") {
    where(call);
  } else if (op == "Clip") {
    clip(call);
  } else if (found == operations.end()) {
    return false;
  } else if (call.input_count() == 1 && (op == "Min" || op == "Max")) {
    call.output() = call.input(0);
  } else {
    combine(call.node.integer("fmod") != 0 ? remainder_like_dividend : *found, call.numbers(0),
            call.input_count() > 1 ? &call.numbers(1) : nullptr, call.output());
    for (std::size_t i = 2; i < call.input_count(); ++i)
      combine(*found, call.output(), &call.numbers(i), call.output());
  }
  return true;
}

}  // namespace dimwise::infer::constants
