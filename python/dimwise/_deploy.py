"""From an analysis to a deployment: comparing two models, and settings for servers."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Literal, SupportsIndex, Unpack

from . import _model
from ._analysis import analyze
from ._arguments import encoded, entries, integer
from ._options import Options, Settings
from ._results import Config, Diff
from ._source import Model


def diff(old: Model, new: Model, **options: Unpack[Options]) -> Diff:
    """Says whether every request that ran still runs, and gives the same names, types and shapes.

    The options are those of `analyze`. Sizes, values and assumptions go by the old model's names,
    and narrow the requests that count. An old model with errors raises ModelError or ShapeError.
    """
    before = analyze(old, **options)
    before.raise_for_errors()
    after = analyze(
        new,
        runtime=options.get("runtime"),
        freeze_initializers=options.get("freeze_initializers", False),
        stored_assumptions=options.get("stored_assumptions", True),
        rules=options.get("rules"),
    )
    return _model.diff(before._ask(), after._ask())


def config(
    format: Literal["triton", "trtexec", "tensorrt-provider"],
    model: Model,
    *,
    opt: Mapping[str, SupportsIndex] | None = None,
    **options: Unpack[Options],
) -> Config:
    """Gives settings for the ranges in `dims`, and raises ValueError for one that is left open.

    `opt` has the sizes that TensorRT is to tune for. The greatest sizes shrink to fit `max_memory`.
    The other options are those of `analyze`.
    """
    limit = Settings({"max_memory": options.pop("max_memory", None)})
    analysis = analyze(model, **options)
    analysis.raise_for_errors()
    sizes = {encoded(name): integer(size, name) for name, size in entries(opt, "opt")}
    return _model.config(analysis._ask(), encoded(format, "format"), sizes, limit)
