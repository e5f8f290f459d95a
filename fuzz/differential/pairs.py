"""Holds `diff` to what ONNX Runtime does with a graph and a changed copy. It needs the package."""

import copy
import math
import random
import re
from typing import Any

import dimwise
import numpy as np

import onnx
from fuzz.differential import graphs
from fuzz.differential.case import Case
from fuzz.differential.finding import Finding, Outcome
from fuzz.differential.results import Results, run_all
from fuzz.oracle.judge import Fault
from fuzz.oracle.runtime import Feeds
from fuzz.oracle.sandbox import Sandbox, WorkerLostError
from onnx import numpy_helper

_STEPS = (1, 1, -1, -1, 2, -3)


def _nudge_number(model: onnx.ModelProto, rng: random.Random) -> None:
    weights = [
        x
        for x in model.graph.initializer
        if x.data_type == onnx.TensorProto.INT64 and 0 < np.prod(x.dims) <= 8
    ]
    attributes = [
        x
        for node in graphs.model_nodes(model)
        for x in node.attribute
        if x.ints or x.name in ("axis", "keepdims", "ceil_mode")
    ]
    if not weights + attributes:
        return
    chosen = rng.choice(weights + attributes)
    if isinstance(chosen, onnx.TensorProto):
        array = numpy_helper.to_array(chosen).copy()
        array.reshape(-1)[rng.randrange(array.size) :][:1] += rng.choice(_STEPS)
        chosen.CopyFrom(numpy_helper.from_array(array, chosen.name))
    elif chosen.ints:
        index = rng.randrange(len(chosen.ints))
        chosen.ints[index] += 1 if chosen.ints[index] < 1 << 62 else -1
    else:
        chosen.i = int(chosen.i == 0)


def _changed(case: Case, rng: random.Random) -> bytes:
    """Mostly with another number somewhere, or with an axis fixed; at times folded too."""
    model = copy.deepcopy(case.model)
    axes = [
        (info, axis)
        for info in model.graph.input
        for axis, dim in enumerate(info.type.tensor_type.shape.dim)
        if dim.dim_param
    ]
    if axes and rng.random() < 0.15:
        info, axis = rng.choice(axes)
        info.type.tensor_type.shape.dim[axis].dim_value = case.trials[0].shapes[info.name][axis]
    elif rng.random() < 0.9:
        _nudge_number(model, rng)
    try:
        return dimwise.fold(model).to_bytes() if rng.random() < 0.3 else model.SerializeToString()
    except dimwise.Error:
        return bytes(model.SerializeToString())


def _shapes(result: Any) -> Any:
    if isinstance(result, list):
        return list(map(_shapes, result))
    return (result.dtype, result.shape) if isinstance(result, np.ndarray) else type(result)


def _serves_alike(before: Results | str, after: Results | str) -> bool:
    return not isinstance(after, str) and _shapes(before) == _shapes(after)


def _requests(case: Case, evidence: dimwise.Evidence) -> list[Feeds]:
    """Evidence gives few contents, and indices must be in range. So several kinds are tried."""
    feeds, shapes = case.trials[0].feeds, evidence.input_shapes
    cycled = {name: np.resize(x, shapes.get(name, x.shape)) for name, x in feeds.items()}
    filled = [
        {name: np.full_like(x, fill) if x.dtype.kind in "iu" else x for name, x in cycled.items()}
        for fill in (0, 1)
    ]
    flags = {name: np.full_like(cycled[name], int(x[0])) for name, x in evidence.values.items()}
    return [request | flags for request in (cycled, *filled)]


def _check(case: Case, old: bytes, new: bytes, sandbox: Sandbox, outcome: Outcome) -> None:
    try:
        found = dimwise.diff(old, new)
    except dimwise.Error:
        outcome.exclusions["pairs whose old model has an error"] += 1
        return
    outcome.counts["pairs"] += 1
    outcome.counts[f"pairs with compatible = {found.compatible}"] += 1
    if found:
        trials = [trial for trial in case.trials if trial.is_ordinary(case.model)]
        feeds = [trial.feeds for trial in trials]
        answers = zip(
            trials,
            sandbox.call(run_all, old, feeds),
            sandbox.call(run_all, new, feeds),
            strict=True,
        )
        for trial, before, after in answers:
            if not isinstance(before, str) and not _serves_alike(before, after):
                now = after if isinstance(after, str) else _shapes(after)
                detail = f"{_shapes(before)}, and now {now}"
                outcome.findings.append(Finding(Fault.WRONG, detail, "compatible", trial))
    for change in found.changes:
        if not change.evidence:
            continue
        if max(map(math.prod, change.evidence.input_shapes.values()), default=0) > 1 << 24:
            outcome.exclusions["sizes of evidence that are too large to run"] += 1
            continue
        feeds = _requests(case, change.evidence)
        olds = sandbox.call(run_all, old, feeds)
        if re.search("overflow|allocate", str(olds[0])[:400]):
            outcome.exclusions["sizes of evidence that are too large to run"] += 1
            continue
        runs = zip(olds, sandbox.call(run_all, new, feeds), strict=True)
        served = [
            _serves_alike(before, after) for before, after in runs if not isinstance(before, str)
        ]
        outcome.counts["sizes that are offered as evidence"] += 1
        if not served or any(served):
            detail = f"{'both serve' if served else 'the old model fails'}: {change}"
            outcome.findings.append(Finding(Fault.WRONG, detail, "evidence"))


def check_pair(case: Case, sandbox: Sandbox) -> Outcome:
    outcome = Outcome()
    if not case.trials or not case.trials[0].is_ordinary(case.model):
        return outcome
    rng = random.Random(sum(x.size for x in case.trials[0].feeds.values()))
    pair = [case.model.SerializeToString(), _changed(case, rng)]
    rng.shuffle(pair)
    try:
        _check(case, pair[0], pair[1], sandbox, outcome)
    except (WorkerLostError, MemoryError):
        outcome.exclusions["graphs on which ONNX Runtime crashed, or that are too large"] += 1
    del outcome.findings[1:]
    return outcome
