// Settings for the servers and compilers that run a model.
#pragma once

#include <cstdint>
#include <iosfwd>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "dimwise/model/analysis.hpp"
#include "dimwise/model/render.hpp"

namespace dimwise {

enum class ConfigFormat : std::uint8_t {
  triton,             ///< a config.pbtxt for its ONNX Runtime backend
  trtexec,            ///< flags, quoted for a POSIX shell
  tensorrt_provider,  ///< ONNX Runtime's provider options, as a JSON object
};

/// From "triton", "trtexec" or "tensorrt-provider". Throws an Error ("invalid-option").
[[nodiscard]] ConfigFormat parse_config_format(std::string_view name);

struct ConfigOptions {
  /// The sizes that TensorRT is to tune for. Any other lies in the middle of its range.
  Sizes opt = {};
  /// The largest sizes shrink until a default CPU session of ONNX Runtime serves them within this.
  std::optional<std::int64_t> max_memory = {};
};

struct Config {
  std::string text;
  /// What the settings cannot say, and what they rest on.
  std::vector<Diagnostic> diagnostics = {};
  /// For Triton.
  std::optional<std::int64_t> max_batch_size = {};
  /// For TensorRT, by each input that is dynamic in the file.
  std::map<std::string, Dims> min_shapes = {};
  std::map<std::string, Dims> opt_shapes = {};
  std::map<std::string, Dims> max_shapes = {};
};

/// For the ranges that the analysis was given. Throws an Error: "open-range" names the sizes that
/// need an upper end, "cannot-configure" what the format cannot hold, and "cannot-run" is for an
/// analysis with an error.
[[nodiscard]] Config config(const Analysis& analysis, ConfigFormat format,
                            const ConfigOptions& options = {});

void write_json(std::ostream& out, const Config& config, const RenderOptions& options = {});

}  // namespace dimwise
