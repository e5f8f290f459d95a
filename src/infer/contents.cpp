#include "infer/contents.hpp"

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <utility>

#include "infer/inference.hpp"
#include "symbolic/polynomial.hpp"

namespace dimwise::infer {
namespace {

using graph::none;

constexpr std::size_t most_parts = 16;

/// Whether a valid index is still that index afterwards, and any other still invalid.
bool keeps_indices(DType from, DType to) {
  const bool is_readable = is_integer(from) || from == DType::float32 || from == DType::float64;
  return from == to || (is_readable && (to == DType::int32 || to == DType::int64));
}

class FlagSearch {
 public:
  FlagSearch(const graph::Model& model, std::span<const ScalarInput> scalars) {
    for (const ScalarInput& one : scalars) {
      const graph::TypeId type = model.values[one.input].declared;
      const bool is_bool = type != none && model.types[type].dtype == DType::boolean;
      candidates_[sym::node_of(one.element).only_symbol] = {one, is_bool, {}};
    }
  }

  /// Notes the values that tell the cases of `cond` apart. False if it reads other contents too.
  bool read(Cond cond) {
    if (!cond.known()) return false;
    if (!sym::depends_on_contents(cond)) return true;
    const sym::Node node = sym::node_of(cond);
    if (node.kind == sym::Kind::all || node.kind == sym::Kind::any) {
      const auto is_read = [this](Expr part) { return read(sym::as_cond(part)); };
      return std::cmp_equal(std::ranges::count_if(node.operands(), is_read), node.count);
    }
    const auto found = candidates_.find(node.only_symbol);
    if (found == candidates_.end()) return false;
    Candidate& flag = found->second;
    if (flag.is_bool) {
      flag.values = {0, 1};
      return true;
    }
    const auto test = sym::as_shifted_atom(node.operands()[0]);
    if (node.kind == sym::Kind::non_negative || !test || !test->atom.is(flag.scalar.element))
      return false;
    flag.values.insert(-test->sign * test->offset);
    return true;
  }

  [[nodiscard]] std::vector<Flag> flags() const {
    std::vector<Flag> flags;
    for (const auto& [id, one] : candidates_) {
      if (one.values.empty()) continue;
      flags.push_back({one.scalar.input, {one.values.begin(), one.values.end()}, !one.is_bool});
    }
    return flags;
  }

 private:
  struct Candidate {
    ScalarInput scalar;
    bool is_bool;
    std::set<std::int64_t> values;
  };

  std::map<sym::SymbolId, Candidate> candidates_;
};

}  // namespace

std::uint32_t Sources::add(Source source) {
  all_.push_back(std::move(source));
  return static_cast<std::uint32_t>(all_.size() - 1);
}

std::uint32_t Sources::of_input(graph::ValueId input) { return add({{{input}}, true}); }

std::uint32_t Sources::passed_on(Traits traits, std::span<Value* const> moved,
                                 const Value& output) {
  if (std::ranges::count(moved, none, &Value::source) != 0) return none;
  const Value& first = *moved.front();
  if (!keeps_indices(first.dtype, output.dtype)) return none;
  const bool stays_in_place = traits.has_any(keeps_axes) ||
                              (traits.has_any(no_op_at_same_shape) && first.shape.is(output.shape));
  if (moved.size() == 1 && (stays_in_place || !all_[first.source].has_input_axes))
    return first.source;
  Source joined;
  for (const Value* value : moved) {
    joined.parts.append(all_[value->source].parts);
    if (joined.parts.size() > most_parts) return none;
  }
  return add(std::move(joined));
}

std::uint32_t Sources::cut(const Value& whole, int axis, Expr first, Expr count) {
  if (whole.source == none || !all_[whole.source].has_input_axes) return none;
  for (const Expr bound : {first, count}) {
    if (!bound.known() || sym::depends_on_contents(bound)) return none;
  }
  return add({{{all_[whole.source].parts[0].input, axis, first, count}}});
}

void find_flags(const graph::Model& model, std::span<const ScalarInput> scalars,
                Inference& result) {
  FlagSearch search(model, scalars);
  for (const Visit& visit : result.visits) {
    if (!scalars.empty() && visit.fate != Fate::never_entered) search.read(visit.guard);
  }
  std::erase_if(result.element_demands, [&](const ElementDemand& demand) {
    if (!search.read(demand.when)) {
      result.mark_incomplete(demand.place, "limits an input's elements only on some runs");
    }
    const bool is_by_case = !demand.when.known() || sym::depends_on_contents(demand.when);
    if (is_by_case) result.limited_by_case.insert(demand.part.input);
    return is_by_case;
  });
  result.flags = search.flags();
}

}  // namespace dimwise::infer
