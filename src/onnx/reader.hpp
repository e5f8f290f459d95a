// ONNX files to graphs. Large weights are never touched.
//
// What is not a readable model throws an Error with one of these codes: "file-not-found",
// "unreadable-file", "not-a-model", "truncated-file", "corrupt-file" or "nested-too-deeply". Faults
// of a model that could be read are in its `problems`.
#pragma once

#include <string>

#include "graph/model.hpp"
#include "onnx/files.hpp"

namespace dimwise::onnx {

/// A model, and the bytes that it was read from and keeps alive.
struct ModelFile {
  graph::Model model;
  FileContents contents;
};

/// `path` may be a pipe, or "-" for standard input. External data is looked for beside a regular
/// file (beside the link, for a symlink).
graph::Model read_file(const std::string& path);
ModelFile read_with_contents(const std::string& path);
ModelFile read_with_contents(FileContents contents);

/// The model keeps the bytes. Without a `data_directory`, external data counts as absent.
graph::Model read_bytes(std::string bytes, const std::string& data_directory = {});

}  // namespace dimwise::onnx
