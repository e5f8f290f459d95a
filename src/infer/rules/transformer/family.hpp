// What the rules for attention and the other fused operators of transformers share.
//
// These operators are defined by ONNX Runtime's kernels, whose checks change between releases. What
// all supported releases refuse is a condition, and what only some refuse is a caution.
#pragma once

#include <cstdint>
#include <string_view>

#include "infer/operators.hpp"
#include "infer/rules/tensor/arguments.hpp"
#include "infer/site.hpp"

namespace dimwise::infer::transformer {

using tensor::require_single;

void add_attention_rules(OperatorTable& table);
void add_fused_attention_rules(OperatorTable& table);
void add_grouped_attention_rules(OperatorTable& table);
void add_packed_attention_rules(OperatorTable& table);
void add_recurrent_rules(OperatorTable& table);
void add_rotary_rules(OperatorTable& table);
void add_embedding_rules(OperatorTable& table);
void add_pointwise_rules(OperatorTable& table);
void add_quantized_rules(OperatorTable& table);
void add_expert_rules(OperatorTable& table);
void add_generation_rules(OperatorTable& table);

/// The sizes of the product of queries and keys.
struct Scores {
  Expr batch;
  Expr heads;
  Expr queries;
  Expr keys;

  [[nodiscard]] Shape shape() const { return {batch, heads, queries, keys}; }
};

/// An attribute that counts something. Kernels hold these in an `int`, so sums and pairwise
/// products of them fit in 64 bits. Without a fallback, it must be present and positive.
std::int64_t count_attribute(Site& site, std::string_view name);
std::int64_t count_attribute(Site& site, std::string_view name, std::int64_t fallback);

/// Demands that `width` splits evenly into heads, and gives the size of one.
Expr head_size(Site& site, Expr width, Expr heads, std::string_view what);

/// Demands this shape of an input, if it is present.
void expect(Site& site, int input, const Shape& shape, std::string_view what);
/// Demands that two optional inputs come together, and says whether they are present.
bool has_pair(Site& site, int first, int second, std::string_view what);
/// Demands a bias on the scores, if present, which may be shared across the batch and the heads.
void expect_score_bias(Site& site, int input, const Scores& scores);

/// Every query meets every key, masked or not, and every score meets a value.
Products attending(const InferredNode& node, const Shape& queries, Expr keys, Expr heads);
/// The new keys of a node whose first two inputs are its query and its key, and those of its past.
Expr key_count(const InferredNode& node, std::size_t past);

/// Demands a rank of at least 1, and gives the size of the last axis.
Expr last_size(Site& site, int input);
/// The shape of an input, with another size on the last axis.
Shape with_last_size(Site& site, int input, Expr size);

/// Whether the elements of an integer input lie from `low` to `high`, as far as sizes decide it.
Cond indices_within(Site& site, int input, Expr low, Expr high);

/// Whether the CPU kernels of the standard operators take the first input's type. For other types,
/// ONNX Runtime runs the operator's defining graph.
inline bool has_kernel_type(Site& site) {
  return site.dtype(0) == DType::float32 || site.dtype(0) == DType::float16;
}

}  // namespace dimwise::infer::transformer
