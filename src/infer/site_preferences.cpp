// What a rule says that no size must meet: what its node was made for, and what it leaves to the
// contents of the inputs.
#include <algorithm>

#include "infer/driver.hpp"
#include "infer/formulas.hpp"
#include "infer/site.hpp"

namespace dimwise::infer {

void Site::prefer(Preference preference) {
  if (driver_.is_for_rewriting() || preference.size.is(preference.other) ||
      (preference.size.is_constant() && preference.other.is_constant())) {
    return;
  }
  const Cond guard = without_data(driver_.guard());
  preference.when = sym::depends_on_contents(guard) ? true : guard;
  preference.place = driver_.place_of(id_);
  driver_.ledger().prefer(preference);
}

void Site::prefer_equal(Expr a, Expr b) {
  if (a.is(1) || b.is(1)) return;
  if (a.is_constant()) std::swap(a, b);
  Preference preference{Preference::Kind::equal, a, b};
  int holders = 0;
  for (int i = 0; b.value() > 1 && i < input_count(); ++i) {
    for (int axis = 0; has_rank(i) && axis < shape(i).rank(); ++axis) {
      if (!shape(i)[axis].is(b)) continue;
      preference.value = ++holders == 1 ? model_.inputs_of(node_)[i] : graph::none;
      preference.axis = axis;
    }
  }
  prefer(preference);
}

void Site::prefer_at_most(Expr size, Expr most) { prefer({Preference::Kind::at_most, size, most}); }

void Site::prefer_to_fit(Expr count, int input, int axis) {
  const Expr size = has_rank(input) ? shape(input)[axis] : Expr::unknown();
  // A fixed count of a dynamic axis is a cap, and meant to be missed.
  if (count.is_constant() || !count.known() || !size.known() || count.is(size)) return;
  if (size.is_constant()) {
    return prefer({.kind = Preference::Kind::at_most,
                   .size = count,
                   .other = size,
                   .value = model_.inputs_of(node_)[input],
                   .axis = axis});
  }
  const std::vector<sym::SymbolId> own = sym::symbols_in(size);
  const std::vector<sym::SymbolId> read = sym::symbols_in(count);
  if (std::ranges::find_first_of(own, read) == own.end())
    prefer({Preference::Kind::covers, count, size});
}

void Site::demand_of_elements(std::uint32_t source, ElementDemand demand) {
  demand.when = sym::simplify(demand.when) && driver_.guard();
  if (driver_.is_for_rewriting() || demand.when.is_false()) return;
  driver_.ledger().note_doubt();
  const auto is_open = [](Expr bound) { return bound.known() && sym::depends_on_contents(bound); };
  if (source == graph::none || is_open(demand.least) || is_open(demand.most)) {
    return incomplete(fmt::format("takes {} from an input in a way that no guard can follow",
                                  demand.is_divisor ? "divisors" : "indices"));
  }
  demand.place = driver_.place_of(id_);
  for (const InputPart& part : driver_.ledger().sources()[source].parts) {
    demand.part = part;
    driver_.ledger().demand_of_elements(demand);
  }
}

void Site::limit_contents(int input, Cond checked, Expr least, Expr most,
                          std::optional<int> column) {
  const Value& indices = this->input(input);
  demand_of_elements(
      column ? driver_.ledger().sources().cut(indices, indices.shape.rank() - 1, *column, 1)
             : indices.source,
      {.when = checked, .least = least, .most = most});
}

void Site::divide_by_contents(int input) {
  demand_of_elements(this->input(input).source, {.when = true, .is_divisor = true});
}

}  // namespace dimwise::infer
