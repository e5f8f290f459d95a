// What is kept of a model's files.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <utility>

#include "onnx/image.hpp"
#include "platform/input_file.hpp"

namespace dimwise::onnx {

/// A file of external data, as it was when the model was read.
struct DataFile {
  /// Snapshots store the numbers.
  enum class State : std::uint8_t { present, absent, unsafe, not_a_file, lfs_pointer };

  State state = State::absent;
  platform::FileVersion version = {};
  /// A link leads to it from the model's folder, and the model itself is no link to its folder.
  bool is_outside = false;
  /// By offset and size: those that inference may ask for.
  std::map<std::pair<std::int64_t, std::int64_t>, std::string> constants = {};
};

/// All that inference can ever need, so the same model can be read again from this alone. It does
/// not change once the model is read.
struct Contents {
  Image image;
  /// By location.
  std::map<std::string, DataFile, std::less<>> data_files = {};
  /// Where external data is: absolute, with its last slash. Empty if the model came from no folder.
  std::string directory = {};
  /// The folder of the file itself, which is another if the model's path is a link.
  std::string real_directory = {};
  /// Weights, external ones too, can be read only while someone else keeps this open.
  std::weak_ptr<const platform::InputFile> file = {};
};

}  // namespace dimwise::onnx
