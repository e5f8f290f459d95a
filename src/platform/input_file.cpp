#include "platform/input_file.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "dimwise/core/error.hpp"

namespace dimwise::platform {
namespace {

[[noreturn]] void fail_to_read(std::string_view label, const std::system_error& error) {
  throw Error("unreadable-file",
              fmt::format("{} cannot be read: {}", label, error.code().message()));
}

File open_or_explain(const std::string& path, std::string_view label) {
  try {
    return path == "-" ? File::of(Stream::input) : File::to_read(path, true);
  } catch (const std::system_error& error) {
    if (!is_absence(error.code())) fail_to_read(label, error);
  }
  throw Error("file-not-found",
              fmt::format("{} {}", label,
                          entry_at(path) == Entry::link ? "is a link to a file that does not exist"
                                                        : "does not exist"));
}

}  // namespace

InputFile::InputFile(std::string bytes)
    : version_{.size = std::ssize(bytes)}, bytes_(std::move(bytes)) {}

InputFile::InputFile(File file, std::string label)
    : file_(std::move(file)), label_(std::move(label)), version_(file_.version()) {}

std::shared_ptr<const InputFile> InputFile::open_model(const std::string& path,
                                                       const std::string& label) {
  auto file = std::make_shared<const InputFile>(open_or_explain(path, label), label);
  if (file->version_.is_folder) {
    throw Error("not-a-model",
                fmt::format("{} is a folder, not an ONNX model: name the .onnx file in it", label));
  }
  // The files of /proc state a size of 0, whatever they hold.
  if (path != "-" && file->version_.is_regular && file->size() > 0) return file;
  return std::make_shared<const InputFile>(file->read_stream());
}

std::shared_ptr<const InputFile> InputFile::open_data(const std::string& path,
                                                      std::error_code* failure) {
  try {
    return std::make_shared<const InputFile>(File::to_read(path, false), fmt::format("'{}'", path));
  } catch (const std::system_error& error) {
    if (failure != nullptr) *failure = error.code();
    return nullptr;
  }
}

std::string InputFile::read_stream() const try {
  constexpr std::size_t chunk = std::size_t{1} << 16;
  std::string bytes;
  while (bytes.size() <= max_model_bytes) {
    const std::size_t filled = bytes.size();
    bytes.resize(filled + chunk);
    bytes.resize(filled + file_.read({&bytes[filled], chunk}));
    // No message begins with a zero, so there is no need to wait for the end of /dev/zero.
    if (bytes.size() == filled || bytes.starts_with('\0')) {
      if (version_.is_regular) require_unchanged();
      return bytes;
    }
  }
  throw Error("not-a-model", fmt::format("{} is longer than the 2 GiB of any ONNX model", label_));
} catch (const std::system_error& error) {
  fail_to_read(label_, error);
}

bool InputFile::is_unchanged() const {
  if (is_in_memory()) return true;
  // It is the same file in any case, though some file systems number it anew on renaming.
  const FileVersion now = file_.version();
  return now.size == version_.size && now.seconds == version_.seconds &&
         now.nanoseconds == version_.nanoseconds;
}

void InputFile::fail_as_changed() const {
  throw Error("file-changed",
              fmt::format("{} changed while it was being read: try again once nothing writes to it",
                          label_));
}

void InputFile::require_unchanged() const {
  if (!is_unchanged()) fail_as_changed();
}

void InputFile::require_version(const FileVersion& expected) const {
  if (version_ != expected) fail_as_changed();
}

void InputFile::read(std::uint64_t offset, std::span<char> into) const try {
  if (is_in_memory()) {
    bytes_.copy(into.data(), into.size(), static_cast<std::size_t>(offset));
    return;
  }
  while (!into.empty()) {
    const std::size_t got = file_.read_at(offset, into);
    if (got == 0) fail_as_changed();
    into = into.subspan(got);
    offset += got;
  }
  // A writer sets the file's time before its bytes, so this sees any write that the read saw.
  require_unchanged();
} catch (const std::system_error& error) {
  fail_to_read(label_, error);
}

std::string InputFile::read_all() const {
  std::string bytes(static_cast<std::size_t>(size()), '\0');
  read(0, bytes);
  return bytes;
}

void InputFile::for_each_chunk(const std::function<void(std::string_view)>& sink) const {
  std::string chunk;
  for (std::uint64_t offset = 0; offset < size(); offset += chunk.size()) {
    chunk.resize(static_cast<std::size_t>(std::min(std::uint64_t{1} << 20, size() - offset)));
    read(offset, chunk);
    sink(chunk);
  }
}

std::string read_start(const std::string& path, std::size_t limit) {
  const File file = File::to_read(path, true);
  if (file.version().is_folder)
    throw std::system_error(std::make_error_code(std::errc::is_a_directory));
  std::string bytes(limit, '\0');
  std::size_t filled = 0;
  for (std::size_t got = 1; got != 0 && filled < limit; filled += got) {
    got = file.read(std::span(bytes).subspan(filled));
  }
  bytes.resize(filled);
  return bytes;
}

}  // namespace dimwise::platform
