"""Runs models, and compares their results up to rounding."""

from collections.abc import Sequence
from typing import Any

import numpy as np

import onnx
from fuzz.oracle import runtime
from fuzz.oracle.runtime import Feeds, RuntimeRefusalError

Results = list[Any]


def run_all(
    model: bytes, all_feeds: Sequence[Feeds], optimize: bool = False
) -> list[Results | str]:
    try:
        session = runtime.load(onnx.load_from_string(model), optimize=optimize)
    except RuntimeRefusalError as error:
        return [str(error)] * len(all_feeds)
    found: list[Results | str] = []
    for feeds in all_feeds:
        try:
            found.append(runtime.execute(session, feeds))
        except RuntimeRefusalError as error:
            found.append(str(error))
    return found


def is_near(ours: Any, theirs: Any) -> bool:
    if isinstance(ours, list):
        return len(ours) == len(theirs) and all(map(is_near, ours, theirs))
    if not isinstance(ours, np.ndarray):
        return bool(ours == theirs)
    if ours.dtype.kind != "f" or ours.shape != theirs.shape:
        return np.array_equal(ours, theirs)
    with np.errstate(invalid="ignore"):  # A signalling NaN.
        ours, wide = ours.astype(np.float64), theirs.astype(np.float64)
    slack = 0.01 * np.abs(wide[np.isfinite(wide)]).max(initial=0) + 1e-4
    return np.allclose(ours, wide, rtol=0, atol=slack, equal_nan=True)
