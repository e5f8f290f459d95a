// Products with, and look-ups in, weights that are quantized block by block.
#include "infer/rules/network/matmul.hpp"
#include "infer/rules/transformer/family.hpp"
#include "infer/rules/workspaces.hpp"

namespace dimwise::infer::transformer {
namespace {

/// The shape of input 0 times a matrix of `rows` by `columns`.
Shape times_matrix(Site& site, Expr rows, Expr columns) {
  site.require(last_size(site, 0) == rows, "needs an input of width {}", rows);
  return with_last_size(site, 0, columns);
}

std::int64_t block_size(Site& site, std::int64_t size) {
  if (size < 16 || (size & (size - 1)) != 0) {
    site.fail("needs a block_size that is a power of 2 and at least 16, not {}", size);
  }
  return size;
}

std::int64_t element_bits(Site& site) {
  const std::int64_t bits = site.integer("bits", 4);
  if (bits != 2 && bits != 4 && bits != 8) site.fail("needs 2, 4 or 8 bits, not {}", bits);
  return bits;
}

/// Kernels check the layout of a constant only if they do not pack it at load time, so no more
/// than its element count is certain.
void expect_packed(Site& site, int input, const Shape& layout, std::string_view what) {
  if (!site.has_input(input)) return;
  const Shape& shape = site.shape(input);
  if (shape.is(layout)) return;
  const Expr given = shape.count();
  site.require(given == layout.count(), "needs {} to be {}", what, layout);
  if (shape.rank() != 1 || layout.rank() != 2) {
    site.incomplete(fmt::format("has {} in a layout that not every kernel takes", what));
  }
}

void matmul_nbits(Site& site) {
  const Expr rows = count_attribute(site, "K");
  const Expr columns = count_attribute(site, "N");
  site.set_output(0, times_matrix(site, rows, columns));
  expect(site, 5, {columns}, "the bias");

  const std::int64_t bits = element_bits(site);
  const std::int64_t block = block_size(site, count_attribute(site, "block_size"));
  if (site.flag("weight_prepacked")) {
    return site.incomplete("has weights in a provider's own layout, which is not checked");
  }
  site.lacks_kernel(bits == 8 && site.has_input(3) && site.dtype(3) != DType::uint8,
                    "8 bits with zero points that are floats");
  const Expr blocks = ceil_div(rows, block);
  // An adapter that is not in use has no weights, and its product is zero. A run may feed either.
  const Expr count = site.shape(1).count();
  if (count.is(0)) return;
  if (!count.is_constant()) {
    site.require(count == 0 || count == columns * blocks * (block * bits / 8),
                 "needs no weights, or those of {} columns", columns);
    return site.incomplete("has weights of no fixed size, whose layout is not checked");
  }
  expect_packed(site, 1, {columns, blocks, block * bits / 8}, "the weights");
  expect_packed(site, 2, {columns, blocks}, "the scales");
  const bool packs_zeros = site.has_input(3) && site.dtype(3) == DType::uint8;
  expect_packed(site, 3, {columns, packs_zeros ? ceil_div(blocks * bits, 8) : blocks},
                "the zero points");
  if (site.has_input(4)) {
    const Expr count = site.shape(4, 1)[0];
    site.require(count == rows || count == blocks * block, "needs a group for each of {} rows",
                 rows);
  }
}

/// These two normalise their input first, and also yield its sum with a residual.
void matmul_nbits_fused(Site& site) {
  const Expr rows = count_attribute(site, "K");
  const bool is_qkv = site.op() == "MatMulNBitsQkv";
  site.set_output(0, times_matrix(site, rows, count_attribute(site, is_qkv ? "Nq" : "N")));
  if (is_qkv) {
    const Shape key = with_last_size(site, 0, count_attribute(site, "Nkv"));
    site.set_output(1, key);
    site.set_output(2, key);
  }
  site.set_output(is_qkv ? 3 : 1, site.shape(0));
  expect(site, 2, {rows}, "the norm's scale");
  site.lacks_kernel(true);
}

void matmul_bnb4(Site& site) {
  const Expr k = count_attribute(site, "K");
  const Expr n = count_attribute(site, "N");
  site.set_output(0,
                  site.flag("transB", true) ? times_matrix(site, k, n) : times_matrix(site, n, k));
  const std::int64_t block = count_attribute(site, "block_size");
  site.lacks_kernel(block < 16 || block > 256 || (block & (block - 1)) != 0, "this block_size");
  const Expr blocks = ceil_div(k * n, block);
  const Expr weights = k * n;
  const Expr bytes = site.shape(1).count();
  site.require(bytes >= ceil_div(weights, 2), "needs {} weights of 4 bits", weights);
  site.require(site.shape(2).count() >= blocks, "needs a scale for each of {} blocks", blocks);
}

/// The weights are a blob, and input 2 holds their shape.
void matmul_fp_q4(Site& site) {
  site.require_shape(2, {2}, "the weights' shape");
  const Elements matrix = site.elements(2);
  site.set_output(0, times_matrix(site, matrix[0], matrix[1]));
  site.incomplete("runs only on some processors, and its weights are not checked");
}

/// The weights are [columns, rows], with two rows in a byte if they have 4 bits.
void matmul_block_float(Site& site) {
  const bool is_four_bit = site.op() == "MatMulBlockQuantizedFp4Weight";
  const Shape weights = site.shape(1, 2);
  site.set_output(0, times_matrix(site, weights[1] * (is_four_bit ? 2 : 1), weights[0]));
  expect(site, is_four_bit ? 5 : 4, {weights[0]}, "the bias");
  site.lacks_kernel(true);
}

void gather_block_quantized(Site& site) {
  Shape table = site.shape(0, 1, max_rank);
  const int rank = table.rank();
  const int gathered = site.axis("gather_axis", 0, rank);
  const int quantized = site.axis("quantize_axis", 1, rank);
  // Bytes hold several elements each, along the last axis.
  const bool is_packed = site.dtype(0) == DType::uint8;
  const std::int64_t per_byte = is_packed ? 8 / element_bits(site) : 1;
  if (is_packed && (gathered != 0 || quantized != rank - 1)) {
    site.fail("needs uint8 data to be gathered on its first axis and quantized on its last");
  }
  site.refuse(dtype_bits(site.dtype(0)) == 4 && site.integer("bits", 4) != 4,
              "needs bits = 4 for this type");
  table.back() *= per_byte;

  Shape output = table.slice(0, gathered);
  output.append(site.shape(1));
  output.append(table.slice(gathered + 1, rank));
  site.set_output(0, output);
  const Expr rows = table[gathered];
  if (site.has(release_1_24)) {
    const Expr least = -rows;
    site.caution_in(release_1_24, indices_within(site, 1, least, rows - 1),
                    "needs indices within an axis of size {}", rows);
  }
  if (is_floating(site.dtype(0))) return site.incomplete("has scales that are not checked");

  Shape scales = table;
  scales[quantized] =
      ceil_div(table[quantized], block_size(site, count_attribute(site, "block_size", 128)));
  expect(site, 2, scales, "the scales");
  scales[quantized] = ceil_div(scales[quantized], per_byte);
  expect(site, 3, scales, "the zero points");
}

}  // namespace

void add_quantized_rules(OperatorTable& table) {
  table.add(domain::microsoft, "MatMulNBits", matmul_nbits,
            matmul_cost.with(workspace::unpacked_weights), has_half_kernel);
  table.add(domain::microsoft, {"MatMulNBitsMlp", "MatMulNBitsQkv"}, matmul_nbits_fused, uncounted,
            no_traits);
  table.add(domain::microsoft, "MatMulBnb4", matmul_bnb4,
            matmul_cost.with(workspace::float_weights), no_traits);
  table.add(domain::microsoft, "MatMulFpQ4", matmul_fp_q4, matmul_cost, sizes_from(2));
  table.add(domain::microsoft, {"MatMulBlockQuantizedFp4Weight", "MatMulBlockQuantizedFp8Weight"},
            matmul_block_float, uncounted, no_traits);
  table.add(domain::microsoft, "GatherBlockQuantized", gather_block_quantized, no_products,
            no_traits);
}

}  // namespace dimwise::infer::transformer
