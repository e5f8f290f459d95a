// Adapts OpenCV's cv::Mat and cv::Mat_.
#pragma once

#include <opencv2/core/mat.hpp>

#include "dimwise/contract/adapter.hpp"

namespace dimwise {

/// An image is [rows, cols, channels], even with one channel. A Mat of more dimensions, such as a
/// network's blob, has an axis for its channels only if there are several.
template <std::derived_from<cv::Mat> T>
struct TensorAdapter<T> {
  static Dims shape(const cv::Mat& mat) {
    if (mat.dims <= 2) return {mat.rows, mat.cols, mat.channels()};
    Dims sizes(mat.size.p, mat.size.p + mat.dims);
    if (mat.channels() > 1) sizes.push_back(mat.channels());
    return sizes;
  }
  static DType dtype(const cv::Mat& mat) {
    switch (mat.depth()) {
      case CV_8U: return DType::uint8;
      case CV_8S: return DType::int8;
      case CV_16U: return DType::uint16;
      case CV_16S: return DType::int16;
      case CV_32S: return DType::int32;
      case CV_16F: return DType::float16;
      case CV_32F: return DType::float32;
      case CV_64F: return DType::float64;
      default: return DType::unknown;
    }
  }
  static void* data(const cv::Mat& mat) { return mat.data; }
  static Dims strides(const cv::Mat& mat) {
    Dims strides(shape(mat).size(), 1);
    for (int axis = 0; axis < mat.dims; ++axis) {
      strides[axis] = static_cast<std::int64_t>(mat.step1(axis));
    }
    return strides;
  }
};

}  // namespace dimwise
