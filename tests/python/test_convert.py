"""rearrange_into with a Convert, against NumPy's arithmetic."""

import random

import dimwise
import numpy as np
import pytest
from dimwise import Convert, rearrange, rearrange_into

TYPES = ["u1", "i1", "u2", "i2", "i4", "u4", "i8", "u8", "f2", "f4", "f8"]


class Subclass(np.ndarray):
    """It goes through NumPy's methods, and not the kernels."""


@pytest.mark.parametrize("kind", [np.ndarray, Subclass])
def test_random_layouts_and_types(kind):
    draw, numbers = random.Random(0), np.random.default_rng(0)
    for _ in range(300):
        shape = draw.sample([1, 2, 3, 3, 5, 40, 130], 3)
        x = numbers.integers(0, 100, shape).astype(draw.choice([*TYPES, "?"]))
        x = np.flip(x, draw.randrange(3)) if draw.random() < 0.5 else x
        axis = draw.randrange(3)
        # These products are exact in every type that computes.
        scale, bias = numbers.integers(-8, 8, (2, shape[axis])) / 2
        pattern = "a b c -> " + draw.choice(["{} {} {}", "{} ({} {}) 1"]).format(
            *draw.sample("abc", 3)
        )
        spread = [-1 if i == axis else 1 for i in range(3)]
        expected = rearrange(x * scale.reshape(spread) + bias.reshape(spread), pattern)
        out = np.zeros(expected.shape, draw.choice(TYPES), order=draw.choice("CF"))
        if out.dtype.kind != "f":
            expected = np.round(expected).clip(np.iinfo(out.dtype).min, np.iinfo(out.dtype).max)
        source = list(x.view(kind)) if draw.random() < 0.3 else x.view(kind)
        rearrange_into(out, source, pattern, Convert("abc"[axis], scale=scale, bias=bias))
        np.testing.assert_array_equal(out, expected.astype(out.dtype), err_msg=pattern)


@pytest.mark.parametrize("kind", [np.ndarray, Subclass])
@pytest.mark.parametrize("dtype", ["u1", "i2", "i4", "i8", "u8"])
def test_integers_are_the_nearest(kind, dtype):
    x = np.array([np.nan, np.inf, -np.inf, 1e30, 0.5, 1.5, 2.6], "f4").view(kind)
    least, most = np.iinfo(dtype).min, np.iinfo(dtype).max
    out = rearrange_into(np.empty(7, dtype), x, "a -> a", Convert())
    assert out.tolist() == [0, most, least, most, 0, 2, 3]


def test_every_float16_and_what_lies_between_them():
    halves = np.arange(1 << 16).astype("u2").view("f2")
    wide = rearrange_into(np.empty(1 << 16, "f4"), halves, "a -> a", Convert())
    np.testing.assert_array_equal(wide, halves)
    finite = np.sort(wide[np.isfinite(wide)])
    middles = (finite[1:] + finite[:-1]) / 2
    x = np.concatenate([wide, middles, np.nextafter(middles, 0), [65519, 65520, 1e9]], dtype="f4")
    with np.errstate(over="ignore", invalid="ignore"):
        expected = x.astype("f2")
    np.testing.assert_array_equal(
        rearrange_into(np.empty(x.shape, "f2"), x, "a -> a", Convert()), expected
    )


def test_the_output_may_be_the_input_and_an_axis_may_be_called_scale():
    x = np.arange(4.0)
    rearrange_into(x, x, "(a scale) -> (scale a)", Convert("scale", bias=[0, 10]), scale=2)
    assert x.tolist() == [0, 2, 11, 13]


@pytest.mark.parametrize("kind", [np.ndarray, Subclass])
@pytest.mark.parametrize(
    ("dtype", "convert", "code"),
    [
        ("f4", Convert(scale=[1, 2, 3]), "wrong-size"),
        ("f4", Convert("h", bias=[1, 2, 3]), "wrong-size"),
        ("f4", Convert("x"), "unknown-name"),
        ("?", Convert(), "wrong-dtype"),
        ("c8", Convert(), "wrong-dtype"),
        ("f4", 0.5, "wrong-type"),
    ],
)
def test_mistakes_write_nothing(kind, dtype, convert, code):
    out = np.zeros((3, 2), dtype)
    with pytest.raises(dimwise.Error) as raised:
        rearrange_into(out, np.ones((2, 3), "u1").view(kind), "h c -> c h", convert)
    assert raised.value.code == code and not out.any()
