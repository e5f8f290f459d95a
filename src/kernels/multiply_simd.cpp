#include "kernels/multiply_simd.hpp"

#include <algorithm>
#include <array>
#include <cstdint>

#include "dimwise/core/compiler.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/multiply_simd.cpp"
#include <hwy/foreach_target.h>
// Highway must follow foreach_target.h.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace dimwise::kernels::HWY_NAMESPACE {  // NOLINT(readability-identifier-naming)
namespace {

#if HWY_TARGET != HWY_SCALAR
namespace hn = hwy::HWY_NAMESPACE;
using std::int64_t;

// A tile of 6 rows by 2 vectors, two vectors of b and one element of a fill 15 of 16 registers.
constexpr int tile_rows = 6;
// A panel of b this deep stays in the first-level cache.
constexpr int64_t deepest_panel = 256;
// And this many rows of a stay in the second while every panel passes.
constexpr int64_t most_rows = 192;

template <class V>
HWY_INLINE V multiply_add(V a, V b, V sum) {
  if constexpr (hwy::IsFloat<hn::TFromV<V>>()) {
    return hn::MulAdd(a, b, sum);
  } else {
    return hn::Add(hn::Mul(a, b), sum);
  }
}

/// Some columns of b, contiguous, and what they are multiplied with.
template <class T>
struct Panel {
  T* out;
  const T* a;
  const T* b;
  ProductAxis rows;
  ProductAxis inner;
  int64_t width;
  bool adds;  ///< to what an earlier panel left in the output
};

template <int Rows, int Vectors, class D, class T>
HWY_INLINE void multiply_tile(D d, T* out, const T* a, const Panel<T>& panel) {
  constexpr int64_t lanes = hn::MaxLanes(d);
  hn::Vec<D> sums[Rows][Vectors];  // NOLINT(*-avoid-c-arrays)
  DIMWISE_UNROLL(16)
  for (int i = 0; i < Rows * Vectors; ++i) sums[i / Vectors][i % Vectors] = hn::Zero(d);
  const T* b = panel.b;
  DIMWISE_UNROLL(2)
  for (int64_t k = 0; k < panel.inner.size; ++k) {
    hn::Vec<D> columns[Vectors];  // NOLINT(*-avoid-c-arrays)
    DIMWISE_UNROLL(2)
    for (int v = 0; v < Vectors; ++v)
      columns[v] = hn::LoadU(d, b + (k * panel.inner.b) + (v * lanes));
    DIMWISE_UNROLL(8)
    for (int row = 0; row < Rows; ++row) {
      const auto element = hn::Set(d, a[(row * panel.rows.a) + (k * panel.inner.a)]);
      DIMWISE_UNROLL(2)
      for (int v = 0; v < Vectors; ++v)
        sums[row][v] = multiply_add(element, columns[v], sums[row][v]);
    }
  }
  if (panel.width == Vectors * lanes) {
    DIMWISE_UNROLL(16)
    for (int i = 0; i < Rows * Vectors; ++i) {
      T* const place = out + (i / Vectors * panel.rows.out) + (i % Vectors * lanes);
      const auto sum = sums[i / Vectors][i % Vectors];
      hn::StoreU(panel.adds ? hn::Add(sum, hn::LoadU(d, place)) : sum, d, place);
    }
    return;
  }
  std::array<T, Rows * Vectors * lanes> whole;
  DIMWISE_UNROLL(16)
  for (int i = 0; i < Rows * Vectors; ++i)
    hn::StoreU(sums[i / Vectors][i % Vectors], d, &whole[i * lanes]);
  for (int row = 0; row < Rows; ++row) {
    T* const place = out + (row * panel.rows.out);
    for (int64_t j = 0; j < panel.width; ++j) {
      place[j] = whole[(row * Vectors * lanes) + j] + (panel.adds ? place[j] : 0);
    }
  }
}

template <int Vectors, class D, class T>
HWY_NOINLINE void multiply_panel(D d, const Panel<T>& given, ProductAxis count) {
  constexpr int most = Vectors == 1 ? 8 : tile_rows;
  Panel<T> panel = given;
  for (int64_t i = 0; i < count.size; ++i) {
    T* const out = given.out + (i * count.out);
    const T* const a = given.a + (i * count.a);
    panel.b = given.b + (i * count.b);
    const ProductAxis rows = panel.rows;
    int64_t row = 0;
    for (; row + most <= rows.size; row += most) {
      multiply_tile<most, Vectors>(d, out + (row * rows.out), a + (row * rows.a), panel);
    }
    if (row + 4 <= rows.size) {
      multiply_tile<4, Vectors>(d, out + (row * rows.out), a + (row * rows.a), panel);
      row += 4;
    }
    if (row + 2 <= rows.size) {
      multiply_tile<2, Vectors>(d, out + (row * rows.out), a + (row * rows.a), panel);
      row += 2;
    }
    if (row < rows.size) {
      multiply_tile<1, Vectors>(d, out + (row * rows.out), a + (row * rows.a), panel);
    }
  }
}

// With both operands contiguous along the inner axis and few results, vectors run along that axis.
template <class T>
void multiply_by_dots(const Products& job) {
  const hn::ScalableTag<T> d;
  constexpr int64_t lanes = hn::MaxLanes(d);
  const int64_t length = job.inner.size;
  for (int64_t i = 0; i < job.count.size; ++i) {
    for (int64_t row = 0; row < job.rows.size; ++row) {
      const T* const a = static_cast<const T*>(job.a) + (i * job.count.a) + (row * job.rows.a);
      T* const out = static_cast<T*>(job.out) + (i * job.count.out) + (row * job.rows.out);
      for (int64_t column = 0; column < job.columns.size; ++column) {
        const T* const b =
            static_cast<const T*>(job.b) + (i * job.count.b) + (column * job.columns.b);
        auto even = hn::Zero(d);
        auto odd = hn::Zero(d);
        int64_t k = 0;
        for (; k + (2 * lanes) <= length; k += 2 * lanes) {
          even = multiply_add(hn::LoadU(d, a + k), hn::LoadU(d, b + k), even);
          odd = multiply_add(hn::LoadU(d, a + k + lanes), hn::LoadU(d, b + k + lanes), odd);
        }
        T sum = hn::GetLane(hn::SumOfLanes(d, hn::Add(even, odd)));
        for (; k < length; ++k) sum += a[k] * b[k];
        out[column] = sum;
      }
    }
  }
}

template <class T>
HWY_INLINE void pack(T* packed, int64_t pitch, const T* b, ProductAxis inner, ProductAxis columns) {
  if (columns.size < pitch) std::fill_n(packed, inner.size * pitch, T{0});
  const std::array<Axis, 2> axes{{{inner.size, inner.b, pitch}, {columns.size, columns.b, 1}}};
  constexpr int64_t worth_a_plan = 256;
  if (inner.size * columns.size >= worth_a_plan) return copy(packed, b, sizeof(T), axes);
  for (int64_t k = 0; k < inner.size; ++k) {
    for (int64_t j = 0; j < columns.size; ++j)
      packed[(k * pitch) + j] = b[(k * inner.b) + (j * columns.b)];
  }
}

template <int Vectors, class D, class T>
void multiply_columns(D d, Panel<T> panel, int64_t column_stride, ProductAxis count) {
  constexpr int64_t pitch = Vectors * hn::MaxLanes(d);
  // Rows of b that lie far apart compete for the same cache sets, which matters if they are reused.
  const bool is_compact = std::abs(panel.inner.b) <= 4 * pitch || panel.rows.size <= 2 * tile_rows;
  if (column_stride == 1 && panel.width == pitch && is_compact) {
    return multiply_panel<Vectors>(d, panel, count);
  }
  alignas(64) std::array<T, deepest_panel * pitch> packed;
  for (int64_t i = 0; i < count.size; ++i) {
    Panel<T> one = panel;
    if (i == 0 || count.b != 0) {
      pack(packed.data(), pitch, panel.b + (i * count.b), panel.inner,
           {.size = panel.width, .b = column_stride});
    }
    one.out += i * count.out;
    one.a += i * count.a;
    one.b = packed.data();
    one.inner.b = pitch;
    multiply_panel<Vectors>(d, one, {});
  }
}

template <class T>
void multiply_block(Panel<T> block, ProductAxis columns, ProductAxis count) {
  const hn::ScalableTag<T> d;
  const hn::Full128<T> narrow;
  constexpr int64_t lanes = hn::MaxLanes(d);
  constexpr int64_t few = hn::MaxLanes(narrow);
  const auto pitch_for = [](int64_t width) {
    return width > lanes ? 2 * lanes : width > few ? lanes : few;
  };
  for (int64_t first = 0; first < columns.size;) {
    Panel<T> panel = block;
    panel.width = std::min(2 * lanes, columns.size - first);
    // A part panel must be packed. Computing a few columns twice is cheaper, unless they add up, or
    // it takes narrower panels over a large block.
    const bool is_large = std::min(block.rows.size, block.inner.size) >= 64;
    if (panel.width != pitch_for(panel.width) && !block.adds && columns.b == 1 &&
        columns.size >= (is_large ? pitch_for(panel.width) : few)) {
      panel.width = pitch_for(panel.width);
      if (panel.width > columns.size) panel.width = columns.size >= lanes ? lanes : few;
      first = std::min(first, columns.size - panel.width);
    }
    panel.out += first;
    panel.b += first * columns.b;
    if (panel.width > lanes) {
      multiply_columns<2>(d, panel, columns.b, count);
    } else if (panel.width > few) {
      multiply_columns<1>(d, panel, columns.b, count);
    } else {
      multiply_columns<1>(narrow, panel, columns.b, count);
    }
    first += panel.width;
  }
}

template <class T>
void multiply_all(const Products& job) {
  constexpr int64_t lanes = hn::MaxLanes(hn::ScalableTag<T>());
  if (job.inner.a == 1 && job.inner.b == 1 && job.inner.size >= 2 * lanes &&
      std::min(job.rows.size, job.columns.size) <= 2) {
    return multiply_by_dots<T>(job);
  }
  // A product of a single panel takes the whole batch in one call.
  const bool is_small = job.columns.size <= 2 * lanes && job.inner.size <= deepest_panel &&
                        job.rows.size <= most_rows;
  for (int64_t i = 0; i < (is_small ? 1 : job.count.size); ++i) {
    for (int64_t k = 0; k < job.inner.size; k += deepest_panel) {
      // Fewer, shorter rows of a leave room for more of them.
      const int64_t depth = std::min(deepest_panel, job.inner.size - k);
      const int64_t block_rows = most_rows * (deepest_panel / depth);
      for (int64_t row = 0; row < job.rows.size; row += block_rows) {
        Panel<T> block{static_cast<T*>(job.out) + (i * job.count.out) + (row * job.rows.out),
                       static_cast<const T*>(job.a) + (i * job.count.a) + (row * job.rows.a) +
                           (k * job.inner.a),
                       static_cast<const T*>(job.b) + (i * job.count.b) + (k * job.inner.b),
                       job.rows,
                       job.inner,
                       0,
                       k != 0};
        block.rows.size = std::min(block_rows, job.rows.size - row);
        block.inner.size = depth;
        multiply_block(block, job.columns, is_small ? job.count : ProductAxis{});
      }
    }
  }
}
#endif

ProductKernel product_for([[maybe_unused]] DType type) {
#if HWY_TARGET != HWY_SCALAR
  if (type == DType::float32) return multiply_all<float>;
  // Signed and unsigned products wrap to the same bits.
  if (type == DType::int32 || type == DType::uint32) return multiply_all<std::uint32_t>;
#if HWY_HAVE_FLOAT64
  if (type == DType::float64) return multiply_all<double>;
#endif
#endif
  return nullptr;
}

}  // namespace
}  // namespace dimwise::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace dimwise::kernels {

HWY_EXPORT(product_for);  // NOLINT(readability-identifier-naming)

ProductKernel vector_product(DType type) { return HWY_DYNAMIC_DISPATCH(product_for)(type); }

}  // namespace dimwise::kernels
#endif
