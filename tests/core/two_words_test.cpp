#include "dimwise/core/two_words.hpp"

#include <gtest/gtest.h>

#include <cstdint>
#include <random>

#include "dimwise/core/checked.hpp"

namespace dimwise::detail {
namespace {

TEST(Overflow, IsSeenAtTheEdges) {
  EXPECT_EQ(checked_add(int64_max - 1, 1), int64_max);
  EXPECT_FALSE(checked_add(int64_max, 1));
  EXPECT_EQ(checked_sub(-1, int64_min), int64_max);
  EXPECT_FALSE(checked_sub(0, int64_min));
  EXPECT_EQ(checked_mul(int64_min / 2, 2), int64_min);
  EXPECT_FALSE(checked_mul(int64_min, -1));
  EXPECT_FALSE(checked_mul(std::int64_t{1} << 32, std::int64_t{1} << 31));
}

#ifdef __SIZEOF_INT128__
__extension__ using Native = __int128;
__extension__ using Unsigned = unsigned __int128;

TwoWords twin_of(Native value) {
  return TwoWords{static_cast<std::int64_t>(value >> 64)} << 64 | static_cast<std::uint64_t>(value);
}

TEST(TwoWords, AgreeWithTheCompilersIntegers) {
  std::mt19937_64 random(1);
  const auto draw = [&] {
    const Native high = random() >> 2U;
    const Native size = (random() % 4 == 0 ? Native{1} << 125 : high << 64 | random());
    const Native value = (size >> random() % 126) + (random() % 3) - 1;
    return random() % 2 == 0 ? value : -value;
  };
  for (int round = 0; round < 20'000; ++round) {
    const Native a = draw();
    const Native b = draw();
    const auto count = static_cast<int>(random() % 128);
    const TwoWords x = twin_of(a);
    const TwoWords y = twin_of(b);
    ASSERT_TRUE(x + y == twin_of(a + b) && x - y == twin_of(a - b)) << round;
    ASSERT_TRUE(x * y == twin_of(static_cast<Native>(Unsigned(a) * Unsigned(b)))) << round;
    ASSERT_TRUE(b == 0 || (x / y == twin_of(a / b) && x % y == twin_of(a % b))) << round;
    ASSERT_TRUE((x >> count) == twin_of(a >> count)) << round;
    ASSERT_TRUE((x << count) == twin_of(static_cast<Native>(Unsigned(a) << count))) << round;
    ASSERT_EQ(x < y, a < b) << round;
    ASSERT_EQ(static_cast<double>(x), static_cast<double>(a)) << round;
    ASSERT_EQ(static_cast<std::int64_t>(x), static_cast<std::int64_t>(a)) << round;
  }
}
#endif

}  // namespace
}  // namespace dimwise::detail
