// Keeps the record of a pass: demands, gaps, findings, and the symbols made for contents.
#pragma once

#include <array>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "graph/name_hash.hpp"
#include "infer/inference.hpp"

namespace dimwise::infer {

/// The code of an error that only a run meets. In a branch it means that the branch is not taken.
inline constexpr std::string_view shape_mismatch = "shape-mismatch";

class Ledger {
 public:
  /// A point in the record, to return to or to take what followed.
  struct Mark {
    std::size_t demands;
    std::size_t preferences;
    std::size_t element_demands;
    std::size_t findings;
    std::size_t gaps;
    std::size_t departures;
    std::size_t calls;
    std::size_t visits;
    sym::SymbolId symbols;
    bool complete;
  };

  explicit Ledger(Inference& result) : result_(result) {}

  /// Proves the demand, or records it and learns from it. False if it is refuted.
  /// `why` is called only for a demand that is recorded.
  bool demand(Cond holds, bool from_kernel, Place place, const std::function<std::string()>& why);
  void caution(Cond holds, Place place, const std::function<std::string()>& why);

  /// Records it once, unless it mentions contents.
  void prefer(const Preference& preference);
  void demand_of_elements(const ElementDemand& demand) {
    result_.element_demands.push_back(demand);
  }
  [[nodiscard]] Sources& sources() { return sources_; }

  /// Records why something is unknown, and gives the index for `Value::gap`.
  std::uint32_t add_gap(Place place, std::string_view reason);
  /// A size depends on contents.
  void mark_open(Place place) {
    result_.mark_incomplete(place, "gives a size that depends on contents");
  }
  void note_caution() { result_.has_met_caution = true; }
  /// The running node may fail in a way that no demand states.
  void mark_incomplete(Place place, std::string_view why) {
    result_.mark_incomplete(place, why);
    ++doubts_;
  }
  /// The running node may fail on some contents of the inputs.
  void note_doubt() { ++doubts_; }
  /// Grows with each demand that is not proved, and is never taken back.
  [[nodiscard]] std::size_t doubts() const { return doubts_; }
  void report(Severity severity, std::string_view code, Place place, std::string message);

  /// A warning that waits for `report_departures`, as later conditions may rule `when` out.
  void add_departure(Cond when, Place place, std::string_view how);
  /// Warns of each kind of departure from the specification that can still happen, once.
  void report_departures(const graph::Model& model);

  /// A new symbol with a name of its own, made from `hint`.
  Expr add_symbol(std::string_view hint, sym::Origin origin, Expr low, Expr high, Place place);
  /// A size that the model computes from contents, with no bound, becomes one symbol that a user
  /// can bound: its name is the same whatever the input sizes are. Any other size stays as it is.
  Expr name_length(Expr size, Place place);
  /// Gives each unknown element of a small integer tensor a symbol, so that all its readers agree.
  void name_contents(Value& value, std::string_view name, Place place);

  [[nodiscard]] Mark mark() const;
  /// Removes and gives the demands recorded since the mark.
  std::vector<Demand> take_demands(const Mark& since);
  /// Removes the shape mismatches found since the mark, and gives the first.
  std::optional<Finding> take_mismatch(const Mark& since);
  /// Forgets what was recorded since the mark, except for findings. No value made since may stay.
  void undo(const Mark& since);
  /// As `undo`, findings included.
  void discard(const Mark& since);

 private:
  struct Departure {
    Cond when;
    Place place;
    std::string how;
  };

  std::string unused_name(std::string_view hint);

  Inference& result_;
  std::vector<Departure> departures_;
  Sources sources_;
  std::set<std::array<std::uint32_t, 5>> preferred_;
  /// The symbols for computed elements that have no upper bound.
  std::set<sym::SymbolId> loose_;
  /// By the handle of the size that each stands for.
  std::map<std::uint32_t, Expr> lengths_;
  graph::NameSet<std::string> names_;
  graph::NameMap<std::string, int> name_counts_;
  std::size_t names_seen_ = 0;
  std::size_t doubts_ = 0;
};

/// A tensor of integers or bools that is small enough for `Ledger::name_contents`, and has
/// elements that are not known.
bool has_unnamed_contents(const Value& value);

}  // namespace dimwise::infer
