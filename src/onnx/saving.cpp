#include "onnx/saving.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <optional>
#include <system_error>

#include "dimwise/core/error.hpp"
#include "onnx/external_data.hpp"
#include "onnx/outline.hpp"
#include "onnx/output_file.hpp"

namespace dimwise::onnx {
namespace {

constexpr std::size_t chunk_bytes = std::size_t{1} << 20;

/// Pages of a mapped file that were read would count as the process's memory until it ends.
void give_back(const FileContents& original, const char* first, const char* end) {
  if (!original.is_mapped || first >= end) return;
  // A read also maps the pages around it, up to a huge page.
  constexpr std::size_t huge_page = std::size_t{1} << 21;
  const auto offset = static_cast<std::size_t>(first - original.bytes.data());
  char* const start = const_cast<char*>(original.bytes.data()) + offset - offset % huge_page;
  ::madvise(start, static_cast<std::size_t>(end - start), MADV_DONTNEED);
}

void stream(const Pieces& model, const FileContents& original, OutputFile& file) {
  std::string chunk;
  // What the chunk has read of the original.
  const char* first = nullptr;
  const char* end = nullptr;
  const auto flush = [&] {
    file.write(chunk);
    chunk.clear();
    give_back(original, first, end);
    first = end = nullptr;
  };
  model.for_each([&](std::string_view bytes, bool is_kept) {
    while (!bytes.empty()) {
      const std::string_view part = bytes.substr(0, chunk_bytes - chunk.size());
      chunk += part;
      bytes.remove_prefix(part.size());
      if (is_kept) {
        end = first == nullptr ? bytes.data() : std::max(end, bytes.data());
        first = first == nullptr ? part.data() : std::min(first, part.data());
      }
      if (chunk.size() == chunk_bytes) flush();
    }
  });
  flush();
}

std::optional<struct stat> status_of(const std::string& path, bool follows_link = true) {
  struct stat status = {};
  if ((follows_link ? ::stat : ::lstat)(path.c_str(), &status) != 0) return std::nullopt;
  return status;
}

bool is_one_file(const std::string& a, const std::string& b) {
  const auto first = status_of(a);
  const auto second = status_of(b);
  return first && second && first->st_dev == second->st_dev && first->st_ino == second->st_ino;
}

/// Without links; empty if there is no such file.
std::string real_path(const std::string& path) {
  const std::unique_ptr<char, void (*)(void*)> real(::realpath(path.c_str(), nullptr), std::free);
  return real ? real.get() : "";
}

bool have_same_bytes(const std::string& a, const std::string& b, std::int64_t size) {
  std::string first;
  std::string second;
  for (std::int64_t offset = 0; offset < size; offset += std::ssize(first)) {
    first.resize(std::min(chunk_bytes, static_cast<std::size_t>(size - offset)));
    second.resize(first.size());
    if (!read_range(a, offset, first) || !read_range(b, offset, second) || first != second) {
      return false;
    }
  }
  return true;
}

[[noreturn]] void fail_on_file(const char* code, const std::string& path, std::string_view verb) {
  throw Error(code, fmt::format("'{}' cannot be {}: {}", path, verb,
                                std::generic_category().message(errno)));
}

/// Runtimes take only a plain file in the model's own folder, so the data has to be copied there.
class DataMover {
 public:
  DataMover(const FileContents& original, const std::string& original_path, std::string path,
            bool is_stream)
      : from_(original.directory), path_(std::move(path)), to_(is_stream ? "" : folder_of(path_)) {
    if (!from_.empty()) {
      if (!from_.ends_with('/')) from_ += '/';
      // In a download cache, a model and its data are both links into one folder of files.
      homes_ = {folder_of(real_path(from_) + "/"), folder_of(real_path(original_path))};
    }
    for (const std::string_view location : data_locations(original.bytes)) {
      plan(std::string(location));
    }
  }
  DataMover(const DataMover&) = delete;
  DataMover& operator=(const DataMover&) = delete;
  ~DataMover() {
    while (!made_.empty()) {
      std::remove(made_.back().c_str());
      made_.pop_back();
    }
  }

  void copy() {
    for (const std::string& location : to_copy_) copy_one(location);
  }

  /// Keeps the copies.
  std::vector<graph::Problem> commit() {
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
    tell(to_copy_, Severity::note, "external-data-copied", fmt::format("was copied to '{}'", to_));
    tell(missing_, Severity::warning, "external-data-not-copied",
         "was not found, so the result does not load until it is put beside it");
    tell(left_, Severity::warning, "external-data-not-copied",
         "was not copied, since the output goes to no folder: put it beside the result");
    return problems;
  }

 private:
  [[noreturn]] static void refuse(const std::string& location, std::string_view why) {
    throw Error("external-data-conflict", fmt::format("the external data '{}' {}", location, why));
  }

  void plan(const std::string& location) {
    if (to_.empty()) return left_.push_back(location);
    const bool stays = !from_.empty() && is_one_file(from_, to_);
    if (!stays_in_folder(location)) {
      if (stays) return;
      refuse(location, "was not copied: a location must be relative and must not hold '..'");
    }
    const std::string source = from_ + location;
    const std::string target = to_ + location;
    keep_clear_of_model(location, target);
    if (!from_.empty()) keep_clear_of_model(location, source);
    const auto status = from_.empty() ? std::nullopt : status_of(source);
    if (!status || !S_ISREG(status->st_mode)) {
      if (!status_of(target)) missing_.push_back(location);
    } else if (!stays) {
      check_source(location);
      if (!is_there(location, status->st_size)) to_copy_.push_back(location);
    }
  }

  void keep_clear_of_model(const std::string& location, const std::string& file) const {
    if (!is_one_file(file, path_)) return;
    refuse(location, "would be overwritten by the model: choose another name for the output");
  }

  void check_source(const std::string& location) const {
    const std::string real = real_path(from_ + location);
    for (const std::string& home : homes_) {
      if (real.starts_with(home)) return;
    }
    refuse(location,
           "is a link that leads out of the model's folder, so it was not copied: put "
           "the file itself beside the model");
  }

  /// Throws if something else is in the way.
  [[nodiscard]] bool is_there(const std::string& location, std::int64_t size) const {
    const auto refuse_for = [&](const std::string& path, std::string_view what) {
      refuse(location, fmt::format("cannot be copied, since '{}' {}: remove it, or write to "
                                   "another folder",
                                   path, what));
    };
    for (std::size_t end = location.find('/'); end != std::string::npos;
         end = location.find('/', end + 1)) {
      const std::string folder = to_ + location.substr(0, end);
      const auto status = status_of(folder, false);
      if (!status) return false;
      if (!S_ISDIR(status->st_mode)) refuse_for(folder, "is a link or a file, and no folder");
    }
    const std::string target = to_ + location;
    const auto status = status_of(target, false);
    if (!status) return false;
    if (!S_ISREG(status->st_mode)) refuse_for(target, "is a link or a folder, and no plain file");
    if (status->st_size != size || !have_same_bytes(from_ + location, target, size)) {
      refuse_for(target, "exists and has other contents");
    }
    return true;
  }

  void make_folders(const std::string& location) {
    for (std::size_t end = location.find('/'); end != std::string::npos;
         end = location.find('/', end + 1)) {
      const std::string folder = to_ + location.substr(0, end);
      if (::mkdir(folder.c_str(), S_IRWXU | S_IRWXG | S_IRWXO) == 0) {
        made_.push_back(folder);
      } else if (errno != EEXIST) {
        fail_on_file("unwritable-file", folder, "made");
      }
    }
  }

  void copy_one(const std::string& location) {
    const std::string source = from_ + location;
    const std::unique_ptr<std::FILE, int (*)(std::FILE*)> input(std::fopen(source.c_str(), "rbe"),
                                                                std::fclose);
    struct stat status = {};
    if (!input || ::fstat(::fileno(input.get()), &status) != 0) {
      fail_on_file("unreadable-file", source, "read");
    }
    // Two locations may spell one file.
    if (is_there(location, status.st_size)) return;
    make_folders(location);
    OutputFile file(to_ + location);
    file.copy_from(::fileno(input.get()));
    if (!file.commit_as_new()) refuse(location, "cannot be copied: another file took its place");
    made_.push_back(to_ + location);
    keep_clear_of_model(location, to_ + location);
  }

  std::string from_;  ///< empty if the original came from no folder
  std::string path_;
  std::string to_;  ///< empty for a stream
  /// The real folders within which data may lie.
  std::vector<std::string> homes_;
  std::vector<std::string> to_copy_;
  std::vector<std::string> missing_;
  std::vector<std::string> left_;
  /// Files and folders to take back unless the model follows.
  std::vector<std::string> made_;
};

}  // namespace

void check_size(const Pieces& model) {
  if (model.size() <= max_model_bytes) return;
  throw Error("model-too-large",
              fmt::format("the result would have {} bytes, and protobuf loads at most {}: save the "
                          "original's weights as external data first",
                          model.size(), max_model_bytes));
}

std::vector<graph::Problem> save_model(const Pieces& model, const FileContents& original,
                                       const std::string& original_path, const std::string& path) {
  check_size(model);
  OutputFile file(path);
  DataMover data(original, original_path, path, file.is_stream());
  stream(model, original, file);
  file.flush();
  data.copy();
  file.commit();
  return data.commit();
}

}  // namespace dimwise::onnx
