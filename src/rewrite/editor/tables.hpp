// Small tensors whose elements are formulas. Equal ones have one id.
#pragma once

#include <deque>
#include <string>
#include <string_view>
#include <unordered_map>

#include "infer/value.hpp"

namespace dimwise::rewrite {

using infer::Elements;
using sym::Expr;
using TableId = std::uint32_t;

struct Table {
  DType dtype = DType::int64;
  Dims dims;
  /// Of a floating-point table, which is always constant, these are the bits: 0.0 is not -0.0.
  Elements elements;
  bool is_constant = false;
};

class Tables {
 public:
  TableId intern(DType dtype, const Dims& dims, const Elements& elements);
  /// Of int64.
  TableId list(const Elements& elements) {
    return intern(DType::int64, {std::ssize(elements)}, elements);
  }
  TableId scalar(Expr element) { return intern(DType::int64, {}, {element}); }

  /// The reference stays valid.
  const Table& operator[](TableId id) const { return tables_[id]; }

 private:
  std::deque<Table> tables_;
  std::unordered_multimap<std::uint64_t, TableId> index_;
};

/// Whether a table can hold elements of this type.
bool is_tabular(DType dtype);
/// From and to the little-endian bytes of a constant.
Elements elements_in(std::string_view bytes, DType dtype);
std::string bytes_of(const Table& table);

inline std::uint64_t hash_step(std::uint64_t hash, std::uint64_t next) {
  return (hash ^ next ^ (hash >> 29U)) * 0x9e3779b97f4a7c15U;
}

}  // namespace dimwise::rewrite
