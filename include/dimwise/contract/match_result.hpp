// What `try_match` returns.
#pragma once

#include <utility>

#include "dimwise/contract/shape_error.hpp"

namespace dimwise {
namespace contract {

struct Matcher;

/// Owns an error or nothing. Unlike the error itself, it can be part of a constant expression.
class ErrorBox {
 public:
  constexpr explicit ErrorBox(const ShapeError* owned = nullptr) : error_(owned) {}
  constexpr ErrorBox(const ErrorBox& other)
      : error_(other.error_ != nullptr ? new ShapeError(*other.error_) : nullptr) {}
  constexpr ErrorBox(ErrorBox&& other) noexcept : error_(std::exchange(other.error_, nullptr)) {}
  constexpr ErrorBox& operator=(ErrorBox other) noexcept {
    std::swap(error_, other.error_);
    return *this;
  }
  constexpr ~ErrorBox() {
    if (error_ != nullptr) delete error_;  // NOLINT(readability-delete-null-pointer): constexpr
  }

  [[nodiscard]] const ShapeError& get() const {
    // Only a failure that the compiler found has no text.
    static const ShapeError folded("mismatch", "a shape did not match in a constant expression");
    return error_ != nullptr ? *error_ : folded;
  }

 private:
  const ShapeError* error_;
};

}  // namespace contract

/// A Match, or the ShapeError that says why there is none. It has the interface of Result.
template <class T>
class [[nodiscard]] MatchResult {
 public:
  [[nodiscard]] constexpr bool has_value() const noexcept { return has_value_; }
  constexpr explicit operator bool() const noexcept { return has_value_; }

  /// These need a value; `value()` checks.
  constexpr const T& operator*() const noexcept { return value_; }
  constexpr const T* operator->() const noexcept { return &value_; }

  /// The value. Throws the error if there is none, or aborts in a build without exceptions.
  [[nodiscard]] constexpr const T& value() const& {
    if (!has_value_) detail::raise(error());
    return value_;
  }
  [[nodiscard]] constexpr T value() && { return value(); }

  [[nodiscard]] const ShapeError& error() const { return error_.get(); }

 private:
  friend contract::Matcher;

  constexpr explicit MatchResult(T value) : value_(std::move(value)), has_value_(true) {}
  constexpr explicit MatchResult(const ShapeError* owned) : error_(owned) {}

  T value_;
  bool has_value_ = false;
  contract::ErrorBox error_;
};

}  // namespace dimwise
