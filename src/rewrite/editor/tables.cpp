#include "rewrite/editor/tables.hpp"

#include <algorithm>

namespace dimwise::rewrite {

TableId Tables::intern(DType dtype, const Dims& dims, const Elements& elements) {
  std::uint64_t hash = hash_step(static_cast<std::uint64_t>(dtype), dims.size());
  for (const Expr element : elements) hash = hash_step(hash, element.handle());
  for (auto [entry, end] = index_.equal_range(hash); entry != end; ++entry) {
    const Table& table = tables_[entry->second];
    if (table.dtype == dtype && table.dims == dims &&
        std::ranges::equal(table.elements, elements, {}, &Expr::handle, &Expr::handle)) {
      return entry->second;
    }
  }
  const auto id = static_cast<TableId>(tables_.size());
  tables_.push_back({dtype, dims, elements, std::ranges::all_of(elements, &Expr::is_constant)});
  index_.emplace(hash, id);
  return id;
}

bool is_tabular(DType dtype) {
  if (is_integer(dtype)) return dtype_bits(dtype) >= 8;
  return dtype == DType::boolean || dtype == DType::float16 || dtype == DType::float32 ||
         dtype == DType::float64;
}

Elements elements_in(std::string_view bytes, DType dtype) {
  const int width = dtype_bits(dtype) / 8;
  const int spare = 64 - (8 * width);
  Elements elements;
  for (; std::ssize(bytes) >= width; bytes.remove_prefix(width)) {
    std::uint64_t bits = 0;
    for (int i = width; i-- > 0;) bits = (bits << 8U) | static_cast<unsigned char>(bytes[i]);
    elements.push_back(is_signed_integer(dtype) ? static_cast<std::int64_t>(bits << spare) >> spare
                                                : static_cast<std::int64_t>(bits));
  }
  return elements;
}

std::string bytes_of(const Table& table) {
  std::string bytes;
  for (const Expr element : table.elements) {
    auto bits = static_cast<std::uint64_t>(*element.value());
    for (int i = 0; i < dtype_bits(table.dtype); i += 8, bits >>= 8U) {
      bytes += static_cast<char>(bits & 0xffU);
    }
  }
  return bytes;
}

}  // namespace dimwise::rewrite
