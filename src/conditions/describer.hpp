// A study's results as the plain data of the public interface.
#pragma once

#include <set>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "conditions/listing.hpp"
#include "conditions/study.hpp"
#include "dimwise/model/results.hpp"
#include "symbolic/shorthands.hpp"

namespace dimwise::analysis {

/// Holds a session of the study while it lives.
class Describer {
 public:
  explicit Describer(const Study& study) : study_(study), session_(study) {}

  /// From now on, long formulas of these values and of the conditions are written with shorthands.
  const std::vector<sym::Shorthand>& abbreviate(std::span<const Listed> values);

  /// From here on, a size of more parts than this is not written out.
  void omit_sizes_past(std::size_t weight) { heaviest_ = weight; }
  [[nodiscard]] const Dim& dim(sym::Expr size);
  [[nodiscard]] std::string text(sym::Cond cond) const;
  [[nodiscard]] ValueInfo value(const Listed& listed);
  [[nodiscard]] std::vector<ValueInfo> values(std::span<const Listed> listed);
  /// The input sizes, and the other symbols that the shapes of these values mention.
  [[nodiscard]] std::vector<SymbolInfo> symbols(std::span<const Listed> listed);
  [[nodiscard]] std::vector<Condition> conditions(std::span<const Clause> clauses) const;
  [[nodiscard]] std::vector<ElementLimit> element_limits();
  /// The clauses of everyday.hpp.
  [[nodiscard]] std::vector<std::string> everyday() const;

  struct Assumptions {
    std::vector<std::string> ranges;
    std::vector<std::string> given;
    std::vector<std::string> exactness;
    /// The names whose several axes are taken for equal. No formula can say that.
    std::vector<std::string> shared_names;

    [[nodiscard]] std::vector<std::string> all() const;
  };
  [[nodiscard]] Assumptions assumptions() const;

 private:
  [[nodiscard]] std::string text(const Clause& clause) const;
  [[nodiscard]] std::optional<std::vector<Dim>> shape(const infer::Value& value);
  [[nodiscard]] std::set<sym::SymbolId> content_symbols(std::span<const Listed> listed) const;
  /// A symbol's bound in terms of input sizes and the `listed` symbols, or unknown.
  [[nodiscard]] sym::Expr bound_over(const std::set<sym::SymbolId>& listed, sym::SymbolId id,
                                     bool is_upper) const;

  const Study& study_;
  Study::Session session_;
  std::vector<sym::Shorthand> shorthands_;
  std::unordered_map<std::uint32_t, Dim> dims_;
  /// In bytes. Any number of values may share one huge formula, and each would repeat it.
  std::int64_t text_left_ = std::int64_t{64} << 20;
  std::size_t heaviest_ = SIZE_MAX;
};

/// The tensor that a sequence, an optional or a map holds, or else the value itself.
const infer::Value& contents_of(const infer::Value& value);

}  // namespace dimwise::analysis
