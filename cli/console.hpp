// Where results and diagnostics go, and in which form.
#pragma once

#include <iosfwd>
#include <map>
#include <span>
#include <string>

#include "dimwise/model/render.hpp"
#include "platform/process.hpp"

namespace dimwise::cli {

using platform::Stream;

/// Whether it is a terminal that takes escape sequences.
bool takes_escapes(Stream stream);

/// The outlet for one model.
struct Console {
  /// How to render what goes to `out`.
  [[nodiscard]] RenderOptions style(Listing listing = Listing::signature) const;
  /// As text, on standard error.
  void complain(std::span<const Diagnostic> diagnostics) const;

  std::ostream& out;
  bool json = false;
  /// The model's path, if there are several.
  std::string label = {};
  bool is_verbose = false;
  /// If there are several: counts the models that lack each name which a flag gives.
  std::map<std::string, std::size_t>* absences = nullptr;
};

}  // namespace dimwise::cli
