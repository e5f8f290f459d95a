// Matrix products, plain, fused and quantized, and the other operators of linear algebra.
#include "infer/rules/network/matmul.hpp"

#include <algorithm>

#include "infer/driver.hpp"
#include "infer/rules/network/families.hpp"
#include "infer/rules/network/operands.hpp"
#include "infer/rules/workspaces.hpp"

namespace dimwise::infer {
namespace {

void require_inner_sizes(Site& site, Expr left, Expr right) {
  if (left.is(right)) return;
  site.require(left == right, "needs its inner sizes, {} and {}, to agree", left, right);
}

/// The axes before the last two.
Shape batch_of(const Shape& shape) { return shape.slice(0, std::max(shape.rank() - 2, 0)); }

/// ONNX Runtime 1.24 broadcasts a batch axis to the larger size, which fails for 0 against 1,
/// unless it can treat the whole product as one of two matrices.
void caution_empty_batch(Site& site, const Shape& a, const Shape& b, Cond is_one_matrix) {
  for (int back = 1; back <= std::max(a.rank(), b.rank()); ++back) {
    const Expr left = back <= a.rank() ? a[a.rank() - back] : 1;
    const Expr right = back <= b.rank() ? b[b.rank() - back] : 1;
    if (left.is(right)) continue;
    site.caution_in(release_1_24, (left >= 1 && right >= 1) || left == right || is_one_matrix,
                    "needs no empty batch axis to be broadcast");
  }
}

}  // namespace

Shape matmul_shape(Site& site, const Shape& a, const Shape& b) {
  if (a.empty() || b.empty()) site.fail("needs matrices or vectors, not scalars");
  require_inner_sizes(site, a.back(), b[std::max(b.rank() - 2, 0)]);
  Shape result = batch_of(a);
  if (b.rank() == 1) {
    caution_empty_batch(site, a.slice(0, a.rank() - 1), {}, false);
  } else if (const Shape batch = batch_of(b); !batch.empty() && !result.is(batch)) {
    result = site.broadcast(result, batch);
    caution_empty_batch(site, batch_of(a), batch, a.rank() >= b.rank() && batch.count() == 1);
  }
  if (a.rank() >= 2) result.push_back(a[a.rank() - 2]);
  if (b.rank() >= 2) result.push_back(b.back());
  return result;
}

Products matmul_products(const InferredNode& node) {
  return {{node.output_shape().times({node.shape(0).at(-1)})}};
}

namespace network {
namespace {

void matmul(Site& site) { site.set_output(0, matmul_shape(site, site.shape(0), site.shape(1))); }

/// A vector stays as it is.
Shape transposed_if(bool is_transposed, Shape shape) {
  if (is_transposed && shape.rank() >= 2) std::swap(shape[shape.rank() - 2], shape.back());
  return shape;
}

Shape left_matrix(Site& site) {
  if (site.opset() >= 29) return site.shape(0);
  // The kernel takes a vector as one row. Only the loader objects, and it cannot see every rank.
  if (site.has(quirk::gemm_takes_a_vector) && site.driver().is_guarded() && site.has_rank(0) &&
      site.shape(0).rank() == 1) {
    site.differs_from_specification(true, "takes a vector as a matrix of one row");
    return {1, site.shape(0)[0]};
  }
  return site.shape(0, 2);
}

Shape gemm_shape(Site& site, int right, int bias) {
  const Shape a = left_matrix(site);
  Shape result = matmul_shape(site, transposed_if(site.flag("transA"), a),
                              transposed_if(site.flag("transB"), site.shape(right, 2)));
  if (site.has_rank(bias)) site.require_broadcast_to(site.shape(bias), result, "the bias");
  return result;
}

void gemm(Site& site) { site.set_output(0, site.dtype(0), gemm_shape(site, 1, 2)); }

void qgemm(Site& site) {
  const Shape result = gemm_shape(site, 3, 6);
  require_per_tensor(site, {1, 2, 7, 8});
  require_per_channel(site, {4}, result.back());
  if (site.has_rank(4)) site.require_shape(5, site.shape(4), "the zero points of B");
  site.set_output(0, site.has_input(8) ? site.dtype(8) : DType::float32, result);
}

Shape fused_operand(Site& site, int i, std::string_view transposed, std::string_view batched) {
  Shape shape = site.shape(i);
  if (site.flag(batched)) {
    if (shape.rank() < 3 || site.shape(1 - i).rank() != shape.rank()) {
      site.fail("needs inputs of one rank, at least 3, to use {}", batched);
    }
    std::rotate(shape.begin(), shape.begin() + 1, shape.end() - 1);
  }
  return transposed_if(site.flag(transposed), shape);
}

void fused_matmul(Site& site) {
  set_type(site, 0, site.dtype(0));
  const Shape a = fused_operand(site, 0, "transA", "transBatchA");
  const Shape b = fused_operand(site, 1, "transB", "transBatchB");
  site.set_output(0, matmul_shape(site, a, b));
  if (site.flag("transA") || site.flag("transBatchA") || site.flag("transBatchB")) {
    caution_empty_batch(site, batch_of(a), batch_of(b), false);
  }
}

/// Whether a scale or a zero point of this shape serves the whole of `b` or each of its columns.
Cond fits_columns(const Shape& parameter, const Shape& b) {
  Cond fits = is_single(parameter);
  if (fits.is_true() || b.rank() < 2) return fits;
  if (parameter.rank() == 1) return b.rank() == 2 ? fits || parameter[0] == b[1] : fits;
  fits = parameter.rank() == b.rank();
  for (int axis = 0; axis < b.rank() && !fits.is_false(); ++axis) {
    fits = fits && parameter[axis] == (axis == b.rank() - 2 ? 1 : b[axis]);
  }
  return fits;
}

void require_per_column(Site& site, int parameter, int right, Cond is_skipped = false) {
  if (!site.has_rank(parameter)) return;
  site.require(fits_columns(site.shape(parameter), site.shape(right)) || is_skipped,
               "needs input {} to hold one value, or one for each column", parameter);
  const Shape& b = site.shape(right);
  if (site.shape(parameter).rank() > 1 && b.rank() > 1) {
    site.caution_in(all_releases, b[b.rank() - 2] >= 1,
                    "needs columns that are not empty to quantize each apart");
  }
}

/// The specification also allows one for each row.
void require_not_per_row(Site& site, std::initializer_list<int> inputs) {
  for (const int i : inputs) {
    if (!site.has_rank(i)) continue;
    require_implemented(site, is_single(site.shape(i)), "one scale and zero point for all rows");
  }
}

void matmul_integer(Site& site) {
  matmul(site);
  require_not_per_row(site, {2});
  require_per_column(site, 3, 1);
}

void matmul_integer16(Site& site) {
  const bool is_unsigned = site.dtype(0) == DType::uint16 && site.dtype(1) == DType::uint16;
  set_type(site, 0, is_unsigned ? DType::uint32 : DType::int32);
  matmul(site);
}

void qlinear_matmul(Site& site) {
  site.set_output(0, matmul_shape(site, site.shape(0), site.shape(3)));
  require_not_per_row(site, {1, 2, 6, 7});
  require_per_column(site, 4, 3);
  require_per_column(site, 5, 3);
}

/// A product of integers that is scaled to floating point, with a bias.
void scaled_matmul(Site& site, int b_scale, int b_zero_point, int bias) {
  const Shape& b = site.shape(1);
  const Shape result = matmul_shape(site, site.shape(0), b);
  site.set_output(0, result);
  // The kernel returns before these checks if the result is empty.
  const Cond is_empty = result.count() == 0;
  require_per_column(site, b_zero_point, 1, is_empty);
  if (site.has_rank(bias)) {
    const Expr given = site.shape(bias).count();
    site.require(given == b.back() || is_empty, "needs a bias of {} elements", b.back());
  }
  // ONNX Runtime applies scales of any other shape in a second pass, whose checks are erratic.
  if (site.has_rank(b_scale) && !sym::proves(fits_columns(site.shape(b_scale), b))) {
    site.incomplete("has scales that may not match the columns of its weights");
  }
}

void dynamic_quantize_matmul(Site& site) {
  set_type(site, 0, site.dtype(0));
  scaled_matmul(site, 2, 3, 4);
}

void matmul_integer_to_float(Site& site) {
  set_type(site, 0, site.dtype(2));
  scaled_matmul(site, 3, 5, 6);
  require_per_tensor(site, {4});
  if (site.has_rank(2) && !sym::proves(is_single(site.shape(2)))) {
    site.incomplete("has more than one scale for its first input");
  }
}

void grouped_matmul(Site& site) {
  const Shape tokens = site.shape(0, 2);
  const Shape weights = transposed_if(site.flag("transB"), site.shape(1, 3));
  const Shape groups = site.shape(2, 2);
  require_inner_sizes(site, tokens[1], weights[1]);
  const Expr rows = site.agree(tokens[0], groups[0], "needs group indices for each row");
  require_optional_shape(site, 3, {weights[0], weights[2]}, "the bias");
  require_elements_below(site, 2, weights[0], "needs indices of its {} groups");
  site.set_output(0, {rows, groups[1], weights[2]});
}

void det(Site& site) {
  const Shape& x = site.shape(0, 2, max_rank);
  site.require(x[x.rank() - 2] == x.back(), "needs square matrices");
  site.set_output(0, batch_of(x));
}

void inverse(Site& site) {
  set_type(site, 0, site.dtype(0));
  const Shape& x = site.shape(0, 2, max_rank);
  site.caution(x[x.rank() - 2] == x.back(),
               "needs square matrices, which ONNX Runtime does not check");
  site.set_output(0, x);
}

void cdist(Site& site) {
  const Shape a = site.shape(0, 2);
  const Shape b = site.shape(1, 2);
  const Expr width = site.agree(a[1], b[1], "needs points with the same number of coordinates");
  site.require_for_kernel(width >= 1, "needs points with at least one coordinate");
  site.set_output(0, site.dtype(0), {a[0], b[0]});
}

Products fused_matmul_products(const InferredNode& node) {
  const Shape left = node.shape(0);
  const int rows = node.integer("transBatchA") != 0 ? 0 : std::max(left.rank() - 2, 0);
  return {{node.output_shape().times({left.at(node.integer("transA") != 0 ? rows : -1)})}};
}

Products gemm_products(const InferredNode& node) {
  return {{node.shape(0).times({node.output_shape().at(1)})}};
}

template <int Weights>
constexpr OperatorCost gemm_cost{gemm_products, inputs_at(Weights)};

InputList oblong_matrices(const InferredNode& node) {
  return only_if(node.differ(0, -2, 0, -1), 0);
}

}  // namespace

void add_matmul_rules(OperatorTable& table) {
  table.add(domain::onnx, "Det", det, no_products, no_traits);
  table.add(domain::onnx, "Gemm", gemm, gemm_cost<1>, is_total);
  table.add(domain::onnx, "GroupedMatMul", grouped_matmul, uncounted, no_traits);
  table.add(domain::onnx, "MatMul", matmul, matmul_cost.with(workspace::matrix_list), is_total);
  table.add(domain::onnx, "MatMulInteger", matmul_integer, matmul_cost.with(workspace::matrix_list),
            no_traits);
  table.add(domain::onnx, "QLinearMatMul", qlinear_matmul,
            OperatorCost{matmul_products, inputs_at(3)}, no_traits);
  table.add(domain::microsoft, "CDist", cdist, uncounted, no_traits);
  table.add(domain::microsoft, "DynamicQuantizeMatMul", dynamic_quantize_matmul,
            matmul_cost.with(workspace::quantized_input), no_traits);
  table.add(domain::microsoft, "FusedGemm", gemm, gemm_cost<1>, no_traits);
  table.add(
      domain::microsoft, {"FusedMatMul", "FusedMatMulActivation", "TransposeMatMul"}, fused_matmul,
      OperatorCost{fused_matmul_products, inputs_at(1)}.with(workspace::matrix_list), no_traits);
  table.add(domain::microsoft, "Inverse", inverse, no_products, no_traits, oblong_matrices);
  table.add(domain::microsoft, "MatMulInteger16", matmul_integer16, matmul_cost, no_traits);
  table.add(domain::microsoft, "MatMulIntegerToFloat", matmul_integer_to_float, matmul_cost,
            no_traits);
  table.add(domain::microsoft, "QGemm", qgemm, gemm_cost<3>, no_traits);
}

}  // namespace network
}  // namespace dimwise::infer
