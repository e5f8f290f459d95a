#include "dimwise/model/config.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <sstream>

#include "analysis/state.hpp"
#include "deploy/formats.hpp"
#include "render/json_writer.hpp"

namespace dimwise {
namespace deploy {
namespace {

std::array<std::pair<std::string_view, const std::map<std::string, Dims>*>, 3> corners_of(
    const Config& config) {
  return {{{"min", &config.min_shapes}, {"opt", &config.opt_shapes}, {"max", &config.max_shapes}}};
}

/// Neither reader has an escape for the characters that it splits at.
std::string shapes_text(const std::map<std::string, Dims>& shapes, bool is_for_trtexec) {
  std::vector<std::string> entries;
  for (const auto& [name, shape] : shapes) {
    if (name.find_first_of(is_for_trtexec ? ",'*" : ",:") != std::string::npos ||
        printable(name) != name) {
      throw Error("cannot-configure",
                  fmt::format("{} cannot read the name of the input '{}': rename that in the model",
                              is_for_trtexec ? "trtexec" : "the TensorRT provider", name));
    }
    const std::string_view quote = name.find(':') != std::string::npos ? "'" : "";
    entries.push_back(fmt::format("{0}{1}{0}:{2}", quote, name, fmt::join(shape, "x")));
  }
  return fmt::format("{}", fmt::join(entries, ","));
}

std::string for_a_shell(const std::string& word) {
  const auto is_plain = [](unsigned char c) {
    return (c < 0x80 && std::isalnum(c) != 0) ||
           std::string_view("-_=:,./").find(static_cast<char>(c)) != std::string_view::npos;
  };
  if (std::ranges::all_of(word, is_plain)) return word;
  std::string quoted = "'";
  for (const char c : word) quoted += c == '\'' ? std::string("'\\''") : std::string(1, c);
  return quoted + "'";
}

std::string trtexec_flags(const Config& config) {
  if (config.min_shapes.empty()) return "";
  std::vector<std::string> flags;
  for (const auto& [corner, shapes] : corners_of(config))
    flags.push_back(for_a_shell(fmt::format("--{}Shapes={}", corner, shapes_text(*shapes, true))));
  return fmt::format("{}\n", fmt::join(flags, " "));
}

std::string provider_options(const Config& config) {
  std::ostringstream text;
  render::JsonWriter json(text);
  json.object([&] {
    for (const auto& [corner, shapes] : corners_of(config)) {
      if (!shapes->empty())
        json.key(fmt::format("trt_profile_{}_shapes", corner)).text(shapes_text(*shapes, false));
    }
  });
  return std::move(text).str() + "\n";
}

}  // namespace

Error open_range(const std::vector<std::string>& sizes, const Analysis& analysis) {
  return {"open-range", fmt::format("{} {} no upper end: give {} {}=LEAST..MOST",
                                    fmt::join(sizes, ", "), sizes.size() == 1 ? "has" : "have",
                                    analysis::State::of(analysis).study().options().names.dims,
                                    fmt::join(sizes, "=LEAST..MOST,"))};
}

}  // namespace deploy

ConfigFormat parse_config_format(std::string_view name) {
  if (name == "triton") return ConfigFormat::triton;
  if (name == "trtexec") return ConfigFormat::trtexec;
  if (name == "tensorrt-provider") return ConfigFormat::tensorrt_provider;
  throw Error("invalid-option",
              fmt::format("'{}' is not a format: use triton, trtexec or tensorrt-provider", name));
}

Config config(const Analysis& analysis, ConfigFormat format, const ConfigOptions& options) {
  if (!analysis.ok()) {
    throw Error(
        "cannot-run",
        std::ranges::find(analysis.diagnostics(), Severity::error, &Diagnostic::severity)->message);
  }
  if (format == ConfigFormat::triton) return deploy::triton_config(analysis, options);
  Config result = deploy::tensorrt_profile(analysis, options);
  result.text = format == ConfigFormat::trtexec ? deploy::trtexec_flags(result)
                                                : deploy::provider_options(result);
  return result;
}

}  // namespace dimwise
