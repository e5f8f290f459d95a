"""What einops needs from each array library: its memory for the kernels, or else its methods.

No library is imported here. One whose array arrives has been imported by the caller.
"""

from __future__ import annotations

import functools
import sys
from collections.abc import Sequence
from typing import Any

from ._arrays import DLArray
from ._capture import doubled
from ._errors import ArgumentTypeError, ShapeError

Shape = tuple[int, ...]
_CPU = 1  # DLPack's number for the device


class _Exporter:
    """nanobind looks for `__dlpack__` only on an object's type, where a proxy does not have it."""

    def __init__(self, array: Any) -> None:
        self.array = array

    def __dlpack__(self, **options: Any) -> Any:
        return self.array.__dlpack__(**options)


class Library:
    """Arrays that offer only DLPack, and the base of the libraries that offer more."""

    has_methods = False
    expands = False
    """Whether a repeat may be a view, in which many elements are one."""

    # What the native module calls.

    def export(self, x: Any) -> object | None:
        """What the kernels read through DLPack, or None if they must not."""
        try:
            return _Exporter(x) if x.__dlpack_device__()[0] == _CPU else None
        except (AttributeError, BufferError, RuntimeError, TypeError, ValueError):
            # A tracer or a sharded array has no one place.
            return None

    def view(self, x: Any, part: DLArray) -> Any:
        """A view of `x` with the layout of `part`. None leaves it to the methods."""
        return part

    def empty(self, like: Any, shape: Shape, dtype: str | None) -> tuple[Any, object] | None:
        """A new array and its export. None asks for a DLArray."""
        return None

    def multiply(self, out: Any, a: Any, b: Any) -> bool:
        """Writes a large matrix product, all given by DLPack. False if it has no BLAS."""
        return False

    # Around a call of the kernels.

    def agrees(self, operation: str, x: Any) -> bool:
        """Whether the kernels give this reduction or einsum the type that the library does."""
        return True

    def adopt(self, result: Any, like: Any) -> Any:
        return result

    def note_write(self, out: Any) -> None:
        """The kernels have written to `out`."""

    # The steps of a plan.

    def prepare(self, x: Any) -> Any:
        raise ArgumentTypeError(
            f"{type(x).__name__} offers only DLPack, and the kernels cannot do this with it: "
            "they need one element type in the CPU's memory, and compute only named reductions "
            "and products of float32, float64 and integers",
            "wrong-type",
        )

    def reshape(self, x: Any, shape: Shape) -> Any:
        return x.reshape(shape)

    def permute(self, x: Any, axes: Shape) -> Any:
        raise NotImplementedError

    def reduce(self, x: Any, reduction: str, axes: Shape) -> Any:
        """Reduces the last axes, which may stay with size 1."""
        raise NotImplementedError

    def tile(self, x: Any, shape: Shape) -> Any:
        """With axes of size 1 repeated: a copy, unless the library `expands`."""
        raise NotImplementedError

    def stack(self, xs: Sequence[Any]) -> Any:
        raise NotImplementedError

    def concatenate(self, xs: Sequence[Any], axis: int) -> Any:
        raise NotImplementedError

    def einsum(self, subscripts: str, xs: Sequence[Any]) -> Any:
        raise NotImplementedError

    def assign(self, out: Any, x: Any) -> None:
        out[...] = x

    def namespace(self) -> Any:
        """The module of its functions and types."""
        raise NotImplementedError

    def cast(self, x: Any, dtype: Any) -> Any:
        raise NotImplementedError

    def constant(self, numbers: tuple[float, ...], like: Any) -> Any:
        return self.namespace().asarray(numbers, dtype=like.dtype)

    def computed(self, x: Any) -> Any:
        """The result of a reduction or an einsum, in the library's form."""
        return x

    def to_numpy(self, x: Any) -> Any:
        import numpy as np

        return np.asarray(x) if hasattr(x, "__array__") else np.from_dlpack(x)


class NumPy(Library):
    """The native module reads plain arrays by itself, so these are what it has declined."""

    has_methods = True

    def __init__(self, numpy: Any) -> None:
        self.np = numpy

    def export(self, x: Any) -> None:
        return None

    def prepare(self, x: Any) -> Any:
        # A matrix cannot change its rank.
        return self.np.asarray(x) if isinstance(x, self.np.matrix | self.np.generic) else x

    def reshape(self, x: Any, shape: Shape) -> Any:
        return self.np.asanyarray(x).reshape(shape)

    def permute(self, x: Any, axes: Shape) -> Any:
        return x.transpose(axes)

    def reduce(self, x: Any, reduction: str, axes: Shape) -> Any:
        return getattr(x, reduction)(axis=axes, keepdims=True)

    def tile(self, x: Any, shape: Shape) -> Any:
        return self.np.tile(
            x, [n if size == 1 else 1 for size, n in zip(x.shape, shape, strict=True)]
        )

    def stack(self, xs: Sequence[Any]) -> Any:
        return self._joiner(xs).stack(xs)

    def concatenate(self, xs: Sequence[Any], axis: int) -> Any:
        return self._joiner(xs).concatenate(xs, axis)

    def einsum(self, subscripts: str, xs: Sequence[Any]) -> Any:
        product = self.np.einsum(subscripts, *xs)
        if not subscripts.endswith("->") or all(x.dtype != object for x in xs):
            return product
        # It is one element, even if that is a list.
        box = self.np.empty((), object)
        box[()] = product
        return box

    def assign(self, out: Any, x: Any) -> None:
        if not out.flags.writeable:
            raise ShapeError("rearrange_into: the output is read-only", "read-only")
        if out.size and any(
            n > 1 and not step for n, step in zip(out.shape, out.strides, strict=True)
        ):
            raise ShapeError("rearrange_into: the output overlaps itself", "wrong-output")
        out[...] = x

    def multiply(self, out: Any, a: Any, b: Any) -> bool:
        out, a, b = map(self.np.from_dlpack, (out, a, b))
        # Before NumPy 2.2.5, what comes by DLPack is read-only.
        if not out.flags.writeable:
            return False
        with self.np.errstate(all="ignore"):
            self.np.matmul(a, b, out=out)
        return True

    def computed(self, x: Any) -> Any:
        return x[()] if x.ndim == 0 else x

    def namespace(self) -> Any:
        return self.np

    def cast(self, x: Any, dtype: Any) -> Any:
        return x.astype(dtype)

    def to_numpy(self, x: Any) -> Any:
        return x

    def _joiner(self, xs: Sequence[Any]) -> Any:
        # NumPy's own functions would drop the masks.
        masked = sys.modules.get("numpy.ma")
        return masked if masked and any(isinstance(x, masked.MaskedArray) for x in xs) else self.np


class Torch(Library):
    has_methods = True
    expands = True

    def __init__(self, torch: Any) -> None:
        self.torch = torch

    def export(self, x: Any) -> object | None:
        if type(x) is not self.torch.Tensor or x.requires_grad or not x.is_cpu:
            return None
        if x.is_conj() or x.is_neg() or self._is_watched(x):
            return None
        try:
            capsule: object = self.torch.to_dlpack(x)
        except (BufferError, RuntimeError):
            # It is sparse, nested or quantised.
            return None
        return capsule

    def _is_watched(self, x: Any) -> bool:
        """Whether a tracer, a mode or a transform would miss work that is done behind its back."""
        torch = self.torch
        try:
            return bool(
                torch._C._is_tracing()
                or torch._C._len_torch_dispatch_stack()
                or torch._C._is_any_autocast_enabled()
                or torch._C._are_functorch_transforms_active()
                or torch.autograd.forward_ad._current_level >= 0
                or torch.overrides.has_torch_function_unary(x)
            )
        except AttributeError:
            # This version keeps that elsewhere, and its own methods are always right.
            return True

    def view(self, x: Any, part: DLArray) -> Any:
        # Only a view that torch makes shares the count of writes that autograd checks.
        return x.as_strided(part.shape, part.strides)

    def multiply(self, out: Any, a: Any, b: Any) -> bool:
        out, a, b = map(self.torch.from_dlpack, (out, a, b))
        self.torch.bmm(a, b, out=out)
        return True

    def empty(self, like: Any, shape: Shape, dtype: str | None) -> tuple[Any, object]:
        made = like.new_empty(shape, dtype=dtype and getattr(self.torch, dtype))
        return made, self.torch.to_dlpack(made)

    def agrees(self, operation: str, x: Any) -> bool:
        if operation == "einsum":
            return bool(x.dtype.is_floating_point)
        # Its sums of unsigned integers are signed, and its `any` of uint8 is uint8.
        return bool(x.dtype.is_floating_point or "uint" not in str(x.dtype))

    def note_write(self, out: Any) -> None:
        self.torch.autograd.graph.increment_version(out)

    def prepare(self, x: Any) -> Any:
        return x

    def permute(self, x: Any, axes: Shape) -> Any:
        return x.permute(axes)

    def reduce(self, x: Any, reduction: str, axes: Shape) -> Any:
        if reduction in ("any", "all", "prod"):
            for axis in reversed(axes):
                x = getattr(x, reduction)(axis)
            return x
        if reduction == "mean" and not (x.is_floating_point() or x.is_complex()):
            x = x.double()
        return getattr(x, {"min": "amin", "max": "amax"}.get(reduction, reduction))(axes)

    def tile(self, x: Any, shape: Shape) -> Any:
        return x.expand(shape)

    def stack(self, xs: Sequence[Any]) -> Any:
        return self.torch.stack(xs)

    def concatenate(self, xs: Sequence[Any], axis: int) -> Any:
        return self.torch.cat(xs, axis)

    def einsum(self, subscripts: str, xs: Sequence[Any]) -> Any:
        return self.torch.einsum(subscripts, *xs)

    def assign(self, out: Any, x: Any) -> None:
        # `x` may be a view of `out`, which copy_ does not always notice.
        out.copy_(x.clone())

    def namespace(self) -> Any:
        return self.torch

    def cast(self, x: Any, dtype: Any) -> Any:
        return x.to(dtype)

    def constant(self, numbers: tuple[float, ...], like: Any) -> Any:
        return like.new_tensor(numbers)

    def to_numpy(self, x: Any) -> Any:
        return x.numpy(force=True)


class ArrayApi(Library):
    """A library that follows the array API standard, such as JAX."""

    has_methods = True

    def __init__(self, namespace: Any) -> None:
        self.xp = namespace

    def export(self, x: Any) -> object | None:
        return super().export(x) if hasattr(self.xp, "from_dlpack") else None

    def view(self, x: Any, part: DLArray) -> None:
        return None

    def agrees(self, operation: str, x: Any) -> bool:
        # Each has its own width for sums of integers.
        return bool(self.xp.isdtype(x.dtype, "real floating"))

    def adopt(self, result: Any, like: Any) -> Any:
        array = self.xp.from_dlpack(result)
        return array if array.device == like.device else array.to_device(like.device)

    def prepare(self, x: Any) -> Any:
        return x

    def reshape(self, x: Any, shape: Shape) -> Any:
        return self.xp.reshape(x, shape)

    def permute(self, x: Any, axes: Shape) -> Any:
        return self.xp.permute_dims(x, axes)

    def reduce(self, x: Any, reduction: str, axes: Shape) -> Any:
        return getattr(self.xp, reduction)(x, axis=axes)

    def tile(self, x: Any, shape: Shape) -> Any:
        return self.xp.asarray(self.xp.broadcast_to(x, shape), copy=True)

    def stack(self, xs: Sequence[Any]) -> Any:
        return self.xp.stack(xs)

    def namespace(self) -> Any:
        return self.xp

    def cast(self, x: Any, dtype: Any) -> Any:
        return self.xp.astype(x, dtype)

    def concatenate(self, xs: Sequence[Any], axis: int) -> Any:
        return self.xp.concat(xs, axis=axis)

    def einsum(self, subscripts: str, xs: Sequence[Any]) -> Any:
        if hasattr(self.xp, "einsum"):
            return self.xp.einsum(subscripts, *xs)
        raise ArgumentTypeError(
            f"{self.xp.__name__} has no einsum, and the kernels take its arrays only if all are "
            "float32, or all float64, in the CPU's memory",
            "wrong-type",
        )


class Jax(ArrayApi):
    """Its arrays are also committed to a device or not, and typed weakly or not. Only its own
    methods keep that, and only they take keys and NumPy's arrays beside its own."""

    def export(self, x: Any) -> None:
        return None

    def agrees(self, operation: str, x: Any) -> bool:
        return False

    def tile(self, x: Any, shape: Shape) -> Any:
        return self.xp.broadcast_to(x, shape)

    def permute(self, x: Any, axes: Shape) -> Any:
        return self.xp.transpose(x, axes)

    def concatenate(self, xs: Sequence[Any], axis: int) -> Any:
        return self.xp.concatenate(xs, axis=axis)


_DLPACK = Library()
_by_type: dict[type, Library] = {}
_MOST_TYPES = 256


@functools.cache
def _instance(kind: Any, module: Any) -> Library:
    library: Library = kind(module)
    return library


def multiply_matrices(library: Library | None, out: Any, a: Any, b: Any) -> bool:
    """For the native module, to which NumPy is None."""
    return (library or _instance(NumPy, sys.modules["numpy"])).multiply(out, a, b)


def _identify(x: Any) -> Library:
    numpy, torch = sys.modules.get("numpy"), sys.modules.get("torch")
    if numpy and isinstance(x, numpy.ndarray | numpy.generic):
        return _instance(NumPy, numpy)
    if torch and isinstance(x, torch.Tensor):
        return _instance(Torch, torch)
    jax = sys.modules.get("jax")
    if jax and isinstance(x, jax.Array):
        return _instance(Jax, jax.numpy)
    if hasattr(x, "__array_namespace__"):
        return _instance(ArrayApi, x.__array_namespace__())
    if hasattr(x, "__dlpack__"):
        return _DLPACK
    raise ArgumentTypeError(
        "expected an array of NumPy, of torch, or with __array_namespace__ or __dlpack__, "
        f"not {type(x).__name__}",
        "not-a-tensor",
    )


def _remembered(x: Any) -> Library:
    library = _by_type.get(type(x))
    if library is None:
        if len(_by_type) >= _MOST_TYPES:
            _by_type.clear()
        library = _by_type[type(x)] = _identify(x)
    return library


def _while_compiling(x: Any) -> Library:
    import torch

    return Torch(torch) if isinstance(x, torch.Tensor) else _remembered(x)


library_of = doubled(_remembered, _while_compiling)


def _goes_with(library: Library, other: Library) -> bool:
    if isinstance(library, Jax):
        return isinstance(other, (Jax, NumPy))
    return isinstance(other, Torch) if isinstance(library, Torch) else other is library


def library_of_all(xs: Sequence[Any]) -> Library:
    if not xs:
        raise ShapeError("the list has no arrays", "tensor-count")
    library = library_of(xs[0])
    for position, x in enumerate(xs):
        other = library_of(x)
        if isinstance(other, Jax) and isinstance(library, NumPy):
            library = other
        elif not _goes_with(library, other):
            raise ArgumentTypeError(
                f"arrays must come from one library, but array 0 is a {type(xs[0]).__name__} "
                f"and array {position} is a {type(x).__name__}",
                "wrong-type",
            )
    return library
