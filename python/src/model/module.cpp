// dimwise._model: analyses, policies and rewrites, under the Python classes that users see.
//
// Every question to an analysis releases the GIL, however short it is: it may wait for another
// thread's question, and that thread may need the GIL to call a rule.
#include <sstream>

#include "dimwise/graph_builder.hpp"
#include "dimwise/model/analysis.hpp"
#include "dimwise/model/header.hpp"
#include "dimwise/model/render.hpp"
#include "dimwise/model/units.hpp"
#include "model/bind.hpp"
#include "model/convert.hpp"

namespace dimwise::python {
namespace {

/// From a dimwise._options.Settings.
AnalysisOptions options_of(nb::handle settings) {
  const auto entries = [settings](const char* name) {
    return nb::cast<nb::dict>(settings.attr(name));
  };
  const auto flag = [settings](const char* name) { return nb::cast<bool>(settings.attr(name)); };
  AnalysisOptions options;
  for (const auto [name, range] : entries("dims")) {
    options.dims.emplace(view_of(name), SizeRange(integer_of(range[0]), limit_of(range[1])));
  }
  for (const auto [input, shape] : entries("input_shapes")) {
    Dims& dims = options.input_shapes[text_of(input)];
    for (const nb::handle size : shape) dims.push_back(integer_of(size));
  }
  for (const auto [input, elements] : entries("values")) {
    options.values.emplace(view_of(input), vector_of(elements, text_of));
  }
  for (const auto [op, rule] : entries("rules")) {
    options.rules.push_back({text_of(op[0]), text_of(op[1]), rule_calling(rule)});
  }
  options.assumptions = vector_of(settings.attr("assume"), text_of);
  options.freeze_initializers = flag("freeze_initializers");
  options.runtime = parse_runtime(view_of(settings.attr("runtime")));
  options.strict = flag("strict");
  options.list_bodies = flag("bodies");
  options.tie_axes = flag("tie_axes");
  options.use_stored_assumptions = flag("stored_assumptions");
  options.max_memory = limit_of(settings.attr("max_memory"));
  if (const nb::object policy = settings.attr("policy"); !policy.is_none()) {
    options.policy = nb::cast<const Policy&>(policy);
  }
  if (const nb::object progress = settings.attr("progress"); !progress.is_none()) {
    options.on_scan_progress = progress_calling(progress);
  }
  return options;
}

/// `source` is a path, or else the model itself.
Analysis analyze_source(const nb::bytes& source, bool is_path, nb::handle settings) {
  const AnalysisOptions options = options_of(settings);
  const std::string_view bytes = view_of(source);
  const WithoutGil released;
  return is_path ? analyze(std::string(bytes), options)
                 : analyze_bytes(std::string(bytes), options);
}

Analysis restore(const nb::bytes& snapshot, nb::handle settings) {
  const AnalysisOptions options = options_of(settings);
  const std::string_view bytes = view_of(snapshot);
  return without_gil([&] { return analyze_snapshot(bytes, options); });
}

template <class Result, std::string (Result::*Serialize)() const>
nb::bytes serialized(const Result& result) {
  const std::string bytes = without_gil([&] { return (result.*Serialize)(); });
  return nb::bytes(bytes.data(), bytes.size());
}

/// From a dimwise._rewrite.How.
RewriteOptions rewrite_options_of(nb::handle given) {
  const auto flag = [given](const char* name) { return nb::cast<bool>(given.attr(name)); };
  RewriteOptions how;
  how.tolerate_errors = flag("tolerate_errors");
  how.trust_names = flag("trust_names");
  how.checks = flag("checks");
  how.make_static = flag("static");
  how.max_constant_bytes =
      limit_of(given.attr("max_constant_bytes")).value_or(how.max_constant_bytes);
  for (const auto [old_name, new_name] : nb::cast<nb::dict>(given.attr("renames"))) {
    how.renames.emplace(view_of(old_name), view_of(new_name));
  }
  if (const nb::object output = given.attr("output"); !output.is_none()) {
    how.output = text_of(output);
  }
  return how;
}

template <Rewrite (*OfPath)(const std::string&, const AnalysisOptions&, const RewriteOptions&),
          Rewrite (*OfBytes)(std::string, const AnalysisOptions&, const RewriteOptions&)>
Rewrite rewrite_source(const nb::bytes& source, bool is_path, nb::handle settings,
                       nb::handle rewrite_options) {
  const AnalysisOptions options = options_of(settings);
  const RewriteOptions how = rewrite_options_of(rewrite_options);
  const std::string_view bytes = view_of(source);
  const WithoutGil released;
  return is_path ? OfPath(std::string(bytes), options, how)
                 : OfBytes(std::string(bytes), options, how);
}

/// `axes` is a dimwise._rewrite.Axes.
Rewrite free_source(const nb::bytes& source, bool is_path, nb::handle settings,
                    nb::handle rewrite_options, nb::handle axes) {
  const auto shapes_in = [axes](const char* name) {
    FreeOptions::Shapes shapes;
    for (const auto [value, sizes] : nb::cast<nb::dict>(axes.attr(name)))
      shapes[text_of(value)] = vector_of(sizes, text_of);
    return shapes;
  };
  const FreeOptions what{shapes_in("input_shapes"), shapes_in("output_shapes"),
                         sizes_of(nb::cast<nb::dict>(axes.attr("exported_at"))),
                         vector_of(axes.attr("keep"), text_of)};
  const AnalysisOptions options = options_of(settings);
  const RewriteOptions how = rewrite_options_of(rewrite_options);
  const std::string_view bytes = view_of(source);
  const WithoutGil released;
  return is_path ? free(std::string(bytes), what, options, how)
                 : free_bytes(std::string(bytes), what, options, how);
}

template <auto Question>
nb::object answer(const Analysis& analysis) {
  return to_python(without_gil([&] { return (analysis.*Question)(); }));
}

template <auto Question>
nb::object answer_for_name(const Analysis& analysis, const nb::bytes& name) {
  const std::string_view text = view_of(name);
  return to_python(without_gil([&] { return (analysis.*Question)(text); }));
}

template <auto Question>
nb::object answer_for_sizes(const Analysis& analysis, const nb::dict& given) {
  const Sizes sizes = sizes_of(given);
  return to_python(without_gil([&] { return (analysis.*Question)(sizes); }));
}

nb::object runs(const Analysis& analysis, const nb::dict& given) {
  const Sizes sizes = sizes_of(given);
  const Answer found = without_gil([&] { return analysis.runs(sizes); });
  if (found == Answer::unknown) return nb::none();
  return nb::bool_(found == Answer::yes);
}

template <class Write>
nb::object written(const Write& write) {
  std::ostringstream out;
  without_gil([&] { write(out); });
  return to_sentence(out.view());
}

RenderOptions listing(bool all_values) {
  return {.listing = all_values ? Listing::all_values : Listing::signature};
}

nb::object text(const Analysis& analysis, bool all_values, bool verbose) {
  RenderOptions options = listing(all_values);
  options.verbose = verbose;
  return written([&](std::ostream& out) {
    if (analysis.ok() || all_values) write_text(out, analysis, options);
    write_text(out, analysis.as_meant().diagnostics(), options);
  });
}

nb::object json(const Analysis& analysis, bool all_values) {
  return written([&](std::ostream& out) { write_json(out, analysis, listing(all_values)); });
}

nb::object html(const Analysis& analysis, const nb::bytes& title) {
  const std::string_view name = view_of(title);
  return written([&](std::ostream& out) { write_html(out, analysis, name); });
}

nb::object html_fragment(const Analysis& analysis) {
  return written([&](std::ostream& out) { write_html_fragment(out, analysis); });
}

nb::object header(const Analysis& analysis, const nb::bytes& name_space) {
  const std::string_view name = view_of(name_space);
  return written([&](std::ostream& out) { out << contract_header(analysis, name); });
}

void bind_analysis(nb::module_& module) {
  nb::class_<Analysis>(module, "Analysis")
      .def("ok", &Analysis::ok)
      .def("complete", &Analysis::complete)
      .def("incomplete", [](const Analysis& self) { return to_python(self.incomplete()); })
      .def("diagnostics", answer<&Analysis::diagnostics>)
      .def("inputs", answer<&Analysis::inputs>)
      .def("outputs", answer<&Analysis::outputs>)
      .def("values", answer<&Analysis::values>)
      .def("symbols", answer<&Analysis::symbols>)
      .def("conditions", answer<&Analysis::conditions>)
      .def("cautions", answer<&Analysis::cautions>)
      .def("assumptions", answer<&Analysis::assumptions>)
      .def("everyday", answer<&Analysis::everyday>)
      .def("element_limits", answer<&Analysis::element_limits>)
      .def("flag_cases", answer<&Analysis::flag_cases>)
      .def("ties", answer<&Analysis::ties>)
      .def("samples", answer<&Analysis::samples>)
      .def("memory_fit", answer<&Analysis::memory_fit>)
      .def("policy_violations", answer<&Analysis::policy_violations>)
      .def("value", answer_for_name<&Analysis::value>)
      .def("explain", answer_for_name<&Analysis::explain>)
      .def("nearest", answer_for_sizes<&Analysis::nearest>)
      .def("suggestion", answer_for_sizes<&Analysis::suggestion>)
      .def("cost", answer_for_sizes<&Analysis::cost>)
      .def("runs", runs)
      .def("text", text)
      .def("json", json)
      .def("html", html)
      .def("html_fragment", html_fragment)
      .def("header", header)
      .def("snapshot", serialized<Analysis, &Analysis::snapshot>);
  module.def("analyze", analyze_source);
  module.def("restore", restore);
  module.def("is_any_call_running", WithoutGil::is_any_alive);
}

void bind_policy(nb::module_& module) {
  const nb::class_<Policy> policy(module, "Policy");
  module.def("parse_policy", [](const nb::bytes& toml, const nb::bytes& source) {
    return parse_policy(view_of(toml), view_of(source));
  });
  module.def("read_policy_text", [](const nb::bytes& path) {
    const std::string name = text_of(path);
    const std::string toml = without_gil([&] { return read_policy_text(name); });
    return nb::bytes(toml.data(), toml.size());
  });
  module.def("parse_byte_count",
             [](const nb::bytes& count) { return parse_byte_count("max_memory", view_of(count)); });
}

nb::object save(const Rewrite& rewrite, const nb::bytes& path) {
  const std::string name = text_of(path);
  return to_python(without_gil([&] { return rewrite.save(name); }));
}

void bind_rewrites(nb::module_& module) {
  nb::class_<Rewrite>(module, "Rewrite")
      .def("ok", &Rewrite::ok)
      .def("analysis", [](const Rewrite& rewrite) { return Analysis(rewrite.analysis()); })
      .def("diagnostics", [](const Rewrite& rewrite) { return to_python(rewrite.diagnostics()); })
      .def("summary", [](const Rewrite& rewrite) { return to_python(rewrite.summary()); })
      .def("serialized", serialized<Rewrite, &Rewrite::bytes>)
      .def("save", save);
  module.def("annotate", rewrite_source<annotate, annotate_bytes>);
  module.def("fix", rewrite_source<fix, fix_bytes>);
  module.def("free", free_source);
  module.def("fold", rewrite_source<fold, fold_bytes>);
}

void bind_deployment(nb::module_& module) {
  module.def("diff", [](const Analysis& before, const Analysis& after) {
    return to_python(without_gil([&] { return diff(before, after); }));
  });
  module.def("config", [](const Analysis& analysis, const nb::bytes& format_name,
                          const nb::dict& opt, nb::handle settings) {
    const ConfigFormat format = parse_config_format(view_of(format_name));
    const ConfigOptions options{sizes_of(opt), limit_of(settings.attr("max_memory"))};
    return to_python(without_gil([&] { return config(analysis, format, options); }));
  });
}

/// The first analysis builds the table of rules under a lock, which a fork must not find held.
void build_tables() {
  GraphBuilder graph;
  graph.input("x", DType::float32, {1}).node("Relu", {"x"}, {"y"}).output("y");
  static_cast<void>(analyze(graph));
}

}  // namespace
}  // namespace dimwise::python

NB_MODULE(_model, module) {
  namespace python = dimwise::python;
  // What a daemon thread holds at exit is no leak worth telling a user about.
  nanobind::set_leak_warnings(
      nanobind::cast<bool>(nanobind::module_::import_("sys").attr("flags").attr("dev_mode")));
  python::translate_errors();
  python::import_records();
  python::build_tables();
  python::bind_analysis(module);
  python::bind_policy(module);
  python::bind_rewrites(module);
  python::bind_deployment(module);
  python::bind_guard(module);
  python::bind_rules(module);
  module.attr("__version__") = DIMWISE_VERSION;
}
