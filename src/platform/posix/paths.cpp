#include "platform/paths.hpp"

#include <cerrno>

#include "platform/posix/status.hpp"

namespace dimwise::platform {

std::optional<FileVersion> version_of(const std::string& path, std::error_code& failure) {
  struct stat status = {};
  if (::stat(path.c_str(), &status) == 0) return version_from(status);
  failure = {errno, std::generic_category()};
  return std::nullopt;
}

Entry entry_at(const std::string& path) {
  struct stat status = {};
  if (::lstat(path.c_str(), &status) != 0) return Entry::absent;
  if (S_ISLNK(status.st_mode)) return Entry::link;
  return S_ISDIR(status.st_mode) ? Entry::folder : Entry::other;
}

std::string real_path(const std::string& path) {
  std::error_code failure;
  return std::filesystem::canonical(path, failure).string();
}

std::string end_of_links(const std::string& path) {
  const std::string folder = real_path(folder_of(path));
  // On macOS, the entries of this folder are no links.
  if (folder == "/dev/fd") return {};
  std::error_code failure;
  const std::filesystem::path next = std::filesystem::read_symlink(path, failure);
  if (failure) return path;
  if (folder.starts_with("/proc/")) return {};
  return end_of_links((native_path(path).parent_path() / next).string());
}

std::string name_of(const std::string& path) { return path.substr(path.rfind('/') + 1); }

bool is_file_name(std::string_view /*name*/) { return true; }

std::vector<std::string> names_in(const std::string& folder) {
  std::vector<std::string> names;
  for (const auto& entry : std::filesystem::directory_iterator(folder))
    names.push_back(entry.path().filename().string());
  return names;
}

std::vector<std::string> with_wildcards_expanded(const std::string& word) { return {word}; }

std::filesystem::path native_path(const std::string& path) { return path; }

}  // namespace dimwise::platform
