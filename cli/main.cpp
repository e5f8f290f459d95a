// The dimwise program: runs a command on each model, and turns the outcome into an exit status.
#include <algorithm>
#include <iostream>
#include <new>
#include <span>
#include <sstream>
#include <string_view>

#include "commands.hpp"
#include "folders.hpp"
#include "output.hpp"
#include "progress.hpp"

namespace dimwise::cli {
namespace {

enum ExitCode : std::uint8_t { fine = 0, model_fails = 1, cannot_start = 2 };

/// Looked for apart from the parser, so that even a usage error is reported as JSON.
bool wants_json(std::span<const std::string> words) {
  const auto end = std::ranges::find(words, std::string_view("--"));
  return std::find(words.begin(), end, std::string_view("--json")) != end;
}

class Program {
 public:
  explicit Program(bool json) : json_(json) {}

  ExitCode run(const std::vector<std::string>& words) {
    const ExitCode code = guarded({std::cout, json_}, [&] {
      arguments_ = parse_arguments(words);
      return dispatch();
    });
    if (json_) std::cout << '\n';
    if (std::cout.flush()) return code;
    std::cerr << "error: cannot write to standard output\n";
    return cannot_start;
  }

 private:
  ExitCode dispatch() {
    if (arguments_.command == nullptr) {
      const auto& [key, text] = arguments_.announcement;
      return key.empty() ? announce("version", DIMWISE_VERSION, "dimwise ")
                         : announce(key, text, "");
    }
    if (arguments_.policy) arguments_.options.policy = load_policy(*arguments_.policy);
    if (!json_ && takes_escapes(Stream::error)) {
      arguments_.options.on_scan_progress = [this](const auto& done) { progress_.show(done); };
    }
    if (arguments_.command->takes(Extra::several_models)) {
      const std::vector<std::string> models = with_folders_listed(arguments_.models);
      if (models.size() > 1 || models != arguments_.models) return run_on_several(models);
    }
    const bool is_taken = is_standard_output(arguments_.output);
    if (is_taken && json_) throw Error("usage", "--json and -o cannot both use standard output");
    return run_on(arguments_.models.front(),
                  {is_taken ? std::cerr : std::cout, json_, "", arguments_.is_verbose});
  }

  [[nodiscard]] ExitCode announce(std::string_view key, std::string_view text,
                                  std::string_view prefix) const {
    if (json_) {
      write_json(std::cout, key, text);
    } else {
      std::cout << prefix << text << (text.empty() || text.ends_with('\n') ? "" : "\n");
    }
    return fine;
  }

  [[nodiscard]] ExitCode run_on(const std::string& model, const Console& console) const {
    return arguments_.command->run(model, arguments_, console) ? fine : model_fails;
  }

  ExitCode run_on_several(const std::vector<std::string>& models) {
    arguments_.options.skip_absent_names = true;
    std::map<std::string, std::size_t> absences;
    std::size_t analysed = 0;
    ExitCode worst = fine;
    std::vector<std::string> objects;
    for (const std::string& model : models) {
      const bool is_first = &model == &models.front();
      if (!json_) std::cout << (is_first ? "" : "\n") << printable(model) << ":\n";
      std::ostringstream object;
      const Console console{json_ ? object : std::cout, json_, model, arguments_.is_verbose,
                            &absences};
      worst = std::max(worst, guarded(console, [&] {
                         const ExitCode code = run_on(model, console);
                         ++analysed;
                         return code;
                       }));
      objects.push_back(std::move(object).str());
    }
    // A misspelt name must not let every model pass.
    for (const auto& [name, count] : absences) {
      if (count < analysed || worst == cannot_start) continue;
      throw Error("unknown-symbol",
                  name.empty() ? "none of the models has just one input"
                               : "none of the models has a size or an input '" + name + "'");
    }
    if (json_) write_json(std::cout, worst == fine, objects);
    return worst;
  }

  /// Turns whatever `action` throws into a diagnostic.
  template <class Action>
  ExitCode guarded(const Console& console, const Action& action) {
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
    progress_.erase();
    if (json_) {
      write_json(console.out, {&failure, 1}, console.style());
    } else {
      // Its message names the file.
      Console{console.out}.complain({&failure, 1});
    }
    // A shape that the model does not take is a size that fails, and no slip in the usage.
    return failure.code == "input-shape-mismatch" ? model_fails : cannot_start;
  }

  bool json_;
  Arguments arguments_;
  ProgressLine progress_;
};

}  // namespace
}  // namespace dimwise::cli

/// jemalloc reads this: huge pages, in one arena, where a large block that is freed is used again.
const char* malloc_conf = "thp:always,narenas:1,oversize_threshold:0";

int main(int argc, char** argv) {
  const std::vector<std::string> words = dimwise::platform::start_program(argc, argv);
  std::ios::sync_with_stdio(false);
  return dimwise::cli::Program(dimwise::cli::wants_json(words)).run(words);
}
