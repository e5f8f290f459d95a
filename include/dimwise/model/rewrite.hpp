// Writing what an analysis knows back into an ONNX model.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "dimwise/model/analysis.hpp"
#include "dimwise/model/options.hpp"
#include "dimwise/model/results.hpp"

namespace dimwise {

namespace rewrite {
class Outcome;
}  // namespace rewrite

/// How many nodes of one operator were removed for one reason, or were added.
struct NodeCount {
  /// Why they were removed, as a word that is stable across releases. Empty for added nodes.
  std::string kind;
  std::string op;
  std::int64_t count = 0;
};

struct RewriteSummary {
  /// False if the result is the original, byte for byte.
  bool changed = false;

  /// These count the nodes of bodies and functions too.
  std::int64_t nodes_before = 0;
  std::int64_t nodes_after = 0;
  /// For `fold`: Shape and Size nodes, and those computed from them and from constants alone.
  std::int64_t shape_nodes_before = 0;
  std::int64_t shape_nodes_after = 0;
  std::int64_t branches_inlined = 0;
  std::vector<NodeCount> removed;
  std::vector<NodeCount> added;
  std::int64_t initializers_removed = 0;
  std::int64_t initializers_added = 0;

  /// Types of values, inputs and outputs: stated for the first time, stated differently, and no
  /// longer stated.
  std::int64_t types_added = 0;
  std::int64_t types_replaced = 0;
  std::int64_t types_dropped = 0;

  /// The input sizes that `fix` made constants.
  Sizes pinned;
  /// Those that `fix` left dynamic, or that `free` made so.
  std::vector<std::string> dynamic;
  /// For `free`: those of the result.
  std::vector<ValueInfo> inputs;
  std::vector<ValueInfo> outputs;

  // What the result relies on, and stores in its metadata. Its inputs must meet all of it.

  /// Taken for granted: from the options, or from an earlier rewrite.
  std::vector<std::string> assumptions;
  /// Demanded by nodes of the original, which the result may no longer have. For `free`: the
  /// result's own.
  std::vector<Condition> conditions;
  /// The elements of inputs, and the shapes of inputs that declare none.
  std::map<std::string, std::vector<std::string>> values;
  std::map<std::string, Dims> input_shapes;

  /// What the nodes that were added to the result check on each run.
  std::vector<std::string> checks;
};

struct RewriteOptions {
  /// For `annotate`: write what is known of a model whose analysis has errors, and do not refuse.
  bool tolerate_errors = false;
  /// Take axes of one name for equal, and sizes other than those of caches for at least 1.
  bool trust_names = false;
  /// Add nodes that fail a run on inputs that the result was not made for.
  bool checks = true;
  /// Save the result here at once, as `Rewrite::save` does, unless it is refused. The weights then
  /// stream from file to file, and are not held in memory.
  std::optional<std::string> output = {};
  /// New names to write for input sizes. A short name stands for all sizes of its tie.
  std::map<std::string, std::string> renames = {};
  /// For `fix`: make every shape a number, and compute what follows from constants alone. Inputs
  /// whose `values` are given go. A refusal has the code "not-static".
  bool make_static = false;
  /// With that, the most bytes of one tensor that is computed.
  std::int64_t max_constant_bytes = std::int64_t{64} << 20;
};

/// What `free` is to make dynamic.
struct FreeOptions {
  /// A number or a name for each axis. A model with one input or output takes "" for its name.
  using Shapes = std::map<std::string, std::vector<std::string>>;

  /// Names are the axes to free. The batch is the one called N, b, bs or anything with "batch" in
  /// it. If there are no shapes, the batch of each input is looked for.
  Shapes input_shapes = {};
  /// These say which freed size an axis of an output follows, or where its batch goes. -1 leaves
  /// one open.
  Shapes output_shapes = {};
  /// For a model whose axes were only renamed to be dynamic: the sizes that it was exported at.
  Sizes exported_at = {};
  /// Nodes whose constants are settings, and do not follow a freed size.
  std::vector<std::string> keep = {};

  /// How messages name these, for a front that spells them otherwise.
  struct Names {
    std::string input_shapes = "input_shapes";
    std::string output_shapes = "output_shapes";
    std::string exported_at = "exported_at";
    std::string keep = "keep";
  } names = {};
};

/// A rewritten model, or the refusal to make one. It holds a copy of the weights that lie within
/// the model's file, so that file may be overwritten. One that was given an `output` instead keeps
/// both files open, and needs only one of them to stay as it is. Immutable, cheap to copy, and safe
/// to share between threads.
class Rewrite {
 public:
  /// False for a refusal. `diagnostics()` then says why, and if sizes were refused,
  /// `analysis().nearest()` gives the closest that run.
  [[nodiscard]] bool ok() const noexcept;
  /// Of the original, under the options.
  [[nodiscard]] const Analysis& analysis() const noexcept;
  /// Those of the analysis, then those of the rewrite, then those of saving to the `output`.
  [[nodiscard]] const std::vector<Diagnostic>& diagnostics() const noexcept;
  [[nodiscard]] const RewriteSummary& summary() const noexcept;

  // These throw an Error for a refusal ("rewrite-refused") and for a result beyond protobuf's
  // 2 GiB ("model-too-large").

  /// The serialized ModelProto. Its external data stays where it is.
  [[nodiscard]] std::string bytes() const;
  /// Replaces the file, or the link, at once or not at all; it may be the original. "-" is stdout.
  /// External data is copied if the folder is another. Gives notes on what was copied, and warnings
  /// on what could not be. Also throws "unwritable-file" and "external-data-conflict".
  // NOLINTNEXTLINE(modernize-use-nodiscard): the file is the result
  std::vector<Diagnostic> save(const std::string& path) const;

 private:
  friend class rewrite::Outcome;

  explicit Rewrite(std::shared_ptr<const rewrite::Outcome> outcome) noexcept;

  std::shared_ptr<const rewrite::Outcome> outcome_;
};

// `path` and `bytes` are as for `analyze` and `analyze_bytes`, and so are the Errors. A model whose
// analysis has an error is refused. Without an `output`, nothing is written.
//
// In ONNX Runtime the result gives the original's outputs wherever that runs, and fails wherever it
// fails on inputs that are not empty. It also fails on inputs that the options rule out.

/// States the type and the shape of every value as value_info, with formulas for dynamic sizes.
[[nodiscard]] Rewrite annotate(const std::string& path, const AnalysisOptions& options = {},
                               const RewriteOptions& how = {});
[[nodiscard]] Rewrite annotate_bytes(std::string bytes, const AnalysisOptions& options = {},
                                     const RewriteOptions& how = {});

/// Makes the single sizes in `options.dims` and `options.input_shapes` constants of the inputs, and
/// annotates. Throws an Error ("nothing-to-fix") if the options give no single size, unless the
/// result is to be static.
[[nodiscard]] Rewrite fix(const std::string& path, const AnalysisOptions& options,
                          const RewriteOptions& how = {});
[[nodiscard]] Rewrite fix_bytes(std::string bytes, const AnalysisOptions& options,
                                const RewriteOptions& how = {});

/// Replaces the nodes that compute sizes by the cheapest standard ones, and removes those that do
/// nothing. The opset, the inputs and the outputs stay as they were.
[[nodiscard]] Rewrite fold(const std::string& path, const AnalysisOptions& options = {},
                           const RewriteOptions& how = {});
[[nodiscard]] Rewrite fold_bytes(std::string bytes, const AnalysisOptions& options = {},
                                 const RewriteOptions& how = {});

/// Makes fixed sizes dynamic. For each sample of a batch, the result gives what the original gives
/// for that sample alone. Other axes are freed only where the graph forces the answer. A refusal
/// has the code "cannot-free". The `options` may give no sizes, values or assumptions.
[[nodiscard]] Rewrite free(const std::string& path, const FreeOptions& what = {},
                           const AnalysisOptions& options = {}, const RewriteOptions& how = {});
[[nodiscard]] Rewrite free_bytes(std::string bytes, const FreeOptions& what = {},
                                 const AnalysisOptions& options = {},
                                 const RewriteOptions& how = {});

}  // namespace dimwise
