#include "platform/windows/win32.hpp"

namespace dimwise::platform::win32 {

std::string utf8_of(std::wstring_view text) {
  std::string bytes(3 * text.size(), '\0');
  bytes.resize(::WideCharToMultiByte(CP_UTF8, 0, text.data(), static_cast<int>(text.size()),
                                     bytes.data(), static_cast<int>(bytes.size()), nullptr,
                                     nullptr));
  return bytes;
}

std::wstring full_path(const std::string& path) {
  std::wstring given(path.size(), L'\0');
  given.resize(::MultiByteToWideChar(CP_UTF8, 0, path.data(), static_cast<int>(path.size()),
                                     given.data(), static_cast<int>(given.size())));
  std::wstring full(::GetFullPathNameW(given.c_str(), 0, nullptr, nullptr), L'\0');
  full.resize(
      ::GetFullPathNameW(given.c_str(), static_cast<DWORD>(full.size()), full.data(), nullptr));
  // A folder must leave room for a name of 12 characters.
  if (full.size() < MAX_PATH - 12 || full.starts_with(LR"(\\?\)") || full.starts_with(LR"(\\.\)")) {
    return full;
  }
  return full.starts_with(LR"(\\)") ? LR"(\\?\UNC)" + full.substr(1) : LR"(\\?\)" + full;
}

std::error_code last_error() {
  const DWORD error = ::GetLastError();
  switch (error) {
    case ERROR_FILE_NOT_FOUND:
    case ERROR_PATH_NOT_FOUND:
    case ERROR_INVALID_NAME:
    case ERROR_BAD_NETPATH: return std::make_error_code(std::errc::no_such_file_or_directory);
    case ERROR_ACCESS_DENIED: return std::make_error_code(std::errc::permission_denied);
    case ERROR_ALREADY_EXISTS:
    case ERROR_FILE_EXISTS: return std::make_error_code(std::errc::file_exists);
    case ERROR_DISK_FULL:
    case ERROR_HANDLE_DISK_FULL: return std::make_error_code(std::errc::no_space_on_device);
    default: return {static_cast<int>(error), std::system_category()};
  }
}

HANDLE open_existing(const std::string& path, DWORD access) {
  return ::CreateFileW(full_path(path).c_str(), access, share_all, nullptr, OPEN_EXISTING,
                       FILE_FLAG_BACKUP_SEMANTICS, nullptr);
}

HANDLE handle_of(Stream stream) {
  if (stream == Stream::input) return ::GetStdHandle(STD_INPUT_HANDLE);
  return ::GetStdHandle(stream == Stream::output ? STD_OUTPUT_HANDLE : STD_ERROR_HANDLE);
}

FileVersion version_from(HANDLE file) {
  BY_HANDLE_FILE_INFORMATION facts;
  if (::GetFileType(file) != FILE_TYPE_DISK || ::GetFileInformationByHandle(file, &facts) == 0) {
    return {};
  }
  const auto joined = [](DWORD high, DWORD low) { return std::uint64_t{high} << 32U | low; };
  const auto ticks = static_cast<std::int64_t>(
      joined(facts.ftLastWriteTime.dwHighDateTime, facts.ftLastWriteTime.dwLowDateTime));
  constexpr std::int64_t ticks_in_second = 10'000'000;
  const bool is_folder = (facts.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY) != 0;
  return {.device = facts.dwVolumeSerialNumber,
          .inode = joined(facts.nFileIndexHigh, facts.nFileIndexLow),
          .size = static_cast<std::int64_t>(joined(facts.nFileSizeHigh, facts.nFileSizeLow)),
          .seconds = ticks / ticks_in_second,
          .nanoseconds = ticks % ticks_in_second * 100,
          .is_regular = !is_folder,
          .is_folder = is_folder};
}

}  // namespace dimwise::platform::win32
