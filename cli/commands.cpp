#include "commands.hpp"

#include <array>
#include <optional>
#include <sstream>
#include <utility>

#include "dimwise/model/config.hpp"
#include "dimwise/model/diff.hpp"
#include "dimwise/model/header.hpp"
#include "dimwise/model/rewrite.hpp"
#include "output.hpp"

namespace dimwise::cli {
namespace {

/// Keeps the result until the next one: freeing a large model would only delay the exit.
template <class Result>
const Result& kept(Result result) {
  static auto* const latest = new std::optional<Result>();
  return latest->emplace(std::move(result));
}

bool show(const Analysis& analysis, Listing listing, const Console& console) {
  if (console.json) {
    write_json(console.out, analysis, console.style(listing));
    return analysis.ok();
  }
  if (analysis.ok() || listing == Listing::all_values) {
    write_text(console.out, analysis, console.style(listing));
  }
  console.complain(analysis.as_meant().diagnostics());
  return analysis.ok();
}

bool check(const std::string& model, const Arguments& arguments, const Console& console) {
  const Analysis& analysis = kept(analyze(model, arguments.options));
  for (const std::string& name : analysis.absent_names()) ++(*console.absences)[name];
  return show(analysis, Listing::signature, console);
}

bool shapes(const std::string& model, const Arguments& arguments, const Console& console) {
  return show(kept(analyze(model, arguments.options)), Listing::all_values, console);
}

bool explain(const std::string& model, const Arguments& arguments, const Console& console) {
  AnalysisOptions options = arguments.options;
  options.list_bodies = true;
  const Analysis& analysis = kept(analyze(model, options));
  if (console.json) {
    write_json(console.out, analysis, analysis.explain(arguments.name));
    return analysis.ok();
  }
  const Analysis meant = analysis.as_meant();
  write_text(console.out, meant.explain(arguments.name), console.style());
  // A warning about some other node would only distract from an explanation.
  if (!analysis.ok()) console.complain(meant.diagnostics());
  return analysis.ok();
}

bool report(const std::string& model, const Arguments& arguments, const Console& console) {
  const Analysis& analysis = kept(analyze(model, arguments.options));
  protect_models(arguments, analysis, "the report");
  std::ostringstream page;
  // A page is passed on, and the folders of whoever made it need not be.
  write_html(page, analysis, model == "-" ? "" : platform::name_of(model));
  save_text(arguments.output, page.view());
  return show(analysis, Listing::signature, console);
}

bool header(const std::string& model, const Arguments& arguments, const Console& console) {
  const Analysis& analysis = kept(analyze(model, arguments.options));
  protect_models(arguments, analysis, "the header");
  if (analysis.ok()) {
    const std::string& given = arguments.name_space;
    save_text(arguments.output,
              contract_header(analysis, given.empty() ? namespace_for(arguments.output) : given));
  }
  return show(analysis, Listing::signature, console);
}

bool compare(const std::string& model, const Arguments& arguments, const Console& console) {
  const AnalysisOptions& given = arguments.options;
  const Analysis before = analyze(model, given);
  const Analysis& after =
      kept(analyze(arguments.name, {.freeze_initializers = given.freeze_initializers,
                                    .use_stored_assumptions = given.use_stored_assumptions,
                                    .runtime = given.runtime}));
  const Diff found = diff(before, after);
  if (console.json) {
    write_json(console.out, found, console.style());
  } else {
    write_text(console.out, found, console.style());
  }
  return found.compatible == Answer::yes;
}

bool configure(const std::string& model, const Arguments& arguments, const Console& console) {
  const ConfigFormat format = parse_config_format(arguments.name);
  AnalysisOptions options = arguments.options;
  const ConfigOptions how{arguments.opt, std::exchange(options.max_memory, {})};
  const Analysis& analysis = kept(analyze(model, options));
  if (!analysis.ok()) return show(analysis, Listing::signature, console);
  const Config made = config(analysis, format, how);
  if (console.json) {
    write_json(console.out, made, console.style());
  } else {
    console.out << made.text;
    console.complain(made.diagnostics);
  }
  return true;
}

RewriteOptions with_output(const Arguments& arguments) {
  RewriteOptions how = arguments.how;
  how.output = arguments.output;
  return how;
}

bool show(const Rewrite& result, const RewriteOptions& how, const Console& console) {
  if (console.json) {
    write_json(console.out, result);
  } else {
    if (result.ok()) write_text(console.out, result.summary(), console.style());
    const bool is_refused = !result.ok() && !result.analysis().ok() && !how.tolerate_errors;
    console.complain(is_refused ? result.analysis().as_meant().diagnostics()
                                : result.diagnostics());
  }
  return result.ok() && result.analysis().ok();
}

template <Rewrite (*make)(const std::string&, const AnalysisOptions&, const RewriteOptions&)>
bool rewrite(const std::string& model, const Arguments& arguments, const Console& console) {
  return show(kept(make(model, arguments.options, with_output(arguments))), arguments.how, console);
}

bool free_sizes(const std::string& model, const Arguments& arguments, const Console& console) {
  return show(kept(free(model, arguments.to_free, arguments.options, with_output(arguments))),
              arguments.how, console);
}

constexpr std::array table{
    Command{"check", "Show the signature, the sizes that run and the cost", check,
            Extra::several_models},
    Command{"shapes", "List the type and shape of every value", shapes, Extra::bodies},
    Command{"explain", "Trace a value's shape, or show a node's demands", explain, Extra::name},
    Command{"report", "Write a page with plots of memory and a table of values", report,
            Extra::bodies, "OUT.html"},
    Command{"header", "Write the signature as a C++ contract", header, Extra::name_space,
            "OUT.hpp"},
    Command{"diff", "Say whether the callers of one model will work with another", compare,
            Extra::second_model},
    Command{"config", "Print settings for Triton or TensorRT", configure, Extra::format},
    Command{"annotate", "Write the shapes into the model", rewrite<annotate>,
            Extra::tolerate_errors, "OUT.onnx"},
    Command{"fix", "Pin input sizes, and update every shape", rewrite<fix>, Extra::fixing,
            "OUT.onnx"},
    Command{"free", "Make a fixed batch, height, width or length dynamic", free_sizes,
            Extra::freeing, "OUT.onnx"},
    Command{"fold", "Remove the nodes that only compute sizes", rewrite<fold>, Extra::rewriting,
            "OUT.onnx"},
};

}  // namespace

std::span<const Command> commands() { return table; }

}  // namespace dimwise::cli
