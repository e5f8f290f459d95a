"""`fix --static`: numbers for all shapes, no node on constants alone, and the same results."""

from pathlib import Path

import dimwise
import numpy as np
import onnxruntime
import pytest

import onnx
from tests.onnx.model_files import parse

RANDOM = np.random.default_rng(0)
# Gives a graph `n`, its length, and `r`, the positions as floats.
START = """g (float[n] x) => (y) <int64 zero = {0}, int64 one = {1},
    int64[1] a = {0}, int64[1] b = {1}> {
    s = Shape(x)  n = Gather(s, zero)  i = Range(zero, n, one)  r = Cast<to = 1>(i)
"""


def run(source, feeds):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(source, options).run(None, feeds)


def made_static(nodes, size=70, **options):
    """The result's operators and codes, and both models' outputs."""
    model = parse(START + nodes + "}")
    result = dimwise.fix(model, static=True, dims={"n": size}, **options)
    feeds = {"x": RANDOM.standard_normal(size, np.float32)}
    outputs = [run(source, feeds)[0] for source in (model.SerializeToString(), result.to_bytes())]
    operators = [node.op_type for node in result.to_proto().graph.node]
    return operators, [note.code for note in result.diagnostics], outputs


@pytest.mark.parametrize(
    "nodes",
    [
        "u = Unsqueeze(i, a)  v = Unsqueeze(i, b)  l = Less(u, v)  c = Cast<to = 1>(l)",
        "t = Concat<axis = 0>(s, s)  e = Expand(r, t)  k = Trilu(e)  c = Transpose(k)",
        "m = Mod(i, n)  g = Gather(r, m)  c = CumSum<reverse = 1>(g, zero)",
        "z = NonZero(i)  f = Cast<to = 1>(z)  c = ReduceSum(f)",
        "h = Cast<to = 10>(r)  k = Mul(h, h)  d = Cast<to = 9>(k)  c = Cast<to = 1>(d)",
    ],
)
def test_what_is_built_from_sizes_becomes_a_constant(nodes):
    operators, codes, (expected, found) = made_static(nodes + "  y = Mul(x, c)")
    assert (operators, codes) == (["Mul"], [])
    np.testing.assert_array_equal(found, expected)


def test_an_approximation_is_noted():
    operators, codes, (expected, found) = made_static("c = Cos(r)  y = Mul(x, c)")
    assert (operators, codes) == (["Mul"], ["constant-rounded"])
    np.testing.assert_allclose(found, expected, atol=1e-6)


def test_what_rounding_decides_is_left_to_the_runtime():
    nodes = "p = Sqrt(r)  f = Floor(p)  y = Mul(x, f)"
    operators, codes, (expected, found) = made_static(nodes)
    assert (operators, codes) == (["Sqrt", "Floor", "Mul"], ["constant-not-computed"])
    np.testing.assert_array_equal(found, expected)


def test_the_logarithm_of_a_power_of_two_is_the_runtimes():
    """Buckets of relative positions begin just there."""
    nodes = """t = Constant<value_float = 2.0>()  p = Pow(t, r)  l = Log(p)  u = Log(t)
        d = Div(l, u)  f = Floor(d)  y = Mul(x, f)"""
    operators, _, (expected, found) = made_static(nodes, size=9)
    assert operators == ["Mul"]
    np.testing.assert_array_equal(found, expected)


def test_a_tensor_past_the_limit_stays_computed():
    nodes = "t = Concat<axis = 0>(s, s)  e = Expand(r, t)  y = Mul(x, e)"
    operators, codes, _ = made_static(nodes, max_constant_bytes=1000)
    assert (operators, codes) == (["Expand", "Mul"], ["constant-not-computed"])


def test_a_loop_whose_shapes_change_is_unrolled():
    nodes = """e = SequenceEmpty()
        h, q, t = Loop(n, , x, e) <body = f (int64 k, bool c, float[?] u, seq(float) v) =>
            (bool d, float[?] w, seq(float) p, float o) {
            d = Identity(c)  w = Concat<axis = 0>(u, x)  p = SequenceInsert(v, w)  o = Gather(x, k)
        }>
        j = ConcatFromSequence<axis = 0>(q)  y = Concat<axis = 0>(h, j, t)"""
    operators, _, (expected, found) = made_static(nodes, size=3)
    assert set(operators) == {"Concat", "Gather", "Unsqueeze"}
    np.testing.assert_array_equal(found, expected)


def test_a_pinned_input_goes_with_its_branch():
    model = parse("""g (float[n] x, bool twice) => (y) { y = If(twice) <
        then_branch = a () => (p) { p = Concat<axis = 0>(x, x) },
        else_branch = b () => (q) { q = Neg(x) }> }""")
    with pytest.raises(dimwise.ModelError, match="n is still dynamic: give dims n=SIZE"):
        dimwise.fix(model, static=True)
    with pytest.raises(dimwise.ModelError, match="pin those of twice with values"):
        dimwise.fix(model, static=True, dims={"n": 2})
    result = dimwise.fix(model, static=True, dims={"n": 2}, values={"twice": True})
    assert [node.op_type for node in result.to_proto().graph.node] == ["Concat"]
    assert run(result.to_bytes(), {"x": np.ones(2, "f")})[0].shape == (4,)
    assert dimwise.analyze(result.to_bytes(), strict=True).ok


def test_a_size_that_contents_decide_is_refused():
    with pytest.raises(dimwise.ModelError, match="NonZero y gives a size, nonzero, that depends"):
        made_static("y = NonZero(x)")


def test_a_decoder():
    path = Path(__file__).parents[2] / "examples/decoder.onnx"
    result = dimwise.fix(path, static=True, dims={"batch": 2, "seq": 9, "past": 12})
    onnx.checker.check_model(result.to_proto(), full_check=True)
    assert result.summary.shape_nodes_after == 0
    assert not dimwise.fix(result.to_bytes(), static=True).summary.changed
