#include "progress.hpp"

#include <fmt/core.h>

#include <iostream>
#include <utility>

#include "dimwise/model/render.hpp"

namespace dimwise::cli {
namespace {

constexpr const char* clear_line = "\r\x1b[K";

}  // namespace

void ProgressLine::show(const ScanProgress& progress) {
  if (progress.bytes_done >= progress.bytes_total) return erase();
  const auto percent = static_cast<int>(100 * static_cast<double>(progress.bytes_done) /
                                        static_cast<double>(progress.bytes_total));
  if (std::exchange(percent_, percent) == percent) return;
  std::cout.flush();
  std::cerr << fmt::format("{}scanning weights: {}% of {}", clear_line, percent,
                           bytes_text(progress.bytes_total));
}

void ProgressLine::erase() {
  if (std::exchange(percent_, not_shown) != not_shown) std::cerr << clear_line;
}

}  // namespace dimwise::cli
