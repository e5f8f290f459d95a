// What the standard allows, but a default session of ONNX Runtime does not load or gets wrong. Each
// is a warning, since the model may be meant for another runtime, and leaves the report incomplete.
#pragma once

#include <string_view>

#include "infer/inference.hpp"

namespace dimwise::infer {

namespace refusal {
inline constexpr std::string_view no_kernel = "no-kernel";
inline constexpr std::string_view refused = "runtime-refuses";
/// It rests on sizes, and holds only if the file itself shows them.
inline constexpr std::string_view misread = "loader-misreads";
}  // namespace refusal

bool is_refusal(const graph::Problem& problem);

/// Those that the file shows without any inference.
void find_refusals_of_file(const graph::Model& model, Releases releases, Inference& result);

/// Those that come of onnx's inference, once the values are final. Needs an active context.
void find_misreads(const graph::Model& model, Inference& result);

}  // namespace dimwise::infer
