// An analysis as JSON.
#include "dimwise/model/render.hpp"
#include "render/cost.hpp"
#include "render/json_parts.hpp"
#include "render/report.hpp"

namespace dimwise {
namespace {

using render::JsonWriter;
using render::Report;

void write_dim(JsonWriter& json, const Dim& dim) {
  dim.value ? json.number(*dim.value) : json.text_or_null(dim.formula);
}

void write_shape(JsonWriter& json, const std::optional<std::vector<Dim>>& shape) {
  json.key("shape");
  shape ? json.array(*shape, [&](const Dim& dim) { write_dim(json, dim); }) : json.null();
}

void write_value(JsonWriter& json, const ValueInfo& value, bool with_name = false) {
  json.object([&] {
    if (with_name) json.key("name").text(value.name);
    if (value.kind != ValueKind::tensor) json.key("kind").text(render::kind_name(value.kind));
    json.key("dtype").text_or_null(value.dtype == DType::unknown ? "" : dtype_name(value.dtype));
    write_shape(json, value.shape);
    if (value.kind == ValueKind::sequence) write_dim(json.key("length"), value.length);
    if (!value.cases.empty()) {
      json.key("cases").array(value.cases, [&](const ShapeCase& one) {
        json.object([&] {
          json.key("when").text(one.when);
          write_shape(json, one.shape);
        });
      });
    }
    if (value.has_default) json.key("has_default").boolean(true);
    if (value.is_declared) json.key("declared").boolean(true);
    if (const auto& unknown = value.unknown) {
      json.key("unknown").object([&] {
        write_node(json, unknown->node);
        json.key("why").text(unknown->reason);
      });
    }
  });
}

void write_symbol(JsonWriter& json, const SymbolInfo& symbol) {
  json.key(symbol.name).object([&] {
    const bool is_input = symbol.origin == SymbolInfo::Origin::input;
    json.key("from").text(is_input ? "input" : "data");
    write_dim(json.key("min"), symbol.min);
    write_dim(json.key("max"), symbol.max);
    if (is_input && symbol.dim_param != symbol.name) json.key("dim_param").text(symbol.dim_param);
    if (!is_input) write_node(json, symbol.node);
    if (symbol.origin == SymbolInfo::Origin::iteration) json.key("counter").boolean(true);
  });
}

void write_symbols(JsonWriter& json, const std::vector<SymbolInfo>& symbols) {
  json.key("symbols").object([&] {
    for (const SymbolInfo& symbol : symbols) write_symbol(json, symbol);
  });
}

void write_report(JsonWriter& json, const Analysis& analysis, Listing listing) {
  Report report(analysis, listing);
  json.key("runtime").text(runtime_name(report.study.options().runtime));
  const auto write_name = [&](const auto& listed) { json.text(name_of(report.study, listed)); };
  json.key("inputs").array(list_inputs(report.study), write_name);
  json.key("outputs").array(list_outputs(report.study), write_name);
  write_symbols(json, report.symbols);
  if (!report.shorthands.empty()) {
    json.key("where").object([&] {
      for (const sym::Shorthand& one : report.shorthands) json.key(one.name).text(one.definition);
    });
  }
  write_conditions(json.key("conditions"), report.conditions);
  write_conditions(json.key("cautions"), report.cautions);
  const analysis::Describer::Assumptions assumed = report.describer.assumptions();
  json.key("assumptions").texts(assumed.all());
  json.key("assumed_equal").texts(assumed.shared_names);
  json.key("values").object([&] {
    for (const analysis::Listed& listed : report.values) {
      const ValueInfo value = report.describer.value(listed);
      write_value(json.key(value.name), value);
    }
  });
}

void write_element_limits(JsonWriter& json, const std::vector<ElementLimit>& limits) {
  json.key("element_limits").array(limits, [&](const ElementLimit& limit) {
    json.object([&] {
      json.key("input").text(limit.input);
      write_dim(json.key("min"), limit.min);
      write_dim(json.key("max"), limit.max);
      if (limit.is_nonzero) json.key("nonzero").boolean(true);
      if (limit.axis) {
        json.key("axis").number(*limit.axis);
        write_dim(json.key("first"), limit.first);
        write_dim(json.key("count"), limit.count);
      }
      if (!limit.when.empty()) json.key("when").text(limit.when);
      write_node(json, limit.node);
    });
  });
}

void write_flag_case(JsonWriter& json, const FlagCase& one) {
  json.object([&] {
    json.key("when").text(one.when);
    json.key("ok").boolean(one.ok);
    json.key("complete").boolean(one.complete);
    write_values(json.key("outputs"), one.outputs);
    write_conditions(json.key("conditions"), one.conditions);
    write_conditions(json.key("cautions"), one.cautions);
    write_element_limits(json, one.element_limits);
  });
}

void write_samples(JsonWriter& json, const Samples& samples) {
  json.key("samples").object([&] {
    samples.along.empty() ? json.key("along").null() : json.key("along").text(samples.along);
    samples.independent ? json.key("independent").boolean(*samples.independent)
                        : json.key("independent").null();
    write_node(json, samples.node);
    if (!samples.why.empty()) json.key("why").text(samples.why);
    json.key("output_axes").object([&] {
      for (const auto& [output, axis] : samples.output_axes) json.key(output).number(axis);
    });
  });
}

/// Each of these takes a session of its own.
void write_usage(JsonWriter& json, const Analysis& analysis) {
  json.key("everyday").texts(analysis.everyday());
  json.key("ties").object([&] {
    for (const auto& [name, members] : analysis.ties()) json.key(name).texts(members);
  });
  write_element_limits(json, analysis.element_limits());
  write_samples(json, analysis.samples());
  const std::vector<FlagCase> cases = analysis.flag_cases();
  if (cases.empty()) return;
  json.key("flag_cases").array(cases, [&](const FlagCase& one) { write_flag_case(json, one); });
}

void write_step(JsonWriter& json, const TraceStep& step) {
  json.object([&] {
    write_dim(json.key("size"), step.size);
    write_node(json, step.node);
    json.key("value").text(step.value);
    step.axis ? json.key("axis").number(*step.axis) : json.key("axis").null();
  });
}

void write_explanation(JsonWriter& json, const Explanation& explanation) {
  if (explanation.value) {
    write_value(json.key("value"), *explanation.value, true);
    json.key("axes").array(explanation.axes, [&](const std::vector<TraceStep>& steps) {
      json.array(steps, [&](const TraceStep& step) { write_step(json, step); });
    });
    write_symbols(json, explanation.symbols);
  }
  write_node(json, explanation.node);
  write_values(json.key("reads"), explanation.inputs);
  write_values(json.key("gives"), explanation.outputs);
  write_conditions(json.key("conditions"), explanation.conditions);
  write_conditions(json.key("cautions"), explanation.cautions);
  write_conditions(json.key("on_contents"), explanation.on_contents);
}

}  // namespace

void render::write_values(JsonWriter& json, const std::vector<ValueInfo>& values) {
  json.array(values, [&](const ValueInfo& value) { write_value(json, value, true); });
}

void write_json(std::ostream& out, const Analysis& analysis, const Explanation& explanation,
                const RenderOptions& options) {
  JsonWriter json(out);
  json.object([&] {
    write_head(json, options, analysis.ok());
    write_explanation(json, explanation);
    write_objections(json, analysis);
    write_diagnostics(json, analysis.diagnostics());
  });
}

void write_json(std::ostream& out, const Analysis& analysis, const RenderOptions& options) {
  const Cost cost = analysis.cost();
  JsonWriter json(out);
  json.object([&] {
    write_head(json, options, analysis.ok());
    json.key("complete").boolean(analysis.complete());
    if (const auto cause = analysis.incomplete()) {
      json.key("incomplete").object([&] {
        render::write_node(json, cause->node);
        json.key("why").text(cause->reason);
      });
    }
    write_report(json, analysis, options.listing);
    write_usage(json, analysis);
    render::write_cost(json, cost, analysis.memory_fit());
    write_objections(json, analysis);
    write_diagnostics(json, analysis.diagnostics());
  });
}

void write_json(std::ostream& out, std::string_view key, std::string_view text) {
  JsonWriter json(out, 0);
  json.object([&] {
    write_head(json, {}, true);
    json.key(key).text(text);
  });
}

void write_json(std::ostream& out, bool ok, std::span<const std::string> models) {
  JsonWriter json(out, 0);
  json.object([&] {
    write_head(json, {}, ok);
    json.key("models").array(models, [&](const std::string& object) { json.raw(object); });
  });
}

void write_json(std::ostream& out, std::span<const Diagnostic> diagnostics,
                const RenderOptions& options) {
  JsonWriter json(out);
  json.object([&] {
    write_head(json, options, false);
    json.key("complete").boolean(false);
    json.key("incomplete").object([&] {
      render::write_node(json, {});
      json.key("why").text(diagnostics.front().message);
    });
    write_diagnostics(json, diagnostics);
  });
}

}  // namespace dimwise
