// What the JavaScript around the WebAssembly module does for it: js/lib/host.ts has the other side.
// Files can only be read, and standard output only written. A negative result is a Failure.
#pragma once

#include <cstddef>
#include <cstdint>
#include <system_error>

#include "platform/paths.hpp"

namespace dimwise::platform::host {

enum class Failure : std::int8_t { absent = -1, denied = -2, other = -3 };

/// In JavaScript's own numbers.
struct Status {
  enum Kind : std::uint8_t { regular, folder, link, other };

  double device;
  double inode;
  double size;
  double milliseconds;
  double kind;
};

extern "C" {
int host_look(const char* path, bool follows_links, Status* status);
/// Gives the length, and writes no more than fits.
int host_real_path(const char* path, char* into, std::size_t room);
int host_open(const char* path);
int host_describe(int file, Status* status);
/// At the file's own position, if the offset is negative.
int host_read(int file, double offset, char* into, std::size_t size);
void host_close(int file);
void host_write(const char* bytes, std::size_t size);
}

inline std::error_code error_of(int result) {
  switch (static_cast<Failure>(result)) {
    case Failure::absent: return std::make_error_code(std::errc::no_such_file_or_directory);
    case Failure::denied: return std::make_error_code(std::errc::permission_denied);
    default: return std::make_error_code(std::errc::io_error);
  }
}

inline FileVersion version_from(const Status& status) {
  return {.device = static_cast<std::uint64_t>(status.device),
          .inode = static_cast<std::uint64_t>(status.inode),
          .size = static_cast<std::int64_t>(status.size),
          .seconds = static_cast<std::int64_t>(status.milliseconds / 1000),
          .nanoseconds = static_cast<std::int64_t>(status.milliseconds * 1000) % 1'000'000 * 1000,
          .is_regular = status.kind == static_cast<double>(Status::regular),
          .is_folder = status.kind == static_cast<double>(Status::folder)};
}

}  // namespace dimwise::platform::host
