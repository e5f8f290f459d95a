// Writing a file so that it is replaced at once or not at all.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "platform/input_file.hpp"

namespace dimwise::platform {

/// What is replaced if the path is a link to a file.
enum class Replace : std::uint8_t { link, target };

/// Until `commit`, the path holds what it held, and a failure or a kill leaves it so. A file that
/// is replaced keeps its permissions. "-", a pipe and a device, which cannot be replaced, are
/// written to directly. Failures throw an Error ("unwritable-file").
class OutputFile {
 public:
  OutputFile(std::string path, Replace replace);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  /// The bytes go straight to their reader, and to no folder.
  [[nodiscard]] bool is_stream() const { return target_.empty(); }

  void write(std::string_view bytes);
  /// Fills an empty file with all of `source`.
  void copy_from(const InputFile& source);
  /// Puts what was written on the disk, so that nothing but the renaming is left to fail.
  void flush();
  void commit();
  /// What was written, open for reading. Null for a stream.
  [[nodiscard]] std::shared_ptr<const InputFile> reopen() const;
  /// As `commit`, but gives false and changes nothing if the path exists.
  [[nodiscard]] bool commit_as_new();

 private:
  void open(Replace replace);
  bool move_into_place(bool replaces);
  void discard() noexcept;
  /// Runs the action, and turns a failure of the system into an Error.
  template <class Action>
  auto attempt(const Action& action) const;

  std::string path_;
  std::string target_;  ///< what is replaced
  std::string temporary_;
  File file_;
};

void write_file(const std::string& path, std::string_view contents);

}  // namespace dimwise::platform
