#include "dimwise/adapters/torch.hpp"

// The headers of at::Tensor and its operators take several times as long to compile.
#include <ATen/EmptyTensor.h>

#include "check.hpp"

int main() {
  const at::TensorBase tensor = at::detail::empty_strided_cpu({2, 3}, {1, 2}, at::kFloat);
  REQUIRE(try_match<"float32 2 3">(tensor) && !try_match<"float16 ...">(tensor));
  REQUIRE(&element<float>(tensor, {1, 2}) == static_cast<float*>(tensor.data_ptr()) + 5);
  REQUIRE(dimwise::is_on_host(tensor));
  REQUIRE(try_match<"bfloat16[]">(at::detail::empty_cpu({}, at::kBFloat16)));

  const at::TensorBase meta = at::detail::empty_meta({4}, at::kLong);
  REQUIRE(try_match<"int64 4">(meta) && !dimwise::is_on_host(meta));
  REQUIRE(!try_match<"...">(at::TensorBase()));
}
