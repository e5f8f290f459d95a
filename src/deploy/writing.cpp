// A diff as text and as JSON, and a config as JSON.
#include <fmt/ranges.h>

#include <array>
#include <ostream>

#include "dimwise/model/config.hpp"
#include "dimwise/model/diff.hpp"
#include "render/json_parts.hpp"
#include "render/table.hpp"

namespace dimwise {
namespace {

using render::JsonWriter;

constexpr std::array kind_names{"breaks", "unproved", "note"};

void write_shapes(JsonWriter& json, const std::map<std::string, Dims>& shapes) {
  json.object([&] {
    for (const auto& [input, shape] : shapes)
      json.key(input).array(shape, [&](std::int64_t size) { json.number(size); });
  });
}

void write_change(JsonWriter& json, const Change& change) {
  json.key("kind").text(kind_names[static_cast<std::size_t>(change.kind)]);
  json.key("code").text(change.code);
  json.key("subject").text(change.subject);
  json.key("message").text(change.message);
  if (!change.evidence) return;
  const Evidence& evidence = *change.evidence;
  json.key("evidence").object([&] {
    write_sizes(json.key("sizes"), evidence.sizes);
    write_shapes(json.key("input_shapes"), evidence.input_shapes);
    json.key("values").object([&] {
      for (const auto& [input, elements] : evidence.values) json.key(input).texts(elements);
    });
  });
}

std::string example_of(const Change& change) {
  if (!change.evidence || change.evidence->sizes.empty()) return "";
  std::vector<std::string> parts;
  for (const auto& [name, size] : change.evidence->sizes)
    parts.push_back(fmt::format("{} = {}", name, size));
  return fmt::format(" ({} at {})", change.code == "sizes" ? "it fails" : "they differ",
                     fmt::join(parts, ", "));
}

}  // namespace

void write_text(std::ostream& out, const Diff& diff, const RenderOptions& options) {
  std::array<render::Section, 3> sections{
      {{"breaks", {}, render::Style::plain}, {"unproved", {}, render::Style::plain}, {"notes"}}};
  for (const Change& change : diff.changes)
    sections[static_cast<std::size_t>(change.kind)].rows.push_back(
        {change.subject, change.message + example_of(change)});
  for (render::Section& section : sections)
    section.rows = render::with_series_folded(std::move(section.rows));
  std::string text;
  if (diff.compatible == Answer::yes) {
    const render::Section verdict{
        "fits", {{"every request that ran still runs, and gives the same shapes"}}};
    render::append_sections(text, {&verdict, 1}, options.colour);
  }
  append_sections(text, sections, options.colour);
  out << text;
}

void write_json(std::ostream& out, const Diff& diff, const RenderOptions& options) {
  JsonWriter json(out);
  json.object([&] {
    write_head(json, options, diff.compatible == Answer::yes);
    diff.compatible == Answer::unknown
        ? json.key("compatible").null()
        : json.key("compatible").boolean(diff.compatible == Answer::yes);
    json.key("changes").array(diff.changes, [&](const Change& change) {
      json.object([&] { write_change(json, change); });
    });
    write_diagnostics(json, {});
  });
}

void write_json(std::ostream& out, const Config& config, const RenderOptions& options) {
  JsonWriter json(out);
  json.object([&] {
    write_head(json, options, true);
    json.key("text").text(config.text);
    if (config.max_batch_size) {
      json.key("max_batch_size").number(*config.max_batch_size);
    } else {
      write_shapes(json.key("min_shapes"), config.min_shapes);
      write_shapes(json.key("opt_shapes"), config.opt_shapes);
      write_shapes(json.key("max_shapes"), config.max_shapes);
    }
    write_diagnostics(json, config.diagnostics);
  });
}

}  // namespace dimwise
