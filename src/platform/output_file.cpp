#include "platform/output_file.hpp"

#include <fmt/core.h>

#include <random>
#include <system_error>
#include <utility>

#include "dimwise/core/error.hpp"

namespace dimwise::platform {

template <class Action>
auto OutputFile::attempt(const Action& action) const try {
  return action();
} catch (const std::system_error& error) {
  const std::string label = path_ == "-" ? "standard output" : fmt::format("'{}'", path_);
  const std::string cause = error.code() == std::errc::no_such_file_or_directory
                                ? "its folder does not exist"
                                : error.code().message();
  throw Error("unwritable-file", fmt::format("{} cannot be written: {}", label, cause));
}

OutputFile::OutputFile(std::string path, Replace replace) : path_(std::move(path)) {
  try {
    attempt([&] { open(replace); });
  } catch (...) {
    discard();
    throw;
  }
}

OutputFile::~OutputFile() { discard(); }

void OutputFile::open(Replace replace) {
  if (path_ == "-") {
    file_ = File::of(Stream::output);
    return;
  }
  std::error_code failure;
  const std::optional<FileVersion> old = version_of(path_, failure);
  if (!old && (failure != std::errc::no_such_file_or_directory || path_.empty())) {
    throw std::system_error(failure);
  }
  if (!old || old->is_regular) target_ = end_of_links(path_);
  if (is_stream()) {
    file_ = File::to_append(path_);
    return;
  }
  if (replace == Replace::link && target_ != path_) {
    target_ = path_;
  } else if (old) {
    // Renaming would replace a file that its owner has protected.
    File::require_writable(target_);
  }
  std::random_device random;
  std::string name = fmt::format("{}.dimwise-{:x}{:x}.tmp", folder_of(target_), random(), random());
  file_ = File::to_create(name);
  temporary_ = std::move(name);
  if (old) file_.take_permissions_of(target_);
}

void OutputFile::discard() noexcept {
  file_ = {};
  if (!temporary_.empty()) remove_entry(temporary_);
  temporary_.clear();
}

void OutputFile::write(std::string_view bytes) {
  attempt([&] {
    while (!bytes.empty()) {
      const std::size_t written = file_.write(bytes);
      if (written == 0)
        throw std::system_error(std::make_error_code(std::errc::no_space_on_device));
      bytes.remove_prefix(written);
    }
  });
}

void OutputFile::copy_from(const InputFile& source) {
  attempt([&] { file_.keep_as_private_as(source.file()); });
  source.for_each_chunk([this](std::string_view chunk) { write(chunk); });
}

std::shared_ptr<const InputFile> OutputFile::reopen() const {
  if (is_stream()) return nullptr;
  return std::make_shared<const InputFile>(attempt([&] { return file_.again(); }),
                                           fmt::format("'{}'", path_));
}

void OutputFile::flush() {
  if (!is_stream()) attempt([&] { file_.flush(); });
}

bool OutputFile::move_into_place(bool replaces) {
  if (is_stream()) return false;
  flush();
  if (!attempt([&] { return file_.move(temporary_, target_, replaces); })) return false;
  temporary_.clear();
  file_ = {};
  return true;
}

void OutputFile::commit() { move_into_place(true); }

bool OutputFile::commit_as_new() { return move_into_place(false); }

void write_file(const std::string& path, std::string_view contents) {
  OutputFile file(path, Replace::target);
  file.write(contents);
  file.commit();
}

}  // namespace dimwise::platform
