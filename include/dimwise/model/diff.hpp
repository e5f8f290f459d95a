// Whether the callers of one model will work with another.
#pragma once

#include <cstdint>
#include <iosfwd>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "dimwise/model/analysis.hpp"
#include "dimwise/model/render.hpp"

namespace dimwise {

/// A request that the old model serves, and that shows a change.
struct Evidence {
  /// Those of the old model's input sizes that matter.
  Sizes sizes;
  /// By the old model's names.
  std::map<std::string, Dims> input_shapes;
  /// The elements of the inputs that choose a branch, as far as they matter.
  std::map<std::string, std::vector<std::string>> values;
};

struct Change {
  enum class Kind : std::uint8_t {
    breaks,    ///< some caller of the old model does not work with the new one
    unproved,  ///< that may be so
    note,
  };

  Kind kind = Kind::breaks;
  std::string code;  ///< stable across releases
  /// An input, an output or a size by the old model's name, or a figure.
  std::string subject;
  std::string message;  ///< continues the subject
  std::optional<Evidence> evidence = {};
};

struct Diff {
  /// Yes if every request that ran still runs, and gives the same names, types and shapes.
  Answer compatible = Answer::yes;
  /// In the order of their kinds.
  std::vector<Change> changes;
};

/// The sizes, values and assumptions that `before` was analysed with narrow the requests that
/// count. Those of `after` are ignored. Throws an Error ("cannot-run") if `before` serves no
/// request.
[[nodiscard]] Diff diff(const Analysis& before, const Analysis& after);

void write_text(std::ostream& out, const Diff& diff, const RenderOptions& options = {});
void write_json(std::ostream& out, const Diff& diff, const RenderOptions& options = {});

}  // namespace dimwise
