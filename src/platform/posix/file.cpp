#include "platform/file.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>

#include "platform/posix/status.hpp"

namespace dimwise::platform {
namespace {

constexpr mode_t usual_mode = 0666;
/// macOS refuses to move more than an int can count.
constexpr std::size_t most_at_once = std::size_t{1} << 30U;

[[noreturn]] void fail() { throw std::system_error(errno, std::generic_category()); }

int descriptor(std::intptr_t handle) { return static_cast<int>(handle); }

template <class Call>
std::size_t despite_signals(const Call& call) {
  while (true) {
    if (const auto moved = call(); moved >= 0) return static_cast<std::size_t>(moved);
    if (errno != EINTR) fail();
  }
}

// The file is in place by now, so a folder that cannot be synchronised is no failure.
void sync_folder_of(const std::string& path) {
  const int folder = ::open(folder_of(path).c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (folder < 0) return;
  ::fsync(folder);
  ::close(folder);
}

}  // namespace

File::File(std::intptr_t handle) : handle_(handle) {
  if (!is_open()) fail();
}

File::~File() {
  if (is_open()) ::close(descriptor(handle_));
}

File File::to_read(const std::string& path, bool waits) {
  return File(::open(path.c_str(), O_RDONLY | O_CLOEXEC | (waits ? 0 : O_NONBLOCK)));
}

File File::to_append(const std::string& path) {
  const bool is_regular = is_regular_file(path);
  return File(::open(path.c_str(), O_WRONLY | O_CLOEXEC | O_NOCTTY | (is_regular ? O_APPEND : 0)));
}

File File::to_create(const std::string& path) {
  return File(::open(path.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, usual_mode));
}

File File::of(Stream stream) { return File(::fcntl(static_cast<int>(stream), F_DUPFD_CLOEXEC, 0)); }

void File::require_writable(const std::string& path) {
  if (::faccessat(AT_FDCWD, path.c_str(), W_OK, AT_EACCESS) != 0) fail();
}

File File::again() const { return File(::fcntl(descriptor(handle_), F_DUPFD_CLOEXEC, 0)); }

FileVersion File::version() const {
  struct stat status = {};
  return ::fstat(descriptor(handle_), &status) == 0 ? version_from(status) : FileVersion();
}

std::size_t File::read(std::span<char> into) const {
  return despite_signals([&] {
    return ::read(descriptor(handle_), into.data(), std::min(into.size(), most_at_once));
  });
}

std::size_t File::read_at(std::uint64_t offset, std::span<char> into) const {
  return despite_signals([&] {
    return ::pread(descriptor(handle_), into.data(), std::min(into.size(), most_at_once),
                   static_cast<off_t>(offset));
  });
}

std::size_t File::write(std::string_view bytes) const {
  const char* const first = bytes.data();
  return despite_signals(
      [&] { return ::write(descriptor(handle_), first, std::min(bytes.size(), most_at_once)); });
}

void File::flush() const {
  if (::fsync(descriptor(handle_)) != 0 && errno != EINVAL && errno != ENOTSUP) fail();
}

// Only a privileged process may give a file away, but any may choose among its own groups. If the
// group cannot be kept, its rights must not pass to another.
void File::take_permissions_of(const std::string& path) const {
  struct stat old = {};
  if (::stat(path.c_str(), &old) != 0) fail();
  const bool keeps_group = ::fchown(descriptor(handle_), old.st_uid, old.st_gid) == 0 ||
                           ::fchown(descriptor(handle_), static_cast<uid_t>(-1), old.st_gid) == 0;
  mode_t mode = old.st_mode & (S_IRWXU | S_IRWXG | S_IRWXO);
  if (entry_at(path) == Entry::link) mode |= S_IWUSR;
  if (!keeps_group) mode &= ~static_cast<mode_t>(S_IRWXG) | (mode & S_IRWXO) << 3U;
  // Some file systems have no permissions at all.
  if (::fchmod(descriptor(handle_), mode) != 0 && errno != EPERM && errno != ENOTSUP) fail();
}

void File::keep_as_private_as(const File& original) const {
  struct stat theirs = {};
  struct stat ours = {};
  if (::fstat(descriptor(original.handle_), &theirs) != 0 ||
      ::fstat(descriptor(handle_), &ours) != 0) {
    fail();
  }
  ::fchmod(descriptor(handle_), ours.st_mode & (theirs.st_mode | S_IRWXU) & usual_mode);
}

bool File::move(const std::string& from, const std::string& to, bool replaces) const {
  if (!replaces && ::link(from.c_str(), to.c_str()) == 0) {
    ::unlink(from.c_str());
  } else {
    // Without hard links, looking and renaming are two steps.
    if (!replaces && entry_at(to) != Entry::absent) return false;
    if (std::rename(from.c_str(), to.c_str()) != 0) fail();
  }
  sync_folder_of(to);
  return true;
}

}  // namespace dimwise::platform
