// The dimwise program: a thin front over the library.
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <iostream>
#include <new>
#include <optional>
#include <span>
#include <sstream>
#include <string_view>

#include "arguments.hpp"
#include "dimwise/model.hpp"
#include "header.hpp"

namespace dimwise::cli {
namespace {

enum ExitCode : std::uint8_t { fine = 0, model_fails = 1, cannot_start = 2 };

bool wants_colour(int descriptor) {
  // NOLINTBEGIN(concurrency-mt-unsafe): the program has one thread.
  const char* const no_colour = std::getenv("NO_COLOR");
  const char* const terminal = std::getenv("TERM");
  // NOLINTEND(concurrency-mt-unsafe)
  const bool is_dumb = terminal != nullptr && std::string_view(terminal) == "dumb";
  return no_colour == nullptr && !is_dumb && isatty(descriptor) != 0;
}

/// Looked for apart from the parser, so that even a usage error is reported as JSON.
bool wants_json(std::span<char*> words) {
  const auto end = std::ranges::find(words, std::string_view("--"));
  return std::find(words.begin(), end, std::string_view("--json")) != end;
}

class Program {
 public:
  explicit Program(bool json) : json_(json) {}

  ExitCode run(int argc, char** argv) {
    const ExitCode code = guarded(std::cout, "", [&] {
      arguments_ = parse_arguments(argc, argv);
      return dispatch();
    });
    if (json_) std::cout << '\n';
    if (std::cout.flush()) return code;
    std::cerr << "error: cannot write to standard output\n";
    return cannot_start;
  }

 private:
  ExitCode dispatch() {
    if (arguments_.command == Command::help) return announce("help", arguments_.help, "");
    if (arguments_.command == Command::version) {
      return announce("version", DIMWISE_VERSION, "dimwise ");
    }
    if (arguments_.models.size() > 1) return report_several();
    return report(std::cout, arguments_.models.front(), "");
  }

  [[nodiscard]] ExitCode announce(std::string_view key, std::string_view text,
                                  std::string_view prefix) const {
    if (json_) {
      std::cout << R"({"schema": 1, "ok": true, ")" << key << "\": " << json_string(text) << '}';
    } else {
      std::cout << prefix << text << (text.ends_with('\n') ? "" : "\n");
    }
    return fine;
  }

  ExitCode report_several() {
    ExitCode worst = fine;
    std::ostringstream objects;
    for (const std::string& model : arguments_.models) {
      const bool is_first = &model == &arguments_.models.front();
      if (json_) {
        objects << (is_first ? "" : ", ");
      } else {
        std::cout << (is_first ? "" : "\n") << printable(model) << ":\n";
      }
      std::ostream& out = json_ ? objects : std::cout;
      worst = std::max(worst, guarded(out, model, [&] { return report(out, model, model); }));
    }
    if (json_) {
      std::cout << R"({"schema": 1, "ok": )" << (worst == fine ? "true" : "false")
                << R"(, "models": [)" << objects.view() << "]}";
    }
    return worst;
  }

  ExitCode report(std::ostream& out, const std::string& path, const std::string& label) {
    const Analysis& analysis = latest_.emplace(analyze(path, arguments_.options));
    const bool is_header = arguments_.command == Command::header;
    if (is_header && analysis.ok()) save_header(analysis, arguments_);
    const bool is_check = is_header || arguments_.command == Command::check;
    const RenderOptions options{is_check ? Listing::signature : Listing::all_values,
                                wants_colour(STDOUT_FILENO), label};
    if (arguments_.command == Command::explain) {
      const Explanation explanation = analysis.explain(arguments_.name);
      json_ ? write_json(out, analysis, explanation) : write_text(out, explanation, options);
    } else if (json_) {
      write_json(out, analysis, options);
    } else if (analysis.ok() || !is_check) {
      write_text(out, analysis, options);
    }
    // A warning about some other node would only distract from an explanation.
    const bool is_quiet = json_ || (arguments_.command == Command::explain && analysis.ok());
    if (!is_quiet) complain(analysis.diagnostics(), label);
    return analysis.ok() ? fine : model_fails;
  }

  /// Turns whatever `action` throws into a diagnostic.
  template <class Action>
  ExitCode guarded(std::ostream& out, const std::string& label, const Action& action) {
    Diagnostic failure;
    try {
      return action();
    } catch (const Error& error) {
      failure.code = error.code();
      failure.message = error.what();
      if (failure.code == "usage") failure.detail = "dimwise --help lists the commands and flags";
    } catch (const std::bad_alloc&) {
      failure.code = "out-of-memory";
      failure.message = "out of memory";
    } catch (const std::exception& error) {
      failure.code = "internal-error";
      failure.message = std::string("internal error: ") + error.what();
    }
    json_ ? write_json(out, {&failure, 1}, {.model = label}) : complain({&failure, 1}, "");
    // A shape that the model does not take is a size that fails, and no slip in the usage.
    return failure.code == "input-shape-mismatch" ? model_fails : cannot_start;
  }

  static void complain(std::span<const Diagnostic> diagnostics, const std::string& label) {
    std::cout.flush();
    write_text(std::cerr, diagnostics, {.colour = wants_colour(STDERR_FILENO), .model = label});
  }

  bool json_;
  Arguments arguments_;
  std::optional<Analysis> latest_;
};

}  // namespace
}  // namespace dimwise::cli

int main(int argc, char** argv) {
  std::ios::sync_with_stdio(false);
  // Never destroyed: freeing a large model piece by piece would only delay the exit.
  static auto* const program =
      new dimwise::cli::Program(dimwise::cli::wants_json({argv, static_cast<std::size_t>(argc)}));
  return program->run(argc, argv);
}
