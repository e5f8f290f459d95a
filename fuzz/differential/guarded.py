"""Holds the guard and the everyday sizes to their promises. It needs the Python package."""

import itertools
import json
import random
from collections.abc import Iterator

import dimwise
import numpy as np

from fuzz.differential.answer import Ending
from fuzz.differential.case import Case, Trial
from fuzz.differential.finding import Finding, Outcome
from fuzz.differential.sessions import Session, answers
from fuzz.differential.strict import cause_of, is_unconverted
from fuzz.oracle.judge import Fault, broken_cautions, is_everyday, refusal
from fuzz.oracle.report import Report
from fuzz.oracle.sandbox import Sandbox

_MOST_TRIALS = 4
_TRIED_SIZES = (1, 2, 3, 4, 5, 6, 8, 12, 15, 16, 24, 33, 64)


def _with_stray_elements(trial: Trial, rng: random.Random) -> Iterator[Trial]:
    """One element of one integer input is at or beyond an end of some axis, or far outside."""
    ends = [size for shape in trial.shapes.values() for size in shape] + list(range(8))
    for name, array in trial.feeds.items():
        if array.dtype.kind not in "iu" or array.size == 0:
            continue
        for stray in (-1, 0, rng.choice(ends), -rng.choice(ends) - 1, rng.choice((100, -100))):
            changed = array.copy()
            changed.flat[rng.randrange(array.size)] = np.array(stray).astype(array.dtype)
            yield Trial(trial.sizes, {**trial.feeds, name: changed})


def _check_everyday(analysis: dimwise.Analysis, outcome: Outcome) -> None:
    report = Report(json.loads(analysis.to_json(all_values=False)))
    names = [name for name in report.symbols if name not in report.data_symbols]
    grid = itertools.product(_TRIED_SIZES, repeat=len(names))
    for values in itertools.islice(grid, 500) if report.everyday else ():
        sizes = dict(zip(names, values, strict=True))
        if not is_everyday(report, sizes):
            continue
        outcome.counts["everyday sizes"] += 1
        if broken := refusal(report, sizes) or broken_cautions(report, sizes):
            detail = f"{sizes} meets {report.everyday}, but: {broken}"
            outcome.findings.append(Finding(Fault.MALFORMED, detail, "everyday"))
            return


def check_guard(case: Case, runtime: str, sandbox: Sandbox) -> Outcome:
    outcome = Outcome()
    model = case.model.SerializeToString()
    analysis = dimwise.analyze(model, runtime=runtime)
    analysis.to_text()  # It must not raise, whatever is tied.
    if not analysis.ok:
        return outcome
    _check_everyday(analysis, outcome)
    cases = analysis.flag_cases
    if not (analysis.complete or (cases and all(one.complete or not one.ok for one in cases))):
        return outcome
    outcome.counts["graphs that are complete"] += 1
    rng = random.Random(len(model))
    # Outside its assumptions a report is not complete.
    plain = [trial for trial in case.trials if not trial.has_empty_input]
    strays = (_with_stray_elements(trial, rng) for trial in plain[:_MOST_TRIALS])
    trials = [*plain, *itertools.chain.from_iterable(strays)]
    guard = analysis.guard()
    for trial, answer in zip(trials, answers(sandbox, model, Session.DEFAULT, trials), strict=True):
        if answer.ending is Ending.OUT_OF_MEMORY or is_unconverted(answer):
            outcome.exclusions["runs that are out of memory, or that NumPy cannot hold"] += 1
            continue
        try:
            guard.check(trial.feeds)
            verdict = "passes"
        except dimwise.ShapeError as error:
            verdict = f"refuses for its {'sizes' if error.element is None else 'elements'}"
        outcome.counts[
            f"runs that {'succeed' if answer.ran else 'fail'} and the guard {verdict}"
        ] += 1
        if verdict == "passes" and not answer.ran:
            outcome.findings.append(
                Finding(Fault.PASSES, answer.error, cause_of(answer), trial, (), Session.DEFAULT)
            )
            break
    return outcome
