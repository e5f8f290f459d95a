#include "folders.hpp"

#include <algorithm>
#include <cctype>
#include <filesystem>

#include "dimwise/core/error.hpp"

namespace dimwise::cli {
namespace {

namespace fs = std::filesystem;

std::vector<std::string> models_in(const std::string& folder) {
  std::vector<std::string> models;
  std::error_code failure;
  for (fs::recursive_directory_iterator entry(folder, failure), end; !failure && entry != end;
       entry.increment(failure)) {
    std::string ending = entry->path().extension().string();
    for (char& c : ending) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
    std::error_code ignored;
    if (entry->path().filename().string().starts_with('.')) {
      entry.disable_recursion_pending();
    } else if (ending == ".onnx" && !entry->is_directory(ignored)) {
      models.push_back(entry->path().string());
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
  for (const std::string& path : paths) {
    std::error_code ignored;
    if (path == "-" || !fs::is_directory(path, ignored)) {
      models.push_back(path);
    } else {
      std::ranges::move(models_in(path), std::back_inserter(models));
    }
  }
  return models;
}

}  // namespace dimwise::cli
