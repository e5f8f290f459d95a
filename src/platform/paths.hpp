// Paths, and what the file system has under them. A path is UTF-8 on Windows, and any bytes
// elsewhere. The folder of each system defines what differs.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>
#include <vector>

namespace dimwise::platform {

#ifdef _WIN32
inline constexpr std::string_view separators = "/\\";
#else
inline constexpr std::string_view separators = "/";
#endif

/// Which file this is, and when it was last written. Renaming or deleting it changes neither.
struct FileVersion {
  std::uint64_t device = 0;
  std::uint64_t inode = 0;
  std::int64_t size = 0;
  std::int64_t seconds = 0;
  std::int64_t nanoseconds = 0;
  bool is_regular = false;
  bool is_folder = false;

  friend bool operator==(const FileVersion&, const FileVersion&) = default;
};

/// Follows links. Empty, and `failure` says why, if there is no such file.
std::optional<FileVersion> version_of(const std::string& path, std::error_code& failure);
std::optional<FileVersion> version_of(const std::string& path);
bool is_regular_file(const std::string& path);
bool is_folder(const std::string& path);
inline bool is_absence(std::error_code failure) {
  return failure == std::errc::no_such_file_or_directory || failure == std::errc::not_a_directory;
}
/// Whether both exist, and lead to the same file or folder.
bool is_one_file(const std::string& a, const std::string& b);

enum class Entry : std::uint8_t { absent, link, folder, other };
/// Does not follow a link.
Entry entry_at(const std::string& path);

/// Absolute, without links and with forward slashes; empty if there is no such file.
std::string real_path(const std::string& path);
/// The end of a chain of links, which has no loop and need not exist. Empty if it passes through an
/// entry that stands for an open file, as /dev/stdout does.
std::string end_of_links(const std::string& path);

/// With its last separator: "./" for a bare name.
std::string folder_of(const std::string& path);
std::string name_of(const std::string& path);
/// Whether a folder can have a file of this name. On Windows, "NUL" is a device in any folder.
bool is_file_name(std::string_view name);

/// Of all that a folder holds, in any order. Throws std::system_error.
std::vector<std::string> names_in(const std::string& folder);
/// What a shell would have made of a word with wildcards. Those of Windows leave that to programs.
std::vector<std::string> with_wildcards_expanded(const std::string& word);

/// A folder must be empty. It does nothing if it cannot.
void remove_entry(const std::string& path) noexcept;

/// For std::filesystem, whose own strings are in a code page on Windows.
std::filesystem::path native_path(const std::string& path);

}  // namespace dimwise::platform
