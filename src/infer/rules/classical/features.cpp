// The operators of ai.onnx.ml that select, encode and scale features, and those on maps.
#include <memory>

#include "infer/rules/classical/families.hpp"
#include "infer/rules/classical/samples.hpp"
#include "infer/rules/network/operands.hpp"

namespace dimwise::infer::classical {
namespace {

using network::choice;
using network::set_type;

void array_feature_extractor(Site& site) {
  Shape x = site.shape(0, 1, max_rank);
  network::require_elements_below(site, 1, x.back(), "needs indices of its {} features");
  x.back() = site.has_rank(1) ? site.shape(1).count() : Expr::unknown();
  site.require_for_kernel(x.back() >= 1, "needs at least one index");
  // ONNX Runtime makes a row of a vector.
  if (x.rank() == 1) x.insert(x.begin(), 1);
  site.set_output(0, x);
}

void binarizer(Site& site) { site.set_output(0, site.shape(0)); }

void imputer(Site& site) {
  site.refuse(is_floating(site.dtype(0)) == site.reals("imputed_value_floats").empty(),
              "needs imputed values of its input's type");
  site.set_output(0, site.shape(0, 1, max_rank));
}

void normalizer(Site& site) {
  choice(site, "norm", {"MAX", "L1", "L2"});
  site.set_output(0, DType::float32, site.shape(0, 1, 2));
}

void scaler(Site& site) {
  const std::size_t scales = site.reals("scale").size();
  if (scales == 0 || scales != site.reals("offset").size()) {
    site.fail("needs as many offsets as scales, and at least one");
  }
  const Shape& x = site.shape(0, 1, max_rank);
  if (scales > 1) site.require(x[x.rank() > 1 ? 1 : 0] == scales, "needs {} features", scales);
  site.set_output(0, DType::float32, x);
}

void category_mapper(Site& site) {
  if (site.dtype(0) != DType::unknown) {
    set_type(site, 0, site.dtype(0) == DType::string ? DType::int64 : DType::string);
  }
  site.set_output(0, site.shape(0));
}

DType encoded_type(Site& site) {
  if (site.has_attribute("values_tensor")) return site.tensor("values_tensor").dtype;
  if (site.has_attribute("values_strings")) return DType::string;
  if (site.has_attribute("values_int64s")) return DType::int64;
  if (site.has_attribute("values_floats")) return DType::float32;
  site.fail("needs the values that it maps its keys to");
}

void label_encoder(Site& site) {
  if (site.opset() < 2) {
    category_mapper(site);
    return;
  }
  const auto count_of = [&](const std::string& prefix) {
    return site.reals(prefix + "floats").size() + site.integers(prefix + "int64s").size() +
           site.texts(prefix + "strings").size();
  };
  const std::string_view keys = site.dtype(0) == DType::string  ? "keys_strings"
                                : site.dtype(0) == DType::int64 ? "keys_int64s"
                                                                : "keys_floats";
  if (!site.has_attribute("keys_tensor") && !site.has_attribute("values_tensor")) {
    site.refuse(!site.has_attribute(keys) || count_of("keys_") != count_of("values_"),
                "needs {}, and a value for each", keys);
  }
  set_type(site, 0, encoded_type(site));
  site.set_output(0, site.shape(0));
}

void one_hot_encoder(Site& site) {
  const Labels categories = labels_in(site, "cats_strings", "cats_int64s");
  Shape x = site.shape(0, 0, max_rank - 1);
  x.push_back(categories.count);
  site.set_output(0, DType::float32, x);
  if (!site.flag("zeros", true)) site.incomplete("fails on a category that it does not list");
}

/// Each input is padded or cut to its stated width.
void feature_vectorizer(Site& site) {
  const auto widths = site.integers("inputdimensions");
  if (std::ssize(widths) != site.input_count()) {
    site.fail("needs one entry of inputdimensions for each input");
  }
  Expr rows;
  Expr total = 0;
  for (int i = 0; i < site.input_count(); ++i) {
    if (widths[i] < 0) site.fail("needs inputdimensions that are not negative");
    total += widths[i];
    if (!site.has_rank(i)) continue;
    const Shape& x = site.shape(i, 1, max_rank);
    const Expr own = x.rank() == 1 ? 1 : x[0];
    rows = rows.known() ? site.agree(rows, own, "needs inputs with the same number of rows") : own;
  }
  site.require_for_kernel(rows >= 1, "needs at least one row");
  site.set_output(0, DType::float32, {rows, total});
}

void dict_vectorizer(Site& site) {
  const Labels vocabulary = labels_in(site, "string_vocabulary", "int64_vocabulary");
  const auto& map = site.input(0).extras;
  site.set_output(0, map && map->item ? map->item->dtype : DType::unknown, {1, vocabulary.count});
}

void cast_map(Site& site) {
  const std::string_view to = choice(site, "cast_to", {"TO_FLOAT", "TO_INT64", "TO_STRING"});
  set_type(site, 0, to == "TO_STRING" ? DType::string : DType::int64);
  if (to == "TO_FLOAT") set_type(site, 0, DType::float32);
  const bool is_dense = choice(site, "map_form", {"DENSE", "SPARSE"}) == "DENSE";
  site.set_output(0, {1, is_dense ? site.data_size("entries", 0, Expr::unknown())
                                  : network::positive_integer(site, "max_map", 1)});
}

Value container(TypeKind kind, DType dtype, Value item, Expr length) {
  auto extras = std::make_shared<Extras>();
  extras->item = std::make_shared<const Value>(std::move(item));
  extras->length = length;
  Value value;
  value.kind = kind;
  value.dtype = dtype;
  value.extras = std::move(extras);
  return value;
}

void zip_map(Site& site) {
  const Labels labels = labels_in(site, "classlabels_strings", "classlabels_int64s");
  const Samples samples = samples_in(site);
  site.require(samples.features == labels.count, "needs a score for each of {} labels",
               labels.count);
  Value map = container(TypeKind::map, labels.dtype, Value::tensor(DType::float32, {}), {});
  site.output(0) = container(TypeKind::sequence, DType::unknown, std::move(map), samples.count);
}

}  // namespace

void add_feature_rules(OperatorTable& table) {
  table.add(domain::ml, "ArrayFeatureExtractor", array_feature_extractor, no_products, no_traits);
  table.add(domain::ml, "Binarizer", binarizer, no_products, no_traits);
  table.add(domain::ml, "CastMap", cast_map, no_products, sizes_from(0));
  table.add(domain::ml, "CategoryMapper", category_mapper, no_products, no_traits);
  table.add(domain::ml, "DictVectorizer", dict_vectorizer, no_products, no_traits);
  table.add(domain::ml, "FeatureVectorizer", feature_vectorizer, no_products, no_traits);
  table.add(domain::ml, "Imputer", imputer, no_products, no_traits);
  table.add(domain::ml, "LabelEncoder", label_encoder, no_products, no_traits);
  table.add(domain::ml, "Normalizer", normalizer, no_products, no_traits);
  table.add(domain::ml, "OneHotEncoder", one_hot_encoder, no_products, no_traits);
  table.add(domain::ml, "Scaler", scaler, no_products, no_traits);
  table.add(domain::ml, "ZipMap", zip_map, no_products, no_traits);
}

}  // namespace dimwise::infer::classical
