// What the fuzz targets share. Each defines the function below, which libFuzzer or replay.cpp
// calls.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <string_view>

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size);

namespace dimwise::fuzz {

inline std::string_view as_text(const std::uint8_t* data, std::size_t size) {
  return {reinterpret_cast<const char*>(data), size};
}

/// Ends the process unless a promise of the library is kept, so that the fuzzer saves the input.
inline void expect(bool is_kept, const char* promise, std::string_view evidence = {}) {
  if (is_kept) return;
  std::fprintf(stderr, "broken promise: %s\n%.*s\n", promise, static_cast<int>(evidence.size()),
               evidence.empty() ? "" : evidence.data());
  std::abort();
}

}  // namespace dimwise::fuzz
