// pack, unpack and add_axes: the operations that name positions rather than every axis.
#include "dimwise/contract/shape_error.hpp"
#include "dimwise/core/compiler.hpp"
#include "einops/memory.hpp"
#include "einops/shapes.hpp"

namespace dimwise::ein {
namespace {

using std::int64_t;
using std::size_t;
using std::to_string;

// `dims` with `count` entries at `start` replaced.
Dims spliced(const Dims& dims, size_t start, size_t count, const Dims& replacement) {
  Dims result(dims.begin(), dims.begin() + start);
  result.append(replacement);
  result.append(std::span<const int64_t>(dims).subspan(start + count));
  return result;
}

int64_t add_length(const Recipe& recipe, int64_t total, int64_t length) {
  if (detail::add_overflows(total, length, total)) {
    fail(recipe, "too-large", "the packed axis is too long for 64 bits");
  }
  return total;
}

std::vector<AnyArray> pieces_of(const PackPlan& plan, const AnyArray& whole) {
  const Dims strides = whole.size() == 0 ? Dims(whole.rank()) : whole.strides();
  std::vector<AnyArray> pieces;
  pieces.reserve(plan.pieces.size());
  int64_t start = 0;
  for (const PackPlan::Piece& piece : plan.pieces) {
    const int64_t step = piece.length == 0 ? 0 : strides[plan.axis];
    Dims inner = row_major_strides(piece.packed_shape);
    for (int64_t& stride : inner) stride *= step;
    pieces.push_back(
        whole.restrided(start * step, piece.shape, spliced(strides, plan.axis, 1, inner)));
    start += piece.length;
  }
  return pieces;
}

}  // namespace

PackPlan plan_pack(const Recipe& recipe, std::span<const Dims> shapes) {
  if (shapes.empty()) fail(recipe, "tensor-count", "there is nothing to pack");
  PackPlan plan;
  int64_t total = 0;
  for (const Dims& shape : shapes) {
    const InputShape input(recipe, 0, shape);
    plan.axis = input.run_start();
    const Dims outline = spliced(shape, plan.axis, input.run_length(), {0});
    if (plan.pieces.empty()) plan.shape = outline;
    if (outline != plan.shape) {
      fail(recipe, "wrong-size",
           text_of(shapes[0]) + " and " + text_of(shape) + " differ outside '*'",
           static_cast<int>(plan.pieces.size()));
    }
    plan.pieces.push_back({shape, to_dims(input.run()), checked_count(input.run())});
    total = add_length(recipe, total, plan.pieces.back().length);
  }
  plan.shape[plan.axis] = total;
  checked_count(plan.shape);
  return plan;
}

PackPlan plan_unpack(const Recipe& recipe, const Dims& shape, std::span<const Dims> packed_shapes) {
  if (shape.size() != recipe.groups.size()) {
    fail(recipe, "wrong-rank",
         "unpack needs rank " + to_string(recipe.groups.size()) + ", but the shape is " +
             text_of(shape));
  }
  const InputShape input(recipe, 0, shape);
  PackPlan plan{shape, input.run_start(), {}};
  plan.pieces.reserve(packed_shapes.size());
  PackPlan::Piece* open_piece = nullptr;
  int64_t* open_size = nullptr;
  int64_t total = 0;
  for (const Dims& packed_shape : packed_shapes) {
    PackPlan::Piece& piece = plan.pieces.emplace_back(PackPlan::Piece{{}, packed_shape});
    for (int64_t& size : piece.packed_shape) {
      if (size != -1) continue;
      if (open_size != nullptr) fail(recipe, "no-solution", "only one size can be -1");
      open_piece = &piece;
      open_size = &size;
      size = 1;
    }
    piece.length = checked_count(piece.packed_shape);
    if (&piece != open_piece) total = add_length(recipe, total, piece.length);
  }
  const int64_t rest = shape[plan.axis] - total;
  if (open_piece == nullptr) {
    if (rest != 0) input.refuse(plan.axis, "the shapes add up to " + to_string(total));
  } else if (open_piece->length == 0) {
    fail(recipe, "no-solution", "-1 cannot be inferred beside a size of 0");
  } else if (rest < 0 || rest % open_piece->length != 0) {
    input.refuse(plan.axis, "the shapes add up to " + to_string(total) + " and a multiple of " +
                                to_string(open_piece->length));
  } else {
    *open_size = rest / open_piece->length;
    open_piece->length = rest;
  }
  for (PackPlan::Piece& piece : plan.pieces) {
    piece.shape = spliced(shape, plan.axis, 1, piece.packed_shape);
  }
  return plan;
}

Packed<AnyArray> MemoryBackend::pack(const Recipe& recipe, List pieces) {
  const PackPlan plan = plan_pack(recipe, shapes_of_one_type(recipe, pieces));
  Packed<AnyArray> packed{AnyArray::allocate(pieces[0].type(), plan.shape), {}};
  const std::vector<AnyArray> places = pieces_of(plan, packed.tensor);
  for (size_t i = 0; i < pieces.size(); ++i) {
    copy_elements(places[i], pieces[i]);
    packed.shapes.push_back(plan.pieces[i].packed_shape);
  }
  return packed;
}

std::vector<AnyArray> MemoryBackend::unpack(const Recipe& recipe, const AnyArray& in,
                                            std::span<const Dims> packed_shapes) {
  return pieces_of(plan_unpack(recipe, in.shape(), packed_shapes), in);
}

Dims shape_with_axes(const Dims& shape, size_t rank, std::span<const NewAxis> axes) {
  if (shape.size() + axes.size() != rank) {
    throw ShapeError("wrong-rank", "add_axes: " + text_of(shape) + " and " +
                                       to_string(axes.size()) + " more do not make rank " +
                                       to_string(rank));
  }
  Dims result(rank, unknown_size);
  for (const NewAxis& axis : axes) {
    const auto refuse = [&](const char* code, const std::string& problem) {
      throw ShapeError(code, "add_axes: position " + to_string(axis.position) + problem);
    };
    if (axis.position < 0 || axis.position >= static_cast<int64_t>(rank)) {
      refuse("out-of-range", " is outside rank " + to_string(rank));
    }
    if (result[axis.position] != unknown_size) refuse("binding-conflict", " is given twice");
    if (axis.size < 0) refuse("negative-size", " has the size " + to_string(axis.size));
    result[axis.position] = axis.size;
  }
  const int64_t* next = shape.begin();
  for (int64_t& size : result) {
    if (size == unknown_size) size = *next++;
  }
  checked_count(result);
  return result;
}

AnyArray MemoryBackend::add_axes(const AnyArray& in, size_t rank, std::span<const NewAxis> axes) {
  const Dims shape = shape_with_axes(in.shape(), rank, axes);
  Dims strides(rank, 1);
  for (const NewAxis& axis : axes) strides[axis.position] = 0;
  const int64_t* next = in.strides().begin();
  for (int64_t& stride : strides) {
    if (stride != 0) stride = *next++;
  }
  return in.restrided(0, shape, strides);
}

}  // namespace dimwise::ein
