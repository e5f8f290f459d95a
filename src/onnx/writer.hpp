// Applies edits to the bytes of an ONNX model. Whatever they do not touch is kept byte for byte.
#pragma once

#include <cstdint>
#include <string_view>

#include "graph/edits.hpp"
#include "onnx/pieces.hpp"

namespace dimwise::onnx {

struct Edited {
  /// These refer to the original's bytes, and are those very bytes if nothing changed.
  Pieces bytes;

  std::int64_t nodes = 0;
  std::int64_t initializers = 0;
  std::int64_t initializers_added = 0;
  std::int64_t types_added = 0;
  std::int64_t types_replaced = 0;
  std::int64_t types_dropped = 0;
};

/// `model` is what was read from `original`.
Edited apply_edits(std::string_view original, const graph::Model& model, const graph::Edits& edits);

}  // namespace dimwise::onnx
