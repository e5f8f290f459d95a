#include "einops/mapping.hpp"

namespace dimwise::ein {

using std::int32_t;
using std::int64_t;
using std::size_t;

Mapping::Mapping(const Recipe& recipe, const Dims& input_shape, Bindings given) : run_(recipe.run) {
  Dims sizes;
  given_sizes(recipe, given, sizes);
  const InputShape input(recipe, 0, input_shape);
  run_length_ = input.run_length();
  int32_t axis = 0;
  size_t input_axes = 0;
  for (const Group& group : recipe.groups_of(recipe.tensors[0])) {
    input_axes += group.factor_count;
    if (recipe.is_run(group)) {
      for (const int64_t size : input.run()) parts.push_back({size, axis++});
      continue;
    }
    input.solve(group, axis, sizes);
    for (const AxisIndex factor : recipe.factors_of(group)) parts.push_back({sizes[factor], axis});
    ++axis;
  }
  input_parts = parts.size();
  for (size_t i = input_axes; i < sizes.size(); ++i) parts.push_back({sizes[i]});

  sizes.clear();
  for (const Part& part : parts) sizes.push_back(part.size);
  checked_count(sizes);
  add_output(recipe);

  for (const Stage& stage : recipe.stages) {
    if (stage.reduction != Reduction::min && stage.reduction != Reduction::max) continue;
    for (const int64_t part : reduced_by(stage)) {
      if (parts[part].size != 0) continue;
      input.refuse(parts[part].in, std::string(name_of(stage.reduction)) + " needs an element");
    }
  }
}

void Mapping::add_output(const Recipe& recipe) {
  for (const Group& group : recipe.groups_of(recipe.tensors[1])) {
    const bool is_run = recipe.is_run(group);
    if (!is_run) shape.push_back(1);
    for (const AxisIndex factor : recipe.factors_of(group)) {
      for (size_t part = part_of(factor); part < part_of(factor + 1); ++part) {
        if (is_run) shape.push_back(1);
        shape.back() *= parts[part].size;
        parts[part].out = static_cast<int32_t>(shape.size() - 1);
        order.push_back(static_cast<int32_t>(part));
      }
    }
  }
}

Dims Mapping::input_strides(const Dims& strides) const {
  Dims result(parts.size());
  for (size_t i = input_parts; i-- > 0;) {
    const bool is_last = i + 1 == input_parts || parts[i + 1].in != parts[i].in;
    result[i] = is_last ? strides[parts[i].in] : result[i + 1] * parts[i + 1].size;
  }
  return result;
}

Dims Mapping::output_strides(const Dims& strides) const {
  Dims result(parts.size());
  for (size_t i = order.size(); i-- > 0;) {
    const int32_t axis = parts[order[i]].out;
    const bool is_last = i + 1 == order.size() || parts[order[i + 1]].out != axis;
    result[order[i]] = is_last ? strides[axis] : result[order[i + 1]] * parts[order[i + 1]].size;
  }
  return result;
}

Placement Mapping::place_item(size_t item, const Dims& item_strides,
                              const Dims& out_strides) const {
  Dims stacked{0};
  stacked.append(item_strides);
  const Dims from = input_strides(stacked);
  const Dims to = output_strides(out_strides);
  Placement place{0, {}, Dims(parts.size())};
  place.axes.resize(parts.size());
  auto rest = static_cast<int64_t>(item);
  for (size_t i = parts.size(); i-- > 0;) {
    if (parts[i].in != 0) {
      if (parts[i].size != 1) place.axes[i] = {parts[i].size, from[i], to[i]};
      continue;
    }
    place.index[i] = rest % parts[i].size;
    place.offset += place.index[i] * to[i];
    rest /= parts[i].size;
  }
  return place;
}

Dims Mapping::reduced_by(const Stage& stage) const {
  Dims reduced;
  for (size_t part = part_of(stage.first); part < part_of(stage.end); ++part) {
    if (parts[part].out == Part::nowhere) reduced.push_back(static_cast<int64_t>(part));
  }
  return reduced;
}

EinopsPlan plan_transform(const Recipe& recipe, const Dims& shape, Bindings given) {
  const Mapping mapping(recipe, shape, given);
  EinopsPlan plan;
  for (const Stage& stage : recipe.stages) {
    plan.reductions.push_back({stage.reduction, mapping.reduced_by(stage)});
  }
  for (const int32_t index : mapping.order) {
    const Part& part = mapping.parts[index];
    if (part.in != Part::nowhere) plan.permutation.push_back(index);
    plan.unsqueezed.push_back(part.in != Part::nowhere ? part.size : 1);
    plan.expanded.push_back(part.size);
  }
  for (size_t i = 0; i < mapping.input_parts; ++i) {
    plan.split.push_back(mapping.parts[i].size);
    if (mapping.parts[i].out == Part::nowhere) plan.permutation.push_back(static_cast<int64_t>(i));
  }
  plan.shape = mapping.shape;
  return plan;
}

}  // namespace dimwise::ein
