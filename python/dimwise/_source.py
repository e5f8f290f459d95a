"""The ways in which a model can be given."""

from __future__ import annotations

import contextlib
import os
import stat
from typing import Protocol

from ._arguments import Path, file_name, wrong_type
from ._errors import FileError, ModelError


class Message(Protocol):
    """An `onnx.ModelProto`, without the need to import onnx."""

    @property
    def ir_version(self) -> int: ...

    def SerializeToString(self) -> bytes: ...


Model = Path | bytes | bytearray | memoryview | Message


def is_message(model: object) -> bool:
    return hasattr(model, "SerializeToString") and hasattr(model, "ir_version")


class MappedFile:
    """A file that the library has mapped, and reads again to answer later questions."""

    def __init__(self, path: bytes) -> None:
        self.path = path if os.path.isabs(path) else os.path.join(os.getcwdb(), path)
        self._status = os.stat(self.path)

    @property
    def is_regular(self) -> bool:
        return stat.S_ISREG(self._status.st_mode)

    def require_unchanged(self) -> None:
        """A file that was deleted or replaced lives on. One that was overwritten does not."""
        try:
            now, then = os.stat(self.path), self._status
        except OSError:
            return
        is_changed = now.st_mtime_ns != then.st_mtime_ns or now.st_size != then.st_size
        if is_changed and os.path.samestat(now, then):
            raise FileError(
                f"{os.fsdecode(self.path)!r} was overwritten after it was analysed: analyse it "
                "again, or analyse its bytes, which stay as they are",
                "file-changed",
            )


def _serialized(model: Message) -> bytes:
    from google.protobuf.message import EncodeError

    try:
        return model.SerializeToString()
    except (EncodeError, ValueError) as error:
        raise ModelError(
            "the model cannot be serialized, as happens past protobuf's 2 GiB: give its path, or "
            "load it with load_external_data=False",
            "model-too-large",
        ) from error


def read_source(model: Model) -> tuple[bytes, bool, MappedFile | None]:
    """The model's path or its bytes, whether it is a path, and the file to keep watch over."""
    if isinstance(model, bytes | bytearray | memoryview):
        return bytes(model), False, None
    if isinstance(model, str | os.PathLike):
        path = file_name(model, "a model's path")
        # The library has the better words for a file that is not there.
        with contextlib.suppress(OSError):
            if (file := MappedFile(path)).is_regular:
                return path, True, file
        return path, True, None
    if is_message(model):
        return _serialized(model), False, None
    raise wrong_type("a model", "a path, bytes or an onnx.ModelProto", model)
