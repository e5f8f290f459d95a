#include "rewrite/checks.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "dimwise/core/error.hpp"
#include "infer/stored.hpp"
#include "rewrite/editor/formula_nodes.hpp"
#include "symbolic/real.hpp"
#include "symbolic/rebuild.hpp"
#include "symbolic/text.hpp"

namespace dimwise::rewrite {
namespace {

using analysis::Study;
using Axis = infer::InputSymbol::Axis;

constexpr int opset_with_broadcasting = 7;
constexpr int opset_with_equal_reals = 11;

std::string wording(const infer::Options::InputShape& given) {
  return fmt::format("{} has the shape [{}]", given.input, fmt::join(given.dims, ", "));
}

std::string wording(const infer::Options::InputValue& given) {
  return fmt::format("{} holds [{}]", given.input, fmt::join(given.elements, ", "));
}

std::set<std::string, std::less<>> checks_in(const graph::Model& model) {
  std::set<std::string, std::less<>> checks;
  for (const NodeId node : model.graphs[graph::main_graph].nodes) {
    const std::string_view name = model.nodes[node].name;
    if (name.starts_with(check_prefix)) checks.emplace(name.substr(check_prefix.size()));
  }
  return checks;
}

/// Formulas are read in a context of their own, so that none is simplified by what it checks.
class Checker {
 public:
  Checker(Draft& draft, const Study& study, Plan& plan)
      : model_(draft.model()),
        study_(study),
        plan_(plan),
        emit_(draft, graph::main_graph),
        formulas_(emit_, [this](sym::SymbolId id) { return size_of(id); }) {}

  void run(const std::vector<std::string>& unchecked) {
    const infer::Options& options = study_.options();
    check_ranges();
    for (const infer::InputSymbol& symbol : study_.inference().input_symbols) check_ties(symbol);
    for (const std::string& holds : options.assumptions) {
      if (std::ranges::count(unchecked, holds) != 0) continue;
      add(holds, [&] { return formulas_.indicator(!sym::parse_cond(holds, lookup())); });
    }
    for (const auto& given : options.input_shapes) check_shape(given);
    for (const auto& given : options.values) check_contents(given);
    emit_.prepend();
  }

 private:
  void add(const std::string& what, const std::function<ValueId()>& breaches) {
    if (!present_.insert(what).second) return;
    try {
      if (emit_.opset() < opset_with_broadcasting) {
        throw Error("uncheckable", "the model does not import ai.onnx at opset 7 or later");
      }
      emit_.check(breaches(), what);
      plan_.summary.checks.push_back(what);
    } catch (const Error& error) {
      plan_.diagnostics.push_back(
          {Severity::error,
           "uncheckable",
           {},
           fmt::format("the result cannot check that {}, as {}; {} leaves that to you", what,
                       error.what(), study_.options().names.no_checks),
           {}});
    }
  }

  sym::NameLookup lookup() {
    return [this](std::string_view name) {
      const infer::InputSymbol* const input = study_.find_symbol(name);
      const auto index = static_cast<std::size_t>(std::ranges::find(read_, input) - read_.begin());
      if (index == read_.size()) {
        read_.push_back(input);
        algebra_.add_input_symbol(std::string(name), {0, sym::Interval::no_high});
      }
      return std::optional(algebra_.symbols()[index].expr);
    };
  }

  ValueId size_of(sym::SymbolId id) { return sizes_of({&read_[id]->axes.front(), 1}); }

  ValueId shape_of(ValueId input) {
    const auto known = shapes_.find(input);
    return known != shapes_.end() ? known->second
                                  : shapes_[input] = emit_.node(ops::shape, {input});
  }

  [[nodiscard]] std::int64_t rank_of(ValueId input) const {
    return study_.inference().values[input].shape.rank();
  }

  ValueId sizes_of(std::span<const Axis> axes) {
    Inputs shapes;
    Dims positions;
    std::int64_t offset = 0;
    for (const auto& [input, axis] : axes) {
      shapes.push_back(shape_of(input));
      positions.push_back(offset + axis);
      offset += rank_of(input);
    }
    return emit_.node(ops::gather, {emit_.concat(shapes), emit_.integers(positions)});
  }

  /// One check serves as many axes as an analysis of the result can follow through one list.
  void add_for_axes(std::span<const Axis> axes, const std::string& what,
                    const std::function<ValueId(ValueId)>& breaches) {
    for (int part = 1; !axes.empty(); ++part) {
      std::size_t count = 1;
      for (std::int64_t length = rank_of(axes[0].input); count < axes.size(); ++count) {
        length += rank_of(axes[count].input);
        if (length > infer::max_tracked_elements) break;
      }
      add(part == 1 ? what : fmt::format("{} (part {})", what, part),
          [&] { return breaches(sizes_of(axes.first(count))); });
      axes = axes.subspan(count);
    }
  }

  ValueId differs(ValueId a, ValueId b) {
    return emit_.cast(emit_.node(ops::negation, {emit_.node(ops::equal, {a, b})}), DType::int64);
  }

  [[nodiscard]] bool is_pinned(const infer::InputSymbol& symbol) const {
    return plan_.pinned_axes.contains({symbol.axes[0].input, symbol.axes[0].axis});
  }

  void check_ranges() {
    std::map<std::tuple<std::string, std::int64_t, std::int64_t>, std::vector<Axis>> groups;
    for (const infer::InputSymbol& input : study_.inference().input_symbols) {
      const sym::Symbol& symbol = study_.symbol(input.id);
      if (is_pinned(input) || (symbol.range.low == 0 && !symbol.range.has_high())) continue;
      const bool is_apart = std::ranges::count(study_.inference().untied, input.shared_name) != 0;
      std::vector<Axis>& axes =
          groups[{is_apart ? symbol.name : input.shared_name, symbol.range.low, symbol.range.high}];
      axes.insert(axes.end(), input.axes.begin(),
                  symbol.range.is_point() ? input.axes.end() : input.axes.begin() + 1);
    }
    for (const auto& [key, axes] : groups) {
      check_range(std::get<0>(key), {std::get<1>(key), std::get<2>(key)}, axes);
    }
  }

  void check_range(const std::string& name, sym::Interval range, std::span<const Axis> axes) {
    const std::string what = range.is_point()    ? fmt::format("{} == {}", name, range.low)
                             : !range.has_high() ? fmt::format("{} >= {}", name, range.low)
                             : range.low == 0
                                 ? fmt::format("{} <= {}", name, range.high)
                                 : fmt::format("{} <= {} <= {}", range.low, name, range.high);
    add_for_axes(axes, what, [&](ValueId sizes) {
      if (range.is_point()) return differs(sizes, formulas_.of(range.low));
      read_.push_back(nullptr);
      const sym::Expr size = algebra_.add_input_symbol(name, {0, sym::Interval::no_high});
      const sym::Cond is_over = range.has_high() ? size > range.high : false;
      return FormulaNodes(emit_, [&](sym::SymbolId) { return sizes; })
          .indicator(size < range.low || is_over);
    });
  }

  void check_ties(const infer::InputSymbol& input) {
    if (is_pinned(input) || study_.symbol(input.id).range.is_point()) return;
    add_for_axes(std::span(input.axes).subspan(1),
                 fmt::format("all axes named {} are equal", input.shared_name), [&](ValueId sizes) {
                   return differs(sizes, formulas_.of(*lookup()(input.shared_name)));
                 });
  }

  [[nodiscard]] ValueId input_named(std::string_view name) const {
    return *std::ranges::find(model_.graphs[graph::main_graph].inputs, name,
                              [this](ValueId id) { return model_.values[id].name; });
  }

  // A declared shape has symbols, whose ranges are checked.
  void check_shape(const infer::Options::InputShape& given) {
    const ValueId input = input_named(given.input);
    const graph::TypeId type = model_.values[input].declared;
    if (plan_.states_input_shapes || (type != none && model_.types[type].has_shape)) return;
    add(wording(given), [&] {
      Dims with_rank = given.dims;
      with_rank.push_back(std::ssize(given.dims));
      const ValueId shape = shape_of(input);
      const ValueId found = emit_.concat({shape, emit_.node(ops::shape, {shape})});
      return differs(found, emit_.integers(with_rank));
    });
  }

  void check_contents(const infer::Options::InputValue& given) {
    if (given.elements.empty()) return;
    add(wording(given), [&] {
      const ValueId input = input_named(given.input);
      const infer::Value& value = study_.inference().values[input];
      std::vector<sym::Expr> elements;
      for (const sym::Expr element : value.elements) {
        elements.push_back(
            import_from(*study_.inference().algebra, element,
                        [this](sym::SymbolId id) { return *lookup()(study_.symbol(id).name); }));
      }
      const ValueId flat = emit_.node(ops::reshape, {input, formulas_.of(-1)});
      if (is_floating(value.dtype)) {
        if (emit_.opset() < opset_with_equal_reals)
          throw Error("uncheckable", "Equal takes no floats before opset 11");
        std::vector<double> reals;
        for (const sym::Expr element : elements) {
          if (!sym::real_value(element))
            throw Error("uncheckable", "it computes with real numbers");
          reals.push_back(*sym::real_value(element));
        }
        const ValueId found = emit_.cast(flat, DType::float64);
        return differs(found, emit_.reals(reals));
      }
      Inputs wanted;
      for (const sym::Expr element : elements) wanted.push_back(formulas_.of(element));
      const ValueId found = emit_.cast(flat, DType::int64);
      return differs(found, emit_.concat(wanted));
    });
  }

  const graph::Model& model_;
  const Study& study_;
  Plan& plan_;
  sym::Context algebra_;
  sym::Context::Activation activation_{algebra_};
  Emitter emit_;
  FormulaNodes formulas_;
  /// By SymbolId in `algebra_`.
  std::vector<const infer::InputSymbol*> read_;
  std::map<ValueId, ValueId> shapes_;
  std::set<std::string, std::less<>> present_ = checks_in(model_);
};

}  // namespace

// An analysis finds the checks of sizes by itself, as conditions.
void assume_what_is_checked(const Study& study, infer::Options& options) {
  if (!study.inference().stored || !options.use_stored_assumptions) return;
  const auto checks = checks_in(study.model());
  const auto adopt = [&](const auto& stored, auto& given) {
    for (const auto& entry : stored) {
      const auto is_same_input = [&](const auto& other) { return other.input == entry.input; };
      if (checks.contains(wording(entry)) && std::ranges::none_of(given, is_same_input)) {
        given.push_back(entry);
      }
    }
  };
  adopt(study.inference().stored->record.shapes, options.input_shapes);
  adopt(study.inference().stored->record.values, options.values);
}

void add_checks(Draft& draft, const Study& study, const std::vector<std::string>& unchecked,
                Plan& plan) {
  Checker(draft, study, plan).run(unchecked);
}

}  // namespace dimwise::rewrite
