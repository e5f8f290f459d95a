"""Checks arguments, and puts them into the forms that the extension module takes."""

from __future__ import annotations

import operator
import os
from collections.abc import Iterable, Mapping
from typing import Any, SupportsIndex

from ._errors import ArgumentError, ArgumentTypeError

Path = str | os.PathLike[str] | os.PathLike[bytes]
Sizes = Mapping[str, SupportsIndex]


def wrong_type(what: str, expected: str, given: object) -> ArgumentTypeError:
    return ArgumentTypeError(f"{what} must be {expected}, not {type(given).__name__}", "wrong-type")


def encoded(text: object, what: str = "a name") -> bytes:
    """Surrogates become the bytes that they stand for. Protobuf gives such a name as bytes."""
    if isinstance(text, str):
        try:
            return text.encode("utf-8", "surrogateescape")
        except UnicodeEncodeError:
            raise ArgumentError(f"{what} is not valid text: {text!r}", "invalid-option") from None
    if isinstance(text, bytes):
        return bytes(text)
    raise wrong_type(what, "a string", text)


def integer(number: Any, what: str, bits: int = 64) -> int:
    try:
        value = operator.index(number)
    except TypeError:
        raise wrong_type(what, "an integer", number) from None
    if value.bit_length() >= bits:
        raise ArgumentError(f"{what} does not fit in {bits} bits", "invalid-option")
    return value


def entries(mapping: Any, what: str) -> Iterable[tuple[Any, Any]]:
    """None counts as empty."""
    if mapping is None:
        return ()
    if not isinstance(mapping, Mapping):
        raise wrong_type(what, "a dict", mapping)
    return mapping.items()


def items(sequence: Any, what: str) -> list[Any]:
    if not isinstance(sequence, str | bytes | Mapping):
        try:
            iterator = iter(sequence)
        except TypeError:
            pass
        else:
            return list(iterator)
    raise wrong_type(what, "a list or a tuple", sequence)


def formulas(given: str | Iterable[str] | None, what: str) -> list[bytes]:
    """From one formula or several."""
    listed = [] if given is None else [given] if isinstance(given, str) else items(given, what)
    return [encoded(formula, f"each of {what}") for formula in listed]


def merged_sizes(given: Sizes | None, named: Sizes) -> dict[bytes, int]:
    sizes: dict[bytes, int] = {}
    for name, size in (*entries(given, "the sizes"), *named.items()):
        value = integer(size, f"the size {name!r}")
        if sizes.setdefault(encoded(name), value) != value:
            raise ArgumentError(f"{name!r} is given two sizes", "conflicting-sizes")
    return sizes


def file_name(path: object, what: str = "a path") -> bytes:
    if not isinstance(path, str | bytes | os.PathLike):
        raise wrong_type(what, "a string or a path", path)
    name = os.fsencode(path)
    if b"\0" in name:
        raise ArgumentError(f"{what} cannot hold a null character", "invalid-option")
    # To the library, as to the command line, a lone hyphen is a standard stream.
    return b"./-" if name == b"-" else name


def dtype_name(dtype: Any) -> bytes:
    """NumPy's name for a name, a scalar type, or the dtype of NumPy, PyTorch or another library."""
    if isinstance(dtype, type):
        name = "object" if dtype is str else dtype.__name__
    elif getattr(dtype, "kind", None) in ("U", "S", "T"):
        name = "object"
    else:
        # A dtype of the other byte order has the usual name, but a runtime would misread it.
        name = getattr(dtype, "name", dtype) if getattr(dtype, "isnative", True) else dtype
    return encoded(str(name).removeprefix("torch.").removesuffix("_"))
