"""What the library's objects for one model depend on."""

from __future__ import annotations

import os

from ._options import Options, Settings
from ._source import Model, read_source


class Origin:
    """A model's file and its options. An analysis, and all that is made from it, holds this."""

    def __init__(self, model: Model, options: Options) -> None:
        self.settings = Settings(options)
        self._source, self._is_path, self._file = read_source(model)
        self.name = os.path.basename(self._source) if self._is_path else b""

    def take_arguments(self) -> tuple[bytes, bool, Settings]:
        """For the one call that reads the model. The library keeps its own copy of the bytes."""
        source, self._source = self._source, b""
        return source, self._is_path, self.settings

    def require_usable(self) -> None:
        """Call this before each question that may read the model or run its rules again."""
        if self._file is not None:
            self._file.require_unchanged()
        for rule in self.settings.rules.values():
            rule.require_not_running()
