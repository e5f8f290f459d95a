"""Finds what a path such as `batch.images` or `cache.*.0` names within a value."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ._errors import ShapeError


def follow(label: str, value: Any, steps: tuple[str, ...]) -> list[tuple[str, Any]]:
    """Each value at the end of the steps, with its own path. `label` is that of `value`."""
    found = [(label, value)]
    for step in steps:
        found = [item for path, part in found for item in _step(path, part, step)]
    return found


def _step(path: str, value: Any, step: str) -> list[tuple[str, Any]]:
    is_sequence = isinstance(value, (tuple, list))
    if value is None:
        return [(path, None)]
    if step == "*" and is_sequence:
        return [(f"{path}.{i}", item) for i, item in enumerate(value)]
    if step == "*" and isinstance(value, Mapping):
        # The path goes into a pattern, where a key that is no plain word must not.
        return [
            (f"{path}.{key if _is_word(key) else i}", item)
            for i, (key, item) in enumerate(value.items())
        ]
    if step.isdecimal() and is_sequence and int(step) < len(value):
        return [(f"{path}.{step}", value[int(step)])]
    if isinstance(value, Mapping):
        # Its methods, such as `values`, are not its fields.
        key = int(step) if step.isdecimal() and step not in value else step
        if key in value:
            return [(f"{path}.{step}", value[key])]
    elif hasattr(value, step):
        return [(f"{path}.{step}", getattr(value, step))]
    lacks = "items" if step == "*" else f"'{step}'"
    raise ShapeError(f"{path} is a {type(value).__name__} that has no {lacks}", "not-a-tensor")


def _is_word(key: object) -> bool:
    return isinstance(key, str) and key.isascii() and key.isidentifier()
