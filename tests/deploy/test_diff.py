"""`diff`: a yes is a proof, and a no comes with a request that shows it."""

import json
import subprocess
from pathlib import Path

import dimwise
import numpy as np
import onnxruntime
import pytest

import onnx
from tests.onnx.model_files import PROGRAM, parse

EXAMPLES = Path(__file__).parents[2] / "examples"
PLAIN = "g (float[n, m] x) => (y) { y = Relu(x) }"
PAIRS = "g (float[n, m] x) => (y) <int64[3] s = {0, -1, 2}> { r = Reshape(x, s)  y = Flatten(r) }"
FLAGGED = """g (float[n] x, bool c) => (y) {
    y = If(c) <then_branch = a () => (p) { p = Neg(x) }, else_branch = b () => (q) { q = Abs(x) }>
}"""


def compare(old, new, **options):
    return dimwise.diff(parse(old), parse(new), **options)


def shapes_of(text, evidence):
    feeds = {name: np.ones(shape, "f") for name, shape in evidence.input_shapes.items()}
    feeds |= {name: np.array(bool(int(x[0]))) for name, x in evidence.values.items()}
    session = onnxruntime.InferenceSession(parse(text).SerializeToString())
    try:
        return [result.shape for result in session.run(None, feeds)]
    except Exception:
        return None


@pytest.mark.parametrize("name", ["unet", "decoder"])
@pytest.mark.parametrize("rewrite", [dimwise.annotate, dimwise.fold])
def test_a_rewrite_changes_nothing_for_callers(name, rewrite):
    path = EXAMPLES / f"{name}.onnx"
    result = rewrite(path).to_bytes()
    assert dimwise.diff(path, result).compatible is True
    assert dimwise.diff(result, path).compatible is True


def test_names_of_axes_and_inner_nodes_do_not_matter():
    assert compare(PLAIN, "g (float[a, a] x) => (y) { t = Neg(x)  y = Abs(t) }")
    assert compare(PAIRS, PLAIN)


@pytest.mark.parametrize(
    ("old", "new", "subject", "message"),
    [
        (PLAIN, PAIRS, "m", "must now be a multiple of 2"),
        (PAIRS, PLAIN.replace("m]", "4]"), "m", "was a multiple of 2, and must now be exactly 4"),
        (PLAIN, PLAIN.replace("Relu", "Transpose"), "y", "and is now float32 [m, n]"),
        (
            FLAGGED,
            FLAGGED.replace("Abs(x)", "Concat<axis = 0>(x, x)"),
            "y",
            "is now float32 [2*n], when c == False",
        ),
    ],
)
def test_the_evidence_shows_the_change(old, new, subject, message):
    found = compare(old, new)
    change = found.changes[0]
    assert (found.compatible, change.kind, change.subject) == (False, "breaks", subject)
    assert change.message.endswith(message)
    assert shapes_of(old, change.evidence) not in (None, shapes_of(new, change.evidence))


def test_ranges_narrow_it_to_the_sizes_in_use():
    short = "g (float[n, m] x) => (y) <int64[1] k = {4}> { t, i = TopK(x, k)  y = Relu(x) }"
    assert not compare(PLAIN, short)
    assert compare(PLAIN, short, dims={"m": (4, 100)})


@pytest.mark.parametrize(
    ("new", "codes"),
    [
        ("g (float[n, m] v) => (z) { z = Relu(v) }", ["input-renamed", "output-renamed"]),
        ("g (double[n, m] x) => (y) { y = Cast<to = 1>(x) }", ["input-type"]),
        ("g (float[n, m, 1] x) => (y) { y = Flatten(x) }", ["input-shape"]),
        ("g (float[n, m] x, float w) => (y) { y = Mul(x, w) }", ["input-added"]),
        ("g (float[n, m] x) => (y) { y = Cast<to = 7>(x) }", ["output-type"]),
        ("g (float[n, m] x) => (z, y) { y = Relu(x)  z = Neg(x) }", ["output-moved"]),
        ("g (float[n, m] x) => (y, z) { y = Relu(x)  z = Neg(x) }", []),
    ],
)
def test_changes_of_the_signature(new, codes):
    found = compare(PLAIN, new)
    assert [change.code for change in found.changes if change.kind != "note"] == codes
    assert found.compatible is (not codes)


def test_a_smaller_vocabulary():
    text = "g (int64[n] ids) => (y) <float[{0}] t = {{{1}}}> {{ y = Gather(t, ids) }}"
    small, large = text.format(2, "1, 2"), text.format(3, "1, 2, 3")
    assert compare(small, large)
    found = compare(large, small)
    assert found.compatible is False
    assert found.changes[0].message.endswith(
        "from -3 to 2, and must now have elements from -2 to 1"
    )


def test_sizes_that_depend_on_contents():
    text = """g (float[n, 9] x) => (y) <float[9] w = {{{}}}, float t = {{{}}}> {{
        p = Mul(x, w)  c = Greater(p, t)  y = NonZero(c) }}"""
    ones, twos = (", ".join(digit * 9) for digit in "12")
    retrained = compare(text.format(ones, 0), text.format(twos, 0))
    assert (retrained.compatible, retrained.changes[0].code) == (True, "contents")
    assert compare(text.format(ones, 0), text.format(ones, 1)).compatible is None


def test_what_a_rewrite_relied_on_counts():
    narrowed = dimwise.annotate(parse(PAIRS), dims={"n": (1, 4)}, checks=False).to_bytes()
    assert dimwise.diff(parse(PAIRS), narrowed).compatible is None
    assert dimwise.diff(narrowed, parse(PAIRS))


def test_the_program(tmp_path):
    for name, text in {"plain": PLAIN, "pairs": PAIRS}.items():
        onnx.save(parse(text), tmp_path / name)

    def run(*words):
        command = [PROGRAM, "diff", *words]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)

    assert [run(*words).returncode for words in (("pairs", "plain"), ("plain", "absent"))] == [0, 2]
    done = run("plain", "pairs", "--json")
    report = json.loads(done.stdout)
    assert (done.returncode, report["ok"], report["compatible"]) == (1, False, False)
    assert report["changes"][0]["evidence"]["input_shapes"] == {"x": [1, 1]}


def test_requests_past_a_caution_count():
    """With padding among the ids, more tokens run than the table has rows."""
    text = """g (bool[n] real) => (y) <int64 a = {{0}}, float[3] t = {{1, 2, 3}},
        int64[1] e = {{{}}}, int64[1] s = {{0}}> {{
        c = Cast<to = 7>(real)  p = CumSum(c, a)  v = Gather(t, p)  y = Slice(v, s, e) }}"""
    assert dimwise.analyze(parse(text.format(9))).cautions
    assert compare(text.format(9), text.format(2)).compatible is None
    assert compare(text.format(9), text.format(2), dims={"n": (1, 2)})
