#include "onnx/files.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "dimwise/core/error.hpp"

namespace dimwise::onnx {
namespace {

class Descriptor {
 public:
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() {
    if (number_ >= 0) ::close(number_);
  }

  [[nodiscard]] int get() const { return number_; }

 private:
  int number_;
};

[[noreturn]] void fail_to_read(std::string_view label, int error) {
  throw Error("unreadable-file",
              fmt::format("{} cannot be read: {}", label, std::generic_category().message(error)));
}

[[noreturn]] void fail_to_open(const std::string& path, std::string_view label, int error) {
  if (error != ENOENT && error != ENOTDIR) fail_to_read(label, error);
  struct stat link = {};
  const bool is_broken_link = ::lstat(path.c_str(), &link) == 0;
  throw Error(
      "file-not-found",
      fmt::format("{} {}", label,
                  is_broken_link ? "is a link to a file that does not exist" : "does not exist"));
}

FileContents read_stream(int descriptor, std::string_view label) {
  constexpr std::size_t chunk = std::size_t{1} << 16;
  std::string bytes;
  while (bytes.size() <= max_model_bytes) {
    const std::size_t filled = bytes.size();
    bytes.resize(filled + chunk);
    const ssize_t got = ::read(descriptor, bytes.data() + filled, chunk);
    if (got < 0 && errno != EINTR) fail_to_read(label, errno);
    bytes.resize(filled + static_cast<std::size_t>(got < 0 ? 0 : got));
    // No message begins with a zero, so there is no need to wait for the end of /dev/zero.
    if (got == 0 || bytes.starts_with('\0')) return hold_bytes(std::move(bytes));
  }
  throw Error("not-a-model", fmt::format("{} is longer than the 2 GiB of any ONNX model", label));
}

FileContents map_or_read(int descriptor, std::size_t size, std::string_view label) {
  void* const start = ::mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
  if (start == MAP_FAILED) return read_stream(descriptor, label);
  return {{static_cast<const char*>(start), size},
          std::shared_ptr<void>(start, [size](void* mapped) { ::munmap(mapped, size); }),
          {},
          true};
}

}  // namespace

FileContents hold_bytes(std::string bytes) {
  const auto owner = std::make_shared<const std::string>(std::move(bytes));
  return {*owner, owner, {}};
}

FileContents open_model_file(const std::string& path, std::string_view label) {
  if (path == "-") return read_stream(STDIN_FILENO, label);

  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (file.get() < 0) fail_to_open(path, label, errno);
  struct stat status = {};
  if (::fstat(file.get(), &status) != 0) fail_to_read(label, errno);
  if (S_ISDIR(status.st_mode)) {
    throw Error("not-a-model",
                fmt::format("{} is a folder, not an ONNX model: name the .onnx file in it", label));
  }
  if (!S_ISREG(status.st_mode)) return read_stream(file.get(), label);

  FileContents contents = map_or_read(file.get(), static_cast<std::size_t>(status.st_size), label);
  const std::size_t slash = path.rfind('/');
  contents.directory = slash == std::string::npos ? "." : path.substr(0, slash + 1);
  return contents;
}

void release_pages(std::string_view mapped) {
  if (!mapped.empty()) ::madvise(const_cast<char*>(mapped.data()), mapped.size(), MADV_DONTNEED);
}

bool read_range(const std::string& path, std::int64_t offset, std::span<char> into) {
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  if (file.get() < 0) return false;
  while (!into.empty()) {
    const ssize_t got = ::pread(file.get(), into.data(), into.size(), offset);
    if (got < 0 && errno == EINTR) continue;
    if (got <= 0) return false;
    into = into.subspan(static_cast<std::size_t>(got));
    offset += got;
  }
  return true;
}

}  // namespace dimwise::onnx
