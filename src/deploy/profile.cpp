// The least, the usual and the greatest sizes of a TensorRT profile.
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "analysis/state.hpp"
#include "conditions/advice.hpp"
#include "conditions/everyday.hpp"
#include "conditions/points.hpp"
#include "cost/costing.hpp"
#include "deploy/formats.hpp"

namespace dimwise::deploy {
namespace {

using analysis::Ranges;
using analysis::State;
using analysis::Study;
using sym::Interval;
using sym::SymbolId;

/// A size that can come near this has no end of its own.
constexpr std::int64_t endless = std::int64_t{1} << 30;

class Profiler {
 public:
  Profiler(const Analysis& analysis, const ConfigOptions& options)
      : meant_(analysis.as_meant()),
        state_(State::of(meant_)),
        groups_(state_.naming().groups()),
        study_(state_.study()),
        options_(options),
        session_(study_),
        everyday_(everyday_clauses(study_)),
        rules_(analysis::conds_of(everyday_)) {
    // Sizes that were given have their way first, and the others follow.
    for (const bool has_end : {true, false}) {
      for (const infer::InputSymbol& input : study_.inference().input_symbols) {
        if (study_.symbol(input.id).range.has_high() == has_end) order_.push_back(input.id);
      }
    }
  }

  Config run() && {
    min_ = point_near([](SymbolId) { return 0; });
    for (const auto& [id, size] : min_) rules_.push_back(study_.symbol(id).expr >= size.low);
    const Ranges widest = greatest();
    const Ranges max = options_.max_memory ? within_memory(widest, *options_.max_memory) : widest;
    for (const auto& [id, size] : max) rules_.push_back(study_.symbol(id).expr <= size.low);
    config_.min_shapes = shapes_at(min_);
    config_.opt_shapes = shapes_at(usual(max));
    config_.max_shapes = shapes_at(max);
    note_limits(max);
    return std::move(config_);
  }

 private:
  [[nodiscard]] Ranges point_near(const std::function<std::int64_t(SymbolId)>& target) const {
    Ranges targets;
    for (const SymbolId id : order_) targets[id] = Interval::exactly(target(id));
    auto point = find_point(study_, rules_, targets, order_);
    if (!point)
      throw Error("cannot-configure",
                  "no sizes were found that meet all of the model's conditions");
    return std::move(*point);
  }

  /// Only memory can end a size that is open, and only one.
  Ranges greatest() {
    std::vector<std::string> open;
    const std::vector<sym::Cond> own_rules = rules_;
    Ranges first;
    for (;;) {
      const Ranges point = point_near([](SymbolId) { return endless; });
      const auto is_open = [&](SymbolId id) {
        return !study_.symbol(id).range.has_high() && point.at(id).low > endless / 64;
      };
      const auto id = std::ranges::find_if(order_, is_open);
      if (open.empty()) first = point;
      if (id == order_.end()) break;
      open.push_back(study_.symbol(*id).name);
      open_ = *id;
      rules_.push_back(study_.symbol(*id).expr <= std::max<std::int64_t>(min_.at(*id).low, 4096));
    }
    if (open.size() > (options_.max_memory ? 1 : 0)) throw open_range(open, meant_);
    rules_ = own_rules;
    return first;
  }

  [[nodiscard]] bool fits(const Ranges& point, std::int64_t limit) const {
    const Figure memory =
        analysis::Costing(redo_at(study_, point)).cost().session_bytes_with_changing_sizes;
    const auto bytes = memory.amount.value ? memory.amount.value : memory.at_most;
    if (!bytes && point == min_) {
      throw Error("cannot-configure",
                  "the memory of a session is not known" +
                      (memory.unknown
                           ? ": " + analysis::sentence(memory.unknown->node, memory.unknown->reason)
                           : ""));
    }
    return bytes && *bytes <= limit;
  }

  /// The open size shrinks, or if there is none, all do in step.
  [[nodiscard]] Ranges within_memory(const Ranges& widest, std::int64_t limit) const {
    const auto scaled = [&](double share) {
      return point_near([&](SymbolId id) {
        const auto least = static_cast<double>(std::max<std::int64_t>(min_.at(id).low, 1));
        const bool stays = open_ && study_.symbol(id).range.has_high();
        return stays || (open_ && id != *open_)
                   ? widest.at(id).low
                   : std::llround(least *
                                  std::pow(static_cast<double>(widest.at(id).low) / least, share));
      });
    };
    const bool fits_least = fits(min_, limit);
    if (fits_least && !open_ && fits(widest, limit)) return widest;
    Ranges best = scaled(0);
    if (!fits_least || !fits(best, limit))
      throw Error("cannot-configure", fmt::format("a session needs more than {} even for {}",
                                                  bytes_text(limit), sizes_text(study_, best)));
    constexpr int halvings = 24;
    double low = 0;
    double high = 1;
    Ranges too_large;
    for (int i = 0; i < halvings; ++i) {
      const double middle = (low + high) / 2;
      Ranges point = scaled(middle);
      const bool is_fine = point == best || (point != too_large && fits(point, limit));
      (is_fine ? low : high) = middle;
      (is_fine ? best : too_large) = std::move(point);
    }
    return best;
  }

  [[nodiscard]] SymbolId symbol_named(const std::string& name) const {
    const auto group = std::ranges::find(groups_, name, &analysis::SizeGroup::short_name);
    const infer::InputSymbol* found = study_.find_symbol(name);
    if (found == nullptr && group != groups_.end())
      found = study_.find_symbol(group->members.front());
    if (found == nullptr)
      throw Error("unknown-symbol", fmt::format("the model has no input size '{}'", name));
    return found->id;
  }

  Ranges usual(const Ranges& max) {
    Ranges wanted;
    for (const auto& [name, size] : options_.opt)
      wanted[symbol_named(name)] = Interval::exactly(std::clamp<std::int64_t>(size, -1, endless));
    std::ranges::stable_partition(order_, [&](SymbolId id) { return wanted.contains(id); });
    Ranges point = point_near([&](SymbolId id) {
      return wanted.contains(id) ? wanted.at(id).low : (min_.at(id).low + max.at(id).low + 1) / 2;
    });
    for (const auto& [id, size] : wanted) {
      if (point.at(id) == size) continue;
      throw Error("invalid-option",
                  fmt::format("{} {}={} is no everyday size within the ranges (try {})",
                              study_.options().names.opt, study_.symbol(id).name, size.low,
                              point.at(id).low));
    }
    return point;
  }

  [[nodiscard]] bool is_dynamic(graph::ValueId input) const {
    const graph::Model& model = study_.model();
    const auto is_open = [](const graph::DeclaredDim& dim) { return dim.size < 0; };
    return !analysis::declares_shape(model, input) ||
           std::ranges::any_of(
               graph::Model::view(model.dims, model.types[model.values[input].declared].dims),
               is_open);
  }

  std::map<std::string, Dims> shapes_at(const Ranges& point) {
    const auto particular = redo_at(study_, point);
    if (particular->fails())
      throw Error("cannot-configure",
                  fmt::format("the model does not run at {}: give narrower ranges",
                              sizes_text(study_, point)));
    if (const auto& gap = particular->inference().incomplete; gap && !doubt_)
      doubt_ = analysis::sentence(node_at(*particular, gap->place), gap->reason);
    std::map<std::string, Dims> shapes;
    for (const graph::ValueId input : study_.graph().inputs) {
      const std::string name(study_.model().values[input].name);
      if (study_.model().values[input].initializer != graph::none || !is_dynamic(input)) continue;
      const infer::Value& value = study_.inference().values[input];
      if (value.kind != graph::TypeKind::tensor)
        throw Error("cannot-configure",
                    fmt::format("TensorRT takes only tensors, and the input '{}' is none", name));
      const auto shape = analysis::shape_at(value, point);
      if (!shape)
        throw Error("open-range", fmt::format("the input '{}' declares no shape: give one with {}",
                                              name, study_.options().names.input_shapes));
      if (!shape->empty()) shapes[name] = *shape;
    }
    return shapes;
  }

  void note(const char* code, std::string message, std::string detail = {}) {
    config_.diagnostics.push_back(
        {Severity::note, code, {}, std::move(message), std::move(detail)});
  }

  void note_limits(const Ranges& max) {
    if (config_.min_shapes.empty())
      note("no-profile", "no input is dynamic, so TensorRT needs no profile");
    Ranges box;
    Ranges short_of_their_ends;
    for (const auto& [id, size] : max) {
      box[id] = {min_.at(id).low, size.low};
      const auto alone = find_point(study_, analysis::conds_of(everyday_),
                                    {{id, Interval::exactly(endless)}}, {&id, 1});
      if (!alone || alone->at(id).low <= size.low) continue;
      const bool is_given = study_.symbol(id).range.has_high();
      const bool is_squeezed = !is_given && alone->at(id).low < endless / 64;
      if (is_squeezed && size == min_.at(id) && !options_.max_memory)
        throw open_range({study_.symbol(id).name}, meant_);
      if (is_given || is_squeezed || id == open_) short_of_their_ends[id] = size;
    }
    if (!short_of_their_ends.empty()) {
      note("profile-narrowed",
           fmt::format("the profile ends at {}, so that the greatest sizes {} together",
                       sizes_text(study_, short_of_their_ends),
                       options_.max_memory ? "run and fit" : "run"));
    }
    for (const analysis::Advice& advice : advice_on(study_, everyday_)) {
      if (!analysis::satisfied(advice.rules, box))
        note("beyond-profile",
             fmt::format("a profile cannot say that {} must be {}: see to that in each request",
                         advice.subject, advice.words));
    }
    if (doubt_) note("profile-unproved", "with some contents, these sizes may still fail", *doubt_);
  }

  Analysis meant_;
  const State& state_;
  const std::vector<analysis::SizeGroup>& groups_;
  const Study& study_;
  const ConfigOptions& options_;
  Study::Session session_;
  std::vector<analysis::Clause> everyday_;
  /// Those, and the corners that are chosen so far.
  std::vector<sym::Cond> rules_;
  std::vector<SymbolId> order_;
  Ranges min_;
  std::optional<SymbolId> open_;
  std::optional<std::string> doubt_;
  Config config_;
};

}  // namespace

Config tensorrt_profile(const Analysis& analysis, const ConfigOptions& options) {
  return Profiler(analysis, options).run();
}

}  // namespace dimwise::deploy
