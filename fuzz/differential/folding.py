"""Holds a folded graph to the original's outputs, and folding twice to folding once."""

import ctypes
import hashlib
import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

import onnx
from fuzz.differential import graphs
from fuzz.differential.case import Case, Trial
from fuzz.oracle import runtime
from fuzz.oracle.formula import Formulas, Sizes, UndefinedError
from fuzz.oracle.judge import Disagreement, Fault, applies, refusal
from fuzz.oracle.report import Dimwise, dim_flags
from fuzz.oracle.runtime import Run, RuntimeRefusalError
from fuzz.oracle.sandbox import Sandbox, WorkerLostError

_RANDOM = re.compile("Random|Bernoulli|Multinomial|Dropout")

# What is wrong, and at which sizes if that matters.
Fold = tuple[Disagreement, Sizes | None]


def _wrong(subject: str, detail: str, sizes: Sizes | None = None) -> Fold:
    return Disagreement(Fault.FOLDED, detail, subject), sizes


def stored_claims(model: onnx.ModelProto) -> list[str]:
    for entry in model.metadata_props:
        if entry.key == "dimwise.assumptions":
            record = json.loads(entry.value)
            conditions = [condition["holds"] for condition in record.get("conditions", [])]
            return [*record.get("assumptions", []), *conditions]
    return []


def _all_hold(claims: Sequence[str], sizes: Sizes) -> bool:
    try:
        return all(Formulas({}).evaluate(claim, sizes) for claim in claims)
    except UndefinedError:
        return False


def _bits(output: Any) -> object:
    if isinstance(output, list):
        return [_bits(item) for item in output]
    if not isinstance(output, np.ndarray):
        return repr(output)
    if output.dtype == object:
        return output.shape, output.tolist()
    # A copy of a large output might not fit into the sandbox.
    return output.dtype.name, output.shape, hashlib.sha256(output.reshape(-1).data).digest()


def _outputs(session: Any, trial: Trial) -> list[Any] | str:
    try:
        return runtime.execute(session, trial.feeds)
    except RuntimeRefusalError as error:
        return str(error)


def _is_repeatable(session: Any, trial: Trial, outputs: list[Any]) -> bool:
    """Some kernels leave parts of an output unwritten, which shows once malloc fills its blocks."""
    set_option, perturb = ctypes.CDLL(None).mallopt, -6
    repeats = []
    for filler in (0x3F, 0xC1, 0):
        set_option(perturb, filler)
        repeats.append(_outputs(session, trial))
    return all(_bits(again) == _bits(outputs) for again in repeats)


def _checker_complaint(model: onnx.ModelProto) -> str | None:
    """Without the outputs: the checker wants types on them, which fuzzed graphs leave out."""
    typed = onnx.ModelProto()
    typed.CopyFrom(model)
    del typed.graph.output[:]
    try:
        onnx.checker.check_model(typed)
    except onnx.checker.ValidationError as error:
        return str(error)
    return None


def _optimizer_complaint(model: onnx.ModelProto) -> str | None:
    try:
        runtime.load(model, optimize=True)
    except RuntimeRefusalError as error:
        return str(error)
    return None


def _compare(
    original: onnx.ModelProto, folded: onnx.ModelProto, trials: Sequence[Trial]
) -> tuple[list[Fold], int]:
    """What is wrong, and the number of runs that were compared."""
    try:
        before = runtime.load(original)
    except RuntimeRefusalError:
        return [], 0
    try:
        after = runtime.load(folded)
    except RuntimeRefusalError as error:
        return [_wrong("loading", str(error))], 0
    for subject, test in (("checker", _checker_complaint), ("optimizing", _optimizer_complaint)):
        if (complaint := test(folded)) and not test(original):
            return [_wrong(subject, complaint)], 0
    if any(_RANDOM.match(node.op_type) for node in graphs.model_nodes(original)):
        return [], 0
    compared = 0
    for trial in trials:
        expected = _outputs(before, trial)
        if isinstance(expected, str):
            continue
        found = _outputs(after, trial)
        compared += 1
        if _bits(found) == _bits(expected) or not _is_repeatable(before, trial, expected):
            continue
        if isinstance(found, str):
            return [_wrong("running", found, trial.sizes)], compared
        for output, wanted, given in zip(original.graph.output, expected, found, strict=True):
            if _bits(wanted) != _bits(given):
                detail = f"{output.name} is {given!r}, not {wanted!r}"
                return [_wrong("outputs", detail[:800], trial.sizes)], compared
    return [], compared


def _lost_conditions(dimwise: Dimwise, model: bytes, folded: bytes, case: Case) -> Iterator[Fold]:
    before = dimwise.shapes(model)
    inside = (trial.sizes for trial in case.trials if applies(before, trial.sizes))
    if refused := [sizes for sizes in inside if refusal(before, sizes)]:
        after = dimwise.shapes(folded)
        for sizes in refused:
            if applies(after, sizes) and not refusal(after, sizes):
                yield _wrong("conditions", "the original is refused, and the result is not", sizes)


def flags_for(case: Case) -> list[str]:
    """Mostly none. The choice varies from graph to graph, but not between two looks at one."""
    symbols = graphs.input_symbols(case.model)
    turn = len(case.model.graph.node) + len(symbols)
    if not symbols or not case.trials or turn % 3:
        return []
    size = case.trials[0].sizes[symbols[0]]
    choices = (
        dim_flags(dict.fromkeys(symbols, "0..")),
        dim_flags({symbols[0]: size}),
        dim_flags({symbols[0]: f"{size}..{size + 6}"}),
    )
    return choices[turn // 3 % len(choices)]


def check_fold(
    case: Case, dimwise: Dimwise, flags: Sequence[str], sandbox: Sandbox, counts: Counter[str]
) -> Iterator[tuple[Disagreement, Run | None]]:
    """What is wrong, each with the run that shows it."""
    model = case.model.SerializeToString()
    folded = dimwise.fold(model, flags)
    if folded is None or folded == model:
        return
    counts["graphs that folding changed"] += 1
    result = onnx.ModelProto.FromString(folded)
    trials = [trial for trial in case.trials if _all_hold(stored_claims(result), trial.sizes)]
    faults, compared = _compare_safely(case.model, result, trials, sandbox)
    counts["runs of folded graphs compared"] += compared
    if dimwise.fold(folded, flags) != folded:
        faults.append(_wrong("twice", "folding the result changes it again"))
    if not flags:
        faults += _lost_conditions(dimwise, model, folded, case)
    for disagreement, sizes in faults:
        yield disagreement, None if sizes is None else Run(sizes)


def _compare_safely(
    original: onnx.ModelProto, folded: onnx.ModelProto, trials: Sequence[Trial], sandbox: Sandbox
) -> tuple[list[Fold], int]:
    """If ONNX Runtime crashes or hangs, that is a fault only if it does not on the original."""
    try:
        return sandbox.call(_compare, original, folded, trials)
    except WorkerLostError as error:
        cause = str(error)
    # Inverse writes past the end of a matrix that is not square, so any later call may crash.
    if any(node.op_type == "Inverse" for node in graphs.model_nodes(original)):
        return [], 0
    if len(trials) > 1:
        singles = [_compare_safely(original, folded, [trial], sandbox) for trial in trials]
        return [fault for faults, _ in singles for fault in faults], sum(n for _, n in singles)
    try:
        runs = sandbox.call(_runs, original, trials)
    except WorkerLostError:
        return [], 0
    return [_wrong("running", cause, trial.sizes) for trial in trials if runs], 0


def _runs(model: onnx.ModelProto, trials: Sequence[Trial]) -> bool:
    _optimizer_complaint(model)
    session = runtime.load(model)
    return not any(isinstance(_outputs(session, trial), str) for trial in trials)
