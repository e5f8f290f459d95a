#include "conditions/roles.hpp"

#include <algorithm>
#include <array>

#include "conditions/ties.hpp"
#include "infer/operators.hpp"

namespace dimwise::analysis {
namespace {

using infer::InputSymbol;
using infer::Shape;

const infer::Value& first_holder(const Study& study, const InputSymbol& input) {
  return study.inference().values[input.axes[0].input];
}

/// The roles that convolutions, pools and recurrent layers show. The first node to show one counts.
class NodeRoles {
 public:
  explicit NodeRoles(const Study& study)
      : study_(study), model_(study.model()), roles_(study.inference().input_symbols.size()) {}

  std::vector<std::string_view> run() && {
    std::vector<infer::Traits> traits;
    for (const graph::Operator& op : model_.operators) {
      const infer::OperatorRecord* const record = infer::record_of(op);
      traits.push_back(record == nullptr ? infer::no_traits : record->traits);
    }
    for (const graph::Node& node : model_.nodes) {
      const infer::Traits own = traits[node.op];
      if (!own.has_any(infer::slides_a_window | infer::steps_through_time)) continue;
      const auto inputs = model_.inputs_of(node);
      if (inputs.empty() || inputs[0] == graph::none) continue;
      const Shape& shape = study_.inference().values[inputs[0]].shape;
      if (shape.rank() < 3) continue;
      own.has_any(infer::slides_a_window) ? note_window(shape) : note_steps(node, shape);
    }
    return std::move(roles_);
  }

 private:
  /// Null unless the size follows from one input size alone.
  [[nodiscard]] const InputSymbol* source_of(sym::Expr size) const {
    const sym::SymbolId id = sym::node_of(size).only_symbol;
    return id < roles_.size() ? &study_.inference().input_symbols[id] : nullptr;
  }

  void note(sym::Expr size, std::string_view role) {
    const InputSymbol* const input = source_of(size);
    if (input != nullptr && roles_[input->id].empty()) roles_[input->id] = role;
  }

  void note_window(const Shape& shape) {
    constexpr std::array<std::string_view, 3> from_the_end{"width", "height", "depth"};
    if (sym::node_of(shape[0]).kind == sym::Kind::symbol) note(shape[0], "batch");
    note(shape[1], "channels");
    for (int back = 0; back < std::min(shape.rank() - 2, 3); ++back) {
      const sym::Expr size = shape.at(-1 - back);
      const InputSymbol* const input = source_of(size);
      if (input == nullptr) continue;
      // Sound and its spectra often go through the convolutions of images.
      const Shape& fed = first_holder(study_, *input).shape;
      const bool is_wave = fed.rank() < 3 || fed[1].is(1) || fed.back().is(1);
      note(size, fed.rank() > 3 ? from_the_end[back] : is_wave ? "samples" : "frames");
    }
  }

  void note_steps(const graph::Node& node, const Shape& shape) {
    const graph::Attribute* const layout = infer::find_attribute(model_, node, "layout", nullptr);
    const int time = layout != nullptr && layout->integer == 1 ? 1 : 0;
    note(shape[time], "seq");
    note(shape[1 - time], "batch");
  }

  const Study& study_;
  const graph::Model& model_;
  std::vector<std::string_view> roles_;
};

/// Without one, a size that is joined with others is only repeated or padded, and is no past.
bool has_other_length(const Study& study, const InputSymbol& input) {
  return std::ranges::any_of(study.inference().input_symbols, [&](const InputSymbol& other) {
    return other.id != input.id && !leads_its_inputs(study, other);
  });
}

std::string_view role_by_place(const Study& study, const InputSymbol& input) {
  const Shape& shape = first_holder(study, input).shape;
  const int rank = shape.rank();
  const int axis = input.axes[0].axis;
  if (leads_its_inputs(study, input)) return "batch";
  // An image has a few channels, before its two long axes or after them.
  for (const int height : {2, 1}) {
    if (rank != 4 || shape[height == 2 ? 1 : 3].value().value_or(5) > 4) continue;
    if (shape[height].is_constant() || shape[height + 1].is_constant()) continue;
    if (axis == height || axis == height + 1) return axis == height ? "height" : "width";
  }
  return rank > 2 && axis == rank - 2 ? "seq" : "";
}

}  // namespace

bool leads_its_inputs(const Study& study, const InputSymbol& input) {
  return input.axes[0].axis == 0 &&
         (input.axes.size() > 1 || first_holder(study, input).shape.rank() > 1);
}

std::vector<std::string_view> roles_of(const Study& study) {
  const Study::Session session(study);
  const Ties ties = find_ties(study);
  std::vector<std::string_view> roles = NodeRoles(study).run();
  for (const InputSymbol& input : study.inference().input_symbols) {
    std::string_view& role = roles[input.id];
    const infer::Value& holder = first_holder(study, input);
    const bool counts_tokens = is_integer(holder.dtype) && holder.shape.rank() == 2 &&
                               input.axes[0].axis == 1 && role != "batch";
    if (ties.is_sum[input.id]) {
      role = "total";
    } else if (counts_tokens) {
      role = "seq";
    } else if (input.is_past && input.axes[0].axis > 0 && role.empty() &&
               has_other_length(study, input)) {
      role = "past";
    } else if (role.empty()) {
      role = role_by_place(study, input);
    }
  }
  return roles;
}

}  // namespace dimwise::analysis
