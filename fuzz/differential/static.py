"""Holds `fix --static` to the original's results. It needs the package."""

import copy
import random

import dimwise

import onnx
from fuzz.differential import graphs
from fuzz.differential.case import Case
from fuzz.differential.finding import Finding, Outcome
from fuzz.differential.results import is_near, run_all
from fuzz.oracle.judge import Fault
from fuzz.oracle.runtime import Feeds
from fuzz.oracle.sandbox import Sandbox, WorkerLostError


def _with_weights(model: onnx.ModelProto, feeds: Feeds) -> tuple[bytes, Feeds]:
    """Most inputs become weights, so that there is much to compute."""
    model, rng = copy.deepcopy(model), random.Random(sum(x.size for x in feeds.values()))
    fed = dict(feeds)
    for info in list(model.graph.input):
        if info.type.HasField("tensor_type") and rng.random() < 0.7:
            model.graph.input.remove(info)
            model.graph.initializer.append(
                onnx.numpy_helper.from_array(fed.pop(info.name), info.name)
            )
    return model.SerializeToString(), fed


def _check(case: Case, sandbox: Sandbox, outcome: Outcome) -> None:
    trial = case.trials[0]
    source, feeds = _with_weights(case.model, trial.feeds)
    expected, again = sandbox.call(run_all, source, [feeds, feeds])
    if isinstance(expected, str) or not is_near(expected, again):
        return
    try:
        shapes = {name: array.shape for name, array in feeds.items()}
        result = dimwise.fix(source, static=True, input_shapes=shapes)
    except dimwise.Error as error:
        if " needs " in str(error):
            outcome.findings.append(Finding(Fault.DECLINES, str(error), "static", trial))
        outcome.counts["graphs that cannot be made static"] += 1
        return
    outcome.counts["graphs that are made static"] += 1
    outcome.counts["of those, with a constant that is not computed"] += any(
        note.code == "constant-not-computed" for note in result.diagnostics
    )
    if any(node.op_type in ("Shape", "Size") for node in graphs.model_nodes(result.to_proto())):
        outcome.findings.append(Finding(Fault.INVALID, "a Shape is left", "static", trial))
    for optimize in (False, True):
        (found,) = sandbox.call(run_all, result.to_bytes(), [feeds], optimize)
        if is_near(found, expected):
            continue
        # The optimizer has faults of its own.
        if optimize and not is_near(sandbox.call(run_all, source, [feeds], True)[0], expected):
            continue
        fault = Fault.BREAKS if isinstance(found, str) else Fault.DIFFERS
        detail = f"{optimize=}, fed {list(feeds)}: {found!s:.300}, not {expected!s:.300}"
        outcome.findings.append(Finding(fault, detail, "static", trial))
        return


def check_static(case: Case, sandbox: Sandbox) -> Outcome:
    outcome = Outcome()
    try:
        if case.trials:
            _check(case, sandbox, outcome)
    except (WorkerLostError, MemoryError):
        outcome.exclusions["graphs on which ONNX Runtime crashed, or that are too large"] += 1
    return outcome
