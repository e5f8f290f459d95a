// One pass over a model: what is known of every value, and what every node demands.
#pragma once

#include <algorithm>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "dimwise/model/option_names.hpp"
#include "dimwise/model/runtime.hpp"
#include "graph/model.hpp"
#include "infer/content_bounds.hpp"
#include "infer/contents.hpp"
#include "infer/runtime.hpp"
#include "infer/value.hpp"
#include "symbolic/context.hpp"

namespace dimwise::infer {

class Site;
struct Stored;

struct Options {
  struct DimRange {
    std::string name;  ///< a symbol's name, or the dim_param it came from
    sym::Interval range;
  };
  struct InputShape {
    std::string input;
    Dims dims;
  };
  struct InputValue {
    std::string input;
    std::vector<std::string> elements;  ///< formulas
  };
  /// What the one element of an input is not.
  struct Exclusion {
    std::string input;
    std::vector<std::int64_t> values;
  };
  /// Input sizes, by the names that they have without it, which become one size of this name.
  struct Tie {
    std::string name;
    std::vector<std::string> members;
  };
  struct CustomRule {
    std::string domain;
    std::string name;
    std::function<void(Site&)> rule;
  };

  /// A range replaces the assumed minimum. A single size makes the axis a constant. These and the
  /// assumptions may also bound a size that depends on contents, though not for a rewrite.
  std::vector<DimRange> dims;
  std::vector<InputShape> input_shapes;
  std::vector<std::string> assumptions;
  std::vector<InputValue> values;
  std::vector<Exclusion> exclusions;
  std::vector<Tie> ties;
  /// These take precedence over built-in rules.
  std::vector<CustomRule> rules;
  bool freeze_initializers = false;
  /// Also assume what an earlier rewrite stored in the model.
  bool use_stored_assumptions = true;
  /// An earlier inference took these options. A size that they bound may not arise in this one.
  bool is_redone = false;
  /// Keep the values of every function call in `Inference::calls`, however many they are.
  bool keep_calls = false;

  /// Take axes of one name for one size, and sizes other than those of caches for at least 1.
  /// Without this, each axis has a size of its own, from 0, unless a formula here names it.
  bool trusts_names = true;
  /// Names whose axes have sizes of their own in any case, as in `Inference::untied`.
  std::vector<std::string> untied;
  /// The formulas serve a rewrite, and no reader. A demand then simplifies only the values after
  /// it, so that what is said of a value also holds on a run that fails later; a tangled size gets
  /// a symbol; and no size is assumed small enough for a float or an int32 to hold.
  bool for_rewriting = false;
  Runtime runtime = Runtime::onnxruntime;
  OptionNames names;
};

/// A dynamic size of the model's inputs.
struct InputSymbol {
  struct Axis {
    graph::ValueId input;
    int axis;
  };

  sym::SymbolId id = 0;  ///< its name and declared range are in the context
  std::string original;  ///< the dim_param as written
  /// Its name if all axes with that dim_param were one size.
  std::string shared_name;
  std::vector<Axis> axes;
  /// Under a tie, the names and the dim_params of its members.
  std::vector<std::string> aliases;
  bool is_cache = false;
  /// It is a cache's, and comes before what is added to it.
  bool is_past = false;

  /// Whether a size given under this name is also its size.
  [[nodiscard]] bool answers_to(std::string_view name) const {
    return name == shared_name || name == original || std::ranges::count(aliases, name) != 0;
  }
};

/// A node, and for one inside a function, the call that reached it.
struct Place {
  graph::NodeId node = graph::none;
  std::uint32_t call = graph::none;  ///< an index into `Inference::calls`
};

struct Call {
  Place caller;
  /// The values of the function's body and of the bodies within it. See `keep_calls`.
  std::vector<std::pair<graph::ValueId, Value>> values;
};

/// What may come of a body. Each overrules those before it.
enum class Fate : std::uint8_t { unseen, never_entered, always_fails, may_run };

using VisitId = std::uint32_t;

/// One time that inference went through a graph, and that stands for all the times that a run does.
struct Visit {
  graph::GraphId graph = graph::main_graph;
  /// The visit around it, and the node there that holds the body or calls the function.
  VisitId parent = graph::none;
  graph::NodeId node = graph::none;
  Fate fate = Fate::may_run;
  /// A run enters the body only if this holds.
  Cond guard = true;
  /// How often it runs each time that it is entered.
  Expr passes = 1;
  std::uint32_t call = graph::none;  ///< of a function: an index into `Inference::calls`
  /// One pass of a loop that was unrolled. It has the values of its body and of the bodies within.
  bool is_pass = false;
  std::vector<std::pair<graph::ValueId, Value>> values = {};
  /// The multiply-accumulates that custom rules stated for its nodes.
  std::map<graph::NodeId, Expr> stated_macs = {};
};

struct Demand {
  enum class Kind : std::uint8_t {
    condition,  ///< over input sizes only; necessary
    caution,    ///< over input sizes only
    contents,   ///< mentions a symbol that depends on contents
  };

  /// Simplified under the assumptions and the conditions before it, so it means what the node
  /// demands only together with those. Inside a body, it includes the branch's guard.
  Cond holds;
  Kind kind = Kind::condition;
  bool from_kernel = false;
  Place place;
  std::string why;  ///< continues the node's name
};

/// What a node would demand if it took no way out: if no axis of 1 were broadcast, no slice were
/// cut short, and no tensor were empty. Nothing is derived from it.
struct Preference {
  enum class Kind : std::uint8_t {
    equal,
    at_most,  ///< `size` is at most `other`
    covers,   ///< the node reads `size` of another input's `other`, and all if they are equal
  };

  Kind kind = Kind::equal;
  /// These mention only input sizes.
  Expr size;
  Expr other;
  Cond when = true;
  Place place = {};
  /// The axis whose size `other` is, if that is a number.
  graph::ValueId value = graph::none;
  int axis = 0;

  [[nodiscard]] Cond holds() const {
    return sym::implies(when, kind == Kind::at_most ? size <= other : size == other);
  }
};

/// What a node demands of the elements that a run feeds. Its formulas mention only input sizes.
struct ElementDemand {
  InputPart part;
  Cond when;
  /// Either may be unknown, for no limit.
  Expr least;
  Expr most;
  bool is_divisor = false;
  Place place;
};

/// Why something is unknown, or why the demands may not be all.
struct Gap {
  Place place;         ///< no node for a graph input
  std::string reason;  ///< continues the node's name
};

struct Finding {
  graph::Problem problem;
  std::uint32_t call = graph::none;
  /// If known, the input sizes that it concerns.
  Cond when = {};
  /// It does no harm in ONNX Runtime, at any size that a person chooses.
  bool is_minor = false;
};

/// Formulas in here belong to `algebra`, whose facts are left at what was assumed: the symbols'
/// declared ranges and `assumptions`. Conditions are not among those facts.
struct Inference {
  std::unique_ptr<sym::Context> algebra;
  /// Those that it answers for: the runtime's, without any for which the file is too new.
  Releases releases;
  std::vector<InputSymbol> input_symbols;
  /// The shared names to which `Options::input_shapes` gives several sizes.
  std::vector<std::string> untied;
  /// From `Options::assumptions`, and those that the model stores.
  std::vector<Cond> assumptions;
  /// What the options say of sizes that depend on contents.
  std::vector<ContentBound> content_bounds;
  /// Null unless the model stores any (stored.hpp).
  std::shared_ptr<const Stored> stored;

  /// By ValueId, with all conditions applied, in `sym::tidy` form. Graph inputs keep their own
  /// symbols. Values in a branch that is never taken, and those of functions, are unknown.
  std::vector<Value> values;
  std::vector<Call> calls;
  /// The main graph first, and each before those within it. A node that ran once for each rank of
  /// an input has none. Read them through a Traversal.
  std::vector<Visit> visits = std::vector<Visit>(1);
  /// For each symbol that depends on contents, by SymbolId: where it arose.
  std::vector<Place> symbol_places;

  /// In the order of the nodes. Those that earlier ones imply are left out.
  std::vector<Demand> demands;
  std::vector<Preference> preferences;
  /// Without those in the branches that `flags` choose.
  std::vector<ElementDemand> element_demands;
  std::vector<Flag> flags;
  /// The inputs on whose elements those branches make demands.
  std::set<graph::ValueId> limited_by_case;
  std::vector<Gap> gaps;
  /// By NodeId: it may fail on a run that has passed all nodes before it.
  std::vector<bool> is_unproved;
  /// By GraphId, over all the times that a body's node was met.
  std::vector<Fate> fates;
  /// The nodes at which ONNX Runtime's kernel departs from the specification on every run.
  std::vector<graph::NodeId> departures;
  /// The model's own problems first.
  std::vector<Finding> findings;
  /// Why the conditions may not be all: a node was not modelled, there is a caution, a size depends
  /// on contents, or the runtime does not take the model.
  std::optional<Gap> incomplete;
  /// It is `incomplete` only by the cautions among the demands.
  bool lacks_only_cautions = false;
  /// A caution is open, or was too wide to keep. Other sizes might show it more clearly.
  bool has_met_caution = false;
  /// Where the loader would go wrong if it knew the given sizes. A study without them tells if it
  /// does.
  std::optional<Finding> possible_misread;

  [[nodiscard]] bool complete() const { return !incomplete; }
  /// The first reason stays.
  void mark_incomplete(Place place, std::string_view why) {
    if (!incomplete) incomplete = {place, std::string(why)};
  }
};

/// Throws an Error for options that do not fit the model. Faults of the model are findings.
Inference infer(const graph::Model& model, const Options& options);

}  // namespace dimwise::infer
