#include "platform/paths.hpp"

#include <algorithm>

#include "platform/web/host.hpp"

namespace dimwise::platform {

std::optional<FileVersion> version_of(const std::string& path, std::error_code& failure) {
  host::Status status{};
  const int result = host::host_look(path.c_str(), true, &status);
  if (result >= 0) return host::version_from(status);
  failure = host::error_of(result);
  return std::nullopt;
}

Entry entry_at(const std::string& path) {
  host::Status status{};
  if (host::host_look(path.c_str(), false, &status) < 0) return Entry::absent;
  if (status.kind == static_cast<double>(host::Status::link)) return Entry::link;
  return host::version_from(status).is_folder ? Entry::folder : Entry::other;
}

std::string real_path(const std::string& path) {
  std::string real(std::max(host::host_real_path(path.c_str(), nullptr, 0), 0), '\0');
  host::host_real_path(path.c_str(), real.data(), real.size());
  return real;
}

std::string end_of_links(const std::string& path) { return path; }

std::string name_of(const std::string& path) { return path.substr(path.rfind('/') + 1); }

// Node gives Windows its paths in a form in which no name is a device.
bool is_file_name(std::string_view /*name*/) { return true; }

std::filesystem::path native_path(const std::string& path) { return path; }

}  // namespace dimwise::platform
