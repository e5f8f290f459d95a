// The operator schemas as constant tables. They hold no pointers, so loading them costs nothing.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>

#include "graph/model.hpp"

namespace dimwise::infer {

class SchemaName {
 public:
  constexpr SchemaName(const char* text) {
    for (; text[size_] != '\0'; ++size_) letters_[size_] = text[size_];
  }

  [[nodiscard]] constexpr std::string_view view() const { return {letters_.data(), size_}; }
  [[nodiscard]] constexpr bool is(std::string_view name) const { return view() == name; }

 private:
  std::array<char, 40> letters_{};
  std::uint8_t size_ = 0;
};

/// For a tensor, a sequence, an optional and a map: a bit for each DType that `Value::dtype` may
/// be. Bit 0 stands for a sequence of maps.
using TypeSet = std::array<std::uint32_t, 4>;

struct Parameter {
  /// The last two are lists: of one type, or of any.
  enum class Arity : std::uint8_t { single, optional, variadic, mixed };
  static constexpr std::size_t max_groups = 16;

  SchemaName name;
  Arity arity;
  std::uint8_t type_set;
  /// Parameters of one group have one type.
  std::uint8_t group;

  [[nodiscard]] const TypeSet& types() const;
};

struct AttributeSpec {
  static constexpr std::size_t max_count = 64;

  SchemaName name;
  graph::AttributeKind kind;
  bool is_required = false;
};

struct Domain {
  SchemaName name;
  int newest_opset;
};

struct Schema {
  /// A lenient schema takes attributes that it does not list.
  enum class Status : std::uint8_t { strict, lenient, removed };
  struct Limits {
    static constexpr std::uint8_t unbounded = 255;
    std::uint8_t least;
    std::uint8_t most;
  };
  struct Rows {
    std::uint16_t first;
    std::uint16_t count;
  };

  std::uint8_t domain_index;
  SchemaName name;
  std::uint8_t since;
  Status status;
  Limits input_count;
  Limits output_count;
  Rows input_rows;
  Rows output_rows;
  Rows attribute_rows;
  /// A bit for each count within the limits that is not allowed.
  std::uint8_t refused_output_counts = 0;

  [[nodiscard]] const Domain& domain() const;
  [[nodiscard]] std::span<const Parameter> inputs() const;
  [[nodiscard]] std::span<const Parameter> outputs() const;
  [[nodiscard]] std::span<const AttributeSpec> attributes() const;
};

/// Versions of ai.onnx operators that were replaced by this opset are not in the tables.
inline constexpr int oldest_opset = 7;

/// Sorted by domain, name and version.
std::span<const Schema> all_schemas();
/// Null for a domain that has no schemas.
const Domain* find_domain(std::string_view name);
/// Oldest first.
std::span<const Schema> versions_of(std::string_view domain, std::string_view name);

}  // namespace dimwise::infer
