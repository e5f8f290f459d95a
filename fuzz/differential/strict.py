"""Holds `--strict` to its promise: what it passes, a session loads and runs."""

import re
from collections.abc import Iterator

import numpy as np

from fuzz.differential.answer import Answer, Ending
from fuzz.differential.case import Case, Trial
from fuzz.differential.finding import Finding, Outcome
from fuzz.differential.sessions import Session, answers
from fuzz.oracle.judge import Fault
from fuzz.oracle.report import Dimwise, NoReportError
from fuzz.oracle.sandbox import Sandbox

_MOST_TRIALS = 5
# Python has no type for some outputs, which is no fault of the session's.
_UNCONVERTED = re.compile("No corresponding Numpy type|Unsupported type for Numpy")
_LACKS_TYPE = re.compile(r"no CPU kernel (in|for (opset|\w*(int|float)\d|bool|object))")


def _flags(trial: Trial) -> list[str]:
    shapes = ((name, shape) for name, shape in trial.shapes.items() if shape)
    return ["--strict", *(f"--input-shape={x}:{','.join(map(str, dims))}" for x, dims in shapes)]


def cause_of(answer: Answer) -> str:
    """The same for errors of one kind."""
    words = re.sub(r"'[^']*'|\"[^\"]*\"|\([^()]*\)|\S*\d\S*", "", answer.error).split()
    return f"{answer.operator}: {' '.join(words[-8:])}"


def is_unconverted(answer: Answer) -> bool:
    return bool(_UNCONVERTED.search(answer.error))


def _forms(answer: Answer) -> list[str]:
    return [part.form.partition("]")[0] for part in answer.parts if part.form[0] != "{"]


def _with_plain_contents(trial: Trial) -> Iterator[Trial]:
    for filler in (0, 1):
        feeds = {
            name: np.full_like(x, str(filler) if x.dtype == object else filler)
            for name, x in trial.feeds.items()
        }
        yield Trial(trial.sizes, feeds)


def _fault(trial: Trial, default: Answer, plain: Answer) -> Finding | None:
    for session, answer in ((Session.DEFAULT, default), (Session.UNOPTIMIZED, plain)):
        if not answer.ran:
            return Finding(
                Fault.PASSES, answer.error, cause_of(answer), trial, _flags(trial), session
            )
    if _forms(default) == _forms(plain):
        return None
    detail = f"{_forms(default)}, but without optimizations {_forms(plain)}"
    return Finding(Fault.PASSES, detail, "other shapes", trial, _flags(trial), Session.DEFAULT)


def check_strict(case: Case, dimwise: Dimwise, sandbox: Sandbox) -> Outcome:
    outcome = Outcome()
    model, trials = case.model.SerializeToString(), case.trials[-_MOST_TRIALS + 1 :]
    trials = [case.trials[0], *(x for x in trials if x is not case.trials[0])]
    defaults = answers(sandbox, model, Session.DEFAULT, trials)
    plains = answers(sandbox, model, Session.UNOPTIMIZED, trials)
    outcome.counts["graphs that a default session does not load"] += (
        defaults[0].ending is Ending.NOT_LOADED
    )
    for trial, default, plain in zip(trials, defaults, plains, strict=True):
        if Ending.OUT_OF_MEMORY in (default.ending, plain.ending):
            outcome.exclusions["runs that are out of memory"] += 1
            continue
        if is_unconverted(default) or is_unconverted(plain):
            outcome.exclusions["runs with an output that NumPy cannot hold"] += 1
            continue
        try:
            report = dimwise.shapes(model, _flags(trial))
        except NoReportError as error:
            outcome.findings.append(Finding.unanswered(error, _flags(trial)))
            break
        finding = _fault(trial, default, plain)
        verdict = "passes" if report.ok else "refuses"
        outcome.counts[f"runs that {'fail' if finding else 'succeed'} and --strict {verdict}"] += 1
        alarms = [x for x in report.diagnostics if _LACKS_TYPE.search(x["message"])]
        if not finding and alarms and dimwise.runtime != "onnxruntime":
            message, operator = alarms[0]["message"], alarms[0]["op"]
            outcome.findings.append(Finding(Fault.FALSE_ALARM, message, operator, trial))
            break
        if not (finding and report.ok and finding.session):
            continue
        # Contents are the caller's to keep valid: indices in range, and divisors above 0.
        others = answers(sandbox, model, finding.session, list(_with_plain_contents(trial)))
        if finding.operator != "other shapes" and any(x.ran for x in others):
            outcome.exclusions["failing runs that succeed with other contents"] += 1
            continue
        outcome.findings.append(finding)
        break
    return outcome
