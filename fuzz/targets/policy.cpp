// Reads the input as a policy file.
#include "dimwise/model/policy.hpp"

#include <string_view>

#include "dimwise/core/error.hpp"
#include "target.hpp"

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace dimwise;
  try {
    static_cast<void>(parse_policy(fuzz::as_text(data, size), "file"));
  } catch (const Error& error) {
    const std::string_view message = error.what();
    fuzz::expect(std::string_view(error.code()) == "invalid-policy" && message.starts_with("file"),
                 "a refusal has its code, and begins with its source", message);
  }
  return 0;
}
