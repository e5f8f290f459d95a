#include "render/html/memory.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "render/cost.hpp"
#include "render/sections.hpp"

namespace dimwise::render {
namespace {

using analysis::bytes_text;
using analysis::Profile;
using analysis::sentence;
using analysis::too_much;
using AmountText = std::string (*)(std::int64_t, bool);

constexpr std::size_t most_ranked = 10;
constexpr std::size_t most_names = 8;

/// "63.9 M", rounded to the nearest or else upward.
std::string count_text(std::int64_t count, bool rounds_up) {
  constexpr std::array units{"M", "G", "T", "P", "E"};
  if (count < 1'000'000) return grouped(count);
  std::size_t unit = 0;
  double scaled = static_cast<double>(count) / 1e6;
  for (; scaled >= 1000; scaled /= 1000) ++unit;
  const double tenths = rounds_up ? std::ceil(scaled * 10) : std::round(scaled * 10);
  return fmt::format("{:g} {}", tenths / 10, units[unit]);
}

std::string amount_text(std::int64_t amount, bool is_upper_bound, AmountText wording) {
  return (is_upper_bound ? "≤ " : "") + wording(amount, is_upper_bound);
}

void add_tile(Markup& html, std::string_view label, const Figure& figure, AmountText wording,
              std::string_view remark) {
  const auto number = figure.amount.value;
  html << "<div><dt>" << label << "</dt><dd><b>"
       << (number ? amount_text(*number, figure.is_upper_bound, wording) : "unknown") << "</b>"
       << remark << "</dd></div>\n";
}

void add_cause(Markup& html, const Figure& figure) {
  html << sentence(figure.unknown->node, figure.unknown->reason) << ".";
}

struct Ranking {
  std::int64_t Profile::Step::* figure;
  bool is_upper_bound;
  AmountText wording;
};

void add_ranking(Markup& html, const analysis::Study& study, std::vector<Profile::Step> steps,
                 const Ranking& ranking) {
  const auto figure = ranking.figure;
  std::erase_if(steps, [&](const auto& one) { return one.*figure == 0; });
  if (steps.empty()) {
    html << R"(<p class="note">None.</p>)";
    return;
  }
  std::ranges::stable_sort(steps, std::greater(), figure);
  // Layers repeat, so nodes of one operator and one cost share an entry.
  struct Entry {
    NodeRef node;
    std::int64_t amount;
    std::int64_t others;
  };
  std::vector<Entry> entries;
  for (const Profile::Step& step : steps) {
    if (entries.size() == most_ranked && step.*figure < entries.back().amount) break;
    NodeRef node = step_node(study, step);
    const auto like = std::ranges::find_if(entries, [&](const Entry& one) {
      return one.amount == step.*figure && one.node.op == node.op;
    });
    if (like != entries.end()) {
      ++like->others;
    } else if (entries.size() < most_ranked) {
      entries.push_back({std::move(node), step.*figure, 0});
    }
  }
  html << R"(<ol class="ranking">)" << "\n";
  for (const auto& [node, amount, others] : entries) {
    const double share = static_cast<double>(amount) / static_cast<double>(entries[0].amount);
    html << R"(<li style="--share:)" << fmt::format("{:.1f}%", 100 * share) << R"("><span><b>)"
         << node.op << "</b> <code>" << node.name << "</code>";
    if (others > 0) html << " <i>and " << grouped(others) << " more</i>";
    html << "</span><span>"
         << (amount == too_much ? "too large"
                                : amount_text(amount, ranking.is_upper_bound, ranking.wording))
         << (others > 0 ? " each" : "") << "</span></li>\n";
  }
  html << "</ol>\n";
}

void add_curve(Markup& html, const Profile::Curve& curve) {
  html << "<figure><figcaption><h3><code>" << curve.symbol << "</code></h3>";
  if (!curve.held.empty()) html << "<span>at <code>" << curve.held << "</code></span>";
  if (!curve.followers.empty()) {
    html << "<span>with <code>" << listed(curve.followers, most_names)
         << "</code> changed where the conditions need it</span>";
  }
  html << R"(</figcaption><div class="plot curve"></div></figure>)" << "\n";
}

}  // namespace

NodeRef step_node(const analysis::Study& study, const Profile::Step& step) {
  return step.node == graph::none ? NodeRef{"with the inputs alone", "the start,"}
                                  : node_at(study, {step.node});
}

void add_sizes(Markup& html, const Profile& profile) {
  if (!profile.sizes.empty()) html << " at <code>" << profile.sizes << "</code>";
}

void add_tiles(Markup& html, const Profile& profile) {
  const Cost& cost = profile.cost;
  const auto parameters = cost.parameters.amount.value;
  html << R"(<dl class="tiles">)" << "\n";
  const bool has_session = cost.session_bytes.amount.known();
  if (has_session) {
    add_tile(html, "Session", cost.session_bytes, bytes_text, "of a default ONNX Runtime session");
  }
  add_tile(html, "Weights", cost.weight_bytes, bytes_text,
           parameters ? count_text(*parameters, false) + " parameters" : "");
  add_tile(html, "Peak", cost.peak_bytes, bytes_text, "of tensors other than weights");
  if (!has_session) {
    add_tile(html, "Total memory", cost.total_bytes, bytes_text,
             "with estimated scratch and copies");
  }
  add_tile(html, "Arithmetic", cost.macs, count_text, "multiply-accumulates");
  html << "</dl>\n";
  if (has_session)
    html << R"(<p class="note">The session takes )" << session_remarks(cost) << ".</p>\n";
  if (profile.sizes.empty()) return;
  html << R"(<p class="note">These figures are)";
  add_sizes(html, profile);
  html << ".</p>\n";
}

void add_live_memory(Markup& html, const Profile& profile) {
  const Figure& peak = profile.cost.peak_bytes;
  html << R"(<p class="note">The bytes held while each node runs)";
  add_sizes(html, profile);
  html << ". Nodes run in file order, and nothing is shared or done in place. Weights and "
          "Constant nodes are left out.";
  if (profile.live_is_upper_bound && !peak.unknown) {
    html << " Where contents decide a size or a branch, the plot shows the most it can be.";
  }
  html << "</p>\n";
  if (peak.unknown) {
    html << R"(<p class="callout warning">Only tensors of known size are counted, so the true )"
            "peak is unknown: ";
    add_cause(html, peak);
    html << "</p>\n";
  }
  const auto is_too_much = [](const Profile::Step& step) { return step.live_bytes == too_much; };
  if (profile.steps.empty() || std::ranges::any_of(profile.steps, is_too_much)) {
    html << R"(<p class="note">There is nothing to plot.</p>)";
    return;
  }
  std::string_view label = profile.live_is_upper_bound ? "peak at most" : "peak";
  if (peak.unknown) label = "most that is known";
  html << R"(<div class="plot" id="live" data-peak=")" << label << R"("></div>)" << "\n";
}

void add_curves(Markup& html, const Profile& profile, bool is_complete, bool has_limit) {
  html << R"(<p class="note">)";
  if (profile.cost.peak_bytes.unknown) {
    html << "There is nothing to plot, since the peak is unknown.";
  } else if (profile.curves.empty() && profile.without_curve.empty()) {
    html << "No input size varies.";
  }
  if (!profile.curves.empty()) {
    html
        << "Each dot is a size that "
        << (is_complete ? "runs" : "breaks no known condition or caution")
        << ". The lines between dots promise nothing, and a plot need not end at the largest size.";
    if (profile.live_is_upper_bound) html << " The figures are upper bounds.";
    if (has_limit) {
      html << " The limit applies to the total: "
           << (profile.cost.session_bytes.amount.known()
                   ? "what a default ONNX Runtime session takes."
                   : "weights, peak, scratch and copies.");
    }
  }
  if (!profile.without_curve.empty()) {
    html << " Not plotted: <code>" << listed(profile.without_curve, most_names) << "</code>.";
  }
  html << "</p>\n" << R"(<div class="columns">)" << "\n";
  for (const Profile::Curve& curve : profile.curves) add_curve(html, curve);
  html << "</div>\n";
}

void add_costliest_nodes(Markup& html, const analysis::Study& study, const Profile& profile) {
  const Cost& cost = profile.cost;
  html << R"(<p class="note">The nodes of the main graph)";
  add_sizes(html, profile);
  html << ". An If or a loop counts with its bodies.</p>\n"
       << R"(<div class="columns"><div id="most-arithmetic"><h3>Multiply-accumulates</h3>)";
  add_ranking(html, study, profile.steps,
              {&Profile::Step::macs, cost.macs.is_upper_bound, count_text});
  if (cost.macs.unknown) {
    html << R"(<p class="note">Some arithmetic is not counted: )";
    add_cause(html, cost.macs);
    html << "</p>";
  }
  html << R"(</div><div id="most-memory"><h3>Memory held while it runs</h3>)";
  add_ranking(html, study, profile.steps,
              {&Profile::Step::live_bytes, profile.live_is_upper_bound && !cost.peak_bytes.unknown,
               bytes_text});
  if (cost.peak_bytes.unknown) {
    html << R"(<p class="note">Only tensors of known size are counted.</p>)";
  }
  html << "</div></div>\n";
}

}  // namespace dimwise::render
