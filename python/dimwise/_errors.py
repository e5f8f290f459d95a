"""The exceptions. Each is a built-in one that also carries a stable code."""

from __future__ import annotations

import errno

# The typing module would take longer to import than all of this package.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from ._results import Diagnostic, Nearest


class Error(Exception):
    """The base of everything dimwise raises. `code` is stable; the text is for people."""

    __module__ = "dimwise"
    code: str
    diagnostics: tuple[Diagnostic, ...] = ()
    """All that an analysis found, if it is the model that stands in the way."""

    def __init__(self, message: str, code: str = "usage", **details: object) -> None:
        super().__init__(message)
        self.code = code
        for name, value in details.items():
            setattr(self, name, value)

    def __str__(self) -> str:
        # KeyError would put the sentence in quotes.
        return Exception.__str__(self)


class EinopsError(Error, RuntimeError):
    """The base of ShapeError and PatternError, for code that was written for einops."""

    __module__ = "dimwise"


class ShapeError(EinopsError, ValueError):
    """Tensors do not fit a pattern or a model's inputs, or a model cannot run the given sizes.

    An attribute that does not apply to the code is None.
    """

    __module__ = "dimwise"
    tensor: int | str | None = None
    """The position of the tensor at fault or, from a guard, its name."""
    axis: int | None = None
    expected: int | str | None = None
    """From a guard: a rank, a size, a maximum or a dtype."""
    actual: int | str | None = None
    other_tensor: str | None = None
    """In a conflict, the tensor that gave the expected size."""
    condition: str | None = None
    element: int | None = None
    """The row-major position of the first element that is not finite, or is out of range."""
    nearest: Nearest | None = None
    """From `fix` and `raise_for_errors`, the closest sizes that run; from a guard, the closest
    everyday ones."""


class PatternError(EinopsError, ValueError):
    """A pattern is malformed, or cannot be solved from the names that are given."""

    __module__ = "dimwise"
    column: int | None = None
    """In characters from 1."""


class ModelError(Error, ValueError):
    """A file is no readable model, or the model has faults that stand in the way."""

    __module__ = "dimwise"


class ArgumentError(Error, ValueError):
    """An argument has a value that makes no sense, or that does not fit the model."""

    __module__ = "dimwise"


class ReductionError(ArgumentError, EinopsError):
    """There is no reduction of that name."""


class ArgumentTypeError(Error, TypeError):
    """An argument has the wrong type."""

    __module__ = "dimwise"


class UnknownNameError(Error, KeyError):
    """There is no symbol, input, value or node of that name."""

    __module__ = "dimwise"


class FileError(Error, OSError):
    """A file cannot be read or written."""

    __module__ = "dimwise"


class MissingFileError(FileError, FileNotFoundError):
    """There is no such file."""

    __module__ = "dimwise"

    def __init__(self, message: str, code: str = "file-not-found", **details: object) -> None:
        super().__init__(message, code, **details)
        self.errno = errno.ENOENT


class OutOfMemoryError(Error, MemoryError):
    """A result does not fit in memory."""

    __module__ = "dimwise"


_CODES: dict[type[Error], str] = {
    MissingFileError: "file-not-found",
    FileError: "unreadable-file file-changed unwritable-file external-data-conflict",
    ModelError: (
        "not-a-model truncated-file corrupt-file nested-too-deeply model-too-large limit-exceeded "
        "bad-constant bad-stored-assumptions newer-stored-assumptions cannot-run rewrite-refused "
        "cannot-configure"
    ),
    ShapeError: "input-shape-mismatch size-refused",
    UnknownNameError: "unknown-name unknown-symbol unknown-input",
    ArgumentTypeError: "wrong-type not-a-tensor",
    OutOfMemoryError: "out-of-memory",
}
_BY_CODE = {code: kind for kind, codes in _CODES.items() for code in codes.split()}


def from_code(message: str, code: str, **details: object) -> Error:
    """The exception for a C++ error that has no class of its own."""
    return _BY_CODE.get(code, ArgumentError)(message, code, **details)
