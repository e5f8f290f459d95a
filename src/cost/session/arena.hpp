// The two allocators of ONNX Runtime, as far as they decide how many pages are touched.
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

namespace dimwise::session {

using ChunkId = std::uint32_t;

/// Regions that are cut into chunks. A free chunk merges with its free neighbours.
class Chunks {
 public:
  static constexpr ChunkId no_chunk = 0xffffffff;

  struct Chunk {
    std::int64_t offset;
    std::int64_t size;
    std::uint32_t region;
    ChunkId before = no_chunk;
    ChunkId after = no_chunk;
    bool is_free = false;
  };

  const Chunk& operator[](ChunkId id) const { return chunks_[id]; }

  /// Takes the smallest free chunk of at least this size, if there is one.
  ChunkId take_best_fit(std::int64_t size);
  /// A region of its own, taken whole.
  ChunkId add_region(std::uint32_t region, std::int64_t size);
  /// Frees what a taken chunk has past this size.
  void trim(ChunkId id, std::int64_t size);
  void give_back(ChunkId id);

 private:
  ChunkId add(const Chunk& chunk);
  void list(ChunkId id);
  void unlist(ChunkId id);
  void absorb_next(ChunkId id);

  std::vector<Chunk> chunks_;
  std::vector<ChunkId> unused_ids_;
  /// The free ones, by size.
  std::vector<std::pair<std::int64_t, ChunkId>> free_;
};

/// It grows by regions of doubling size, and never shrinks.
class Arena {
 public:
  ChunkId take(std::int64_t size);
  void give_back(ChunkId id) { chunks_.give_back(id); }

  /// The part of each region that has been in use, and the regions' tables.
  [[nodiscard]] std::int64_t resident_bytes() const { return resident_; }
  /// The most that a request adds to that, if it needs a region of its own.
  static std::int64_t region_bytes(std::int64_t size);

 private:
  ChunkId add_region(std::int64_t size);

  Chunks chunks_;
  /// By region.
  std::vector<std::int64_t> touched_;
  std::int64_t next_region_size_ = std::int64_t{1} << 20;
  std::int64_t resident_ = 0;
};

/// Gives each tensor of a run a place in one block: the tightest gap, or else the end.
class Pattern {
 public:
  Pattern();

  ChunkId take(std::int64_t size);
  void give_back(ChunkId id) { chunks_.give_back(id); }

  [[nodiscard]] std::int64_t block_bytes() const { return end_; }

 private:
  Chunks chunks_;
  std::int64_t end_ = 0;
};

}  // namespace dimwise::session
