#include "kernels/multiply_large.hpp"

#include <algorithm>
#include <limits>
#include <utility>

#include "dimwise/einops/large_products.hpp"

#if defined(DIMWISE_HAVE_CBLAS)
#include <cblas.h>
#endif

namespace dimwise::kernels {
namespace {

thread_local const LargeProducts* front = nullptr;

bool has_whole_rows(const Matrices& one) {
  return one.strides[2] == 1 && one.strides[1] >= one.shape[2];
}

bool suits_blas(const Matrices& one) {
  const auto [count, rows, columns] = one.shape;
  const auto [next, down, across] = one.strides;
  return next >= 0 && std::max({rows, columns, down, across}) <= std::numeric_limits<int>::max() &&
         (has_whole_rows(one) || (down == 1 && across >= rows));
}

#if defined(DIMWISE_HAVE_CBLAS)
template <class T>
void multiply_with(auto gemm, const Matrices& out, const Matrices& a, const Matrices& b) {
  const auto turn = [](const Matrices& one) {
    return has_whole_rows(one) ? CblasNoTrans : CblasTrans;
  };
  const auto pitch = [](const Matrices& one) {
    return static_cast<int>(one.strides[has_whole_rows(one) ? 1 : 2]);
  };
  for (std::int64_t i = 0; i < out.shape[0]; ++i) {
    const auto start = [i](const Matrices& one) {
      return static_cast<T*>(one.data) + (i * one.strides[0]);
    };
    gemm(CblasRowMajor, turn(a), turn(b), static_cast<int>(out.shape[1]),
         static_cast<int>(out.shape[2]), static_cast<int>(a.shape[2]), T{1}, start(a), pitch(a),
         start(b), pitch(b), T{0}, start(out), pitch(out));
  }
}
#endif

}  // namespace

LargeProducts::LargeProducts() : outer_(std::exchange(front, this)) {}

LargeProducts::~LargeProducts() { front = outer_; }

bool multiply_large(DType type, const Products& job) {
  // BLAS packs both operands, which pays only when all three sizes are large. Without OpenMP, its
  // threads make up for that sooner.
#if defined(_OPENMP)
  constexpr std::int64_t least_side = 384;
#else
  constexpr std::int64_t least_side = 128;
#endif
  if (!is_floating(type) ||
      std::min({job.rows.size, job.columns.size, job.inner.size}) < least_side) {
    return false;
  }
  const auto stack = [&](const void* data, const ProductAxis& rows, const ProductAxis& columns,
                         std::int64_t ProductAxis::* stride) {
    return Matrices{const_cast<void*>(data),
                    type,
                    {job.count.size, rows.size, columns.size},
                    {job.count.*stride, rows.*stride, columns.*stride}};
  };
  const Matrices out = stack(job.out, job.rows, job.columns, &ProductAxis::out);
  const Matrices a = stack(job.a, job.rows, job.inner, &ProductAxis::a);
  const Matrices b = stack(job.b, job.inner, job.columns, &ProductAxis::b);
  if (!suits_blas(a) || !suits_blas(b) || !suits_blas(out) || !has_whole_rows(out)) return false;
  if (front != nullptr && front->multiply(out, a, b)) return true;
#if defined(DIMWISE_HAVE_CBLAS)
  type == DType::float32 ? multiply_with<float>(cblas_sgemm, out, a, b)
                         : multiply_with<double>(cblas_dgemm, out, a, b);
  return true;
#else
  return false;
#endif
}

}  // namespace dimwise::kernels
