"""The judge accepts a true report, and catches each false claim planted in it."""

import copy
import os

import numpy as np
import pytest

import onnx
from fuzz.oracle.formula import Formulas, MalformedError
from fuzz.oracle.judge import Fault, is_exact, judge
from fuzz.oracle.report import Report
from fuzz.oracle.runtime import ExposedModel
from fuzz.oracle.sandbox import Sandbox, WorkerLostError

MODEL = """
<ir_version: 10, opset_import: ["" : 18]>
g (float[n] x) => (pairs, twice, rows) <int64[2] target = {-1, 2}> {
  pairs = Reshape(x, target)
  found = NonZero(x)
  twice = Concat<axis = 1>(found, found)
  rows = SplitToSequence(pairs)
}
"""
COUNTER = {"from": "data", "counter": True}
TRUE_REPORT = {
    "ok": True,
    "complete": False,
    "symbols": {"n": {"from": "input"}, "k": {"from": "data", "min": 0, "max": "n"}},
    "where": {"half": "n//2"},
    "conditions": [{"holds": "n % 2 == 0"}],
    "assumptions": ["n >= 1"],
    "values": {
        "pairs": {"dtype": "float32", "shape": ["half", 2]},
        "found": {"dtype": "int64", "shape": [1, "k"]},
        "twice": {"dtype": "int64", "shape": [1, "2*k"]},
        "rows": {"kind": "sequence", "dtype": "float32", "shape": [1, 2], "length": "half"},
    },
}


@pytest.fixture(scope="module")
def runs():
    model = ExposedModel(onnx.parser.parse_model(MODEL))
    return [model.run({"n": n}, {"x": np.arange(n, dtype=np.float32)}) for n in range(8)]


def planted(changes):
    """The true report with some entries replaced; a key is a path such as "values.pairs.dtype"."""
    document = copy.deepcopy(TRUE_REPORT)
    for path, value in changes.items():
        *parents, key = path.split(".")
        entry = document
        for parent in parents:
            entry = entry[parent]
        entry[key] = value
    return Report(document)


@pytest.mark.parametrize(
    ("changes", "fault"),
    [
        ({}, None),
        ({"complete": True}, None),
        ({"conditions": []}, None),
        ({"values.pairs.shape": [None, 2], "values.twice.shape": None}, None),
        ({"cautions": [{"holds": "n <= 2"}]}, None),
        ({"values.found.shape": None}, None),
        ({"values.pairs.shape": ["max(half, 1)", 2]}, None),
        ({"values.pairs.shape": ["max(half, 1)", 2], "assumptions": []}, Fault.WRONG),
        ({"values.pairs.dtype": "float64"}, Fault.WRONG),
        ({"values.pairs.shape": ["half", 2, 1]}, Fault.WRONG),
        ({"values.pairs.shape": ["min(half, 2)", 2]}, Fault.WRONG),
        ({"values.pairs.shape": ["half*(n - 2)//(n - 2)", 2]}, Fault.WRONG),
        ({"values.pairs.cases": [{"when": "n > 4", "shape": ["n"]}]}, Fault.WRONG),
        ({"where.half": "n//3"}, Fault.WRONG),
        ({"symbols.i": COUNTER, "values.rows.shape": ["1 if i < half else 0", 2]}, None),
        ({"symbols.i": COUNTER, "values.rows.shape": ["i + 1", 2]}, Fault.WRONG),
        ({"values.rows.length": "n"}, Fault.WRONG),
        ({"values.rows.shape": [2]}, Fault.WRONG),
        ({"values.twice.shape": [1, "k"]}, Fault.WRONG),
        ({"values.twice.shape": [1, "2*k + 2"]}, Fault.WRONG),
        ({"values.found.shape": None, "values.twice.shape": [1, "2*k + 1"]}, Fault.WRONG),
        ({"values.found.shape": None, "symbols.k.max": "half"}, Fault.WRONG),
        ({"symbols.k.max": "half"}, Fault.WRONG),
        ({"symbols.k.min": "n"}, Fault.WRONG),
        ({"conditions": [{"holds": "n % 4 == 0"}]}, Fault.REFUSED),
        ({"symbols.n.max": 5}, Fault.REFUSED),
        ({"ok": False}, Fault.REFUSED),
        ({"complete": True, "conditions": [{"holds": "n not in (1, 3, 5)"}]}, Fault.MISSED),
        ({"complete": True, "cautions": [{"holds": "n <= 2"}]}, Fault.MALFORMED),
        ({"conditions": [{"holds": "k >= 0"}]}, Fault.MALFORMED),
        ({"values.pairs.shape": ["unknown", 2]}, Fault.MALFORMED),
    ],
    ids=str,
)
def test_planted_claim(runs, changes, fault):
    report = planted(changes)
    assert {d.fault for run in runs for d in judge(report, run)} == ({fault} if fault else set())


def test_only_formulas_over_input_sizes_are_exact():
    report = planted({})
    assert [name for name in report.values if is_exact(report, name)] == ["pairs", "rows"]


@pytest.mark.parametrize(
    ("formula", "value"),
    [
        ("trunc(f32(n*f32(0.7)))", 7),
        ("trunc(n*f32(0.7))", 6),
        ("floor(1/49*49*n)", 10),
        ("-n//3", -4),
        ("broadcast(1, 0) + broadcast(n, 1)", 10),
    ],
)
def test_formula(formula, value):
    assert Formulas({}).evaluate(formula, {"n": 10}) == value


@pytest.mark.parametrize("text", ["n^2", "n.real", "print(n)", "'n'", "n +"])
def test_text_outside_the_formula_language_is_not_evaluated(text):
    with pytest.raises(MalformedError):
        Formulas({}).evaluate(text, {"n": 10})


def test_sandbox_outlives_its_worker():
    with Sandbox() as sandbox:
        with pytest.raises(WorkerLostError, match="crashed"):
            sandbox.call(os.abort)
        assert sandbox.call(abs, -3) == 3
