// The largest model that is taken in at all. With these, memory stays bounded whatever a file
// holds. docs/limits.md lists them.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace dimwise::graph {

struct Limit {
  std::size_t most;
  const char* what;  ///< continues "more than 64"

  /// Throws an Error ("limit-exceeded") if the count is past the limit.
  void check(std::size_t count) const {
    if (count > most) refuse();
  }
  [[noreturn]] void refuse() const;
};

namespace limits {

inline constexpr Limit nodes{2'000'000, "nodes"};
inline constexpr Limit values{4'000'000, "values"};
inline constexpr Limit edges{16'000'000, "inputs and outputs of nodes"};
inline constexpr Limit tensors{2'000'000, "weights and other constants"};
inline constexpr Limit graphs{200'000, "bodies and functions"};
inline constexpr Limit attributes{8'000'000, "attributes"};
inline constexpr Limit node_attributes{1024, "attributes on one node or function"};
inline constexpr Limit list_entries{128'000'000, "entries in attributes' lists"};
inline constexpr Limit types{4'000'000, "declared types"};
inline constexpr Limit declared_axes{16'000'000, "declared axes"};
inline constexpr Limit dynamic_axes{100'000, "dynamic axes on its inputs"};
inline constexpr Limit rank{64, "axes in one shape"};
inline constexpr Limit name_bytes{65'536, "bytes in one name"};
inline constexpr Limit model_fields{1'000'000, "opset imports, metadata entries and the like"};

}  // namespace limits

/// Deeper bodies and types are refused, which bounds every recursion over them.
inline constexpr int max_nesting = 64;
/// Throws "nested-too-deeply" past that limit.
void check_nesting(int depth, std::string_view what);

/// So many errors are listed. The model's problems hold one more, to show that there are others.
inline constexpr std::size_t max_errors = 1000;

/// The name without its middle if it is long, for text that may repeat it any number of times.
std::string shortened(std::string_view name);

}  // namespace dimwise::graph
