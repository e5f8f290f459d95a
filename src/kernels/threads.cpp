#include "kernels/threads.hpp"

#include <algorithm>
#include <atomic>

#include "kernels/kernels.hpp"
#include "platform/fork.hpp"

#if defined(_OPENMP)
#include <omp.h>
#endif

namespace dimwise::kernels {
namespace {

std::atomic<int> chosen_limit{0};
std::atomic<bool> is_forked{false};

// OpenMP's threads do not survive a fork, and a child that waits for them hangs. Registered on
// loading, since another library may have started those threads.
[[maybe_unused]] const bool handles_forks =
    platform::call_in_forked_children([] { is_forked = true; });

}  // namespace

int thread_limit() {
#if defined(_OPENMP)
  if (is_forked || omp_in_parallel() != 0) return 1;
  const int chosen = chosen_limit;
  return chosen > 0 ? chosen : omp_get_max_threads();
#else
  return 1;
#endif
}

void set_thread_limit(int count) { chosen_limit = std::max(count, 0); }

void share(std::int64_t count, std::int64_t most_threads, RangeWork work, const void* context) {
  const auto threads = std::min<std::int64_t>({thread_limit(), most_threads, count});
  if (threads <= 1) return work(context, 0, count);
  const auto start_of = [=](std::int64_t part) {
    return (count / threads * part) + std::min(part, count % threads);
  };
#if defined(_OPENMP)
#pragma omp parallel for num_threads(static_cast<int>(threads)) schedule(static)
#endif
  for (std::int64_t part = 0; part < threads; ++part) {
    work(context, start_of(part), start_of(part + 1));
  }
}

}  // namespace dimwise::kernels
