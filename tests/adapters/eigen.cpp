#include "dimwise/adapters/eigen.hpp"

#include <unsupported/Eigen/CXX11/Tensor>

#include "check.hpp"

int main() {
  const Eigen::MatrixXf matrix = Eigen::MatrixXf::Zero(3, 4);
  REQUIRE(try_match<"float32 3 n, n 3, n, 3 3">(matrix, matrix.transpose(), matrix.row(1),
                                                matrix * matrix.transpose()));
  REQUIRE(&element<float>(matrix.block(1, 1, 2, 3), {1, 2}) == &matrix(2, 3));
  REQUIRE(&element<float>(matrix.row(1), {2}) == &matrix(1, 2));
  // A vector of integers is a tensor, and not a shape.
  REQUIRE(try_match<"int32 2">(Eigen::Vector2i(5, 6)));

  const Eigen::Tensor<double, 3> tensor(2, 3, 4);
  REQUIRE(try_match<"float64 2 3 4">(tensor) && !try_match<"float32 ...">(tensor));
  REQUIRE(&element<double>(tensor, {1, 0, 2}) == &tensor(1, 0, 2));
  const Eigen::TensorMap<const Eigen::Tensor<double, 2, Eigen::RowMajor>> map(tensor.data(), 6, 4);
  REQUIRE(try_match<"6 4">(map) && &element<double>(map, {2, 1}) == &map(2, 1));
}
