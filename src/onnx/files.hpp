// Getting at the bytes of files.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

namespace dimwise::onnx {

/// Protobuf's limit on one message, and so on a model without its external data.
inline constexpr std::size_t max_model_bytes = 0x7fffffff;

struct FileContents {
  std::string_view bytes;
  std::shared_ptr<const void> owner;
  /// Where external data is; empty for a stream.
  std::string directory;
  /// The bytes are a mapping of the file, so their pages can be given back and read again.
  bool is_mapped = false;
};

FileContents hold_bytes(std::string bytes);

/// Maps a regular file, and reads a pipe to its end. "-" is standard input. Throws an Error whose
/// message begins with `label`.
FileContents open_model_file(const std::string& path, std::string_view label);

/// Lets go of the pages of a whole mapped file. They come back if read again.
void release_pages(std::string_view mapped);

/// Whether all of `into` could be filled from this offset.
bool read_range(const std::string& path, std::int64_t offset, std::span<char> into);

}  // namespace dimwise::onnx
