#include "onnx/data_mover.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <optional>
#include <system_error>
#include <utility>

#include "dimwise/core/error.hpp"
#include "onnx/external_data.hpp"
#include "onnx/outline.hpp"
#include "platform/output_file.hpp"

namespace dimwise::onnx {
namespace {

using platform::Entry;
using platform::entry_at;
using platform::is_one_file;

/// The folders on the way to a location, outermost first.
std::vector<std::string> folders_in(const std::string& location) {
  std::vector<std::string> folders;
  for (std::size_t end = location.find_first_of(platform::separators); end != std::string::npos;
       end = location.find_first_of(platform::separators, end + 1)) {
    folders.push_back(location.substr(0, end));
  }
  return folders;
}

bool have_same_bytes(const std::string& a, const std::string& b) {
  if (is_one_file(a, b)) return true;
  const auto first = platform::InputFile::open_data(a);
  const auto second = platform::InputFile::open_data(b);
  if (!first || !second || first->size() != second->size()) return false;
  std::string ours;
  std::string theirs;
  for (std::uint64_t offset = 0; offset < first->size(); offset += ours.size()) {
    ours.resize(static_cast<std::size_t>(std::min(std::uint64_t{1} << 20, first->size() - offset)));
    theirs.resize(ours.size());
    first->read(offset, ours);
    second->read(offset, theirs);
    if (ours != theirs) return false;
  }
  return true;
}

[[noreturn]] void fail_on_file(const char* code, const std::string& path, std::string_view verb,
                               std::error_code failure) {
  throw Error(code, fmt::format("'{}' cannot be {}: {}", path, verb, failure.message()));
}

[[noreturn]] void refuse(const std::string& location, std::string_view why) {
  throw Error("external-data-conflict", fmt::format("the external data '{}' {}", location, why));
}

}  // namespace

DataMover::DataMover(const Contents& original, std::string path, bool is_stream)
    : original_(original),
      from_(original.directory),
      path_(std::move(path)),
      to_(is_stream ? "" : platform::folder_of(path_)) {
  for (const std::string_view location : data_locations(original.image.bytes())) {
    plan(std::string(location));
  }
}

DataMover::~DataMover() {
  for (; !made_.empty(); made_.pop_back()) platform::remove_entry(made_.back());
}

void DataMover::copy() {
  for (const std::string& location : to_copy_) copy_one(location);
}

std::vector<graph::Problem> DataMover::commit() {
  made_.clear();
  std::vector<graph::Problem> problems;
  const auto tell = [&](const std::vector<std::string>& files, Severity severity,
                        std::string_view code, std::string_view what) {
    if (files.empty()) return;
    const std::size_t more = files.size() - 1;
    const std::string others =
        more == 0 ? "" : fmt::format(" (with {} more file{})", more, more == 1 ? "" : "s");
    problems.push_back({severity, code, graph::none,
                        fmt::format("the external data '{}'{} {}", files[0], others, what)});
  };
  tell(copied_, Severity::note, "external-data-copied", fmt::format("was copied to '{}'", to_));
  tell(links_replaced_, Severity::note, "external-data-copied",
       fmt::format("was a link in '{}' and is now a copy, since ONNX Runtime would refuse the link "
                   "beside the result",
                   to_));
  tell(missing_, Severity::warning, "external-data-not-copied",
       "was not found, so the result does not load until it is put beside it");
  tell(left_, Severity::warning, "external-data-not-copied",
       "was not copied, since the output goes to no folder: put it beside the result");
  return problems;
}

void DataMover::plan(const std::string& location) {
  if (to_.empty()) return left_.push_back(location);
  const bool stays = !from_.empty() && is_one_file(from_, to_);
  if (!stays_in_folder(location)) {
    if (stays) return;
    refuse(location, "was not copied: " + std::string(rule_for_locations));
  }
  const std::string source = from_ + location;
  const std::string target = to_ + location;
  keep_clear_of_model(location, target);
  if (!from_.empty()) keep_clear_of_model(location, source);
  const auto version = from_.empty() ? std::nullopt : platform::version_of(source);
  if (!version || !version->is_regular) {
    if (!platform::version_of(target)) missing_.push_back(location);
    return;
  }
  const std::string real = platform::real_path(source);
  // Beside the original, the result finds its data as well as the original did, unless only the
  // original's own link made that legal.
  if (stays && (real.starts_with(from_) || !is_at_home(real))) return;
  if (!is_at_home(real)) {
    refuse(location,
           "is a link that leads out of the model's folder, so it was not copied: put the file "
           "itself beside the model");
  }
  if (!is_there(location)) to_copy_.push_back(location);
}

void DataMover::keep_clear_of_model(const std::string& location, const std::string& file) const {
  if (!is_one_file(file, path_)) return;
  refuse(location, "would be overwritten by the model: choose another name for the output");
}

// In a download cache, a model and its data are both links into one folder of files.
bool DataMover::is_at_home(const std::string& real) const {
  return real.starts_with(from_) || real.starts_with(original_.real_directory);
}

bool DataMover::is_there(const std::string& location) const {
  const auto refuse_for = [&](const std::string& path, std::string_view what) {
    refuse(location,
           fmt::format("cannot be copied, since '{}' {}: remove it, or write to another folder",
                       path, what));
  };
  for (const std::string& step : folders_in(location)) {
    const std::string folder = to_ + step;
    const Entry entry = entry_at(folder);
    if (entry == Entry::absent) return false;
    if (entry != Entry::folder) refuse_for(folder, "is a link or a file, and no folder");
  }
  const std::string target = to_ + location;
  const Entry entry = entry_at(target);
  if (entry == Entry::absent) return false;
  if (!platform::is_regular_file(target)) refuse_for(target, "is no plain file");
  if (!have_same_bytes(from_ + location, target)) {
    refuse_for(target, "exists and has other contents");
  }
  return entry != Entry::link;
}

void DataMover::make_folders(const std::string& location) {
  for (const std::string& step : folders_in(location)) {
    const std::string folder = to_ + step;
    std::error_code failure;
    if (std::filesystem::create_directory(platform::native_path(folder), failure))
      made_.push_back(folder);
    if (failure) fail_on_file("unwritable-file", folder, "made", failure);
  }
}

void DataMover::copy_one(const std::string& location) {
  const std::string target = to_ + location;
  std::error_code failure;
  const auto source = platform::InputFile::open_data(from_ + location, &failure);
  if (!source) fail_on_file("unreadable-file", from_ + location, "read", failure);
  // Two locations may spell one file.
  if (is_there(location)) return;
  const bool replaces_link = entry_at(target) != Entry::absent;
  make_folders(location);
  platform::OutputFile file(target, platform::Replace::link);
  file.copy_from(*source);
  if (replaces_link) {
    // The name gives the same bytes as before, so there is nothing to take back.
    file.commit();
    return links_replaced_.push_back(location);
  }
  if (!file.commit_as_new()) refuse(location, "cannot be copied: another file took its place");
  made_.push_back(target);
  copied_.push_back(location);
  keep_clear_of_model(location, target);
}

}  // namespace dimwise::onnx
