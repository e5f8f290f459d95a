#include "infer/kernels.hpp"

#include <algorithm>
#include <array>

namespace dimwise::infer {
namespace {

struct Newest {
  std::string_view domain;
  /// By release.
  std::array<int, 2> versions;
};

#include "infer/kernel_tables.inc"

bool takes(const TypeBound& bound, const Value* value, bool widens) {
  if (value == nullptr || value->kind != TypeKind::tensor || value->dtype == DType::unknown) {
    return true;
  }
  const DType dtype = widens && value->dtype == DType::float16 ? DType::float32 : value->dtype;
  return ((bound.dtypes >> static_cast<unsigned>(dtype)) & 1U) != 0;
}

bool takes(const Kernel& kernel, std::span<Value* const> inputs, std::span<const Value> outputs,
           bool widens) {
  const auto bounds = std::span(type_bounds).subspan(kernel.bounds.first, kernel.bounds.count);
  return std::ranges::all_of(bounds, [&](const TypeBound& bound) {
    const std::size_t at = bound.parameter % TypeBound::first_output;
    if (bound.parameter < TypeBound::first_output) {
      return takes(bound, at < inputs.size() ? inputs[at] : nullptr, widens);
    }
    return takes(bound, at < outputs.size() ? &outputs[at] : nullptr, widens);
  });
}

}  // namespace

std::span<const Kernel> kernels_of(const graph::Operator& op) {
  return std::ranges::equal_range(
      kernels, std::pair(op.domain, op.name), {},
      [](const Kernel& one) { return std::pair(one.domain, one.name); });
}

std::span<const Kernel> own_kernels(std::span<const Kernel> kernels) {
  return {kernels.begin(), std::ranges::find_if(kernels, &Kernel::is_graph)};
}

Releases releases_with_kernel(std::span<const Kernel> kernels, int opset,
                              std::span<Value* const> inputs, std::span<const Value> outputs) {
  const auto is_half = [](const Value* one) {
    return one != nullptr && one->dtype == DType::float16;
  };
  Releases found;
  for (const Kernel& kernel : kernels) {
    if (opset < kernel.first_opset || opset > kernel.last_opset) continue;
    if (takes(kernel, inputs, outputs, false) ||
        (std::ranges::any_of(inputs, is_half) && takes(kernel, inputs, outputs, true))) {
      found = found | kernel.releases;
    }
    if (found.bits == all_releases.bits) break;
  }
  return found;
}

Releases releases_with_opset(std::string_view domain, std::int64_t opset) {
  const auto newest = std::ranges::find(newest_versions, domain, &Newest::domain);
  if (newest == newest_versions.end()) return all_releases;
  return (opset <= newest->versions[0] ? release_1_24 : Releases{}) |
         (opset <= newest->versions[1] ? release_1_32 : Releases{});
}

Releases releases_with_ir_version(std::int64_t version) {
  return releases_with_opset("ir", version);
}

Releases releases_for(Runtime runtime, const graph::Model& model) {
  Releases able = releases_of(runtime) & releases_with_ir_version(model.ir_version);
  for (const graph::Opset& opset : model.opsets) {
    able = able & releases_with_opset(opset.domain, opset.version);
  }
  return able.bits != 0 ? able : releases_of(runtime);
}

}  // namespace dimwise::infer
