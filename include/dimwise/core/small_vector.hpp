// A vector that holds its first few elements inline.
#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <type_traits>

namespace dimwise {

/// For trivially copyable elements. It allocates only past `Inline` of them.
template <class T, std::size_t Inline>
class SmallVector {
  static_assert(std::is_trivially_copyable_v<T> && Inline > 0);

 public:
  using value_type = T;
  using iterator = T*;
  using const_iterator = const T*;

  constexpr SmallVector() noexcept = default;
  constexpr SmallVector(std::initializer_list<T> items) { append(items); }
  constexpr explicit SmallVector(std::size_t count, T value = T{}) { resize(count, value); }
  template <std::input_iterator Iterator>
  constexpr SmallVector(Iterator first, Iterator last) {
    for (; first != last; ++first) push_back(static_cast<T>(*first));
  }
  constexpr SmallVector(const SmallVector& other) { copy_from(other); }
  constexpr SmallVector(SmallVector&& other) noexcept { take(other); }
  constexpr SmallVector& operator=(const SmallVector& other) {
    if (this != &other) copy_from(other);
    return *this;
  }
  constexpr SmallVector& operator=(SmallVector&& other) noexcept {
    if (this != &other) {
      delete[] heap_;
      take(other);
    }
    return *this;
  }
  constexpr ~SmallVector() { delete[] heap_; }

  [[nodiscard]] constexpr std::size_t size() const noexcept { return size_; }
  [[nodiscard]] constexpr bool empty() const noexcept { return size_ == 0; }
  [[nodiscard]] constexpr T* data() noexcept { return heap_ != nullptr ? heap_ : local_.data(); }
  [[nodiscard]] constexpr const T* data() const noexcept {
    return heap_ != nullptr ? heap_ : local_.data();
  }
  [[nodiscard]] constexpr T* begin() noexcept { return data(); }
  [[nodiscard]] constexpr T* end() noexcept { return data() + size_; }
  [[nodiscard]] constexpr const T* begin() const noexcept { return data(); }
  [[nodiscard]] constexpr const T* end() const noexcept { return data() + size_; }
  template <std::integral Index>
  constexpr T& operator[](Index index) noexcept {
    return data()[index];
  }
  template <std::integral Index>
  constexpr const T& operator[](Index index) const noexcept {
    return data()[index];
  }
  [[nodiscard]] constexpr T& front() noexcept { return *begin(); }
  [[nodiscard]] constexpr T& back() noexcept { return *(end() - 1); }
  [[nodiscard]] constexpr const T& front() const noexcept { return *begin(); }
  [[nodiscard]] constexpr const T& back() const noexcept { return *(end() - 1); }

  constexpr void reserve(std::size_t wanted) {
    if (wanted <= capacity_) return;
    const std::size_t doubled = std::size_t{2} * capacity_;
    const std::size_t capacity = wanted > doubled ? wanted : doubled;
    T* grown = new T[capacity];
    for (std::size_t i = 0; i < size_; ++i) grown[i] = data()[i];
    delete[] heap_;
    heap_ = grown;
    capacity_ = static_cast<std::uint32_t>(capacity);
  }
  constexpr void resize(std::size_t count, T value = T{}) {
    reserve(count);
    for (std::size_t i = size_; i < count; ++i) data()[i] = value;
    size_ = static_cast<std::uint32_t>(count);
  }
  constexpr void clear() noexcept { size_ = 0; }
  constexpr void push_back(T value) {
    if (size_ == capacity_) reserve(std::size_t{size_} + 1);
    data()[size_++] = value;
  }
  constexpr void pop_back() noexcept { --size_; }
  /// `items` must not be a view of this vector.
  template <class Range>
  constexpr void append(const Range& items) {
    for (const auto& item : items) push_back(item);
  }
  constexpr T* insert(const T* position, T value) {
    const std::ptrdiff_t index = position - begin();
    push_back(value);
    for (T* slot = end() - 1; slot != begin() + index; --slot) *slot = *(slot - 1);
    data()[index] = value;
    return begin() + index;
  }
  constexpr T* erase(const T* position) noexcept {
    T* const removed = begin() + (position - begin());
    for (T* slot = removed; slot + 1 != end(); ++slot) *slot = *(slot + 1);
    --size_;
    return removed;
  }

  friend constexpr bool operator==(const SmallVector& a, const SmallVector& b) noexcept
    requires std::equality_comparable<T>
  {
    if (a.size_ != b.size_) return false;
    for (std::size_t i = 0; i < a.size_; ++i) {
      if (a[i] != b[i]) return false;
    }
    return true;
  }

 private:
  constexpr void copy_from(const SmallVector& other) {
    if (heap_ == nullptr && other.heap_ == nullptr) {
      local_ = other.local_;
      size_ = other.size_;
      return;
    }
    clear();
    reserve(other.size_);
    append(other);
  }
  constexpr void take(SmallVector& other) noexcept {
    local_ = other.local_;
    heap_ = other.heap_;
    size_ = other.size_;
    capacity_ = other.capacity_;
    other.heap_ = nullptr;
    other.size_ = 0;
    other.capacity_ = Inline;
  }

  T* heap_ = nullptr;
  std::uint32_t size_ = 0;
  std::uint32_t capacity_ = Inline;
  std::array<T, Inline> local_{};
};

/// A concrete shape.
using Dims = SmallVector<std::int64_t, 8>;

}  // namespace dimwise
