// Recognising the files that people mistake for ONNX models.
#pragma once

#include <string_view>

namespace dimwise::onnx {

bool is_lfs_pointer(std::string_view bytes);

/// What the file is and what to do, continuing its name: "is an HTML page, not...". Empty if it is
/// of no kind that we know.
std::string_view explain_other_format(std::string_view bytes);

}  // namespace dimwise::onnx
