// Puts an edited model on the disk, with its external data.
#pragma once

#include <string>
#include <vector>

#include "graph/model.hpp"
#include "onnx/files.hpp"
#include "onnx/pieces.hpp"

namespace dimwise::onnx {

/// Throws an Error ("model-too-large") if protobuf could not load it.
void check_size(const Pieces& model);

/// `model` is made from `original`, which was read from `original_path` if from any file. Gives
/// notes and warnings about the external data. If it throws, the disk is as it was.
std::vector<graph::Problem> save_model(const Pieces& model, const FileContents& original,
                                       const std::string& original_path, const std::string& path);

}  // namespace dimwise::onnx
