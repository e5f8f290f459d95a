// How the operators of ai.onnx.ml read their inputs and their labels.
#pragma once

#include <cstdint>
#include <iterator>
#include <string_view>

#include "infer/site.hpp"

namespace dimwise::infer::classical {

struct Samples {
  Expr count;
  Expr features;
};

/// A matrix with a row for each sample, or a vector that is one sample.
inline Samples samples_in(Site& site) {
  if (!site.has_rank(0)) return {};
  const Shape& x = site.shape(0, 1, 2);
  return {x.rank() == 2 ? x[0] : 1, x.back()};
}

struct Labels {
  DType dtype;
  std::int64_t count;
};

/// Labels come as a list of strings or as a list of integers, under two names.
inline Labels labels_in(Site& site, std::string_view strings, std::string_view integers) {
  const std::int64_t as_strings = std::ssize(site.texts(strings));
  const std::int64_t as_integers = std::ssize(site.integers(integers));
  if ((as_strings == 0) == (as_integers == 0))
    site.fail("needs either {} or {}", strings, integers);
  return {as_strings != 0 ? DType::string : DType::int64, as_strings + as_integers};
}

}  // namespace dimwise::infer::classical
