#include "guard/contents.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "conditions/study.hpp"
#include "graph/tensor.hpp"

namespace dimwise::analysis {
namespace {

template <class Real>
double real_at(const TensorRef& given, std::size_t index) {
  Real real = 0;
  std::memcpy(&real, static_cast<const char*>(given.data) + index * sizeof(Real), sizeof(Real));
  return real;
}

bool read_first(const TensorRef& given, std::int64_t count, Dims& elements) {
  graph::Tensor tensor{given.dtype, true, false, Dims{count}};
  tensor.bytes = {static_cast<const char*>(given.data),
                  static_cast<std::size_t>(*graph::byte_count(tensor))};
  return graph::read_integers(tensor, elements);
}

GuardError wrong_element(const TensorRef& given, std::size_t index, std::string_view wanted) {
  return {{GuardCode::broken_condition, std::string(given.name)},
          fmt::format("input '{}' must hold {} as its element {}: it was assumed", given.name,
                      wanted, index)};
}

std::optional<GuardError> check_reals(const GuardPlan::Contents& wanted, const TensorRef& given) {
  for (std::size_t i = 0; i < wanted.reals.size(); ++i) {
    const double real =
        given.dtype == DType::float32 ? real_at<float>(given, i) : real_at<double>(given, i);
    if (real != wanted.reals[i]) return wrong_element(given, i, fmt::format("{}", wanted.reals[i]));
  }
  return std::nullopt;
}

std::optional<GuardError> check_integers(const GuardPlan::Contents& wanted, const TensorRef& given,
                                         std::span<const std::int64_t> sizes) {
  if (wanted.integers.empty()) return std::nullopt;
  Dims elements;
  const bool is_readable = read_first(given, std::ssize(wanted.integers), elements);
  for (std::size_t i = 0; i < wanted.integers.size(); ++i) {
    const GuardPlan::Formula& formula = wanted.integers[i];
    std::int64_t element = 0;
    if (!formula.program.evaluate_at(sizes, std::span(&element, 1))) continue;
    if (!is_readable || elements[i] != element) return wrong_element(given, i, formula.text);
  }
  return std::nullopt;
}

}  // namespace

Dims variant_for(const GuardPlan& plan, std::span<const TensorRef> inputs, bool has_ranked_scalar) {
  Dims key;
  for (std::size_t i = 0; i < plan.flags.size(); ++i) {
    const infer::Flag& flag = plan.study->inference().flags[i];
    const auto given =
        std::ranges::find(inputs, plan.tensors[plan.flags[i]].name, &TensorRef::name);
    Dims value;
    if (given == inputs.end() || given->data == nullptr || !read_first(*given, 1, value)) {
      key.push_back(GuardPlan::unbound);
    } else if (flag.has_other_values) {
      key.push_back(std::ranges::find(flag.values, value[0]) - flag.values.begin());
    } else {
      key.push_back(value[0] == 0 ? 0 : 1);
    }
  }
  for (const TensorRef& given : inputs.first(has_ranked_scalar ? inputs.size() : 0)) {
    const std::uint32_t index = plan.input_index.at(given.name);
    const GuardPlan::Tensor& tensor = plan.tensors[index];
    if (!tensor.has_rank || !tensor.axes.empty() || given.shape.empty()) continue;
    key.push_back(index);
    key.push_back(std::ssize(given.shape));
  }
  if (std::ranges::count(key, GuardPlan::unbound) == std::ssize(key)) key.clear();
  return key;
}

std::optional<GuardError> check_contents(const GuardPlan& plan, std::span<const TensorRef> inputs,
                                         std::span<const std::int64_t> sizes) {
  for (const GuardPlan::Contents& wanted : plan.contents) {
    const std::string_view name = plan.tensors[wanted.tensor].name;
    const auto given = std::ranges::find(inputs, name, &TensorRef::name);
    if (given == inputs.end() || given->data == nullptr) continue;
    if (auto fault = check_reals(wanted, *given)) return fault;
    if (auto fault = check_integers(wanted, *given, sizes)) return fault;
  }
  return std::nullopt;
}

}  // namespace dimwise::analysis
