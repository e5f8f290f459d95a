// The shapes of a model's values, and the input sizes it accepts.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "dimwise/core/error.hpp"
#include "dimwise/model/cost.hpp"
#include "dimwise/model/options.hpp"
#include "dimwise/model/results.hpp"
#include "dimwise/shape_program.hpp"

namespace dimwise {

class GraphBuilder;

namespace analysis {
class State;
}  // namespace analysis

/// Immutable, cheap to copy, and safe to share between threads. It depends on no file.
class Analysis {
 public:
  /// No diagnostic is an error.
  [[nodiscard]] bool ok() const noexcept;
  /// The conditions are sufficient as well as necessary, given indices that are in range.
  [[nodiscard]] bool complete() const noexcept;
  /// Why it is not complete; empty if it is.
  [[nodiscard]] std::optional<UnknownCause> incomplete() const;
  [[nodiscard]] const std::vector<Diagnostic>& diagnostics() const noexcept;

  [[nodiscard]] std::vector<ValueInfo> inputs() const;
  [[nodiscard]] std::vector<ValueInfo> outputs() const;
  /// Inputs, then weights, then the outputs of each node.
  [[nodiscard]] std::vector<ValueInfo> values() const;
  [[nodiscard]] std::optional<ValueInfo> find_value(std::string_view name) const;
  /// Throws an Error ("unknown-name") if there is none.
  [[nodiscard]] ValueInfo value(std::string_view name) const;
  /// The input sizes, then the other symbols that a shape mentions.
  [[nodiscard]] std::vector<SymbolInfo> symbols() const;

  /// Sizes that break one cannot run. If the sizes in the options break a condition or a caution,
  /// both lists are those of the model without these sizes.
  [[nodiscard]] std::vector<Condition> conditions() const;
  /// Past one, a run may fail, depending on contents.
  [[nodiscard]] std::vector<Condition> cautions() const;
  /// What every result here takes for granted.
  [[nodiscard]] std::vector<std::string> assumptions() const;

  /// The sizes that the model was made for: these imply the conditions and the cautions, and rule
  /// out sizes that run only by accident.
  [[nodiscard]] std::vector<std::string> everyday() const;
  /// What indices and divisors among the inputs' elements must be, outside the `flag_cases`.
  [[nodiscard]] std::vector<ElementLimit> element_limits() const;
  /// Empty unless the value of an input chooses a branch.
  [[nodiscard]] std::vector<FlagCase> flag_cases() const;
  /// By the name that text shows: the input sizes that it stands for, and takes for equal.
  [[nodiscard]] std::map<std::string, std::vector<std::string>> ties() const;
  /// Of all sizes, whichever the options give.
  [[nodiscard]] Samples samples() const;
  /// What text shows: this analysis with its ties, as far as they do not change `ok`.
  [[nodiscard]] Analysis as_meant() const;
  /// The same model under these options in place of its own, without reading it again. Throws as
  /// `analyze` does, and also for a policy.
  [[nodiscard]] Analysis with(const AnalysisOptions& options) const;
  /// What `skip_absent_names` left out.
  [[nodiscard]] const std::vector<std::string>& absent_names() const noexcept;

  // In these queries `sizes` replaces what the options gave for the same symbols, and may leave
  // symbols out. They throw an Error for an unknown symbol or a negative size.

  /// False if the sizes cannot run, or break an assumption from the options.
  [[nodiscard]] bool accepts(const Sizes& sizes) const;
  /// Yes if they run whatever the contents and the sizes left out, and no if they never do.
  [[nodiscard]] Answer runs(const Sizes& sizes) const;
  /// The closest sizes that break no condition and no caution. Empty if these break none.
  [[nodiscard]] Nearest nearest(const Sizes& sizes = {}) const;
  /// The closest `everyday` sizes, or if none are found, `nearest`. Empty if these are everyday.
  [[nodiscard]] Nearest suggestion(const Sizes& sizes = {}) const;
  /// Memory and arithmetic, worked out anew on each call.
  [[nodiscard]] Cost cost(const Sizes& sizes = {}) const;

  /// Empty unless the options give `max_memory`.
  [[nodiscard]] std::optional<MemoryFit> memory_fit() const;
  /// Empty unless the options give a `policy`. Each is also an error among the diagnostics, with
  /// the code "policy-violation" or "policy-unproved".
  [[nodiscard]] const std::vector<PolicyViolation>& policy_violations() const noexcept;

  /// For a value or a node. Throws an Error ("unknown-name") if there is neither.
  [[nodiscard]] Explanation explain(std::string_view name) const;
  /// Computes a value's shape from the shapes of `inputs()`, in that order, for sizes that meet the
  /// conditions and assumptions. Throws an Error for an unknown name or rank.
  [[nodiscard]] ShapeProgram shape_program(std::string_view value) const;

  /// The absolute paths of the model's external data, whether they exist or not. Empty if the model
  /// came from no folder.
  [[nodiscard]] std::vector<std::string> data_files() const;
  /// The model without its weights, for `analyze_snapshot` in this or another process. It waits for
  /// no other thread. Throws an Error for the analysis of a GraphBuilder.
  [[nodiscard]] std::string snapshot() const;

 private:
  friend class analysis::State;

  explicit Analysis(std::shared_ptr<const analysis::State> state) noexcept;

  std::shared_ptr<const analysis::State> state_;
};

// These throw an Error for a file that is not a readable model and for options that do not fit it.
// Faults of the model itself are diagnostics.

/// `path` is an ONNX file or a pipe, or "-" for standard input.
[[nodiscard]] Analysis analyze(const std::string& path, const AnalysisOptions& options = {});
/// `bytes` is a serialized ModelProto. External data counts as absent.
[[nodiscard]] Analysis analyze_bytes(std::string bytes, const AnalysisOptions& options = {});
/// With the options of the analysis that gave the snapshot, that analysis again. Leave out its
/// policy: the snapshot has the violations, and no weights to scan. Also throws "bad-snapshot".
[[nodiscard]] Analysis analyze_snapshot(std::string_view snapshot,
                                        const AnalysisOptions& options = {});
[[nodiscard]] Analysis analyze(const GraphBuilder& graph, const AnalysisOptions& options = {});

}  // namespace dimwise
