"""The library's analysis of one model, which survives pickling and forking."""

from __future__ import annotations

import os
from typing import Any

from . import _model
from ._options import Settings

_generation = 0


def _after_fork() -> None:
    """A thread that was within the library does not live on in the child, so it never lets go of
    its locks or finishes what it was changing. No analysis from before can be trusted then."""
    global _generation
    _generation += _model.is_any_call_running()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


class Origin:
    """An analysis and its options. All that is made from the analysis holds this."""

    def __init__(self, native: _model.Analysis, settings: Settings, name: bytes) -> None:
        self.settings = settings
        self.name = name
        # One attribute, so that threads always see the two together. Bytes are a snapshot.
        self._held: tuple[_model.Analysis | bytes, int] = native, _generation

    @property
    def native(self) -> _model.Analysis:
        """It is made again on its first use after unpickling, or after a fork that spoilt it."""
        held, generation = self._held
        if isinstance(held, bytes) or generation != _generation:
            self.require_no_rule_running()
            held = _model.restore(self._snapshot(), self.settings)
            self._held = held, _generation
        return held

    def require_no_rule_running(self) -> None:
        """Call this before each question that may run the rules again."""
        for rule in self.settings.rules.values():
            rule.require_not_running()

    def _snapshot(self) -> bytes:
        held = self._held[0]
        return held if isinstance(held, bytes) else held.snapshot()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_held": (self._snapshot(), 0)}
