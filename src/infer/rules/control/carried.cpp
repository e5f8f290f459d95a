#include "infer/rules/control/carried.hpp"

#include <algorithm>
#include <utility>

#include "infer/containers.hpp"
#include "infer/driver.hpp"
#include "infer/formulas.hpp"
#include "infer/rules/control/control.hpp"

namespace dimwise::infer {
namespace {

bool is_container(const Value& value) {
  return value.kind == TypeKind::sequence || value.kind == TypeKind::optional;
}

Value shape_only(const Value& value) {
  if (value.kind != TypeKind::tensor) return value;
  Value plain =
      value.has_rank ? Value::tensor(value.dtype, value.shape) : Value::unranked(value.dtype);
  plain.gap = value.gap;
  return plain;
}

}  // namespace

Carried::Carried(Site& site, Value initial) : site_(&site) {
  load_elements(site.model(), initial, max_tracked_elements);
  start_from(initial);
}

// The slots are a container's length, or a tensor's sizes and then its elements.
void Carried::start_from(const Value& initial) {
  slots_.clear();
  if (is_container(initial)) {
    slots_.push_back({.first = length_of(initial), .second = {}});
    const Expr position = add_counter(*site_, "item", Expr::unknown());
    form_ = container_of(initial.kind, slots_[0].first, shape_only(item_at(initial, position)),
                         position);
    form_.dtype = initial.dtype;
    return;
  }
  form_ = shape_only(initial);
  for (const Expr size : form_.shape) slots_.push_back({.first = size, .second = {}});
  if (!initial.has_elements || is_floating(initial.dtype)) return;
  for (const Expr element : initial.elements) {
    slots_.push_back({.first = element, .second = {}, .is_size = false});
  }
}

Expr Carried::formula(const Slot& slot, Expr pass) {
  switch (slot.pattern) {
    case Pattern::fixed: return slot.first;
    case Pattern::stepping: return slot.first + (slot.second - slot.first) * pass;
    case Pattern::settling: return sym::select(pass == 0, slot.first, slot.second);
    default: return Expr::unknown();
  }
}

Value Carried::at(Expr pass) {
  given_.clear();
  for (const Slot& slot : slots_) {
    Expr known = formula(slot, pass);
    if (!known.known() && slot.is_size && slot.first.known()) {
      known = site_->data_size("carried", slot.pattern == Pattern::growing ? slot.first : Expr(0),
                               Expr::unknown());
    }
    given_.push_back(known);
  }
  Value value = form_;
  if (is_abandoned_) {
    Driver& driver = site_->driver();
    value.gap = driver.ledger().add_gap(driver.place_of(site_->id()),
                                        "carries a value whose rank or kind changes");
  }
  if (is_container(form_)) {
    Extras extras = *form_.extras;
    extras.length = given_[0];
    value.extras = std::make_shared<const Extras>(std::move(extras));
    return value;
  }
  const auto sizes_end = given_.begin() + form_.shape.rank();
  value.shape = Shape(given_.begin(), sizes_end);
  if (sizes_end != given_.end()) value.set_elements(Elements(sizes_end, given_.end()));
  return value;
}

bool Carried::confirm_slot(Slot& slot, Expr given, Expr made, Expr counter,
                           sym::SymbolId first_local) {
  if (slot.pattern == Pattern::free || !slot.first.known()) return true;
  const Cond claim =
      slot.pattern == Pattern::growing ? made >= given : made == formula(slot, counter + 1);
  if (sym::proves(claim)) return true;
  slot.pattern = static_cast<Pattern>(static_cast<int>(slot.pattern) + 1);
  if (slot.pattern == Pattern::stepping) {
    slot.second = sym::tidy(with_symbol(made, counter, 0));
    if (!slot.second.known() || mentions_newer(slot.second, first_local))
      slot.pattern = Pattern::growing;
  }
  if (slot.pattern == Pattern::growing && !slot.is_size) slot.pattern = Pattern::free;
  return false;
}

// The claim about items is one Value whose sizes may mention the position, but not the pass.
bool Carried::confirm_items(const Value& made, Expr counter, sym::SymbolId first_local) {
  const Expr position = form_.extras->position;
  Value claimed = *form_.extras->item;
  const Value actual = shape_only(item_at(made, position));
  bool holds = true;
  if (slots_[0].first.is(0) && !claimed.has_rank && actual.has_rank && !has_guessed_items_) {
    // It starts empty, so guess that each pass appends what this one did.
    has_guessed_items_ = true;
    claimed = actual;
    claimed.gap = graph::none;  // the record of this pass is about to be discarded
    change_formulas(claimed, [&](Expr expr) {
      expr = sym::tidy(with_symbol(expr, counter, position));
      return mentions_newer(expr, first_local) ? Expr::unknown() : expr;
    });
    holds = false;
  } else if (claimed.kind != TypeKind::tensor) {
    holds = claimed.kind == TypeKind::unknown;
    claimed = {};
  } else if (claimed.has_rank &&
             (!actual.has_rank || actual.shape.rank() != claimed.shape.rank())) {
    claimed = Value::unranked(claimed.dtype);
    holds = false;
  } else {
    for (int axis = 0; axis < claimed.shape.rank(); ++axis) {
      Expr& size = claimed.shape[axis];
      if (!size.known() || sym::proves(position >= length_of(made) || size == actual.shape[axis]))
        continue;
      size = Expr::unknown();
      holds = false;
    }
  }
  const DType dtype = form_.dtype;
  form_ = container_of(form_.kind, slots_[0].first, std::move(claimed), position);
  form_.dtype = dtype;
  return holds;
}

bool Carried::confirm(const Value& made, Expr counter, sym::SymbolId first_local) {
  if (form_.kind == TypeKind::unknown) return true;
  if (made.kind != form_.kind ||
      (form_.has_rank && (!made.has_rank || made.shape.rank() != form_.shape.rank()))) {
    const bool had_claims = !slots_.empty() || form_.has_rank;
    abandon();
    return !had_claims;
  }
  if (is_container(form_)) {
    const bool keeps_length =
        confirm_slot(slots_[0], given_[0], length_of(made), counter, first_local);
    return confirm_items(made, counter, first_local) && keeps_length;
  }
  bool holds = true;
  const std::size_t rank = form_.shape.size();
  for (std::size_t i = 0; i < rank; ++i) {
    holds &= confirm_slot(slots_[i], given_[i], made.shape[i], counter, first_local);
  }
  // Elements are followed only while the shape stays as it is.
  if (!holds) slots_.resize(rank);
  for (std::size_t i = rank; i < slots_.size(); ++i) {
    const Expr element =
        i - rank < made.elements.size() ? made.elements[i - rank] : Expr::unknown();
    holds &= confirm_slot(slots_[i], given_[i], element, counter, first_local);
  }
  return holds;
}

void Carried::abandon() {
  form_ = form_.kind == TypeKind::tensor ? Value::unranked(form_.dtype) : Value{};
  slots_.clear();
  is_abandoned_ = true;
}

bool Carried::is_exact() const {
  const auto has_formula = [](const Slot& slot) { return slot.pattern < Pattern::growing; };
  const bool knows_items = !is_container(form_) || form_.extras->item->is_fully_known();
  return !is_abandoned_ && knows_items && std::ranges::all_of(slots_, has_formula);
}

}  // namespace dimwise::infer
