"""Holds `free` and the proof of independent samples to their promises. It needs the package."""

import copy
import random
from collections.abc import Mapping
from typing import Any

import dimwise
import numpy as np

import onnx
from fuzz.differential import graphs
from fuzz.differential.case import Case, Trial
from fuzz.differential.finding import Finding, Outcome
from fuzz.differential.results import is_near, run_all
from fuzz.oracle.judge import Fault
from fuzz.oracle.runtime import Array, Feeds
from fuzz.oracle.sandbox import Sandbox, WorkerLostError
from onnx import helper

_SAMPLES = 3


def _other_contents(array: Array, rng: np.random.Generator) -> Array:
    """Integers only change places, so that indices stay in range."""
    shuffled = rng.permutation(array.reshape(-1)).reshape(array.shape)
    if array.dtype.kind == "f":
        return np.asarray(shuffled * rng.uniform(0.5, 1.5, array.shape)).astype(array.dtype)
    return shuffled


def _part(result: Any, axis: int | None, index: int, count: int) -> Any:
    if axis is None:
        return result
    if isinstance(result, list):
        is_of_maps = result and isinstance(result[0], dict)
        if is_of_maps:
            return result[index * len(result) // count : (index + 1) * len(result) // count]
        return [_part(item, axis, index, count) for item in result]
    return np.array_split(result, count, axis)[index]


def _unstacked(part: Any, alone: Any) -> Any:
    if isinstance(part, list) and len(part) == len(alone):
        return list(map(_unstacked, part, alone))
    return part[0, ...] if isinstance(part, np.ndarray) and part.ndim > alone.ndim else part


def _fixed(
    case: Case, trial: Trial, rng: random.Random
) -> tuple[onnx.ModelProto, Feeds, dict[str, int]]:
    """The model at the trial's sizes, its feeds, and an axis of 1 for some inputs.

    An input without such an axis is given one, which the graph then takes away.
    """
    model, feeds = copy.deepcopy(case.model), dict(trial.feeds)
    axes: dict[str, int] = {}
    del model.graph.value_info[:]
    for info in model.graph.input:
        if info.name not in trial.feeds or not info.type.HasField("tensor_type"):
            continue
        array = feeds[info.name]
        ones = [axis for axis, size in enumerate(array.shape) if size == 1]
        if axes and rng.random() < 0.25:
            pass
        elif ones and rng.random() < 0.8:
            axes[info.name] = rng.choice(ones)
        else:
            inner, axis = info.name, rng.choice((0, 0, rng.randint(0, array.ndim)))
            info.name = f"{inner}_with_batch"
            target = onnx.numpy_helper.from_array(np.array(array.shape, np.int64), f"{inner}_shape")
            model.graph.initializer.append(target)
            model.graph.node.insert(
                0, helper.make_node("Reshape", [info.name, target.name], [inner])
            )
            array = feeds[info.name] = np.expand_dims(feeds.pop(inner), axis)
            axes[info.name] = axis
        info.type.CopyFrom(
            helper.make_tensor_type_proto(info.type.tensor_type.elem_type, array.shape)
        )
    return model, feeds, axes


def _batch_axis(output: dimwise.Value) -> int | None:
    if output.kind == "sequence" and "batch" in str(output.length):
        return 0
    return next(
        (axis for axis, size in enumerate(output.shape or ()) if "batch" in str(size)), None
    )


class _Check:
    def __init__(self, case: Case, trial: Trial, sandbox: Sandbox) -> None:
        self.case, self.trial, self.sandbox = case, trial, sandbox
        self.outcome = Outcome()
        self.rng = random.Random(
            sum(map(len, trial.feeds)) + sum(x.size for x in trial.feeds.values())
        )
        self.contents = np.random.default_rng(0)

    def fault(self, fault: Fault, what: str, detail: str) -> None:
        self.outcome.findings.append(Finding(fault, detail, what, self.trial))

    def varied(self, feeds: Feeds, names: Mapping[str, int]) -> Feeds:
        return {
            name: _other_contents(x, self.contents) if name in names else x
            for name, x in feeds.items()
        }

    def free(
        self, model: onnx.ModelProto, feeds: Feeds, axes: Mapping[str, int], kind: str
    ) -> None:
        """Several requests in one batch must each get what they get alone."""
        source = model.SerializeToString()
        requests = [feeds, *(self.varied(feeds, axes) for _ in range(_SAMPLES - 1))]
        alone = self.sandbox.call(run_all, source, [*requests, feeds])
        if isinstance(alone[0], str) or not is_near(alone.pop(), alone[0]):
            return
        ran = [
            (one, got) for one, got in zip(requests, alone, strict=True) if not isinstance(got, str)
        ]
        shapes = {
            info.name: [
                "batch" if axis == axes[info.name] else dim.dim_value or None
                for axis, dim in enumerate(info.type.tensor_type.shape.dim)
            ]
            for info in model.graph.input
            if info.name in axes
        }
        try:
            freed = dimwise.free(source, input_shapes=shapes)
        except dimwise.Error:
            self.outcome.counts[f"{kind} that free refuses"] += 1
            return
        self.outcome.counts[f"{kind} that are freed"] += 1
        batch = dict(feeds) | {
            name: np.concatenate([one[name] for one, _ in ran], axis) for name, axis in axes.items()
        }
        together, once = self.sandbox.call(run_all, freed.to_bytes(), [batch, feeds])
        exported = next(feeds[name].shape[axis] for name, axis in axes.items())
        if exported > 1 and not is_near(once, alone[0]):
            self.fault(
                Fault.DIFFERS, f"free of {kind}", f"{shapes}: at the exported batch: {once!s:.200}"
            )
            return
        if isinstance(together, str):
            self.fault(Fault.BREAKS, f"free of {kind}", f"{shapes}: {together}")
            return
        for index, (_, expected) in enumerate(ran):
            for output, ours, theirs in zip(freed.summary.outputs, together, expected, strict=True):
                axis = _batch_axis(output)
                # An export's own order of samples on a shared axis is not stated anywhere.
                if (
                    exported > 1
                    and axis is not None
                    and (output.shape or ["batch"])[axis] != "batch"
                ):
                    continue
                # Nor is the batch's axis in items of different shapes.
                if output.kind == "sequence" and axis is None and output.shape is None:
                    continue
                part = _unstacked(_part(ours, axis, index, len(ran)), theirs)
                if not is_near(part, theirs):
                    self.fault(
                        Fault.DIFFERS,
                        f"free of {kind}",
                        f"{shapes}: {output} has {part!s:.200}, not {theirs!s:.200}",
                    )
                    return

    def independence(self, model: onnx.ModelProto, axes: Mapping[str, int], count: int) -> None:
        """A sample must get the same beside others, and alone."""
        source = model.SerializeToString()
        analysis = dimwise.analyze(source)
        samples = analysis.samples
        # Another name that is meant to be the batch would have to vary with it.
        if any(len(members) > 1 and "batch" in members for members in analysis.ties.values()):
            return
        self.outcome.counts[f"dynamic graphs with independent = {samples.independent}"] += 1
        if not samples.independent:
            return
        feeds, index = self.trial.feeds, self.rng.randrange(count)
        others = self.varied(feeds, axes)
        for name, axis in axes.items():
            np.moveaxis(others[name], axis, 0)[index] = np.moveaxis(feeds[name], axis, 0)[index]
        single = dict(feeds) | {
            name: np.take(feeds[name], [index], axis) for name, axis in axes.items()
        }
        first, again, *rest = self.sandbox.call(run_all, source, [feeds, feeds, others, single])
        if isinstance(first, str) or not is_near(first, again):
            return
        for results, place, size in zip(rest, (index, 0), (count, 1), strict=True):
            for info, theirs, ours in zip(model.graph.output, first, results, strict=False):
                at = samples.output_axes.get(info.name)
                # Where the batch shares its axis, the report does not say in which order.
                is_plain = at is None or (
                    isinstance(theirs, np.ndarray) and theirs.shape[at : at + 1] == (count,)
                )
                if isinstance(results, str) or not is_plain:
                    continue
                if not is_near(_part(ours, at, place, size), _part(theirs, at, index, count)):
                    self.fault(
                        Fault.WRONG, "independent", f"along {dict(axes)}: {info.name} changes"
                    )
                    return

    def along_each_name(self) -> None:
        for symbol, places in graphs.named_axes(self.case.model).items():
            axes = dict(places)
            count = self.trial.feeds[places[0][0]].shape[places[0][1]]
            if len(axes) < len(places) or count < 2:
                continue
            dynamic, fixed = copy.deepcopy(self.case.model), copy.deepcopy(self.case.model)
            del dynamic.graph.value_info[:], fixed.graph.value_info[:]
            for named, pinned in zip(dynamic.graph.input, fixed.graph.input, strict=True):
                pairs = zip(
                    named.type.tensor_type.shape.dim, pinned.type.tensor_type.shape.dim, strict=True
                )
                for axis, (one, other) in enumerate(pairs):
                    if one.dim_param == symbol:
                        one.dim_param, other.dim_value = "batch", count
                    elif (
                        one.dim_param and self.rng.random() < 0.5 and named.name in self.trial.feeds
                    ):
                        other.dim_value = self.trial.feeds[named.name].shape[axis]
            self.independence(dynamic, axes, count)
            self.free(fixed, self.trial.feeds, axes, "batches of several")


def check_batching(case: Case, sandbox: Sandbox) -> Outcome:
    trials = [trial for trial in case.trials if trial.feeds and trial.is_ordinary(case.model)]
    if not trials:
        return Outcome()
    check = _Check(case, trials[0], sandbox)
    try:
        model, feeds, axes = _fixed(case, trials[0], check.rng)
        if axes:
            check.free(model, feeds, axes, "batches of 1")
        check.along_each_name()
    except (WorkerLostError, MemoryError):
        check.outcome.exclusions["graphs on which ONNX Runtime crashed, or that are too large"] += 1
    del check.outcome.findings[1:]
    return check.outcome
