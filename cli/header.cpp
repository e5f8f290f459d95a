#include "header.hpp"

#include <sys/stat.h>

#include <cctype>
#include <cerrno>
#include <cstdio>
#include <system_error>

#include "dimwise/model/header.hpp"

namespace dimwise::cli {
namespace {

/// "gen/u-net.hpp" gives "u_net_shapes", which cannot be a keyword.
std::string namespace_for(const std::string& path) {
  std::string stem = path.substr(path.rfind('/') + 1);
  stem = stem.substr(0, stem.find('.'));
  for (char& c : stem) c = std::isalnum(static_cast<unsigned char>(c)) != 0 ? c : '_';
  const bool starts_well = !stem.empty() && std::isalpha(static_cast<unsigned char>(stem[0])) != 0;
  return (starts_well ? "" : "model") + stem + "_shapes";
}

bool is_same_file(const std::string& a, const std::string& b) {
  struct stat first{};
  struct stat second{};
  return stat(a.c_str(), &first) == 0 && stat(b.c_str(), &second) == 0 &&
         first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

}  // namespace

void save_header(const Analysis& analysis, const Arguments& arguments) {
  const std::string& path = arguments.output;
  if (is_same_file(path, arguments.models.front())) {
    throw Error("usage", "the header would overwrite the model");
  }
  const std::string text = contract_header(
      analysis, arguments.name_space.empty() ? namespace_for(path) : arguments.name_space);
  std::FILE* const file = std::fopen(path.c_str(), "w");
  const bool is_written = file != nullptr && std::fputs(text.c_str(), file) >= 0;
  if (file == nullptr || std::fclose(file) != 0 || !is_written) {
    throw Error("cannot-write",
                "cannot write '" + path + "': " + std::generic_category().message(errno));
  }
}

}  // namespace dimwise::cli
