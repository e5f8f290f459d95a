#include "einops/shapes.hpp"

#include "dimwise/contract/shape_error.hpp"
#include "dimwise/core/compiler.hpp"
#include "dimwise/einops/parsed_shape.hpp"

namespace dimwise::ein {

using std::int64_t;
using std::to_string;

std::string text_of(const Dims& shape) {
  std::string text = "[";
  for (const int64_t size : shape) text += (text.size() > 1 ? ", " : "") + to_string(size);
  return text + "]";
}

std::string text_of(ElementType type) {
  if (type.dtype != DType::unknown) return std::string(dtype_name(type.dtype));
  return "a type of " + to_string(type.bytes) + " bytes";
}

std::string quoted(const Recipe& recipe, notation::Extent text) {
  return "'" + std::string(text.in(recipe.text)) + "'";
}

void fail(const Recipe& recipe, const char* code, const std::string& problem, int tensor,
          int axis) {
  const std::string call =
      std::string(name_of(recipe.operation)) + " \"" + std::string(recipe.text);
  throw ShapeError(code, call + "\": " + problem, tensor, axis);
}

int64_t checked_count(std::span<const int64_t> shape) {
  int64_t product = 1;
  bool is_empty = false;
  for (const int64_t size : shape) {
    if (size == 0) {
      is_empty = true;
    } else if (size < 0) {
      throw ShapeError("negative-size", text_of(to_dims(shape)) + " has a negative size");
    } else if (detail::mul_overflows(product, size, product)) {
      throw ShapeError("too-large", text_of(to_dims(shape)) + " has too many elements for 64 bits");
    }
  }
  return is_empty ? 0 : product;
}

void given_sizes(const Recipe& recipe, Bindings given, Dims& sizes) {
  for (const Axis& axis : recipe.axes) sizes.push_back(axis.size);
  for (const Binding& binding : given) {
    const AxisIndex axis = recipe.find(binding.name);
    if (axis == no_axis) continue;
    const auto what = [&] {
      return quoted(recipe, recipe.axes[axis].text) + " is given as " + to_string(binding.size);
    };
    if (binding.size < 0) fail(recipe, "negative-size", what() + ", which is negative");
    if (sizes[axis] != unknown_size && sizes[axis] != binding.size) {
      fail(recipe, "binding-conflict", what() + ", but the pattern says " + to_string(sizes[axis]));
    }
    sizes[axis] = binding.size;
  }
}

InputShape::InputShape(const Recipe& recipe, std::size_t tensor, const Dims& shape)
    : recipe_(recipe),
      shape_(shape),
      groups_(recipe.groups_of(recipe.tensors[tensor])),
      tensor_(static_cast<int>(tensor)) {
  checked_count(shape);
  while (run_start_ < groups_.size() && !recipe.is_run(groups_[run_start_])) ++run_start_;
  const bool has_run = run_start_ < groups_.size();
  const std::size_t least = groups_.size() - (has_run ? 1 : 0);
  if (has_run ? shape.size() < least : shape.size() != least) {
    fail(recipe, "wrong-rank",
         quoted(recipe, recipe.tensors[tensor].text) + " needs rank " + to_string(least) +
             (has_run ? " or more" : "") + ", but the shape is " + text_of(shape),
         tensor_);
  }
  run_length_ = shape.size() - least;
}

bool InputShape::solve(const Group& group, std::size_t axis, Dims& sizes) const {
  AxisIndex missing = no_axis;
  int64_t known = 1;
  for (const AxisIndex factor : recipe_.factors_of(group)) {
    if (sizes[factor] == unknown_size) {
      if (missing != no_axis) return false;
      missing = factor;
    } else if (detail::mul_overflows(known, sizes[factor], known)) {
      refuse(axis, quoted(recipe_, group.text) + " does not fit 64 bits");
    }
  }
  const int64_t size = shape_[axis];
  if (missing == no_axis) {
    if (size != known) refuse(axis, quoted(recipe_, group.text) + " needs " + to_string(known));
  } else if (known == 1) {
    sizes[missing] = size;
  } else if (known == 0 && size == 0) {
    refuse(axis, "then " + quoted(recipe_, recipe_.axes[missing].text) + " could have any size",
           "no-solution");
  } else if (known == 0 || size % known != 0) {
    refuse(axis, quoted(recipe_, group.text) + " needs a multiple of " + to_string(known));
  } else {
    sizes[missing] = size / known;
  }
  return true;
}

void InputShape::refuse(std::size_t axis, const std::string& objection, const char* code) const {
  const std::string which =
      recipe_.inputs().size() > 1 ? "operand " + to_string(tensor_) + " " : "";
  fail(recipe_, code,
       "axis " + to_string(axis) + " of " + which + text_of(shape_) + " is " +
           to_string(shape_[axis]) + ", but " + objection,
       tensor_, static_cast<int>(axis));
}

Dims stacked_shape(const Recipe& recipe, std::span<const Dims> shapes) {
  if (shapes.empty()) fail(recipe, "tensor-count", "an empty list has no shape");
  for (std::size_t i = 1; i < shapes.size(); ++i) {
    if (shapes[i] == shapes[0]) continue;
    fail(recipe, shapes[i].size() == shapes[0].size() ? "wrong-size" : "wrong-rank",
         "the list starts with " + text_of(shapes[0]) + ", but item " + to_string(i) + " is " +
             text_of(shapes[i]),
         static_cast<int>(i));
  }
  Dims shape{static_cast<int64_t>(shapes.size())};
  shape.append(shapes[0]);
  return shape;
}

void require_output_shape(const Recipe& recipe, const Dims& out, const Dims& result) {
  if (out == result) return;
  fail(recipe, "wrong-output",
       "the result is " + text_of(result) + ", but the output is " + text_of(out));
}

}  // namespace dimwise::ein

namespace dimwise {

ParsedShape::ParsedShape(const ein::Recipe& recipe, const Dims& shape) {
  Dims sizes;
  ein::given_sizes(recipe, {}, sizes);
  const ein::InputShape input(recipe, 0, shape);
  input.for_each_group(
      [&](const ein::Group& group, std::size_t axis) { input.solve(group, axis, sizes); });
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    const ein::Axis& axis = recipe.axes[i];
    if (axis.is_named()) entries_.push_back({std::string(axis.text.in(recipe.text)), sizes[i]});
  }
}

std::int64_t ParsedShape::operator[](std::string_view name) const {
  for (const Entry& entry : entries_) {
    if (entry.name == name) return entry.size;
  }
  throw ShapeError("unknown-name", "the pattern has no axis '" + std::string(name) + "'");
}

std::vector<Binding> ParsedShape::bindings() const {
  std::vector<Binding> bindings;
  bindings.reserve(entries_.size());
  for (const Entry& entry : entries_)
    bindings.emplace_back(entry.name, entry.size).is_carried = true;
  return bindings;
}

}  // namespace dimwise
