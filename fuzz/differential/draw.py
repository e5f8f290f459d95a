"""What generators draw their operands and attributes from."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

from fuzz.differential.builder import Builder, Contents, RejectedError, random_array
from fuzz.differential.value import Dim, Value, type_number
from onnx import numpy_helper

Item = TypeVar("Item")

FLOAT = ("float32",)
FLOATS = ("float32", "float32", "float32", "float64", "float16")
INTEGERS = ("int64", "int64", "int32", "int32", "uint8", "int8")
NUMBERS = (*FLOAT * 4, *FLOATS, *INTEGERS)
ANY = (*NUMBERS, "bool")

# A size: a number, a symbol, an axis of a value, or an int64 value with one element.
Size = int | str | Dim | Value


class Draw(Builder):
    """A builder that also makes random choices. Generators receive one."""

    # Adds this many random steps to the current scope; set by whoever knows the generators.
    grow: Callable[[int], None]

    def chance(self, probability: float) -> bool:
        return self.rng.random() < probability

    def pick(self, *items: Item) -> Item:
        if not items:
            raise RejectedError
        return self.rng.choice(items)

    def pick_size(self, *sizes: Size) -> Size:
        return self.pick(*sizes)

    def between(self, low: int, high: int) -> int:
        """Both ends included."""
        if low > high:
            raise RejectedError
        return self.rng.randint(low, high)

    def maybe(self, item: Item, since: int = 0) -> Item | None:
        """The item half of the time, and never before that opset."""
        return item if self.opset >= since and self.chance(0.5) else None

    def flag(self, since: int = 0) -> int | None:
        """An attribute that is 0, 1 or absent."""
        return self.pick(None, 0, 1, 1) if self.opset >= since else None

    def require(self, condition: object) -> None:
        if not condition:
            raise RejectedError

    def symbol(self) -> str:
        return self.pick(*self.references[0])

    def extent(self) -> int | str:
        """An axis for a new input."""
        return self.symbol() if self.chance(0.65) else self.pick(1, 1, 2, 2, 3, 4, 6)

    def axis(self, rank: int) -> int:
        """An axis in [0, rank)."""
        return self.between(0, rank - 1)

    def axes(self, rank: int, least: int = 1) -> list[int]:
        return self.rng.sample(range(rank), self.between(least, rank))

    def signed(self, axis: int, rank: int, since: int = 11) -> int:
        """The axis, at times counted from the end."""
        return axis - rank if self.opset >= since and self.chance(0.4) else axis

    def existing(self, suits: Callable[[Value], object]) -> Value | None:
        """A suitable value of the graph, preferring recent ones."""
        found = [value for value in self.visible if suits(value)]
        return found[-1 - int(len(found) * self.rng.random() ** 3)] if found else None

    def tensor(self, dtypes: Sequence[str] = ANY, rank: int | tuple[int, int] = (0, 4)) -> Value:
        """A value of the graph with one of these types and a rank in this range, or a new input."""
        low, high = (rank, rank) if isinstance(rank, int) else rank
        ranked = self.existing(lambda x: x.kind == "tensor" and low <= x.rank <= high)
        typed = self.existing(
            lambda x: x.kind == "tensor" and low <= x.rank <= high and x.dtype in dtypes
        )
        if typed and self.chance(0.9):
            return typed
        if ranked and ranked.dtype != "object" and self.chance(0.5):
            return self.cast(ranked, self.pick(*dtypes))
        fresh_rank = max(self.between(low, high), min(high, self.between(0, 2)))
        return self.input(self.pick(*dtypes), [self.extent() for _ in range(fresh_rank)])

    def weight(
        self, shape: Sequence[int], dtype: str = "float32", bounds: tuple[float, float] = (-1, 1)
    ) -> Value:
        """A constant with random contents."""
        return self.constant(random_array(self.arrays, dtype, shape, bounds))

    def cast(self, value: Value, dtype: str) -> Value:
        return value if value.dtype == dtype else self.op("Cast", value, to=type_number(dtype))

    def shaped(self, dtype: str, sizes: Sequence[Size], contents: Contents = (-2, 3)) -> Value:
        """A tensor of this shape: a new input if its axes can be declared, or else computed.

        A computed one is filled with the upper end of `contents`.
        """
        declared = [self._declarable(size) for size in sizes]
        if None not in declared:
            return self.input(dtype, [dim for dim in declared if dim is not None], contents)
        if callable(contents) or dtype == "object":
            raise RejectedError
        fill = np.array([contents[1]]).astype(dtype)
        if self.opset >= 9 and self.chance(0.6):
            return self.op(
                "ConstantOfShape", self.vector(sizes), value=numpy_helper.from_array(fill)
            )
        return self.op("Expand", fill.reshape(()), self.vector(sizes))

    def vector(self, sizes: Sequence[Size]) -> Value:
        """The sizes as an int64 vector, computed the way exporters do."""
        if all(isinstance(size, int) for size in sizes):
            return self.constant(sizes, "int64")
        parts = [self._one_element(size) for size in sizes]
        return parts[0] if len(parts) == 1 else self.op("Concat", *parts, axis=0)

    def scalar(self, size: Size) -> Value:
        """The size as an int64 of rank 0."""
        if isinstance(size, int):
            return self.constant(size)
        if isinstance(size, str):
            size = self.dim_of(size)
        if isinstance(size, Dim):
            return self.op("Gather", self.op("Shape", size.value), self.constant(size.axis))
        return size if size.rank == 0 else self.op("Reshape", size, self.constant([]))

    def with_axes(
        self, op_type: str, x: Value, axes: list[int] | None, since: int = 13, **attributes: object
    ) -> Value:
        """An operator whose `axes` is an attribute before that opset, and an input from then on."""
        if self.opset < since:
            return self.ops(op_type, x, outputs=1, domain="", axes=axes, **attributes)[0]
        given = None if axes is None else self.constant(axes, "int64")
        return self.ops(op_type, x, given, outputs=1, domain="", **attributes)[0]

    def dim_of(self, symbol: str) -> Dim:
        """An input's axis that has this symbol."""
        for spec in self.inputs:
            if symbol in spec.dims:
                return self.named(spec.name).dims[spec.dims.index(symbol)]
        return self.input("float32", [symbol]).dims[0]

    def _declarable(self, size: Size) -> int | str | None:
        if isinstance(size, int | str):
            return size
        if isinstance(size, Value):
            return None
        for symbol in self.rng.sample(list(self.references[0]), len(self.references[0])):
            if size.sizes == tuple(reference[symbol] for reference in self.references):
                return symbol
        return size.fixed

    def _one_element(self, size: Size) -> Value:
        if isinstance(size, int):
            return self.constant([size])
        if isinstance(size, str):
            size = self.dim_of(size)
        if isinstance(size, Value):
            return size if size.rank == 1 else self.with_axes("Unsqueeze", size, [0])
        if self.opset >= 15 and self.chance(0.6):
            return self.op("Shape", size.value, start=size.axis, end=size.axis + 1)
        return self.op("Gather", self.op("Shape", size.value), self.constant([size.axis]))
