// Describing a graph in C++, without any file.
//
//     dimwise::GraphBuilder graph;
//     graph.opset(18)
//         .input("image", DType::float32, {"batch", 3, "height", "width"})
//         .weight("kernel", DType::float32, {8, 3, 3, 3})
//         .node("Conv", {"image", "kernel"}, {"features"}, {{"strides", {2, 2}}})
//         .output("features");
//
// Operators and attributes are ONNX's. Parts may be added in any order. Faults of the graph, such
// as a name that nothing produces, are diagnostics of its analysis.
#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "dimwise/core/dtype.hpp"

namespace dimwise {

namespace graph {
struct Recipe;
}  // namespace graph

class GraphBuilder {
 public:
  /// The ai.onnx version of a graph that states none. Other domains default to 1.
  static constexpr int default_opset = 21;

  /// A fixed size, a named one, or with `{}`, a size of its own that has no name.
  struct Axis {
    Axis() = default;
    template <std::integral Integer>
    Axis(Integer fixed) : size(static_cast<std::int64_t>(fixed)) {}
    Axis(const char* label) : name(label) {}
    Axis(std::string label) : name(std::move(label)) {}

    std::int64_t size = -1;
    std::string name;
  };

  /// The type of an input or an output. `Type{}` states nothing.
  struct Type {
    enum class Kind : std::uint8_t { unknown, tensor, sequence, optional, map };

    static Type tensor(DType dtype, std::vector<Axis> axes);
    static Type unranked(DType dtype);
    static Type sequence(Type item);
    static Type optional(Type item);
    static Type map(DType key, Type item);

    Kind kind = Kind::unknown;
    DType dtype = DType::unknown;
    std::optional<std::vector<Axis>> axes;
    std::shared_ptr<const Type> item;
  };

  /// A constant. Elements are in row-major order.
  struct Tensor {
    /// These throw an Error if `dtype` is not of their kind (integer or bool; float16, bfloat16,
    /// float32 or float64), and `integers` also if it cannot hold an element.
    static Tensor integers(DType dtype, std::vector<std::int64_t> dims,
                           const std::vector<std::int64_t>& elements);
    static Tensor reals(DType dtype, std::vector<std::int64_t> dims,
                        const std::vector<double>& elements);
    /// An int64 of rank 0, and a list of them of rank 1.
    static Tensor scalar(std::int64_t element);
    static Tensor list(const std::vector<std::int64_t>& elements);

    DType dtype = DType::unknown;
    std::vector<std::int64_t> dims;
    /// Little-endian. Without them the contents are unknown.
    std::optional<std::string> bytes;
  };

  /// `{"axis", 1}`, `{"alpha", 0.2}`, `{"mode", "linear"}`, `{"perm", {0, 2, 1}}`, `{"body",
  /// loop}`.
  struct Attribute {
    /// In a function's body: the value of the function's attribute of this name.
    struct Reference {
      std::string name;
    };
    using Body = std::shared_ptr<const GraphBuilder>;
    using Content =
        std::variant<std::int64_t, float, std::string, std::vector<std::int64_t>,
                     std::vector<float>, std::vector<std::string>, Tensor, Type, Body, Reference>;

    Attribute(std::string key, Content content) : name(std::move(key)), value(std::move(content)) {}
    template <std::integral Integer>
    Attribute(std::string key, Integer number)
        : name(std::move(key)), value(static_cast<std::int64_t>(number)) {}
    template <std::floating_point Real>
    Attribute(std::string key, Real number)
        : name(std::move(key)), value(static_cast<float>(number)) {}
    template <std::integral Integer>
    Attribute(std::string key, std::initializer_list<Integer> list)
        : name(std::move(key)), value(std::vector<std::int64_t>(list.begin(), list.end())) {}
    template <std::floating_point Real>
    Attribute(std::string key, std::initializer_list<Real> list)
        : name(std::move(key)), value(std::vector<float>(list.begin(), list.end())) {}
    Attribute(std::string key, std::initializer_list<const char*> list);
    /// Stores the type's ONNX number, as Cast's `to` wants.
    Attribute(std::string key, DType dtype);
    /// A body may read the values of the graphs around it by name. It is copied.
    Attribute(std::string key, const GraphBuilder& body);

    std::string name;
    Content value;
  };

  explicit GraphBuilder();
  GraphBuilder(const GraphBuilder& other);
  GraphBuilder(GraphBuilder&& other) noexcept;
  GraphBuilder& operator=(const GraphBuilder& other);
  GraphBuilder& operator=(GraphBuilder&& other) noexcept;
  ~GraphBuilder();

  /// A body follows the graph around it; a function, the model, unless it states its own.
  GraphBuilder& opset(int version);
  GraphBuilder& opset(std::string domain, int version);

  GraphBuilder& input(std::string name, DType dtype, std::vector<Axis> axes);
  GraphBuilder& input(std::string name, Type type);
  /// For a body or a function, whose inputs take their types from the node that runs it.
  GraphBuilder& input(std::string name);

  /// Under the name of an input, this is a default that a run may override.
  GraphBuilder& constant(std::string name, Tensor tensor);
  /// A constant whose contents do not matter.
  GraphBuilder& weight(std::string name, DType dtype, std::vector<std::int64_t> dims);

  /// `op` is "Relu", or with a domain, "com.microsoft.Attention". An empty name leaves an optional
  /// input or output out.
  GraphBuilder& node(std::string op, std::vector<std::string> inputs,
                     std::vector<std::string> outputs, std::vector<Attribute> attributes = {},
                     std::string name = {});

  GraphBuilder& output(std::string name);
  /// A stated type is a claim, which the analysis checks.
  GraphBuilder& output(std::string name, Type type);
  GraphBuilder& declare(std::string name, Type type);

  /// Defines the operator `op`, such as "local.Block", by a graph. Only the outermost graph's
  /// functions count.
  GraphBuilder& function(std::string op, GraphBuilder body, std::vector<Attribute> defaults = {});

 private:
  friend struct graph::Recipe;

  std::unique_ptr<graph::Recipe> recipe_;
};

}  // namespace dimwise
