#include "dimwise/adapters/onnxruntime.hpp"

#include "check.hpp"

int main() {
  const auto memory = Ort::MemoryInfo::CreateCpu(OrtDeviceAllocator, OrtMemTypeDefault);
  std::int64_t ids[6] = {};
  const std::int64_t shape[] = {2, 3};
  std::vector<Ort::Value> values;
  values.push_back(Ort::Value::CreateTensor(memory, ids, 6, shape, 2));
  const Ort::Value& value = values[0];
  REQUIRE(try_match<"int64 2 n, 2 n">(value, value.GetConst()) && !try_match<"int32 ...">(value));
  REQUIRE(&element<std::int64_t>(value, {1, 1}) == &ids[4] && dimwise::is_on_host(value));
  REQUIRE(try_match<"[]">(Ort::Value::CreateTensor(memory, ids, 1, shape, 0)));
#if ORT_API_VERSION >= 24
  static_assert(dimwise::detail::dtype_from_ort(ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT2) ==
                dimwise::DType::uint2);
  static_assert(dimwise::detail::dtype_from_ort(ONNX_TENSOR_ELEMENT_DATA_TYPE_INT2) ==
                dimwise::DType::int2);
#endif
  REQUIRE(!try_match<"...">(Ort::Value(nullptr)));
  REQUIRE(!try_match<"...">(Ort::Value::CreateSequence(values)));
}
