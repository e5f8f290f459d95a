"""The guard reads indices and flags, and takes what a session takes and gives."""

import dimwise
import ml_dtypes
import numpy as np
import onnxruntime
import pytest

import onnx
from tests.cli.test_as_meant import FLAGGED, PYRAMID
from tests.python.models import UNET, image, parse

TABLE = "float[3] table = {1, 2, 3}"


def verdicts(text, all_feeds):
    """Whether each passes the guard, which must be whether it runs."""
    model = parse(text).SerializeToString()
    analysis, session = dimwise.analyze(model), onnxruntime.InferenceSession(model)
    found = []
    for feeds in all_feeds:
        try:
            analysis.guard().check(feeds).check_outputs(session.run(None, feeds))
            found.append(True)
        except dimwise.ShapeError:
            with pytest.raises(Exception, match="ONNXRuntimeError"):
                session.run(None, feeds)
            found.append(False)
    return found


@pytest.mark.parametrize("dtype", ["int64", "int32", "uint8", "float"])
@pytest.mark.parametrize("place", [0, 700, 4999])
def test_an_index_past_its_table_is_found_anywhere(dtype, place):
    text = f"g ({dtype}[n] ids) => (y) <{TABLE}> {{ i = Cast<to=7>(ids)\n y = Gather(table, i) }}"
    guard = dimwise.analyze(parse(text)).guard()
    ids = np.full(5000, 2, "float32" if dtype == "float" else dtype)
    guard.check({"ids": ids})
    ids[place] = 3
    with pytest.raises(dimwise.ShapeError) as caught:
        guard.check({"ids": ids})
    error = caught.value
    assert (error.code, error.tensor, error.element) == ("element-out-of-range", "ids", place)


def test_the_ends_of_the_range_are_those_of_the_runtime():
    text = f"g (int64[n] ids) => (y) <{TABLE}> {{ y = Gather(table, ids) }}"
    strays = (-(2**63), -4, -3, 2, 3, 2**63 - 1)
    feeds = [{"ids": np.array([stray] + [0] * 600)} for stray in strays]
    assert verdicts(text, feeds) == [False, False, True, True, False, False]


def test_each_column_has_its_own_table():
    text = f"""g (int64[n, 3] pairs) => (a, b)
    <{TABLE}, float[1] single = {{1}}, int64 first = {{0}}, int64 last = {{-1}}> {{
        users = Gather<axis=1>(pairs, first)
        items = Gather<axis=1>(pairs, last)
        a = Gather(table, users)
        b = Gather(single, items)
    }}"""
    feeds = [{"pairs": [[0, 0, 0], row]} for row in ([2, 99, 0], [3, 0, 0], [0, 0, 1])]
    assert verdicts(text, feeds) == [True, False, False]


def test_a_table_may_be_an_input():
    text = "g (float[rows] table, int64[n] ids) => (y) { y = Gather(table, ids) }"
    assert verdicts(text, [{"table": [1.0] * n, "ids": [4]} for n in (4, 5)]) == [False, True]


def test_a_divisor_is_not_zero():
    guard = dimwise.analyze(parse("g (int64[n] a, int64[n] b) => (y) { y = Div(a, b) }")).guard()
    guard.check({"a": [0, 1], "b": [-1, 2]})
    with pytest.raises(dimwise.ShapeError, match="divides by it"):
        guard.check({"a": [1, 1], "b": [1, 0]})


def test_indices_that_no_guard_can_follow_make_a_report_incomplete():
    text = f"""g (int64[n] ids) => (y)
        <{TABLE}, int64[1] z = {{0}}, int64[1] two = {{2}}, int64[1] end = {{99}}> {{
        even = Slice(ids, z, end, z, two)
        y = Gather(table, even)
    }}"""
    assert "no guard can follow" in dimwise.analyze(parse(text)).incomplete.why


def test_a_flag_chooses_the_conditions():
    feeds = [
        {"x": np.zeros((1, 1, n), np.float32), "sr": sr}
        for n in (3, 4)
        for sr in (np.array(16000), [16000], np.array(8000))
    ]
    assert verdicts(FLAGGED, feeds) == [False, False, True, True, True, True]
    guard = dimwise.analyze(parse(FLAGGED)).guard()
    assert guard.check(feeds[-1]).output_shape("y") == (1, 1, 3)
    with pytest.raises(dimwise.ShapeError, match="with sr == 16000") as caught:
        guard.check(feeds[0])
    assert caught.value.nearest.above == {"samples": 4}


def test_a_flag_chooses_the_limits_on_elements():
    text = f"""g (int64[n] ids, bool looks_up) => (y) <{TABLE}> {{
        y = If(looks_up) <then_branch = a () => (t) {{ t = Gather(table, ids) }},
                          else_branch = b () => (e) {{ e = Cast<to=1>(ids) }}>
    }}"""
    feeds = [{"ids": [7], "looks_up": np.array(flag)} for flag in (True, False)]
    assert verdicts(text, feeds) == [False, True]


def test_cautions_refuse_on_request():
    text = f"""g (bool[n] keep) => (y) <{TABLE}, int64 zero = {{0}}> {{
        ones = Cast<to=7>(keep)
        positions = CumSum(ones, zero)
        y = Gather(table, positions)
    }}"""
    analysis, feeds = dimwise.analyze(parse(text)), {"keep": np.ones(5, bool)}
    analysis.guard().check(feeds)
    with pytest.raises(dimwise.ShapeError) as caught:
        analysis.guard(refuse_cautions=True).check(feeds)
    assert (caught.value.code, caught.value.nearest.below) == ("caution-broken", {"n": 2})


def test_nearest_is_an_everyday_size_within_the_given_range():
    with pytest.raises(dimwise.ShapeError) as caught:
        dimwise.analyze(parse(PYRAMID)).guard().check({"x": np.zeros((1, 1, 10, 4), np.float32)})
    assert caught.value.nearest == dimwise.Nearest({"unk__8": 8}, {"unk__8": 12}, False)
    with pytest.raises(dimwise.ShapeError) as caught:
        dimwise.analyze(UNET, dims={"height": (8, 60)}).guard().check(image(1, 3, 64, 8))
    assert caught.value.nearest == dimwise.Nearest({"height": 56}, {}, False)


def test_short_names_in_options_and_questions():
    analysis = dimwise.analyze(parse(PYRAMID), input_shapes={"x": (2, 1, None, 4)})
    assert dict(analysis.ties) == {"batch": ("unk__7",), "height": ("unk__8",)}
    assert (analysis.accepts(height=11), analysis.accepts(height=10)) == (True, False)
    assert analysis.suggestion(height=11).above == {"unk__8": 12}
    tied = dimwise.analyze(parse(PYRAMID), dims={"batch": 2}, tie_axes=True)
    assert tied.inputs["x"].shape == (2, 1, "height", 4)


def test_a_float8_output_comes_as_bytes():
    model = onnx.parser.parse_model(
        '<ir_version: 10, opset_import: ["": 21]> g (float[n] x) => (y) { y = Cast<to=17>(x) }'
    )
    session = onnxruntime.InferenceSession(model.SerializeToString())
    sizes = dimwise.analyze(model).guard().check({"x": [1, 2]})
    sizes.check_outputs(session.run(None, {"x": [1, 2]}), finite=True)
    with pytest.raises(dimwise.ShapeError, match="NaN"):
        sizes.check_outputs(session.run(None, {"x": [1, float("nan")]}), finite=True)


def test_a_runtime_value_of_bfloat16_is_scanned():
    array = np.array([1, np.inf], ml_dtypes.bfloat16).view(np.uint16)
    value = onnxruntime.OrtValue.ortvalue_from_numpy_with_onnx_type(
        array, onnx.TensorProto.BFLOAT16
    )
    with pytest.raises(dimwise.ShapeError) as caught:
        dimwise.Guard({"x": ("bfloat16", ["n"])}).check({"x": value}, finite=True)
    assert (caught.value.code, caught.value.element) == ("not-finite", 1)
