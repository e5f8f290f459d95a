#include "dimwise/adapters/opencv.hpp"

#include "check.hpp"

int main() {
  const cv::Mat image(6, 8, CV_16UC3);
  const cv::Mat crop = image(cv::Rect(1, 2, 4, 3));
  REQUIRE(try_match<"uint16 6 8 c, 3 4 c where c == 3">(image, crop));
  REQUIRE(&element<std::uint16_t>(crop, {1, 2, 1}) == &image.at<cv::Vec3w>(3, 3)[1]);
  REQUIRE(try_match<"int32 2 5 1, 0 0 1">(cv::Mat_<int>(2, 5), cv::Mat()));

  const int sizes[] = {2, 3, 4};
  const cv::Mat blob(3, sizes, CV_32F);
  REQUIRE(try_match<"float32 2 3 4">(blob) && !try_match<"uint8 ...">(blob));
  REQUIRE(&element<float>(blob, {1, 2, 3}) == &blob.at<float>(1, 2, 3));
}
