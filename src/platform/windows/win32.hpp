// What the files of this folder share of Windows' interface.
#pragma once

#ifndef NOMINMAX
#define NOMINMAX
#endif
#define WIN32_LEAN_AND_MEAN
#include <windows.h>

#include <string>
#include <string_view>
#include <system_error>

#include "platform/file.hpp"

namespace dimwise::platform::win32 {

inline constexpr DWORD share_all = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;

std::string utf8_of(std::wstring_view text);
/// Absolute, and with the prefix that lifts the limit of 260 characters where it needs that.
std::wstring full_path(const std::string& path);

/// In the generic category where it has an equal, so that messages read as they do elsewhere.
std::error_code last_error();

/// It may be a folder.
HANDLE open_existing(const std::string& path, DWORD access);
HANDLE handle_of(Stream stream);
FileVersion version_from(HANDLE file);

}  // namespace dimwise::platform::win32
