#include "dimwise/model/policy.hpp"

#include <gtest/gtest.h>

#include <array>
#include <limits>

#include "dimwise/model/analysis.hpp"
#include "dimwise/model/guard.hpp"

namespace dimwise {
namespace {

TEST(Policy, VersionOneKeepsItsMeaning) {
  const Policy policy = load_policy("tests/policy/version1.toml");
  EXPECT_EQ(policy.max_nodes, 3000);
  EXPECT_EQ(policy.max_elements, 8 << 20);
  EXPECT_EQ(policy.max_weight_elements, 1'500'000'000);
  EXPECT_EQ(policy.max_weight_bytes, 11'000'000);
  EXPECT_EQ(policy.max_memory, std::int64_t{12} << 30);
  EXPECT_FALSE(policy.allow_empty_tensors);
  EXPECT_TRUE(policy.scan_weights);
  EXPECT_EQ(policy.dtypes, (std::vector{DType::float32, DType::boolean, DType::string}));
  EXPECT_EQ(policy.opsets.at("com.microsoft").max, 1);
  EXPECT_FALSE(policy.operators.at("Loop").allow);
  const OperatorRule& conv = policy.operators.at("Conv");
  EXPECT_EQ(conv.attributes.at("strides").value.length, 2);
  EXPECT_EQ(conv.inputs.at("B").present, false);
  EXPECT_EQ(policy.operators.at("Resize").combinations.size(), 2U);
}

TEST(Policy, VetsAModelAndReportsProgress) {
  AnalysisOptions options{.policy = load_policy("examples/embedded.toml")};
  std::vector<ScanProgress> reports;
  options.on_scan_progress = [&](const ScanProgress& one) { reports.push_back(one); };
  for (const char* path : {"examples/decoder.onnx", "examples/unet.onnx"}) {
    const Analysis analysis = analyze(path, options);
    EXPECT_FALSE(analysis.ok());
    EXPECT_FALSE(analysis.policy_violations().empty());
  }
  ASSERT_FALSE(reports.empty());
  EXPECT_EQ(reports.front().bytes_done, 0);
  EXPECT_GT(reports.back().bytes_done, 0);
  EXPECT_EQ(reports.back().bytes_done, reports.back().bytes_total);
  options.policy->operators["Covn"] = {};
  EXPECT_THROW((void)analyze("examples/unet.onnx", options), Error);
}

TEST(Guard, FindsTheFirstElementThatIsNotFinite) {
  std::vector<float> data(300, std::numeric_limits<float>::max());
  const std::array<std::int64_t, 2> shape{3, 100};
  std::array tensors{TensorRef{"x", DType::float32, shape, data.size(), data.data()}};
  EXPECT_FALSE(Guard::check_finite(tensors));
  for (std::int64_t i = std::ssize(data); i-- > 0;) {
    data[i] = i % 2 == 0 ? std::numeric_limits<float>::quiet_NaN()
                         : -std::numeric_limits<float>::infinity();
    const auto error = Guard::check_finite(tensors);
    ASSERT_TRUE(error);
    EXPECT_EQ(error->violation().element, i);
  }
  tensors[0].length = 299;
  EXPECT_STREQ(Guard::check_finite(tensors)->code(), "wrong-length");
  tensors[0] = {"x", DType::float32, shape};
  EXPECT_THROW((void)Guard::check_finite(tensors), Error);
}

}  // namespace
}  // namespace dimwise
