#include "platform/paths.hpp"

namespace dimwise::platform {

std::optional<FileVersion> version_of(const std::string& path) {
  std::error_code ignored;
  return version_of(path, ignored);
}

bool is_regular_file(const std::string& path) {
  return version_of(path).value_or(FileVersion()).is_regular;
}

bool is_folder(const std::string& path) {
  return version_of(path).value_or(FileVersion()).is_folder;
}

bool is_one_file(const std::string& a, const std::string& b) {
  const auto first = version_of(a);
  const auto second = version_of(b);
  if (!first || !second || first->device != second->device || first->inode != second->inode) {
    return false;
  }
  // Some network drives give every file the number 0.
  return first->inode != 0 || real_path(a) == real_path(b);
}

void remove_entry(const std::string& path) noexcept {
  std::error_code ignored;
  std::filesystem::remove(native_path(path), ignored);
}

std::string folder_of(const std::string& path) {
  const std::size_t length = path.size() - name_of(path).size();
  return length == 0 ? "./" : path.substr(0, length);
}

}  // namespace dimwise::platform
