#include "folders.hpp"

#include <algorithm>
#include <cctype>
#include <iterator>
#include <system_error>

#include "dimwise/core/error.hpp"
#include "platform/paths.hpp"

namespace dimwise::cli {
namespace {

using platform::is_folder;

void add_models_in(const std::string& folder, std::vector<std::string>& models) {
  const bool is_closed = platform::separators.find(folder.back()) != std::string_view::npos;
  const std::string start = is_closed ? folder : folder + '/';
  for (const std::string& name : platform::names_in(folder)) {
    if (name.starts_with('.')) continue;
    const std::string path = start + name;
    std::string lower = name;
    for (char& c : lower) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
    if (platform::entry_at(path) == platform::Entry::folder) {
      add_models_in(path, models);
    } else if (lower.ends_with(".onnx") && !is_folder(path)) {
      models.push_back(path);
    }
  }
}

std::vector<std::string> models_in(const std::string& folder) {
  std::vector<std::string> models;
  try {
    add_models_in(folder, models);
  } catch (const std::system_error& error) {
    throw Error("unreadable-file", "cannot list '" + folder + "': " + error.code().message());
  }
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
      if (path != "-" && is_folder(path)) {
        std::ranges::move(models_in(path), std::back_inserter(models));
      } else {
        models.push_back(path);
      }
    }
  }
  return models;
}

}  // namespace dimwise::cli
