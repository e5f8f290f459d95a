#include "rewrite/free/request.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <utility>

#include "conditions/batch.hpp"
#include "conditions/samples.hpp"
#include "dimwise/core/error.hpp"
#include "infer/rules/mapped_axes.hpp"
#include "rewrite/refusal.hpp"

namespace dimwise::rewrite {
namespace {

using analysis::Study;

std::optional<std::int64_t> number_in(std::string_view text) {
  std::int64_t number = 0;
  const char* const first = text.data();
  const auto [end, error] = std::from_chars(first, first + text.size(), number);
  return error == std::errc() && end == first + text.size() ? std::optional(number) : std::nullopt;
}

bool is_name(std::string_view text) {
  const auto is_part = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
  return !text.empty() && std::isdigit(static_cast<unsigned char>(text[0])) == 0 &&
         std::ranges::all_of(text, is_part);
}

std::vector<ValueId> fed_tensors(const Study& study) {
  std::vector<ValueId> inputs = study.graph().inputs;
  std::erase_if(inputs, [&](ValueId id) {
    const infer::Value& value = study.inference().values[id];
    return study.model().values[id].initializer != none || value.kind != graph::TypeKind::tensor;
  });
  return inputs;
}

class RequestReader {
 public:
  RequestReader(const Study& study, const FreeOptions& what) : study_(study), what_(what) {}

  Request read() {
    for (const auto& [name, sizes] : what_.input_shapes)
      read_input(find(fed_tensors(study_), name, "input"), sizes);
    if (what_.input_shapes.empty()) find_batch();
    if (request_.batch.empty() && request_.others.empty())
      throw Error("nothing-to-free",
                  fmt::format("there is nothing to free: write a name for a fixed axis in {}",
                              what_.names.input_shapes));
    for (const auto& [name, sizes] : what_.output_shapes)
      read_output(find(study_.graph().outputs, name, "output"), sizes);
    for (const std::string& node : what_.keep) {
      const auto has_label = [&](NodeId id) { return label_of(study_.model(), id) == node; };
      if (std::ranges::none_of(study_.graph().nodes, has_label))
        throw Error("unknown-name", fmt::format("the model has no node '{}' to keep", node));
    }
    request_.stretch.kept = what_.keep;
    request_.stretch.wish_option = what_.names.output_shapes;
    request_.stretch.keep_option = what_.names.keep;
    return std::move(request_);
  }

 private:
  [[nodiscard]] const infer::Shape& shape_of(ValueId id) const {
    return study_.inference().values[id].shape;
  }
  [[nodiscard]] std::string_view name_of(ValueId id) const {
    return study_.model().values[id].name;
  }

  [[nodiscard]] ValueId find(const std::vector<ValueId>& among, std::string_view name,
                             std::string_view what) const {
    if (name.empty() && among.size() == 1) return among.front();
    std::vector<std::string_view> names;
    for (const ValueId id : among) {
      if (name_of(id) == name) return id;
      names.push_back(name_of(id));
    }
    throw Error("unknown-input", fmt::format("the model has no {} '{}': it has {}", what, name,
                                             fmt::join(names, ", ")));
  }

  [[noreturn]] void misfit(ValueId id, const std::vector<std::string>& sizes,
                           std::string_view why) const {
    throw Error("invalid-option",
                fmt::format("[{}] does not fit '{}', which is {}: {}", fmt::join(sizes, ", "),
                            name_of(id), infer::to_string(shape_of(id)), why));
  }

  void read_input(ValueId input, const std::vector<std::string>& sizes) {
    const infer::Shape& shape = shape_of(input);
    if (sizes.size() != shape.size())
      misfit(input, sizes, "it needs a number or a name for each axis");
    for (int axis = 0; axis < shape.rank(); ++axis) {
      const std::string& text = sizes[axis];
      const auto exported = shape[axis].value();
      const auto number = number_in(text);
      if (!exported && (!number || number == -1)) continue;
      if (!exported)
        misfit(input, sizes, fmt::format("axis {} is dynamic already, so write -1 for it", axis));
      if (number == exported) continue;
      if (!is_name(text))
        misfit(
            input, sizes,
            fmt::format("write a name for {}, such as batch or height, to free that axis", text));
      const bool is_batch = analysis::names_a_batch(text);
      std::vector<FreedAxis>& axes = is_batch ? request_.batch : request_.others;
      for (const FreedAxis& other : axes) {
        if (is_batch && (other.name != text || other.input == input))
          misfit(input, sizes, "there is one batch, with one name and on one axis of an input");
        if (other.name == text && other.exported != exported)
          misfit(input, sizes, fmt::format("{} is {} elsewhere", text, other.exported));
      }
      if (study_.find_symbol(text) != nullptr)
        misfit(input, sizes, fmt::format("the model has a dynamic size {} already", text));
      if (exported < (is_batch ? 1 : 2)) {
        throw Refusal({}, fmt::format("axis {} of '{}' was exported at {}, so the file does not "
                                      "show where {} goes; if it counts samples, call it batch",
                                      axis, name_of(input), *exported, text));
      }
      axes.push_back({input, axis, text, *exported});
      if (!is_batch && std::ranges::count(request_.stretch.names, text) == 0)
        request_.stretch.names.push_back(text);
    }
  }

  void read_output(ValueId output, const std::vector<std::string>& sizes) {
    if (sizes.size() != shape_of(output).size())
      misfit(output, sizes, "it needs a number or a name for each axis");
    for (int axis = 0; axis < std::ssize(sizes); ++axis) {
      const std::string& text = sizes[axis];
      const auto named = std::ranges::find(request_.others, text, &FreedAxis::name);
      const bool is_batch = !request_.batch.empty() && request_.batch.front().name == text;
      const auto size = is_batch                         ? request_.batch.front().exported
                        : named != request_.others.end() ? named->exported
                                                         : number_in(text);
      if (!size)
        misfit(output, sizes, fmt::format("{} is not among the sizes that are freed", text));
      if (size != -1 && size != shape_of(output)[axis].value())
        misfit(output, sizes, fmt::format("{} was {} in the export", text, *size));
      if (is_batch) request_.output_batches[output] = axis;
      if (named != request_.others.end()) request_.stretch.wishes.push_back({output, axis, text});
    }
  }

  /// Whether each node that reads the input maps over this axis, or only reshapes it.
  [[nodiscard]] bool is_read_by_sample(ValueId input, int axis) const {
    const auto kinships = infer::kinships_of(study_.model());
    bool is_so = true;
    for_each_node(study_.model(), study_.inference(), [&](const infer::InferredNode& node) {
      for (std::size_t i = 0; i < node.node().inputs.count; ++i) {
        if (node.input_id(i) != input) continue;
        const infer::MappedAxes axes(node, *kinships[node.node().op]);
        bool is_mapped = axes.count() == 0;
        for (int index = 0; index < axes.count(); ++index)
          is_mapped |= axes.at(index) && axes.at(index)->inputs[i].axis == axis;
        is_so &= is_mapped;
      }
    });
    return is_so;
  }

  [[nodiscard]] std::optional<int> axis_of_size(ValueId input, std::int64_t size) const {
    std::optional<int> first;
    for (int axis = 0; axis < shape_of(input).rank(); ++axis) {
      if (!shape_of(input)[axis].is(size)) continue;
      if (is_read_by_sample(input, axis)) return axis;
      if (!first) first = axis;
    }
    return first;
  }

  bool try_batch(const std::vector<ValueId>& inputs, std::int64_t size) {
    std::map<ValueId, int> axes;
    for (const ValueId input : inputs) {
      const auto axis = axis_of_size(input, size);
      if (!axis) return false;
      axes[input] = *axis;
    }
    const bool has_rival = std::ranges::all_of(
        inputs, [&](ValueId input) { return axis_of_size(input, 1).has_value(); });
    if (size > 1 && has_rival && prove_samples_apart(study_, size, axes).obstacle) return false;
    // Steps in time are as independent as samples, in a model that never relates them.
    const auto may_be_batch = [&](ValueId input) {
      return is_read_by_sample(input, axis_of_size(input, 1).value());
    };
    if (size > 1 && has_rival && std::ranges::all_of(inputs, may_be_batch)) ask();
    const auto named = std::ranges::find_if(
        what_.exported_at, [](const auto& one) { return analysis::names_a_batch(one.first); });
    for (const auto& [input, axis] : axes)
      request_.batch.push_back(
          {input, axis, named != what_.exported_at.end() ? named->first : "batch", size});
    return true;
  }

  [[noreturn]] void ask() const {
    throw Refusal({},
                  fmt::format("the inputs do not show which axes hold the batch: name them with {}",
                              what_.names.input_shapes));
  }

  void find_batch() {
    std::vector<ValueId> inputs = fed_tensors(study_);
    std::erase_if(inputs, [&](ValueId id) { return shape_of(id).empty(); });
    for (const infer::InputSymbol& input : study_.inference().input_symbols) {
      const bool leads = input.axes.front().axis == 0 && !axis_of_size(input.axes.front().input, 1);
      if (!analysis::names_a_batch(input.original) && !leads) continue;
      const std::string name = study_.symbol(input.id).name;
      throw Refusal({}, fmt::format("{0} is dynamic already; if the model was exported at a batch "
                                    "of 1 and only renamed, say so with {1} {0}=1",
                                    name, what_.names.exported_at));
    }
    const auto first = inputs.empty() ? std::nullopt : shape_of(inputs.front())[0].value();
    const bool has_ones_first =
        std::ranges::any_of(inputs, [&](ValueId id) { return shape_of(id)[0].is(1); });
    if ((first > 1 && !has_ones_first && try_batch(inputs, *first)) ||
        (!inputs.empty() && try_batch(inputs, 1)))
      return;
    ask();
  }

  const Study& study_;
  const FreeOptions& what_;
  Study::Session session_{study_};
  Request request_;
};

}  // namespace

void declare_axis(Draft& draft, ValueId input, int axis, graph::DeclaredDim dim) {
  graph::Model& model = draft.model();
  graph::DeclaredType type = model.types[model.values[input].declared];
  const std::uint32_t old = std::exchange(type.dims.first, model.dims.size());
  for (std::uint32_t i = 0; i < type.dims.count; ++i) model.dims.push_back(model.dims[old + i]);
  dim.name = draft.keep(std::string(dim.name));
  model.dims[type.dims.first + axis] = dim;
  model.values[input].declared = static_cast<graph::TypeId>(model.types.size());
  model.types.push_back(type);
}

void pin_exported_sizes(Draft& draft, const Study& original, const FreeOptions& what) {
  const Study::Session session(original);
  const std::vector<infer::InputSymbol>& symbols = original.inference().input_symbols;
  const auto pin = [&](const infer::InputSymbol& symbol, std::int64_t size) {
    for (const auto& [input, axis] : symbol.axes) declare_axis(draft, input, axis, {size, {}});
  };
  for (const auto& [name, size] : what.exported_at) {
    std::vector<const infer::InputSymbol*> named;
    for (const infer::InputSymbol& symbol : symbols) {
      if (symbol.answers_to(name)) named.push_back(&symbol);
    }
    // Exporters often leave the batch without a name.
    for (const infer::InputSymbol& symbol : symbols) {
      const bool is_unnamed =
          std::ranges::none_of(symbols, [&](const auto& one) { return one.answers_to(name); });
      if (is_unnamed && analysis::names_a_batch(name) && symbol.axes.front().axis == 0)
        named.push_back(&symbol);
    }
    if (named.empty())
      throw Error("unknown-symbol", fmt::format("the model has no dynamic size '{}'", name));
    for (const infer::InputSymbol* symbol : named) pin(*symbol, size);
  }
  if (!what.exported_at.empty()) return;
  // A batch that runs at one size only was exported at that.
  for (const infer::InputSymbol& symbol : symbols) {
    const auto only = analysis::only_size(original, symbol);
    if (only) pin(symbol, *only);
  }
}

Request read_request(const Study& pinned, const FreeOptions& what) {
  return RequestReader(pinned, what).read();
}

}  // namespace dimwise::rewrite
