// Finding the models in a folder.
#pragma once

#include <string>
#include <vector>

namespace dimwise::cli {

/// The paths, with the .onnx files in and below each folder in its place, sorted. Hidden folders
/// are passed over. Throws an Error for a folder that has none.
std::vector<std::string> with_folders_listed(const std::vector<std::string>& paths);

}  // namespace dimwise::cli
