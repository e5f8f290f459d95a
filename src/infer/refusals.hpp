// What the standard allows, but a default session of ONNX Runtime does not load or gets wrong. Each
// is a warning, since the model may be meant for another runtime, and leaves the report incomplete.
#pragma once

#include <string_view>

#include "infer/inference.hpp"

namespace dimwise::infer {

namespace refusal {
inline constexpr std::string_view no_kernel = "no-kernel";
inline constexpr std::string_view not_loaded = "not-loaded";
inline constexpr std::string_view misread = "runtime-misreads";
}  // namespace refusal

bool is_refusal(const graph::Problem& problem);

/// Those that the file shows without any inference.
void find_refusals_of_file(const graph::Model& model, Releases releases, Inference& result);

}  // namespace dimwise::infer
