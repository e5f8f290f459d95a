#include "onnx/external_data.hpp"

#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>

#include "onnx/file_kind.hpp"
#include "onnx/files.hpp"

namespace dimwise::onnx {
namespace {

bool holds_lfs_pointer(const std::string& path, std::int64_t size) {
  constexpr std::int64_t longest_pointer = 1024;
  std::array<char, 32> head{};
  return size <= longest_pointer && read_range(path, 0, head) &&
         is_lfs_pointer({head.data(), head.size()});
}

}  // namespace

// By the rules of Windows too, so that a model gets one verdict everywhere.
bool stays_in_folder(std::string_view location) {
  const bool has_drive = location.size() >= 2 && location[1] == ':';
  if (has_drive || location.find_first_of("/\\") == 0) return false;
  if (location.find('\0') != std::string_view::npos) return false;
  while (!location.empty()) {
    const std::size_t length = std::min(location.find_first_of("/\\"), location.size());
    if (location.substr(0, length) == "..") return false;
    location.remove_prefix(std::min(length + 1, location.size()));
  }
  return true;
}

ExternalData::ExternalData(std::string directory) : directory_(std::move(directory)) {
  if (!directory_.empty() && !directory_.ends_with('/')) directory_ += '/';
}

ExternalData::File ExternalData::inspect(std::string_view location) const {
  if (!stays_in_folder(location)) return {State::unsafe};
  if (directory_.empty()) return {State::absent};
  File file{State::present, directory_ + std::string(location)};
  struct stat status = {};
  if (::stat(file.path.c_str(), &status) != 0) return {State::absent};
  if (!S_ISREG(status.st_mode)) return {State::not_a_file};
  file.size = status.st_size;
  if (holds_lfs_pointer(file.path, file.size)) return {State::lfs_pointer};
  return file;
}

const std::string* ExternalData::claim(std::string_view location, std::int64_t end) {
  const auto [entry, is_new] = files_.try_emplace(location);
  File& file = entry->second;
  if (is_new) file = inspect(location);
  file.needed = std::max(file.needed, end);
  return file.state == State::present && end <= file.size ? &file.path : nullptr;
}

void ExternalData::report(graph::Builder& builder) const {
  std::size_t absent = 0;
  std::string_view first_absent;
  for (const auto& entry : files_) {
    const auto fail = [&](std::string_view code, std::string_view fault) {
      builder.report(Severity::error, code, graph::none,
                     fmt::format("the external data '{}' {}", entry.first, fault));
    };
    const File& file = entry.second;
    switch (file.state) {
      case State::absent:
        if (absent++ == 0) first_absent = entry.first;
        break;
      case State::unsafe:
        fail("unsafe-data-location",
             "was refused and not opened: a location must be relative and must not hold '..'");
        break;
      case State::not_a_file: fail("bad-external-data", "is not a regular file"); break;
      case State::lfs_pointer:
        fail("external-data-lfs-pointer",
             "is a Git LFS pointer, not the weights themselves: run `git lfs pull` to fetch them");
        break;
      case State::present:
        if (file.size >= file.needed) break;
        fail("external-data-too-short",
             fmt::format("is too short: it has {} bytes and the model needs at least {}; download "
                         "it again",
                         file.size, file.needed));
        break;
    }
  }
  if (absent == 0) return;
  builder.report(
      Severity::note, "external-data-absent", graph::none,
      fmt::format(
          "the external data '{}'{} is {}; only a shape that needs a constant from it is unknown",
          first_absent, absent > 1 ? fmt::format(" (with {} more files)", absent - 1) : "",
          directory_.empty() ? "absent, since the model came from no folder"
                             : "absent from the model's folder"));
}

}  // namespace dimwise::onnx
