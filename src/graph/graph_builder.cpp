#include "dimwise/graph_builder.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "dimwise/core/error.hpp"
#include "graph/recipe.hpp"
#include "graph/tensor.hpp"

namespace dimwise {

using graph::Recipe;

const Recipe& Recipe::of(const GraphBuilder& builder) {
  static const Recipe empty;
  return builder.recipe_ ? *builder.recipe_ : empty;
}

Recipe& Recipe::edit(GraphBuilder& builder) {
  if (!builder.recipe_) builder.recipe_ = std::make_unique<Recipe>();
  return *builder.recipe_;
}

namespace {

using Type = GraphBuilder::Type;
using Tensor = GraphBuilder::Tensor;

Type container(Type::Kind kind, DType key, Type item) {
  return {kind, key, std::nullopt, std::make_shared<const Type>(std::move(item))};
}

template <class Element, class Encode>
std::string pack(const std::vector<Element>& elements, DType dtype, Encode encode) {
  const auto width = static_cast<std::size_t>(dtype_bits(dtype));
  std::string bytes((elements.size() * width + 7) / 8, '\0');
  for (std::size_t i = 0; i < elements.size(); ++i) {
    const std::uint64_t bits = encode(elements[i]) & (~std::uint64_t{0} >> (64 - width));
    for (std::size_t bit = 0; bit < width; bit += 8) {
      char& byte = bytes[(i * width + bit) / 8];
      byte = static_cast<char>(static_cast<unsigned char>(byte) | (bits >> bit << (i * width % 8)));
    }
  }
  return bytes;
}

// The nearest 16-bit float with this many fraction bits; ties go to even.
std::uint64_t narrow_float(double x, int fraction_bits) {
  const std::uint64_t sign = std::signbit(x) ? 0x8000 : 0;
  const std::uint64_t infinity = 0x7fffU >> fraction_bits << fraction_bits;
  if (std::isnan(x)) return 0x7fff;
  if (std::isinf(x)) return sign | infinity;
  const int least_exponent = 2 - (1 << (14 - fraction_bits));
  const int exponent = x == 0 ? least_exponent : std::max(std::ilogb(x), least_exponent);
  const auto steps =
      static_cast<std::uint64_t>(std::nearbyint(std::ldexp(std::abs(x), fraction_bits - exponent)));
  const auto below = static_cast<std::uint64_t>(exponent - least_exponent) << fraction_bits;
  return sign | std::min(below + steps, infinity);
}

std::uint64_t real_bits(double x, DType dtype) {
  switch (dtype) {
    case DType::float16: return narrow_float(x, 10);
    case DType::bfloat16: return narrow_float(x, 7);
    case DType::float32: return std::bit_cast<std::uint32_t>(static_cast<float>(x));
    default: return std::bit_cast<std::uint64_t>(x);
  }
}

}  // namespace

Type Type::tensor(DType dtype, std::vector<Axis> axes) {
  return {Kind::tensor, dtype, std::move(axes), nullptr};
}
Type Type::unranked(DType dtype) { return {Kind::tensor, dtype, std::nullopt, nullptr}; }
Type Type::sequence(Type item) { return container(Kind::sequence, {}, std::move(item)); }
Type Type::optional(Type item) { return container(Kind::optional, {}, std::move(item)); }
Type Type::map(DType key, Type item) { return container(Kind::map, key, std::move(item)); }

Tensor Tensor::integers(DType dtype, std::vector<std::int64_t> dims,
                        const std::vector<std::int64_t>& elements) {
  if (!is_integer(dtype) && dtype != DType::boolean) {
    throw Error("bad-constant", fmt::format("{} is no integer type", dtype_name(dtype)));
  }
  return {dtype, std::move(dims), pack(elements, dtype, [&](std::int64_t element) {
            if (graph::holds_integer(dtype, element)) return static_cast<std::uint64_t>(element);
            throw Error("bad-constant",
                        fmt::format("{} cannot hold {}", dtype_name(dtype), element));
          })};
}

Tensor Tensor::reals(DType dtype, std::vector<std::int64_t> dims,
                     const std::vector<double>& elements) {
  if (!is_floating(dtype) || dtype_bits(dtype) < 16) {
    throw Error("bad-constant",
                fmt::format("{} is no floating-point type of 16 bits or more", dtype_name(dtype)));
  }
  return {dtype, std::move(dims),
          pack(elements, dtype, [&](double element) { return real_bits(element, dtype); })};
}

Tensor Tensor::scalar(std::int64_t element) { return integers(DType::int64, {}, {element}); }

Tensor Tensor::list(const std::vector<std::int64_t>& elements) {
  return integers(DType::int64, {static_cast<std::int64_t>(elements.size())}, elements);
}

GraphBuilder::Attribute::Attribute(std::string key, std::initializer_list<const char*> list)
    : name(std::move(key)), value(std::vector<std::string>(list.begin(), list.end())) {}
GraphBuilder::Attribute::Attribute(std::string key, DType dtype)
    : name(std::move(key)), value(static_cast<std::int64_t>(dtype)) {}
GraphBuilder::Attribute::Attribute(std::string key, const GraphBuilder& body)
    : name(std::move(key)), value(std::make_shared<const GraphBuilder>(body)) {}

GraphBuilder::GraphBuilder() = default;
GraphBuilder::GraphBuilder(const GraphBuilder& other)
    : recipe_(std::make_unique<Recipe>(Recipe::of(other))) {}
GraphBuilder::GraphBuilder(GraphBuilder&& other) noexcept = default;
GraphBuilder& GraphBuilder::operator=(GraphBuilder&& other) noexcept = default;
GraphBuilder::~GraphBuilder() = default;

GraphBuilder& GraphBuilder::operator=(const GraphBuilder& other) {
  if (this != &other) *this = GraphBuilder(other);
  return *this;
}

GraphBuilder& GraphBuilder::opset(int version) { return opset("", version); }

GraphBuilder& GraphBuilder::opset(std::string domain, int version) {
  Recipe::edit(*this).opsets.push_back({std::move(domain), version});
  return *this;
}

GraphBuilder& GraphBuilder::input(std::string name, DType dtype, std::vector<Axis> axes) {
  return input(std::move(name), Type::tensor(dtype, std::move(axes)));
}

GraphBuilder& GraphBuilder::input(std::string name) { return input(std::move(name), Type{}); }

GraphBuilder& GraphBuilder::input(std::string name, Type type) {
  Recipe::edit(*this).inputs.push_back({std::move(name), std::move(type)});
  return *this;
}

GraphBuilder& GraphBuilder::constant(std::string name, Tensor tensor) {
  Recipe::edit(*this).constants.push_back({std::move(name), std::move(tensor)});
  return *this;
}

GraphBuilder& GraphBuilder::weight(std::string name, DType dtype, std::vector<std::int64_t> dims) {
  return constant(std::move(name), {dtype, std::move(dims), std::nullopt});
}

GraphBuilder& GraphBuilder::node(std::string op, std::vector<std::string> inputs,
                                 std::vector<std::string> outputs,
                                 std::vector<Attribute> attributes, std::string name) {
  Recipe::edit(*this).nodes.push_back({std::move(op), std::move(inputs), std::move(outputs),
                                       std::move(attributes), std::move(name)});
  return *this;
}

GraphBuilder& GraphBuilder::output(std::string name) { return output(std::move(name), Type{}); }

GraphBuilder& GraphBuilder::output(std::string name, Type type) {
  Recipe::edit(*this).outputs.push_back({std::move(name), std::move(type)});
  return *this;
}

GraphBuilder& GraphBuilder::declare(std::string name, Type type) {
  Recipe::edit(*this).declarations.push_back({std::move(name), std::move(type)});
  return *this;
}

GraphBuilder& GraphBuilder::function(std::string op, GraphBuilder body,
                                     std::vector<Attribute> defaults) {
  Recipe::edit(*this).functions.push_back({std::move(op), std::move(body), std::move(defaults)});
  return *this;
}

}  // namespace dimwise
