"""The guard, beside ONNX Runtime."""

import pickle
from types import SimpleNamespace

import dimwise
import ml_dtypes
import numpy as np
import onnxruntime
import pytest

from tests.python.models import UNET, image, parse


@pytest.fixture(scope="module")
def guard():
    return dimwise.analyze(UNET, dims={"batch": (1, 8)}).guard()


def test_a_run_from_its_inputs_to_its_outputs(guard):
    feeds = image(2, 3, 8, 16)
    sizes = guard.check(feeds, finite=True)
    assert sizes == {"batch": 2, "height": 8, "width": 16}
    (mask,) = outputs = onnxruntime.InferenceSession(UNET).run(None, feeds)
    assert sizes.output_shape("mask") == mask.shape
    sizes.check_outputs(outputs, finite=True)
    sizes.check_outputs({}, partial=True)
    for wrong, code in [
        ([mask[:1]], "size-conflict"),
        ({}, "missing-tensor"),
        ([mask, mask], "unexpected-tensor"),
        ([mask * np.nan], "not-finite"),
    ]:
        with pytest.raises(dimwise.ShapeError, match="output") as caught:
            sizes.check_outputs(wrong, finite=True)
        assert caught.value.code == code
    for lookup in (sizes.output_shape, sizes.__getitem__):
        with pytest.raises(KeyError, match="nothing"):
            lookup("nothing")


@pytest.mark.parametrize(
    ("feeds", "code", "details"),
    [
        (image(1, 3, 100, 8), "broken-condition", {"axis": 2, "condition": "height % 8 == 0"}),
        (image(9, 3, 8, 8), "above-maximum", {"axis": 0, "expected": 8, "actual": 9}),
        (image(1, 4, 8, 8), "wrong-size", {"tensor": "image", "expected": 3, "actual": 4}),
        (image(3, 8, 8), "wrong-rank", {"axis": None, "expected": 4, "actual": 3}),
        (
            image(1, 3, 8, 8, dtype="f8"),
            "wrong-dtype",
            {"expected": "float32", "actual": "float64"},
        ),
        (image(1, 3, 8, 8, dtype=">f4"), "wrong-dtype", {"actual": None}),
        ({"image": None}, "missing-tensor", {"tensor": "image"}),
        (image(1, 3, 8, 8) | {"extra": np.zeros(1)}, "unexpected-tensor", {"tensor": "extra"}),
        ({"image": SimpleNamespace(dtype="float32", shape=[-1, 3, 8, 8])}, "negative-size", {}),
    ],
)
def test_refusals(guard, feeds, code, details):
    with pytest.raises(ValueError) as caught:
        guard.check(feeds)
    assert type(caught.value) is dimwise.ShapeError and caught.value.code == code
    assert {name: getattr(caught.value, name) for name in details} == details


@pytest.mark.parametrize(
    "feeds",
    [
        [np.zeros(1)],
        {"image": [[0.0], []]},
        {0: np.zeros(1)},
        {"image": SimpleNamespace(dtype="float32", shape=[None, 3, 8, 8])},
    ],
)
def test_what_is_no_tensor_is_a_type_error(guard, feeds):
    with pytest.raises(dimwise.ArgumentTypeError):
        guard.check(feeds)


def test_runtime_values(guard):
    pixels = np.zeros((1, 3, 8, 8), np.float32)
    feeds = {"image": onnxruntime.OrtValue.ortvalue_from_numpy(pixels)}
    assert guard.check(feeds, finite=True)["height"] == 8
    pixels[0, 0, 0, 5] = np.inf
    with pytest.raises(dimwise.ShapeError) as caught:
        guard.check(feeds, finite=True)
    assert caught.value.element == 5


@pytest.mark.parametrize(
    "dtype", ["f2", "f4", "f8", "c8", ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn]
)
@pytest.mark.parametrize("view", [lambda x: x, lambda x: x.T, lambda x: x[::-1, ::2]])
def test_the_first_element_that_is_not_finite(dtype, view):
    guard = dimwise.Guard({"x": (np.dtype(dtype), [None, None])})
    x = view(np.ones((4, 6), dtype))
    guard.check({"x": x}, finite=True)
    guard.check({"x": x[:0]}, finite=True)
    x[2, 1] = np.nan
    guard.check({"x": x})
    with pytest.raises(dimwise.ShapeError) as caught:
        guard.check({"x": x}, finite=True)
    error = caught.value
    assert (error.code, error.tensor, error.element) == ("not-finite", "x", 2 * x.shape[1] + 1)


def test_strings_sequences_and_sizes_that_contents_decide():
    model = parse("""g (string[n] words, seq(float[2]) list, bool[n] keep) => (kept, count) {
        kept = Compress(words, keep)
        count = SequenceLength(list)
    }""")
    guard = dimwise.analyze(model).guard()
    item = np.zeros(2, np.float32)
    feeds = {"words": np.array(["a", "b"]), "list": [item], "keep": np.array([True, False])}
    sizes = guard.check(feeds, finite=True)
    assert sizes == {"n": 2} and sizes.output_shape("kept") is None
    sizes.check_outputs([np.array(["a"], object), np.int64(1)])
    assert sizes.output_shape("kept") == (1,)
    with pytest.raises(dimwise.ShapeError, match=r"list\[1\]"):
        guard.check(feeds | {"list": [item, item + np.inf]}, finite=True)


def test_a_guard_without_a_model():
    guard = dimwise.Guard(
        {"ids": ("int64", ["batch", ("seq", 512)]), "mask": (bool, ["batch", "seq"])},
        {"logits": (np.float32, ["batch", "seq", 100])},
        conditions="seq % 8 == 0",
        optional=["mask"],
    )
    sizes = guard.check({"ids": np.zeros((2, 16), np.int64)})
    assert repr(sizes) == "<Bindings {'batch': 2, 'seq': 16}>"
    assert sizes.output_shape("logits") == (2, 16, 100)
    with pytest.raises(dimwise.ShapeError) as caught:
        guard.check({"ids": np.zeros((2, 16), np.int64), "mask": np.zeros((2, 8), bool)})
    assert (caught.value.tensor, caught.value.other_tensor) == ("mask", "ids")
    for length, code in [(9, "broken-condition"), (520, "above-maximum")]:
        with pytest.raises(dimwise.ShapeError) as caught:
            guard.check({"ids": np.zeros((1, length), np.int64)})
        assert caught.value.code == code
    with pytest.raises(ValueError, match="flaot32"):
        dimwise.Guard({"x": ("flaot32", [])})


def test_a_model_that_cannot_run_has_no_guard():
    broken = dimwise.analyze(parse("g (float[2] a, float[3] b) => (y) { y = Add(a, b) }"))
    with pytest.raises(dimwise.ModelError) as caught:
        broken.guard()
    assert caught.value.code == "cannot-run"


def test_an_input_that_was_given_values_must_have_them():
    model = parse("g (float[n, 6] x, int64[2] to) => (y) { y = Reshape(x, to) }")
    values = {"to": ["2*n", 3]}
    stored = dimwise.fold(model, values=values).to_bytes()
    x = np.zeros((4, 6), np.float32)
    for a in (dimwise.analyze(model, values=values), dimwise.analyze(stored)):
        assert a.guard().check({"x": x, "to": np.array([8, 3])}).output_shape("y") == (8, 3)
        with pytest.raises(dimwise.ShapeError) as caught:
            a.guard().check({"x": x, "to": np.array([3, 8])})
        assert (caught.value.code, caught.value.tensor) == ("broken-condition", "to")


def test_axes_of_one_name_may_differ_only_if_that_is_asked_for():
    analysis = dimwise.analyze(parse("g (float[n, 2] x, float[n, 2] z) => (y) { y = Add(x, z) }"))
    rows = {count: np.zeros((count, 2), np.float32) for count in (1, 2, 3)}
    with pytest.raises(dimwise.ShapeError) as caught:
        analysis.guard().check({"x": rows[3], "z": rows[1]})
    assert caught.value.code == "size-conflict"
    lenient = pickle.loads(pickle.dumps(analysis.guard(enforce_names=False)))
    assert lenient.check({"x": rows[1], "z": rows[3]}).output_shape("y") == (3, 2)
    with pytest.raises(dimwise.ShapeError) as caught:
        lenient.check({"x": rows[3], "z": rows[2]})
    assert caught.value.code == "broken-condition"
