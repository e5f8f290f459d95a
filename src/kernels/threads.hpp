// Sharing work among threads.
#pragma once

#include <cstdint>

namespace dimwise::kernels {

/// Waking a thread costs about as much as moving this many bytes, so less stays on one.
inline constexpr std::int64_t bytes_worth_a_thread = std::int64_t{256} << 10;

using RangeWork = void (*)(const void* context, std::int64_t first, std::int64_t last);
void share(std::int64_t count, std::int64_t most_threads, RangeWork work, const void* context);

/// Calls `work(first, last)` on ranges that together cover [0, count). `bytes` measures the whole.
template <class Work>
void for_ranges(std::int64_t count, std::int64_t bytes, const Work& work) {
  if (count < 2 || bytes < 2 * bytes_worth_a_thread) return work(0, count);
  const RangeWork call = [](const void* context, std::int64_t first, std::int64_t last) {
    (*static_cast<const Work*>(context))(first, last);
  };
  share(count, bytes / bytes_worth_a_thread, call, &work);
}

}  // namespace dimwise::kernels
