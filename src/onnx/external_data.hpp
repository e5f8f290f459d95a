// The files beside a model that hold its weights.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "graph/builder.hpp"
#include "onnx/contents.hpp"

namespace dimwise::onnx {

inline constexpr std::string_view rule_for_locations =
    "a location must be relative and must not hold '..' or name a device";

/// Whether the location follows that rule.
bool stays_in_folder(std::string_view location);

/// Null if the model's own file has been closed, or this one cannot be opened. Throws an Error
/// ("file-changed") if it is no longer what it was when the model was read.
std::shared_ptr<const platform::InputFile> open_data_file(const Contents& contents,
                                                          std::string_view location);

/// Looks at each file once, and notes in the contents what it finds.
class ExternalData {
 public:
  explicit ExternalData(Contents& contents) : contents_(contents) {}

  /// Notes that the model needs this file to reach `end`, and says whether it does.
  bool claim(std::string_view location, std::int64_t end);
  /// Reads a range that was claimed into the contents. Null if it cannot be had, or kept.
  const std::string* keep(std::string_view location, std::int64_t offset, std::int64_t size);

  /// Says, once for each file, what is wrong with it.
  void report(graph::Builder& builder) const;

 private:
  [[nodiscard]] DataFile inspect(std::string_view location) const;

  Contents& contents_;
  std::map<std::string_view, std::int64_t> needed_;
  std::int64_t kept_bytes_ = 0;
};

}  // namespace dimwise::onnx
