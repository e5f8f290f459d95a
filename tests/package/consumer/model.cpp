// Prints the conditions of the model unet.onnx.
#include <cstdio>
#include <dimwise/model.hpp>

int main() {
  for (const auto& condition : dimwise::analyze("unet.onnx").conditions()) {
    std::printf("%s; ", condition.holds.c_str());
  }
}
