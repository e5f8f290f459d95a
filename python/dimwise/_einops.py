"""einops' functions. Each tries the kernels, and else follows a plan with the array's methods."""

from __future__ import annotations

import string
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, Literal, SupportsIndex, TypeVar, overload

from . import _arrays
from . import _traced_einops as traced
from ._capture import doubled, holds
from ._convert import Convert, converted
from ._errors import ArgumentError, ArgumentTypeError, ShapeError
from ._libraries import ArrayApi, Library, Shape, Torch, library_of, library_of_all
from ._operators import EINSUM, PACK, PARSE_SHAPE, REARRANGE, REDUCE, REPEAT, no_such_reduction

Tensor = TypeVar("Tensor")
ReductionName = Literal["sum", "mean", "min", "max", "prod", "any", "all"]
Reduction = ReductionName | Callable[[Any, tuple[int, ...]], Any]

_apply = doubled(_arrays.apply, traced.decline)
_apply_into = doubled(_arrays.apply_into, traced.decline)
_convert_into = doubled(_arrays.convert_into, traced.decline)
_einsum = doubled(_arrays.einsum, traced.decline)
_pack = doubled(_arrays.pack, traced.decline)
_unpack = doubled(_arrays.unpack, traced.decline)
_plan = doubled(_arrays.plan, traced.plan)
_plan_pack = doubled(_arrays.plan_pack, traced.plan_pack)
_plan_unpack = doubled(_arrays.plan_unpack, traced.plan_unpack)
_parse_shape = doubled(_arrays.parse_shape, traced.parse_shape)
_LISTS = (list, tuple)


@overload
def rearrange(
    tensor: list[Tensor] | tuple[Tensor, ...], pattern: str, **axes_lengths: SupportsIndex
) -> Tensor: ...
@overload
def rearrange(tensor: Tensor, pattern: str, **axes_lengths: SupportsIndex) -> Tensor: ...
def rearrange(tensor: Any, pattern: str, **axes_lengths: SupportsIndex) -> Any:
    """Splits, reorders and joins axes: `rearrange(x, "b n (h d) -> b h n d", h=12)`.

    The result is a view if the strides allow one, and otherwise a new array. A list stands for its
    arrays stacked along a new first axis. Raises PatternError if the pattern is malformed or lacks
    a size, and ShapeError if the shape does not fit it.
    """
    result = _apply(REARRANGE, tensor, pattern, axes_lengths, None)
    return _transform(REARRANGE, tensor, pattern, axes_lengths) if result is None else result


if not TYPE_CHECKING:
    rearrange = doubled(_arrays.shortcut(REARRANGE, rearrange), rearrange)


@overload
def repeat(
    tensor: list[Tensor] | tuple[Tensor, ...], pattern: str, **axes_lengths: SupportsIndex
) -> Tensor: ...
@overload
def repeat(tensor: Tensor, pattern: str, **axes_lengths: SupportsIndex) -> Tensor: ...
def repeat(tensor: Any, pattern: str, **axes_lengths: SupportsIndex) -> Any:
    """As `rearrange`, and also adds axes: `repeat(x, "h w -> h w c", c=3)`.

    A torch tensor is expanded, so the result may be a view in which many elements are one. Of any
    other array, a result with new axes is a copy.
    """
    result = _apply(REPEAT, tensor, pattern, axes_lengths, None)
    return _transform(REPEAT, tensor, pattern, axes_lengths) if result is None else result


@overload
def reduce(
    tensor: list[Tensor] | tuple[Tensor, ...],
    pattern: str,
    reduction: Reduction | str,
    **axes_lengths: SupportsIndex,
) -> Tensor: ...
@overload
def reduce(
    tensor: Tensor, pattern: str, reduction: Reduction | str, **axes_lengths: SupportsIndex
) -> Tensor: ...
def reduce(
    tensor: Any, pattern: str, reduction: Reduction | str, **axes_lengths: SupportsIndex
) -> Any:
    """As `rearrange`, and reduces the axes that the result lacks: `reduce(x, "b c -> b", "max")`.

    `reduction` is "sum", "mean", "min", "max", "prod", "any" or "all", or a function of an array
    and a tuple of its axes. The result has the type that the array's library would give it.
    """
    if callable(reduction):
        return _transform(REDUCE["sum"], tensor, pattern, axes_lengths, reduction)
    operator = REDUCE.get(reduction) if isinstance(reduction, str) else None
    if operator is None:
        # einops takes these names too.
        if reduction in ("rearrange", "repeat"):
            return (repeat if reduction == "repeat" else rearrange)(tensor, pattern, **axes_lengths)
        raise no_such_reduction(reduction)
    result = _apply(operator, tensor, pattern, axes_lengths, None)
    if result is None:
        return _transform(operator, tensor, pattern, axes_lengths, reduction)
    return result if result.ndim else result[()]


def rearrange_into(
    out: Tensor, tensor: object, pattern: str, *convert: Convert, **axes_lengths: SupportsIndex
) -> Tensor:
    """Writes what `rearrange` gives to `out`, and returns `out`.

    `out` must have the result's shape, with any strides, and may overlap the input. It must have
    the input's element type too, unless a `Convert` follows the pattern.
    """
    write: Callable[..., bool] = _apply_into
    numbers: tuple[Any, ...] = ()
    if convert:
        if len(convert) != 1 or not isinstance(convert[0], Convert):
            raise ArgumentTypeError("only one Convert may follow the pattern", "wrong-type")
        write, numbers = _convert_into, ((convert[0].along, convert[0].scale, convert[0].bias),)
    if write(REARRANGE, out, tensor, pattern, axes_lengths, None, *numbers):
        return out
    inputs = tensor if isinstance(tensor, _LISTS) else (tensor,)
    library = library_of_all((out, *inputs))
    # Such a library may export arrays that it holds to be immutable.
    may_write = not isinstance(library, ArrayApi)
    if may_write and write(REARRANGE, out, tensor, pattern, axes_lengths, library, *numbers):
        library.note_write(out)
        return out
    target = library.prepare(out)
    if convert:
        x = _transform(REARRANGE, tensor, "... -> ...", {})
        tensor = converted(library, x, target, pattern, axes_lengths, convert[0])
    result = _transform(REARRANGE, tensor, pattern, axes_lengths)
    if result.ndim != target.ndim or not all(
        holds(size == target.shape[axis]) for axis, size in enumerate(result.shape)
    ):
        raise ShapeError(
            f'rearrange "{pattern}": the result is {list(result.shape)}, '
            f"but the output is {list(target.shape)}",
            "wrong-output",
        )
    if result.dtype != target.dtype:
        raise ShapeError(
            f'rearrange "{pattern}": the result holds {result.dtype}, '
            f"but the output holds {target.dtype}",
            "wrong-dtype",
        )
    library.assign(out, result)
    return out


def _transform(
    operator: _arrays.Operator,
    tensor: Any,
    pattern: str,
    sizes: dict[str, Any],
    reduction: Reduction | str | None = None,
) -> Any:
    is_list = isinstance(tensor, _LISTS)
    library = library_of_all(tensor) if is_list else library_of(tensor)
    first = tensor[0] if is_list else tensor
    if reduction is None or (isinstance(reduction, str) and library.agrees(reduction, first)):
        result = _apply(operator, tensor, pattern, sizes, library)
        if result is not None:
            return library.adopt(result, first)

    x: Any = [library.prepare(item) for item in tensor] if is_list else library.prepare(tensor)
    split, permutation, reduced, unsqueezed, expanded, shape = _plan(operator, x, pattern, sizes)
    if is_list:
        x = library.stack(x)
    if split is not None:
        x = library.reshape(x, split)
    if permutation is not None:
        x = library.permute(x, permutation)
    if reduced and reduction is not None:
        kept = x.shape[:-reduced]
        axes = tuple(range(len(kept), len(x.shape)))
        x = reduction(x, axes) if callable(reduction) else library.reduce(x, reduction, axes)
        found = getattr(x, "shape", ())
        if len(found) == len(kept) if shape is None else found == shape:
            return x
        return library.computed(library.reshape(x, kept if shape is None else shape))
    if unsqueezed is not None and expanded is not None:
        x = library.tile(library.reshape(x, unsqueezed), expanded)
    return x if shape is None else library.reshape(x, shape)


@overload
def einsum(tensor: Tensor, pattern: str, /) -> Tensor: ...
@overload
def einsum(first: Tensor, second: Tensor, pattern: str, /) -> Tensor: ...
@overload
def einsum(first: Tensor, second: Tensor, third: Tensor, /, *rest: Tensor | str) -> Tensor: ...
def einsum(*tensors_and_pattern: Any) -> Any:
    """Sums of products over named axes: `einsum(q, k, "b i d, b j d -> b i j")`.

    The pattern comes last. An axis that the result lacks is summed, one that an operand repeats is
    a diagonal, and one of size 1 is broadcast. With one operand and no sum, it is a view.
    """
    tensors = tensors_and_pattern[:-1]
    if not tensors or not isinstance(pattern := tensors_and_pattern[-1], str):
        raise ArgumentTypeError("einsum takes one or more arrays, and then a pattern", "wrong-type")
    result = _einsum(EINSUM, tensors, pattern, None)
    if result is not None:
        return result if result.ndim else result[()]
    library = library_of_all(tensors)
    if library.agrees("einsum", tensors[0]):
        result = _einsum(EINSUM, tensors, pattern, library)
        if result is not None:
            return library.adopt(result, tensors[0])

    return _einsum_by_methods(library, tuple([library.prepare(x) for x in tensors]), pattern)


def _planned_einsum(library: Library, tensors: tuple[Any, ...], pattern: str) -> Any:
    shapes, subscripts, shape, sums = _arrays.plan_einsum(EINSUM, tensors, pattern)
    if isinstance(library, Torch):
        # The type of its result depends on axes of size 1, which the plan drops.
        return traced.einsum(library, tensors, pattern)
    before, after = subscripts.split("->")
    if sums and set(before) == set(after):
        # The plan drops axes of size 1, but with none left to sum, the result would be a view.
        spare = min(set(string.ascii_letters) - set(before))
        shapes, subscripts = [(*shapes[0], 1)], f"{before}{spare}->{after}"
    operands = [_shaped(library, x, split) for x, split in zip(tensors, shapes, strict=True)]
    product = operands[0] if subscripts == "->" else library.einsum(subscripts, operands)
    return library.computed(library.reshape(product, shape))


_einsum_by_methods = doubled(_planned_einsum, traced.einsum)


def _shaped(library: Library, x: Any, shape: Shape) -> Any:
    return x if x.shape == shape else library.reshape(x, shape)


def pack(tensors: Iterable[Tensor], pattern: str) -> tuple[Tensor, list[tuple[int, ...]]]:
    """Flattens what `*` stands for in each array, and joins them there: `pack([x, y], "b * c")`.

    Returns the new array, and the shape that `*` had in each, which `unpack` takes.
    """
    arrays: tuple[Any, ...] = tuple(tensors)
    packed = _pack(PACK, arrays, pattern, None)
    if packed is not None:
        return packed
    library = library_of_all(arrays)
    packed = _pack(PACK, arrays, pattern, library)
    if packed is not None:
        return library.adopt(packed[0], arrays[0]), packed[1]

    arrays = tuple([library.prepare(x) for x in arrays])
    axis, pieces = _plan_pack(PACK, arrays, pattern)
    flat = [
        x if len(packed_shape) == 1 else library.reshape(x, shape)
        for x, (shape, packed_shape, _) in zip(arrays, pieces, strict=True)
    ]
    return library.concatenate(flat, axis), [packed_shape for _, packed_shape, _ in pieces]


def unpack(tensor: Tensor, packed_shapes: Sequence[Sequence[int]], pattern: str) -> list[Tensor]:
    """Undoes `pack`, as a list of views. One size among the shapes may be -1, for the rest."""
    packed_shapes = tuple(packed_shapes)
    views = _unpack(PACK, tensor, packed_shapes, pattern, None)
    if views is not None:
        return views
    library = library_of(tensor)
    if not library.has_methods:
        views = _unpack(PACK, tensor, packed_shapes, pattern, library)
        if views is not None:
            return views

    x = library.prepare(tensor)
    axis, pieces = _plan_unpack(PACK, x, packed_shapes, pattern)
    views, start = [], 0
    for shape, packed_shape, length in pieces:
        index = (*[slice(None)] * axis, slice(start, start + length), ...)
        views.append(x[index] if len(packed_shape) == 1 else library.reshape(x[index], shape))
        # In a trace a size is a tensor, which `+=` would change.
        start = start + length
    return views


def parse_shape(x: object, pattern: str) -> dict[str, int]:
    """The sizes of the named axes: `parse_shape(x, "b _ h w")`. `match` can also split them."""
    return _parse_shape(PARSE_SHAPE, x, pattern)


def asnumpy(tensor: object) -> Any:
    """A NumPy array with the tensor's elements, from any device, and without its gradient."""
    return library_of(tensor).to_numpy(tensor)


def thread_limit() -> int:
    """The most threads that one call of the kernels uses. It is 1 in a forked child."""
    return _arrays.thread_limit()


def set_thread_limit(count: int) -> None:
    """Limits the kernels' threads for the whole process. 0 returns to OpenMP's default."""
    if not 0 <= count < 2**31:
        raise ArgumentError(f"the limit must be a number of threads, or 0, not {count}")
    _arrays.set_thread_limit(count)
