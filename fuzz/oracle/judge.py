"""Compares a report with a run, in both directions."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum

from fuzz.oracle.formula import MalformedError, Number, Sizes, UndefinedError
from fuzz.oracle.report import Json, Report
from fuzz.oracle.runtime import Run, Tensor

# The most values tried for data symbols that no axis shows on its own.
_SEARCH_LIMIT = 10_000


class Fault(StrEnum):
    WRONG = "wrong"  # A run contradicts a stated type, shape or bound.
    REFUSED = "refused"  # Sizes that run are refused.
    MISSED = "missed"  # A complete report accepts sizes that fail.
    MALFORMED = "malformed"  # The report breaks its own format.
    NO_REPORT = "no report"  # dimwise crashed, or refused the file.
    HANG = "hang"  # dimwise did not answer in time.
    PASSES = "passes"  # `check --strict` passes sizes that a session refuses or gets wrong.
    FALSE_ALARM = "false alarm"  # It says that there is no kernel, and a session runs the node.
    # Of a rewrite:
    DECLINES = "declines"  # dimwise refuses to rewrite a model that runs.
    DOES_NOT_LOAD = "does not load"  # The original does.
    BREAKS = "breaks"  # The result fails where the original runs.
    DIFFERS = "differs"  # Both run, with other outputs.
    LETS_THROUGH = "lets through"  # The result runs where the original fails.
    UNCHECKED = "unchecked"  # Outside its flags, the result neither fails nor is as the original.
    INVALID = "invalid"  # onnx's checker passes the original, and not the result.
    UNSTABLE = "unstable"  # The same command changes the result again.


@dataclass(frozen=True)
class Disagreement:
    fault: Fault
    detail: str
    subject: str = ""  # The value, node or operator concerned.


def applies(report: Report, sizes: Sizes) -> bool:
    """Whether the sizes meet the report's assumptions. It claims nothing about others."""
    return all(_holds(report, assumption, sizes) for assumption in report.assumptions)


def refusal(report: Report, sizes: Sizes) -> Disagreement | None:
    """Why the report says that these sizes cannot run, if it does."""
    if not report.ok:
        error = report.errors[0] if report.errors else {}
        detail = f"error {error.get('code')}: {error.get('message')}"
        return Disagreement(Fault.REFUSED, detail, error.get("node") or "")
    for condition in report.conditions:
        if not _holds(report, condition["holds"], sizes):
            detail = f"needs {condition['holds']} ({condition.get('op')} {condition.get('why')})"
            return Disagreement(Fault.REFUSED, detail, condition.get("node") or "")
    for name in report.symbols.keys() - report.data_symbols:
        if name in sizes and not _within_bounds(report, name, sizes):
            return Disagreement(Fault.REFUSED, f"{name} is bounded by {report.symbols[name]}")
    return None


def broken_cautions(report: Report, sizes: Sizes) -> list[str]:
    stated = (caution["holds"] for caution in report.cautions)
    return [holds for holds in stated if not _holds(report, holds, sizes)]


def is_everyday(report: Report, sizes: Sizes) -> bool:
    return applies(report, sizes) and all(_holds(report, one, sizes) for one in report.everyday)


def judge(report: Report, run: Run) -> list[Disagreement]:
    """Everything in the report that the run contradicts, earliest value first."""
    try:
        if report.complete and report.cautions:
            return [Disagreement(Fault.MALFORMED, "complete, but with cautions")]
        if not applies(report, run.sizes):
            return []
        refused = refusal(report, run.sizes)
        broken_cautions(report, run.sizes)  # They may be broken, but must be readable.
        if run.error is None:
            return [refused] if refused else list(_Claims(report, run).contradicted())
        if report.complete and not refused:
            detail = f"complete and accepted, but: {run.error}"
            return [Disagreement(Fault.MISSED, detail, run.failed_operator)]
    except MalformedError as error:
        return [Disagreement(Fault.MALFORMED, str(error))]
    return []


def is_exact(report: Report, name: str) -> bool:
    """Whether the value has a type, and a shape that follows from the input sizes alone."""
    claim = report.values.get(name, {})
    return is_stated(claim) and not any(
        report.formulas.symbols(dim) & (report.data_symbols - report.counters)
        for dim in [*claim["shape"], claim.get("length", 0)]
    )


def is_stated(claim: Json) -> bool:
    """Whether the claim gives a type and a formula, perhaps over data symbols, for every axis."""
    shape = claim.get("shape")
    return (
        bool(claim.get("dtype"))
        and shape is not None
        and None not in [*shape, claim.get("length", 0)]
    )


def _value(report: Report, formula: int | str, sizes: Sizes) -> Number | None:
    try:
        return report.formulas.evaluate(formula, sizes)
    except UndefinedError:
        return None


def _holds(report: Report, formula: str, sizes: Sizes) -> bool:
    return bool(_value(report, formula, sizes))


def _bound(report: Report, symbol: str, end: str, sizes: Sizes) -> Number | None:
    """The symbol's "min" or "max", unless it has none or that reads an unbound data symbol."""
    formula = report.symbols[symbol].get(end)
    if formula is None or report.formulas.symbols(formula) & (report.data_symbols - sizes.keys()):
        return None
    return _value(report, formula, sizes)


def _within_bounds(report: Report, symbol: str, sizes: Sizes) -> bool:
    low, high = (_bound(report, symbol, end, sizes) for end in ("min", "max"))
    return (low is None or low <= sizes[symbol]) and (high is None or sizes[symbol] <= high)


@dataclass(frozen=True)
class _Axis:
    """A formula beside the size that the run gave it."""

    formula: int | str
    size: int
    value: str
    item: int | None = None  # The tensor's index in a sequence.


class _Claims:
    """The stated types and shapes, under one value for each data symbol."""

    def __init__(self, report: Report, run: Run) -> None:
        self._report = report
        self._run = run
        self._sizes = dict(run.sizes)
        self._axes: list[_Axis] = []
        # For each contradicted value, what to add to the message.
        self._wrong: dict[str, str] = {}

    def contradicted(self) -> Iterator[Disagreement]:
        self._collect_values()
        for axis in self._axes:
            if axis.formula in self._data_symbols(axis):
                self._sizes.setdefault(str(axis.formula), axis.size)
        self._check_axes()
        for name in filter(self._wrong.__contains__, self._report.values):
            seen = self._run.tensors.get(name) or list(map(str, self._run.sequences[name]))
            detail = f"{name} is {seen}, not {self._report.values[name]}{self._wrong[name]}"
            yield Disagreement(Fault.WRONG, detail, name)

    def _collect_values(self) -> None:
        for name, tensor in self._run.tensors.items():
            claim = self._report.values.get(name, {})
            self._collect(name, claim, tensor)
            for case in claim.get("cases", []):
                decided = not self._report.formulas.symbols(case["when"]) - self._sizes.keys()
                if decided and _holds(self._report, case["when"], self._sizes):
                    self._collect(name, case, tensor)
        for name, items in self._run.sequences.items():
            claim = self._report.values.get(name, {})
            if claim.get("length") is not None:
                self._axes.append(_Axis(claim["length"], len(items), name))
            for index, item in enumerate(items):
                self._collect(name, claim, item, index)

    def _collect(self, name: str, claim: Json, tensor: Tensor, item: int | None = None) -> None:
        """Checks the type and the rank, and notes the stated axes."""
        shape = claim.get("shape")
        wrong_rank = shape is not None and len(shape) != len(tensor.shape)
        if wrong_rank or claim.get("dtype") not in (None, tensor.dtype):
            self._wrong[name] = ""
        elif shape is not None:
            pairs = zip(shape, tensor.shape, strict=True)
            self._axes += (_Axis(dim, size, name, item) for dim, size in pairs if dim is not None)

    def _check_axes(self) -> None:
        hidden: dict[frozenset[str], list[_Axis]] = {}
        for axis in self._axes:
            if unbound := self._data_symbols(axis).difference(self._sizes):
                hidden.setdefault(unbound, []).append(axis)
            elif not self._fits(axis, self._sizes):
                self._wrong.setdefault(axis.value, self._describe_data_symbols(axis))
        for symbols, own in hidden.items():
            axes = [axis for key, group in hidden.items() if key <= symbols for axis in group]
            if self._is_unsatisfiable(sorted(symbols), axes):
                bounds = {name: self._report.symbols[name] for name in symbols}
                self._wrong.setdefault(own[-1].value, f", and nothing in {bounds} fits every axis")

    def _data_symbols(self, axis: _Axis) -> frozenset[str]:
        symbols = self._report.formulas.symbols(axis.formula) & self._report.data_symbols
        return symbols if axis.item is None else symbols - self._report.counters

    def _describe_data_symbols(self, axis: _Axis) -> str:
        return "".join(
            f", with {name} = {self._sizes[name]} and {self._report.symbols[name]}"
            for name in sorted(self._data_symbols(axis))
        )

    def _evaluate(self, axis: _Axis, sizes: Sizes) -> Number | None:
        if axis.item is not None:
            sizes = {**sizes, **dict.fromkeys(self._report.counters, axis.item)}
        return _value(self._report, axis.formula, sizes)

    def _fits(self, axis: _Axis, sizes: Sizes) -> bool:
        return self._evaluate(axis, sizes) == axis.size and all(
            _within_bounds(self._report, name, sizes) for name in self._data_symbols(axis)
        )

    def _is_unsatisfiable(self, symbols: list[str], axes: list[_Axis]) -> bool:
        """Whether no values of the symbols give the axes their sizes.

        A symbol stands for a size or an index, so it is looked for within a few times the largest
        size in the run or offset in the formulas. A search that is cut short proves nothing.
        """
        at_zero = self._sizes | dict.fromkeys(symbols, 0)
        offsets = (abs(int(self._evaluate(axis, at_zero) or 0)) for axis in axes)
        reach = 64 + 8 * max(*offsets, *(axis.size for axis in self._axes))
        ranges = []
        for name in symbols:
            low, high = (_bound(self._report, name, end, self._sizes) for end in ("min", "max"))
            first = -reach if low is None else max(int(low), -reach)
            last = reach if high is None else min(int(high), reach)
            ranges.append(_outwards(first, min(last, _SEARCH_LIMIT)))
        for tried, values in enumerate(itertools.product(*ranges)):
            sizes = self._sizes | dict(zip(symbols, values, strict=True))
            if tried >= _SEARCH_LIMIT or all(self._fits(axis, sizes) for axis in axes):
                return False
        return True


def _outwards(first: int, last: int) -> list[int]:
    """The numbers from first through last, nearest to 0 first."""
    return sorted(range(max(first, -_SEARCH_LIMIT), last + 1), key=abs)
