// Getting at the bytes of files. None is mapped, since shortening a mapped file raises a signal.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "platform/file.hpp"

namespace dimwise::platform {

/// Protobuf's limit on one message, and so on a model without its external data.
inline constexpr std::size_t max_model_bytes = 0x7fffffff;

/// An open file as it was when it was opened, or bytes in memory. Threads may share it.
class InputFile {
 public:
  explicit InputFile(std::string bytes);
  /// Messages begin with `label`.
  InputFile(File file, std::string label);

  /// A pipe is read to its end, and so is "-", which is standard input. Throws an Error whose
  /// message begins with `label`.
  static std::shared_ptr<const InputFile> open_model(const std::string& path,
                                                     const std::string& label);
  /// Null if it cannot be opened, and `failure` then says why.
  static std::shared_ptr<const InputFile> open_data(const std::string& path,
                                                    std::error_code* failure = nullptr);

  [[nodiscard]] bool is_in_memory() const { return !file_.is_open(); }
  [[nodiscard]] const File& file() const { return file_; }
  [[nodiscard]] const FileVersion& version() const { return version_; }
  [[nodiscard]] std::uint64_t size() const { return static_cast<std::uint64_t>(version_.size); }
  [[nodiscard]] bool is_unchanged() const;

  // These throw an Error ("file-changed" or "unreadable-file"), so all bytes are of one version.

  void require_unchanged() const;
  void require_version(const FileVersion& expected) const;
  /// The range must lie within `size()`.
  void read(std::uint64_t offset, std::span<char> into) const;
  [[nodiscard]] std::string read_all() const;
  void for_each_chunk(const std::function<void(std::string_view)>& sink) const;

 private:
  [[nodiscard]] std::string read_stream() const;
  [[noreturn]] void fail_as_changed() const;

  File file_;
  std::string label_;
  FileVersion version_;
  std::string bytes_;
};

/// Up to `limit` bytes of a file or a pipe. Throws std::system_error.
std::string read_start(const std::string& path, std::size_t limit);

}  // namespace dimwise::platform
