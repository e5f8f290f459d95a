// `free` on the examples, made fixed again. test_free.py runs results in ONNX Runtime.
#include <gtest/gtest.h>

#include "dimwise/model/render.hpp"
#include "dimwise/model/rewrite.hpp"

namespace dimwise {
namespace {

std::string exported(const std::string& path, const std::map<std::string, SizeRange>& sizes) {
  return fold_bytes(fix(path, {.dims = sizes}).bytes()).bytes();
}

std::string refusal_of(const Rewrite& result) {
  return result.ok() ? "" : result.diagnostics().back().detail;
}

TEST(Free, GivesADecoderItsBatchBack) {
  for (const std::int64_t batch : {1, 3}) {
    const Rewrite freed =
        free_bytes(exported("examples/decoder.onnx", {{"batch", batch}, {"seq", 5}, {"past", 7}}));
    ASSERT_EQ(refusal_of(freed), "");
    EXPECT_EQ(type_text(freed.summary().outputs.back()), "float32 [batch, 2, 12, 8]");
    EXPECT_EQ(analyze_bytes(freed.bytes()).samples().independent, true);
  }
}

TEST(Free, GivesAnImageItsSizesBack) {
  const std::string model =
      exported("examples/unet.onnx", {{"batch", 1}, {"height", 96}, {"width", 96}});
  const Rewrite freed =
      free_bytes(model, {.input_shapes = {{"", {"batch", "3", "height", "width"}}}});
  ASSERT_EQ(refusal_of(freed), "");
  const Analysis analysis = analyze_bytes(freed.bytes());
  EXPECT_TRUE(analysis.accepts({{"batch", 4}, {"height", 104}, {"width", 128}}));
  EXPECT_FALSE(analysis.accepts({{"height", 100}}));
}

}  // namespace
}  // namespace dimwise
