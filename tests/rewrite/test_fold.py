"""What fold leaves of small graphs. Each result is also run against its original, at every
combination of small sizes, and is folded once more."""

import itertools
import json
import os
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pytest

import onnx
from fuzz.differential import graphs
from fuzz.differential.case import Case, Trial
from fuzz.differential.command import Command, Given
from fuzz.differential.finding import Outcome
from fuzz.differential.promise import Promise
from fuzz.oracle.report import Dimwise
from fuzz.oracle.sandbox import Sandbox
from onnx import helper
from tests.rewrite.rewriting import KEY, outputs, rewrite

DIMWISE = Dimwise(Path(os.environ.get("DIMWISE", "build/release/dimwise")).resolve())
NUMBERS = (
    "int64[1] c0 = {0}, int64[1] c1 = {1}, int64[1] c2 = {2}, int64[1] c3 = {3}, "
    "int64[1] c4 = {4}, int64[1] m1 = {-1}, int64 s0 = {0}, int64 s1 = {1}, int64 s2 = {2}"
)


@dataclass(frozen=True)
class Row:
    name: str
    signature: str
    body: str
    # The operators that remain, Constant and safeguards aside and bodies included, in any order.
    left: str
    stored: tuple[str, ...] = ()
    given: Given = field(default_factory=Given)
    opset: int = 17
    weights: str = ""
    functions: str = ""

    def model(self):
        weights = ", ".join(filter(None, [NUMBERS, self.weights]))
        return onnx.parser.parse_model(
            f'<ir_version: 8, opset_import: ["": {self.opset}, "local": 1]>'
            f"g {self.signature} <{weights}> {{ {self.body} }} {self.functions}"
        )


def sizes(x, *names):
    """Gives each name one of the leading sizes of x, as a list of one."""
    return f"{x}_shape = Shape({x}) " + " ".join(
        f"{name} = Gather({x}_shape, c{axis}) " for axis, name in enumerate(names)
    )


def function(signature, body):
    return f'<domain: "local", opset_import: ["": 17]> {signature} {{ {body} }}'


BS = sizes("x", "b", "s")
HEADS = BS + "t = Concat<axis=0>(b, s, c2, c3) y = Reshape(x, t)"
# The Concat makes `past` a cache axis, which may be 0.
CACHE = "(float[batch, past, 2] x, float[batch, seq, 2] w) => (float[?, ?] y, float[?, ?, ?] z)"
JOINED = "z = Concat<axis=1>(x, w) " + BS
FUNCTION_BODY = """one = Constant<value = int64[1] {1}>() last = Shape<start=1>(a)
    first = Shape<end=1>(a) t = Concat<axis=0>(first, one, last) r = Reshape(a, t)"""

ROWS = [
    # Targets.
    Row("zeros copy", "(float[batch, seq, 6] x) => (float[?, ?, ?, ?] y)", HEADS, "Reshape"),
    Row(
        "allowzero goes",
        "(float[batch, seq, 6] x) => (float[?, ?, ?, ?] y)",
        HEADS.replace("Reshape", "Reshape<allowzero=1>"),
        "Reshape",
    ),
    Row(
        "minus one needs the other sizes",
        "(float[batch, seq, 6] x) => (float[?, ?] y)",
        BS + "six = Mul(c2, c3) n = Mul(s, six) t = Concat<axis=0>(b, n) y = Reshape(x, t)",
        "Shape Mul Reshape",
    ),
    Row(
        "which trusted names give",
        "(float[batch, seq, 6] x) => (float[?, ?] y)",
        BS + "six = Mul(c2, c3) n = Mul(s, six) t = Concat<axis=0>(b, n) y = Reshape(x, t)",
        "Reshape",
        ("batch >= 1", "seq >= 1"),
        Given(trusts_names=True),
    ),
    Row(
        "an empty cache may be the minus one",
        CACHE,
        JOINED + "n = Mul(s, c2) t = Concat<axis=0>(b, n) y = Reshape<allowzero=1>(x, t)",
        "Concat Reshape",
        ("batch >= 1", "past >= 0", "seq >= 0"),
        Given(trusts_names=True),
    ),
    Row(
        "but no minus one stands beside it",
        CACHE,
        JOINED + "u = Transpose<perm=[1, 0, 2]>(x) n = Mul(b, c2) t = Concat<axis=0>(s, n)"
        "y = Reshape(u, t)",
        "Concat Transpose Shape Gather Mul Reshape",
    ),
    Row(
        "a given size",
        "(float[batch, seq] x) => (int64[2] y)",
        "y = Shape(x)",
        "",
        ("batch == 2", "seq == 3"),
        Given(ranges={"batch": (2, 2), "seq": (3, 3)}),
    ),
    Row(
        "ones in an Expand",
        "(float[batch, 1, seq] x) => (float[?, ?, ?] y)",
        sizes("x", "b", "o", "s") + "t = Concat<axis=0>(b, c3, s) y = Expand(x, t)",
        "Expand",
    ),
    Row(
        "a Slice to the end",
        "(float[batch, seq] x) => (float[?, ?] y)",
        BS + "y = Slice(x, c1, s, c1)",
        "Slice",
    ),
    Row(
        "a bound that may wrap is not counted from the end",
        "(float[n] x) => (float[?] y)",
        "n = Shape(x) e = Sub(n, c3) y = Slice(x, c0, e)",
        "Shape Sub Slice",
    ),
    # Computations.
    Row(
        "from the inputs, once",
        "(float[batch, seq] x) => (float[?, ?] y, float[?, ?] z)",
        "r = Relu(x) "
        + sizes("r", "b", "s")
        + "t = Concat<axis=0>(s, b) y = ConstantOfShape(t) q = Transpose(r) u = Shape(q)"
        "z = ConstantOfShape<value = float[1] {1}>(u)",
        "Shape Gather ConstantOfShape ConstantOfShape",
    ),
    Row(
        "arithmetic on whole lists",
        "(float[h, w] x) => (int64[2] y)",
        sizes("x", "a", "b") + "p = Add(a, c1) q = Add(b, c3) r = Div(p, c2) s = Div(q, c4)"
        "y = Concat<axis=0>(r, s)",
        "Shape Add Div",
    ),
    Row(
        "Div truncates",
        "(float[n] x) => (int64[1] y)",
        "n = Shape(x) d = Sub(n, c3) y = Div(d, c2)",
        "Shape Sub Div",
    ),
    Row(
        "axes as an attribute",
        "(float[batch, seq] x) => (int64[1] y, int64 z)",
        "t = Shape(x) z = Gather(t, s1) u = Unsqueeze<axes=[0]>(z) v = Add(u, c1) y = Sub(v, c1)",
        "Shape Gather Unsqueeze",
        opset=11,
    ),
    Row(
        "int32",
        "(float[n] x) => (int32[1] y)",
        "n = Shape(x) a = Add(n, c1) b = Sub(a, c1) y = Cast<to=6>(b)",
        "Shape Cast",
    ),
    Row(
        "a float",
        "(float[n, 8] x) => (float[?, ?] y)",
        sizes("x", "a", "b") + "f = Cast<to=1>(b) r = Sqrt(f) y = Div(x, r)",
        "Div",
    ),
    Row(
        "a negative zero",
        "(float[n, 8] x) => (float[1] y)",
        "f = Cast<to=1>(c0) y = Neg(f)",
        "Neg",
    ),
    Row(
        "large constants stay small",
        "(float[n, 40] x) => (float[?, ?] y)",
        sizes("x", "a", "b") + "t = Concat<axis=0>(b, b) y = ConstantOfShape(t)",
        "ConstantOfShape",
    ),
    Row(
        "sizes from contents",
        "(float[n] x) => (int64[?, ?, ?] y)",
        "z = NonZero(x) " + sizes("z", "a", "b") + "t = Concat<axis=0>(a, b, c1) y = Reshape(z, t)",
        "NonZero Reshape",
    ),
    Row(
        "a default may be overridden",
        "(float[n] x, int64[1] k) => (int64[1] y)",
        "y = Add(k, c1)",
        "Add",
        weights="int64[1] k = {2}",
    ),
    Row(
        "a state of zeros",
        "(float[2, batch, 1] x) => (float[?, ?, ?, ?] y)",
        sizes("x", "s", "b") + "t = Concat<axis=0>(c1, b, c1) h = ConstantOfShape(t)"
        'y = GRU<hidden_size=1>(x, w, w, "", "", h)',
        "GRU",
        weights="float[1, 3, 1] w = {1, 2, 3}",
    ),
    # Nodes that do nothing, twice, or for nothing.
    Row(
        "idle nodes",
        "(float[batch, seq] x) => (float[?, ?] y)",
        BS + "a = Cast<to=1>(x) e = Expand(a, x_shape) r = Reshape(e, x_shape)"
        "l = Slice(r, c0, s, c1) n = Neg(l) y = Identity(n)",
        "Neg",
    ),
    Row(
        "a reversal is not idle",
        "(float[n] x) => (float[?] y)",
        "y = Slice(x, m1, least, c0, m1)",
        "Slice",
        weights="int64[1] least = {-9223372036854775807}",
    ),
    Row(
        "outputs keep their names",
        "(float[n] x) => (float[?] y, float[?] z, float[?] w)",
        "y = Sin(x) z = Sin(x) w = Cast<to=1>(x)",
        "Sin Identity Identity",
    ),
    Row(
        "attributes tell nodes apart",
        "(float[n] x) => (float[?] y)",
        "a = Elu<alpha=0.5>(x) b = Elu<alpha=0.5>(x) c = Elu<alpha=2.0>(x) y = Sum(a, b, c)",
        "Elu Elu Sum",
    ),
    Row(
        "a dead node that may fail",
        "(float[n] x) => (float[?] y)",
        "a, b = Split(x) y = Neg(x)",
        "Split Neg",
    ),
    Row(
        "a node that may fail, of which only the shape is read",
        "(float[n] x) => (int64[1] y)",
        "t = Shape(x) n = Gather(t, s0) r = Range(s0, n, s1) u = Add(r, s1)"
        "i = Concat<axis=0>(r, u) g = Gather(table, i) y = Shape(g)",
        "Shape Gather Range Add Concat Gather Mul",
        weights="float[3] table = {1, 2, 3}",
    ),
    Row(
        "a condition that a node still enforces",
        "(float[n] x) => (float[?] y)",
        "a, b = Split(x) c = Identity(a) y = Add(c, b)",
        "Split Add",
    ),
    Row(
        "an Identity that makes ONNX Runtime round stays",
        "(float16[n, 6] x) => (float16[?, ?] y)",
        "a = Sin(x) t = Transpose(a) i = Identity(t) e = Exp(i) j = Identity(e) y = Exp(j)",
        "Sin Transpose Identity Exp Exp",
    ),
    Row(
        "and so does one that makes it round only on Arm",
        "(float16[n] x) => (float16[?] y)",
        "a = Sin(x) r = Relu(a) i = Identity(r) y = Exp(i)",
        "Sin Relu Identity Exp",
    ),
    Row(
        "repeats stay if merging them would round",
        "(float16[n] x) => (float[?] y, float16[?, ?] z)",
        "a = Sin(x) y = Cast<to=1>(a) b = Sin(x) z = Unsqueeze(b, c0)",
        "Sin Cast Sin Unsqueeze",
    ),
    Row(
        "a Cast that would round as an output",
        "(float16[n] x) => (float[?] y, float16[?] z)",
        "a = Sin(x) c = Cast<to=1>(a) y = Identity(c) z = Transpose(a)",
        "Sin Cast Identity Transpose",
    ),
    Row(
        "a target that onnx would refuse as a constant",
        "(float[0, 2] x) => (float[?, ?] y)",
        "a = Abs(c0) t = Concat<axis=0>(a, m1) y = Reshape<allowzero=1>(x, t)",
        "Reshape",
    ),
    Row(
        "a size on which onnx and the kernel differ",
        "(float[1, 1, 10] x) => (float[?, ?, ?] y)",
        "p = MaxPool<kernel_shape=[1], strides=[2], ceil_mode=1>(x) t = Shape(p) u = Abs(t)"
        "z = ConstantOfShape(u) y = Add(p, z)",
        "MaxPool Add",
    ),
    # Bodies.
    Row(
        "branches that an old opset takes only while their ranks are unknown",
        "(bool c, float[n, 1] x) => (float[1] y)",
        """i = If(c) <then_branch = t () => (float[] v) { v = Neg(x) },
            else_branch = f () => (float[] w) { s = Shape(x) k = Gather(s, c0) w = Reshape(x, k) }>
        r = Reshape(i, m1) y = ReduceSum(r)""",
        "If Neg Shape Gather Reshape Reshape ReduceSum",
        opset=10,
    ),
    Row(
        "a decided branch, whose names collide",
        "(float[n, 3] x) => (float[?, ?] y)",
        sizes("x", "a", "b")
        + """e = Equal(b, c3) i = If(e) <
            then_branch = t () => (float[?, ?] v) <float k = {2}> { u = Mul(x, k) v = Neg(u) },
            else_branch = f () => (float[?, ?] v) { v = Abs(x) }>
        u = Sin(i) y = Add(u, i)""",
        "Mul Neg Sin Add",
    ),
    Row(
        "what a guard says stays in its branch",
        "(float[n] x) => (int64[1] y, int64[1] z)",
        """n = Shape(x) e = Equal(n, c2) y = If(e) <
            then_branch = t () => (int64[1] v) { v = Mul(n, n) },
            else_branch = f () => (int64[1] w) { w = Mul(n, c3) }>
        z = Mul(n, n)""",
        "Shape Equal If Mul Mul",
    ),
    Row(
        "a size that grows with each pass",
        "(float[n] x) => (float[?] y)",
        """y = Loop(s2, "", x) <body = b (int64 i, bool c, float[?] a) => (bool d, float[?] r) {
            d = Identity(c) t = Shape(a) o = ConstantOfShape(t) r = Concat<axis=0>(a, o) }>""",
        "Loop Identity Shape ConstantOfShape Concat",
    ),
    Row(
        "a body's input hides an outer value",
        "(float[n] x) => (float[?] y)",
        """a = Sin(x) k = Identity(a)
        y = Loop(s2, "", x) <body = b (int64 i, bool c, float[?] a) => (bool d, float[?] r) {
            d = Identity(c) r = Add(a, k) }>""",
        "Sin Loop Add",
    ),
    Row(
        "a loop that may stack nothing",
        "(float[n, 2] x) => (float[?, ?] y)",
        """t = Shape(x) n = Gather(t, s0) m = Sub(n, s1) k = Gather(t, c1) o = ConstantOfShape(k)
        y = Loop(m, "") <body = b (int64 i, bool c) => (bool d, float[?] r) {
            d = Identity(c) r = Neg(o) }>""",
        "Shape Gather Sub Gather ConstantOfShape Loop Identity Neg",
    ),
    Row(
        "a function whose calls agree",
        "(float[n, 2] x) => (float[?, ?, ?] y, float[?, ?, ?] z)",
        "y = local.F(x) w = Neg(x) z = local.F(w)",
        "F Neg F Reshape",
        functions=function("F (a) => (r)", FUNCTION_BODY),
    ),
    Row(
        "a function whose calls differ",
        "(float[n, 2] x) => (float[?, ?, ?] y, float[?, ?, ?] z)",
        "y = local.F(x) w = Transpose(x) z = local.F(w)",
        "F Transpose F Shape Shape Concat Reshape",
        functions=function("F (a) => (r)", FUNCTION_BODY),
    ),
]


def operators(model):
    """Without checks and safeguards."""
    nodes = [node for node in graphs.model_nodes(model) if not node.name.startswith("dimwise")]
    return Counter(node.op_type for node in nodes if node.op_type != "Constant")


def fold(model, *flags):
    return onnx.ModelProto.FromString(DIMWISE.fold(model.SerializeToString(), flags))


def stored_claims(model):
    stored = {entry.key: entry.value for entry in model.metadata_props}
    record = json.loads(stored.get(KEY, "{}"))
    return [*record.get("assumptions", []), *(x["holds"] for x in record.get("conditions", []))]


def trials(model):
    symbols = graphs.input_symbols(model)
    rng = np.random.default_rng(0)
    for chosen in itertools.product(range(5), repeat=len(symbols)):
        bound = dict(zip(symbols, chosen, strict=True))
        feeds = {}
        for value in model.graph.input:
            declared = value.type.tensor_type
            shape = [bound.get(dim.dim_param, dim.dim_value) for dim in declared.shape.dim]
            dtype = helper.tensor_dtype_to_np_dtype(declared.elem_type)
            feeds[value.name] = rng.integers(-2, 3, shape).astype(dtype)
        yield Trial(bound, feeds)


@pytest.fixture(scope="module")
def sandbox():
    with Sandbox() as worker:
        yield worker


@pytest.mark.parametrize("row", ROWS, ids=lambda row: row.name)
def test_row(row, sandbox):
    model = row.model()
    folded = fold(model, *row.given.flags)
    assert operators(folded) == Counter(row.left.split())
    assert sorted(stored_claims(folded)) == sorted(row.stored)
    assert (folded.graph.input, folded.graph.output) == (model.graph.input, model.graph.output)
    assert folded.opset_import == model.opset_import
    assert fold(folded) == folded
    onnx.checker.check_model(folded, full_check=True)

    outcome = Outcome()
    promise = Promise(Case(model, list(trials(model))), DIMWISE, sandbox, outcome)
    finding = promise.check(Command(("fold",), row.given))
    assert finding is None, str(finding)
    assert folded == model or outcome.counts["runs of results that ran alike"] > 0


@pytest.mark.parametrize("op", ["RandomUniformLike", "Bernoulli", "local.Unknown"])
def test_random_and_unknown_operators_are_not_merged(op):
    body = f"a = {op}(x) b = {op}(x) y = Sub(a, b)"
    model = Row("", "(float[n] x) => (float[?] y)", body, "").model()
    assert fold(model) == model


def test_an_unknown_operator_stays_and_its_declared_shape_is_not_trusted():
    body = "unread = local.Log(x) a = local.Unknown(x) y = Shape(a)"
    model = Row("", "(float[n] x) => (int64[1] y)", body, "", weights="float[3] a").model()
    assert fold(model) == model


def test_stale_and_orphaned_declarations_go():
    declared = "float[1, 5, 6] x2, float[batch, seq, 6] x3, int64[4] t"
    body = "x2 = Neg(x) x3 = Abs(x2) " + HEADS.replace("Reshape(x", "Reshape(x3")
    row = Row("", "(float[batch, seq, 6] x) => (float[?, ?, ?, ?] y)", body, "", weights=declared)
    assert [value.name for value in fold(row.model()).graph.value_info] == ["x3"]


def test_only_weights_that_folding_orphans_are_dropped():
    row = Row("", "(float[batch, seq, 6] x) => (float[?, ?, ?, ?] y)", HEADS, "")
    names = {weight.name for weight in fold(row.model()).graph.initializer}
    assert names == {"c4", "m1", "s0", "s1", "s2", "fold/Constant_1"}


@pytest.mark.parametrize(("opset", "constant"), [(9, ["Constant"]), (8, ["Constant", "Cast"])])
def test_ir_version_3_keeps_its_inputs(opset, constant):
    row = Row("", "(float[batch, seq, 6] x) => (float[?, ?, ?, ?] y)", HEADS, "", opset=opset)
    model = row.model()
    model.ir_version = 3
    model.graph.input.extend(
        helper.make_tensor_value_info(weight.name, weight.data_type, weight.dims)
        for weight in model.graph.initializer
    )
    folded = fold(model)
    assert [node.op_type for node in folded.graph.node] == [*constant, "Reshape"]
    assert folded.graph.input == model.graph.input
    onnx.checker.check_model(folded, full_check=True)


def test_a_cache_may_still_be_empty_once_its_concat_is_gone():
    body = "z = Concat<axis=0>(x, w) y = Shape(z)"
    model = Row("", "(float[past] x, float[2] w) => (int64[1] y)", body, "").model()
    folded = fold(model, "--trust-names")
    assert operators(folded) == Counter(["Shape", "Add"])
    assert "past >= 0" in DIMWISE.shapes(folded.SerializeToString()).assumptions


def test_a_long_chain_is_folded():
    chain = " ".join(f"v{i + 1} = Add(v{i}, c1)" for i in range(3000))
    row = Row("", "(float[n] x) => (int64[1] v3000)", f"v0 = Shape(x) {chain}", "")
    assert operators(fold(row.model())) == Counter(["Shape", "Add"])


def test_a_value_that_an_annotation_names_keeps_its_name():
    body = "a = Neg(x) b = Identity(a) c = Identity(b) y = Abs(c)"
    model = Row("", "(float[n] x) => (float[?] y)", body, "").model()
    model.graph.quantization_annotation.add().tensor_name = "b"
    folded = fold(model)
    assert [list(node.output) for node in folded.graph.node] == [["b"], ["y"]]
    assert folded.graph.output == model.graph.output


def test_a_frozen_default_is_folded_and_leaves_the_inputs():
    signature = "(float[n] x, int64[1] k) => (int64[1] y)"
    model = Row("", signature, "y = Add(k, c1)", "", weights="int64[1] k = {2}").model()
    folded = fold(model, "--freeze-initializers")
    assert not operators(folded)
    assert [value.name for value in folded.graph.input] == ["x"]


def test_a_formula_whose_parts_are_constants():
    model = """<ir_version: 10, opset_import: ["" : 22]>
    g (float[n, 6, n] x, float[6, 2] z) => (float[?, ?] y) <int64 four = {4}> {
        y = Scan(x, z) <num_scan_inputs=2, scan_input_axes=[1, 0],
                        body = b (float[?, ?] p, float[?] q) => (float[?] made) {
            sizes = Shape(p)  two = Constant<value_int=2>()
            rest = Sub(two, sizes)  odd = Mod(rest, two)  top = Cast<to=1>(odd)
            length = Shape(q)  bottom = Cast<to=1>(length)
            ratio = Div(top, bottom)  up = Ceil(ratio)  whole = Cast<to=7>(up)
            fours = Div(whole, four)  rounded = Mul(fours, four)  made = Cast<to=1>(rounded)
        }>
    }"""
    folded = rewrite("fold", model).data
    assert rewrite("fold", folded).data == folded
    for n in (2, 3):
        feeds = {"x": np.zeros((n, 6, n), np.float32), "z": np.zeros((6, 2), np.float32)}
        assert outputs(folded, feeds) == outputs(model, feeds)
