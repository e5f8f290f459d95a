// The only file that includes CLI11, which is slow to compile.
#include "arguments.hpp"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <algorithm>
#include <span>

#include "commands.hpp"
#include "completions.hpp"
#include "dimwise/core/error.hpp"
#include "dimwise/model/units.hpp"

namespace dimwise::cli {
namespace {

CLI::Option* add_single(CLI::App& command, const char* flag, const char* form,
                        const std::function<void(const std::string&)>& take, const char* help) {
  return command.add_option(flag)->description(help)->type_name(form)->expected(1)->each(take);
}

void add_repeated(CLI::App& command, const char* flag, const char* form,
                  std::vector<std::string>& values, const char* help) {
  const auto take = [&values](const std::string& value) { values.push_back(value); };
  add_single(command, flag, form, take, help)->take_all();
}

void add_free_flags(CLI::App& command, FreeOptions& what, SizeFlags& flags) {
  what.names = {"--input-shape", "--output-shape", "--exported-at", "--keep"};
  add_repeated(command, "--input-shape", "INPUT:SHAPE", flags.freed_inputs,
               "Names are the axes to free: image:batch,3,height,width");
  add_repeated(command, "--output-shape", "OUTPUT:SHAPE", flags.freed_outputs,
               "Which of them an output follows: mask:batch,1,height,width");
  add_repeated(command, "--exported-at", "NAME=SIZE", flags.exported_at,
               "For an axis that was only renamed to be dynamic: batch=1");
  add_repeated(command, "--keep", "NODE", what.keep, "Its constants are settings, and stay");
}

void add_size_flags(CLI::App& command, AnalysisOptions& options, SizeFlags& flags) {
  add_repeated(command, "--dim", "NAME=SIZES", flags.dims,
               "Sizes or ranges: batch=4,seq=1..512,past=0..");
  add_repeated(command, "--input-shape", "INPUT:SHAPE", flags.input_shapes,
               "An input's shape, with -1 for a free axis: image:1,3,224,224");
  add_repeated(command, "--assume", "CONDITION", options.assumptions,
               "Take for granted: 'total == past + seq'");
  add_repeated(command, "--value", "INPUT=ELEMENTS", flags.values,
               "A small input's contents: use_cache=1");
}

void add_common_flags(CLI::App& command, Arguments& arguments) {
  AnalysisOptions& options = arguments.options;
  options.option_names = {"--dim",       "--input-shape", "--assume", "--freeze-initializers",
                          "--no-checks", "--tie-axes",    "--value",  "--max-constant",
                          "--opt"};
  add_single(
      command, "--runtime", "NAME",
      [&options](auto& name) { options.runtime = parse_runtime(name); },
      "onnxruntime-1.24, onnxruntime-1.32, or onnx for the standard alone");
  command.add_flag("--freeze-initializers", options.freeze_initializers,
                   "Take inputs that have a default as constants");
  command.add_flag_callback(
      "--ignore-stored-assumptions", [&options] { options.use_stored_assumptions = false; },
      "Leave out those that a rewrite stored in the model");
  command.add_flag("--json")->description("Print one JSON object");
  command.add_flag("--verbose", arguments.is_verbose,
                   "Also show bounds and warnings that everyday sizes do not meet");
}

void add_limit_flags(CLI::App& command, Arguments& arguments) {
  AnalysisOptions& options = arguments.options;
  command.add_flag("--strict", options.strict,
                   "Fail unless every size in the ranges provably runs");
  add_single(
      command, "--max-memory", "BYTES",
      [&options](auto& text) { options.max_memory = parse_byte_count("--max-memory", text); },
      "Fail if a session needs more, or find the largest size that fits: 512MiB");
  add_single(
      command, "--policy", "FILE.toml", [&arguments](auto& path) { arguments.policy = path; },
      "Fail unless the model provably meets this policy");
}

void add_own_arguments(CLI::App& parser, const Command& command, Arguments& arguments,
                       SizeFlags& flags) {
  if (command.takes(Extra::format)) {
    parser.add_option("FORMAT", arguments.name, "triton, trtexec or tensorrt-provider")->required();
    add_repeated(parser, "--opt", "NAME=SIZE", flags.opt,
                 "The sizes for TensorRT to tune for: batch=4,seq=128");
  }
  if (command.takes(Extra::several_models)) {
    parser
        .add_option("MODEL", arguments.models,
                    "ONNX files, folders of them, or - for standard input")
        ->required();
  } else {
    parser.add_option(command.takes(Extra::second_model) ? "OLD" : "MODEL")
        ->description("An ONNX file, or - for standard input")
        ->required()
        ->each([&arguments](const std::string& path) { arguments.models = {path}; });
  }
  if (command.takes(Extra::second_model)) {
    parser.add_option("NEW", arguments.name, "The model that is to take its place")->required();
  }
  if (command.takes(Extra::name)) {
    parser.add_option("NAME", arguments.name, "A value or a node")->required();
  }
  if (command.output != nullptr) {
    parser
        .add_option("-o,--output", arguments.output, "The file to write, or - for standard output")
        ->type_name(command.output)
        ->required();
  }
  if (command.takes(Extra::bodies)) {
    parser.add_flag("--bodies", arguments.options.list_bodies,
                    "Also list values inside If, Loop, Scan and functions");
  }
  if (command.takes(Extra::name_space)) {
    parser.add_option("--namespace", arguments.name_space, "By default, OUT.hpp has OUT_shapes");
  }
  if (command.takes(Extra::tolerate_errors)) {
    parser.add_flag("--tolerate-errors", arguments.how.tolerate_errors,
                    "Write what is known even of a model with errors");
  }
  if (command.takes(Extra::fixing)) {
    CLI::Option* const is_static =
        parser.add_flag("--static", arguments.how.make_static,
                        "Make every shape a number, and compute all that follows from constants");
    add_single(
        parser, "--max-constant", "BYTES",
        [&arguments](auto& text) {
          arguments.how.max_constant_bytes = parse_byte_count("--max-constant", text);
        },
        "The largest tensor to compute: 64MiB by default")
        ->needs(is_static);
  }
  if (command.takes(Extra::tolerate_errors) || command.takes(Extra::rewriting) ||
      command.takes(Extra::fixing)) {
    parser.add_flag("--trust-names", arguments.how.trust_names,
                    "Take axes of one name for equal, and sizes for at least 1");
    parser.add_flag_callback(
        "--no-checks", [&arguments] { arguments.how.checks = false; },
        "Add no nodes that fail on inputs which the flags rule out");
    add_repeated(parser, "--rename", "OLD=NEW", flags.renames,
                 "Write another name for an input size: unk__7=batch");
  } else if (!command.takes(Extra::freeing)) {
    parser.add_flag("--tie-axes", arguments.options.tie_axes,
                    "Take axes for equal that are meant to be, in the verdict and in JSON too");
  }
}

void declare(CLI::App& parser, const Command& command, Arguments& arguments, SizeFlags& flags) {
  add_own_arguments(parser, command, arguments, flags);
  if (command.takes(Extra::freeing)) {
    add_free_flags(parser, arguments.to_free, flags);
  } else {
    add_size_flags(parser, arguments.options, flags);
  }
  if (!command.takes(Extra::second_model)) add_limit_flags(parser, arguments);
  add_common_flags(parser, arguments);
}

/// The answer that completions.hpp describes, for the words before the cursor and the one at it.
std::string candidates(CLI::App& app, std::span<const std::string> before,
                       std::string_view current) {
  std::string lines;
  const auto offer = [&](const std::string& word, const std::string& purpose) {
    if (word.starts_with(current)) lines += word + '\t' + purpose + '\n';
  };
  const auto offer_all = [&](std::initializer_list<const char*> words, const char* purpose) {
    for (const char* word : words) offer(word, purpose);
  };
  Arguments arguments;
  SizeFlags flags;
  CLI::App* parser = &app;
  for (const Command& command : commands()) {
    if (before.empty()) offer(command.name, command.help);
    if (before.empty() || before[0] != command.name) continue;
    parser = app.get_subcommand(command.name);
    declare(*parser, command, arguments, flags);
    if (command.takes(Extra::format) && before.size() == 1) {
      offer_all({"triton", "trtexec", "tensorrt-provider"}, "A format");
    }
  }
  const std::string last = before.empty() ? "" : before.back();
  if (last == "--runtime") offer_all({"onnxruntime-1.24", "onnxruntime-1.32", "onnx"}, "A runtime");
  if (last == "--completions") offer_all({"bash", "zsh", "fish", "powershell"}, "A shell");
  if (!current.starts_with('-')) return lines;
  for (const CLI::Option* option : parser->get_options()) {
    if (option->get_group().empty()) continue;
    for (const std::string& name : option->get_lnames())
      offer("--" + name, option->get_description());
  }
  return lines;
}

Error not_a_command(const std::string& word) {
  std::string message = "'" + word + "' is not a command: use ";
  for (const Command& command : commands()) {
    if (&command != &commands().front()) message += &command == &commands().back() ? " or " : ", ";
    message += command.name;
  }
  return {"usage", message};
}

}  // namespace

Arguments parse_arguments(const std::vector<std::string>& words) {
  Arguments arguments;
  SizeFlags flags;
  CLI::App app("Exact symbolic shapes of ONNX models, and the input sizes they accept.", "dimwise");
  // Or else a path such as /models/a.onnx would be a flag on Windows.
  app.allow_windows_style_options(false);
  app.require_subcommand(0, 1);
  const CLI::Option* version = app.add_flag("--version")->description("Print the version");
  std::string shell;
  const CLI::Option* completions =
      app.add_option("--completions", shell, "Print the script for bash, zsh, fish or powershell")
          ->type_name("SHELL");
  app.add_flag("--json")->group("");
  for (const Command& command : commands()) {
    CLI::App& parser = *app.add_subcommand(command.name, command.help);
    // Only the command that is used declares its flags, so that the program starts quickly.
    parser.preparse_callback([&](std::size_t /*words_left*/) {
      arguments.command = &command;
      declare(parser, command, arguments, flags);
    });
  }
  if (words.size() > 2 && words[1] == "--complete" && words.back().starts_with(':')) {
    return {.announcement = {"candidates", candidates(app, {words.begin() + 2, words.end() - 1},
                                                      words.back().substr(1))}};
  }

  try {
    // CLI11 takes them from the back, and without the program's name.
    app.parse(std::vector(words.rbegin(), words.rend() - (words.empty() ? 0 : 1)));
  } catch (const CLI::CallForHelp&) {
    arguments.command = nullptr;
    arguments.announcement = {"help", app.help()};
    return arguments;
  } catch (const std::runtime_error& error) {
    if (arguments.command == nullptr && words.size() > 1 && !words[1].starts_with('-')) {
      throw not_a_command(words[1]);
    }
    throw Error("usage", error.what());
  }
  if (version->count() > 0) return {};
  if (completions->count() > 0) return {.announcement = {"completions", completion_script(shell)}};
  if (arguments.command == nullptr) {
    throw Error("usage", "a command is needed, as in: dimwise check model.onnx");
  }
  apply_size_flags(flags, arguments);
  return arguments;
}

}  // namespace dimwise::cli
