// Floats of 16 bits, to store and convert. Compute with them as `float`.
#pragma once

#include <bit>
#include <cstdint>

namespace dimwise {

/// IEEE 754's binary16. The conversions have no branches, so that loops of them are vectorised.
struct Float16 {
  Float16() = default;
  /// The nearest; of two, the even one.
  constexpr explicit Float16(float value) {
    const auto whole = std::bit_cast<std::uint32_t>(value);
    const std::uint32_t size = whole & 0x7fff'ffffU;
    // Beside 0.5, a float's last bit is worth the least Float16, so the addition rounds.
    const auto subnormal =
        std::bit_cast<std::uint32_t>(std::bit_cast<float>(size) + 0.5F) - 0x3f00'0000U;
    const std::uint32_t normal = (size - (112U << 23U) + 0xfffU + (size >> 13U & 1U)) >> 13U;
    const std::uint32_t is_small = size < 113U << 23U ? ~0U : 0U;
    const std::uint32_t finite = (subnormal & is_small) | (normal & ~is_small);
    const std::uint32_t infinite = size > 0x7f80'0000U ? 0x7e00U : 0x7c00U;
    bits = static_cast<std::uint16_t>((whole >> 16U & 0x8000U) |
                                      (size < 143U << 23U ? finite : infinite));
  }

  constexpr operator float() const {
    const std::uint32_t size = bits & 0x7fffU;
    const auto subnormal =
        std::bit_cast<std::uint32_t>(static_cast<float>(static_cast<int>(size)) * 0x1p-24F);
    const std::uint32_t normal = (size << 13U) + ((size < 0x7c00U ? 112U : 224U) << 23U);
    const std::uint32_t is_small = size < 0x400U ? ~0U : 0U;
    return std::bit_cast<float>((bits & 0x8000U) << 16U | (subnormal & is_small) |
                                (normal & ~is_small));
  }

  std::uint16_t bits;
};

/// The upper half of a float.
struct BFloat16 {
  BFloat16() = default;
  /// The nearest; of two, the even one.
  constexpr explicit BFloat16(float value) {
    const auto whole = std::bit_cast<std::uint32_t>(value);
    const bool is_nan = (whole & 0x7fff'ffffU) > 0x7f80'0000U;
    const std::uint32_t rounded = whole + 0x7fffU + (whole >> 16U & 1U);
    bits = static_cast<std::uint16_t>((is_nan ? whole | 0x40'0000U : rounded) >> 16U);
  }

  constexpr operator float() const { return std::bit_cast<float>(std::uint32_t{bits} << 16U); }

  std::uint16_t bits;
};

}  // namespace dimwise
