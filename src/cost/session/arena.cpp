#include "cost/session/arena.hpp"

#include <algorithm>

namespace dimwise::session {
namespace {

constexpr std::int64_t chunk_unit = 256;
constexpr std::int64_t most_dead_bytes = std::int64_t{128} << 20;
constexpr std::int64_t largest_doubled_region = std::int64_t{1} << 30;

/// A region has a handle of 8 bytes for each unit, all of which are written at once.
std::int64_t table_bytes(std::int64_t region_size) { return region_size / chunk_unit * 8; }

std::int64_t rounded_up(std::int64_t size, std::int64_t unit) {
  return (std::max<std::int64_t>(size, 1) + unit - 1) / unit * unit;
}

}  // namespace

ChunkId Chunks::add(const Chunk& chunk) {
  if (unused_ids_.empty()) {
    chunks_.push_back(chunk);
    return static_cast<ChunkId>(chunks_.size() - 1);
  }
  const ChunkId id = unused_ids_.back();
  unused_ids_.pop_back();
  chunks_[id] = chunk;
  return id;
}

void Chunks::list(ChunkId id) {
  const std::pair entry(chunks_[id].size, id);
  chunks_[id].is_free = true;
  free_.insert(std::ranges::lower_bound(free_, entry), entry);
}

void Chunks::unlist(ChunkId id) {
  chunks_[id].is_free = false;
  free_.erase(std::ranges::lower_bound(free_, std::pair(chunks_[id].size, id)));
}

ChunkId Chunks::take_best_fit(std::int64_t size) {
  const auto found = std::ranges::lower_bound(free_, std::pair(size, ChunkId{0}));
  if (found == free_.end()) return no_chunk;
  const ChunkId id = found->second;
  chunks_[id].is_free = false;
  free_.erase(found);
  return id;
}

ChunkId Chunks::add_region(std::uint32_t region, std::int64_t size) {
  return add({.offset = 0, .size = size, .region = region});
}

void Chunks::trim(ChunkId id, std::int64_t size) {
  const Chunk whole = chunks_[id];
  if (whole.size == size) return;
  const ChunkId rest = add({whole.offset + size, whole.size - size, whole.region, id, whole.after});
  if (whole.after != no_chunk) chunks_[whole.after].before = rest;
  chunks_[id].after = rest;
  chunks_[id].size = size;
  list(rest);
}

void Chunks::absorb_next(ChunkId id) {
  const ChunkId next = chunks_[id].after;
  chunks_[id].size += chunks_[next].size;
  chunks_[id].after = chunks_[next].after;
  if (chunks_[id].after != no_chunk) chunks_[chunks_[id].after].before = id;
  unused_ids_.push_back(next);
}

void Chunks::give_back(ChunkId id) {
  const auto is_free = [this](ChunkId one) { return one != no_chunk && chunks_[one].is_free; };
  if (is_free(chunks_[id].after)) {
    unlist(chunks_[id].after);
    absorb_next(id);
  }
  if (is_free(chunks_[id].before)) {
    id = chunks_[id].before;
    unlist(id);
    absorb_next(id);
  }
  list(id);
}

ChunkId Arena::take(std::int64_t size) {
  size = rounded_up(size, chunk_unit);
  ChunkId id = chunks_.take_best_fit(size);
  if (id == Chunks::no_chunk) id = add_region(size);
  const Chunks::Chunk chunk = chunks_[id];
  if (chunk.size - size >= std::min(size, most_dead_bytes)) chunks_.trim(id, size);
  const std::int64_t more = std::max<std::int64_t>(chunk.offset + size - touched_[chunk.region], 0);
  touched_[chunk.region] += more;
  resident_ += more;
  return id;
}

ChunkId Arena::add_region(std::int64_t size) {
  const bool is_enough = size <= next_region_size_;
  while (size > next_region_size_) next_region_size_ *= 2;
  const std::int64_t region_size = next_region_size_;
  if (is_enough) next_region_size_ = std::min(2 * region_size, largest_doubled_region);
  resident_ += table_bytes(region_size);
  touched_.push_back(0);
  return chunks_.add_region(static_cast<std::uint32_t>(touched_.size() - 1), region_size);
}

std::int64_t Arena::region_bytes(std::int64_t size) { return size + table_bytes(2 * size); }

// The block lies in one endless region, whose last chunk is the worst fit for anything.
Pattern::Pattern() { chunks_.give_back(chunks_.add_region(0, std::int64_t{1} << 62)); }

ChunkId Pattern::take(std::int64_t size) {
  constexpr std::int64_t alignment = 64;
  size = rounded_up(size, alignment);
  const ChunkId id = chunks_.take_best_fit(size);
  chunks_.trim(id, size);
  end_ = std::max(end_, chunks_[id].offset + size);
  return id;
}

}  // namespace dimwise::session
