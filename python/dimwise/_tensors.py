"""Reads the type, the shape and the memory of whatever is fed to a model."""

from __future__ import annotations

import contextlib
import functools
import math
from typing import Any

from ._arguments import dtype_name, encoded, integer, wrong_type
from ._errors import ArgumentTypeError

# A name, a dtype's name, a shape, and the memory if it is to be read.
Tensor = tuple[bytes, bytes, Any, object]

# How ONNX Runtime's values spell the types that NumPy spells otherwise.
_RUNTIME_NAMES = {
    "float": "float32",
    "double": "float64",
    "float8e4m3fn": "float8_e4m3fn",
    "float8e4m3fnuz": "float8_e4m3fnuz",
    "float8e5m2": "float8_e5m2",
    "float8e5m2fnuz": "float8_e5m2fnuz",
    "float8e8m0": "float8_e8m0fnu",
    "float4e2m1": "float4_e2m1fn",
}

_FEW_ELEMENTS = 64  # worth a copy from another device

_cached_dtype_name = functools.lru_cache(maxsize=64)(dtype_name)


def _is_runtime_tensor(value: Any) -> bool:
    return hasattr(value, "data_type") and value.is_tensor()


def is_tensor(value: Any) -> bool:
    return (hasattr(value, "dtype") and hasattr(value, "shape")) or _is_runtime_tensor(value)


def describe(name: str, value: Any) -> Tensor:
    """What is no tensor has no type, and so passes only for a sequence, a map or an optional."""
    try:
        dtype, shape = value.dtype, value.shape
    except AttributeError:
        if not _is_runtime_tensor(value):
            return encoded(name), b"", (), None
        dtype = value.data_type().removeprefix("tensor(").removesuffix(")")
        dtype, shape = _RUNTIME_NAMES.get(dtype, dtype), value.shape()
    for size in shape:
        if type(size) is not int or size >> 63:
            shape = [integer(size, f"each size of {name!r}") for size in shape]
            break
    return encoded(name), _cached_dtype_name(dtype), shape, None


def _borrowed(address: int, size: int, owner: object) -> object:
    import ctypes

    if size == 0:
        return None
    memory = (ctypes.c_char * size).from_address(address)
    memory.owner = owner  # type: ignore[attr-defined]
    return memory


def _is_on_host(value: Any) -> bool:
    if _is_runtime_tensor(value):
        return bool(value.device_name() == "cpu")
    device = getattr(value, "device", "cpu")
    return getattr(device, "type", getattr(device, "platform", device)) == "cpu"


def _memory(name: str, value: Any) -> object:
    """The elements, contiguous and on the host. They are copied only if they are not both."""
    if hasattr(value, "resolve_conj"):
        if value.is_meta:
            raise wrong_type(f"to be checked for NaN, {name!r}", "a tensor with data", value)
        # PyTorch's tensors export no buffer, and NumPy lacks some of their types.
        dense = value.detach().cpu().to_dense().resolve_conj().contiguous()
        return _borrowed(dense.data_ptr(), dense.numel() * dense.element_size(), dense)
    if _is_runtime_tensor(value):
        if value.device_name() != "cpu":
            return value.numpy()
        return _borrowed(value.data_ptr(), value.tensor_size_in_bytes(), value)
    if hasattr(value, "__array__"):
        import numpy

        return numpy.ascontiguousarray(value)
    try:
        view = memoryview(value)
    except TypeError:
        raise wrong_type(f"to be checked for NaN, {name!r}", "an array", value) from None
    return view if view.c_contiguous else view.tobytes()


def describe_with_elements(name: str, value: Any) -> Tensor:
    """As `describe`, with the memory of a tensor of numbers, if it is small or on the host."""
    label, dtype, shape, memory = describe(name, value)
    is_at_hand = math.prod(shape) <= _FEW_ELEMENTS or _is_on_host(value)
    if is_at_hand and dtype not in (b"", b"object", b"string"):
        with contextlib.suppress(ArgumentTypeError):
            memory = _memory(name, value)
    return label, dtype, shape, memory


def from_list(name: str, nested: list[Any], dtype: str | None) -> Any:
    """ONNX Runtime makes an array of the input's type from a list."""
    import numpy

    try:
        return numpy.array(nested, dtype)
    except (ValueError, TypeError, OverflowError) as error:
        raise ArgumentTypeError(
            f"the list {name!r} is no tensor: {error}", "not-a-tensor"
        ) from None


class Float8Bytes:
    """ONNX Runtime gives a float8 output as an array of uint8."""

    def __init__(self, array: Any, dtype: str) -> None:
        self._array = array
        self.dtype = dtype
        self.shape = array.shape

    def __array__(self, dtype: object = None, copy: object = None) -> Any:
        return self._array


def with_memory(name: str, value: Any) -> list[Tensor]:
    """The floating-point tensors in a value, which may be a sequence of them."""
    if isinstance(value, list | tuple):
        return [
            found for i, item in enumerate(value) for found in with_memory(f"{name}[{i}]", item)
        ]
    label, dtype, shape, _ = describe(name, value)
    is_floating = dtype.startswith((b"float", b"bfloat", b"complex"))
    return [(label, dtype, shape, _memory(name, value))] if is_floating else []
