"""Runs one case on both sides and collects where they disagree."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import onnx
from fuzz.differential import graphs
from fuzz.differential.case import Case, Trial
from fuzz.differential.folding import check_fold, flags_for
from fuzz.oracle.judge import Disagreement, Fault, is_stated, judge
from fuzz.oracle.report import Dimwise, HangError, NoReportError, Report, dim_flags
from fuzz.oracle.runtime import ExposedModel, Run, RuntimeRefusalError
from fuzz.oracle.sandbox import Sandbox, WorkerLostError

_OUT_OF_MEMORY = re.compile(r"bad_alloc|Failed to allocate|Unable to allocate|array is too big")


@dataclass(frozen=True)
class Finding:
    disagreement: Disagreement
    operator: str
    flags: Sequence[str]
    run: Run | None = None
    command: str = "shapes"

    @property
    def has_empty_input(self) -> bool:
        return self.run is not None and 0 in self.run.sizes.values()

    @property
    def signature(self) -> str:
        """Findings with one signature probably have one cause."""
        at_zero = " (a size is 0)" if self.has_empty_input else ""
        return f"{self.disagreement.fault} {self.operator}{at_zero}"


@dataclass
class Outcome:
    findings: list[Finding] = field(default_factory=list)
    counts: Counter[str] = field(default_factory=Counter)
    exclusions: Counter[str] = field(default_factory=Counter)
    # The operators of top-level nodes, if the graph ran at some size.
    operators: set[str] = field(default_factory=set)
    # Those that turned fully stated inputs into an output that is not.
    open_operators: set[str] = field(default_factory=set)


def _run_all(model: onnx.ModelProto, trials: Sequence[Trial]) -> list[Run]:
    exposed = ExposedModel(model)
    return [exposed.run(trial.sizes, trial.feeds) for trial in trials]


def observe(case: Case, sandbox: Sandbox, exclusions: Counter[str]) -> list[Run]:
    """The runs on which ONNX Runtime gives a verdict. The others are counted in `exclusions`."""
    try:
        runs = sandbox.call(_run_all, case.model, case.trials)
    except RuntimeRefusalError:
        exclusions["graphs that ONNX Runtime does not load"] += 1
        return []
    except WorkerLostError as error:
        if len(case.trials) == 1:
            exclusions[f"runs in which {error}"] += 1
            return []
        singles = (Case(case.model, [trial]) for trial in case.trials)
        return [run for single in singles for run in observe(single, sandbox, exclusions)]
    kept = [run for run in runs if not _OUT_OF_MEMORY.search(run.error or "")]
    exclusions["runs that are out of memory"] += len(runs) - len(kept)
    return kept


def _questions(case: Case, runs: Sequence[Run]) -> Iterator[tuple[list[str], Sequence[Run]]]:
    """The flags to analyse the model with, and the runs that each report answers for."""
    yield [], runs
    if symbols := graphs.input_symbols(case.model):
        yield dim_flags(dict.fromkeys(symbols, "0..")), runs
        # The choice varies from graph to graph, but not between two looks at the same one.
        turn = case.model.ByteSize()
        for failed in (False, True):
            if group := [run for run in runs if (run.error is not None) == failed]:
                run = group[turn % len(group)]
                yield dim_flags(run.sizes), [run]


def _operator(model: onnx.ModelProto, subject: str) -> str:
    for node in graphs.model_nodes(model):
        if subject in node.output or (node.name and subject.endswith(node.name)):
            return "a function" if node.domain == "local" else str(node.op_type)
    return subject


def _tally(model: onnx.ModelProto, report: Report, run: Run, outcome: Outcome) -> None:
    stated = {name: is_stated(report.values.get(name, {})) for name in run.tensors}
    outcome.counts["complete reports"] += report.complete
    outcome.counts["values"] += len(stated)
    outcome.counts["values with a type and a formula for every axis"] += sum(stated.values())
    for node in model.graph.node:
        known_inputs = all(stated.get(name, True) for name in graphs.reads(node))
        if known_inputs and not all(stated.get(name, True) for name in node.output):
            outcome.open_operators.add(_operator(model, node.name))


def _unanswered(error: NoReportError, flags: Sequence[str]) -> Finding:
    if isinstance(error, HangError):
        return Finding(Disagreement(Fault.HANG, str(error)), "", flags)
    cause = re.sub(r"\d+", "#", str(error))[:80]
    return Finding(Disagreement(Fault.NO_REPORT, str(error)), cause, flags)


def _compare_folded(case: Case, dimwise: Dimwise, sandbox: Sandbox, outcome: Outcome) -> None:
    flags = flags_for(case)
    try:
        for disagreement, run in check_fold(case, dimwise, flags, sandbox, outcome.counts):
            outcome.findings.append(Finding(disagreement, disagreement.subject, flags, run, "fold"))
    except NoReportError as error:
        outcome.findings.append(replace(_unanswered(error, flags), command="fold"))


def compare(
    case: Case, dimwise: Dimwise | None, sandbox: Sandbox, only_folding: bool = False
) -> Outcome:
    """Without a program, only runs the case."""
    outcome = Outcome()
    if dimwise is not None and only_folding:
        _compare_folded(case, dimwise, sandbox, outcome)
        return outcome
    runs = observe(case, sandbox, outcome.exclusions)
    good = [run for run in runs if run.error is None]
    outcome.counts["graphs that ran"] += bool(good)
    outcome.counts["graphs that also failed at some size"] += 0 < len(good) < len(runs)
    outcome.counts["runs that succeeded"] += len(good)
    outcome.counts["runs that failed"] += len(runs) - len(good)
    if good:
        nodes = case.model.graph.node
        outcome.operators = {node.op_type for node in nodes if node.domain != "local"}
    if dimwise is None:
        return outcome

    model = case.model.SerializeToString()
    for flags, answered in _questions(case, runs):
        try:
            report = dimwise.shapes(model, flags)
        except NoReportError as error:
            outcome.findings.append(_unanswered(error, flags))
            if isinstance(error, HangError):
                break
            continue
        outcome.counts["reports"] += 1
        if good and not flags:
            _tally(case.model, report, good[0], outcome)
        for run in answered:
            for disagreement in judge(report, run)[:1]:
                operator = _operator(case.model, disagreement.subject)
                outcome.findings.append(Finding(disagreement, operator, flags, run))
    if good and not outcome.findings:
        _compare_folded(case, dimwise, sandbox, outcome)
    outcome.findings.sort(key=lambda finding: finding.has_empty_input)
    return outcome
