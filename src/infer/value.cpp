#include "infer/value.hpp"

#include <algorithm>

#include "symbolic/text.hpp"

namespace dimwise::infer {

std::optional<Dims> Shape::constants() const {
  Dims dims;
  for (const Expr size : *this) {
    const auto value = size.value();
    if (!value) return std::nullopt;
    dims.push_back(*value);
  }
  return dims;
}

bool Shape::is(const Shape& other) const {
  return std::ranges::equal(*this, other, [](Expr a, Expr b) { return a.is(b); });
}

Value Value::tensor(DType dtype, Shape shape) {
  Value value = unranked(dtype);
  value.has_rank = true;
  value.shape = std::move(shape);
  return value;
}

Value Value::unranked(DType dtype) {
  Value value;
  value.kind = TypeKind::tensor;
  value.dtype = dtype;
  return value;
}

bool Value::is_fully_known() const {
  if (kind == TypeKind::tensor) {
    return has_rank && dtype != DType::unknown && std::ranges::all_of(shape, &Expr::known);
  }
  if (kind == TypeKind::unknown || !extras) return false;
  if (kind == TypeKind::map) return true;
  if (extras->length.is(extras->items.size()) && (!extras->item || extras->length.is(0))) {
    return std::ranges::all_of(extras->items, &Value::is_fully_known);
  }
  return extras->length.known() && extras->item && extras->item->is_fully_known();
}

std::string to_string(const Shape& shape) {
  std::string text = "[";
  for (const Expr size : shape) {
    if (text.size() > 1) text += ", ";
    text += sym::to_string(size);
  }
  return text + "]";
}

}  // namespace dimwise::infer
