#include "console.hpp"

#include <cstdlib>
#include <iostream>
#include <string_view>

namespace dimwise::cli {
namespace {

// NOLINTNEXTLINE(concurrency-mt-unsafe): the program has one thread.
const char* variable(const char* name) { return std::getenv(name); }

bool wants_colour(Stream stream) {
  return variable("NO_COLOR") == nullptr && takes_escapes(stream);
}

}  // namespace

bool takes_escapes(Stream stream) {
  const char* const kind = variable("TERM");
  return (kind == nullptr || std::string_view(kind) != "dumb") && is_terminal(stream);
}

RenderOptions Console::style(Listing listing) const {
  return {listing, wants_colour(&out == &std::cerr ? Stream::error : Stream::output), label,
          is_verbose};
}

void Console::complain(std::span<const Diagnostic> diagnostics) const {
  std::cout.flush();
  write_text(std::cerr, diagnostics,
             {.colour = wants_colour(Stream::error), .model = label, .verbose = is_verbose});
}

}  // namespace dimwise::cli
