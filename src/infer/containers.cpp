#include "infer/containers.hpp"

#include <utility>

#include "infer/formulas.hpp"
#include "infer/join.hpp"

namespace dimwise::infer {
namespace {

Value holding(TypeKind kind, DType dtype, Extras extras) {
  Value container;
  container.kind = kind;
  container.dtype = dtype;
  container.extras = std::make_shared<const Extras>(std::move(extras));
  return container;
}

Value listed_item(const std::vector<Value>& items, Expr index) {
  if (const auto i = index.value(); i && *i >= 0 && std::cmp_less(*i, items.size()))
    return items[*i];
  if (mentions_data(index)) index = Expr::unknown();
  Value item = items.back();
  for (std::size_t i = items.size() - 1; i-- > 0;) item = either(index == i, items[i], item);
  return item;
}

}  // namespace

Value container_of(TypeKind kind, DType dtype, std::vector<Value> items) {
  Extras extras;
  extras.length = items.size();
  if (std::cmp_greater(items.size(), most_listed_items)) {
    return container_of(kind, extras.length, listed_item(items, Expr::unknown()));
  }
  extras.items = std::move(items);
  return holding(kind, dtype, std::move(extras));
}

Value container_of(TypeKind kind, Expr length, Value item, Expr position) {
  const DType dtype = item.dtype;
  Extras extras;
  extras.length = length;
  extras.position = position;
  extras.item = std::make_shared<const Value>(std::move(item));
  return holding(kind, dtype, std::move(extras));
}

Expr length_of(const Value& container) {
  return container.extras ? container.extras->length : Expr::unknown();
}

bool lists_items(const Value& container) {
  return container.extras && container.extras->length.is(container.extras->items.size());
}

Value item_at(const Value& container, Expr index) {
  if (lists_items(container) && !container.extras->items.empty()) {
    return listed_item(container.extras->items, index);
  }
  if (!container.extras || !container.extras->item) {
    return container.kind == TypeKind::sequence && container.dtype != DType::unknown
               ? Value::unranked(container.dtype)
               : Value{};
  }
  Value item = *container.extras->item;
  if (const Expr position = container.extras->position; position.known()) {
    change_formulas(item, [&](Expr expr) { return with_symbol(expr, position, index); });
  }
  return item;
}

}  // namespace dimwise::infer
