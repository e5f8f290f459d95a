// Which dynamic axes of the inputs share a size, and what each size is called.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "graph/name_hash.hpp"
#include "infer/inference.hpp"

namespace dimwise::infer {

/// Fills in `Inference::input_symbols`, apart from their ids. A symbol is an index into those.
class InputSymbols {
 public:
  /// `inputs` are those that a run feeds and whose declared axes count.
  InputSymbols(const graph::Model& model, std::span<const graph::ValueId> inputs,
               const Options& options, Inference& result);

  [[nodiscard]] const std::vector<std::string>& names() const { return names_; }
  /// By a symbol's name or a dim_param. Several where the axes of that name are not tied.
  [[nodiscard]] std::span<const std::uint32_t> named(std::string_view name) const;
  /// Those that take the size which an input's shape gives to this one.
  [[nodiscard]] std::span<const std::uint32_t> set_with(std::uint32_t symbol) const;

 private:
  void group_by_name(std::span<const graph::ValueId> inputs);
  void give_names();
  void tie();
  [[nodiscard]] std::string name_by_place(InputSymbol::Axis axis) const;
  [[nodiscard]] std::vector<bool> mentioned_in_formulas() const;
  void note_conflict(const InputSymbol& symbol);
  void untie();

  const graph::Model& model_;
  const Options& options_;
  Inference& result_;
  std::vector<InputSymbol>& symbols_;
  std::vector<std::string> names_;
  graph::NameMap<std::string, std::vector<std::uint32_t>> index_;
};

}  // namespace dimwise::infer
