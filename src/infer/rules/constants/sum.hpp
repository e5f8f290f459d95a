// A sum of constants, whose terms a kernel may add in any order.
#pragma once

#include <cmath>

#include "infer/rules/constants/array.hpp"

namespace dimwise::infer::constants {

inline Number times(Number a, Number b) {
  const std::uint64_t whole = static_cast<std::uint64_t>(a.integer) * b.integer;
  const double error = std::isinf(a.error + b.error)
                           ? Number::undecided
                           : (a.error == 0 ? 0 : a.error * (std::abs(b.real) + b.error)) +
                                 (b.error == 0 ? 0 : b.error * std::abs(a.real));
  return {a.real * b.real, static_cast<std::int64_t>(whole), error};
}

class Sum {
 public:
  void add(Number term) {
    sum_.real += term.real;
    sum_.integer =
        static_cast<std::int64_t>(static_cast<std::uint64_t>(sum_.integer) + term.integer);
    sum_.error += term.error;
    magnitude_ += std::abs(term.real);
    terms_ += term.real != 0 ? 1 : 0;
    is_whole_ &= std::trunc(term.real) == term.real;
  }

  [[nodiscard]] Number total(DType dtype) const {
    Number result = sum_;
    // Some kernels add integers as floats, and some do not wrap.
    if (!is_floating(dtype))
      return magnitude_ < 0x1p31 ? result : Number::whole(0, Number::undecided);
    const double unit = epsilon_of(dtype) * magnitude_;
    const bool is_exact = terms_ <= 1 || (is_whole_ && unit < 1) || std::isinf(result.real);
    if (!is_exact) result.error += terms_ * unit;
    return result;
  }

 private:
  Number sum_;
  double magnitude_ = 0;
  double terms_ = 0;
  bool is_whole_ = true;
};

}  // namespace dimwise::infer::constants
