// An analysis as text, JSON or HTML, as the command line writes it. Whatever comes from the model
// is escaped, so the output is valid UTF-8 without control characters.
#pragma once

#include <cstdint>
#include <iosfwd>
#include <span>
#include <string>
#include <string_view>

#include "dimwise/model/analysis.hpp"

namespace dimwise {

class Rewrite;
struct RewriteSummary;

/// The inputs and outputs, as `dimwise check` has them, or every value, as `dimwise shapes` does.
enum class Listing : std::uint8_t { signature, all_values };

struct RenderOptions {
  Listing listing = Listing::signature;
  /// Terminal colours in text.
  bool colour = false;
  /// If not empty, the JSON's "model", and named in each diagnostic of the text.
  std::string model = {};
  /// Text also has the minor diagnostics, and the bounds within which arithmetic is exact.
  bool verbose = false;
};

/// Of `analysis.as_meant()`, without its diagnostics.
void write_text(std::ostream& out, const Analysis& analysis, const RenderOptions& options = {});
/// Errors come first.
void write_text(std::ostream& out, std::span<const Diagnostic> diagnostics,
                const RenderOptions& options = {});
void write_text(std::ostream& out, const Explanation& explanation,
                const RenderOptions& options = {});
void write_text(std::ostream& out, const RewriteSummary& summary,
                const RenderOptions& options = {});

/// One object, with no newline after it.
void write_json(std::ostream& out, const Analysis& analysis, const RenderOptions& options = {});
/// The explanation, with the diagnostics of the analysis it came from.
void write_json(std::ostream& out, const Analysis& analysis, const Explanation& explanation,
                const RenderOptions& options = {});
/// The summary or the refusal. `on_saving` is what `Rewrite::save` gave.
void write_json(std::ostream& out, const Rewrite& rewrite,
                std::span<const Diagnostic> on_saving = {}, const RenderOptions& options = {});
/// The object for a failure that left no analysis.
void write_json(std::ostream& out, std::span<const Diagnostic> diagnostics,
                const RenderOptions& options = {});

/// The page of `dimwise report`, which loads nothing from elsewhere. `model` is its title.
void write_html(std::ostream& out, const Analysis& analysis, std::string_view model = {});
/// What `dimwise check` prints, diagnostics included, as one element for another page, such as a
/// notebook's. It has no script and no style sheet, and takes its colours from that page.
void write_html_fragment(std::ostream& out, const Analysis& analysis);

/// Replaces the file at once or not at all; "-" is standard output. Throws an Error
/// ("unwritable-file").
void save_text(const std::string& path, std::string_view text);

/// "48.2 KiB"
[[nodiscard]] std::string bytes_text(std::int64_t bytes);
/// "float32 [batch, 3, height, width]"
[[nodiscard]] std::string type_text(const ValueInfo& value);
/// The text with control characters and bytes that are not UTF-8 written as escapes.
[[nodiscard]] std::string printable(std::string_view text);
/// An object with one text, such as the program's version.
void write_json(std::ostream& out, std::string_view key, std::string_view text);
/// One object around those that were written for several models.
void write_json(std::ostream& out, bool ok, std::span<const std::string> models);

}  // namespace dimwise
