// Operators whose elements are those of their inputs, in other places.
#include <algorithm>

#include "infer/rules/constants/call.hpp"

namespace dimwise::infer::constants {
namespace {

/// `source` turns an index of the result into one of `from`.
void pick(Array& result, const Array& from, const auto& source) {
  for_each_index(result.dims(), [&](const Dims& index, std::int64_t offset) {
    result.copy(offset, from, from.offset(source(index)));
  });
}

Dims part(const Dims& list, std::int64_t first, std::int64_t last) {
  return {list.begin() + first, list.begin() + last};
}

/// A run fails at an index that is out of range.
std::int64_t position(const Array& indices, std::int64_t offset, std::int64_t size) {
  const Number index = indices.at(offset);
  require(index.error == 0 && index.integer >= -size && index.integer < size);
  return index.integer < 0 ? index.integer + size : index.integer;
}

void transpose(Call& call) {
  const Dims order = call.integers(1, "perm");
  pick(call.output(), call.input(0), [&](const Dims& index) {
    Dims source(index.size());
    for (std::size_t axis = 0; axis < index.size(); ++axis)
      source[order.empty() ? index.size() - 1 - axis : order[axis]] = index[axis];
    return source;
  });
}

void tile(Call& call) {
  const Array& from = call.input(0);
  pick(call.output(), from, [&](Dims index) {
    for (int axis = 0; axis < from.rank(); ++axis) index[axis] %= from.dims()[axis];
    return index;
  });
}

void slice(Call& call) {
  const Array& from = call.input(0);
  const Axes& axes = call.named_axes();
  Dims starts = call.integers(1, "starts");
  Dims steps = call.integers(4);
  if (steps.empty()) steps = Dims(axes.size(), 1);
  require(starts.size() == axes.size() && steps.size() == axes.size());
  if (call.output().count() == 0) return;
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const std::int64_t size = from.dims()[axes[i]];
    starts[i] = std::clamp<std::int64_t>(starts[i] + (starts[i] < 0 ? size : 0), 0, size - 1);
  }
  pick(call.output(), from, [&](Dims index) {
    for (std::size_t i = 0; i < axes.size(); ++i) {
      std::int64_t& at = index[axes[i]] = starts[i] + (index[axes[i]] * steps[i]);
      require(at >= 0 && at < from.dims()[axes[i]]);
    }
    return index;
  });
}

void split(Call& call) {
  require(call.op() == "Split");
  const int axis = call.axis();
  std::int64_t first = 0;
  for (Array& piece : call.outputs) {
    pick(piece, call.input(0), [&](Dims index) {
      index[axis] += first;
      return index;
    });
    first += piece.dims()[axis];
  }
}

void pad(Call& call) {
  const Array& from = call.input(0);
  Array& result = call.output();
  const Axes& axes = call.named_axes();
  const Dims pads = call.integers(1, "pads");
  const std::string_view mode = call.node.text("mode");
  const bool fills = mode.empty() || mode == "constant";
  require(pads.size() == 2 * axes.size() &&
          (fills || std::ranges::all_of(pads, [](std::int64_t width) { return width >= 0; })));
  Array filler(from.dtype(), {});
  if (call.node.has_input(2)) filler.copy(0, call.input(2), 0);
  if (call.node.attribute("value") != nullptr) filler.set(0, {call.real("value", 0)});
  for_each_index(result.dims(), [&](Dims index, std::int64_t offset) {
    for (std::size_t i = 0; i < axes.size(); ++i) {
      const std::int64_t size = from.dims()[axes[i]];
      std::int64_t& at = index[axes[i]] -= pads[i];
      if (at >= 0 && at < size) continue;
      if (fills) return result.copy(offset, filler, 0);
      at = mode == "edge"      ? std::min(std::max<std::int64_t>(at, 0), size - 1)
           : mode == "reflect" ? (at < 0 ? -at : (2 * (size - 1)) - at)
                               : at + (at < 0 ? size : -size);
      require(at >= 0 && at < size);
    }
    result.copy(offset, from, from.offset(index));
  });
}

void gather(Call& call) {
  const Array& from = call.input(0);
  const Array& indices = call.numbers(1);
  const int axis = call.axis();
  const int end = axis + indices.rank();
  for (std::int64_t i = 0; i < indices.count(); ++i) position(indices, i, from.dims()[axis]);
  pick(call.output(), from, [&](const Dims& index) {
    Dims source = part(index, 0, axis);
    source.push_back(position(indices, indices.offset(part(index, axis, end)), from.dims()[axis]));
    source.append(part(index, end, std::ssize(index)));
    return source;
  });
}

/// Kernels write in parallel, so it is open which of two updates of one element stays.
class Scatter {
 public:
  explicit Scatter(Call& call)
      : result_(call.output() = call.input(0)),
        updates_(call.input(2)),
        is_written_(result_.count()) {
    require(call.node.text("reduction").empty() || call.node.text("reduction") == "none");
  }

  void write(const Dims& index, std::int64_t update) {
    const std::int64_t offset = result_.offset(index);
    require(!is_written_[offset]);
    is_written_[offset] = true;
    result_.copy(offset, updates_, update);
  }

 private:
  Array& result_;
  const Array& updates_;
  std::vector<bool> is_written_;
};

void by_elements(Call& call) {
  const Array& from = call.input(0);
  const Array& indices = call.numbers(1);
  const int axis = call.axis();
  const auto source = [&](Dims index) {
    index[axis] = position(indices, indices.offset(index), from.dims()[axis]);
    return index;
  };
  if (call.input_count() == 2) return pick(call.output(), from, source);
  Scatter scatter(call);
  for_each_index(indices.dims(), [&](const Dims& index, std::int64_t offset) {
    scatter.write(source(index), offset);
  });
}

void by_coordinates(Call& call) {
  const Array& from = call.input(0);
  const Array& indices = call.numbers(1);
  const int lists = indices.rank() - 1;
  const std::int64_t batches = call.node.integer("batch_dims");
  require(from.count() > 0 && part(from.dims(), 0, batches) == part(indices.dims(), 0, batches));
  const auto source = [&](const Dims& index) {
    Dims list = part(index, 0, lists);
    list.push_back(0);
    Dims found = part(index, 0, batches);
    for (std::int64_t column = 0; column < indices.dims().back(); ++column)
      found.push_back(position(indices, indices.offset(list) + column, from.dims()[found.size()]));
    found.append(part(index, lists, std::ssize(index)));
    return found;
  };
  if (call.input_count() == 2) return pick(call.output(), from, source);
  Scatter scatter(call);
  for_each_index(call.input(2).dims(), [&](const Dims& index, std::int64_t offset) {
    scatter.write(source(index), offset);
  });
}

void triangle(Call& call) {
  const Array& from = call.input(0);
  const Dims given = call.integers(1);
  const std::int64_t diagonal = given.empty() ? 0 : given.front();
  const bool is_upper = call.node.integer("upper", 1) != 0;
  for_each_index(from.dims(), [&](const Dims& index, std::int64_t offset) {
    const std::int64_t distance = index.back() - index[index.size() - 2];
    if (is_upper ? distance >= diagonal : distance <= diagonal)
      call.output().copy(offset, from, offset);
  });
}

void eye(Call& call) {
  const std::int64_t diagonal = call.node.integer("k");
  require(has_numbers(call.output().dtype()));
  for_each_index(call.output().dims(), [&](const Dims& index, std::int64_t offset) {
    if (index[1] - index[0] == diagonal) call.output().set(offset, Number::whole(1));
  });
}

void one_hot(Call& call) {
  const Array& indices = call.numbers(0);
  const int axis = call.axis();
  const std::int64_t depth = call.output().dims()[axis];
  require(indices.is_exact() && !is_floating(indices.dtype()));
  pick(call.output(), call.input(2), [&](Dims index) {
    const std::int64_t at = index[axis];
    index.erase(index.begin() + axis);
    const std::int64_t hot = indices.at(index).integer;
    return Dims{hot == at || hot == at - depth ? 1 : 0};
  });
}

}  // namespace

void concatenate(Array& result, int axis, std::size_t count,
                 const std::function<const Array*(std::size_t)>& piece_at) {
  std::int64_t first = 0;
  for (std::size_t i = 0; i < count; ++i) {
    const Array& piece = *piece_at(i);
    // A kernel leaves a gap for an empty input of other sizes.
    Dims fitting = piece.dims();
    require(piece.rank() == result.rank());
    fitting[axis] = result.dims()[axis];
    require(fitting == result.dims() || piece.dims()[axis] == 0);
    for_each_index(piece.dims(), [&](Dims index, std::int64_t offset) {
      index[axis] += first;
      result.copy(result.offset(index), piece, offset);
    });
    first += piece.dims()[axis];
  }
}

bool compute_movement(Call& call) {
  const Family family = call.axes.family();
  if (is_reshape(family) || call.op() == "Identity") {
    const Array& from = call.input(0);
    require(from.count() == call.output().count());
    for (std::int64_t i = 0; i < from.count(); ++i) call.output().copy(i, from, i);
    return true;
  }
  switch (family) {
    case Family::expand: pick(call.output(), call.input(0), std::identity()); break;
    case Family::transpose: transpose(call); break;
    case Family::tile: tile(call); break;
    case Family::slice: slice(call); break;
    case Family::split: split(call); break;
    case Family::concat:
      concatenate(call.output(), call.axis(), call.input_count(),
                  [&](std::size_t i) { return &call.input(i); });
      break;
    case Family::pad: pad(call); break;
    case Family::gather: gather(call); break;
    case Family::gather_elements: by_elements(call); break;
    case Family::gather_nd:
    case Family::scatter_nd: by_coordinates(call); break;
    case Family::eye: eye(call); break;
    case Family::one_hot: one_hot(call); break;
    default:
      if (call.op() != "Trilu") return false;
      triangle(call);
  }
  return true;
}

}  // namespace dimwise::infer::constants
