// Running inference on a row, with its sizes as symbols or as numbers.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "infer/inference.hpp"
#include "row_text.hpp"
#include "rule_case.hpp"

namespace dimwise::rule_test {

/// Sizes by name.
using Point = std::map<std::string, std::int64_t, std::less<>>;

/// A row with its texts read.
struct Case {
  explicit Case(const Row& source);

  /// The text of the clause of this kind, or null.
  [[nodiscard]] const char* clause(Clause::Kind kind) const;
  [[nodiscard]] const char* clause(Clause::Kind kind, const char* fallback) const {
    return clause(kind) != nullptr ? clause(kind) : fallback;
  }

  const Row& row;
  std::vector<ValueText> inputs;
  std::vector<ValueText> outputs;
  std::map<std::string, sym::Interval, std::less<>> ranges;
};

/// These work in the active context. Names outside `point` are its symbols, and "?" is unknown.
sym::Expr read_expr(const std::string& text, const Point& point);
sym::Cond read_cond(const std::string& text, const Point& point);
sym::Expr at_point(sym::Expr expr, const Point& point);
sym::Cond at_point(sym::Cond cond, const Point& point);

class Run {
 public:
  /// The sizes in `point` are numbers, and the others symbols.
  Run(const Case& tested, const Point& point);

  [[nodiscard]] const graph::Model& model() const { return model_; }
  [[nodiscard]] const infer::Inference& result() const { return result_; }
  [[nodiscard]] const infer::Value& value(const std::string& name) const;
  /// The messages of this severity, one a line.
  [[nodiscard]] std::string findings(Severity severity) const;
  /// The reasons why the row's own nodes are not modelled in full, one a line.
  /// Not among the `findings`: most rows are about shapes, at any type.
  [[nodiscard]] std::string missing_kernels() const;
  [[nodiscard]] std::string gaps() const;
  /// All demands of this kind together. The run's context must be active.
  [[nodiscard]] sym::Cond demands(infer::Demand::Kind kind) const;

 private:
  graph::Model model_;
  infer::Inference result_;
};

}  // namespace dimwise::rule_test
