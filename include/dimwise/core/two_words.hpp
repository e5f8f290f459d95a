// A signed integer of 128 bits, for compilers that have none. Internal: it may change in any
// release.
#pragma once

#include <compare>
#include <concepts>
#include <cstdint>

namespace dimwise::detail {

/// It behaves as a built-in integer does, except that an overflow wraps.
class TwoWords {
 public:
  constexpr TwoWords() = default;
  template <std::integral T>
  constexpr TwoWords(T value) : low_(static_cast<Word>(value)) {
    if constexpr (std::signed_integral<T>) high_ = value < 0 ? -1 : 0;
  }

  template <std::integral T>
  constexpr explicit operator T() const {
    return static_cast<T>(low_);
  }
  /// The nearest; of two, the even one.
  constexpr explicit operator double() const {
    TwoWords size = high_ < 0 ? -*this : *this;
    double scale = high_ < 0 ? -1 : 1;
    // The last bit remembers whether any that was shifted out was set, so only the cast rounds.
    for (; size.high_ != 0; scale *= 2) size = size.halved() | (size.low_ & 1U);
    return static_cast<double>(size.low_) * scale;
  }

  friend constexpr std::strong_ordering operator<=>(const TwoWords&, const TwoWords&) = default;

  friend constexpr TwoWords operator+(TwoWords a, TwoWords b) {
    const Word low = a.low_ + b.low_;
    return of_words(a.upper() + b.upper() + (low < a.low_ ? 1 : 0), low);
  }
  friend constexpr TwoWords operator-(TwoWords a) { return of_words(~a.upper(), ~a.low_) + 1; }
  friend constexpr TwoWords operator-(TwoWords a, TwoWords b) { return a + -b; }
  friend constexpr TwoWords operator*(TwoWords a, TwoWords b) {
    constexpr Word half = 0xffff'ffff;
    const Word first =
        ((a.low_ >> 32U) * (b.low_ & half)) + ((a.low_ & half) * (b.low_ & half) >> 32U);
    const Word second = ((a.low_ & half) * (b.low_ >> 32U)) + (first & half);
    const Word carried = ((a.low_ >> 32U) * (b.low_ >> 32U)) + (first >> 32U) + (second >> 32U);
    return of_words(carried + (a.upper() * b.low_) + (a.low_ * b.upper()), a.low_ * b.low_);
  }
  /// Neither may be the least value, whose size does not fit.
  friend constexpr TwoWords operator/(TwoWords a, TwoWords b) {
    if (a < 0) return -(-a / b);
    if (b < 0) return -(a / -b);
    if (a.high_ == 0 && b.high_ == 0) return a.low_ / b.low_;
    TwoWords quotient;
    for (int bit = 126; bit >= 0; --bit) {
      if ((a >> bit) < b) continue;
      a = a - (b << bit);
      quotient = quotient | TwoWords{1} << bit;
    }
    return quotient;
  }
  friend constexpr TwoWords operator%(TwoWords a, TwoWords b) { return a - (a / b * b); }
  friend constexpr TwoWords operator|(TwoWords a, TwoWords b) {
    return of_words(a.upper() | b.upper(), a.low_ | b.low_);
  }
  friend constexpr TwoWords operator<<(TwoWords a, int count) {
    if (count >= 64) return of_words(a.low_ << (count - 64), 0);
    return of_words(a.upper() << count | a.low_ >> 1U >> (63 - count), a.low_ << count);
  }
  friend constexpr TwoWords operator>>(TwoWords a, int count) {
    if (count >= 64) return a.high_ >> (count - 64);
    return of_words(static_cast<Word>(a.high_ >> count),
                    a.upper() << 1U << (63 - count) | a.low_ >> count);
  }
  constexpr TwoWords& operator+=(TwoWords other) { return *this = *this + other; }
  constexpr TwoWords& operator-=(TwoWords other) { return *this = *this - other; }
  constexpr TwoWords& operator*=(TwoWords other) { return *this = *this * other; }

 private:
  using Word = std::uint64_t;

  static constexpr TwoWords of_words(Word high, Word low) {
    TwoWords made(low);
    made.high_ = static_cast<std::int64_t>(high);
    return made;
  }
  [[nodiscard]] constexpr Word upper() const { return static_cast<Word>(high_); }
  /// As if it had no sign.
  [[nodiscard]] constexpr TwoWords halved() const {
    return of_words(upper() >> 1U, upper() << 63U | low_ >> 1U);
  }

  // In this order, the members compare as the number does.
  std::int64_t high_ = 0;
  Word low_ = 0;
};

}  // namespace dimwise::detail
