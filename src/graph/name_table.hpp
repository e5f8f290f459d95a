// Finds a value, or a node, by its graph and name.
#pragma once

#include <bit>
#include <functional>
#include <string_view>
#include <vector>

#include "dimwise/core/compiler.hpp"
#include "graph/model.hpp"
#include "graph/name_hash.hpp"

namespace dimwise::graph {

/// Open addressing over ids; the keys stay in the values.
template <class Named>
class NameTable {
 public:
  explicit NameTable(const std::vector<Named>& values) : values_(values), slots_(64) {}

  [[nodiscard]] ValueId find(GraphId graph, std::string_view name) const {
    return slots_[locate(hash_of(graph, name), graph, name)].value;
  }

  /// Starts to fetch the key's slot, which in a large graph is seldom in the cache.
  void prefetch(GraphId graph, std::string_view name) const {
    detail::prefetch(&slots_[hash_of(graph, name) & (slots_.size() - 1)]);
  }

  /// The id under this key: the earlier one, or else `fresh`, which the caller then creates.
  ValueId insert(GraphId graph, std::string_view name, ValueId fresh) {
    reserve(1);
    const std::uint32_t hash = hash_of(graph, name);
    Slot& slot = slots_[locate(hash, graph, name)];
    if (slot.value == none) {
      slot = {hash, fresh};
      ++used_;
    }
    return slot.value;
  }

  void reserve(std::size_t more) {
    const std::size_t wanted = 2 * (used_ + more);
    if (wanted <= slots_.size()) return;
    std::vector<Slot> grown(std::bit_ceil(wanted));
    for (const Slot& slot : slots_) {
      if (slot.value == none) continue;
      std::size_t index = slot.hash & (grown.size() - 1);
      while (grown[index].value != none) index = (index + 1) & (grown.size() - 1);
      grown[index] = slot;
    }
    slots_ = std::move(grown);
  }

 private:
  struct Slot {
    std::uint32_t hash = 0;
    ValueId value = none;
  };

  static std::uint32_t hash_of(GraphId graph, std::string_view name) {
    return static_cast<std::uint32_t>(NameHash{}(name)) + graph * 0x9e3779b1U;
  }

  [[nodiscard]] std::size_t locate(std::uint32_t hash, GraphId graph, std::string_view name) const {
    const std::size_t mask = slots_.size() - 1;
    for (std::size_t index = hash & mask;; index = (index + 1) & mask) {
      const Slot& slot = slots_[index];
      if (slot.value == none) return index;
      if (slot.hash != hash) continue;
      if (values_[slot.value].graph == graph && values_[slot.value].name == name) return index;
    }
  }

  const std::vector<Named>& values_;
  std::vector<Slot> slots_;
  std::size_t used_ = 0;
};

}  // namespace dimwise::graph
