// A site's inputs, attributes and outputs. Its demands are in site_demands.cpp.
#include "infer/site.hpp"

#include "graph/tensor.hpp"
#include "infer/driver.hpp"
#include "infer/formulas.hpp"
#include "symbolic/work.hpp"

namespace dimwise::infer {
namespace {

using graph::AttributeKind;

}  // namespace

Site::Site(Driver& driver, graph::NodeId id, std::span<Value* const> inputs,
           std::span<Value> outputs)
    : driver_(driver),
      model_(driver.model()),
      id_(id),
      node_(model_.nodes[id]),
      operator_(model_.operators[node_.op]),
      inputs_(inputs),
      outputs_(outputs) {}

bool Site::has(Releases releases) const {
  const Releases stated = driver_.releases();
  const bool is_standard = domain().empty() || domain().starts_with("ai.onnx");
  return (stated.bits != 0 || is_standard ? stated : all_releases).meets(releases);
}

bool Site::surely_has(Releases releases) const {
  return has(releases) && !has(all_releases.without(releases));
}

const Value& Site::missing_input(int i) {
  reject(fmt::format("needs input {}", i), "missing-input");
}

const Shape& Site::missing_rank(int i) {
  const TypeKind kind = input(i).kind;
  if (kind != TypeKind::tensor && kind != TypeKind::unknown) {
    reject(fmt::format("needs input {} to be a tensor", i), "wrong-type");
  }
  give_up(fmt::format("needs the rank of input {}", i));
}

Shape Site::shape(int i, int rank) {
  if (input(i).has_rank) return shape(i, rank, rank);
  incomplete(fmt::format("needs the rank of input {}", i));
  return Shape::unknown(rank);
}

const Shape& Site::shape(int i, int least_rank, int most_rank) {
  const Shape& known = shape(i);
  if (known.rank() >= least_rank && known.rank() <= most_rank) return known;
  if (least_rank == most_rank) fail("needs input {} to have rank {}", i, least_rank);
  if (most_rank >= max_rank) fail("needs input {} to have a rank of at least {}", i, least_rank);
  fail("needs input {} to have a rank from {} to {}", i, least_rank, most_rank);
}

bool Site::has_elements(int i) const {
  if (!has_input(i)) return false;
  const Value& value = *inputs_[i];
  if (value.has_elements) return true;
  if (value.constant == graph::none) return false;
  const bool is_number =
      is_integer(value.dtype) || is_floating(value.dtype) || value.dtype == DType::boolean;
  return is_number && graph::element_count(model_.tensors[value.constant]) <= most_read_elements;
}

const Elements& Site::elements(int i) {
  Remarks& remarks = driver_.remarks();
  if (input(i).gap != graph::none) remarks.is_blind = true;
  Value& value = *inputs_[i];
  if (load_elements(model_, value, most_read_elements)) {
    if (!sym::spend(std::ssize(value.elements))) give_up("lies past the limit on work");
    return value.elements;
  }
  const auto count = shape(i).count().value();
  if (!count || *count < 0 || *count > most_read_elements) {
    give_up(fmt::format("needs input {} to have a small, fixed number of elements", i));
  }
  if (!sym::spend(*count)) give_up("lies past the limit on work");
  if (value.constant != graph::none) {
    remarks.is_blind = true;
    remarks.gap = driver_.ledger().add_gap(
        driver_.place_of(id_), "reads a constant whose data is absent or cannot be read");
  }
  return remarks.unknown_elements.emplace_front(static_cast<std::size_t>(*count));
}

Expr Site::scalar(int i) {
  if (!input(i).has_rank) {
    incomplete(fmt::format("needs the rank of input {}", i));
    driver_.remarks().is_blind = true;
    return Expr::unknown();
  }
  const Expr count = shape(i).count();
  require(count == 1, "needs input {} to have one element", i);
  return count.is(1) ? elements(i)[0] : Expr::unknown();
}

std::optional<Dims> Site::constant_integers(int i) {
  if (has_rank(i) && shape(i).count().is(0)) return Dims{};
  if (!has_elements(i)) return std::nullopt;
  const Elements& known = elements(i);
  return Shape(known.begin(), known.end()).constants();
}

Dims Site::integers(int i) {
  input(i);
  if (auto constants = constant_integers(i)) return std::move(*constants);
  give_up(fmt::format("takes input {} from something other than a constant", i));
}

const graph::Attribute* Site::attribute(std::string_view name) const {
  return node_.attributes.count == 0 ? nullptr : driver_.find_attribute(node_, name);
}

const graph::Attribute* Site::typed_attribute(std::string_view name, AttributeKind kind) {
  const graph::Attribute* const found = attribute(name);
  if (found != nullptr && found->kind != kind) {
    reject(fmt::format("has an attribute {} of the wrong type", name), "wrong-attribute-type");
  }
  // Within a function, a rule may go through the same long list on every call.
  if (found != nullptr && driver_.is_repeated())
    sym::spend(found->list.count + std::ssize(found->text));
  return found;
}

const graph::Attribute& Site::required_attribute(std::string_view name, AttributeKind kind) {
  const graph::Attribute* const found = typed_attribute(name, kind);
  if (found == nullptr) reject(fmt::format("needs the attribute {}", name), "missing-attribute");
  return *found;
}

std::int64_t Site::integer(std::string_view name) {
  return required_attribute(name, AttributeKind::integer).integer;
}

std::int64_t Site::integer(std::string_view name, std::int64_t fallback) {
  const auto* const found = typed_attribute(name, AttributeKind::integer);
  return found != nullptr ? found->integer : fallback;
}

float Site::real(std::string_view name, float fallback) {
  const auto* const found = typed_attribute(name, AttributeKind::real);
  return found != nullptr ? found->real : fallback;
}

std::string_view Site::text(std::string_view name) {
  return required_attribute(name, AttributeKind::text).text;
}

std::string_view Site::text(std::string_view name, std::string_view fallback) {
  const auto* const found = typed_attribute(name, AttributeKind::text);
  return found != nullptr ? found->text : fallback;
}

std::span<const std::int64_t> Site::integers(std::string_view name) {
  const auto* const found = typed_attribute(name, AttributeKind::integers);
  return graph::Model::view(model_.integers, found != nullptr ? found->list : graph::Slice{});
}

std::span<const float> Site::reals(std::string_view name) {
  const auto* const found = typed_attribute(name, AttributeKind::reals);
  return graph::Model::view(model_.reals, found != nullptr ? found->list : graph::Slice{});
}

std::span<const std::string_view> Site::texts(std::string_view name) {
  const auto* const found = typed_attribute(name, AttributeKind::texts);
  return graph::Model::view(model_.texts, found != nullptr ? found->list : graph::Slice{});
}

Value Site::tensor(std::string_view name) {
  const auto* const given = attribute(name);
  const bool is_sparse = given != nullptr && given->kind == AttributeKind::sparse_tensor;
  const graph::Attribute& found =
      required_attribute(name, is_sparse ? AttributeKind::sparse_tensor : AttributeKind::tensor);
  Value value = constant_value(model_, static_cast<graph::TensorId>(found.integer));
  load_elements(model_, value, max_tracked_elements);
  return value;
}

DType Site::dtype(std::string_view name, DType fallback) {
  if (!has_attribute(name)) return fallback;
  const DType type = dtype_from_onnx(integer(name));
  if (type == DType::unknown && integer(name) != 0) {
    reject(fmt::format("names an element type, {}, that does not exist", integer(name)),
           "wrong-type");
  }
  return type == DType::unknown ? fallback : type;
}

int Site::wrap_axis(std::int64_t axis, int rank) {
  if (axis < -rank || axis >= rank) fail("needs axis {} to lie within rank {}", axis, rank);
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

bool Site::has_output(int i) const {
  return i < output_count() && model_.outputs_of(node_)[i] != graph::none;
}

void Site::add_macs(Expr count) {
  driver_.current_visit().stated_macs.try_emplace(id_, 0).first->second += count;
}

Value& Site::unused_output() { return driver_.remarks().unused_output; }

Value& Site::set_output(int i, Shape shape) {
  return set_output(i, output(i).dtype, std::move(shape));
}

Value& Site::set_output(int i, DType dtype, Shape shape) {
  Value& value = output(i);
  if (value.has_rank || value.extras) value = {};
  value.kind = TypeKind::tensor;
  value.dtype = dtype;
  value.has_rank = true;
  value.shape = std::move(shape);
  return value;
}

}  // namespace dimwise::infer
