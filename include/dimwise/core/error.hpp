// How failures are reported: thrown as an Error, or returned in a Result.
#pragma once

#include <cstdlib>
#include <stdexcept>
#include <string>
#include <utility>
#include <variant>

namespace dimwise {

/// The base of everything dimwise throws. `code()` is stable; the text is for people.
class Error : public std::runtime_error {
 public:
  /// `code` must be a string literal.
  Error(const char* code, const std::string& message) : std::runtime_error(message), code_(code) {}

  [[nodiscard]] const char* code() const noexcept { return code_; }

 private:
  const char* code_;
};

namespace detail {

template <class E>
[[noreturn]] void raise([[maybe_unused]] const E& error) {
#if defined(__cpp_exceptions)
  throw error;
#else
  std::abort();
#endif
}

}  // namespace detail

/// A value, or the reason why there is none.
template <class T, class E = Error>
class [[nodiscard]] Result {
 public:
  constexpr Result(T value) : state_(std::in_place_index<0>, std::move(value)) {}
  constexpr Result(E error) : state_(std::in_place_index<1>, std::move(error)) {}

  [[nodiscard]] constexpr bool has_value() const noexcept { return state_.index() == 0; }
  constexpr explicit operator bool() const noexcept { return has_value(); }

  /// These need a value; `value()` checks.
  constexpr const T& operator*() const& noexcept { return *std::get_if<0>(&state_); }
  constexpr T& operator*() & noexcept { return *std::get_if<0>(&state_); }
  constexpr const T* operator->() const noexcept { return std::get_if<0>(&state_); }
  constexpr T* operator->() noexcept { return std::get_if<0>(&state_); }

  /// The value. Throws the error if there is none, or aborts in a build without exceptions.
  [[nodiscard]] constexpr const T& value() const& {
    if (!has_value()) detail::raise(error());
    return **this;
  }
  [[nodiscard]] constexpr T value() && {
    if (!has_value()) detail::raise(error());
    return std::move(**this);
  }

  [[nodiscard]] constexpr const E& error() const noexcept { return *std::get_if<1>(&state_); }

 private:
  std::variant<T, E> state_;
};

}  // namespace dimwise
