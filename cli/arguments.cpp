// The only file that includes CLI11, which is slow to compile.
#include "arguments.hpp"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include "dimwise/core/error.hpp"

namespace dimwise::cli {
namespace {

void add_repeated(CLI::App& command, const char* flag, const char* form,
                  std::vector<std::string>& values, const char* help) {
  command.add_option(flag)
      ->description(help)
      ->type_name(form)
      ->expected(1)
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll)
      ->each([&values](const std::string& value) { values.push_back(value); });
}

CLI::App& add_command(CLI::App& app, const char* name, const char* help, AnalysisOptions& options,
                      SizeFlags& flags) {
  CLI::App& command = *app.add_subcommand(name, help);
  add_repeated(command, "--dim", "NAME=SIZES", flags.dims,
               "A size or a range: batch=4, seq=1..512, past=0..");
  add_repeated(command, "--input-shape", "INPUT:SHAPE", flags.input_shapes,
               "An input's shape: image:1,3,224,224");
  add_repeated(command, "--assume", "CONDITION", options.assumptions,
               "Take for granted: 'total == past + seq'");
  add_repeated(command, "--value", "INPUT=ELEMENTS", flags.values,
               "A small input's contents: use_cache=1");
  command.add_flag("--freeze-initializers", options.freeze_initializers,
                   "Take inputs that have a default as constants");
  command.add_flag("--strict", options.strict,
                   "Fail unless every size in the ranges provably runs");
  command.add_option("--max-memory")
      ->description("Fail past this, or find the largest size that fits: 512MiB")
      ->type_name("BYTES")
      ->expected(1)
      ->each([&options](const std::string& text) {
        options.max_memory = parse_byte_count("--max-memory", text);
      });
  command.add_flag("--json")->description("Print one JSON object");
  return command;
}

}  // namespace

Arguments parse_arguments(int argc, const char* const* argv) {
  Arguments arguments;
  SizeFlags flags;
  CLI::App app("Exact symbolic shapes of ONNX models, and the input sizes they accept.", "dimwise");
  app.require_subcommand(0, 1);
  const CLI::Option* version = app.add_flag("--version")->description("Print the version");
  app.add_flag("--json")->group("");

  CLI::App& check = add_command(app, "check", "Show the signature, the sizes that run and the cost",
                                arguments.options, flags);
  check.add_option("MODEL", arguments.models, "ONNX files, or - for standard input")->required();
  CLI::App& shapes = add_command(app, "shapes", "List the type and shape of every value",
                                 arguments.options, flags);
  shapes.add_flag("--bodies", arguments.options.list_bodies,
                  "Also list values inside If, Loop, Scan and functions");
  CLI::App& explain = add_command(app, "explain", "Trace a value's shape, or show a node's demands",
                                  arguments.options, flags);
  CLI::App& header =
      add_command(app, "header", "Write the signature as a C++ contract", arguments.options, flags);
  header.add_option("-o,--output", arguments.output, "The header to write")->required();
  header.add_option("--namespace", arguments.name_space, "By default, OUT.hpp has OUT_shapes");
  std::string model;
  for (CLI::App* command : {&shapes, &explain, &header}) {
    command->add_option("MODEL", model, "An ONNX file, or - for standard input")->required();
  }
  explain.add_option("NAME", arguments.name, "A value or a node")->required();

  try {
    app.parse(argc, argv);
  } catch (const CLI::CallForHelp&) {
    arguments.help = app.help();
    return arguments;
  } catch (const CLI::ParseError& error) {
    if (app.get_subcommands().empty() && argc > 1 && argv[1][0] != '-') {
      throw Error("usage", std::string("'") + argv[1] +
                               "' is not a command: use check, shapes, explain or header");
    }
    throw Error("usage", error.what());
  }

  if (version->count() > 0) {
    arguments.command = Command::version;
  } else if (check.parsed()) {
    arguments.command = Command::check;
  } else if (shapes.parsed() || explain.parsed()) {
    arguments.command = shapes.parsed() ? Command::shapes : Command::explain;
    arguments.models = {model};
    arguments.options.list_bodies |= explain.parsed();
  } else if (header.parsed()) {
    arguments.command = Command::header;
    arguments.models = {model};
  } else {
    throw Error("usage", "a command is needed, as in: dimwise check model.onnx");
  }
  apply_size_flags(flags, arguments.options);
  return arguments;
}

}  // namespace dimwise::cli
