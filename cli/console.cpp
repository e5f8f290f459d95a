#include "console.hpp"

#include <unistd.h>

#include <cstdlib>
#include <iostream>
#include <string_view>

namespace dimwise::cli {
namespace {

// NOLINTNEXTLINE(concurrency-mt-unsafe): the program has one thread.
const char* variable(const char* name) { return std::getenv(name); }

bool wants_colour(int descriptor) {
  return variable("NO_COLOR") == nullptr && is_terminal(descriptor);
}

}  // namespace

bool is_terminal(int descriptor) {
  const char* const kind = variable("TERM");
  return (kind == nullptr || std::string_view(kind) != "dumb") && isatty(descriptor) != 0;
}

RenderOptions Console::style(Listing listing) const {
  return {listing, wants_colour(&out == &std::cerr ? STDERR_FILENO : STDOUT_FILENO), label};
}

void Console::complain(std::span<const Diagnostic> diagnostics) const {
  std::cout.flush();
  write_text(std::cerr, diagnostics, {.colour = wants_colour(STDERR_FILENO), .model = label});
}

}  // namespace dimwise::cli
