// The values of --dim, --input-shape, --value and --rename.
#include <fmt/core.h>

#include <charconv>
#include <string_view>
#include <utility>

#include "arguments.hpp"
#include "dimwise/core/error.hpp"

namespace dimwise::cli {
namespace {

std::string_view trimmed(std::string_view text) {
  while (text.starts_with(' ')) text.remove_prefix(1);
  while (text.ends_with(' ')) text.remove_suffix(1);
  return text;
}

/// The items of a list, which may be in square brackets. Separators inside parentheses are text.
std::vector<std::string> items_of(std::string_view list, std::string_view separators) {
  list = trimmed(list);
  if (list.starts_with('[') && list.ends_with(']')) list = trimmed(list.substr(1, list.size() - 2));
  if (list.empty()) return {};
  std::vector<std::string> items(1);
  int depth = 0;
  for (const char c : list) {
    depth += (c == '(' ? 1 : 0) - (c == ')' ? 1 : 0);
    if (depth == 0 && separators.find(c) != std::string_view::npos) {
      items.emplace_back();
    } else {
      items.back() += c;
    }
  }
  return items;
}

bool starts_as_sizes(std::string_view text) { return text.find_first_of("0123456789-?[(") == 0; }

/// Where the value ends in "1,8,mask" or "1,8 mask", if a name follows it.
std::size_t end_of_value(std::string_view text) {
  const std::size_t comma = text.find_last_of(",;");
  const std::size_t last_item = text.find_first_not_of(' ', comma + 1);
  if (last_item == std::string_view::npos) return last_item;
  const std::size_t space = text.find(' ', last_item);
  const bool is_name =
      comma != std::string_view::npos &&
      (space == std::string_view::npos || !starts_as_sizes(text.substr(last_item)));
  return is_name ? comma : space;
}

/// Cuts "a=1,b=2" or "a:1,8 b:1,8" into entries. One ends only where another with the `sign`
/// follows, so a shape's commas stay, and so does a colon within a name.
std::vector<std::string_view> entries_of(std::string_view text, char sign) {
  std::vector<std::string_view> entries;
  text = text.substr(0, text.find_last_not_of(" ,;") + 1);
  for (std::size_t at = text.find(sign); at != std::string_view::npos;) {
    const std::size_t next = text.find(sign, at + 1);
    if (next == std::string_view::npos) break;
    const std::size_t first = text.find_first_not_of(' ', at + 1);
    const std::string_view between = trimmed(text.substr(first, next - first));
    const std::size_t end = end_of_value(between);
    at = next;
    if (end == std::string_view::npos || (sign == ':' && !starts_as_sizes(between))) continue;
    entries.push_back(text.substr(0, first + end));
    text.remove_prefix(first + end + 1);
    at = text.find(sign);
  }
  entries.push_back(text);
  return entries;
}

/// One use of a flag whose value is a name, a separator and the rest.
class Flag {
 public:
  Flag(std::string_view flag, std::string_view text, std::size_t split, std::string_view example)
      : flag_(flag), text_(text), name_(trimmed(text.substr(0, split))) {
    if (split == std::string_view::npos || name_.empty()) {
      fail(fmt::format("it should look like {} {}", flag, example));
    }
    rest_ = trimmed(text.substr(split + 1));
    // trtexec wants quotes around a name with a colon.
    if (name_.size() > 2 && name_.starts_with('\'') && name_.ends_with('\''))
      name_ = name_.substr(1, name_.size() - 2);
  }
  /// Without a name.
  Flag(std::string_view flag, std::string_view text)
      : flag_(flag), text_(text), rest_(trimmed(text)) {}

  [[nodiscard]] std::string_view rest() const { return rest_; }

  [[nodiscard]] std::int64_t size(std::string_view digits) const {
    digits = trimmed(digits);
    std::int64_t size = 0;
    const char* const first = digits.data();
    const char* const end = first + digits.size();
    const auto [stop, error] = std::from_chars(first, end, size);
    if (error == std::errc::result_out_of_range) fail(fmt::format("{} is too large", digits));
    if (error != std::errc() || stop != end || size < 0) {
      fail(fmt::format("'{}' is not a size", digits));
    }
    return size;
  }

  template <class Value>
  void store(std::map<std::string, Value>& entries, Value value) const {
    if (!entries.emplace(name_, std::move(value)).second) {
      fail(fmt::format("{} is given twice", name_.empty() ? "a shape without a name" : name_));
    }
  }

  [[noreturn]] void fail(std::string_view why) const {
    throw Error("usage", fmt::format("{} {}: {}", flag_, text_, why));
  }

 private:
  std::string_view flag_;
  std::string_view text_;
  std::string_view name_;
  std::string_view rest_;
};

SizeRange range_of(const Flag& flag) {
  const std::string_view text = flag.rest();
  const std::size_t dots = text.find("..");
  if (dots == std::string_view::npos) return flag.size(text);
  const std::int64_t least = flag.size(text.substr(0, dots));
  if (dots + 2 == text.size()) return {least, std::nullopt};
  const std::int64_t most = flag.size(text.substr(dots + 2));
  if (most < least) flag.fail("the range is empty");
  return {least, most};
}

std::string_view axes_text(const Flag& flag) {
  std::string_view text = flag.rest();
  if (text.starts_with('(') && text.ends_with(')')) {
    text = trimmed(text.substr(1, text.size() - 2));
    // As Python writes a tuple of one.
    if (text.ends_with(',')) text.remove_suffix(1);
  }
  return text;
}

Dims shape_of(const Flag& flag) {
  Dims dims;
  for (const std::string& item : items_of(axes_text(flag), ",x")) {
    const std::string_view size = trimmed(item);
    dims.push_back(size == "-1" || size == "?" || size == "None" ? -1 : flag.size(size));
  }
  return dims;
}

Flag shape_flag(std::string_view entry) {
  const std::size_t colon = entry.rfind(':');
  if (colon == std::string_view::npos && starts_as_sizes(trimmed(entry)))
    return {"--input-shape", entry};
  return {"--input-shape", entry, colon, "image:1,3,224,224"};
}

/// Shapes that may have names, so a colon alone tells where an entry starts.
void store_named_shapes(std::string_view name, const std::vector<std::string>& texts,
                        FreeOptions::Shapes& shapes) {
  for (const std::string& text : texts) {
    const std::size_t colon = text.rfind(':');
    const Flag flag = colon == std::string::npos ? Flag(name, text)
                                                 : Flag(name, text, colon, "image:batch,3,224,224");
    const std::string_view axes = axes_text(flag);
    std::vector<std::string> sizes =
        items_of(axes, axes.find(',') == std::string_view::npos &&
                               axes.find_first_of("0123456789") != std::string_view::npos
                           ? "x"
                           : ",");
    for (std::string& size : sizes)
      size = trimmed(size) == "?" || trimmed(size) == "None" ? "-1" : std::string(trimmed(size));
    flag.store(shapes, std::move(sizes));
  }
}

void store_sizes(std::string_view name, const std::vector<std::string>& texts, Sizes& sizes) {
  for (const std::string& text : texts) {
    for (const std::string_view entry : entries_of(text, '=')) {
      const Flag flag(name, entry, entry.rfind('='), "batch=1");
      flag.store(sizes, flag.size(flag.rest()));
    }
  }
}

}  // namespace

void apply_size_flags(const SizeFlags& flags, Arguments& arguments) {
  AnalysisOptions& options = arguments.options;
  for (const std::string& text : flags.dims) {
    for (const std::string_view entry : entries_of(text, '=')) {
      const Flag flag("--dim", entry, entry.rfind('='), "batch=4 or --dim seq=1..512");
      flag.store(options.dims, range_of(flag));
    }
  }
  for (const std::string& text : flags.input_shapes) {
    for (const std::string_view entry : entries_of(text, ':')) {
      const Flag flag = shape_flag(entry);
      flag.store(options.input_shapes, shape_of(flag));
    }
  }
  for (const std::string& text : flags.values) {
    const Flag flag("--value", text, text.find('='), "use_cache=1");
    flag.store(options.values, items_of(flag.rest(), ","));
  }
  store_named_shapes("--input-shape", flags.freed_inputs, arguments.to_free.input_shapes);
  store_named_shapes("--output-shape", flags.freed_outputs, arguments.to_free.output_shapes);
  store_sizes("--exported-at", flags.exported_at, arguments.to_free.exported_at);
  store_sizes("--opt", flags.opt, arguments.opt);
  for (const std::string& text : flags.renames) {
    for (const std::string_view entry : entries_of(text, '=')) {
      const Flag flag("--rename", entry, entry.rfind('='), "unk__7=batch");
      flag.store(arguments.how.renames, std::string(flag.rest()));
    }
  }
}

}  // namespace dimwise::cli
