// Demands on inputs and attributes that several families make.
#pragma once

#include <initializer_list>
#include <string_view>

#include "infer/site.hpp"

namespace dimwise::infer::network {

/// Gives an output its element type before anything can end the rule.
inline void set_type(Site& site, int output, DType dtype) {
  site.output(output).kind = TypeKind::tensor;
  site.output(output).dtype = dtype;
}

/// A text attribute that must be one of `choices`, of which the first is the default.
std::string_view choice(Site& site, std::string_view name,
                        std::initializer_list<std::string_view> choices);
std::int64_t positive_integer(Site& site, std::string_view name);
std::int64_t positive_integer(Site& site, std::string_view name, std::int64_t fallback);

/// Valid ONNX that ONNX Runtime's CPU provider cannot run. Other runtimes can, so it is a caution,
/// and the rule goes on by the specification. `remedy` follows "needs".
void require_implemented(Site& site, Cond holds, std::string_view remedy);

/// `Site::require_shape` for an input that may be left out.
inline void require_optional_shape(Site& site, int i, const Shape& expected,
                                   std::string_view what) {
  if (site.has_input(i)) site.require_shape(i, expected, what);
}

/// Whether it is a scalar or a vector of one element.
Cond is_single(const Shape& shape);
/// Demands that of each of these scales and zero points that is present.
void require_per_tensor(Site& site, std::initializer_list<int> inputs);
/// As `require_per_tensor`, but also allows a vector of `channels` elements.
void require_per_channel(Site& site, std::initializer_list<int> inputs, Expr channels);

/// Demands that input `i` holds `count` elements, and gives them, known or not.
Elements listed(Site& site, int i, int count, std::string_view what);

/// Demands `0 <= element < limit` of input `i`, as far as its elements follow from sizes.
/// `why` may mention the limit as "{}".
void require_elements_below(Site& site, int i, Expr limit, fmt::string_view why);

}  // namespace dimwise::infer::network
