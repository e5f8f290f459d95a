// What inference knows about one value.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "dimwise/core/dtype.hpp"
#include "dimwise/core/small_vector.hpp"
#include "graph/model.hpp"
#include "symbolic/expr.hpp"

namespace dimwise::infer {

using graph::TypeKind;
using sym::Cond;
using sym::Expr;

/// Sizes of axes; any of them may be unknown.
class Shape : public SmallVector<Expr, 6> {
 public:
  using SmallVector::SmallVector;

  static Shape unknown(int rank) { return Shape(static_cast<std::size_t>(rank)); }
  static Shape of(const Dims& dims) { return {dims.begin(), dims.end()}; }

  [[nodiscard]] int rank() const { return static_cast<int>(size()); }
  /// Axes `first` up to but not including `last`.
  [[nodiscard]] Shape slice(int first, int last) const { return {begin() + first, begin() + last}; }
  /// Counted from the end if negative, and unknown if there is no such axis.
  [[nodiscard]] Expr at(int axis) const {
    return axis < -rank() || axis >= rank() ? Expr::unknown()
                                            : (*this)[axis < 0 ? axis + rank() : axis];
  }
  /// These sizes and then those.
  [[nodiscard]] Shape times(const Shape& more) const {
    Shape all = *this;
    all.append(more);
    return all;
  }
  [[nodiscard]] Expr count() const { return sym::product({data(), size()}); }
  /// The sizes, if all are constants.
  [[nodiscard]] std::optional<Dims> constants() const;
  /// Known and identical, axis by axis.
  [[nodiscard]] bool is(const Shape& other) const;
};

/// A small tensor's elements in row-major order; any of them may be unknown. A bool is 0 or 1, and
/// a floating-point element is a real formula (symbolic/real.hpp), already rounded to its type.
using Elements = SmallVector<Expr, 4>;

/// Rules compute the elements of outputs up to this size.
inline constexpr std::int64_t max_tracked_elements = 64;
/// No rule builds a shape of higher rank: the result is unknown instead.
inline constexpr int max_rank = 64;

/// Bounds on the elements of an integer or bool tensor. Either may be unknown.
struct ElementRange {
  Expr low;
  Expr high;
  /// Both bounds occur in the tensor on every run in which it is not empty.
  bool attained = false;
  /// If known: in row-major order, each element is this much above the one before.
  Expr step;
};

struct Value;

struct Alternative {
  Cond when;
  std::shared_ptr<const Value> value;
};

/// The parts of a Value that few values have.
struct Extras {
  /// Element ranges for each index of the last axis, as GatherND's coordinates need.
  std::vector<ElementRange> columns;

  /// A value whose rank depends on a branch. Exactly one alternative holds on any run. Rules never
  /// see these: the driver runs a rule once for each.
  std::vector<Alternative> alternatives;

  /// What a sequence, an optional or a map holds. For a sequence it describes every item, and its
  /// sizes may mention `position`.
  std::shared_ptr<const Value> item;
  /// A short sequence's items one by one, when `length` is the constant `items.size()`.
  std::vector<Value> items;
  /// Items in a sequence; 1 or 0 for an optional that is full or empty.
  Expr length;
  /// If known, a symbol that stands for an item's index.
  Expr position;
};

struct Value {
  TypeKind kind = TypeKind::unknown;
  /// A tensor's elements, those of the tensors in a sequence or an optional, or a map's keys.
  DType dtype = DType::unknown;
  bool has_rank = false;
  /// `elements` is filled in. Rules read inputs through `Site::elements`, which also loads
  /// constants.
  bool has_elements = false;
  /// Its shape is the file's claim, taken because the producer has no rule.
  bool is_declared = false;
  /// Its elements depend on those of a graph input, so as indices they are the caller's to keep in
  /// range.
  bool from_contents = false;
  Shape shape;
  Elements elements;
  ElementRange range;
  /// The constant that this value equals, element by element in row-major order.
  graph::TensorId constant = graph::none;
  /// If `from_contents`, which elements of which inputs it has (contents.hpp), where that is known.
  std::uint32_t source = graph::none;
  /// Why something about it is unknown: an index into `Inference::gaps`.
  std::uint32_t gap = graph::none;
  /// The `facts_version()` under which its formulas were last simplified.
  std::uint32_t version = 0;
  std::shared_ptr<const Extras> extras;

  static Value tensor(DType dtype, Shape shape);
  static Value unranked(DType dtype);

  void set_elements(Elements known) {
    elements = std::move(known);
    has_elements = true;
  }
  /// A tensor whose type, rank and sizes are all known, or a container of such.
  [[nodiscard]] bool is_fully_known() const;
};

/// "[batch, 3, ?]"
std::string to_string(const Shape& shape);

}  // namespace dimwise::infer
