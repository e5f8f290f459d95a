// The files beside a model that hold its weights.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "graph/builder.hpp"

namespace dimwise::onnx {

/// Whether the location is relative and has no '..'.
bool stays_in_folder(std::string_view location);

/// Looks at each file once, and reads none of the weights.
class ExternalData {
 public:
  /// Without a directory, every file counts as absent.
  explicit ExternalData(std::string directory);

  /// Notes that the model needs this file to reach `end`. Gives its path if it does, else null.
  const std::string* claim(std::string_view location, std::int64_t end);

  /// Says, once for each file, what is wrong with it.
  void report(graph::Builder& builder) const;

 private:
  enum class State : std::uint8_t { present, absent, unsafe, not_a_file, lfs_pointer };

  struct File {
    State state = State::absent;
    std::string path;
    std::int64_t size = 0;
    std::int64_t needed = 0;
  };

  [[nodiscard]] File inspect(std::string_view location) const;

  std::string directory_;
  std::map<std::string_view, File> files_;
};

}  // namespace dimwise::onnx
