// Turns a call that throws into one that returns a Result.
#pragma once

#include <optional>
#include <type_traits>
#include <utility>
#include <variant>

#include "dimwise/core/error.hpp"

namespace dimwise {
namespace ein {

/// Compiled into the library, so that callers may be built without exceptions.
std::optional<Error> error_from(void (*call)(const void*), const void* context);

}  // namespace ein

/// What `call()` returns (std::monostate for nothing), or the Error that it throws. A failed
/// allocation is the error "out-of-memory".
template <class Call>
auto attempt(const Call& call) {
  constexpr bool is_void = std::is_void_v<decltype(call())>;
  using Value = std::conditional_t<is_void, std::monostate, decltype(call())>;
  std::optional<Value> value;
  const auto keep = [&] {
    if constexpr (is_void) {
      call();
      value.emplace();
    } else {
      value.emplace(call());
    }
  };
  std::optional<Error> error =
      ein::error_from([](const void* it) { (*static_cast<decltype(&keep)>(it))(); }, &keep);
  return error ? Result<Value>(std::move(*error)) : Result<Value>(std::move(*value));
}

}  // namespace dimwise
