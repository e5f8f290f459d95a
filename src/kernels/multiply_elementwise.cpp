// Products in which no element is used often, and which are therefore no work for matrix kernels.
#include <algorithm>
#include <type_traits>

#include "kernels/kernels.hpp"

namespace dimwise::kernels {
namespace {

using std::int64_t;

template <int64_t value>
constexpr std::integral_constant<int64_t, value> fixed{};

// Strides that are constants let the compiler use vectors. Integers come as unsigned, and the
// factor 1U keeps narrow ones from being promoted to int, which may not overflow.
template <class T>
void multiply_run(T* __restrict out, const T* a, const T* b, int64_t size, auto out_step,
                  auto a_step, auto b_step, ProductAxis inner) {
  // This many totals stay in the first-level cache.
  constexpr int64_t block = 2048;
  for (int64_t first = 0; first < size; first += block) {
    const int64_t last = std::min(size, first + block);
    for (int64_t i = first; i < last; ++i) out[i * out_step] = 1U * a[i * a_step] * b[i * b_step];
    for (int64_t k = 1; k < inner.size; ++k) {
      const T* const x = a + (k * inner.a);
      const T* const y = b + (k * inner.b);
      for (int64_t i = first; i < last; ++i)
        out[i * out_step] += 1U * x[i * a_step] * y[i * b_step];
    }
  }
}

template <class T>
void multiply_runs(T* out, const T* a, const T* b, std::span<const ProductAxis> outer,
                   ProductAxis along, ProductAxis inner) {
  if (!outer.empty()) {
    const ProductAxis axis = outer[0];
    for (int64_t i = 0; i < axis.size; ++i) {
      multiply_runs(out + (i * axis.out), a + (i * axis.a), b + (i * axis.b), outer.subspan(1),
                    along, inner);
    }
  } else if (along.out == 1 && along.a == 1 && along.b == 1) {
    multiply_run(out, a, b, along.size, fixed<1>, fixed<1>, fixed<1>, inner);
  } else if (along.out == 1 && along.a + along.b == 1 && (along.a == 0 || along.b == 0)) {
    if (along.a == 0) {
      std::swap(a, b);
      std::swap(inner.a, inner.b);
    }
    multiply_run(out, a, b, along.size, fixed<1>, fixed<1>, fixed<0>, inner);
  } else {
    multiply_run(out, a, b, along.size, along.out, along.a, along.b, inner);
  }
}

}  // namespace

void multiply_elementwise(DType type, void* out, const void* a, const void* b,
                          std::span<const ProductAxis> outer, ProductAxis along,
                          ProductAxis inner) {
  const auto as = [&]<class T>(T /*zero*/) {
    multiply_runs(static_cast<T*>(out), static_cast<const T*>(a), static_cast<const T*>(b), outer,
                  along, inner);
  };
  if (is_floating(type)) return type == DType::float32 ? as(float{}) : as(double{});
  switch (dtype_bits(type)) {
    case 8: return as(std::uint8_t{});
    case 16: return as(std::uint16_t{});
    case 32: return as(std::uint32_t{});
    default: return as(std::uint64_t{});
  }
}

}  // namespace dimwise::kernels
