"""`free`: each sample gets what it gets alone, and other sizes follow only where they must."""

import subprocess

import dimwise
import numpy as np
import onnxruntime
import pytest

import onnx
from tests.onnx.model_files import PROGRAM, parse

RANDOM = np.random.default_rng(0)


def with_weights(text, opset=18, **weights):
    model = parse(text, opset)
    for name, weight in weights.items():
        array = RANDOM.standard_normal(weight, np.float32) if isinstance(weight, tuple) else weight
        model.graph.initializer.append(onnx.numpy_helper.from_array(array, name))
    return model


def run(model, feeds):
    source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else model.to_bytes()
    return onnxruntime.InferenceSession(source).run(None, feeds)


def request_for(model):
    def contents(info):
        shape = [dim.dim_value or 5 for dim in info.type.tensor_type.shape.dim]
        if info.type.tensor_type.elem_type == onnx.TensorProto.INT64:
            return RANDOM.integers(0, 3, shape)
        return RANDOM.standard_normal(shape, np.float32)

    return {info.name: contents(info) for info in model.graph.input}


def assert_batches(model, expected, **options):
    freed = dimwise.free(model, **options)
    assert [list(map(str, output.shape)) for output in freed.summary.outputs] == [expected]
    requests = [request_for(model) for _ in range(3)]
    batch = {
        one.name: np.concatenate([r[one.name] for r in requests], one.shape.index("batch"))
        for one in freed.summary.inputs
    }
    (together,) = run(freed, batch)
    axis = next(axis for axis, size in enumerate(expected) if "batch" in size)
    for part, request in zip(np.split(together, 3, axis), requests, strict=True):
        (alone,) = run(model, request)
        np.testing.assert_allclose(part.reshape(alone.shape), alone, atol=1e-4)
    return freed


BATCHES = {
    "heads": (
        """g (float[1, 6, 8] x) => (y) <int64[4] s = {1, 6, 2, 4}, int64[3] t = {2, 6, 4},
            int64[2] u = {1, 72}> {
            a = Reshape(x, s)  b = Transpose<perm = [0, 2, 1, 3]>(a)  c = Reshape(b, t)
            k = Transpose<perm = [0, 2, 1]>(c)  m = MatMul(c, k)  n = Add(m, w)  y = Reshape(n, u)
        }""",
        (2, 6, 6),
        ["batch", "72"],
    ),
    "time first": (
        """g (float[5, 1, 4] x) => (y) <int64[2] s = {5, 4}, int64[3] t = {5, 1, 3}> {
            a = Reshape(x, s)  b = Gemm(a, w)  c = Reshape(b, t)  y = Softmax<axis = 0>(c)
        }""",
        (4, 3),
        ["5", "batch", "3"],
    ),
    "a state": (
        """g (float[5, 1, 3] x, float[1, 1, 3] h) => (y) {
            _, y = RNN<hidden_size = 3>(x, w, w, , , h)
        }""",
        (1, 3, 3),
        ["1", "batch", "3"],
    ),
    "a mean of all": (
        """g (float[1, 4] x) => (y) {
            m = ReduceMean<keepdims = 0>(x)  d = Sub(x, m)  y = Mul(d, w)
        }""",
        (4,),
        ["batch", "4"],
    ),
    "squeezed away": (
        """g (float[1, 4] x) => (y) <int64[1] a = {0}> {
            v = Squeeze(x, a)  c = Concat<axis = 0>(v, w)  y = Softmax(c)
        }""",
        (2,),
        ["batch", "6"],
    ),
    "own indices": (
        "g (float[1, 3, 2] x, int64[1, 4] i) => (y) { p = Gather<axis = 1>(x, i)  y = Add(p, w) }",
        (2,),
        ["batch", "1", "4", "2"],
    ),
    "a dynamic length": (
        """g (float[1, n, 4] x) => (y) {
            s = Shape(x)  f = Flatten<axis = 2>(x)  m = MatMul(f, w)  y = Reshape(m, s)
        }""",
        (4, 4),
        ["batch", "n", "4"],
    ),
    "a branch on contents": (
        """g (float[1, 4] x) => (y) <float z = {0}> {
            s = ReduceSum(x)  c = Greater(s, z)
            y = If(c) <then_branch = a () => (p) { p = Add(x, w) },
                       else_branch = b () => (q) { q = Neg(x) }>
        }""",
        (4,),
        ["batch", "4"],
    ),
    "a loop": (
        """g (float[1, 4] x) => (y) <int64 n = {3}, bool go = {1}> {
            y = Loop(n, go, w)
            <body = b (int64 i, bool c, float[1, 4] h) => (bool d, float[1, 4] k) {
                d = Identity(c)  m = ReduceMax(x)  k = Mul(h, m)
            }>
        }""",
        (1, 4),
        ["batch", "4"],
    ),
    "a function": (
        """g (float[1, 4] x) => (y) { a = local.F<k = 1>(x)  b = Mul(a, w)  y = local.F<k = 0>(b) }
        <domain: "local", opset_import: ["" : 18]>
        F <k> (v) => (r) { s = Softmax<axis: int = @k>(v)  r = Add(s, v) }""",
        (4,),
        ["batch", "4"],
    ),
    "a function with branches": (
        """g (float[1, 4] x) => (y) { a = local.F(x)  b = Mul(a, w)  y = local.F(b) }
        <domain: "local", opset_import: ["" : 18]>
        F (v) => (r) {
            s = ReduceSum(v)  z = Constant<value_float = 0.0>()  c = Greater(s, z)
            r = If(c) <then_branch = a () => (p) <float k = {2}> { p = Mul(v, k) },
                       else_branch = b () => (q) { q = Neg(v) }>
        }""",
        (4,),
        ["batch", "4"],
    ),
    "pooling undone": (
        """g (float[1, 2, 4, 4] x) => (y) {
            p, i = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(x)  m = Mul(p, w)
            u = MaxUnpool<kernel_shape = [2, 2], strides = [2, 2]>(m, i)
            f = Cast<to = 1>(i)  s = ReduceSum(f)  y = Add(u, s)
        }""",
        (2,),
        ["batch", "2", "4", "4"],
    ),
    "a normalization across the batch": (
        """g (float[1, 2, 3, 3] x) => (y) <int64[4] s = {1, 2, 2, 5}> {
            n = MeanVarianceNormalization(x)  c = CenterCropPad(n, s)  y = Add(c, w)
        }""",
        (5,),
        ["batch", "2", "2", "5"],
    ),
    "a sequence": (
        """g (float[1, 4] x) => (y) <int64[1] a = {0}> {
            v = Squeeze(x, a)  e = SequenceEmpty()  s = SequenceInsert(e, v)
            t = SequenceInsert(s, w)
            m = SequenceMap(t) <body = b (float[4] i) => (float[4] o) { o = Softmax(i) }>
            c = ConcatFromSequence<axis = 0>(m)  o = Optional(c)  y = OptionalGetElement(o)
        }""",
        (4,),
        ["batch", "8"],
    ),
    "experts": (
        """g (float[1, 3, 4] x) => (y) <int64[2] s = {3, 4}> {
            t = Reshape(x, s)  g, h = Split<axis = 1, num_outputs = 2>(t)
            y = com.microsoft.MoE<k = 1, activation_type = "relu">(x, g, w, , w)
        }""",
        (2, 4, 4),
        ["batch", "3", "4"],
    ),
}


@pytest.mark.parametrize("name", BATCHES)
def test_each_sample_gets_what_it_gets_alone(name):
    text, weight, expected = BATCHES[name]
    freed = assert_batches(with_weights(text, w=weight), expected)
    has_indices = name in ("own indices", "pooling undone")
    assert dimwise.analyze(freed.to_bytes(), strict=not has_indices).ok


def test_a_grid_is_made_for_each_sample():
    text = """g (float[1, 2, 3] t, float[1, 2, 4, 4] x) => (y) <int64[4] s = {1, 2, 3, 5}> {
        g = AffineGrid(t, s)  y = GridSample(x, g)
    }"""
    assert_batches(parse(text, 20), ["batch", "2", "3", "5"])


def test_a_batch_takes_only_new_constants_where_it_can():
    text, weight, _ = BATCHES["time first"]
    added = dimwise.free(with_weights(text, w=weight)).summary.added
    assert {count.op for count in added} == {"Constant"}


def test_a_model_that_was_exported_at_a_batch_of_several():
    text = """g (float[2, 3, 4] x) => (y) <int64[2] s = {6, 4}, int64[2] t = {2, 12}> {
        a = Reshape(x, s)  b = Softmax(a)  c = Reshape(b, t)  y = Add(c, w)
    }"""
    row = RANDOM.standard_normal(12, np.float32)
    model = with_weights(text, w=np.stack([row, row]))
    x = RANDOM.standard_normal((3, 3, 4), np.float32)
    np.testing.assert_allclose(
        run(dimwise.free(model), {"x": x})[0][1:], run(model, {"x": x[1:]})[0], atol=1e-6
    )
    with pytest.raises(dimwise.ModelError, match="treats each place in the batch in its own way"):
        dimwise.free(with_weights(text, w=(2, 12)))


def test_it_asks_where_either_axis_could_be_the_batch():
    with pytest.raises(dimwise.ModelError, match="name them with input_shapes"):
        dimwise.free(parse("g (float[5, 1, 4] x) => (y) { y = Neg(x) }"))


def test_a_batch_that_was_only_renamed():
    text = "g (float[{}, 2, 3] x) => (y) <int64[3] s = {{1, 2, -1}}> {{ y = Reshape(x, s) }}"
    with pytest.raises(dimwise.ModelError, match="say so with exported_at batch=1"):
        dimwise.free(parse(text.format("batch")))
    freed = dimwise.free(parse(text.format("batch")), exported_at={"batch": 1})
    assert freed.summary.outputs[0].shape == ("batch", 2, 3)


@pytest.mark.parametrize(
    ("nodes", "why"),
    [
        ("y, s, z = DynamicQuantizeLinear(x)", "one scale from the whole batch"),
        ("y = NonZero(x)", "a size of its own"),
        (
            """m = ReduceMax<keepdims = 0>(x)  n = Cast<to = 7>(m)
            y = Loop(n, , x) <body = b (int64 i, bool c, float[1, 4] h) => (bool d, float[1, 4] k) {
                d = Identity(c)  k = Neg(h) }>""",
            "as many passes as each sample asks for",
        ),
    ],
)
def test_a_refusal_names_the_node_and_writes_nothing(nodes, why, tmp_path):
    onnx.save(parse(f"g (float[1, 4] x) => (y) {{ {nodes} }}"), tmp_path / "m.onnx")
    command = [PROGRAM, "free", tmp_path / "m.onnx", "-o", tmp_path / "out.onnx"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (done.returncode, (tmp_path / "out.onnx").exists()) == (1, False)
    assert why in done.stderr
    assert " y " in done.stderr


# Each is written for any size, so the export at another size is the truth.
def attention(n):
    return f"""g (float[1, {n}, 4] x) => (y)
        <int64[4] s = {{1, {n}, 2, 2}}, int64[3] t = {{1, {n}, 4}}> {{
        p = Add(x, table)  a = Reshape(p, s)  b = Transpose<perm = [0, 2, 1, 3]>(a)
        k = Transpose<perm = [0, 1, 3, 2]>(b)  m = MatMul(b, k)  c = Add(m, mask)  e = Softmax(c)
        o = MatMul(e, b)  r = Transpose<perm = [0, 2, 1, 3]>(o)  y = Reshape(r, t)
    }}"""


def test_a_length_follows_its_factors_although_it_equals_the_width():
    table = RANDOM.standard_normal((1, 4, 4), np.float32)

    def exported(n):
        return with_weights(
            attention(n), table=table[:, :n], mask=np.triu(np.full((n, n), -9, "f"), 1)
        )

    freed = dimwise.free(exported(4), input_shapes={"x": ["batch", "seq", 4]})
    assert [condition.holds for condition in freed.summary.conditions] == ["seq <= 4"]
    readings = [note.message for note in freed.diagnostics if note.code == "constant-freed"]
    assert readings[0].endswith("reads [1, 4, 4] for [1, seq, 4], as a table by position")
    x = RANDOM.standard_normal((1, 3, 4), np.float32)
    np.testing.assert_allclose(run(freed, {"x": x})[0], run(exported(3), {"x": x})[0], atol=1e-5)


def pyramid(h, w, last):
    return f"""g (float[1, 2, {h}, {w}] x) => (y)
        <int64[4] s = {{1, 2, {h}, {w}}}, int64[3] t = {{1, 2, {h * w}}}> {{
        d = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(x)  [up] u = Resize(d, , , s)
        {last}
    }}"""


IMAGE = {"x": [1, 2, "height", "width"]}


def test_a_resize_follows_what_it_is_joined_to():
    last = "a = Add(u, x)  f = Reshape(a, t)  e = Softmax(f)  y = Reshape(e, s)"
    freed = dimwise.free(parse(pyramid(8, 8, last)), input_shapes=IMAGE)
    x = {"x": RANDOM.standard_normal((1, 2, 6, 10), np.float32)}
    np.testing.assert_allclose(run(freed, x)[0], run(parse(pyramid(6, 10, last)), x)[0], atol=1e-6)


def test_a_last_resize_has_two_readings():
    model = parse(pyramid(8, 8, "y = Neg(u)"))
    with pytest.raises(dimwise.ModelError, match=r"Resize up .* keep, .* output_shapes"):
        dimwise.free(model, input_shapes=IMAGE)
    kept = dimwise.free(model, input_shapes=IMAGE, keep="up")
    followed = dimwise.free(model, input_shapes=IMAGE, output_shapes={"y": IMAGE["x"]})
    assert kept.summary.outputs[0].shape == (1, 2, 8, 8)
    assert followed.summary.outputs[0].shape == (1, 2, "height", "width")


@pytest.mark.parametrize(
    ("nodes", "weight", "why"),
    [
        ("y = Mul(x, w)", np.hanning(16).astype("f")[:, None].repeat(2, 1), "do not show how"),
        ("y = Add(x, w)", np.linspace((0, 1), (1, 0), 16, dtype="f"), "do not show how"),
        ("y = Gather<axis = 1>(x, w)", np.array(15), "picks positions"),
        ("y = Reshape(x, w)", np.array([1, 4, 4, 2]), "which part of it changes"),
        ("f = Flatten(x)  y = MatMul(f, w)", (32, 3), "holds n at 16"),
        ("y = AveragePool<kernel_shape = [16]>(t)", (1,), "pools with a window"),
    ],
)
def test_no_size_is_guessed(nodes, weight, why):
    text = f"g (float[1, 16, 2] x) => (y) {{ t = Transpose<perm = [0, 2, 1]>(x)  {nodes} }}"
    with pytest.raises(dimwise.ModelError, match=why):
        dimwise.free(with_weights(text, w=weight), input_shapes={"x": [1, "n", 2]})


@pytest.mark.parametrize("shape", ["x:batch,n,4", "(batch, n, 4)", "x:[batch, n, 4]", "batchxnx4"])
def test_shapes_as_people_type_them(shape, tmp_path):
    onnx.save(parse("g (float[1, 6, 4] x) => (y) { y = Neg(x) }"), tmp_path / "m.onnx")
    command = [
        PROGRAM,
        "free",
        tmp_path / "m.onnx",
        "-o",
        tmp_path / "o.onnx",
        "--input-shape",
        shape,
    ]
    subprocess.run(command, capture_output=True, check=True)
    assert dimwise.analyze(tmp_path / "o.onnx").values["y"].shape == ("batch", "n", 4)


@pytest.mark.parametrize("shape", [["batch", 5, 4], ["batch", 6], ["batch", "b", 4], [1, 6, 4]])
def test_a_shape_that_does_not_fit(shape):
    with pytest.raises(dimwise.Error, match=r"does not fit|nothing to free"):
        dimwise.free(parse("g (float[1, 6, 4] x) => (y) { y = Neg(x) }"), input_shapes={"x": shape})


def test_a_branch_that_guards_an_index_is_not_taken_by_all():
    text = """g (int64[1] i) => (y) <int64 n = {3}> {
        c = Less(i, n)
        y = If(c) <then_branch = a () => (p) { p = Gather(w, i) },
                   else_branch = b () => (q) { q = Cast<to = 1>(i) }>
    }"""
    with pytest.raises(dimwise.ModelError, match="all would take both, and p may fail"):
        dimwise.free(with_weights(text, w=(3,)))


def test_a_number_that_equals_a_freed_size_is_pointed_out():
    model = with_weights("g (float[1, 6] x) => (y) { y = Div(x, w) }", w=np.array(6, "f"))
    freed = dimwise.free(model, input_shapes={"x": [1, "n"]})
    assert [note.code for note in freed.diagnostics] == ["size-lookalike"]
