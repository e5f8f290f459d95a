#include "platform/process.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <csignal>

namespace dimwise::platform {

std::vector<std::string> start_program(int argc, char** argv) {
  std::signal(SIGXFSZ, SIG_IGN);
  return {argv, argv + argc};
}

bool is_terminal(Stream stream) { return ::isatty(static_cast<int>(stream)) != 0; }

bool is_redirected(Stream stream, const std::string& path) {
  struct stat open = {};
  struct stat named = {};
  return ::fstat(static_cast<int>(stream), &open) == 0 && !S_ISCHR(open.st_mode) &&
         ::stat(path.c_str(), &named) == 0 && named.st_dev == open.st_dev &&
         named.st_ino == open.st_ino;
}

}  // namespace dimwise::platform
