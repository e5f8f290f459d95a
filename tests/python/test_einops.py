"""einops' functions on NumPy's and other arrays, with einops as the oracle."""

import gc
import inspect
import pickle
import subprocess
import sys
import threading
import tracemalloc
import weakref

import array_api_strict as xp
import dimwise
import numpy as np
import pytest
from dimwise import einsum, pack, parse_shape, rearrange, rearrange_into, reduce, repeat, unpack

import einops
from tests.python.einops_calls import both, random_calls, relaid, values

FUNCTIONS = ["rearrange", "repeat", "reduce", "einsum", "pack"]
NUMBERS = ["f4", "f8", "i1", "i2", "i4", "i8", "u1", "u4", "u8", "?", ">f8", ">i2", "c16", "g", "O"]
PADDED = np.dtype([("a", "u1"), ("b", "<f4")], align=True)
OTHERS = ["f2", "S3", "U2", "M8[s]", "u1,>i2", "u1,O", PADDED, np.dtypes.StringDType()]


class OnlyDLPack:
    def __init__(self, array):
        self.__dlpack__ = array.__dlpack__
        self.__dlpack_device__ = array.__dlpack_device__


class Tagged(np.ndarray):
    pass


def unaligned(x):
    room = np.zeros(x.nbytes + 1, "u1")
    moved = np.ndarray(x.shape, x.dtype, room, offset=1)
    moved[...] = x
    return moved


def as_field(x):
    """Its strides are no multiple of its elements' size."""
    records = np.zeros(x.shape, [("flag", "u1"), ("x", x.dtype)])
    records["x"] = x
    return records["x"]


def read_only(x):
    x.flags.writeable = False
    return x


def assert_same(ours, expected, note=None):
    assert type(ours) is type(expected), note
    ours, expected = np.asarray(ours), np.asarray(expected)
    assert (ours.shape, ours.dtype) == (expected.shape, expected.dtype), note
    if ours.dtype.kind in "fc":
        np.testing.assert_allclose(ours, expected, rtol=1e-6, err_msg=str(note))
    else:
        assert ours.tolist() == expected.tolist(), note


def assert_as_einops(call, arrays):
    ours, expected = both(call, arrays)
    assert_same(ours, expected, call)
    if isinstance(ours, np.ndarray):
        assert np.shares_memory(ours, arrays[0]) == np.shares_memory(expected, arrays[0]), call
        assert ours.flags.writeable == expected.flags.writeable, call


@pytest.mark.parametrize("function", FUNCTIONS)
def test_results_are_einops_for_any_type_and_strides(function):
    for call, draw in random_calls(function, 1000):
        dtype = draw.choice(NUMBERS if function in ("reduce", "einsum") else NUMBERS + OTHERS)
        if dtype == "O" and function in ("reduce", "einsum"):
            continue
        assert_as_einops(call, [relaid(draw, values(draw, shape, dtype)) for shape in call.shapes])


@pytest.mark.parametrize("function", FUNCTIONS)
@pytest.mark.parametrize("change", [unaligned, as_field, read_only, lambda x: x.view(Tagged)])
def test_results_are_einops_for_awkward_arrays(function, change):
    for call, draw in random_calls(function, 100):
        arrays = [change(values(draw, shape, "f8")) for shape in call.shapes]
        if isinstance(arrays[0], Tagged) and function in ("reduce", "einsum"):
            np.testing.assert_allclose(*both(call, arrays))
        else:
            assert_as_einops(call, arrays)


@pytest.mark.parametrize("function", FUNCTIONS)
def test_mixed_types_are_promoted(function):
    for call, draw in random_calls(function, 100):
        assert_as_einops(
            call, [values(draw, s, draw.choice(["i2", "f4", "f8"])) for s in call.shapes]
        )


@pytest.mark.parametrize("dtype", ["u2", "f4", "f8", "c16", "S3"])
def test_large_unaligned_copies(dtype):
    x = unaligned(np.arange(3 * 320 * 257).reshape(3, 320, 257).astype(dtype))
    for pattern in ["c h w -> (h w c)", "c h w -> c (w h)", "c h w -> (h c w)"]:
        assert np.array_equal(rearrange(x, pattern), einops.rearrange(x, pattern))


@pytest.mark.parametrize("function", FUNCTIONS)
def test_arrays_that_offer_only_dlpack(function):
    for call, draw in random_calls(function, 200):
        arrays = [relaid(draw, values(draw, shape, "f4")) for shape in call.shapes]
        ours = call.run(dimwise, [OnlyDLPack(x) for x in arrays])
        expected = np.asarray(call.run(einops, arrays))
        assert (type(ours), ours.shape) == (dimwise.DLArray, expected.shape)
        if ours.dtype == "bool":
            expected = expected.astype(bool)
        assert_same(np.from_dlpack(ours), expected, call)


def test_a_dlpack_view_shares_its_source_and_keeps_it_alive():
    x = np.arange(6).reshape(2, 3).copy()
    source = weakref.ref(x)
    view = rearrange(OnlyDLPack(x), "a b -> b a")
    assert (repr(view), view.strides) == ("DLArray(shape=(3, 2), dtype=int64)", (1, 3))
    assert np.shares_memory(np.asarray(view), x)
    del x
    assert np.from_dlpack(rearrange(view, "b a -> (b a)")).tolist() == [0, 3, 1, 4, 2, 5]
    del view
    assert source() is None


def test_dlpack_keeps_read_only_arrays_so():
    x = OnlyDLPack(read_only(np.zeros((2, 2))))
    assert not np.from_dlpack(rearrange(x, "a b -> b a")).flags.writeable
    with pytest.raises(dimwise.ShapeError, match="const"):
        rearrange_into(x, OnlyDLPack(np.ones((2, 2))), "a b -> b a")


@pytest.mark.parametrize("function", FUNCTIONS)
@pytest.mark.parametrize("dtype", ["f8", "i2"])
def test_array_api_arrays_stay_in_their_library(function, dtype):
    for call, draw in random_calls(function, 100):
        needs_floats = function == "einsum" or call.reduction == ("mean",)
        only_moves = function == "einsum" and len(call.shapes) == 1
        if (needs_floats and dtype == "i2") or only_moves:
            continue
        arrays = [values(draw, shape, dtype) for shape in call.shapes]
        ours = call.run(dimwise, [xp.asarray(x) for x in arrays])
        assert ours.__array_namespace__() is xp
        assert_same(np.from_dlpack(ours), np.asarray(call.run(einops, arrays)), call)


@pytest.mark.parametrize("wrap", [np.asarray, as_field, OnlyDLPack, xp.asarray])
def test_unpack_undoes_pack_with_views(wrap):
    for call, draw in random_calls("pack", 100):
        arrays = [values(draw, shape, "i4") for shape in call.shapes]
        packed, shapes = pack([wrap(x) for x in arrays], call.pattern)
        assert shapes == einops.pack(arrays, call.pattern)[1]
        if shapes[0]:
            shapes[0] = [-1, *shapes[0][1:]]
        for piece, x in zip(unpack(packed, shapes, call.pattern), arrays, strict=True):
            assert_same(np.from_dlpack(piece), x, call)
            assert np.shares_memory(np.from_dlpack(piece), np.from_dlpack(packed))


def test_masks_are_kept():
    x = np.ma.masked_greater(np.arange(6.0).reshape(2, 3), 4)
    assert rearrange(x, "a b -> (b a)").tolist() == [0, 3, 1, 4, 2, None]
    assert rearrange([x[1], x.data[0]], "a b -> (b a)").tolist() == [3, 0, 4, 1, None, 2]
    assert repeat(x[1], "b -> (2 b)").tolist() == [3, 4, None] * 2
    assert reduce(x, "a b -> a", "mean").tolist() == [1, 3.5]
    packed, shapes = pack([x, x[0]], "*")
    assert unpack(packed, shapes, "*")[0].tolist() == x.tolist()


def test_objects_are_reduced_by_their_own_operators():
    x = np.empty((2, 2), object)
    x[0, 0], x[0, 1], x[1, 0], x[1, 1] = [1], [2], [3], [4]
    assert reduce(x, "a b -> a", "sum").tolist() == [[1, 2], [3, 4]]
    assert reduce(x[0], "b ->", "sum") == [1, 2]
    huge = np.array([2**70, 1])
    assert einsum(huge, huge, "i, i ->") == 2**140 + 1


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
def test_scalars_matrices_and_empty_arrays():
    assert repeat(np.float32(2), "-> 3").tolist() == [2, 2, 2]
    assert rearrange(np.matrix([[1, 2], [3, 4]]), "a b -> (b a)").tolist() == [1, 3, 2, 4]
    for dtype in ["f4", ">f4"]:
        empty = np.zeros((0, 3), dtype)
        assert rearrange(empty, "a b -> (b a) 1").shape == (0, 1)
        assert repeat(empty, "a b -> n b a", n=0).shape == (0, 3, 0)
        assert reduce(empty, "a b -> b", "prod").tolist() == [1, 1, 1]
        assert einsum(empty, empty, "a b, a c -> b c").tolist() == [[0] * 3] * 3
        assert pack([empty, empty], "a *")[0].shape == (0, 6)


def test_a_function_reduces_what_einops_would_pass_it():
    def last(x, axes):
        return x[(..., *[-1] * len(axes))]

    for call, draw in random_calls("reduce", 200):
        call.reduction = (draw.choice([np.median, last]),)
        arrays = [values(draw, shape, "f8") for shape in call.shapes]
        np.testing.assert_array_equal(*both(call, arrays), strict=True)


def test_a_view_keeps_its_base_alive_and_a_copy_owns_its_memory():
    x = np.arange(6.0)
    base = weakref.ref(x)
    view = rearrange(x, "(a b) -> b a", a=2)
    del x
    view[2, 1] = -1
    assert base()[5] == -1
    assert rearrange(view, "b a -> (b a)").flags.owndata
    del view
    assert base() is None


@pytest.mark.parametrize("dtype", ["f4", "O"])
@pytest.mark.parametrize("copies", [1, 3])
def test_a_write_to_a_repeat_changes_one_element(dtype, copies):
    x = np.zeros(2, dtype)
    repeated = repeat(x, "a -> n a", n=copies)
    repeated[0, 0] = 1
    assert (repeated.sum(), x.sum()) == (1, 0)


@pytest.mark.parametrize("dtype", ["f4", ">i2", "S3", "O"])
def test_rearrange_into(dtype):
    for call, draw in random_calls("rearrange", 200):
        arrays = [relaid(draw, values(draw, shape, dtype)) for shape in call.shapes]
        expected = call.run(einops, arrays)
        out = relaid(draw, np.zeros(expected.shape, dtype))
        tensor = arrays if call.is_list else arrays[0]
        assert rearrange_into(out, tensor, call.pattern, **call.sizes) is out
        assert out.tolist() == expected.tolist(), call
    square = np.arange(9).reshape(3, 3).astype(dtype)
    expected = square.T.tolist()
    assert rearrange_into(square, square, "i j -> j i").tolist() == expected


@pytest.mark.parametrize("dtype", ["f4", "O"])
def test_rearrange_into_refuses_a_wrong_output(dtype):
    overlapping = np.lib.stride_tricks.as_strided(np.zeros(2, dtype), (3, 2), (0, 0))
    for out, code in [
        (np.zeros((2, 3), dtype), "wrong-output"),
        (np.zeros((4, 3, 2), dtype), "wrong-output"),
        (overlapping, "wrong-output"),
        (np.zeros((3, 2), "i4"), "wrong-dtype"),
        (read_only(np.zeros((3, 2), dtype)), "read-only"),
    ]:
        with pytest.raises(dimwise.ShapeError) as caught:
            rearrange_into(out, np.ones((2, 3), dtype), "a b -> b a")
        assert caught.value.code == code
        assert not out.any()


def test_parse_shape_and_keyword_arguments():
    x = np.zeros((2, 3, 5, 1))
    for pattern in ["b _ h w", "b ... 1", "_ 3 h ()"]:
        assert parse_shape(x, pattern) == einops.parse_shape(x, pattern)
    assert parse_shape((2, 3), "a b") == {"a": 2, "b": 3}
    assert reduce(tensor=x, pattern="(a p) ... -> a", reduction="max", p=np.int8(2)).shape == (1,)
    assert rearrange(x, pattern="(a p) ... -> p a ...", p=2).shape == (2, 1, 3, 5, 1)


@pytest.mark.parametrize("name", [*FUNCTIONS, "unpack", "parse_shape"])
def test_the_functions_have_einops_signatures(name):
    ours, theirs = getattr(dimwise, name), getattr(einops, name)
    assert [(p.name, p.kind) for p in inspect.signature(ours).parameters.values()] == [
        (p.name, p.kind) for p in inspect.signature(theirs).parameters.values()
    ]
    assert pickle.loads(pickle.dumps(ours)) is ours


X = np.zeros((2, 3))


@pytest.mark.parametrize(
    ("call", "kind", "text"),
    [
        (lambda: rearrange(X, "a (b c) -> a b c", b=2), dimwise.ShapeError, "a multiple of 2"),
        (lambda: rearrange(X.astype("O"), "a -> a"), dimwise.ShapeError, "needs rank 1"),
        (lambda: rearrange(X, "a b -> a"), dimwise.PatternError, "'b' is not in the result"),
        (lambda: rearrange(X, "a (b c) -> a b c"), dimwise.PatternError, "give the size of"),
        (lambda: rearrange(X, "a b -> b a", c=1), dimwise.PatternError, "no axis 'c'"),
        (lambda: rearrange(X, "a b -> b a", a=2.0), TypeError, "'a' must be an integer, not float"),
        (lambda: rearrange(X, "a b -> b a", a=2**70), dimwise.ShapeError, "does not fit 64 bits"),
        (lambda: rearrange(X, "a b -> b a", a=-1), dimwise.ShapeError, "negative"),
        (lambda: rearrange(X, None), TypeError, "a pattern must be a str"),
        (lambda: rearrange("a b -> b a", X), TypeError, "a pattern must be a str"),
        (lambda: rearrange(None, "a -> a"), TypeError, "not NoneType"),
        (lambda: rearrange([1, 2], "a -> a"), TypeError, "not int"),
        (lambda: rearrange([], "a -> a"), dimwise.ShapeError, "no arrays"),
        (lambda: rearrange([X, X.T], "... -> ..."), dimwise.ShapeError, r"item 1 is \[3, 2\]"),
        (lambda: rearrange([X, xp.asarray(X)], "... -> ..."), TypeError, "one library"),
        (lambda: repeat(X, "a b -> a b n", n=2**62), dimwise.ShapeError, "64 bits"),
        (lambda: repeat(X, "a b -> a b n", n=2**50), MemoryError, None),
        (lambda: reduce(X, "a b -> a", "median"), ValueError, "one of sum, mean"),
        (lambda: reduce(X[:0], "a b -> b", "max"), dimwise.ShapeError, "max needs an element"),
        (lambda: reduce(OnlyDLPack(X), "a b -> b", np.sum), TypeError, "offers only DLPack"),
        (lambda: einsum("a b -> a", X), TypeError, "and then a pattern"),
        (lambda: einsum(X, X, "a b, b c -> a c"), dimwise.ShapeError, "'b' is 3 elsewhere"),
        (lambda: einsum(X, "a b, b c -> a c"), dimwise.ShapeError, "number of operands is 1"),
        (lambda: pack([], "*"), dimwise.ShapeError, "no arrays"),
        (lambda: pack([X, X.T], "a *"), dimwise.ShapeError, "differ outside"),
        (lambda: unpack(X, [[2]], "a *"), dimwise.ShapeError, "add up to 2"),
        (lambda: unpack(X, [3], "a *"), TypeError, "a shape must be a sequence"),
        (lambda: parse_shape(X, "a 4"), dimwise.ShapeError, "needs 4"),
        (lambda: dimwise.set_thread_limit(-1), ValueError, "number of threads"),
    ],
)
def test_errors_name_their_cause(call, kind, text):
    with pytest.raises(kind, match=text):
        call()


def test_nothing_leaks():
    x, pattern, size = np.zeros((4, 300), "f4"), "".join(["a (b c)", " -> c (b a)"]), 300
    odd, foreign, out = x.astype("O"), OnlyDLPack(x), np.zeros((300, 4), "f4")

    def work():
        for array in (x, odd, foreign):
            rearrange(array, pattern, c=size)
            rearrange([array, array], "n a b -> a (b n)")
            reduce(array, "a b -> a", "any")
            einsum(array, array, "a b, c b -> a c")
            unpack(*pack([array, array], "a *"), "a *")
            with pytest.raises(dimwise.ShapeError):
                rearrange(array, pattern, c=7)
        rearrange_into(out, x, pattern, c=size)
        dimwise.match("*r c", x, dimwise.match("a c", odd), c=size, r=[4])["r"]

    def measure():
        for _ in range(100):
            work()
        gc.collect()
        (getattr(sys, "_clear_internal_caches", None) or sys._clear_type_cache)()
        watched = (x, x.dtype, np.dtype(bool), odd, foreign, out, pattern, size)
        return [sys.getrefcount(item) for item in watched], tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    try:
        measure()
        (counts, memory), (later_counts, later_memory) = measure(), measure()
    finally:
        tracemalloc.stop()
    assert later_counts == counts
    assert later_memory - memory < 100 * 16


def test_old_patterns_are_forgotten():
    pattern = "".join(["first b", " -> b first"])
    count = sys.getrefcount(pattern)
    rearrange(X, pattern)
    assert sys.getrefcount(pattern) == count + 1
    for number in range(1100):
        rearrange(X, f"a{number} b -> b a{number}")
    assert sys.getrefcount(pattern) == count


@pytest.mark.parametrize(("side", "is_released"), [(4, False), (1024, True)])
def test_only_large_calls_release_the_gil(side, is_released):
    x, go, seen = np.ones((side, side)), threading.Event(), []
    out = np.empty_like(x)
    other = threading.Thread(target=lambda: (go.wait(), seen.append(True)))
    interval = sys.getswitchinterval()
    # With so long a turn, the other thread runs only if this one lets go.
    sys.setswitchinterval(1000)
    try:
        other.start()
        go.set()
        for _ in range(1000):
            if not seen:
                rearrange_into(out, x, "a b -> b a")
        assert bool(seen) == is_released
    finally:
        sys.setswitchinterval(interval)
        other.join()


def run_python(code):
    subprocess.run([sys.executable, "-c", code], check=True, timeout=300)


@pytest.mark.skipif(sys.platform == "win32", reason="there is no fork")
def test_a_forked_child_still_works():
    run_python("""if True:
        import os, numpy, dimwise
        dimwise.set_thread_limit(2)
        x = numpy.ones((1024, 1024), "f4")
        def work():
            assert dimwise.rearrange(x, "a b -> (b a)").sum() == x.size
            assert dimwise.reduce(x, "a b -> b", "sum")[0] == 1024
            assert dimwise.einsum(x[:256], x, "a b, b c -> a c")[0, 0] == 1024
        work()
        if os.fork() == 0:
            work()
            os._exit(dimwise.thread_limit() - 1)
        assert os.wait()[1] == 0
    """)


def test_no_library_is_imported():
    run_python("""if True:
        import sys, dimwise
        assert dimwise.match("a b", (2, 3))["b"] == dimwise.parse_shape([2, 3], "a b")["b"] == 3
        try:
            dimwise.rearrange(object(), "a -> a")
        except TypeError:
            pass
        assert not {"numpy", "torch"} & set(sys.modules)
    """)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_large_products_go_to_numpy(monkeypatch, dtype):
    draw = np.random.default_rng(0)
    a, b = (draw.integers(-3, 4, shape).astype(dtype) for shape in [(2, 400, 390), (385, 390)])
    calls = []
    matmul = np.matmul
    monkeypatch.setattr(np, "matmul", lambda *x, out: calls.append(matmul(*x, out=out)))
    for x in (a, a[::-1], a[:, ::-1], a.transpose(0, 2, 1).copy().transpose(0, 2, 1)):
        assert np.array_equal(dimwise.einsum(x, b, "n i k, j k -> n i j"), x @ b.T)
    assert calls
    a[0, 0, 0] = np.inf
    assert np.isnan(dimwise.einsum(a, b, "n i k, j k -> n i j")).any()

    monkeypatch.setattr(np, "matmul", lambda *x, out: 1 // 0)
    with pytest.raises(ZeroDivisionError):
        dimwise.einsum(a, b, "n i k, j k -> n i j")
