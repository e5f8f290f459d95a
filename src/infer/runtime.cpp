#include "infer/runtime.hpp"

#include <fmt/core.h>

#include <array>
#include <bit>
#include <vector>

#include "dimwise/core/error.hpp"
#include "infer/wording.hpp"

namespace dimwise {
namespace {

struct KnownRuntime {
  std::string_view name;
  infer::Releases releases;
  std::string_view title;
};

/// In the order of the enumeration.
constexpr auto known_runtimes = std::to_array<KnownRuntime>({
    {"onnxruntime", infer::all_releases, "ONNX Runtime"},
    {"onnxruntime-1.24", infer::release_1_24, "ONNX Runtime 1.24"},
    {"onnxruntime-1.32", infer::release_1_32, "ONNX Runtime 1.32"},
    {"onnx", {}, "the standard"},
});

}  // namespace

std::string_view runtime_name(Runtime runtime) noexcept {
  return known_runtimes[static_cast<std::size_t>(runtime)].name;
}

Runtime parse_runtime(std::string_view name) {
  std::vector<std::string_view> names;
  for (const KnownRuntime& known : known_runtimes) {
    // A patch release, as pip names it, stands for its series.
    const bool is_patch = known.name.find('.') != std::string_view::npos &&
                          name.starts_with(fmt::format("{}.", known.name));
    if (name == known.name || is_patch) return static_cast<Runtime>(names.size());
    names.push_back(known.name);
  }
  throw Error("invalid-option", fmt::format("'{}' is no runtime that dimwise knows: use {}", name,
                                            infer::join_words(names, " or ")));
}

infer::Releases infer::releases_of(Runtime runtime) {
  return known_runtimes[static_cast<std::size_t>(runtime)].releases;
}

infer::Releases infer::modelled_release(Runtime runtime) {
  return {std::bit_floor(releases_of(runtime).bits)};
}

std::string infer::describe(Releases releases) {
  for (const KnownRuntime& known : known_runtimes) {
    if (known.releases.bits == releases.bits) return std::string(known.title);
  }
  return "some releases of ONNX Runtime";
}

}  // namespace dimwise
