// Runs cases that were recorded from Python's einops, as JSON on the standard input.
//
// Each of "cases" has "op", "pattern", "shapes" and "axes", and then "error" or the results. Inputs
// are float64 and count from 0; for reduce and einsum, operand k holds n % 7 - 3 + k.
#include <cmath>
#include <cstdio>
#include <nlohmann/json.hpp>

#include "dimwise/einops.hpp"

namespace {

using namespace dimwise;
using nlohmann::json;

Dims dims_in(const json& list) { return to_dims(list.get<std::vector<std::int64_t>>()); }

std::vector<Dims> shapes_in(const json& list) {
  std::vector<Dims> shapes;
  for (const json& shape : list) shapes.push_back(dims_in(shape));
  return shapes;
}

bool has_values(const AnyArray& found, const json& shape, const json& values, double tolerance) {
  if (found.shape() != dims_in(shape)) return false;
  const AnyArray flat = found.clone();
  for (std::size_t i = 0; i < values.size(); ++i) {
    const double value = flat.type().dtype == DType::boolean
                             ? static_cast<double>(static_cast<const bool*>(flat.data())[i])
                             : static_cast<const double*>(flat.data())[i];
    const double expected = values[i];
    if (!(std::abs(value - expected) <= tolerance * std::abs(expected))) return false;
  }
  return true;
}

std::vector<AnyArray> inputs_of(const json& row) {
  const bool is_summed = row["op"] == "reduce" || row["op"] == "einsum";
  std::vector<AnyArray> inputs;
  for (const Dims& shape : shapes_in(row["shapes"])) {
    const Array<double> input(shape);
    const auto operand = static_cast<std::int64_t>(inputs.size());
    for (std::int64_t i = 0; i < input.size(); ++i) {
      input.data()[i] = static_cast<double>(is_summed ? (i % 7) - 3 + operand : i);
    }
    inputs.push_back(input.erased());
  }
  return inputs;
}

// Throws where dimwise refuses the case.
bool gives_the_results(const json& row) {
  const std::string op = row["op"];
  const std::string pattern = row["pattern"];
  const std::vector<AnyArray> inputs = inputs_of(row);
  const bool has_results = !row.contains("error");
  if (op == "parse_shape") {
    json sizes = json::object();
    for (const auto& [name, size] : parse_shape(inputs[0], pattern)) sizes[name] = size;
    return has_results && sizes == row["out"];
  }
  if (op == "pack") {
    const auto [packed, shapes] = pack(inputs, pattern);
    return has_results && has_values(packed, row["out_shape"], row["out"], 0) &&
           shapes == shapes_in(row["packed_shapes"]);
  }
  if (op == "unpack") {
    const auto pieces = unpack(inputs[0], shapes_in(row["packed_shapes"]), pattern);
    bool is_right = has_results && pieces.size() == row["outs"].size();
    for (std::size_t i = 0; is_right && i < pieces.size(); ++i) {
      is_right = has_values(pieces[i], row["out_shapes"][i], row["outs"][i], 0);
    }
    return is_right;
  }
  auto operation = Operation::rearrange;
  while (name_of(operation) != op && operation != Operation::einsum) {
    operation = static_cast<Operation>(static_cast<int>(operation) + 1);
  }
  const std::optional<Reduction> reduction = reduction_from_name(row.value("reduction", "sum"));
  if (!reduction) throw Error("bad-pattern", "there is no such reduction");
  std::vector<Binding> sizes;
  for (const auto& axis : row["axes"].items()) {
    sizes.emplace_back(axis.key(), axis.value().get<std::int64_t>());
  }
  const EinopsRecipe recipe(operation, pattern, *reduction);
  const AnyArray out =
      inputs.size() == 1 ? recipe.apply(inputs[0], sizes) : recipe.apply(inputs, sizes);
  const bool is_rounded = reduction == Reduction::mean || reduction == Reduction::prod;
  return has_results && has_values(out, row["out_shape"], row["out"], is_rounded ? 1e-12 : 0);
}

}  // namespace

int main() {
  const json cases = json::parse(stdin).at("cases");
  std::size_t passed = 0;
  for (const json& row : cases) {
    const Result<bool> outcome = attempt([&] { return gives_the_results(row); });
    if (outcome ? *outcome : row.contains("error")) {
      ++passed;
    } else {
      std::printf("%s\n  %.300s\n", outcome ? "differs" : outcome.error().what(),
                  row.dump().c_str());
    }
  }
  std::printf("%zu of %zu einops cases pass\n", passed, cases.size());
  return passed == cases.size() && passed != 0 ? 0 : 1;
}
