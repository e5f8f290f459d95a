// Reductions, running sums and products of matrices.
#include <algorithm>

#include "infer/rules/constants/call.hpp"
#include "infer/rules/constants/sum.hpp"

namespace dimwise::infer::constants {
namespace {

/// A larger product would take seconds here.
constexpr double most_terms = 1 << 26;

Number extreme(const std::vector<Number>& all, DType dtype, bool is_greatest) {
  Number best = all.front();
  double error = 0;
  for (const Number next : all) {
    require(!std::isnan(next.real));
    const auto order = is_floating(dtype) ? next.real <=> best.real : next.integer <=> best.integer;
    if (is_greatest ? std::is_gt(order) : std::is_lt(order)) best = next;
    error = std::max(error, next.error);
  }
  best.error = error;
  return best;
}

Number reduced(std::string_view op, DType dtype, const std::vector<Number>& all) {
  if (op == "ReduceMax" || op == "ReduceMin") return extreme(all, dtype, op == "ReduceMax");
  const auto count = static_cast<double>(all.size());
  const double unit = is_floating(dtype) ? epsilon_of(dtype) : 0;
  if (op == "ReduceProd") {
    Number product = Number::whole(1);
    for (const Number next : all) product = times(product, next);
    require(std::abs(product.real) < 0x1p31);
    product.error += (count - 1) * unit * std::abs(product.real);
    return product;
  }
  Sum sum;
  const bool squares = op == "ReduceSumSquare" || op == "ReduceL2";
  for (const Number next : all) sum.add(squares ? times(next, next) : next);
  const Number total = sum.total(dtype);
  if (op == "ReduceSum" || op == "ReduceSumSquare") return total;
  require(is_floating(dtype) && (op == "ReduceMean" || op == "ReduceL2"));
  const double result = squares ? std::sqrt(total.real) : total.real / count;
  const double error = squares ? std::sqrt(total.real + total.error) - result : total.error / count;
  return {result, 0, error + (2 * unit * std::abs(result))};
}

void reduce(Call& call) {
  const Array& from = call.numbers(0);
  require(from.count() > 0 && !call.named_axes().empty());
  Dims kept = from.dims();
  Dims along(kept.size(), 1);
  for (const int axis : call.named_axes()) {
    along[axis] = from.dims()[axis];
    kept[axis] = 1;
  }
  std::vector<Number> all;
  for_each_index(kept, [&](const Dims& index, std::int64_t offset) {
    all.clear();
    for_each_index(along, [&](const Dims& within, std::int64_t /*offset*/) {
      all.push_back(from.at(from.offset(index) + from.offset(within)));
    });
    call.output().set(offset, reduced(call.op(), from.dtype(), all));
  });
}

void running_sum(Call& call) {
  const Array& from = call.numbers(0);
  const int axis = call.axis();
  const std::int64_t length = from.dims()[axis];
  const bool is_reversed = call.node.integer("reverse") != 0;
  const bool is_exclusive = call.node.integer("exclusive") != 0;
  Dims lines = from.dims();
  lines[axis] = 1;
  for_each_index(lines, [&](Dims index, std::int64_t /*offset*/) {
    Sum sum;
    for (std::int64_t i = 0; i < length; ++i) {
      index[axis] = is_reversed ? length - 1 - i : i;
      if (!is_exclusive) sum.add(from.at(index));
      call.output().set(from.offset(index), sum.total(from.dtype()));
      if (is_exclusive) sum.add(from.at(index));
    }
  });
}

/// A MatMul as an Einsum. Stacked axes count from the last.
Labels labels_of_product(int left, int right) {
  constexpr int row = -1;
  constexpr int inner = -2;
  constexpr int column = -3;
  const auto stacked = [](int rank, const Axes& last) {
    Axes labels;
    for (int axis = rank - 2; axis > 0; --axis) labels.push_back(axis);
    labels.append(last);
    return labels;
  };
  Labels labels{{left == 1 ? Axes{inner} : stacked(left, {row, inner}),
                 right == 1 ? Axes{inner} : stacked(right, {inner, column})},
                stacked(std::max(left, right), {})};
  if (left > 1) labels.output.push_back(row);
  if (right > 1) labels.output.push_back(column);
  return labels;
}

void contract(Call& call, const Labels& labels) {
  Array& result = call.output();
  require(std::ssize(labels.output) == result.rank());
  // The axes of the result come first, and then those that are summed over.
  Axes order = labels.output;
  Dims summed;
  auto terms = static_cast<double>(result.count());
  std::vector<const Array*> operands;
  std::vector<Dims> places(labels.inputs.size());
  for (std::size_t i = 0; i < labels.inputs.size(); ++i) {
    const Array& operand = *operands.emplace_back(&call.numbers(i));
    require(operand.count() > 0 && std::ssize(labels.inputs[i]) == operand.rank());
    for (int axis = 0; axis < operand.rank(); ++axis) {
      const int label = labels.inputs[i][axis];
      const std::int64_t place = std::ranges::find(order, label) - order.begin();
      places[i].push_back(place);
      if (place == std::ssize(order)) {
        order.push_back(label);
        summed.push_back(1);
      }
      if (place < result.rank()) continue;
      std::int64_t& size = summed[place - result.rank()];
      if (size == 1) terms *= static_cast<double>(size = operand.dims()[axis]);
    }
  }
  require(terms <= most_terms);
  for_each_index(result.dims(), [&](const Dims& outer, std::int64_t offset) {
    Sum sum;
    for_each_index(summed, [&](const Dims& inner, std::int64_t /*offset*/) {
      Number term = Number::whole(1);
      for (std::size_t i = 0; i < operands.size(); ++i) {
        Dims index = places[i];
        for (std::int64_t& at : index)
          at = at < result.rank() ? outer[at] : inner[at - result.rank()];
        term = times(term, operands[i]->at(index));
      }
      // Each product of a chain is rounded.
      if (operands.size() > 2 && is_floating(result.dtype()))
        term.error +=
            std::abs(term.real) * epsilon_of(result.dtype()) * static_cast<double>(operands.size());
      sum.add(term);
    });
    result.set(offset, sum.total(result.dtype()));
  });
}

void general_product(Call& call) {
  Labels labels = labels_of_product(2, 2);
  if (call.node.integer("transA") != 0) std::ranges::reverse(labels.inputs[0]);
  if (call.node.integer("transB") != 0) std::ranges::reverse(labels.inputs[1]);
  contract(call, labels);
  Array& result = call.output();
  require(is_floating(result.dtype()) && call.real("beta", 1) != 0);
  for_each_index(result.dims(), [&](const Dims& index, std::int64_t offset) {
    Sum sum;
    sum.add(times(result.at(offset), {call.real("alpha", 1)}));
    if (call.node.has_input(2)) sum.add(times(call.numbers(2).at(index), {call.real("beta", 1)}));
    result.set(offset, sum.total(result.dtype()));
  });
}

}  // namespace

bool compute_sums(Call& call) {
  if (call.axes.family() == Family::reduce) {
    reduce(call);
  } else if (call.op() == "CumSum") {
    running_sum(call);
  } else if (call.op() == "MatMul") {
    contract(call, labels_of_product(call.input(0).rank(), call.input(1).rank()));
  } else if (call.op() == "Gemm") {
    general_product(call);
  } else if (call.axes.family() == Family::einsum) {
    contract(call, call.axes.labels());
  } else {
    return false;
  }
  return true;
}

}  // namespace dimwise::infer::constants
