// Every kernel against a plain loop, on random layouts, for each instruction set of this machine.
#include "kernels/kernels.hpp"

#include <gtest/gtest.h>
#include <hwy/targets.h>

#ifndef _WIN32
#include <sys/wait.h>
#include <unistd.h>
#endif

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>
#include <random>
#include <utility>
#include <vector>

namespace dimwise::kernels {
namespace {

using std::int64_t;
using Sizes = std::vector<int64_t>;

/// Strides for some sizes, the offset of the first element, and the elements that must exist.
struct Layout {
  Sizes strides;
  int64_t first = 0;
  int64_t extent = 1;
};

class Kernels : public testing::TestWithParam<int64_t> {
 protected:
  void SetUp() override { hwy::SetSupportedTargetsForTest(GetParam()); }
  void TearDown() override { hwy::SetSupportedTargetsForTest(0); }

  int64_t below(int64_t limit) { return static_cast<int64_t>(random_() % limit); }

  Sizes draw_sizes(int64_t rank, int64_t most_elements) {
    const Sizes choices{1, 2, 2, 3, 3, 4, 4, 5, 7, 8, 9, 16, 17, 31, 33, 70, 130, 300, 1100};
    Sizes sizes;
    for (int64_t count = 1; std::ssize(sizes) < rank;) {
      const int64_t size = below(60) == 0 ? 0 : choices[below(std::ssize(choices))];
      if (count * size > most_elements) continue;
      count *= std::max<int64_t>(size, 1);
      sizes.push_back(size);
    }
    return sizes;
  }

  /// Axes in any order, now and then with gaps, reversed or, for an input, repeated.
  Layout draw_layout(const Sizes& sizes, bool is_input) {
    Sizes order(sizes.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::shuffle(order, random_);
    Layout layout{Sizes(sizes.size())};
    for (const int64_t axis : order) {
      if (is_input && below(12) == 0) continue;
      const int64_t stride = layout.extent + (below(10) == 0 ? 1 : 0);
      const int64_t size = std::max<int64_t>(sizes[axis], 1);
      const bool is_reversed = below(12) == 0;
      layout.strides[axis] = is_reversed ? -stride : stride;
      layout.first += is_reversed ? (size - 1) * stride : 0;
      layout.extent += (size - 1) * stride;
    }
    return layout;
  }

  /// The offset of every element, in row-major order.
  static Sizes offsets_of(const Sizes& sizes, const Sizes& strides, int64_t first) {
    Sizes offsets{first};
    for (std::size_t axis = 0; axis < sizes.size(); ++axis) {
      Sizes longer;
      for (const int64_t offset : offsets) {
        for (int64_t i = 0; i < sizes[axis]; ++i) longer.push_back(offset + (i * strides[axis]));
      }
      offsets = std::move(longer);
    }
    return offsets;
  }

  template <class T>
  std::vector<T> draw_numbers(int64_t count) {
    std::vector<T> numbers(count);
    for (T& number : numbers) number = static_cast<T>(below(7) - 3);
    return numbers;
  }

  void check_copy(const Sizes& sizes, const Layout& from, const Layout& to, int64_t element) {
    std::vector<std::uint8_t> in(from.extent * element);
    for (std::uint8_t& byte : in) byte = static_cast<std::uint8_t>(random_());
    std::vector<std::uint8_t> out(to.extent * element, 7);
    std::vector<std::uint8_t> expected = out;
    const Sizes reads = offsets_of(sizes, from.strides, from.first);
    const Sizes writes = offsets_of(sizes, to.strides, to.first);
    for (std::size_t i = 0; i < reads.size(); ++i) {
      std::memcpy(&expected[writes[i] * element], &in[reads[i] * element], element);
    }
    std::vector<Axis> axes;
    axes.reserve(sizes.size());
    for (std::size_t i = 0; i < sizes.size(); ++i)
      axes.push_back({sizes[i], from.strides[i], to.strides[i]});
    copy(&out[to.first * element], &in[from.first * element], element, axes);
    ASSERT_TRUE(out == expected) << element << " bytes " << testing::PrintToString(sizes)
                                 << testing::PrintToString(from.strides)
                                 << testing::PrintToString(to.strides);
  }

  template <class Out, class In>
  static Out reduced_plainly(Reduction reduction, const In* in, const Sizes& offsets) {
    long double total = reduction == Reduction::all || reduction == Reduction::prod ? 1 : 0;
    if (reduction == Reduction::min || reduction == Reduction::max) total = in[offsets[0]];
    for (const int64_t offset : offsets) {
      const long double next = in[offset];
      switch (reduction) {
        case Reduction::sum:
        case Reduction::mean: total += next; break;
        case Reduction::prod: total *= next; break;
        case Reduction::min: total = std::isnan(next) || next < total ? next : total; break;
        case Reduction::max: total = std::isnan(next) || next > total ? next : total; break;
        case Reduction::any: total = total != 0 || next != 0 ? 1 : 0; break;
        case Reduction::all: total = total != 0 && next != 0 ? 1 : 0; break;
      }
    }
    return static_cast<Out>(reduction == Reduction::mean ? total / offsets.size() : total);
  }

  template <class In, class Out>
  void check_reduce(Reduction reduction, DType type, int64_t most_elements) {
    const Sizes sizes = draw_sizes(1 + below(4), reduction == Reduction::prod ? 12 : most_elements);
    const auto kept_count = below(std::ssize(sizes) + 1);
    const Sizes kept_sizes(sizes.begin(), sizes.begin() + kept_count);
    const Layout from = draw_layout(sizes, true);
    const Layout to = draw_layout(kept_sizes, false);
    const Sizes members = offsets_of({sizes.begin() + kept_count, sizes.end()},
                                     {from.strides.begin() + kept_count, from.strides.end()}, 0);
    if (members.empty() && (reduction == Reduction::min || reduction == Reduction::max)) return;
    std::vector<In> in = draw_numbers<In>(from.extent);
    if (is_floating(type) && below(3) == 0)
      in[below(from.extent)] = std::numeric_limits<In>::quiet_NaN();
    std::vector<Axis> axes;
    axes.reserve(sizes.size());
    for (int64_t i = 0; i < std::ssize(sizes); ++i) {
      axes.push_back({sizes[i], from.strides[i], i < kept_count ? to.strides[i] : 0});
    }
    std::vector<Out> out(to.extent);
    reduce(reduction, type, &out[to.first], &in[from.first], std::span(axes).first(kept_count),
           std::span(axes).subspan(kept_count));
    const Sizes reads = offsets_of(kept_sizes, from.strides, from.first);
    const Sizes writes = offsets_of(kept_sizes, to.strides, to.first);
    for (std::size_t i = 0; i < reads.size(); ++i) {
      const double expected = reduced_plainly<Out>(reduction, &in[reads[i]], members);
      const double actual = out[writes[i]];
      ASSERT_TRUE(std::isnan(expected) ? std::isnan(actual) : std::abs(actual - expected) <= 1e-6)
          << actual << " for " << expected << ": " << static_cast<int>(reduction) << " keeping "
          << kept_count << testing::PrintToString(sizes) << testing::PrintToString(from.strides);
    }
  }

  /// `sizes` are two batch axes, then rows, columns and the inner axis.
  template <class T>
  void check_multiply(DType type, const Sizes& sizes) {
    const Layout a = draw_layout({sizes[0], sizes[1], sizes[2], sizes[4]}, true);
    const Layout b = draw_layout({sizes[0], sizes[1], sizes[3], sizes[4]}, true);
    const Sizes results{sizes[0], sizes[1], sizes[2], sizes[3]};
    const Layout to = draw_layout(results, false);
    const std::vector<T> left = draw_numbers<T>(a.extent);
    const std::vector<T> right = draw_numbers<T>(b.extent);
    std::vector<T> out(to.extent, 99);
    const std::vector<ProductAxis> batch{{sizes[0], a.strides[0], b.strides[0], to.strides[0]},
                                         {sizes[1], a.strides[1], b.strides[1], to.strides[1]}};
    multiply(type, &out[to.first], &left[a.first], &right[b.first],
             {{sizes[2], a.strides[2], 0, to.strides[2]},
              {sizes[3], 0, b.strides[2], to.strides[3]},
              {sizes[4], a.strides[3], b.strides[3], 0},
              batch});
    const Sizes rows = offsets_of(results, {a.strides[0], a.strides[1], a.strides[2], 0}, a.first);
    const Sizes columns =
        offsets_of(results, {b.strides[0], b.strides[1], 0, b.strides[2]}, b.first);
    const Sizes writes = offsets_of(results, to.strides, to.first);
    // Of a large product, a sample is enough.
    for (std::size_t i = 0; i < writes.size(); i += 1 + (writes.size() / 3001)) {
      int64_t sum = 0;
      for (int64_t k = 0; k < sizes[4]; ++k) {
        sum += static_cast<int64_t>(left[rows[i] + (k * a.strides[3])] *
                                    right[columns[i] + (k * b.strides[3])]);
      }
      ASSERT_EQ(out[writes[i]], static_cast<T>(sum))
          << testing::PrintToString(sizes) << testing::PrintToString(a.strides)
          << testing::PrintToString(b.strides) << testing::PrintToString(to.strides);
    }
  }

 private:
  std::mt19937_64 random_{static_cast<std::uint64_t>(GetParam())};
};

TEST_P(Kernels, CopyAnyLayout) {
  for (int round = 0; round < 500 && !HasFailure(); ++round) {
    const Sizes sizes = draw_sizes(below(6), round % 100 == 0 ? 200000 : 3000);
    check_copy(sizes, draw_layout(sizes, true), draw_layout(sizes, false),
               Sizes{1, 2, 4, 8, 16, 3}[round % 6]);
  }
}

TEST_P(Kernels, CopyChannelsAndTiles) {
  for (const int64_t element : {1, 2, 4, 8, 16}) {
    for (const int64_t few : {2, 3, 4, 5, 37}) {
      check_copy({few, 67}, {{67, 1}, 0, few * 67}, {{1, few}, 0, few * 67}, element);
      check_copy({few, 67}, {{1, few}, 0, few * 67}, {{67, 1}, 0, few * 67}, element);
    }
  }
}

TEST_P(Kernels, CopyPixelsWithGapsAndInReverse) {
  for (int round = 0; round < 400 && !HasFailure(); ++round) {
    const int64_t channels = 1 + below(4);
    const int64_t pixels = 60 + below(50);
    const int64_t step = below(3) - 1;
    const int64_t pitch = (channels + below(4)) * (below(3) == 0 ? -1 : 1);
    // The memory ends with the last element, so that a sanitizer sees any read past it.
    const int64_t span = ((pixels - 1) * std::abs(pitch)) + ((channels - 1) * std::abs(step)) + 1;
    const int64_t first = (pitch < 0 ? (pixels - 1) * -pitch : 0) + (step < 0 ? channels - 1 : 0);
    const Sizes written = below(2) == 0 ? Sizes{channels, 1} : Sizes{1, pixels};
    check_copy({pixels, channels}, {{pitch, step}, first, span}, {written, 0, pixels * channels},
               Sizes{1, 1, 2, 4}[round % 4]);
  }
}

TEST_P(Kernels, ReducePixelsOfAFewChannels) {
  constexpr int64_t height = 38;
  constexpr int64_t width = 1900;
  for (const int64_t channels : {1, 3, 4}) {
    const int64_t row = width * channels;
    const std::vector<std::uint8_t> in = draw_numbers<std::uint8_t>(height * row);
    const Axis channel{channels, 1, 1};
    std::vector<double> means(channels);
    const Axis all{height * width, channels, 0};
    reduce(Reduction::mean, DType::uint8, means.data(), in.data(), {&channel, 1}, {&all, 1});
    const Sizes pixels = offsets_of({all.size}, {channels}, 0);
    for (int64_t i = 0; i < channels; ++i) {
      EXPECT_DOUBLE_EQ(means[i], reduced_plainly<double>(Reduction::mean, &in[i], pixels));
    }

    std::vector<std::uint8_t> pooled(in.size() / 4);
    const std::vector<Axis> kept{
        {height / 2, 2 * row, row / 2}, {width / 2, 2 * channels, channels}, channel};
    const std::vector<Axis> window{{2, row, 0}, {2, channels, 0}};
    reduce(Reduction::max, DType::uint8, pooled.data(), in.data(), kept, window);
    const Sizes corners =
        offsets_of({height / 2, width / 2, channels}, {2 * row, 2 * channels, 1}, 0);
    const Sizes members{0, channels, row, row + channels};
    for (std::size_t i = 0; i < corners.size(); ++i) {
      ASSERT_EQ(pooled[i], reduced_plainly<std::uint8_t>(Reduction::max, &in[corners[i]], members));
    }
  }
}

TEST_P(Kernels, ConvertAnyLayout) {
  for (int round = 0; round < 100 && !HasFailure(); ++round) {
    const Sizes sizes = draw_sizes(1 + below(4), round % 10 == 0 ? 50000 : 1000);
    const Layout from = draw_layout(sizes, true);
    const Layout to = draw_layout(sizes, false);
    const std::vector<std::int8_t> in = draw_numbers<std::int8_t>(from.extent);
    const std::vector<double> scale = draw_numbers<double>(round % 2 == 0 ? sizes[0] : 1);
    const double bias = 100;
    std::vector<Axis> axes(sizes.size());
    for (std::size_t i = 0; i < sizes.size(); ++i)
      axes[i] = {sizes[i], from.strides[i], to.strides[i]};
    const Axis channel = round % 2 == 0 ? std::exchange(axes[0], {}) : Axis{};
    std::vector<std::uint16_t> out(to.extent);
    convert(&out[to.first], DType::uint16, &in[from.first], DType::int8, axes,
            {channel, scale, {&bias, 1}});
    const Sizes reads = offsets_of(sizes, from.strides, from.first);
    const Sizes writes = offsets_of(sizes, to.strides, to.first);
    for (std::size_t i = 0; i < reads.size(); ++i) {
      ASSERT_EQ(out[writes[i]], (in[reads[i]] * scale[i * scale.size() / reads.size()]) + bias);
    }
  }
}

TEST_P(Kernels, CopyRowsThatCompeteForCacheSets) {
  constexpr int64_t rows = 150;
  constexpr int64_t columns = 131;
  for (const int64_t element : {1, 4, 8}) {
    for (const int64_t in_pitch : {columns, 2048 / element}) {
      for (const int64_t out_pitch : {rows, 2048 / element}) {
        check_copy({rows, columns}, {{in_pitch, 1}, 0, rows * in_pitch},
                   {{1, out_pitch}, 0, columns * out_pitch}, element);
      }
    }
  }
}

TEST_P(Kernels, CopyPastTheCache) {
  constexpr int64_t rows = 2051;
  constexpr int64_t columns = 2100;
  std::vector<std::uint64_t> in(rows * columns);
  std::iota(in.begin(), in.end(), 0);
  std::vector<std::uint64_t> out(in.size());
  const std::vector<Axis> axes{{rows, columns, 1}, {columns, 1, rows}};
  copy(out.data(), in.data(), sizeof(std::uint64_t), axes);
  int64_t misplaced = 0;
  const std::uint64_t* next = out.data();
  for (std::uint64_t column = 0; column < columns; ++column) {
    for (std::uint64_t row = 0; row < rows; ++row)
      misplaced += *next++ != (row * columns) + column ? 1 : 0;
  }
  EXPECT_EQ(misplaced, 0);
}

TEST_P(Kernels, ReduceAnyLayout) {
  using enum Reduction;
  for (int round = 0; round < 100 && !HasFailure(); ++round) {
    const int64_t most = round % 50 == 0 ? 300000 : 2000;
    for (const Reduction reduction : {sum, mean, min, max, prod}) {
      check_reduce<float, float>(reduction, DType::float32, most);
      check_reduce<double, double>(reduction, DType::float64, 2000);
    }
    check_reduce<std::int8_t, int64_t>(round % 2 == 0 ? sum : prod, DType::int8, 2000);
    check_reduce<std::uint16_t, std::uint16_t>(round % 2 == 0 ? min : max, DType::uint16, 2000);
    check_reduce<std::uint8_t, std::uint8_t>(round % 2 == 0 ? min : max, DType::uint8, 20000);
    check_reduce<std::uint8_t, std::uint64_t>(sum, DType::uint8, 20000);
    check_reduce<std::int32_t, double>(mean, DType::int32, 2000);
    check_reduce<float, std::uint8_t>(round % 2 == 0 ? any : all, DType::float32, 20);
  }
}

TEST_P(Kernels, ReduceManyRowsOfAnyWidth) {
  // Two blocks of rows with a gap between them, so that their loops do not merge.
  constexpr int64_t rows = 150;
  for (const int64_t width : {2, 7, 8, 9, 31, 1023, 1030}) {
    const std::vector<float> in = draw_numbers<float>((2 * rows + 1) * width);
    const Axis kept{width, 1, 1};
    const std::vector<Axis> reduced{{2, (rows + 1) * width, 0}, {rows, width, 0}};
    const Sizes members = offsets_of({2, rows}, {reduced[0].in, width}, 0);
    std::vector<float> out(width);
    reduce(Reduction::sum, DType::float32, out.data(), in.data(), {&kept, 1}, reduced);
    for (int64_t i = 0; i < width; ++i) {
      ASSERT_EQ(out[i], reduced_plainly<float>(Reduction::sum, &in[i], members)) << width;
    }
  }
}

TEST_P(Kernels, KeepLongSumsAccurate) {
  constexpr int64_t count = 1 << 21;
  const std::vector<float> in(count, 0.1F);
  for (const int64_t width : {1, 32}) {
    std::vector<float> out(width);
    const Axis kept{width, 1, 1};
    const Axis summed{count / width, width, 0};
    reduce(Reduction::mean, DType::float32, out.data(), in.data(), {&kept, 1}, {&summed, 1});
    for (const float mean : out) EXPECT_NEAR(mean, 0.1F, 1e-7);
  }
}

TEST_P(Kernels, MultiplyAnyLayout) {
  for (int round = 0; round < 150 && !HasFailure(); ++round) {
    Sizes sizes = draw_sizes(3, 20000);
    sizes.insert(sizes.begin(), {1 + (below(2) * below(3)), 1 + (below(2) * below(3))});
    check_multiply<float>(DType::float32, sizes);
    if (round % 3 == 0) check_multiply<double>(DType::float64, sizes);
    if (round % 3 == 1) check_multiply<std::int32_t>(DType::int32, sizes);
    if (round % 3 == 2) check_multiply<std::int8_t>(DType::int8, sizes);
  }
  check_multiply<float>(DType::float32, {1, 1, 210, 37, 300});
  check_multiply<float>(DType::float32, {1, 1, 70, 15, 70});
  if (GetParam() == hwy::SupportedAndGeneratedTargets().front()) {
    for (int round = 0; round < 2; ++round)
      check_multiply<float>(DType::float32, {1, 1, 390, 385, 400});
  }
}

INSTANTIATE_TEST_SUITE_P(Targets, Kernels, testing::ValuesIn(hwy::SupportedAndGeneratedTargets()),
                         [](const auto& tested) { return hwy::TargetName(tested.param); });

#ifndef _WIN32
TEST(Threads, AreNotAwaitedInAForkedChild) {
  const std::vector<std::uint8_t> in(std::size_t{4} << 20U, 5);
  const auto copies = [&] {
    std::vector<std::uint8_t> out(in.size());
    const Axis all{std::ssize(in), 1, 1};
    copy(out.data(), in.data(), 1, {&all, 1});
    return out == in;
  };
  set_thread_limit(2);
  ASSERT_TRUE(copies());
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    _exit(copies() ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  set_thread_limit(0);
  EXPECT_EQ(status, 0);
}
#endif

}  // namespace
}  // namespace dimwise::kernels
