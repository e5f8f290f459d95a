// Run-time patterns, and the small parts of the interface that need no pattern.
#include <new>
#include <string>

#include "dimwise/einops.hpp"
#include "kernels/kernels.hpp"

namespace dimwise {
namespace {

using Backend = ein::MemoryBackend;

void raise_if(const ein::Complaint& complaint, const char* code, const ein::Recipe& recipe) {
  if (complaint.problem == nullptr) return;
  std::string message =
      std::string(name_of(recipe.operation)) + " \"" + std::string(recipe.text) + "\": ";
  complaint.write(recipe.text, [&](char c) { message += c; });
  const bool has_place = complaint.offset != ein::Complaint::nowhere;
  throw PatternError(code, message,
                     has_place ? notation::column_of(recipe.text, complaint.offset) : 0);
}

}  // namespace

struct EinopsRecipe::State {
  State(Operation operation, std::string_view pattern, Reduction reduction)
      : text(pattern), draft(operation, text, reduction), recipe(draft.recipe()) {
    raise_if(draft.complaint(), "bad-pattern", recipe);
    needs_sizes = ein::check_solvable(recipe, {}).problem != nullptr;
  }

  std::string text;
  ein::Draft draft;
  ein::Recipe recipe;
  bool needs_sizes;
};

EinopsRecipe::EinopsRecipe(Operation operation, std::string_view pattern, Reduction reduction)
    : state_(std::make_shared<State>(operation, pattern, reduction)) {}

const ein::Recipe& EinopsRecipe::parsed() const noexcept { return state_->recipe; }

const ein::Recipe& EinopsRecipe::checked(AxisSizes sizes) const {
  const ein::Recipe& recipe = state_->recipe;
  raise_if(ein::check_names(recipe, sizes), "unknown-name", recipe);
  if (state_->needs_sizes) raise_if(ein::check_solvable(recipe, sizes), "unsolvable", recipe);
  return recipe;
}

const ein::Recipe& EinopsRecipe::as(Operation first, Operation last, AxisSizes sizes) const {
  const ein::Recipe& recipe = state_->recipe;
  if (recipe.operation < first || recipe.operation > last) {
    raise_if({"this function is for another operation"}, "bad-pattern", recipe);
  }
  return checked(sizes);
}

AnyArray EinopsRecipe::apply(const AnyArray& in, AxisSizes sizes) const {
  const ein::Recipe& recipe = as(Operation::rearrange, Operation::einsum, sizes);
  return recipe.operation == Operation::einsum ? Backend::einsum(recipe, {&in, 1}, sizes)
                                               : Backend::transform(recipe, in, sizes);
}

AnyArray EinopsRecipe::apply(std::span<const AnyArray> in, AxisSizes sizes) const {
  const ein::Recipe& recipe = as(Operation::rearrange, Operation::einsum, sizes);
  return recipe.operation == Operation::einsum ? Backend::einsum(recipe, in, sizes)
                                               : Backend::transform(recipe, in, sizes);
}

void EinopsRecipe::apply_into(const AnyArray& out, const AnyArray& in, AxisSizes sizes) const {
  const ein::Recipe& recipe = as(Operation::rearrange, Operation::einsum, sizes);
  recipe.operation == Operation::einsum ? Backend::einsum_into(recipe, out, {&in, 1}, sizes)
                                        : Backend::transform_into(recipe, out, in, sizes);
}

void EinopsRecipe::apply_into(const AnyArray& out, std::span<const AnyArray> in,
                              AxisSizes sizes) const {
  const ein::Recipe& recipe = as(Operation::rearrange, Operation::einsum, sizes);
  recipe.operation == Operation::einsum ? Backend::einsum_into(recipe, out, in, sizes)
                                        : Backend::transform_into(recipe, out, in, sizes);
}

void EinopsRecipe::convert_into(const AnyArray& out, const AnyArray& in, const Convert& convert,
                                AxisSizes sizes) const {
  Backend::convert_into(as(Operation::rearrange, Operation::rearrange, sizes), out, in, convert,
                        sizes);
}

void EinopsRecipe::convert_into(const AnyArray& out, std::span<const AnyArray> in,
                                const Convert& convert, AxisSizes sizes) const {
  Backend::convert_into(as(Operation::rearrange, Operation::rearrange, sizes), out, in, convert,
                        sizes);
}

Packed<AnyArray> EinopsRecipe::pack(std::span<const AnyArray> pieces) const {
  return Backend::pack(as(Operation::pack, Operation::pack), pieces);
}

std::vector<AnyArray> EinopsRecipe::unpack(const AnyArray& in, ListArgument<Dims> shapes) const {
  return Backend::unpack(as(Operation::pack, Operation::pack), in, shapes);
}

ParsedShape EinopsRecipe::parse_shape(const Dims& shape) const {
  return {as(Operation::parse_shape, Operation::parse_shape), shape};
}

std::optional<AnyArray> EinopsRecipe::try_view(const AnyArray& in, AxisSizes sizes) const {
  return Backend::try_view(as(Operation::rearrange, Operation::view, sizes), in, sizes);
}

std::optional<ElementType> EinopsRecipe::result_type(ElementType type) const {
  const ein::Recipe& recipe = state_->recipe;
  if (recipe.operation == Operation::einsum && !kernels::can_multiply(type.dtype)) return {};
  for (const ein::Stage& stage : recipe.stages) {
    type = kernels::reduced_type(static_cast<kernels::Reduction>(stage.reduction), type.dtype);
    if (type.dtype == DType::unknown) return {};
  }
  return type;
}

EinopsPlan EinopsRecipe::plan(const Dims& shape, AxisSizes sizes) const {
  return ein::plan_transform(as(Operation::rearrange, Operation::view, sizes), shape, sizes);
}

EinsumPlan EinopsRecipe::plan_einsum(std::span<const Dims> shapes, AxisSizes sizes) const {
  return ein::plan_einsum(as(Operation::einsum, Operation::einsum, sizes), shapes, sizes);
}

PackPlan EinopsRecipe::plan_pack(std::span<const Dims> shapes) const {
  return ein::plan_pack(as(Operation::pack, Operation::pack), shapes);
}

PackPlan EinopsRecipe::plan_unpack(const Dims& shape, ListArgument<Dims> shapes) const {
  return ein::plan_unpack(as(Operation::pack, Operation::pack), shape, shapes);
}

std::optional<Error> ein::error_from(void (*call)(const void*), const void* context) {
  try {
    call(context);
    return std::nullopt;
  } catch (const Error& error) {
    return error;
  } catch (const std::bad_alloc&) {
    return Error("out-of-memory", "there is not enough memory for the result");
  }
}

int thread_limit() { return kernels::thread_limit(); }
void set_thread_limit(int count) { kernels::set_thread_limit(count); }

}  // namespace dimwise
