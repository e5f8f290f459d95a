#include "onnx/external_data.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "onnx/file_kind.hpp"
#include "platform/input_file.hpp"

namespace dimwise::onnx {
namespace {

using State = DataFile::State;

bool holds_lfs_pointer(const std::string& path, std::int64_t size) {
  constexpr std::int64_t longest_pointer = 1024;
  const auto file = size <= longest_pointer ? platform::InputFile::open_data(path) : nullptr;
  return file && std::cmp_equal(file->size(), size) && is_lfs_pointer(file->read_all());
}

}  // namespace

// By the rules of Windows too, so that a model gets one verdict everywhere.
bool stays_in_folder(std::string_view location) {
  const bool has_drive = location.size() >= 2 && location[1] == ':';
  if (has_drive || location.find_first_of("/\\") == 0) return false;
  if (location.find('\0') != std::string_view::npos) return false;
  while (!location.empty()) {
    const std::size_t length = std::min(location.find_first_of("/\\"), location.size());
    const std::string_view name = location.substr(0, length);
    // Windows drops dots and spaces from the end of a name.
    const bool climbs =
        name.starts_with("..") && name.find_first_not_of(". ") == std::string_view::npos;
    if (climbs || !platform::is_file_name(name)) return false;
    location.remove_prefix(std::min(length + 1, location.size()));
  }
  return true;
}

std::shared_ptr<const platform::InputFile> open_data_file(const Contents& contents,
                                                          std::string_view location) {
  if (contents.file.expired()) return nullptr;
  auto file = platform::InputFile::open_data(contents.directory + std::string(location));
  if (file) file->require_version(contents.data_files.find(location)->second.version);
  return file;
}

DataFile ExternalData::inspect(std::string_view location) const {
  if (!stays_in_folder(location)) return {State::unsafe};
  if (contents_.directory.empty() || contents_.file.expired()) return {State::absent};
  const std::string path = contents_.directory + std::string(location);
  const auto version = platform::version_of(path);
  if (!version) return {State::absent};
  if (!version->is_regular) return {State::not_a_file};
  if (holds_lfs_pointer(path, version->size)) return {State::lfs_pointer};
  const std::string real = platform::real_path(path);
  const bool is_inside =
      real.starts_with(contents_.real_directory) || real.starts_with(contents_.directory);
  return {State::present, *version, !is_inside};
}

bool ExternalData::claim(std::string_view location, std::int64_t end) {
  auto& files = contents_.data_files;
  auto entry = files.find(location);
  if (entry == files.end()) entry = files.emplace(location, inspect(location)).first;
  needed_[location] = std::max(needed_[location], end);
  return entry->second.state == State::present && end <= entry->second.version.size;
}

const std::string* ExternalData::keep(std::string_view location, std::int64_t offset,
                                      std::int64_t size) {
  auto& constants = contents_.data_files.find(location)->second.constants;
  const auto known = constants.find({offset, size});
  if (known != constants.end()) return &known->second;
  // Ranges may overlap, so a small file could ask for any amount. Shapes need the tiny ones most.
  constexpr std::int64_t most_bytes = std::int64_t{1} << 28;
  constexpr std::int64_t tiny = 512;
  if (size > tiny && kept_bytes_ + size > most_bytes) return nullptr;
  const auto file = open_data_file(contents_, location);
  if (!file) return nullptr;
  std::string& bytes = constants[{offset, size}];
  bytes.resize(static_cast<std::size_t>(size));
  file->read(static_cast<std::uint64_t>(offset), bytes);
  kept_bytes_ += size;
  return &bytes;
}

void ExternalData::report(graph::Builder& builder) const {
  std::size_t absent = 0;
  std::string_view first_absent;
  for (const auto& entry : needed_) {
    const auto fail = [&](std::string_view code, std::string_view fault) {
      builder.report(Severity::error, code, graph::none,
                     fmt::format("the external data '{}' {}", entry.first, fault));
    };
    const DataFile& file = contents_.data_files.find(entry.first)->second;
    switch (file.state) {
      case State::absent:
        if (absent++ == 0) first_absent = entry.first;
        break;
      case State::unsafe:
        fail("unsafe-data-location",
             fmt::format("was refused and not opened: {}", rule_for_locations));
        break;
      case State::not_a_file: fail("bad-external-data", "is not a regular file"); break;
      case State::lfs_pointer:
        fail("external-data-lfs-pointer",
             "is a Git LFS pointer, not the weights themselves: run `git lfs pull` to fetch them");
        break;
      case State::present:
        if (file.is_outside) {
          builder.report(Severity::warning, "external-data-outside", graph::none,
                         fmt::format("the external data '{}' is a link out of the model's folder, "
                                     "which ONNX Runtime does not follow: copy it there",
                                     entry.first));
        }
        if (file.version.size >= entry.second) break;
        fail("external-data-too-short",
             fmt::format("is too short: it has {} bytes and the model needs at least {}; download "
                         "it again",
                         file.version.size, entry.second));
        break;
    }
  }
  if (absent == 0) return;
  builder.report(
      Severity::note, "external-data-absent", graph::none,
      fmt::format(
          "the external data '{}'{} is {}; only a shape that needs a constant from it is unknown",
          first_absent, absent > 1 ? fmt::format(" (with {} more files)", absent - 1) : "",
          contents_.directory.empty() ? "absent, since the model came from no folder"
                                      : "absent from the model's folder"));
}

}  // namespace dimwise::onnx
