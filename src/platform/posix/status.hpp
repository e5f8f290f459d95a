// What `stat` says, in our terms.
#pragma once

#include <sys/stat.h>

#include "platform/paths.hpp"

namespace dimwise::platform {

inline FileVersion version_from(const struct stat& status) {
#ifdef __APPLE__
  const timespec& written = status.st_mtimespec;
#else
  const timespec& written = status.st_mtim;
#endif
  return {.device = static_cast<std::uint64_t>(status.st_dev),
          .inode = status.st_ino,
          .size = status.st_size,
          .seconds = written.tv_sec,
          .nanoseconds = written.tv_nsec,
          .is_regular = S_ISREG(status.st_mode),
          .is_folder = S_ISDIR(status.st_mode)};
}

}  // namespace dimwise::platform
