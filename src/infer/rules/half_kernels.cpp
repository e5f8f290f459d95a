#include "infer/rules/half_kernels.hpp"

#include <algorithm>
#include <array>

#include "infer/operators.hpp"
#include "infer/runtime.hpp"

namespace dimwise::infer {
namespace {

/// A kernel that only some builds have. An operator's traits tell of those that all have.
struct RareKernel {
  std::string_view name;
  int first_opset;
  Releases on_arm;
  Releases on_x86 = {};
};

// An Arm processor without float16 arithmetic, such as a Cortex-A72, has only x86's kernels.
constexpr auto rare_kernels = std::to_array<RareKernel>({
    {"Add", 14, all_releases},
    {"AveragePool", 11, all_releases},
    {"Celu", 28, release_1_32, release_1_32},
    {"Conv", 11, all_releases},
    {"Div", 14, all_releases},
    {"Erf", 13, all_releases},
    {"FusedConv", 1, all_releases},
    {"Gelu", 20, release_1_32},
    {"Gemm", 7, release_1_32},
    {"GlobalAveragePool", 1, all_releases},
    {"LeakyRelu", 6, all_releases},
    {"MatMul", 1, release_1_32},
    {"MaxPool", 8, all_releases},
    {"Mul", 14, all_releases},
    {"NhwcFusedConv", 1, all_releases},
    {"Relu", 6, all_releases},
    {"Sub", 14, all_releases},
});

bool has_kernel_in(const graph::Operator& op, Releases release, Releases RareKernel::* processor) {
  if (has_trait(op,
                has_half_kernel | (op.opset >= 12 ? has_half_kernel_from_opset_12 : no_traits))) {
    return true;
  }
  return op.function == graph::none &&
         std::ranges::any_of(rare_kernels, [&](const RareKernel& rare) {
           return rare.name == op.name && op.opset >= rare.first_opset &&
                  (rare.*processor).meets(release);
         });
}

}  // namespace

std::set<HalfKernels> half_kernels_of_each_build(const graph::Model& model) {
  std::set<HalfKernels> builds;
  for (const Releases release : {release_1_24, release_1_32}) {
    for (const auto processor : {&RareKernel::on_x86, &RareKernel::on_arm}) {
      HalfKernels kernels;
      for (const graph::Operator& op : model.operators) {
        kernels.push_back(has_kernel_in(op, release, processor));
      }
      builds.insert(std::move(kernels));
    }
  }
  return builds;
}

}  // namespace dimwise::infer
