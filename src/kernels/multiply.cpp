// Chooses how to multiply matrices, and shares the work among threads.
#include <algorithm>
#include <type_traits>
#include <utility>

#include "kernels/loops.hpp"
#include "kernels/multiply_large.hpp"
#include "kernels/multiply_simd.hpp"

namespace dimwise::kernels {
namespace {

using std::byte;
using std::int64_t;

// Any strides and sizes. Integers come as unsigned, and are widened so that none is promoted to
// int.
template <class T>
void multiply_plainly(const Products& job) {
  using Sum = std::conditional_t<std::is_floating_point_v<T>, T, std::uint64_t>;
  const ProductAxis columns = job.columns;
  for (int64_t i = 0; i < job.count.size; ++i) {
    for (int64_t row = 0; row < job.rows.size; ++row) {
      T* const out = static_cast<T*>(job.out) + (i * job.count.out) + (row * job.rows.out);
      for (int64_t j = 0; j < columns.size; ++j) out[j * columns.out] = 0;
      for (int64_t k = 0; k < job.inner.size; ++k) {
        const Sum a = static_cast<const T*>(
            job.a)[(i * job.count.a) + (row * job.rows.a) + (k * job.inner.a)];
        const T* const b = static_cast<const T*>(job.b) + (i * job.count.b) + (k * job.inner.b);
        for (int64_t j = 0; j < columns.size; ++j)
          out[j * columns.out] += static_cast<T>(a * b[j * columns.b]);
      }
    }
  }
}

ProductKernel plain_product(DType type) {
  if (type == DType::float32) return multiply_plainly<float>;
  if (type == DType::float64) return multiply_plainly<double>;
  switch (dtype_bits(type)) {
    case 8: return multiply_plainly<std::uint8_t>;
    case 16: return multiply_plainly<std::uint16_t>;
    case 32: return multiply_plainly<std::uint32_t>;
    default: return multiply_plainly<std::uint64_t>;
  }
}

ProductAxis mirrored(ProductAxis axis) { return {axis.size, axis.b, axis.a, axis.out}; }

// The transposed product, bᵀ·aᵀ, has the same elements with rows and columns exchanged.
Products transposed(const Products& job) {
  return {job.out,
          job.b,
          job.a,
          mirrored(job.columns),
          mirrored(job.rows),
          mirrored(job.inner),
          mirrored(job.count)};
}

Products moved(Products job, const ProductAxis& along, int64_t steps, int64_t element) {
  job.out = static_cast<byte*>(job.out) + (along.out * steps * element);
  job.a = static_cast<const byte*>(job.a) + (along.a * steps * element);
  job.b = static_cast<const byte*>(job.b) + (along.b * steps * element);
  return job;
}

void multiply_batch(DType type, Products job) {
  const bool has_long_columns = job.columns.out == 1 && job.columns.size > 1;
  if (!has_long_columns && job.rows.out == 1 && job.rows.size > 1) job = transposed(job);
  if (multiply_large(type, job)) return;
  const bool is_contiguous = job.columns.out == 1 || job.columns.size == 1;
  ProductKernel kernel = is_contiguous && job.inner.size != 0 ? vector_product(type) : nullptr;
  if (kernel == nullptr) kernel = plain_product(type);

  // A byte moved takes about as long as four multiplications.
  const double work = static_cast<double>(job.count.size * job.rows.size * job.columns.size) *
                      static_cast<double>(std::max<int64_t>(job.inner.size, 16)) / 4;
  ProductAxis Products::* shared =
      job.rows.size >= job.columns.size ? &Products::rows : &Products::columns;
  if (job.count.size >= 8 || job.count.size % thread_limit() == 0) shared = &Products::count;
  const int64_t unit = shared == &Products::count ? 1 : 16;
  const int64_t size = (job.*shared).size;
  for_ranges(blocks_in(size, unit), static_cast<int64_t>(std::min(work, 1e18)),
             [&](int64_t first, int64_t last) {
               Products part = moved(job, job.*shared, first * unit, dtype_bits(type) / 8);
               (part.*shared).size = std::min(last * unit, size) - (first * unit);
               kernel(part);
             });
}

using BatchAxes = SmallVector<ProductAxis, 8>;

// Drops axes of size 1, and merges neighbours where all three strides allow.
BatchAxes merged_batch(std::span<const ProductAxis> batch) {
  BatchAxes axes;
  for (const ProductAxis& axis : batch) {
    if (axis.size == 1) continue;
    const bool continues = !axes.empty() && axes.back().a == axis.a * axis.size &&
                           axes.back().b == axis.b * axis.size &&
                           axes.back().out == axis.out * axis.size;
    if (continues) {
      axes.back() = {axes.back().size * axis.size, axis.a, axis.b, axis.out};
    } else {
      axes.push_back(axis);
    }
  }
  return axes;
}

void multiply_each(DType type, const Products& job, std::span<const ProductAxis> outer) {
  if (outer.empty()) return multiply_batch(type, job);
  for (int64_t i = 0; i < outer[0].size; ++i) {
    multiply_each(type, moved(job, outer[0], i, dtype_bits(type) / 8), outer.subspan(1));
  }
}

}  // namespace

bool can_multiply(DType type) {
  return type == DType::float32 || type == DType::float64 ||
         (is_integer(type) && dtype_bits(type) >= 8);
}

void multiply(DType type, void* out, const void* a, const void* b, const Product& product) {
  Products job{out, a, b, product.rows, product.columns, product.inner, {}};
  job.rows.b = job.columns.a = job.inner.out = 0;
  BatchAxes batch = merged_batch(product.batch);
  const auto is_empty = [](const ProductAxis& axis) { return axis.size == 0; };
  if (is_empty(job.rows) || is_empty(job.columns) || std::ranges::any_of(batch, is_empty)) return;
  if (is_empty(job.inner)) {
    // No element is read, so no stride of an operand may be followed.
    job.rows.a = job.columns.b = 0;
    for (ProductAxis& axis : batch) axis.a = axis.b = 0;
  }
  if (!batch.empty()) {
    const ProductAxis* const longest = std::ranges::max_element(batch, {}, &ProductAxis::size);
    job.count = *longest;
    batch.erase(longest);
  }
  multiply_each(type, job, batch);
}

}  // namespace dimwise::kernels
