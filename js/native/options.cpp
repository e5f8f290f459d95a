#include "options.hpp"

#include <fmt/core.h>

#include <string>
#include <vector>

#include "dimwise/model/units.hpp"

namespace dimwise::js {
namespace {

/// A value, and its path for messages.
class Given {
 public:
  Given(const Json& json, std::string path) : json_(json), path_(std::move(path)) {}

  [[nodiscard]] bool flag() const {
    require(json_.is_boolean(), "true or false");
    return json_.get<bool>();
  }
  [[nodiscard]] std::string text() const {
    require(json_.is_string(), "a string");
    return json_.get<std::string>();
  }
  [[nodiscard]] std::int64_t size() const {
    require(json_.is_number_unsigned() && json_.get<std::int64_t>() >= 0,
            "a whole number from 0 on");
    return json_.get<std::int64_t>();
  }
  [[nodiscard]] std::int64_t size_or_free() const {
    return json_.is_null() || json_ == -1 ? -1 : size();
  }
  [[nodiscard]] std::int64_t bytes() const {
    return json_.is_string() ? parse_byte_count(path_, text()) : size();
  }
  [[nodiscard]] SizeRange range() const {
    if (!json_.is_array()) return size();
    require(json_.size() == 2, "a size, or the least and the greatest");
    const std::int64_t least = Given(json_[0], path_).size();
    if (json_[1].is_null()) return {least, std::nullopt};
    require(least <= Given(json_[1], path_).size(), "a range that is not empty");
    return {least, json_[1].get<std::int64_t>()};
  }
  [[nodiscard]] std::string formula() const {
    if (json_.is_boolean()) return flag() ? "1" : "0";
    return json_.is_number() ? json_.dump() : text();
  }
  [[nodiscard]] std::string axis() const { return json_.is_null() ? "-1" : formula(); }

  /// A lone item stands for a list of it.
  template <class Item>
  [[nodiscard]] std::vector<Item> list(Item (Given::*read)() const) const {
    if (!json_.is_array()) return {(this->*read)()};
    std::vector<Item> items;
    for (const Json& item : json_) items.push_back((Given(item, path_).*read)());
    return items;
  }
  [[nodiscard]] Dims shape() const {
    require(json_.is_array(), "an array of sizes");
    const std::vector<std::int64_t> sizes = list(&Given::size_or_free);
    return {sizes.begin(), sizes.end()};
  }
  [[nodiscard]] std::vector<std::string> axes() const { return list(&Given::axis); }
  [[nodiscard]] std::vector<std::string> elements() const { return list(&Given::formula); }

  template <class Item>
  [[nodiscard]] std::map<std::string, Item> by_name(Item (Given::*read)() const) const {
    require(json_.is_object(), "an object");
    std::map<std::string, Item> items;
    for (const auto& [name, item] : json_.items()) {
      items.emplace(name, (Given(item, fmt::format("{}.{}", path_, name)).*read)());
    }
    return items;
  }

 private:
  void require(bool holds, std::string_view what) const {
    if (holds) return;
    throw Error("invalid-option", fmt::format("{} must be {}, not {}", path_, what, json_.dump()));
  }

  const Json& json_;
  std::string path_;
};

// Each gives false if the key is none of its own. clang-format would triple these tables.
// clang-format off

bool read_common(std::string_view key, const Given& value, AnalysisOptions& options) {
  if (key == "runtime") options.runtime = parse_runtime(value.text());
  else if (key == "freezeInitializers") options.freeze_initializers = value.flag();
  else if (key == "storedAssumptions") options.use_stored_assumptions = value.flag();
  else if (key == "strict") options.strict = value.flag();
  else if (key == "maxMemory") options.max_memory = value.bytes();
  else return false;
  return true;
}

bool read_sizes(std::string_view key, const Given& value, AnalysisOptions& options) {
  if (key == "dims") options.dims = value.by_name(&Given::range);
  else if (key == "inputShapes") options.input_shapes = value.by_name(&Given::shape);
  else if (key == "assume") options.assumptions = value.list(&Given::text);
  else if (key == "values") options.values = value.by_name(&Given::elements);
  else return false;
  return true;
}

bool read_listing(std::string_view key, const Given& value, AnalysisOptions& options) {
  if (key == "bodies") options.list_bodies = value.flag();
  else if (key == "tieAxes") options.tie_axes = value.flag();
  else return false;
  return true;
}

bool read_rewriting(std::string_view key, const Given& value, std::string_view function,
                    RewriteOptions& how) {
  if (key == "trustNames") how.trust_names = value.flag();
  else if (key == "checks") how.checks = value.flag();
  else if (key == "rename") how.renames = value.by_name(&Given::text);
  else if (key == "tolerateErrors" && function == "annotate") how.tolerate_errors = value.flag();
  else if (key == "static" && function == "fix") how.make_static = value.flag();
  else if (key == "maxConstant" && function == "fix") how.max_constant_bytes = value.bytes();
  else return false;
  return true;
}

bool read_freeing(std::string_view key, const Given& value, FreeOptions& what) {
  if (key == "inputShapes") what.input_shapes = value.by_name(&Given::axes);
  else if (key == "outputShapes") what.output_shapes = value.by_name(&Given::axes);
  else if (key == "exportedAt") what.exported_at = value.by_name(&Given::size);
  else if (key == "keep") what.keep = value.list(&Given::text);
  else return false;
  return true;
}

// clang-format on

bool read(std::string_view key, const Given& value, std::string_view function, Options& options) {
  if (read_common(key, value, options.analysis)) return true;
  if (function == "free") return read_freeing(key, value, options.free);
  if (read_sizes(key, value, options.analysis)) return true;
  return function == "analyze" ? read_listing(key, value, options.analysis)
                               : read_rewriting(key, value, function, options.rewrite);
}

}  // namespace

Options options_for(std::string_view function, const Json& given) {
  Options options;
  options.analysis.option_names = {.input_shapes = "inputShapes",
                                   .freeze_initializers = "freezeInitializers",
                                   .tie_axes = "tieAxes",
                                   .max_constant_bytes = "maxConstant"};
  options.free.names = {"inputShapes", "outputShapes", "exportedAt"};
  for (const auto& [key, value] : given.items()) {
    if (read(key, {value, key}, function, options)) continue;
    throw Error("invalid-option", fmt::format("{} has no option '{}'", function, key));
  }
  return options;
}

Sizes sizes_of(const Json& given) { return Given(given, "sizes").by_name(&Given::size); }

}  // namespace dimwise::js
