// diff, config and a static model through the C++ interface. The Python tests run the results.
#include <gtest/gtest.h>

#include "dimwise/model.hpp"

namespace dimwise {
namespace {

const std::string unet = "examples/unet.onnx";
const std::string decoder = "examples/decoder.onnx";

TEST(Diff, HoldsAFixedModelToTheSizesInUse) {
  const Analysis fixed = analyze_bytes(fix(unet, {.dims = {{"batch", 2}}}).bytes());
  const Diff wide = diff(analyze(unet), fixed);
  ASSERT_EQ(wide.compatible, Answer::no);
  EXPECT_EQ(wide.changes.front().evidence.value_or(Evidence{}).sizes, (Sizes{{"batch", 1}}));
  EXPECT_EQ(diff(analyze(unet, {.dims = {{"batch", 2}}}), fixed).compatible, Answer::yes);
}

TEST(Diff, FindsAStaticDecoderToServeItsOwnSizes) {
  const AnalysisOptions sizes{.dims = {{"batch", 2}, {"seq", 9}, {"past", 12}}};
  const Rewrite made = fix(decoder, sizes, {.make_static = true});
  ASSERT_TRUE(made.ok());
  EXPECT_EQ(made.summary().shape_nodes_after, 0);
  EXPECT_EQ(diff(analyze(decoder, sizes), analyze_bytes(made.bytes())).compatible, Answer::yes);
}

TEST(Config, TakesTheRangesOfTheAnalysis) {
  const Analysis analysis =
      analyze(unet, {.dims = {{"batch", {1, 4}}, {"height", {1, 100}}, {"width", 32}}});
  EXPECT_EQ(config(analysis, ConfigFormat::triton).max_batch_size, 4);
  EXPECT_EQ(config(analysis, ConfigFormat::trtexec).max_shapes.at("image"), (Dims{4, 3, 96, 32}));
  EXPECT_THROW(static_cast<void>(config(analyze(unet), ConfigFormat::trtexec)), Error);
}

}  // namespace
}  // namespace dimwise
