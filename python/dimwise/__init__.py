"""One language for tensor shapes: ONNX models, contracts and einops."""

from ._errors import (
    ArgumentError,
    ArgumentTypeError,
    Error,
    FileError,
    MissingFileError,
    ModelError,
    OutOfMemoryError,
    PatternError,
    ShapeError,
    UnknownNameError,
)

__all__ = [
    "ArgumentError",
    "ArgumentTypeError",
    "Error",
    "FileError",
    "MissingFileError",
    "ModelError",
    "OutOfMemoryError",
    "PatternError",
    "ShapeError",
    "UnknownNameError",
]
