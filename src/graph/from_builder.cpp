#include "graph/from_builder.hpp"

#include <set>

#include "graph/builder.hpp"
#include "graph/recipe.hpp"

namespace dimwise::graph {
namespace {

using Given = GraphBuilder::Attribute;

static_assert(static_cast<int>(GraphBuilder::Type::Kind::map) == static_cast<int>(TypeKind::map));

/// "com.microsoft.Attention" as its domain and name.
std::pair<std::string_view, std::string_view> split_operator(std::string_view op) {
  const std::size_t dot = op.rfind('.');
  if (dot == std::string_view::npos) return {{}, op};
  return {op.substr(0, dot), op.substr(dot + 1)};
}

template <class T, class Items>
Slice append_all(std::vector<T>& array, const Items& items) {
  const std::uint32_t first = next_index(array);
  array.insert(array.end(), items.begin(), items.end());
  return appended(array, first);
}

class Translator {
 public:
  Model run(const GraphBuilder& source) && {
    const auto kept = std::make_shared<const GraphBuilder>(source);
    model_.storage.push_back(kept);
    const Recipe& main = Recipe::of(*kept);
    graphs_.push_back(&main);
    import("", GraphBuilder::default_opset);
    for (const auto& opset : main.opsets) import(opset.domain, opset.version);
    for (const auto& function : main.functions) {
      const auto [domain, name] = split_operator(function.op);
      const FunctionId id = builder_.add_function(domain, name, {});
      graphs_.push_back(&Recipe::of(function.body));
      for (const auto& opset : graphs_.back()->opsets) {
        builder_.import_opset(opset.domain, opset.version, id);
      }
    }
    for (GraphId id = 0; id < graphs_.size(); ++id) {
      builder_.open_graph(id, {});
      if (id != main_graph && id <= main.functions.size()) {
        model_.functions[id - 1].defaults = add_attributes(main.functions[id - 1].defaults);
      }
      fill(*graphs_[id]);
    }
    return std::move(builder_).finish();
  }

 private:
  void import(std::string_view domain, int version) {
    imported_.insert(domain);
    builder_.import_opset(domain, version);
  }

  void fill(const Recipe& recipe) {
    for (const auto& input : recipe.inputs) builder_.add_input(input.name, add_type(input.type));
    for (const auto& constant : recipe.constants) {
      builder_.add_initializer(constant.name, add_tensor(constant.tensor, constant.name), true);
    }
    for (const auto& step : recipe.nodes) add_node(step);
    builder_.resolve_reads();
    for (const auto& output : recipe.outputs)
      builder_.add_output(output.name, add_type(output.type));
    for (const auto& claim : recipe.declarations)
      builder_.declare(claim.name, add_type(claim.type));
  }

  void add_node(const Recipe::Step& step) {
    const auto [domain, name] = split_operator(step.op);
    if (domain != "ai.onnx" && !imported_.contains(domain)) import(domain, 1);
    builder_.open_node();
    add_attributes(step.attributes);
    const std::vector<std::string_view> inputs(step.inputs.begin(), step.inputs.end());
    const std::vector<std::string_view> outputs(step.outputs.begin(), step.outputs.end());
    builder_.close_node(step.name, domain, name, {}, inputs, outputs);
  }

  TypeId add_type(const GraphBuilder::Type& given, int depth = 0) {
    if (given.kind == GraphBuilder::Type::Kind::unknown) return none;
    check_nesting(depth, "types");
    DeclaredType type;
    type.kind = static_cast<TypeKind>(given.kind);
    type.dtype = given.dtype;
    if (given.item) type.inner = add_type(*given.item, depth + 1);
    if (given.axes) {
      const std::uint32_t first = next_index(model_.dims);
      for (const auto& axis : *given.axes) model_.dims.push_back({axis.size, axis.name});
      type.has_shape = true;
      type.dims = appended(model_.dims, first);
    }
    return Builder::add_type(model_, type);
  }

  TensorId add_tensor(const GraphBuilder::Tensor& given, std::string_view name) {
    Tensor tensor;
    tensor.dtype = given.dtype;
    tensor.dims.append(given.dims);
    tensor.has_data = given.bytes.has_value();
    if (given.bytes) tensor.bytes = *given.bytes;
    const TensorId id = builder_.add_tensor(std::move(tensor), name);
    if (given.bytes) builder_.check_byte_count(id, name, std::ssize(*given.bytes));
    return id;
  }

  Slice add_attributes(const std::vector<Given>& attributes) {
    const std::uint32_t first = next_index(model_.attributes);
    for (const Given& given : attributes) {
      Attribute attribute;
      attribute.name = given.name;
      attribute.kind =
          std::visit([&](const auto& value) { return store(value, attribute); }, given.value);
      model_.attributes.push_back(attribute);
    }
    return appended(model_.attributes, first);
  }

  static AttributeKind store(std::int64_t value, Attribute& into) {
    into.integer = value;
    return AttributeKind::integer;
  }
  static AttributeKind store(float value, Attribute& into) {
    into.real = value;
    return AttributeKind::real;
  }
  static AttributeKind store(const std::string& value, Attribute& into) {
    into.text = value;
    return AttributeKind::text;
  }
  static AttributeKind store(const Given::Reference& value, Attribute& into) {
    into.is_reference = true;
    into.text = value.name;
    return AttributeKind::undefined;
  }
  AttributeKind store(const std::vector<std::int64_t>& values, Attribute& into) {
    into.list = append_all(model_.integers, values);
    return AttributeKind::integers;
  }
  AttributeKind store(const std::vector<float>& values, Attribute& into) {
    into.list = append_all(model_.reals, values);
    return AttributeKind::reals;
  }
  AttributeKind store(const std::vector<std::string>& values, Attribute& into) {
    into.list = append_all(model_.texts, values);
    return AttributeKind::texts;
  }
  AttributeKind store(const GraphBuilder::Tensor& value, Attribute& into) {
    into.integer = add_tensor(value, into.name);
    return AttributeKind::tensor;
  }
  AttributeKind store(const GraphBuilder::Type& value, Attribute& into) {
    into.integer = add_type(value);
    return into.integer == none ? AttributeKind::undefined : AttributeKind::type;
  }
  AttributeKind store(const Given::Body& body, Attribute& into) {
    if (!body) return AttributeKind::undefined;
    into.integer = builder_.add_body();
    graphs_.push_back(&Recipe::of(*body));
    return AttributeKind::graph;
  }

  Builder builder_;
  Model& model_ = builder_.model();
  /// By GraphId.
  std::vector<const Recipe*> graphs_;
  std::set<std::string_view> imported_;
};

}  // namespace

Model build_model(const GraphBuilder& builder) { return Translator().run(builder); }

}  // namespace dimwise::graph
