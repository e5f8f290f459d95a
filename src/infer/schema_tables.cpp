#include "infer/schema_tables.hpp"

#include <algorithm>

namespace dimwise::infer {
namespace {

using enum graph::AttributeKind;
using enum Parameter::Arity;
using enum Schema::Status;

#include "infer/schema_tables.inc"

static_assert(std::all_of(parameters.begin(), parameters.end(), [](const Parameter& parameter) {
  return parameter.group < Parameter::max_groups;
}));
static_assert(std::all_of(schemas.begin(), schemas.end(), [](const Schema& schema) {
  return schema.attribute_rows.count <= AttributeSpec::max_count;
}));

template <class T, std::size_t Size>
std::span<const T> rows_of(const std::array<T, Size>& table, Schema::Rows rows) {
  return {table.data() + rows.first, rows.count};
}

}  // namespace

const TypeSet& Parameter::types() const { return type_sets[type_set]; }
const Domain& Schema::domain() const { return domains[domain_index]; }
std::span<const Parameter> Schema::inputs() const { return rows_of(parameters, input_rows); }
std::span<const Parameter> Schema::outputs() const { return rows_of(parameters, output_rows); }
std::span<const AttributeSpec> Schema::attributes() const {
  return rows_of(attribute_specs, attribute_rows);
}

std::span<const Schema> all_schemas() { return schemas; }

const Domain* find_domain(std::string_view name) {
  for (const Domain& domain : domains) {
    if (domain.name.is(name)) return &domain;
  }
  return nullptr;
}

std::span<const Schema> versions_of(std::string_view domain, std::string_view name) {
  const auto key_of = [](const Schema& schema) {
    return std::pair(schema.domain().name.view(), schema.name.view());
  };
  const std::pair key(domain, name);
  const auto first = std::partition_point(
      schemas.begin(), schemas.end(), [&](const Schema& schema) { return key_of(schema) < key; });
  return {first, std::find_if(first, schemas.end(),
                              [&](const Schema& schema) { return key_of(schema) != key; })};
}

}  // namespace dimwise::infer
