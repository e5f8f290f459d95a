// An open file of the operating system. The folder of each system defines it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "platform/paths.hpp"

namespace dimwise::platform {

enum class Stream : std::uint8_t { input, output, error };

/// Others may write, rename and delete the file meanwhile, and children do not inherit it. Failures
/// throw std::system_error, with a code that compares with std::errc.
class File {
 public:
  File() = default;
  File(File&& other) noexcept : handle_(std::exchange(other.handle_, closed)) {}
  File& operator=(File&& other) noexcept {
    std::swap(handle_, other.handle_);
    return *this;
  }
  ~File();

  /// A pipe is opened only once it has a writer, if one `waits`.
  static File to_read(const std::string& path, bool waits);
  /// It must exist. A regular file is written at its end.
  static File to_append(const std::string& path);
  /// It must not exist.
  static File to_create(const std::string& path);
  static File of(Stream stream);
  /// Fails unless we may write to this file.
  static void require_writable(const std::string& path);

  /// The same file once more, to read what has been flushed.
  [[nodiscard]] File again() const;
  [[nodiscard]] bool is_open() const { return handle_ != closed; }
  [[nodiscard]] FileVersion version() const;

  // These give how many bytes they moved: at least one, except at the end of the file.

  [[nodiscard]] std::size_t read(std::span<char> into) const;
  /// Threads may do this at once.
  [[nodiscard]] std::size_t read_at(std::uint64_t offset, std::span<char> into) const;
  [[nodiscard]] std::size_t write(std::string_view bytes) const;

  // The rest is for files that we created.

  /// Puts what was written on the disk.
  void flush() const;
  /// Those of the file that this one will replace. What a link leads to may well be read-only, as
  /// in a download cache, and this one then does not become so.
  void take_permissions_of(const std::string& path) const;
  void keep_as_private_as(const File& original) const;
  /// Renames it in one step. If it may not replace a file and there is one, it gives false.
  [[nodiscard]] bool move(const std::string& from, const std::string& to, bool replaces) const;

 private:
  static constexpr std::intptr_t closed = -1;

  /// Fails with the last error of the system if the handle is none.
  explicit File(std::intptr_t handle);

  std::intptr_t handle_ = closed;
};

}  // namespace dimwise::platform
