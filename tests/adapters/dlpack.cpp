#include "dimwise/adapters/dlpack.hpp"

#include "check.hpp"

int main() {
  float values[7] = {};
  std::int64_t shape[] = {2, 3};
  DLManagedTensor managed{{values, {kDLCPU, 0}, 2, {kDLFloat, 32, 1}, shape, nullptr, 4}};
  DLTensor& tensor = managed.dl_tensor;
  REQUIRE(try_match<"float32 2 n, 2 n, 2 n, 2 n">(tensor, managed, &tensor, &managed));
  REQUIRE(&element<float>(tensor, {1, 1}) == &values[5] && dimwise::is_on_host(tensor));

  // As DLManagedTensorVersioned, which older versions of the header lack.
  struct Versioned {
    std::uint64_t flags;
    DLTensor dl_tensor;
  } locked{1, tensor};
  REQUIRE(!dimwise::is_writable(&locked) && dimwise::is_writable(Versioned{2, tensor}));

  std::int64_t transposed[] = {1, 2};
  tensor.strides = transposed;
  REQUIRE(&element<float>(tensor, {1, 1}) == &values[4]);
  tensor.dtype.lanes = 4;
  REQUIRE(!try_match<"float32 ...">(tensor));
  tensor.device.device_type = kDLCUDA;
  REQUIRE(!dimwise::is_on_host(tensor));
  REQUIRE(!try_match<"...">(static_cast<DLTensor*>(nullptr)));
}
