#include "output.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <cctype>

#include "dimwise/core/error.hpp"

namespace dimwise::cli {
namespace {

bool is_file(const std::string& path, const struct stat& file) {
  struct stat named{};
  return path != "-" && stat(path.c_str(), &named) == 0 && named.st_dev == file.st_dev &&
         named.st_ino == file.st_ino;
}

}  // namespace

bool is_standard_output(const std::string& path) {
  struct stat out{};
  // Nothing is spoilt in /dev/null or on a terminal.
  return path == "-" ||
         (fstat(STDOUT_FILENO, &out) == 0 && !S_ISCHR(out.st_mode) && is_file(path, out));
}

void protect_model(const Arguments& arguments, const std::string& what) {
  const std::string& path = arguments.models.front();
  struct stat model{};
  const int failure = path == "-" ? fstat(STDIN_FILENO, &model) : stat(path.c_str(), &model);
  if (failure == 0 && S_ISREG(model.st_mode) && is_file(arguments.output, model)) {
    throw Error("usage", what + " would overwrite the model");
  }
}

std::string file_name(const std::string& path) { return path.substr(path.rfind('/') + 1); }

std::string namespace_for(const std::string& path) {
  std::string stem = path == "-" ? "" : file_name(path);
  stem = stem.substr(0, stem.find('.'));
  for (char& c : stem) c = std::isalnum(static_cast<unsigned char>(c)) != 0 ? c : '_';
  const bool starts_well = !stem.empty() && std::isalpha(static_cast<unsigned char>(stem[0])) != 0;
  return (starts_well ? "" : "model") + stem + "_shapes";
}

}  // namespace dimwise::cli
