#include "output.hpp"

#include <algorithm>
#include <cctype>
#include <filesystem>

#include "dimwise/core/error.hpp"
#include "platform/input_file.hpp"
#include "platform/process.hpp"

namespace dimwise::cli {
namespace {

using platform::is_regular_file;

/// Also where the file is yet to be downloaded.
bool is_same_place(const std::string& a, const std::string& b) {
  if (platform::is_one_file(a, b)) return true;
  std::error_code failure;
  const auto place_of = [&](const std::string& path) {
    return std::filesystem::weakly_canonical(
        std::filesystem::absolute(platform::native_path(path), failure), failure);
  };
  const std::filesystem::path place = place_of(a);
  return !place.empty() && place == place_of(b);
}

/// Every model begins with a control character, and weights soon have one.
bool is_binary_file(const std::string& path) {
  const auto file = is_regular_file(path) ? platform::InputFile::open_data(path) : nullptr;
  if (!file) return false;
  std::string head(static_cast<std::size_t>(std::min<std::uint64_t>(file->size(), 4096)), '\0');
  file->read(0, head);
  return std::ranges::any_of(head, [](unsigned char c) { return c < ' ' && std::isspace(c) == 0; });
}

}  // namespace

bool is_standard_output(const std::string& path) {
  return path == "-" || is_redirected(platform::Stream::output, path);
}

void protect_models(const Arguments& arguments, const Analysis& analysis, const std::string& what) {
  const std::string& output = arguments.output;
  if (output == "-") return;
  const std::string& path = arguments.models.front();
  if (is_regular_file(output) && (path == "-" ? is_redirected(platform::Stream::input, output)
                                              : is_same_place(path, output))) {
    throw Error("usage", what + " would overwrite the model");
  }
  for (const std::string& data : analysis.data_files()) {
    if (!is_same_place(output, data)) continue;
    throw Error("usage", what + " would overwrite the model's external data");
  }
  if (is_binary_file(output)) {
    throw Error("usage",
                what + " would overwrite '" + output +
                    "', which is not text and may be a model or its data: remove it first");
  }
}

std::string namespace_for(const std::string& path) {
  std::string stem = path == "-" ? "" : platform::name_of(path);
  stem = stem.substr(0, stem.find('.'));
  for (char& c : stem) c = std::isalnum(static_cast<unsigned char>(c)) != 0 ? c : '_';
  const bool starts_well = !stem.empty() && std::isalpha(static_cast<unsigned char>(stem[0])) != 0;
  return (starts_well ? "" : "model") + stem + "_shapes";
}

}  // namespace dimwise::cli
