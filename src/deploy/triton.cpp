// A config.pbtxt for Triton's ONNX Runtime backend.
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <limits>
#include <utility>

#include "analysis/state.hpp"
#include "conditions/advice.hpp"
#include "conditions/batch.hpp"
#include "conditions/everyday.hpp"
#include "deploy/formats.hpp"
#include "infer/formulas.hpp"

namespace dimwise::deploy {
namespace {

using analysis::State;
using analysis::Study;
using graph::ValueId;

/// Empty for a type that Triton lacks.
std::string triton_type(DType dtype) {
  if (dtype == DType::bfloat16) return "BF16";
  if (dtype == DType::boolean || dtype == DType::string)
    return dtype == DType::string ? "STRING" : "BOOL";
  const int bits = dtype_bits(dtype);
  if (is_floating(dtype)) return bits >= 16 ? fmt::format("FP{}", bits) : "";
  return is_integer(dtype) && bits >= 8
             ? fmt::format("{}INT{}", is_signed_integer(dtype) ? "" : "U", bits)
             : "";
}

std::string protobuf_string(std::string_view text) {
  std::string quoted = "\"";
  for (const unsigned char c : text) {
    const bool is_plain = c >= ' ' && c <= '~' && c != '"' && c != '\\';
    quoted += is_plain ? std::string(1, static_cast<char>(c)) : fmt::format("\\{:03o}", c);
  }
  return quoted + '"';
}

struct Port {
  ValueId id;
  std::string name;
  DType dtype;
  /// With -1 for a size that varies.
  Dims dims;
};

class TritonWriter {
 public:
  TritonWriter(const Analysis& analysis, const ConfigOptions& options)
      : analysis_(analysis),
        options_(options),
        state_(State::of(analysis)),
        model_(state_.study().model()),
        batch_(batch_of(state_.general(), state_.naming().groups())) {}

  Config run() && {
    if (!options_.opt.empty())
      throw Error("invalid-option",
                  state_.study().options().names.opt + " is only for TensorRT's profiles");
    for (const ValueId id : state_.study().graph().inputs) add_input(id);
    for (const ValueId id : state_.study().graph().outputs) add_output(id);
    if (outputs_.empty())
      throw Error("cannot-configure", "Triton can return none of the model's outputs");
    const std::string obstacle = why_no_batches();
    const std::int64_t most = obstacle.empty() ? greatest_batch() : 0;
    text_ += "backend: \"onnxruntime\"\n";
    const std::string reason = most > 0 ? unmet_by_batches(most) : obstacle;
    config_.max_batch_size = reason.empty() ? most : 0;
    comment(reason.empty() ? "The samples of a batch are proved independent."
                           : "No batching: " + reason + ".");
    text_ += fmt::format("max_batch_size: {}\n", *config_.max_batch_size);
    if (config_.max_batch_size > 1) text_ += "dynamic_batching {}\n";
    write_limits();
    for (const Port& port : inputs_) write("input", port, reason.empty());
    for (const Port& port : outputs_) write("output", port, reason.empty());
    config_.text = std::move(text_);
    return std::move(config_);
  }

 private:
  void comment(std::string_view sentence) { text_ += fmt::format("# {}\n", printable(sentence)); }

  void warn(const char* code, const std::string& message) {
    comment(static_cast<char>(std::toupper(message.front())) + message.substr(1) + ".");
    config_.diagnostics.push_back({Severity::warning, code, {}, message, {}});
  }

  /// Empty for a value that Triton cannot hold.
  [[nodiscard]] std::optional<Port> port_of(const Study& study, ValueId id) const {
    const Study::Session session(study);
    const infer::Value& value = study.inference().values[id];
    if (value.kind != graph::TypeKind::tensor || triton_type(value.dtype).empty() ||
        !value.has_rank)
      return std::nullopt;
    Port port{id, std::string(model_.values[id].name), value.dtype, {}};
    for (const sym::Expr size : value.shape) port.dims.push_back(size.value().value_or(-1));
    return port;
  }

  /// Empty if the file states no shape.
  [[nodiscard]] std::optional<Dims> declared_dims(ValueId id) const {
    if (!analysis::declares_shape(model_, id)) return std::nullopt;
    Dims dims;
    for (const graph::DeclaredDim& dim :
         graph::Model::view(model_.dims, model_.types[model_.values[id].declared].dims))
      dims.push_back(std::max<std::int64_t>(dim.size, -1));
    return dims;
  }

  void add_input(ValueId id) {
    if (model_.values[id].initializer != graph::none) return;
    auto port = port_of(state_.study(), id);
    const auto declared = declared_dims(id);
    if (!port || !declared || std::ranges::count(*declared, 0) != 0) {
      throw Error(
          "cannot-configure",
          fmt::format("Triton cannot take the input '{}', which the file declares as {}",
                      model_.values[id].name, type_text(analysis_.value(model_.values[id].name))));
    }
    std::ranges::replace(port->dims, 0, -1);
    inputs_.push_back(std::move(*port));
  }

  /// A number in the file stands unless the size follows from those of the inputs, as they are
  /// meant.
  void trust_numbers(Port& port, const Dims& declared) {
    if (declared.size() != port.dims.size() || declared == port.dims) return;
    if (!tied_) {
      infer::Options options = state_.general()->options();
      options.ties = ties_of(state_.naming().groups());
      tied_ = state_.general()->redo(std::move(options));
    }
    const Study::Session session(*tied_);
    for (int axis = 0; axis < std::ssize(declared); ++axis) {
      const sym::Expr size = tied_->inference().values[port.id].shape.at(axis);
      if (port.dims[axis] < 0 &&
          (!size.known() || sym::depends_on_contents(size) || size.is(declared[axis])))
        port.dims[axis] = declared[axis];
    }
  }

  /// Triton compares an output's dims with those that ONNX Runtime reports, whatever the inputs are
  /// pinned to.
  void add_output(ValueId id) {
    const std::string_view name = model_.values[id].name;
    if (std::ranges::count(outputs_, id, &Port::id) != 0) return;
    auto port = port_of(*state_.general(), id);
    const auto declared = declared_dims(id);
    if (!port && declared) {
      const graph::DeclaredType& type = model_.types[model_.values[id].declared];
      if (!triton_type(type.dtype).empty()) port = {id, std::string(name), type.dtype, *declared};
    }
    if (!port || std::ranges::count(port->dims, 0) != 0)
      return warn("output-left-out",
                  fmt::format("the output '{}' is left out, since Triton cannot return {}", name,
                              type_text(analysis_.value(name))));
    if (declared) trust_numbers(*port, *declared);
    if (declared != port->dims) {
      warn("shape-not-declared",
           fmt::format("the file does not declare the output '{}' as [{}], so Triton may refuse "
                       "it: serve what `dimwise annotate` writes",
                       name, fmt::join(port->dims, ", ")));
    }
    outputs_.push_back(std::move(*port));
  }

  /// Empty if nothing in the signature is against it.
  [[nodiscard]] std::string why_no_batches() const {
    const Samples& samples = state_.samples();
    if (samples.along.empty()) return samples.why;
    if (samples.independent != true) {
      return fmt::format("the samples {}, since {}",
                         samples.independent ? "affect each other" : "are not proved independent",
                         analysis::sentence(samples.node, samples.why));
    }
    const Study::Session session(*batch_.study);
    const sym::Expr batch = batch_.study->symbol(batch_id()).expr;
    const auto has_batch = [&](sym::Expr size) { return infer::mentions(size, batch); };
    for (const auto* ports : {&inputs_, &outputs_}) {
      for (const Port& port : *ports) {
        const infer::Shape& shape = batch_.study->inference().values[port.id].shape;
        const auto axis = samples.output_axes.find(port.name);
        const bool has_samples =
            ports == &inputs_ || (axis != samples.output_axes.end() && axis->second == 0);
        if (!has_samples || !shape.at(0).is(batch) || std::ranges::count_if(shape, has_batch) != 1)
          return fmt::format("the batch is not the first axis of '{}'", port.name);
        if (const auto declared = declared_dims(port.id);
            !declared || declared->empty() || declared->front() >= 0)
          return fmt::format(
              "the file does not declare the first axis of '{}' as dynamic, which `dimwise "
              "annotate` repairs",
              port.name);
      }
    }
    return {};
  }

  [[nodiscard]] sym::SymbolId batch_id() const {
    return batch_.study->find_symbol(batch_.name)->id;
  }

  [[nodiscard]] std::int64_t greatest_batch() const {
    if (options_.max_memory)
      return tensorrt_profile(analysis_, options_).max_shapes.at(inputs_.front().name).front();
    const Study& study = state_.study();
    std::int64_t most = sym::Interval::no_high;
    {
      const Study::Session session(study);
      const sym::FactScope scope;
      analysis::learn_all(study.conditions());
      for (const Port& port : inputs_)
        most = std::min(
            most, sym::bounds(sym::simplify(study.inference().values[port.id].shape[0])).high);
    }
    const auto is_batch = [&](const analysis::SizeGroup& group) {
      return group.name == batch_.name || group.members.front() == batch_.name;
    };
    if (most == sym::Interval::no_high)
      throw open_range({std::ranges::find_if(state_.naming().groups(), is_batch)->name}, analysis_);
    if (most < 1 || most > std::numeric_limits<std::int32_t>::max())
      throw Error("cannot-configure", fmt::format("Triton takes no batch of {}", most));
    return most;
  }

  /// Triton joins any requests of one shape, so each batch up to the greatest must run where one
  /// sample does.
  [[nodiscard]] std::string unmet_by_batches(std::int64_t most) const {
    const Study& study = *batch_.study;
    const Study::Session session(study);
    analysis::Ranges sizes{{batch_id(), {1, most}}};
    for (const infer::InputSymbol& symbol : study.inference().input_symbols) {
      const auto port = std::ranges::find(inputs_, symbol.axes.front().input, &Port::id);
      const std::int64_t size = port == inputs_.end() ? -1 : port->dims[symbol.axes.front().axis];
      if (size >= 0) sizes.emplace(symbol.id, sym::Interval::exactly(size));
    }
    std::vector<analysis::Clause> rules = study.conditions();
    rules.insert(rules.end(), study.cautions().begin(), study.cautions().end());
    for (const sym::Cond assumed : study.inference().assumptions) rules.push_back({assumed});
    for (const analysis::Clause& rule : rules) {
      if (std::ranges::binary_search(sym::symbols_in(rule.holds), batch_id()) &&
          !analysis::satisfied({&rule.holds, 1}, sizes))
        return fmt::format("the model needs {}, which joining requests may break", text_of(rule));
    }
    return {};
  }

  void write_limits() {
    const Analysis meant = analysis_.as_meant();
    const Study& study = State::of(meant).study();
    const Study::Session session(study);
    for (const analysis::Advice& advice : advice_on(study, everyday_clauses(study)))
      comment(
          fmt::format("Triton does not check that {} must be {}.", advice.subject, advice.words));
  }

  /// `dims` is never empty: a scalar has one element, and so has a sample that a batch holds as a
  /// scalar.
  void write(std::string_view kind, const Port& port, bool has_batches) {
    const Dims dims(port.dims.begin() + (has_batches ? 1 : 0), port.dims.end());
    text_ += fmt::format("{} {{\n  name: {}\n  data_type: TYPE_{}\n  dims: [{}]\n{}}}\n", kind,
                         protobuf_string(port.name), triton_type(port.dtype),
                         fmt::join(dims.empty() ? Dims{1} : dims, ", "),
                         dims.empty() && has_batches ? "  reshape { shape: [] }\n" : "");
  }

  const Analysis& analysis_;
  const ConfigOptions& options_;
  const State& state_;
  const graph::Model& model_;
  analysis::Batch batch_;
  std::shared_ptr<const Study> tied_;
  std::vector<Port> inputs_;
  std::vector<Port> outputs_;
  std::string text_;
  Config config_;
};

}  // namespace

Config triton_config(const Analysis& analysis, const ConfigOptions& options) {
  return TritonWriter(analysis, options).run();
}

}  // namespace dimwise::deploy
