#include "platform/paths.hpp"

#include <algorithm>
#include <memory>

#include "platform/windows/win32.hpp"

namespace dimwise::platform {
namespace {

using Handle = std::unique_ptr<void, decltype(&::CloseHandle)>;

Handle open_to_look(const std::string& path) {
  HANDLE file = win32::open_existing(path, FILE_READ_ATTRIBUTES);
  return {file == INVALID_HANDLE_VALUE ? nullptr : file, &::CloseHandle};
}

/// To open a pipe, even to look at it, would take its one connection.
bool is_device(const std::string& path) {
  const std::wstring full = win32::full_path(path);
  return full.starts_with(LR"(\\.\)") && full.find(L':') == std::wstring::npos;
}

std::string plain_text_of(const std::wstring& full) {
  std::string text = win32::utf8_of(full);
  std::ranges::replace(text, '\\', '/');
  if (text.starts_with("//?/UNC/")) return '/' + text.substr(7);
  return text.starts_with("//?/") ? text.substr(4) : text;
}

/// The last error then says why there are no more.
std::vector<std::string> names_like(const std::string& pattern) {
  const std::wstring full = win32::full_path(pattern);
  WIN32_FIND_DATAW found;
  HANDLE search = ::FindFirstFileW(full.c_str(), &found);
  if (search == INVALID_HANDLE_VALUE) return {};
  std::vector<std::string> names{win32::utf8_of(found.cFileName)};
  while (::FindNextFileW(search, &found) != 0) names.push_back(win32::utf8_of(found.cFileName));
  const DWORD end = ::GetLastError();
  ::FindClose(search);
  ::SetLastError(end);
  return names;
}

}  // namespace

std::optional<FileVersion> version_of(const std::string& path, std::error_code& failure) {
  if (is_device(path)) return FileVersion();
  if (const Handle file = open_to_look(path)) return win32::version_from(file.get());
  failure = win32::last_error();
  return std::nullopt;
}

Entry entry_at(const std::string& path) {
  const std::wstring full = win32::full_path(path);
  const DWORD attributes = ::GetFileAttributesW(full.c_str());
  if (attributes == INVALID_FILE_ATTRIBUTES) return Entry::absent;
  if ((attributes & FILE_ATTRIBUTE_REPARSE_POINT) != 0) {
    // Symbolic links and junctions stand for another name; the files of a cloud drive do not.
    WIN32_FIND_DATAW found;
    HANDLE search = ::FindFirstFileW(full.c_str(), &found);
    if (search == INVALID_HANDLE_VALUE) return Entry::link;
    ::FindClose(search);
    if (IsReparseTagNameSurrogate(found.dwReserved0) != 0) return Entry::link;
  }
  return (attributes & FILE_ATTRIBUTE_DIRECTORY) != 0 ? Entry::folder : Entry::other;
}

std::string real_path(const std::string& path) {
  const Handle file = is_device(path) ? Handle(nullptr, &::CloseHandle) : open_to_look(path);
  if (!file) return {};
  std::wstring real(::GetFinalPathNameByHandleW(file.get(), nullptr, 0, 0), L'\0');
  real.resize(
      ::GetFinalPathNameByHandleW(file.get(), real.data(), static_cast<DWORD>(real.size()), 0));
  // Some virtual drives cannot say, and they have no links.
  return plain_text_of(real.empty() ? win32::full_path(path) : real);
}

std::string end_of_links(const std::string& path) {
  const std::string real = entry_at(path) == Entry::link ? real_path(path) : "";
  return real.empty() ? path : real;
}

std::string name_of(const std::string& path) {
  const std::size_t separator = path.find_last_of(separators);
  if (separator != std::string::npos) return path.substr(separator + 1);
  return path.substr(path.find(':') == 1 ? 2 : 0);
}

bool is_file_name(std::string_view name) {
  // A colon names a drive, or a hidden stream of another file.
  if (name.find(':') != std::string_view::npos) return false;
  // Windows 11 takes fewer names for devices if they follow a folder, but all of them alone.
  return name.empty() || !is_device(std::string(name));
}

std::vector<std::string> names_in(const std::string& folder) {
  std::vector<std::string> names = names_like(folder + "/*");
  if (::GetLastError() != ERROR_NO_MORE_FILES && ::GetLastError() != ERROR_FILE_NOT_FOUND) {
    throw std::system_error(win32::last_error());
  }
  std::erase_if(names, [](const std::string& name) { return name == "." || name == ".."; });
  return names;
}

std::vector<std::string> with_wildcards_expanded(const std::string& word) {
  const std::string pattern = name_of(word);
  if (pattern.find_first_of("*?") == std::string::npos) return {word};
  std::vector<std::string> paths;
  for (const std::string& name : names_like(word)) {
    if (!name.starts_with('.'))
      paths.push_back(word.substr(0, word.size() - pattern.size()) + name);
  }
  std::ranges::sort(paths);
  return paths.empty() ? std::vector{word} : paths;
}

std::filesystem::path native_path(const std::string& path) { return win32::full_path(path); }

}  // namespace dimwise::platform
