// The result of parse_shape.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "dimwise/einops/recipe.hpp"

namespace dimwise {

/// The sizes of the named axes, in the pattern's order.
class ParsedShape {
 public:
  struct Entry {
    std::string name;
    std::int64_t size;
  };

  /// Internal; call parse_shape.
  ParsedShape(const ein::Recipe& recipe, const Dims& shape);

  /// Throws a ShapeError for a name that the pattern lacks.
  [[nodiscard]] std::int64_t operator[](std::string_view name) const;
  [[nodiscard]] auto begin() const { return entries_.begin(); }
  [[nodiscard]] auto end() const { return entries_.end(); }
  /// As the sizes of a run-time pattern, which need not mention them all. They point into this.
  [[nodiscard]] std::vector<Binding> bindings() const;

 private:
  std::vector<Entry> entries_;
};

}  // namespace dimwise
