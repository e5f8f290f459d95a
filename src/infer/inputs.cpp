#include "infer/inputs.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <ranges>
#include <set>
#include <unordered_map>
#include <utility>

#include "dimwise/core/error.hpp"
#include "dimwise/notation/formula.hpp"
#include "graph/tensor.hpp"
#include "infer/formulas.hpp"
#include "infer/inputs_cache.hpp"
#include "infer/inputs_declared.hpp"
#include "infer/inputs_names.hpp"
#include "infer/inputs_stored.hpp"
#include "infer/inputs_symbols.hpp"
#include "infer/wording.hpp"
#include "symbolic/real.hpp"
#include "symbolic/text.hpp"

namespace dimwise::infer {
namespace {

using graph::none;
using graph::ValueId;
using sym::Interval;

/// "the model has no input 'x' (did you mean 'y'?); it has y and z"
std::string no_such(std::string_view noun, std::string_view name,
                    std::span<const std::string_view> names) {
  return fmt::format("the model has no {} '{}'{}; it has {}", noun, name, did_you_mean(name, names),
                     names.empty() ? "none" : join_words(names, " and "));
}

std::string no_such_size(std::string_view name, std::span<const std::string_view> names) {
  return no_such("input size", name, names) +
         (names.empty() ? ", and `dimwise free` makes fixed sizes dynamic" : "");
}

std::string range_text(Interval range) {
  if (range.is_point()) return std::to_string(range.low);
  return fmt::format("{}..{}", range.has_low() ? std::to_string(range.low) : "",
                     range.has_high() ? std::to_string(range.high) : "");
}

/// An input that a run feeds, as opposed to a frozen one.
struct Fed {
  ValueId id = none;
  std::string_view name;
  graph::DeclaredType type;
  /// For each declared axis, an index into the symbols, or `none` for a fixed size.
  std::vector<std::uint32_t> symbols;
  std::optional<Dims> given_shape;
};

class Binder {
 public:
  Binder(const graph::Model& model, const Options& options, Inference& result)
      : model_(model),
        options_(options),
        result_(result),
        symbols_(result.input_symbols),
        stored_(model, options, result),
        table_(model, collect_inputs(), options, result),
        names_(table_.names()) {}

  void run() {
    link_axes();
    if (options_.trusts_names) mark_cache_axes(model_, symbols_);
    stored_.adopt_names(names_);

    ranges_.resize(symbols_.size());
    for (const auto& dim : options_.dims) apply_range(dim);
    for (const auto& given : options_.input_shapes)
      apply_shape(input_named(given.input), given.dims);
    for (const auto& given : options_.values) fit_shape_to_value(given);
    fit_shapes_to_stored();
    create_symbols();

    const DeclaredSizes sizes(result_);
    for (const Fed& input : inputs_) fill_value(input, sizes);
    for (const auto& given : options_.values) set_elements(given);
    for (const auto& kept : stored_.record().values) stored_.apply([&] { set_elements(kept); });
    parse_assumptions();
    suggest_assumptions();
    learn_assumptions();
    stored_.learn_claims();
    note_defaults();
    for (const Fed& input : inputs_) warn_of_zero_axis(input);
  }

 private:
  void report(Severity severity, std::string_view code, std::string message) {
    result_.findings.push_back({{severity, code, none, std::move(message)}});
  }

  [[nodiscard]] bool is_frozen(const graph::Value& input) const {
    const auto names_it = [&](const auto& given) { return given.input == input.name; };
    return options_.freeze_initializers && input.initializer != none &&
           std::none_of(options_.values.begin(), options_.values.end(), names_it) &&
           std::ranges::none_of(stored_.record().values, names_it) &&
           std::none_of(options_.input_shapes.begin(), options_.input_shapes.end(), names_it);
  }

  [[nodiscard]] std::span<const graph::DeclaredDim> dims_of(const Fed& input) const {
    return graph::Model::view(model_.dims, input.type.dims);
  }

  /// Gives those that declare axes.
  std::vector<ValueId> collect_inputs() {
    std::vector<ValueId> with_axes;
    for (const ValueId id : model_.graphs[graph::main_graph].inputs) {
      const graph::Value& value = model_.values[id];
      Fed input{id, value.name};
      if (value.declared != none) input.type = model_.types[value.declared];
      if (value.initializer != none) check_default(input, model_.tensors[value.initializer]);
      if (is_frozen(value)) continue;
      if (input.type.dims.count > max_rank) input.type = {input.type.kind, input.type.dtype};
      input.symbols.resize(input.type.dims.count, none);
      if (!input.symbols.empty()) with_axes.push_back(id);
      inputs_.push_back(std::move(input));
    }
    return with_axes;
  }

  void link_axes() {
    std::unordered_map<ValueId, Fed*> by_id;
    for (Fed& input : inputs_) by_id[input.id] = &input;
    for (std::uint32_t i = 0; i < symbols_.size(); ++i) {
      for (const auto& [input, axis] : symbols_[i].axes) by_id[input]->symbols[axis] = i;
    }
  }

  /// Whether these sizes have the declared rank and fixed sizes.
  [[nodiscard]] bool fits(const Fed& input, const Dims& sizes) const {
    const auto declared = dims_of(input);
    // ONNX Runtime does not check the rank of a scalar, so a guard asks about [1].
    if (declared.empty() && options_.is_redone && graph::element_count({.dims = sizes}) == 1)
      return true;
    return !input.type.has_shape || std::equal(declared.begin(), declared.end(), sizes.begin(),
                                               sizes.end(), [](const auto& dim, std::int64_t size) {
                                                 return dim.size < 0 || dim.size == size;
                                               });
  }

  void check_default(const Fed& input, const graph::Tensor& fallback) {
    if (input.type.kind != TypeKind::tensor) return;
    if (input.type.dtype == fallback.dtype && fits(input, fallback.dims)) return;
    report(Severity::error, "default-mismatch",
           fmt::format("the input '{}' is {}, but its default is {}", input.name,
                       declared_text(model_, input.type), graph::describe_tensor(fallback)));
  }

  [[nodiscard]] std::span<const std::uint32_t> symbols_named(std::string_view name) const {
    const auto found = table_.named(name);
    if (!found.empty()) return found;
    const std::vector<std::string_view> names(names_.begin(), names_.end());
    throw Error("unknown-symbol", no_such_size(name, names));
  }

  /// For a name in a formula, whose axes are always tied.
  [[nodiscard]] std::uint32_t symbol_named(std::string_view name) const {
    return symbols_named(name).front();
  }

  Fed& input_named(std::string_view name) {
    std::vector<std::string_view> names;
    for (Fed& input : inputs_) {
      if (input.name != name) {
        names.push_back(input.name);
        continue;
      }
      if (input.type.kind == TypeKind::tensor || input.type.kind == TypeKind::unknown) return input;
      throw Error("invalid-option", fmt::format("the input '{}' is no tensor but a {}", name,
                                                type_text(input.type.kind, DType::unknown)));
    }
    throw Error("unknown-input", no_such("input", name, names));
  }

  void apply_range(const Options::DimRange& dim) {
    if (options_.for_rewriting || !table_.named(dim.name).empty()) {
      return narrow(symbols_named(dim.name), dim.range);
    }
    result_.content_bounds.push_back({dim.name, dim.range.has_low() ? dim.range.low : 0,
                                      dim.range.has_high() ? dim.range.high : Expr::unknown()});
  }

  void narrow(std::span<const std::uint32_t> symbols, Interval range) {
    for (const std::uint32_t symbol : symbols) narrow(symbol, range);
  }

  void narrow(std::uint32_t symbol, Interval range) {
    if (range.empty() || range.high < 0 || (range.has_low() && range.low < 0) ||
        range.low == Interval::no_high) {
      throw Error("invalid-option", fmt::format("{} = {} is no size or range of sizes",
                                                names_[symbol], range_text(range)));
    }
    const Interval both = sym::intersect(ranges_[symbol], range);
    if (both.empty()) {
      throw Error("conflicting-sizes", fmt::format("{} is given as both {} and {}", names_[symbol],
                                                   range_text(ranges_[symbol]), range_text(range)));
    }
    ranges_[symbol] = both;
  }

  void apply_shape(Fed& input, const Dims& sizes) {
    const auto refuse = [&](const char* code, std::string_view why) {
      throw Error(code, fmt::format("the input '{}' cannot have the shape {}: {}", input.name,
                                    to_string(Shape::of(sizes)), why));
    };
    if (std::any_of(sizes.begin(), sizes.end(), [](std::int64_t size) { return size < 0; })) {
      refuse("invalid-option", "a size cannot be negative");
    }
    if (sizes.size() > max_rank) refuse("invalid-option", "it has too many axes");
    if (!fits(input, sizes)) {
      refuse("input-shape-mismatch", "it is " + declared_text(model_, input.type));
    }
    for (std::size_t axis = 0; axis < input.symbols.size(); ++axis) {
      if (input.symbols[axis] == none) continue;
      narrow(table_.set_with(input.symbols[axis]), Interval::exactly(sizes[axis]));
    }
    input.given_shape = sizes;
  }

  // The number of elements settles one open axis.
  void fit_shape_to_value(const Options::InputValue& given) {
    Fed& input = input_named(given.input);
    Dims sizes = input.given_shape.value_or(Dims{});
    std::vector<std::size_t> open_axes;
    for (std::size_t axis = 0; !input.given_shape && axis < input.symbols.size(); ++axis) {
      const std::uint32_t symbol = input.symbols[axis];
      const bool is_open = symbol != none && !ranges_[symbol].is_point();
      if (is_open) open_axes.push_back(axis);
      sizes.push_back(symbol == none ? dims_of(input)[axis].size
                      : is_open      ? 1
                                     : ranges_[symbol].low);
    }
    if (open_axes.size() > 1 || (!input.type.has_shape && !input.given_shape)) {
      throw Error("invalid-option",
                  fmt::format("a value for the input '{}' needs its shape too: give {}", input.name,
                              options_.names.input_shapes));
    }
    const std::int64_t count = std::ssize(given.elements);
    const std::int64_t rest = graph::element_count({.dims = sizes}).value_or(-1);
    if (!open_axes.empty() && rest > 0 && count % rest == 0) {
      sizes[open_axes[0]] = count / rest;
    } else if (count != rest) {
      throw Error("invalid-option",
                  fmt::format("the input '{}' is {}, which {} element{} cannot fill", input.name,
                              input.given_shape ? to_string(Shape::of(sizes))
                                                : declared_text(model_, input.type),
                              count, count == 1 ? "" : "s"));
    }
    apply_shape(input, sizes);
  }

  void fit_shapes_to_stored() {
    for (const auto& kept : stored_.record().shapes) {
      stored_.apply([&] {
        Fed& input = input_named(kept.input);
        if (input.given_shape.value_or(kept.dims) == kept.dims)
          return apply_shape(input, kept.dims);
        throw Error("conflicting-sizes", fmt::format("the input '{}' must have the shape {}",
                                                     input.name, to_string(Shape::of(kept.dims))));
      });
    }
    for (const auto& kept : stored_.record().values)
      stored_.apply([&] { fit_shape_to_value(kept); });
  }

  void create_symbols() {
    sym::Context& algebra = *result_.algebra;
    for (std::size_t i = 0; i < symbols_.size(); ++i) {
      Interval& range = ranges_[i];
      const bool may_be_zero = !options_.trusts_names || symbols_[i].is_cache || range.high == 0 ||
                               allows_zero(stored_.record(), names_[i]);
      if (!range.has_low()) range.low = may_be_zero ? 0 : 1;
      symbols_[i].id = static_cast<sym::SymbolId>(algebra.symbols().size());
      algebra.add_input_symbol(names_[i], range);
    }
  }

  [[nodiscard]] Expr symbol_at(std::uint32_t index) const {
    return result_.algebra->symbols()[symbols_[index].id].expr;
  }

  void fill_value(const Fed& input, const DeclaredSizes& sizes) {
    Value& value = result_.values[input.id];
    const graph::TensorId fallback = model_.values[input.id].initializer;
    if (input.type.kind == TypeKind::unknown && fallback != none) {
      value = Value::unranked(model_.tensors[fallback].dtype);
    } else if (input.type.kind == TypeKind::tensor) {
      value = Value::unranked(input.type.dtype);
    } else {
      value = declared_value(model_, model_.values[input.id].declared, sizes);
    }

    if (input.given_shape) {
      value = Value::tensor(value.dtype, Shape::of(*input.given_shape));
    } else if (input.type.has_shape) {
      value.has_rank = true;
      for (std::size_t axis = 0; axis < input.symbols.size(); ++axis) {
        const std::uint32_t symbol = input.symbols[axis];
        value.shape.push_back(symbol == none ? Expr(dims_of(input)[axis].size)
                                             : size_of(symbols_[symbol], result_));
      }
    }
    if (value.has_rank && value.dtype != DType::unknown) return;
    value.gap = static_cast<std::uint32_t>(result_.gaps.size());
    result_.gaps.push_back({{}, fmt::format("the input '{}' {}", input.name, what_is_open(value))});
    result_.mark_incomplete({}, result_.gaps.back().reason);
  }

  [[nodiscard]] std::string what_is_open(const Value& input) const {
    switch (input.kind) {
      case TypeKind::sequence: return "is a sequence, whose length and sizes only a run decides";
      case TypeKind::optional: return "is optional, so only a run decides whether it is there";
      case TypeKind::map: return "is a map, whose entries only a run decides";
      case TypeKind::unknown: return "has no type that dimwise knows";
      case TypeKind::tensor: break;
    }
    return input.has_rank ? "has no element type that dimwise knows"
                          : "declares no shape; give one with " + options_.names.input_shapes;
  }

  [[nodiscard]] Expr parse_element(const std::string& text, const Fed& input, DType dtype) const {
    const auto refuse = [&] {
      return Error("invalid-option",
                   fmt::format("the input '{}' is {}, which cannot hold {}", input.name,
                               type_text(TypeKind::tensor, dtype), text));
    };
    if (dtype == DType::boolean && (text == "true" || text == "True")) return 1;
    if (dtype == DType::boolean && (text == "false" || text == "False")) return 0;
    if (!is_floating(dtype) && !is_integer(dtype) && dtype != DType::boolean) throw refuse();
    const Expr element = sym::parse_expr(text, [&](std::string_view name) {
      return std::optional(size_of(symbols_[symbol_named(name)], result_));
    });
    if (!element.known()) throw refuse();
    if (is_floating(dtype)) return sym::rounded(element, dtype);
    if (sym::is_real(element)) throw refuse();
    const auto number = element.value();
    if (number ? !graph::holds_integer(dtype, *number)
               : dtype == DType::boolean && !sym::proves(element >= 0 && element <= 1)) {
      throw refuse();
    }
    return element;
  }

  void set_elements(const Options::InputValue& given) {
    const Fed& input = input_named(given.input);
    Value& value = result_.values[input.id];
    Elements elements;
    for (const std::string& text : given.elements) {
      elements.push_back(parse_element(text, input, value.dtype));
    }
    // The options come first, so only a stored value can meet other elements, or another shape.
    const auto is_equal = [](Expr a, Expr b) { return a.is(b); };
    if (!value.shape.count().is(std::ssize(elements)) ||
        (value.has_elements && !std::ranges::equal(value.elements, elements, is_equal))) {
      throw Error("invalid-option", fmt::format("the input '{}' must hold the elements that it was "
                                                "rewritten for",
                                                input.name));
    }
    value.set_elements(std::move(elements));
  }

  // All are parsed before any is learnt, so that none is rewritten by another.
  void parse_assumptions() {
    const auto lookup = [&](std::string_view name) {
      const std::uint32_t index = symbol_named(name);
      named_in_assumptions_.push_back(index);
      return std::optional(symbol_at(index));
    };
    const auto input_size = [&](std::string_view name) {
      const auto found = table_.named(name);
      return found.empty() ? std::nullopt : std::optional(size_of(symbols_[found[0]], result_));
    };
    stored_.parse_claims(lookup);
    for (const std::string& text : options_.assumptions) {
      auto bound = options_.for_rewriting ? std::nullopt : parse_content_bound(text, input_size);
      assumed_.push_back(bound ? Cond(true) : sym::parse_cond(text, lookup));
      if (bound) result_.content_bounds.push_back(std::move(*bound));
      if (assumed_.back().known()) continue;
      throw Error("invalid-option",
                  fmt::format("the assumption '{}' overflows or divides by zero", text));
    }
  }

  void learn_assumptions() {
    for (std::size_t i = 0; i < assumed_.size(); ++i) {
      if (assumed_[i].is_true()) continue;
      if (sym::refutes(assumed_[i]) || !sym::learn(assumed_[i])) {
        throw Error("impossible-assumption",
                    fmt::format("the assumption '{}' cannot hold at the given sizes{}",
                                options_.assumptions[i], i > 0 ? " with the ones before it" : ""));
      }
      result_.assumptions.push_back(assumed_[i]);
    }
  }

  /// Whether the dim_param reads as a formula over other input sizes.
  [[nodiscard]] bool is_formula(std::uint32_t index) const {
    const std::string& text = symbols_[index].original;
    if (notation::is_name(text) || is_placeholder(text)) return false;
    if (text.size() > max_declared_formula_bytes) return false;
    bool names_another = false;
    try {
      const Expr formula = sym::parse_expr(text, [&](std::string_view name) -> std::optional<Expr> {
        const auto found = table_.named(name);
        if (found.size() != 1 || found[0] == index) return std::nullopt;
        names_another = true;
        return symbol_at(found[0]);
      });
      return names_another && formula.known() && !sym::is_real(formula);
    } catch (const Error&) {
      return false;
    }
  }

  void suggest_assumptions() {
    const auto& named = named_in_assumptions_;
    for (std::uint32_t i = 0; i < symbols_.size(); ++i) {
      if (ranges_[i].is_point() || !is_formula(i)) continue;
      if (std::find(named.begin(), named.end(), i) != named.end()) continue;
      report(Severity::note, "formula-as-name",
             fmt::format("the axis named '{1}' is taken as a size of its own, {0}, since exporters "
                         "leave such names stale; if it is right, add {2} '{0} == {1}'",
                         names_[i], symbols_[i].original, options_.names.assume));
    }
  }

  void warn_of_zero_axis(const Fed& input) {
    const auto dims = dims_of(input);
    const auto zero = std::ranges::find(dims, 0, &graph::DeclaredDim::size);
    if (zero == dims.end() || model_.values[input.id].initializer != none) return;
    report(
        Severity::warning, "zero-axis",
        fmt::format("axis {} of the input '{}' is declared as 0, so it takes only empty tensors; "
                    "if it was meant to be dynamic, export it with a name",
                    zero - dims.begin(), input.name));
  }

  // Only integers are likely to decide a shape.
  void note_defaults() {
    std::vector<std::string_view> names;
    for (const Fed& input : inputs_) {
      const Value& value = result_.values[input.id];
      const bool has_default = model_.values[input.id].initializer != none;
      if (has_default && !value.has_elements && value.dtype == DType::int64)
        names.push_back(input.name);
    }
    if (names.empty() || options_.freeze_initializers) return;
    report(Severity::note, "overridable-initializer",
           fmt::format("a run may override the default of {}, so its contents are unknown; "
                       "{} takes defaults as constants",
                       join_words(names, " or "), options_.names.freeze_initializers));
  }

  const graph::Model& model_;
  const Options& options_;
  Inference& result_;
  std::vector<Fed> inputs_;

  std::vector<InputSymbol>& symbols_;
  StoredBinder stored_;
  InputSymbols table_;
  // These two run in parallel with the symbols.
  const std::vector<std::string>& names_;
  std::vector<Interval> ranges_;

  std::vector<Cond> assumed_;
  std::vector<std::uint32_t> named_in_assumptions_;
};

}  // namespace

void bind_inputs(const graph::Model& model, const Options& options, Inference& result) {
  Binder(model, options, result).run();
}

void check_content_bounds(const Inference& result) {
  const auto unused = std::ranges::find(result.content_bounds, false, &ContentBound::is_used);
  if (unused == result.content_bounds.end()) return;
  std::vector<std::string_view> names;
  names.reserve(result.input_symbols.size());
  for (const InputSymbol& input : result.input_symbols) {
    names.emplace_back(result.algebra->symbols()[input.id].name);
  }
  std::set<sym::SymbolId> of_contents;
  for (const Value& value : result.values) {
    for (const Expr size : value.shape | std::views::filter(mentions_data)) {
      for (const sym::SymbolId id : sym::symbols_in(size)) {
        if (!result.algebra->symbols()[id].high.known()) of_contents.insert(id);
      }
    }
  }
  for (const sym::SymbolId id : of_contents) {
    const sym::Symbol& symbol = result.algebra->symbols()[id];
    if (symbol.origin == sym::Origin::data) names.emplace_back(symbol.name);
  }
  throw Error("unknown-symbol", no_such_size(unused->name, names));
}

}  // namespace dimwise::infer
