#include "folders.hpp"

#include <algorithm>
#include <cctype>
#include <filesystem>
#include <iterator>

#include "dimwise/core/error.hpp"
#include "platform/paths.hpp"

namespace dimwise::cli {
namespace {

namespace fs = std::filesystem;

std::vector<std::string> models_in(const std::string& folder) {
  std::vector<std::string> models;
  std::error_code failure;
  const fs::path top = platform::native_path(folder);
  const bool is_closed = platform::separators.find(folder.back()) != std::string_view::npos;
  for (fs::recursive_directory_iterator entry(top, failure), end; !failure && entry != end;
       entry.increment(failure)) {
    std::string ending = platform::text_of(entry->path().extension());
    for (char& c : ending) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
    std::error_code ignored;
    if (platform::text_of(entry->path().filename()).starts_with('.')) {
      entry.disable_recursion_pending();
    } else if (ending == ".onnx" && !entry->is_directory(ignored)) {
      models.push_back(folder + (is_closed ? "" : "/") +
                       platform::text_of(entry->path().lexically_relative(top)));
    }
  }
  if (failure) throw Error("unreadable-file", "cannot list '" + folder + "': " + failure.message());
  if (models.empty())
    throw Error("file-not-found", "the folder '" + folder + "' has no .onnx file");
  std::ranges::sort(models);
  return models;
}

}  // namespace

std::vector<std::string> with_folders_listed(const std::vector<std::string>& paths) {
  std::vector<std::string> models;
  for (const std::string& word : paths) {
    for (const std::string& path : platform::with_wildcards_expanded(word)) {
      const auto version = platform::version_of(path);
      if (path != "-" && version && version->is_folder) {
        std::ranges::move(models_in(path), std::back_inserter(models));
      } else {
        models.push_back(path);
      }
    }
  }
  return models;
}

}  // namespace dimwise::cli
