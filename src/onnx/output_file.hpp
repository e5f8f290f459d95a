// Writing a file so that it is replaced at once or not at all.
#pragma once

#include <string>
#include <string_view>

namespace dimwise::onnx {

/// Until `commit`, the path holds what it held, and a failure or a kill leaves it so. A file that
/// is replaced keeps its permissions. A link is followed. "-", a pipe and a device, which cannot be
/// replaced, are written to directly. Failures throw an Error ("unwritable-file").
class OutputFile {
 public:
  explicit OutputFile(std::string path);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  /// The bytes go straight to their reader, and to no folder.
  [[nodiscard]] bool is_stream() const { return target_.empty(); }

  void write(std::string_view bytes);
  /// Fills an empty file with all of the open file `source`, sharing its blocks where possible.
  void copy_from(int source);
  /// Puts what was written on the disk, so that nothing but the renaming is left to fail.
  void flush();
  void commit();
  /// As `commit`, but gives false and changes nothing if the path exists.
  [[nodiscard]] bool commit_as_new();

 private:
  void open_temporary();
  void name_temporary();
  void sync_folder() const;
  void discard() noexcept;
  [[noreturn]] void fail(int error) const;

  std::string path_;
  std::string target_;     ///< where links lead
  std::string temporary_;  ///< empty while the new file has no name
  int descriptor_ = -1;
};

void write_file(const std::string& path, std::string_view contents);

/// With its last slash: "./" for a bare name.
std::string folder_of(const std::string& path);

}  // namespace dimwise::onnx
