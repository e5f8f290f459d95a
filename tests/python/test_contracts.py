"""match, and the contract decorator."""

import asyncio
import inspect
import os
import pickle
import random
import subprocess
import sys
from collections.abc import Mapping
from types import SimpleNamespace

import array_api_strict as xp
import dimwise
import numpy as np
import pytest
from dimwise import PatternError, ShapeError, _traced_match, contract, match


def zeros(*shape, dtype="f4"):
    return np.zeros(shape, dtype)


@pytest.mark.parametrize(
    "tensor",
    [
        zeros(2, 12, 5),
        zeros(2, 12, 5, dtype="U1"),
        np.ma.zeros((2, 12, 5)),
        xp.zeros((2, 12, 5)),
        (2, 12, 5),
        [2, np.int8(12), 5],
        SimpleNamespace(shape=np.array([2, 12, 5])),
        SimpleNamespace(shape=lambda: [2, 12, 5]),
    ],
)
def test_anything_with_a_shape_matches(tensor):
    assert match("b (h p) w", tensor, p=4) == {"b": 2, "h": 3, "p": 4, "w": 5}


def test_a_match_is_a_mapping_and_always_true():
    found = match("*batch pattern", (2, 3, 4), pattern=4)
    assert isinstance(found, Mapping)
    assert repr(found) == "Match({'pattern': 4, 'batch': (2, 3)})"
    assert {**found} == dict(found.items()) == {"pattern": 4, "batch": (2, 3)}
    assert (len(found), "batch" in found, 0 in found, found.get("x")) == (2, True, False, None)
    with pytest.raises(KeyError, match="no name 'x'"):
        found["x"]
    assert match("3 _", (3, None))
    assert match("*batch", (2, 3), pickle.loads(pickle.dumps(found))) == found


def test_several_tensors_and_earlier_matches_share_names():
    first = match("*batch n d, *batch m d", zeros(2, 3, 4, 5), (2, 3, 6, 5))
    second = match("*batch n m", zeros(2, 3, 4, 6), first)
    assert second == first
    assert match("(d k)", second, (20,))["k"] == 4
    assert match("*a, *b", [1] * 40, (7,) * 30, a=[1] * 40)["b"] == (7,) * 30
    with pytest.raises(ShapeError, match=r"m = 6, from the match of '\*batch n d, \*batch m d'"):
        match("m", (7,), first)


@pytest.mark.parametrize(
    ("dtype", "name"),
    [
        (np.dtype(">f4"), "float32"),
        (np.dtype("f2"), "float16"),
        (np.dtype("c8"), "complex64"),
        (np.dtype("q"), "int64"),
        (np.dtype("?"), "bool"),
        (np.dtype("U3"), "object"),
        (np.dtype("M8[s]"), "unknown"),
        (np.uint16, "uint16"),
        (xp.int8, "int8"),
        ("bfloat16", "bfloat16"),
    ],
)
def test_element_types_are_read(dtype, name):
    tensors = [SimpleNamespace(shape=(1,), dtype=dtype)]
    if isinstance(dtype, np.dtype):
        tensors.append(np.zeros(1, dtype))
    for tensor in tensors:
        with pytest.raises(ShapeError, match=f"is {name}, but must be uint8"):
            match("uint8 n", tensor)


@pytest.mark.parametrize("typeless", [[101], SimpleNamespace(shape=(101,))])
@pytest.mark.parametrize("pattern", ["int64 n", "$T n"])
def test_a_type_is_not_found_in_a_bare_shape(pattern, typeless):
    with pytest.raises(ShapeError, match=r"has no .*element type"):
        match(pattern, typeless)


@pytest.mark.parametrize(
    "word",
    ["float", "long", "Float", "Int", "double", "half", "fp16", "f32", "bf16", "u8", "Float32"],
)
def test_other_spellings_of_types_are_no_axes(word):
    with pytest.raises(PatternError, match="write a type as float32"):
        match(f"x: {word} b n", zeros(1, 2, 3))
    assert match(f"({word}) b {word}", zeros(1, 2, 1))[word] == 1


def test_a_failure_explains_itself():
    with pytest.raises(ShapeError) as caught:
        match("b (h p)", zeros(2, 15), p=7)
    assert str(caught.value).splitlines() == [
        "axis 1 is 15, but no whole h makes (h p) equal that",
        "  pattern  b (h p)",
        "  shape    float32 [2, 15]",
        "  p = 7, given",
        "  b = 2, from axis 0",
    ]
    assert (caught.value.code, caught.value.tensor, caught.value.axis) == ("no-solution", 0, 1)


@pytest.mark.parametrize(
    ("call", "kind", "code"),
    [
        (lambda: match("a (b", (1, 2)), PatternError, "bad-pattern"),
        (lambda: match("(a b)", (4,)), PatternError, "unsolvable"),
        (lambda: match("a", (4,), b=1), PatternError, "unsolvable"),
        (lambda: match("a, a", (4,)), ShapeError, "tensor-count"),
        (lambda: match("a", None), ShapeError, "not-a-tensor"),
        (lambda: match("a", (None,)), ShapeError, "negative-size"),
        (lambda: match("a", (2**64,)), ShapeError, "too-large"),
        (lambda: match("a where a < 4", (4,)), ShapeError, "broken-condition"),
        (lambda: match("a", "text"), TypeError, "wrong-type"),
        (lambda: match("a", [1.5]), TypeError, "wrong-type"),
        (lambda: match("a", SimpleNamespace(shape=3)), TypeError, "wrong-type"),
        (lambda: match("a", (4,), a="4"), TypeError, "wrong-type"),
        (lambda: match(zeros(4), "a"), TypeError, "wrong-type"),
    ],
)
def test_errors_have_codes(call, kind, code):
    with pytest.raises(kind) as caught:
        call()
    assert caught.value.code == code


@contract("q: b n d, k: b m d, mask: bool #b n m where n <= 8 -> b n m")
def scores(q, /, k, *, mask=None, result=None):
    """Its own words."""
    return q @ k.transpose(0, 2, 1) if result is None else result


Q, K = zeros(2, 3, 4), zeros(2, 5, 4)


def test_the_decorator_checks_arguments_however_they_are_passed():
    assert scores(Q, K).shape == scores(Q, k=K, mask=zeros(1, 3, 5, dtype="?")).shape == (2, 3, 5)
    for call, text in [
        (lambda: scores(Q, k=zeros(2, 5, 7)), "axis 2 of k is 7, but d is 4"),
        (lambda: scores(Q, K, mask=zeros(2, 3, 5)), "mask is float32, but must be bool"),
        (lambda: scores(zeros(2, 9, 4), K), "n <= 8 does not hold"),
        (lambda: scores(Q, None), "k is null"),
    ]:
        with pytest.raises(ShapeError, match=text) as caught:
            call()
        assert caught.value.__notes__ == ["in the arguments of scores"]
    with pytest.raises(TypeError, match="missing a required argument: 'k'"):
        scores(Q)


def test_the_result_shares_the_arguments_names():
    with pytest.raises(ShapeError, match="axis 2 of result is 3, but m is 5") as caught:
        scores(Q, K, result=zeros(2, 3, 3))
    assert caught.value.__notes__ == ["in the result of scores"]


def test_the_function_keeps_its_signature():
    assert (scores.__name__, scores.__doc__) == ("scores", "Its own words.")
    assert str(inspect.signature(scores)) == "(q, /, k, *, mask=None, result=None)"


def test_defaults_are_checked():
    add = contract("x: n, bias: n")(lambda x, bias=Q[0, 0]: x + bias)
    assert add(zeros(4)).shape == (4,)
    with pytest.raises(ShapeError, match="axis 0 of bias is 4"):
        add(zeros(1))


def test_none_leaves_out_a_tensor_and_the_conditions_that_need_it():
    @contract("x: n, past: p where n > 0 and n + p <= 8 -> t where t >= n and t == n + p")
    def extend(x, past: "np.ndarray | None", length) -> np.ndarray | None:
        return None if length is None else zeros(length)

    assert extend(zeros(9), None, 20).shape == (20,)
    assert extend(zeros(2), zeros(3), None) is None
    for arguments, text in [
        ((zeros(0), None, 0), "n > 0"),
        ((zeros(9), zeros(0), 9), r"n \+ p <= 8"),
        ((zeros(2), None, 1), "t >= n"),
        ((zeros(2), zeros(3), 6), r"t == n \+ p"),
    ]:
        with pytest.raises(ShapeError, match=text + " does not hold"):
            extend(*arguments)


def test_sizes_are_given_or_taken_from_arguments():
    @contract("x: (h p) -> *lead h c", p=int, lead=tuple, c=3)
    def patches(x, lead, p=4, shape=None):
        return zeros(*(shape or (*lead, len(x) // p, 3)))

    assert patches(zeros(8), ()).shape == (2, 3)
    assert patches(zeros(8), [5], p=2).shape == (5, 4, 3)
    with pytest.raises(ShapeError, match="no whole h"):
        patches(zeros(8), (), 3)
    with pytest.raises(ShapeError, match="but c is 3"):
        patches(zeros(8), (), shape=(2, 4))
    make = contract("where n > 0 -> n", n=int)(lambda n: zeros(n))
    assert make(2).shape == (2,)
    with pytest.raises(ShapeError, match="n > 0"):
        make(0)


def test_tuple_results():
    @contract("x: n -> values: k, ..., k where k <= n")
    def top(x, result):
        return result

    result = (zeros(2), {"any": "thing"}, zeros(2))
    assert top(zeros(3), result) is result
    for result, text in [
        ((zeros(2), None, zeros(1)), "axis 0 of result2 is 1, but k is 2"),
        ((None, None, zeros(1)), "values is null"),
        ((zeros(4), None, zeros(4)), "k <= n"),
        ((zeros(2), None), "a tuple of 2, but must be a tuple of 3"),
        (zeros(3, 2), "but must be a tuple of 3"),
    ]:
        with pytest.raises(ShapeError, match=text):
            top(zeros(3), result)


def test_methods_and_coroutines():
    square = contract("x: n n -> n")

    class Layer:
        @square
        def method(self, x):
            return x[0]

        @square
        @classmethod
        def of_class(cls, x):
            return x[0]

        @staticmethod
        @square
        def static(x):
            return x[0]

        @square
        async def later(self, x, is_right=True):
            await asyncio.sleep(0)
            return x[0] if is_right else x

    assert inspect.iscoroutinefunction(Layer.later)
    layer = Layer()
    for call in (layer.method, Layer.of_class, layer.static, lambda x: asyncio.run(layer.later(x))):
        assert call(zeros(2, 2)).shape == (2,)
        with pytest.raises(ShapeError, match="axis 1 of x"):
            call(zeros(2, 3))
    with pytest.raises(ShapeError, match="result has rank 2"):
        asyncio.run(layer.later(zeros(2, 2), is_right=False))


def test_recursive_calls_have_their_own_sizes():
    @contract("x: n -> n")
    def descend(x):
        if len(x):
            descend(x[1:])
        return x

    assert len(descend(zeros(3))) == 3


@pytest.mark.parametrize(
    ("pattern", "sizes", "text"),
    [
        ("x: (a", {}, "expected"),
        ("x: a -> (a", {}, "expected"),
        ("x: a -> a -> a", {}, "no '->'"),
        ("x: (a b)", {}, "'a'|'b'"),
        ("x: a where k > 0 -> k", {}, "no axis has 'k'"),
        ("x: a -> (b c)", {}, "'b'|'c'"),
        ("x: *a -> a", {}, "'a'"),
        ("a b", {}, "the name of its parameter"),
        ("y: a", {}, r"no parameter 'y' among \(x, rest\)"),
        ("rest: a", {}, "any number of arguments"),
        ("x: a", {"p": 4}, "'p' is given"),
        ("x: (a p)", {"p": int}, "no parameter 'p'"),
    ],
)
def test_a_bad_contract_fails_at_decoration(pattern, sizes, text):
    with pytest.raises(PatternError, match=text):
        contract(pattern, **sizes)(lambda x, *rest: x)


def test_other_misuses_fail_at_decoration():
    with pytest.raises(PatternError, match="generator"):
        contract("x: a -> a")(lambda x: (yield x))
    with pytest.raises(TypeError, match="must be an integer"):
        contract("x: a", a=1.5)(lambda x: x)
    with pytest.raises(PatternError, match="no parameter 'self'"):
        contract("x: a", a="self.dim")(lambda x: x)
    with pytest.raises(PatternError, match="no path to a size"):
        contract("x: a", a="x.shape[0]")(lambda x: x)
    with pytest.raises(TypeError, match="decorates functions"):
        contract("x: a")(SimpleNamespace)
    with pytest.raises(dimwise.ArgumentTypeError, match="must be a str"):
        contract(lambda x: x)


def test_runs_broadcast_as_in_numpy():
    draw = random.Random(0)
    for _ in range(300):
        shapes = [draw.choices([1, 1, 2, 3], k=draw.randrange(4)) for _ in range(3)]
        try:
            expected = np.broadcast_shapes(*shapes)
        except ValueError:
            with pytest.raises(ShapeError, match="must broadcast to"):
                match("*#b, #*b, *#b", *shapes)
        else:
            assert match("*#b, #*b, *#b", *shapes)["b"] == expected


@pytest.mark.parametrize(
    "pattern",
    [
        "a (h 2) #a, *b (s s)",
        "*#b n, *#b #n",
        "*b n ..., *b",
        "... (n + 1) *b m, *b",
        "*c n *b, *b",
        "(h p) (h q) p, q ...",
        "a 2**k, (a // k if k > 0 else 1) ...",
        "a b, min(a, b) ... where a % b == 0 or floor(a / 1.5) < 2",
    ],
)
def test_the_double_of_match_agrees_with_it(pattern):
    def outcome(function, shapes):
        try:
            return dict(function(shapes))
        except ShapeError as error:
            return error.code

    draw = random.Random(pattern)
    passed = 0
    for _ in range(3000):
        shapes = tuple(tuple(draw.choices([0, 1, 1, 2, 4], k=draw.randint(1, n))) for n in (4, 2))
        expected = outcome(lambda shapes: match(pattern, *shapes), shapes)
        assert outcome(lambda shapes: _traced_match.match(pattern, shapes, {}), shapes) == expected
        passed += isinstance(expected, dict)
    assert passed


def test_sizes_and_tensors_come_from_fields():
    class Attention:
        config = SimpleNamespace(dim=4)

        @contract(
            "batch.values: b n d, cache.*.*: b t d -> result.out: b n d, result.cache.*.0: b _ d",
            d="self.config.dim",
        )
        def forward(self, batch, cache=None, width=4):
            return SimpleNamespace(out=batch["values"], cache=[(zeros(2, 9, width), None)])

    forward, batch, layer = Attention().forward, {"values": zeros(2, 3, 4)}, [zeros(2, 5, 4)] * 2
    assert forward(batch).out is forward(batch, (layer, layer, (None, None))).out
    with pytest.raises(ShapeError, match=r"axis 2 of batch\.values is 5, but d is 4"):
        forward({"values": zeros(2, 3, 5)})
    with pytest.raises(ShapeError, match=r"axis 1 of cache\.1\.0 is 6, but t is 5"):
        forward(batch, (layer, [zeros(2, 6, 4)]))
    with pytest.raises(ShapeError, match=r"axis 2 of result\.cache\.0\.0 is 7"):
        forward(batch, width=7)
    with pytest.raises(ShapeError, match="batch is a dict that has no 'values'"):
        forward({})
    with pytest.raises(ShapeError, match="batch is null"):
        forward(None)


def test_arguments_and_result_share_a_type():
    @contract("a: floating $T n, b: $T n -> $T n")
    def add(a=None, b=None, to="f4"):
        return b.astype(to)

    assert add(zeros(2), zeros(2)).shape == add(b=zeros(2, dtype="f8"), to="f8").shape
    with pytest.raises(ShapeError, match=r"b is float64, but \$T is float32"):
        add(zeros(2), zeros(2, dtype="f8"))
    with pytest.raises(ShapeError, match=r"result is float16, but \$T is float32"):
        add(b=zeros(2), to="f2")


def test_checks_can_be_turned_off():
    checked = contract("x: 3")(lambda x: x.size)
    dimwise.set_contract_checks(False)
    try:
        assert checked(zeros(2)) == 2
    finally:
        dimwise.set_contract_checks(True)
    with pytest.raises(ShapeError):
        checked(zeros(2))
    program = "import dimwise; dimwise.contract('x: 3')(lambda x: x)([2])"
    for setting, status in (("0", 0), ("1", 1)):
        env = os.environ | {"DIMWISE_CONTRACTS": setting}
        done = subprocess.run(
            [sys.executable, "-c", program], env=env, capture_output=True, check=False
        )
        assert done.returncode == status
