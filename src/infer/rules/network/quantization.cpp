// Conversions to and from quantized and packed forms, and quantized element-wise operators.
#include <algorithm>
#include <array>
#include <bit>

#include "dimwise/core/checked.hpp"
#include "infer/rules/network/families.hpp"
#include "infer/rules/network/operands.hpp"
#include "infer/rules/tensor/arguments.hpp"
#include "infer/rules/tensor/concat.hpp"

namespace dimwise::infer::network {
namespace {

/// One scale for the tensor, for each index of an axis, or for each block along an axis.
void check_scales(Site& site, const Shape& x) {
  const std::int64_t block = site.integer("block_size", 0);
  if (block < 0) site.fail("needs block_size not to be negative");
  if (!site.has_rank(1)) return;
  const Shape& scale = site.shape(1);
  const Cond per_tensor = is_single(scale);
  if (block > 0) {
    site.require_for_kernel(!per_tensor, "needs block_size 0 with a single scale");
    site.caution_in(release_1_24, x.count() >= 1, "needs blocks that are not empty");
    Shape blocks = x;
    const int axis = site.axis("axis", 1, x.rank());
    blocks[axis] = sym::ceil_div(x[axis], block);
    site.require_shape(1, blocks, "the scales");
  } else if (!per_tensor.is_true()) {
    site.shape(1, 0, 1);
    const std::int64_t axis = site.integer("axis", 1);
    const bool has_axis = axis >= -x.rank() && axis < x.rank();
    if (has_axis || per_tensor.is_false()) {
      require_per_channel(site, {1}, x[site.wrap_axis(axis, x.rank())]);
    } else {
      require_per_tensor(site, {1});
    }
  }
  if (!site.has_rank(2)) return;
  if (block == 0 && (scale.empty() || site.shape(2).empty())) {
    require_per_tensor(site, {1, 2});
  } else {
    site.require_shape(2, scale, "the zero points");
  }
}

void convert(Site& site, DType implied) {
  const bool is_stated = site.integer("output_dtype", 0) != 0;
  set_type(site, 0, is_stated ? site.dtype("output_dtype", implied) : implied);
  const Shape& x = site.shape(0);
  check_scales(site, x);
  site.set_output(0, x);
}

void quantize_linear(Site& site) {
  const DType precision = site.dtype("precision", DType::float32);
  site.lacks_kernel(precision != DType::float32 && precision != DType::float16, "this precision");
  convert(site, site.has_input(2) ? site.dtype(2) : DType::uint8);
  if (site.has_input(2) && site.dtype(2) != DType::unknown &&
      site.output(0).dtype != site.dtype(2)) {
    site.fail("needs output_dtype to be the type of its zero point");
  }
}

void dequantize_linear(Site& site) { convert(site, site.dtype(1)); }

void dynamic_quantize_linear(Site& site) {
  site.set_output(1, DType::float32, {});
  site.set_output(2, DType::uint8, {});
  site.set_output(0, DType::uint8, site.shape(0));
}

struct BlockFormat {
  std::string_view name;
  int elements;
  int bytes;
};

constexpr std::array<BlockFormat, 27> block_formats{{
    {"gguf:q4_0", 32, 18},     {"gguf:q4_1", 32, 20},     {"gguf:q5_0", 32, 22},
    {"gguf:q5_1", 32, 24},     {"gguf:q8_0", 32, 34},     {"gguf:q8_1", 32, 36},
    {"gguf:q2_k", 256, 84},    {"gguf:q3_k", 256, 110},   {"gguf:q4_k", 256, 144},
    {"gguf:q5_k", 256, 176},   {"gguf:q6_k", 256, 210},   {"gguf:q8_k", 256, 292},
    {"gguf:iq2_xxs", 256, 66}, {"gguf:iq2_xs", 256, 74},  {"gguf:iq3_xxs", 256, 98},
    {"gguf:iq1_s", 256, 50},   {"gguf:iq4_nl", 32, 18},   {"gguf:iq3_s", 256, 110},
    {"gguf:iq2_s", 256, 82},   {"gguf:iq4_xs", 256, 136}, {"gguf:iq1_m", 256, 56},
    {"gguf:tq1_0", 256, 54},   {"gguf:tq2_0", 256, 66},   {"gguf:mxfp4", 32, 17},
    {"gguf:nvfp4", 64, 36},    {"gguf:q1_0", 128, 18},    {"gguf:q2_0", 64, 18},
}};

void dequantize_packed(Site& site) {
  set_type(site, 0, site.dtype("output_dtype", DType::float32));
  const std::string_view name = site.text("format");
  const auto format = std::find_if(block_formats.begin(), block_formats.end(),
                                   [&](const BlockFormat& each) { return each.name == name; });
  if (format == block_formats.end()) site.fail("needs a format that ONNX defines, not '{}'", name);
  const auto sizes = site.integers("shape");
  if (sizes.empty() || *std::min_element(sizes.begin(), sizes.end()) < 0) {
    site.fail("needs a shape of at least one size, and none negative");
  }
  if (std::ssize(sizes) > max_rank) site.give_up("yields too many axes");
  if (sizes.back() % format->elements != 0) {
    site.fail("needs a last size that is a multiple of {}", format->elements);
  }
  const Shape shape(sizes.begin(), sizes.end());
  site.require_shape(0, {sym::floor_div(shape.count(), format->elements) * format->bytes},
                     "the packed bytes");
  site.set_output(0, shape);
}

/// The words of type `word` that hold `codes` codes.
Expr packed_length(Site& site, Expr codes, DType word) {
  const bool is_grouped = site.has_attribute("radix");
  if (site.has_attribute("bits") == is_grouped || site.has_attribute("group_size") != is_grouped) {
    site.fail("needs either bits, or radix and group_size");
  }
  std::int64_t group = 1;
  std::int64_t width = site.integer("bits", 1);
  if (width < 1 || width > 8) site.fail("needs bits between 1 and 8, not {}", width);
  if (is_grouped) {
    const std::int64_t radix = site.integer("radix");
    if (radix < 2 || radix > 256) site.fail("needs a radix between 2 and 256, not {}", radix);
    group = positive_integer(site, "group_size");
    std::int64_t combinations = 1;
    for (std::int64_t i = 0; i < group; ++i) {
      const auto next = detail::checked_mul(combinations, radix);
      if (!next) site.fail("needs radix**group_size to fit in int64");
      combinations = *next;
    }
    width = std::bit_width(static_cast<std::uint64_t>(combinations - 1));
  }
  return sym::ceil_div(sym::ceil_div(codes, group) * width, dtype_bits(word));
}

void pack(Site& site) {
  const DType word = site.dtype("output_type", DType::uint8);
  if (word != DType::uint8 && word != DType::uint32) site.fail("needs uint8 or uint32 words");
  set_type(site, 0, word);
  Shape x = site.shape(0);
  Expr& length = x[site.axis("axis", -1, x.rank())];
  length = packed_length(site, length, word);
  site.set_output(0, x);
}

void unpack(Site& site) {
  set_type(site, 0, DType::uint8);
  Shape x = site.shape(0);
  Expr& length = x[site.axis("axis", -1, x.rank())];
  const Expr count = site.scalar(1);
  site.require(count >= 0, "needs a count that is not negative");
  const Expr words = packed_length(site, count, site.dtype(0));
  site.require(length == words, "needs {} words for {} codes", words, count);
  length = count;
  site.set_output(0, x);
}

void qlinear_unary(Site& site) {
  set_type(site, 0, site.dtype(0));
  require_per_tensor(site, {1, 2, 3, 4});
  site.set_output(0, site.shape(0));
}

void qlinear_softmax(Site& site) {
  set_type(site, 0, site.dtype(0));
  const Shape& x = site.shape(0);
  site.axis("axis", -1, x.rank());
  site.caution_in(release_1_24, x.count() >= 1, "needs an input that is not empty");
  site.set_output(0, x);
}

void qlinear_binary(Site& site) {
  set_type(site, 0, site.dtype(0));
  for (const int i : {1, 2, 4, 5, 6, 7}) {
    require_optional_shape(site, i, {}, "each scale and zero point");
  }
  site.set_output(0, site.broadcast(site.shape(0), site.shape(3)));
}

void qlinear_where(Site& site) {
  set_type(site, 0, site.dtype(1));
  require_per_tensor(site, {2, 3, 5, 6, 7, 8});
  site.set_output(0, site.broadcast(site.broadcast(site.shape(0), site.shape(1)), site.shape(4)));
}

/// After the result's scale and zero point, each tensor is followed by its own.
void qlinear_concat(Site& site) {
  if (site.input_count() < 5 || site.input_count() % 3 != 2) {
    site.fail("needs a scale and a zero point for its result and for each tensor");
  }
  set_type(site, 0, site.dtype(1));
  for (int i = 0; i < site.input_count(); i += 3) {
    require_per_tensor(site, {i, i + 1});
    site.refuse(site.dtype(i) != DType::float32 || site.dtype(i + 1) != site.dtype(1) ||
                    (i > 0 && site.dtype(i - 1) != site.dtype(1)),
                "needs scales of float32, and one type for all else");
  }
  site.set_output(0, tensor::concatenated(site, 2, 3));
}

void qlinear_reduce_mean(Site& site) {
  set_type(site, 0, site.dtype(0));
  require_per_tensor(site, {1, 2, 3, 4});
  const Shape& x = site.shape(0);
  const auto axes = site.integers("axes");
  const auto named = tensor::axis_set(site, Dims(axes.begin(), axes.end()), x.rank());
  Shape result;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const bool is_reduced = axes.empty() || named[axis];
    if (!is_reduced || site.flag("keepdims", true)) result.push_back(is_reduced ? 1 : x[axis]);
  }
  site.set_output(0, result);
}

}  // namespace

void add_quantization_rules(OperatorTable& table) {
  for (const std::string_view both : {domain::onnx, domain::microsoft}) {
    table.add(both, "DequantizeLinear", dequantize_linear, no_products,
              keeps_axes | has_half_kernel | fuses_with_reader | is_never_folded);
    table.add(both, "QuantizeLinear", quantize_linear, no_products, keeps_axes | has_half_kernel);
  }
  table.add(domain::onnx, "DequantizePacked", dequantize_packed, no_products, no_traits);
  table.add(domain::onnx, "DynamicQuantizeLinear", dynamic_quantize_linear, no_products, no_traits);
  table.add(domain::onnx, "Pack", pack, no_products, no_traits);
  table.add(domain::onnx, "Unpack", unpack, no_products, sizes_from(1));
  table.add(domain::microsoft, {"QLinearAdd", "QLinearMul"}, qlinear_binary, no_products,
            no_traits);
  table.add(domain::microsoft, {"QLinearLeakyRelu", "QLinearSigmoid"}, qlinear_unary, no_products,
            no_traits);
  table.add(domain::microsoft, "QLinearConcat", qlinear_concat, no_products, no_traits,
            [](const InferredNode& node) { return tensor::unequal_parts(node, 2, 3); });
  table.add(domain::microsoft, "QLinearReduceMean", qlinear_reduce_mean, no_products, no_traits);
  table.add(domain::microsoft, "QLinearSoftmax", qlinear_softmax, no_products, no_traits);
  table.add(domain::microsoft, "QLinearWhere", qlinear_where, no_products, no_traits);
}

}  // namespace dimwise::infer::network
