"""The doubles of einops' native plans, for symbolic sizes.

They choose their steps by the pattern and the ranks alone, so no size is pinned. Their shapes are
lists, which equal no array's shape, so that a caller compares no sizes either.
"""

from __future__ import annotations

import string
from collections.abc import Sequence
from typing import Any, NoReturn

from . import _arrays, _steps
from ._capture import constant, holds, is_recorded, shape_of
from ._errors import ShapeError
from ._libraries import Library
from ._operators import REARRANGE, REPEAT

Groups = list[list[int]]
_Frozen = tuple[tuple[int, ...], ...]


@constant
def _describe(
    operation: str, pattern: str, given: tuple[str, ...]
) -> tuple[tuple[tuple[str, int], ...], tuple[_Frozen, ...]]:
    axes, tensors = _arrays.describe(_arrays.Operator(operation), pattern, given)
    return tuple(axes), tuple(tuple(map(tuple, groups)) for groups in tensors)


class Layout:
    """A pattern, with the sizes that are known so far. Axes are numbered."""

    def __init__(self, operation: str, pattern: str, given: dict[str, Any]) -> None:
        axes, tensors = _describe(operation, pattern, tuple(given))
        self.title = f'{"reduce" if operation == "sum" else operation} "{pattern}"'
        self.names = [name for name, _ in axes]
        self.tensors = [[list(group) for group in groups] for groups in tensors]
        self.sizes: dict[int, Any] = {}
        for number, (name, size) in enumerate(axes):
            if name in given:
                if not holds(given[name] >= 0):
                    self.refuse(f"the size of '{name}' is negative", "negative-size")
                if size >= 0 and not holds(given[name] == size):
                    self.refuse(f"'{name}' has another size in the pattern", "binding-conflict")
            if name in given or size >= 0:
                self.sizes[number] = given.get(name, size)

    def refuse(self, problem: str, code: str) -> NoReturn:
        raise ShapeError(f"{self.title}: {problem}", code)

    def run_length(self, groups: Groups, shape: Sequence[Any]) -> int:
        has_run = [-1] in groups
        length = len(shape) - len(groups) + int(has_run)
        if length < 0 or (length > 0 and not has_run):
            self.refuse(f"the rank of {list(shape)} does not fit", "wrong-rank")
        return length

    def run(self, length: int) -> list[int]:
        """Numbers for the axes of `...`. Runs of different lengths are aligned at their ends."""
        return [len(self.names) + length - 1 - i for i in range(length)]

    def read(self, groups: Groups, shape: Sequence[Any]) -> None:
        """Solves for the axes, and checks those that do not simply take a size from the shape."""
        checked = [i for i, group in enumerate(groups) if len(group) != 1 or group[0] in self.sizes]
        try:
            _steps.solve(list(shape), groups, self.sizes)
        except ZeroDivisionError:
            self.refuse("a size cannot be inferred beside one of 0", "no-solution")
        for i in checked:
            if not holds(shape[i] == _steps.sizes_of([groups[i]], self.sizes)[0]):
                self.refuse(f"axis {i} of {list(shape)} does not fit", "wrong-size")

    def fit(self, shape: Sequence[Any]) -> list[Groups]:
        """Reads the shape as the first tensor's, and gives every tensor with `...` spelt out."""
        run = self.run(self.run_length(self.tensors[0], shape))
        tensors = [_steps.spelt_out(groups, run) for groups in self.tensors]
        self.read(tensors[0], shape)
        return tensors

    def subscripts(self, tensors: list[Groups]) -> str:
        """An einsum of the tensors with their groups split. The last is the result."""
        letters = {-1: "...", -2: "..."}
        words = []
        for groups in tensors:
            word = ""
            for axis in _steps.flat(groups):
                if axis not in letters:
                    if len(letters) - 2 == len(string.ascii_letters):
                        self.refuse("this library's einsum takes at most 52 axes", "too-large")
                    letters[axis] = string.ascii_letters[len(letters) - 2]
                word += letters[axis]
            words.append(word)
        return ",".join(words[:-1]) + "->" + words[-1]


def decline(*_: object) -> None:
    """The kernels take no array that is being traced."""


def plan(operator: _arrays.Operator, x: Any, pattern: str, given: dict[str, Any]) -> Any:
    operation = "rearrange" if operator is REARRANGE else "repeat" if operator is REPEAT else "sum"
    layout = Layout(operation, pattern, given)
    shape = [len(x), *x[0].shape] if isinstance(x, (list, tuple)) else list(x.shape)
    left, right = layout.fit(shape)
    split, permutation, reduced, unsqueezed, expanded = _steps.plan(left, right, layout.sizes)
    adds_axes = len(expanded) > len(split) - reduced
    return (
        split if _steps.regroups(left) else None,
        permutation if permutation != sorted(permutation) else None,
        reduced,
        unsqueezed if adds_axes else None,
        expanded if adds_axes else None,
        _steps.sizes_of(right, layout.sizes) if _steps.regroups(right) else None,
    )


def einsum(library: Library, xs: Sequence[Any], pattern: str) -> Any:
    layout = Layout("einsum", pattern, {})
    if len(xs) + 1 != len(layout.tensors):
        layout.refuse(f"the number of arrays is {len(xs)}", "tensor-count")
    lengths = [layout.run_length(layout.tensors[i], x.shape) for i, x in enumerate(xs)]
    tensors = [
        _steps.spelt_out(layout.tensors[i], layout.run(length))
        for i, length in enumerate([*lengths, max(lengths)])
    ]
    operands = list(xs)
    if layout.sizes or any(_steps.regroups(groups) for groups in tensors[:-1]):
        operands = _split(library, layout, tensors[:-1], operands)
    result = library.einsum(layout.subscripts(tensors), operands)
    if not _steps.regroups(tensors[-1]):
        return result
    sizes = {axis: result.shape[i] for i, axis in enumerate(_steps.flat(tensors[-1]))}
    return library.reshape(result, tuple(_steps.sizes_of(tensors[-1], sizes)))


def _split(library: Library, layout: Layout, tensors: list[Groups], xs: list[Any]) -> list[Any]:
    """The operands with an axis for each name. One that stands alone may be broadcast."""
    stated = dict(layout.sizes)
    for i, groups in enumerate(tensors):
        for position, group in enumerate(groups):
            size = xs[i].shape[position]
            if len(group) != 1 or holds(size == 1):
                continue
            if group[0] in stated and not holds(size == stated[group[0]]):
                layout.refuse(f"axis {position} of array {i} does not fit", "wrong-size")
            layout.sizes[group[0]] = size
    for i, groups in enumerate(tensors):
        for position, group in enumerate(groups):
            if len(group) == 1 and group[0] not in layout.sizes:
                layout.sizes[group[0]] = xs[i].shape[position]
    # Each round solves another name, or all are known.
    for _ in layout.names:
        for i, groups in enumerate(tensors):
            _steps.solve(list(xs[i].shape), groups, layout.sizes)
    operands = []
    for x, groups in zip(xs, tensors, strict=True):
        shape = []
        for position, group in enumerate(groups):
            size = x.shape[position]
            if len(group) != 1:
                layout.read([group], [size])
            shape += [size] if len(group) == 1 else [layout.sizes[axis] for axis in group]
        operands.append(library.reshape(x, tuple(shape)) if _steps.regroups(groups) else x)
    return operands


def plan_pack(_: _arrays.Operator, xs: Sequence[Any], pattern: str) -> Any:
    layout = Layout("pack", pattern, {})
    groups = layout.tensors[0]
    axis = groups.index([-1])
    pieces = []
    for x in xs:
        packed = tuple(x.shape[axis : axis + layout.run_length(groups, x.shape)])
        length = _steps.product(list(packed))
        pieces.append(([*x.shape[:axis], length, *x.shape[axis + len(packed) :]], packed, length))
    return axis, pieces


def plan_unpack(
    _: _arrays.Operator, x: Any, packed_shapes: Sequence[Sequence[Any]], pattern: str
) -> Any:
    layout = Layout("pack", pattern, {})
    groups = layout.tensors[0]
    if len(x.shape) != len(groups):
        layout.refuse(f"the rank of {list(x.shape)} does not fit", "wrong-rank")
    axis = groups.index([-1])
    shapes = [list(shape) for shape in packed_shapes]
    open_places = [
        (i, k)
        for i, shape in enumerate(shapes)
        for k, size in enumerate(shape)
        if not is_recorded(size) and holds(size == -1)
    ]
    if len(open_places) > 1:
        layout.refuse("only one size can be -1", "no-solution")
    for i, k in open_places:
        rest = x.shape[axis] - sum(_steps.product(s) for j, s in enumerate(shapes) if j != i)
        shapes[i][k] = rest // _steps.product(shapes[i][:k] + shapes[i][k + 1 :])
    lengths = [_steps.product(shape) for shape in shapes]
    if not holds(x.shape[axis] == sum(lengths)):
        layout.refuse(f"the shapes do not add up to axis {axis} of {list(x.shape)}", "wrong-size")
    return axis, [
        ([*x.shape[:axis], *shape, *x.shape[axis + 1 :]], shape, lengths[i])
        for i, shape in enumerate(shapes)
    ]


def parse_shape(_: _arrays.Operator, x: Any, pattern: str) -> dict[str, Any]:
    layout = Layout("parse_shape", pattern, {})
    layout.fit(shape_of(x))
    return {name: layout.sizes[number] for number, name in enumerate(layout.names) if name}
