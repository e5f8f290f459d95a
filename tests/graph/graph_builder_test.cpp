#include "dimwise/graph_builder.hpp"

#include <gtest/gtest.h>

#include <cmath>

#include "dimwise/core/error.hpp"
#include "graph/from_builder.hpp"
#include "graph/tensor.hpp"

namespace dimwise::graph {
namespace {

using Constant = GraphBuilder::Tensor;

std::string order_of(const Model& model) {
  std::string labels;
  for (const NodeId node : model.graphs[main_graph].nodes) labels += label_of(model, node);
  return labels;
}

Model holding(Constant constant) {
  return build_model(GraphBuilder().constant("c", std::move(constant)));
}

TEST(GraphBuilder, KeepsAValidOrderAndRepairsAnother) {
  GraphBuilder graph;
  graph.input("x").node("Neg", {"x"}, {"b"}).node("Neg", {"x"}, {"a"});
  EXPECT_EQ(order_of(build_model(graph)), "ba");

  GraphBuilder body;
  body.node("Neg", {"d"}, {"inner"}).output("inner");
  graph.node("If", {"x"}, {"c"}, {{"then_branch", body}}).node("Neg", {"a"}, {"d"});
  const Model model = build_model(graph);
  EXPECT_EQ(order_of(model), "badc");
  EXPECT_TRUE(model.problems.empty());
}

TEST(GraphBuilder, PutsALongCycleLast) {
  constexpr int length = 50000;
  GraphBuilder graph;
  for (int i = 0; i < length; ++i) {
    graph.node("Neg", {std::to_string((i + 1) % length)}, {std::to_string(i)});
  }
  const Model model = build_model(graph.input("x").node("Neg", {"x"}, {"free"}));
  EXPECT_EQ(label_of(model, model.graphs[main_graph].nodes.front()), "free");
  ASSERT_EQ(model.problems.size(), 1U);
  EXPECT_EQ(model.problems[0].message,
            "depends on its own output: 0 <- 1 <- 2 <- 3 <- 4 <- 5 <- (49994 more) <- 0");
}

TEST(GraphBuilder, GivesEachAttributeItsKind) {
  GraphBuilder graph;
  graph.node("my.domain.Op", {}, {"y"},
             {{"a", 0.5},
              {"b", 1},
              {"c", "text"},
              {"d", Constant::scalar(1)},
              {"e", GraphBuilder()},
              {"f", {0.5}},
              {"g", {1}},
              {"h", {"x", "y"}}});
  const Model model = build_model(graph);
  int kind = 0;
  for (const Attribute& attribute : model.attributes) {
    EXPECT_EQ(attribute.kind, static_cast<AttributeKind>(++kind)) << attribute.name;
  }
  EXPECT_EQ(kind, 8);
  EXPECT_EQ(model.operators[0].domain, "my.domain");
  EXPECT_EQ(model.operators[0].opset, 1);
}

TEST(GraphBuilder, ResolvesFunctionsUnderTheirOwnOpset) {
  GraphBuilder body;
  body.opset(13).input("a").node("Neg", {"a"}, {"b"}).output("b");
  GraphBuilder graph;
  graph.input("x").node("local.F", {"x"}, {"y"}).node("Neg", {"y"}, {"z"});
  const Model model = build_model(graph.function("local.F", body));
  ASSERT_EQ(model.operators.size(), 3U);
  EXPECT_EQ(model.operators[0].function, 0U);
  EXPECT_EQ(model.operators[1].opset, GraphBuilder::default_opset);
  EXPECT_EQ(model.operators[2].opset, 13);
}

TEST(GraphBuilder, CopiesAreIndependent) {
  GraphBuilder first;
  GraphBuilder second = first.input("x");
  second.input("y");
  EXPECT_EQ(build_model(first).values.size(), 1U);
  EXPECT_EQ(build_model(second).values.size(), 2U);
}

TEST(Constants, IntegersKeepTheirExtremes) {
  const std::vector<std::pair<DType, std::vector<std::int64_t>>> rows = {
      {DType::int2, {-2, 1, 0, -1, 1}},
      {DType::int4, {-8, 7, -1}},
      {DType::uint4, {15, 0, 9}},
      {DType::boolean, {1, 0}},
      {DType::int16, {-32768, 32767}},
      {DType::uint32, {4294967295, 0}},
      {DType::int64, {INT64_MIN, INT64_MAX}}};
  for (const auto& [dtype, elements] : rows) {
    Dims read;
    ASSERT_TRUE(read_integers(holding(Constant::integers(dtype, {std::ssize(elements)}, elements)),
                              0, read));
    EXPECT_EQ(std::vector(read.begin(), read.end()), elements) << dtype_name(dtype);
  }
  EXPECT_THROW(Constant::integers(DType::int4, {}, {8}), Error);
  EXPECT_THROW(Constant::integers(DType::uint64, {}, {-1}), Error);
  EXPECT_THROW(Constant::integers(DType::float32, {}, {1}), Error);
}

TEST(Constants, RealsAreRoundedToTheirType) {
  struct Row {
    DType dtype;
    double given;
    double held;
  };
  for (const Row row : {Row{DType::float16, 0.1, 0.0999755859375},
                        {DType::float16, -65504, -65504},
                        {DType::float16, 65520, INFINITY},
                        {DType::float16, 2049, 2048},
                        {DType::float16, 6e-8, 0x1p-24},
                        {DType::bfloat16, 0.1, 0.10009765625},
                        {DType::float32, 0.1, 0.1F},
                        {DType::float64, 0.1, 0.1}}) {
    SmallVector<double, 8> read;
    ASSERT_TRUE(read_reals(holding(Constant::reals(row.dtype, {}, {row.given})), 0, read));
    EXPECT_EQ(read[0], row.held) << dtype_name(row.dtype) << ' ' << row.given;
  }
}

TEST(Constants, UnfitContentsAreUnavailable) {
  Dims read;
  EXPECT_FALSE(read_integers(holding({DType::uint64, {}, std::string(8, '\xff')}), 0, read));
  const Model model = holding(Constant::integers(DType::int64, {3}, {1, 2}));
  EXPECT_FALSE(read_integers(model, 0, read));
  ASSERT_EQ(model.problems.size(), 1U);
  EXPECT_EQ(model.problems[0].code, "weight-size-mismatch");
}

}  // namespace
}  // namespace dimwise::graph
