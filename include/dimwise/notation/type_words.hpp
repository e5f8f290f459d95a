// The words that stand for element types in a contract. Internal: dimwise::notation may change in
// any release.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "dimwise/core/dtype.hpp"
#include "dimwise/notation/lexer.hpp"

namespace dimwise::notation {

/// Bit n stands for the DType with that number.
using DTypeSet = std::uint64_t;

/// The types that a word stands for: one, NumPy's `floating` or `integer`, or none.
constexpr DTypeSet dtypes_named(std::string_view word) {
  if (const auto dtype = dtype_from_name(word)) return DTypeSet{1} << static_cast<unsigned>(*dtype);
  DTypeSet dtypes = 0;
  for (unsigned number = 0; number < detail::dtype_traits.size(); ++number) {
    const auto dtype = static_cast<DType>(number);
    if (word == "floating" ? is_floating(dtype) : word == "integer" && is_integer(dtype)) {
      dtypes |= DTypeSet{1} << number;
    }
  }
  return dtypes;
}

/// Spares most names of axes the slow look-up. `object` is likelier to be an axis than a type.
constexpr bool starts_like_dtype(const char* word, std::size_t length) {
  if (length < 4) return false;
  Key start = 0;
  for (int i = 0; i < 3; ++i) start = start << 7U | static_cast<unsigned char>(word[i]);
  return start == "flo"_key || start == "int"_key || start == "uin"_key || start == "boo"_key ||
         start == "bfl"_key || start == "com"_key || start == "str"_key;
}

/// Whether other libraries spell a type so, in any case: `float`, `Long`, `fp16`, `u8`.
constexpr bool is_foreign_dtype(const char* word, std::size_t length) {
  Key stem = 0;
  Key bits = 0;
  for (std::size_t i = 0; i < length; ++i) {
    const bool is_width = word[i] >= '0' && word[i] <= '9';
    if (i > max_key_length || (word[i] & 0x80) != 0 || (bits != 0 && !is_width)) return false;
    Key& part = is_width ? bits : stem;
    part = part << 7U | static_cast<unsigned char>(word[i] | 0x20);
  }
  const bool has_width = bits == "8"_key || bits == "16"_key || bits == "32"_key ||
                         bits == "64"_key || bits == "128"_key;
  switch (stem) {
    case "f"_key:
    case "fp"_key:
    case "bf"_key:
    case "i"_key:
    case "u"_key: return has_width;
    case "float"_key:
    case "bfloat"_key:
    case "int"_key:
    case "uint"_key:
    case "complex"_key: return has_width || bits == 0;
    case "bool"_key:
    case "boolean"_key:
    case "byte"_key:
    case "cdouble"_key:
    case "cfloat"_key:
    case "double"_key:
    case "floating"_key:
    case "half"_key:
    case "inexact"_key:
    case "integer"_key:
    case "long"_key:
    case "shaped"_key:
    case "short"_key:
    case "str"_key: return bits == 0;
    default: return false;
  }
}

}  // namespace dimwise::notation
