"""Whether the samples of a batch are independent."""

import dimwise
import pytest

from tests.onnx.model_files import parse, shapes

CONSTANTS = """<int64[1] zero = {0}, int64[1] one = {1}, int64 first = {0}, int64 step = {1},
    int64[2] rows = {-1, 4}, int64[3] lost = {1, 3, -1}>"""


def model(nodes):
    return parse(f"g (float[batch, 3, 4] x) => (y) {CONSTANTS} {{ {nodes} }}")


COUNT = "s = Shape(x)  b = Gather(s, first)"
NUMBERED = COUNT + "  r = Range(first, b, step)"


@pytest.mark.parametrize(
    ("nodes", "axis"),
    [
        ("y = Softmax<axis = 1>(x)", 0),
        (
            """t = Transpose<perm = [1, 0, 2]>(x)  f = Reshape(t, rows)
            s = Shape(t)  y = Reshape(f, s)""",
            1,
        ),
        ("s = Shape(x)  c = ConstantOfShape(s)  y = Concat<axis = 2>(x, c)", 0),
        (NUMBERED + "  y = Gather(x, r)", 0),
        ('y = Einsum<equation = "bij,bkj->ikb">(x, x)', 2),
    ],
)
def test_proved(nodes, axis):
    samples = dimwise.analyze(model(nodes)).samples
    assert (samples.along, samples.independent, samples.output_axes) == ("batch", True, {"y": axis})


@pytest.mark.parametrize(
    ("nodes", "independent", "op"),
    [
        ("y = Softmax<axis = 0>(x)", False, "Softmax"),
        ("m = ReduceMean(x)  y = Sub(x, m)", False, "ReduceMean"),
        ("y, s, z = DynamicQuantizeLinear(x)", False, "DynamicQuantizeLinear"),
        ("y = Reshape(x, lost)", False, "Reshape"),
        (COUNT + "  f = Cast<to = 1>(b)  y = Div(x, f)", None, "Div"),
        (NUMBERED + "  y = Cast<to = 1>(r)", None, "Cast"),
        (NUMBERED + "  n = Neg(r)  y = Gather(x, n)", None, "Neg"),
        ("y = Slice(x, zero, one, zero)", None, "Slice"),
        ("y = NonZero(x)", None, "NonZero"),
    ],
)
def test_not_proved(nodes, independent, op):
    samples = shapes(model(nodes)).report["samples"]
    assert (samples["independent"], samples["op"]) == (independent, op)


def test_the_proof_is_of_all_sizes_whichever_are_given():
    assert not dimwise.analyze(
        model("y = Softmax<axis = 0>(x)"), dims={"batch": 1}
    ).samples.independent


def test_a_policy_demands_it():
    def violations(source):
        found = dimwise.analyze(source, policy={"independent_samples": True}).policy_violations
        return [one.key for one in found]

    assert violations(model("y = Neg(x)")) == []
    assert violations(model("y = Softmax<axis = 0>(x)")) == ["independent_samples"]
    assert violations(parse("g (float[1, 4] x) => (y) { y = Neg(x) }")) == ["independent_samples"]
