"""A scale, a bias and a change of type, for `rearrange_into`."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, SupportsFloat

from . import _steps
from ._errors import ArgumentTypeError, ShapeError
from ._libraries import Library
from ._traced_einops import Layout

Numbers = SupportsFloat | Iterable[SupportsFloat]
_WIDE = ("float64", "int32", "uint32", "int64", "uint64")


class Convert:
    """Has `rearrange_into` write `x*scale + bias` in the output's type.

    Each is one number, or one for each index of the axis `along`. An integer output gets the
    nearest value that its type has.
    """

    def __init__(self, along: str = "", *, scale: Numbers = 1, bias: Numbers = 0) -> None:
        if not isinstance(along, str):
            raise ArgumentTypeError(f"`along` is an axis's name, not {along!r}", "wrong-type")
        self.along = along
        self.scale = _floats("scale", scale)
        self.bias = _floats("bias", bias)

    def __repr__(self) -> str:
        return f"Convert({self.along!r}, scale={self.scale}, bias={self.bias})"


def _floats(name: str, numbers: Any) -> tuple[float, ...]:
    is_list = (
        isinstance(numbers, Iterable)
        and not isinstance(numbers, str)
        and getattr(numbers, "ndim", 1) > 0
    )
    try:
        return tuple([float(n + 0) for n in (numbers if is_list else [numbers])])
    except (TypeError, ValueError):
        raise ArgumentTypeError(
            f"the {name} must be a number or a list of numbers, not {numbers!r}", "wrong-type"
        ) from None


def _type_name(x: Any) -> str:
    return str(getattr(x.dtype, "name", x.dtype)).split(".")[-1]


def converted(
    library: Library, x: Any, like: Any, pattern: str, sizes: dict[str, Any], convert: Convert
) -> Any:
    """What the kernels would write, by the library's methods, and still in the input's shape."""
    layout = Layout("rearrange", pattern, sizes)
    names = _type_name(x), _type_name(like)
    if names[1] == "bool" or not all(n == "bool" or "int" in n or "float" in n for n in names):
        layout.refuse(f"there is no conversion from {names[0]} to {names[1]}", "wrong-dtype")
    if convert.along and convert.along not in layout.names:
        layout.refuse(f"the pattern has no axis '{convert.along}'", "unknown-name")
    axes = _steps.flat(layout.fit(x.shape)[0])
    channel = layout.names.index(convert.along) if convert.along else None

    xp = library.namespace()
    work = xp.float64 if names[0] in _WIDE or names[1] in _WIDE else xp.float32
    y = library.reshape(library.cast(x, work), tuple([layout.sizes[axis] for axis in axes]))

    def spread(name: str, numbers: tuple[float, ...]) -> Any:
        if len(numbers) == 1:
            return numbers[0]
        if channel is None or layout.sizes[channel] != len(numbers):
            raise ShapeError(
                f"{layout.title}: the {name} has {len(numbers)} numbers, which is not the size of "
                "the axis `along`",
                "wrong-size",
            )
        shape = tuple([len(numbers) if axis == channel else 1 for axis in axes])
        return library.reshape(library.constant(numbers, y), shape)

    y = library.reshape(y * spread("scale", convert.scale) + spread("bias", convert.bias), x.shape)
    if "int" not in names[1]:
        return library.cast(y, like.dtype)
    limits = xp.iinfo(like.dtype)
    # As a float, the largest integer of 64 bits is rounded up, past its type's range.
    is_most = y >= float(limits.max)
    within = xp.clip(xp.round(xp.where(is_most | xp.isnan(y), 0, y)), float(limits.min), None)
    return xp.where(is_most, limits.max, library.cast(within, like.dtype))
