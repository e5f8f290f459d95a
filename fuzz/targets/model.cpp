// Reads the input as an ONNX model, analyses it, and renders the result. The input's length picks
// one more thing to ask, so that every kind of model meets every kind of question.
#include "dimwise/model.hpp"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>
#include <sstream>
#include <string>

#include "target.hpp"

namespace dimwise::fuzz {
namespace {

void render(const Analysis& analysis, Listing listing) {
  std::ostringstream text;
  write_text(text, analysis, {.listing = listing});
  write_text(text, analysis.diagnostics());
  const auto is_control = [](unsigned char c) { return (c < ' ' && c != '\n') || c == 0x7f; };
  expect(std::ranges::none_of(text.view(), is_control), "text holds no control character");

  std::ostringstream json;
  write_json(json, analysis, {.listing = listing});
  expect(nlohmann::json::accept(json.view()), "the JSON is valid", json.view());
}

/// Options may contradict the model, and that is an Error.
void analyse_again(std::string_view bytes, const AnalysisOptions& options) {
  std::optional<Analysis> analysis;
  try {
    analysis = analyze_bytes(std::string(bytes), options);
  } catch (const Error&) {
    return;
  }
  render(*analysis, options.list_bodies ? Listing::all_values : Listing::signature);
}

/// A size for each of the first few input symbols.
Sizes some_sizes(const Analysis& analysis, std::size_t choice) {
  constexpr std::array<std::int64_t, 7> sizes = {1, 2, 0, 3, 8, 100, std::int64_t{1} << 40};
  Sizes chosen;
  for (const SymbolInfo& symbol : analysis.symbols()) {
    if (symbol.origin != SymbolInfo::Origin::input || chosen.size() == 3) break;
    chosen[symbol.name] = sizes[choice % sizes.size()];
    choice /= 3;
  }
  return chosen;
}

void ask_about_sizes(const Analysis& analysis, const Sizes& sizes) {
  const Answer runs = analysis.runs(sizes);
  expect(runs != Answer::yes || analysis.nearest(sizes).empty(), "sizes that run need no change");
  if (runs == Answer::no) static_cast<void>(analysis.nearest(sizes));
  if (runs == Answer::yes) {
    const std::optional<std::int64_t> peak = analysis.cost(sizes).peak_bytes.at_most;
    expect(peak.value_or(0) >= 0, "no amount of memory is negative");
  }
}

void explain_outputs(const Analysis& analysis) {
  std::ostringstream out;
  const std::vector<ValueInfo> outputs = analysis.outputs();
  for (const ValueInfo& output :
       std::span(outputs).first(std::min<std::size_t>(outputs.size(), 3))) {
    const Explanation explanation = analysis.explain(output.name);
    write_text(out, explanation);
    write_json(out, analysis, explanation);
  }
}

void derive_checks(const Analysis& analysis) {
  try {
    static_cast<void>(contract_header(analysis, "model"));
    Bindings bindings;
    static_cast<void>(Guard(analysis).check_inputs({}, bindings));
  } catch (const Error&) {
    return;  // The model cannot run, or its formulas are too large for these.
  }
}

void ask_more(std::string_view bytes, const Analysis& analysis) {
  constexpr std::size_t questions = 8;
  const std::size_t choice = bytes.size() / questions;
  AnalysisOptions options;
  switch (bytes.size() % questions) {
    case 0: return render(analysis, Listing::all_values);
    case 1: return analyse_again(bytes, {.freeze_initializers = true, .list_bodies = true});
    case 2:
      for (const auto& [name, size] : some_sizes(analysis, choice)) options.dims[name] = size;
      return analyse_again(bytes, options);
    case 3:
      for (const auto& [name, size] : some_sizes(analysis, choice)) options.dims[name] = {0, size};
      options.strict = true;
      return analyse_again(bytes, options);
    case 4: return analyse_again(bytes, {.max_memory = std::int64_t{1} << (choice % 40)});
    case 5: return ask_about_sizes(analysis, some_sizes(analysis, choice));
    case 6: return explain_outputs(analysis);
    default: return derive_checks(analysis);
  }
}

}  // namespace
}  // namespace dimwise::fuzz

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace dimwise;
  const std::string_view bytes = fuzz::as_text(data, size);
  std::optional<Analysis> analysis;
  try {
    analysis = analyze_bytes(std::string(bytes));
  } catch (const Error& error) {
    fuzz::expect(*error.what() != '\0', "a refusal gives a reason");
    return 0;
  }
  fuzz::render(*analysis, Listing::signature);
  fuzz::ask_more(bytes, *analysis);
  return 0;
}
