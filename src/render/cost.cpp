#include "render/cost.hpp"

#include <fmt/core.h>

#include <array>
#include <utility>

#include "analysis/state.hpp"
#include "cost/costing.hpp"
#include "render/json_parts.hpp"

namespace dimwise::render {
namespace {

using analysis::bytes_text;
using analysis::Costing;
using analysis::sentence;

struct Key {
  std::string_view name;
  Figure Cost::* figure;
};

constexpr std::array keys{
    Key{"weight_bytes", &Cost::weight_bytes},
    Key{"parameters", &Cost::parameters},
    Key{"macs", &Cost::macs},
    Key{"peak_bytes", &Cost::peak_bytes},
    Key{"scratch_bytes", &Cost::scratch_bytes},
    Key{"copied_bytes", &Cost::copied_bytes},
    Key{"total_bytes", &Cost::total_bytes},
    Key{"session_bytes", &Cost::session_bytes},
    Key{"session_bytes_without_pattern", &Cost::session_bytes_without_pattern},
    Key{"session_bytes_with_changing_sizes", &Cost::session_bytes_with_changing_sizes},
};

/// Words each figure as its formula if that is short, or else as a number at some sizes.
class Wording {
 public:
  explicit Wording(const Analysis& analysis)
      : costing_(analysis::State::of(analysis).shared_study()), cost_(costing_.cost(true)) {
    if (const auto fit = analysis.memory_fit()) largest_ = fit->largest;
  }

  [[nodiscard]] const Cost& cost() const { return cost_; }

  std::string text(Figure Cost::* which) {
    const Figure& figure = cost_.*which;
    const bool is_bytes = which != &Cost::macs;
    if (figure.amount.known() || figure.at_most) {
      return known_text(figure, is_bytes) + place(cost_, which);
    }
    if (!std::exchange(has_looked_, true)) example_ = costing_.example(largest_);
    if (example_ && (example_->cost.*which).amount.known()) {
      const bool is_repeated = std::exchange(has_named_sizes_, true);
      return fmt::format("{} for {}{}", known_text(example_->cost.*which, is_bytes),
                         is_repeated ? "the same sizes" : example_->sizes,
                         place(example_->cost, which));
    }
    if (!figure.unknown) return "a long formula, which the JSON has";
    return "unknown: " + sentence(figure.unknown->node, figure.unknown->reason);
  }

  /// The rows for a session, which has no formula. There are none if the peak's cause is its own.
  std::vector<Row> session_rows() {
    const std::string figure = text(&Cost::session_bytes);
    const Cost& source = cost_.session_bytes.at_most || !example_ ? cost_ : example_->cost;
    if (source.session_bytes.at_most) {
      return {{"memory",
               figure + " in a default session of " +
                   infer::describe(infer::modelled_release(costing_.study().options().runtime))},
              {"", session_remarks(source)}};
    }
    return cost_.peak_bytes.unknown ? std::vector<Row>{} : std::vector<Row>{{"memory", figure}};
  }

 private:
  static std::string known_text(const Figure& figure, bool is_bytes) {
    const auto number = [&](std::int64_t value, bool is_bound) {
      return (is_bound ? "at most " : "") +
             (is_bytes ? bytes_text(value, is_bound) : grouped(value));
    };
    if (figure.amount.value) return number(*figure.amount.value, figure.is_upper_bound);
    if (!figure.amount.known()) return number(*figure.at_most, true);
    return fmt::format("{}{}{}{}", figure.is_upper_bound ? "at most " : "", figure.amount.formula,
                       is_bytes ? " bytes" : "",
                       figure.at_most ? " (" + number(*figure.at_most, true) + ")" : "");
  }

  static std::string place(const Cost& cost, Figure Cost::* which) {
    if (which != &Cost::peak_bytes || cost.peaks.empty()) return "";
    const NodeRef& node = cost.peaks[0].node;
    return fmt::format(", at {}{}", node.op.empty() ? "the start" : sentence(node, ""),
                       cost.peaks.size() > 1 ? " for large sizes" : "");
  }

  Costing costing_;
  Cost cost_;
  Sizes largest_;
  std::optional<Costing::Example> example_;
  bool has_looked_ = false;
  bool has_named_sizes_ = false;
};

std::string fit_text(const MemoryFit& fit, bool is_bound, bool is_complete) {
  const std::string limit = bytes_text(fit.limit);
  if (fit.largest.empty()) return "fits in " + limit;
  const auto& [name, size] = *fit.largest.begin();
  return fmt::format("{} = {} is the largest that {}fits in {} and {}", name, size,
                     is_bound ? "provably " : "", limit,
                     is_complete ? "runs" : "breaks no known condition or caution");
}

void write_figure(JsonWriter& json, const Dim& amount) {
  amount.value ? json.number(*amount.value) : json.text_or_null(amount.formula);
}

void write_qualifiers(JsonWriter& json, const Cost& cost) {
  std::vector<std::string> bounds;
  std::vector<Key> ranged;
  std::vector<Key> unknown;
  for (const Key& key : keys) {
    const Figure& figure = cost.*key.figure;
    if (figure.is_upper_bound) bounds.emplace_back(key.name);
    if (figure.at_most && !figure.amount.value) ranged.push_back(key);
    if (figure.unknown) unknown.push_back(key);
  }
  json.key("upper_bounds").texts(bounds);
  json.key("at_most").object([&] {
    for (const Key& key : ranged) json.key(key.name).number(*(cost.*key.figure).at_most);
  });
  json.key("unknown").object([&] {
    for (const Key& key : unknown) {
      const UnknownCause& cause = *(cost.*key.figure).unknown;
      json.key(key.name).object([&] {
        write_node(json, cause.node);
        json.key("why").text(cause.reason);
      });
    }
  });
}

}  // namespace

std::string grouped(std::int64_t number) {
  std::string text = std::to_string(number);
  for (std::size_t end = text.size(); end > 3; end -= 3) text.insert(end - 3, ",");
  return text;
}

std::string session_remarks(const Cost& cost) {
  const std::int64_t session = cost.session_bytes.at_most.value_or(0);
  const auto without = cost.session_bytes_without_pattern.at_most;
  const auto changing = cost.session_bytes_with_changing_sizes.at_most;
  std::string text;
  if (without && *without < session - (session / 5)) {
    text += bytes_text(*without) + " with enable_mem_pattern off; ";
  }
  if (changing && *changing - session > session / 50) {
    text += bytes_text(*changing) + " if smaller requests come too; ";
  }
  return text + bytes_text(session::bytes_per_thread) + " more for each thread";
}

std::vector<Section> cost_sections(const Analysis& analysis, bool is_verbose) {
  Wording wording(analysis);
  const Cost& cost = wording.cost();
  const auto is_zero = [](const Figure& figure) { return figure.amount.value == 0; };
  Section section{"cost", {}, Style::plain};
  std::vector<Row>& rows = section.rows;
  const bool has_session = analysis::State::of(analysis).study().options().runtime != Runtime::onnx;
  if (has_session) rows = wording.session_rows();
  if (!is_zero(cost.parameters)) {
    rows.push_back({"weights", wording.text(&Cost::weight_bytes)});
    if (const auto count = cost.parameters.amount.value) {
      rows.back().right += fmt::format(", {} parameter{}", grouped(*count), *count == 1 ? "" : "s");
    }
  }
  rows.push_back({"peak", wording.text(&Cost::peak_bytes)});
  // One cause usually loses every figure, and is said once.
  const auto adds_something = [&](const Figure& figure) {
    return !is_zero(figure) && !(figure.unknown && cost.peak_bytes.unknown);
  };
  // A session's figure has its own count of these two.
  const bool lists_parts = is_verbose || !has_session;
  if (lists_parts && adds_something(cost.scratch_bytes)) {
    rows.push_back({"scratch", wording.text(&Cost::scratch_bytes) + " (an estimate)"});
  }
  if (lists_parts && adds_something(cost.copied_bytes)) {
    rows.push_back({"copies", wording.text(&Cost::copied_bytes) + " of weights (an estimate)"});
  }
  if (adds_something(cost.macs)) rows.push_back({"MACs", wording.text(&Cost::macs)});
  if (const auto fit = analysis.memory_fit(); fit && analysis.ok()) {
    rows.push_back({"limit", fit_text(*fit, cost.total_bytes.is_upper_bound, analysis.complete())});
  }
  return {section};
}

void write_cost(JsonWriter& json, const Cost& cost, const std::optional<MemoryFit>& fit) {
  json.key("cost").object([&] {
    for (const Key& key : keys) write_figure(json.key(key.name), (cost.*key.figure).amount);
    json.key("peak_node").text_or_null(cost.peaks.empty() ? "" : cost.peaks[0].node.name);
    json.key("peaks").array(cost.peaks, [&](const PeakCandidate& one) {
      json.object([&] {
        write_figure(json.key("bytes"), one.bytes);
        write_node(json, one.node);
      });
    });
    write_qualifiers(json, cost);
    if (!fit) return;
    json.key("max_memory").number(fit->limit);
    json.key("always_fits").boolean(fit->always);
    write_sizes(json.key("largest"), fit->largest);
  });
}

}  // namespace dimwise::render
