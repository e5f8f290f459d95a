// DIMWISE_EVERY_NTH: checks that run often at first, and then only now and then.
#pragma once

#include <cstdint>

#include "dimwise/core/compiler.hpp"

namespace dimwise::contract {

/// The calls of one site in one thread.
class Schedule {
 public:
  static constexpr std::int64_t default_period = 1000;

  /// Counts a call. If it is due, `advance` must follow.
  bool is_due() { return --wait_ == 0; }

  DIMWISE_COLD void advance(std::int64_t period) {
    constexpr int eager_calls = 10;
    if (runs_ < eager_calls) ++runs_;
    if (runs_ == eager_calls) gap_ = gap_ <= period / 2 ? gap_ * 2 : period > 1 ? period : 1;
    wait_ = gap_;
  }

 private:
  std::int64_t wait_ = 1;
  std::int64_t gap_ = 1;
  int runs_ = 0;
};

}  // namespace dimwise::contract

/// `DIMWISE_EVERY_NTH([period,] code)` runs the code on each of the first ten calls, and then at
/// gaps that double up to the period, 1000 by default. Each call site counts for itself, in each
/// thread. If the code has a comma outside parentheses and quotes, give the period.
#define DIMWISE_EVERY_NTH(first, ...)                                                      \
  DIMWISE_DETAIL_PICK(__VA_OPT__(DIMWISE_DETAIL_PERIOD, ) DIMWISE_DETAIL_DEFAULT_PERIOD, ) \
  (first __VA_OPT__(, ) __VA_ARGS__)

#define DIMWISE_DETAIL_PICK(first, ...) first
#define DIMWISE_DETAIL_DEFAULT_PERIOD(code) \
  DIMWISE_DETAIL_PERIOD(::dimwise::contract::Schedule::default_period, code)

#if defined(DIMWISE_NO_PERIODIC_CHECKS)
// The code is still compiled, so that it cannot go stale and its variables count as used.
#define DIMWISE_DETAIL_PERIOD(period, ...) \
  do {                                     \
    if (false) {                           \
      static_cast<void>(period);           \
      __VA_ARGS__;                         \
    }                                      \
  } while (false)
#else
#define DIMWISE_DETAIL_PERIOD(period, ...)                                     \
  do {                                                                         \
    static constinit thread_local ::dimwise::contract::Schedule dimwise_calls; \
    if (dimwise_calls.is_due()) [[unlikely]] {                                 \
      dimwise_calls.advance(static_cast<::std::int64_t>(period));              \
      __VA_ARGS__;                                                             \
    }                                                                          \
  } while (false)
#endif
