"""Policies as the command line applies them."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

import onnx
from onnx import TensorProto, helper, numpy_helper
from tools import generate_defaults

PROGRAM = Path(os.environ.get("DIMWISE", "build/release/dimwise")).resolve()
EXAMPLE = (Path(__file__).parents[2] / "examples/embedded.toml").read_text()
IMAGE = "float[1,2,8,8] x"


def model(nodes, inputs=IMAGE, weights="", outputs="y", opset=18, functions=""):
    header = f'<ir_version: 10, opset_import: ["" : {opset}, "local" : 1]>'
    declared = f"<{weights}>" if weights else ""
    return onnx.parser.parse_model(
        f"{header} g ({inputs}) => ({outputs}) {declared} {{ {nodes} }} {functions}"
    )


def with_weights(made, *tensors):
    made.graph.initializer.extend(tensors)
    return made


@pytest.fixture
def check(tmp_path):
    def run(made, policy, *flags):
        (tmp_path / "m.onnx").write_bytes(made.SerializeToString())
        (tmp_path / "p.toml").write_bytes(policy if isinstance(policy, bytes) else policy.encode())
        command = [PROGRAM, "check", "m.onnx", "--policy", "p.toml", "--json", *flags]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, timeout=120, check=False)
        return done.returncode, json.loads(done.stdout)

    return run


@pytest.fixture
def violations(check):
    def run(*arguments):
        status, report = check(*arguments)
        found = report.get("violations", [])
        errors = [d for d in report["diagnostics"] if d["severity"] == "error"]
        assert (status, len(errors)) == (1 if found else 0, len(found)), errors
        assert all(one["message"] and one["remedy"] for one in found)
        return found

    return run


def keys(found):
    return {one["key"] for one in found}


W = "float[1,2,1,1] w = {1,1}"


def conv(attributes="", inputs=IMAGE):
    return model(f"y = Conv {attributes} (x, w)", inputs, W)


def norm(attributes="", scale=1, mean=0, variance=1):
    weights = (
        f"float[2] s = {{1,{scale}}}, float[2] m = {{0,{mean}}}, float[2] v = {{1,{variance}}}"
    )
    return model(f"y = BatchNormalization {attributes} (x, s, s, m, v)", weights=weights)


def pool(attributes="", inputs=IMAGE):
    return model(f"y = MaxPool <kernel_shape=[2,2] {attributes}> (x)", inputs)


def resize(attributes="", scale=2, inputs=IMAGE):
    return model(f"y = Resize {attributes} (x, , s)", inputs, f"float[4] s = {{1,1,1,{scale}}}")


def relu(inputs=IMAGE, weights=""):
    return model("y = Relu(x)", inputs, weights)


def sparse(made, name, value, size):
    values = numpy_helper.from_array(np.float32([value]), name)
    indices = numpy_helper.from_array(np.int64([0]))
    made.graph.sparse_initializer.append(helper.make_sparse_tensor(values, indices, [size]))
    return made


def chain(count):
    return model(
        "v0 = Relu(x) " + " ".join(f"v{i + 1} = Relu(v{i})" for i in range(count - 1)),
        outputs=f"v{count - 1}",
    )


BATCH = "float[2,2,8,8] x"
ONLY_ONE_KEY = [
    ("max_inputs", lambda: model("y = Add(x, z)", "float[2] x, float[2] z")),
    (
        "max_outputs",
        lambda: model(
            " ".join(f"y{i} = Relu(x)" for i in range(65)),
            outputs=",".join(f"y{i}" for i in range(65)),
        ),
    ),
    ("max_nodes", lambda: chain(20_001)),
    ("max_node_outputs", lambda: model("y, mask = Dropout(x)", opset=9)),
    ("max_rank", lambda: relu("float[1,1,1,1,1,1,1,1,1] x")),
    (
        "max_elements",
        lambda: model(
            "y = Add(x, w)", "float[8193,1] x", f"float[8192] w = {{{','.join('1' * 8192)}}}"
        ),
    ),
    ("max_weights", lambda: relu(weights=",".join(f"float w{i} = {{1}}" for i in range(20_001)))),
    ("max_weight_elements", lambda: sparse(sparse(relu(), "a", 1, 2**25), "b", 1, 2**25 + 1)),
    ("max_memory", lambda: model("a = Relu(x) y = Add(a, x)", "float[8192,8192] x")),
    ("dtypes", lambda: relu("float16[2] x")),
    ("weight_dtypes", lambda: relu(weights="double w = {1}")),
    ("finite_attributes", lambda: model("y = Gemm <alpha=inf> (x, x)", "float[2,2] x")),
    ("scan_weights", lambda: relu(weights="float w = {nan}")),
    ("scan_weights", lambda: sparse(relu(), "w", np.inf, 4)),
    ("scan_weights", lambda: norm(variance=-1e-9)),
    ("scan_weights", lambda: norm(scale=1e37, variance=0)),
    ("scan_weights", lambda: norm(scale=1e20, mean=1e20)),
    ("operators", lambda: model("y = Tanh(x)")),
    ("operators.Conv.inputs.X.shape", lambda: conv(inputs=BATCH)),
    ("operators.Conv.inputs.W", lambda: model("y = Conv(x, x)")),
    (
        "operators.Conv.inputs.B",
        lambda: model("b = Relu(c) y = Conv(x, w, b)", weights=W + ", float[1] c = {1}"),
    ),
    ("operators.Conv.attributes.strides", lambda: conv("<strides=[1,65537]>")),
    ("operators.Conv.attributes.pads", lambda: conv("<pads=[0,0,0,65537]>")),
    ("operators.Conv.attributes.dilations", lambda: conv("<dilations=[1,2]>")),
    ("operators.Conv.attributes.auto_pad", lambda: conv('<auto_pad="VALID">')),
    ("operators.BatchNormalization.attributes.epsilon", lambda: norm("<epsilon=0.0>")),
    (
        "operators.GlobalAveragePool.inputs.X.shape",
        lambda: model("y = GlobalAveragePool(x)", "float[1,2,8] x"),
    ),
    ("operators.MaxPool.inputs.X.shape", lambda: pool(inputs=BATCH)),
    ("operators.MaxPool.attributes.pads", lambda: pool(", pads=[0,0,0,1]")),
    ("operators.MaxPool.attributes.auto_pad", lambda: pool(', auto_pad="SAME_UPPER"')),
    ("operators.MaxPool.attributes.ceil_mode", lambda: pool(", ceil_mode=1")),
    ("operators.Dropout.inputs.ratio", lambda: model("y = Dropout <ratio=1.0> (x)", opset=10)),
    (
        "operators.Dropout.inputs.training_mode",
        lambda: model("y = Dropout(x, , t)", weights="bool t = {1}"),
    ),
    ("operators.Reshape.inputs.shape", lambda: model("y = Reshape(x, s)", IMAGE + ", int64[1] s")),
    ("operators.Resize.inputs.X.shape", lambda: resize(inputs=BATCH)),
    ("operators.Resize.inputs.scales", lambda: resize(scale=1.5)),
    ("operators.Resize.inputs.scales", lambda: resize(scale=17)),
    ("operators.Resize.attributes.mode", lambda: resize('<mode="linear">')),
    ("operators.Resize.combinations", lambda: resize('<nearest_mode="floor">')),
]


@pytest.mark.parametrize(("key", "make"), ONLY_ONE_KEY, ids=[key for key, _ in ONLY_ONE_KEY])
def test_a_model_breaks_one_key_of_the_example(violations, key, make):
    # A shape that is no constant takes a second input, which also leaves the sizes open.
    found = keys(violations(make(), EXAMPLE))
    assert key in found if "Reshape" in key else found == {key}


def test_the_example_refuses_training(violations):
    made = norm("<training_mode=1>")
    made.graph.node[0].output.extend(["", ""])
    assert keys(violations(made, EXAMPLE)) == {
        "operators.BatchNormalization.attributes.training_mode"
    }


def test_a_model_with_every_operator_passes_the_example(violations):
    made = model(
        """a = Conv(x, w) b = BatchNormalization(a, o, o, o, o) c = PRelu(b, o) d = Add(c, o)
        e = Sub(d, o) f = Mul(e, o) g = Relu(f) h = Sigmoid(g) i = Resize(h, , s)
        j = MaxPool <kernel_shape=[2,2]> (i) k = GlobalAveragePool(j) l = Identity(k)
        m = Dropout(l) n = Flatten(m) p = Gemm(n, n) q = Transpose(p) y = Reshape(q, t)""",
        "float[1,2,h,w] x",
        W + ", float[1] o = {1}, float[4] s = {1,1,2,16}, int64[1] t = {-1}",
    )
    assert violations(made, EXAMPLE, "--dim", "h=8..512", "--dim", "w=8..512") == []
    assert keys(violations(made, EXAMPLE)) == {"max_elements", "max_memory"}


OTHERS = "allow_other_operators = true\n"
FUNCTION = """<domain: "local", opset_import: ["" : 18]>
    F <slope: float = 0.5> (a) => (b) { t = Concat <axis=0> (a, a)
    b = LeakyRelu <alpha: float = @slope> (t) }"""
SLOPE = OTHERS + "operators.LeakyRelu.attributes.alpha.max = 0.1"
UNTAKEN = """y = If <then_branch = t () => (a) { a = Relu(x) },
    else_branch = e () => (b) { d = Cast <to=11> (x) e = Tanh(d) b = Cast <to=1> (e) }> (c)"""
SHAPE = 'operators.Relu.inputs.X.shape = "{}"'


def call(attributes=""):
    return model(f"y = local.F {attributes} (x)", "float[4] x", functions=FUNCTION)


def untaken():
    return model(UNTAKEN, weights="bool c = {1}")


@pytest.mark.parametrize(
    ("made", "policy", "expected"),
    [
        (call("<slope=0.1>"), SLOPE, set()),
        (call("<slope=0.2>"), SLOPE, {"operators.LeakyRelu.attributes.alpha"}),
        (call(), SLOPE, {"operators.LeakyRelu.attributes.alpha"}),
        (call(), 'operators = ["Concat", "LeakyRelu"]\nmax_elements = 8', set()),
        (call(), 'operators = ["Concat"]\nmax_elements = 7', {"operators", "max_elements"}),
        (untaken(), "operators.Tanh = false", {"operators.Tanh"}),
        (untaken(), 'dtypes = ["float32", "bool"]', {"dtypes"}),
        (untaken(), 'max_rank = 4\ndtypes = ["floating", "bool"]', set()),
        (model("y = Softmax(x)", opset=12), "operators.Softmax.attributes.axis = 1", set()),
        (
            model("y = Softmax(x)"),
            "operators.Softmax.attributes.axis = 1",
            {"operators.Softmax.attributes.axis"},
        ),
        (
            model("y = Transpose(x)"),
            "operators.Transpose.attributes.perm.one_of_lists = [[0,2,3,1]]",
            {"operators.Transpose.attributes.perm"},
        ),
        (conv(), "operators.Conv.attributes.pads = {length = 4, max = 0}", set()),
        (
            conv(inputs=IMAGE + ", float[1,2,1,1] w"),
            "operators.Conv.inputs.W.constant = true",
            {"operators.Conv.inputs.W"},
        ),
        (
            conv("<group=1>"),
            "operators.Conv.allow_other_attributes = false",
            {"operators.Conv.allow_other_attributes"},
        ),
        (
            model("c = Constant <value_float=inf> () y = Add(x, c)"),
            "scan_weights = true",
            {"scan_weights"},
        ),
        (relu(), SHAPE.format("1 c (4 k) w where k == c"), set()),
        (relu(), SHAPE.format("... (3 k)"), {"operators.Relu.inputs.X.shape"}),
        (relu(), 'opsets."ai.onnx".max = 17', {'opsets."ai.onnx"'}),
        (relu("float[0] x"), "allow_empty_tensors = false", {"allow_empty_tensors"}),
        (
            model("y = Relu(w)", weights=W),
            "allow_constant_outputs = false",
            {"allow_constant_outputs"},
        ),
        (
            model("y = Relu(a) a = Relu(x)"),
            "allow_unsorted_nodes = false",
            {"allow_unsorted_nodes"},
        ),
        (model("long = Relu(x) y = Relu(long)"), "max_name_length = 3", {"max_name_length"}),
        (
            conv(),
            "max_node_inputs = 1\nmax_weight_bytes = 7",
            {"max_node_inputs", "max_weight_bytes"},
        ),
        (model("y = local.Secret(x)", outputs="float[1] y"), "max_rank = 4", {"max_rank"}),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_rule(violations, made, policy, expected):
    assert keys(violations(made, policy)) == expected


def test_a_range_gives_the_size_that_breaks_a_limit(violations):
    made = relu("float[n,10] x")
    assert violations(made, "max_elements = 100", "--dim", "n=1..10") == []
    found = violations(made, "max_elements = 100", "--dim", "n=1..20")
    assert [(one["value"], one["sizes"]) for one in found] == [("x", {"n": 11}), ("y", {"n": 11})]


@pytest.mark.parametrize(
    "name",
    [
        n
        for n, _ in TensorProto.DataType.items()
        if n.startswith(("FLOAT8", "FLOAT16", "BFLOAT", "DOUBLE", "COMPLEX")) or n == "FLOAT"
    ],
)
def test_the_scan_finds_nan_in_every_type(violations, name):
    dtype = helper.tensor_dtype_to_np_dtype(TensorProto.DataType.Value(name))
    array = np.ones(300_000, np.float32)
    array[299_000] = np.nan
    made = with_weights(relu(), numpy_helper.from_array(array.astype(dtype), "w"))
    (found,) = violations(made, "scan_weights = true")
    assert "NaN at element 299000" in found["message"]


def test_the_scan_reads_external_data_or_says_that_it_cannot(violations, tmp_path):
    weight = TensorProto(name="w", data_type=1, dims=[100_000], data_location=TensorProto.EXTERNAL)
    weight.external_data.add(key="location", value="w.bin")
    made = with_weights(relu(), weight)
    assert violations(made, "scan_weights = true")[0]["unproved"]
    np.float32([0] * 99_999 + [-np.inf]).tofile(tmp_path / "w.bin")
    assert "infinity at element 99999" in violations(made, "scan_weights = true")[0]["message"]


@pytest.mark.parametrize(
    ("policy", "words"),
    [
        ("\nmax_rnak = 1", "p.toml:2: max_rnak: no such key (did you mean 'max_rank'?)"),
        (
            "\n\n[operators.Covn]",
            "p.toml:3: operators.Covn: no such operator (did you mean 'Conv'?)",
        ),
        ("[operators.Conv]\nattributes.stride = 1", "p.toml:2: operators.Conv.attributes.stride"),
        ('dtypes = ["flaot32"]', "did you mean 'float32'?"),
        ("max_rank = true", "must be a whole number"),
        ("[operators]\nmax_rank = 1", "belongs at the top"),
        ("operators.Transpose.attributes.perm = [0, 1]", "ambiguous"),
        (SHAPE.format("[n] where m > 1"), "no axis gives 'm'"),
        ("version = 2\nnew_key = 1", "up to version 1, not 2"),
        ("max_rank = 1".encode("utf-16"), "UTF-16"),
        ("", "the file is empty"),
        ("[\n", "not valid TOML"),
        ("\u0416 = 1", "not valid TOML"),
    ],
)
def test_a_mistake_in_a_policy(check, policy, words):
    status, report = check(relu(), policy)
    assert status == 2
    assert words in report["diagnostics"][0]["message"]


def test_a_byte_order_mark_and_crlf_are_fine(violations):
    assert keys(violations(relu(), "\ufeffmax_rank = 3\r\nmax_nodes = 1\r\n")) == {"max_rank"}


def test_the_table_of_defaults_is_current():
    is_current = generate_defaults.TARGET.read_text() == generate_defaults.generate()
    assert is_current, "run python -m tools.generate_defaults"


def test_weights_in_typed_fields_are_scanned(violations):
    weight = helper.make_tensor("w", TensorProto.FLOAT16, [3], [1, 2, np.inf])
    (found,) = violations(with_weights(relu(), weight), "scan_weights = true")
    assert "infinity at element 2" in found["message"]


def test_a_limit_holds_on_every_pass_of_a_loop(violations):
    made = model(
        """y = Loop <body = b (int64 i, bool c, float[] a) => (bool d, float[] twice) {
        d = Identity(c) twice = Concat <axis=0> (a, a) }> (n, , x)""",
        "float[1] x",
        "int64 n = {4}",
    )
    assert violations(made, "max_elements = 16") == []
    found = violations(made, "max_elements = 15")
    assert [(one["value"], one["unproved"]) for one in found] == [("twice", False), ("y", False)]
