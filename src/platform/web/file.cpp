#include "platform/file.hpp"

#include <limits>

#include "platform/web/host.hpp"

namespace dimwise::platform {
namespace {

constexpr int standard_output = std::numeric_limits<int>::max();

int checked(int result) {
  if (result < 0) throw std::system_error(host::error_of(result));
  return result;
}

[[noreturn]] void refuse_to_write() {
  throw std::system_error(std::make_error_code(std::errc::read_only_file_system));
}

int number_of(std::intptr_t handle) { return static_cast<int>(handle); }

}  // namespace

File::File(std::intptr_t handle) : handle_(checked(number_of(handle))) {}

File::~File() {
  if (is_open() && handle_ != standard_output) host::host_close(number_of(handle_));
}

File File::to_read(const std::string& path, bool /*waits*/) {
  return File(host::host_open(path.c_str()));
}

File File::of(Stream stream) {
  return File(stream == Stream::output ? standard_output : static_cast<int>(host::Failure::absent));
}

FileVersion File::version() const {
  host::Status status{};
  return host::host_describe(number_of(handle_), &status) < 0 ? FileVersion()
                                                              : host::version_from(status);
}

std::size_t File::read(std::span<char> into) const {
  return checked(host::host_read(number_of(handle_), -1, into.data(), into.size()));
}

std::size_t File::read_at(std::uint64_t offset, std::span<char> into) const {
  return checked(
      host::host_read(number_of(handle_), static_cast<double>(offset), into.data(), into.size()));
}

std::size_t File::write(std::string_view bytes) const {
  host::host_write(bytes.data(), bytes.size());
  return bytes.size();
}

// A result goes to JavaScript, which saves it.
File File::to_append(const std::string& /*path*/) { refuse_to_write(); }
File File::to_create(const std::string& /*path*/) { refuse_to_write(); }
void File::require_writable(const std::string& /*path*/) { refuse_to_write(); }
File File::again() const { refuse_to_write(); }
void File::flush() const { refuse_to_write(); }
void File::take_permissions_of(const std::string& /*path*/) const { refuse_to_write(); }
void File::keep_as_private_as(const File& /*original*/) const { refuse_to_write(); }
bool File::move(const std::string& /*from*/, const std::string& /*to*/, bool /*replaces*/) const {
  refuse_to_write();
}

}  // namespace dimwise::platform
