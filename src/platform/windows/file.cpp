#include "platform/file.hpp"

#include <algorithm>
#include <cstring>
#include <vector>

#include "platform/windows/win32.hpp"

namespace dimwise::platform {
namespace {

[[noreturn]] void fail_with_last_error() { throw std::system_error(win32::last_error()); }

// NOLINTNEXTLINE(performance-no-int-to-ptr): a handle is a number.
HANDLE native(std::intptr_t handle) { return reinterpret_cast<HANDLE>(handle); }
std::intptr_t stored(HANDLE handle) { return reinterpret_cast<std::intptr_t>(handle); }

DWORD at_once(std::size_t size) {
  return static_cast<DWORD>(std::min<std::size_t>(size, 1U << 26U));
}

std::size_t read_from(HANDLE file, std::span<char> into, OVERLAPPED* place) {
  DWORD got = 0;
  if (::ReadFile(file, into.data(), at_once(into.size()), &got, place) != 0) return got;
  if (::GetLastError() == ERROR_HANDLE_EOF || ::GetLastError() == ERROR_BROKEN_PIPE) return 0;
  fail_with_last_error();
}

/// Who may do what with the file. Empty where the file system does not keep that.
std::vector<char> access_list_of(HANDLE file) {
  DWORD size = 0;
  ::GetKernelObjectSecurity(file, DACL_SECURITY_INFORMATION, nullptr, 0, &size);
  std::vector<char> list(size);
  if (::GetKernelObjectSecurity(file, DACL_SECURITY_INFORMATION, list.data(), size, &size) == 0) {
    list.clear();
  }
  return list;
}

// FILE_RENAME_INFO as of Windows 10, which not every compiler's headers have.
struct Renaming {
  static constexpr auto with_flags = static_cast<FILE_INFO_BY_HANDLE_CLASS>(22);
  static constexpr DWORD replace = 1;
  static constexpr DWORD even_if_open = 2;

  DWORD flags;
  HANDLE folder;
  DWORD name_bytes;
  WCHAR name[1];
};

bool rename_to(HANDLE file, const std::string& path, DWORD flags) {
  const std::wstring name = win32::full_path(path);
  const Renaming head{flags, nullptr, static_cast<DWORD>(name.size() * sizeof(WCHAR)), {}};
  std::vector<char> request(sizeof head + head.name_bytes);
  std::memcpy(request.data(), &head, offsetof(Renaming, name));
  std::memcpy(request.data() + offsetof(Renaming, name), name.data(), head.name_bytes);
  const bool is_new_kind = (flags & Renaming::even_if_open) != 0;
  return ::SetFileInformationByHandle(file, is_new_kind ? Renaming::with_flags : FileRenameInfo,
                                      request.data(), static_cast<DWORD>(request.size())) != 0;
}

}  // namespace

File::File(std::intptr_t handle) : handle_(handle) {
  if (!is_open()) fail_with_last_error();
}

File::~File() {
  if (is_open()) ::CloseHandle(native(handle_));
}

File File::to_read(const std::string& path, bool /*waits*/) {
  return File(stored(win32::open_existing(path, GENERIC_READ)));
}

File File::to_append(const std::string& path) {
  if (entry_at(path) == Entry::folder) {
    throw std::system_error(std::make_error_code(std::errc::is_a_directory));
  }
  return File(stored(win32::open_existing(path, GENERIC_WRITE)));
}

File File::to_create(const std::string& path) {
  const auto create = [&](DWORD rights) {
    return ::CreateFileW(win32::full_path(path).c_str(),
                         GENERIC_READ | GENERIC_WRITE | DELETE | rights, win32::share_all, nullptr,
                         CREATE_NEW, FILE_ATTRIBUTE_NORMAL, nullptr);
  };
  // A shared folder may let us make files, but not choose who reads them.
  HANDLE file = create(WRITE_DAC);
  return File(stored(file != INVALID_HANDLE_VALUE ? file : create(0)));
}

File File::of(Stream stream) {
  HANDLE copy = nullptr;
  if (::DuplicateHandle(::GetCurrentProcess(), win32::handle_of(stream), ::GetCurrentProcess(),
                        &copy, 0, FALSE, DUPLICATE_SAME_ACCESS) == 0) {
    fail_with_last_error();
  }
  return File(stored(copy));
}

void File::require_writable(const std::string& path) { to_append(path); }

// A handle that may write or delete would keep most other programs from opening the file.
File File::again() const {
  return File(stored(::ReOpenFile(native(handle_), GENERIC_READ, win32::share_all, 0)));
}

FileVersion File::version() const { return win32::version_from(native(handle_)); }

std::size_t File::read(std::span<char> into) const {
  return read_from(native(handle_), into, nullptr);
}

std::size_t File::read_at(std::uint64_t offset, std::span<char> into) const {
  OVERLAPPED place{};
  place.Offset = static_cast<DWORD>(offset);
  place.OffsetHigh = static_cast<DWORD>(offset >> 32U);
  return read_from(native(handle_), into, &place);
}

std::size_t File::write(std::string_view bytes) const {
  DWORD written = 0;
  if (::WriteFile(native(handle_), bytes.data(), at_once(bytes.size()), &written, nullptr) == 0) {
    fail_with_last_error();
  }
  return written;
}

void File::flush() const {
  if (::FlushFileBuffers(native(handle_)) == 0) fail_with_last_error();
  // Windows may set the time of a write as late as on closing, unless it has been given one.
  FILETIME written;
  if (::GetFileTime(native(handle_), nullptr, nullptr, &written) != 0) {
    ::SetFileTime(native(handle_), nullptr, nullptr, &written);
  }
}

void File::take_permissions_of(const std::string& path) const {
  const File old(stored(win32::open_existing(path, READ_CONTROL)));
  std::vector<char> list = access_list_of(native(old.handle_));
  if (!list.empty())
    ::SetKernelObjectSecurity(native(handle_), DACL_SECURITY_INFORMATION, list.data());
}

// Rights that a file only has from its folder do not go along with a copy.
void File::keep_as_private_as(const File& original) const {
  std::vector<char> list = access_list_of(native(original.handle_));
  SECURITY_DESCRIPTOR_CONTROL control = 0;
  DWORD revision = 0;
  if (!list.empty() && ::GetSecurityDescriptorControl(list.data(), &control, &revision) != 0 &&
      (control & SE_DACL_PROTECTED) != 0) {
    ::SetKernelObjectSecurity(native(handle_), DACL_SECURITY_INFORMATION, list.data());
  }
}

bool File::move(const std::string& from, const std::string& to, bool replaces) const {
  HANDLE file = native(handle_);
  if (!replaces) {
    if (rename_to(file, to, 0)) return true;
    if (win32::last_error() == std::errc::file_exists) return false;
    fail_with_last_error();
  }
  if (rename_to(file, to, Renaming::replace | Renaming::even_if_open) ||
      rename_to(file, to, Renaming::replace)) {
    return true;
  }
  // Only NTFS replaces a file that is open, as the original of a rewrite in place is. Elsewhere it
  // must first step aside.
  const std::wstring target = win32::full_path(to);
  const std::wstring aside = win32::full_path(from + ".old");
  if (::MoveFileExW(target.c_str(), aside.c_str(), 0) == 0) fail_with_last_error();
  if (!rename_to(file, to, 0)) {
    const std::error_code failure = win32::last_error();
    ::MoveFileExW(aside.c_str(), target.c_str(), 0);
    throw std::system_error(failure);
  }
  ::DeleteFileW(aside.c_str());
  return true;
}

}  // namespace dimwise::platform
