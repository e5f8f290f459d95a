"""Faults of a graph's structure, and nodes that break their schemas."""

import pytest
from model_files import parse, shapes

FUNCTION = '<domain: "local", opset_import: ["" : 18, "local" : 1]>'


def graph(nodes, outputs="y"):
    inputs = "float[n, 4] x, int64[n, 4] i, bool c"
    return f"g ({inputs}) => ({outputs}) {{ {nodes} }}"


def branches(then, otherwise="e = Neg(x)"):
    return f"""If<then_branch = a () => (t) {{ {then} }},
                  else_branch = b () => (e) {{ {otherwise} }}>(c)"""


FAULTS = [
    (graph("y = Add(x, ghost)"), "never-produced", "'ghost'"),
    (graph("z = Relu(x)"), "never-produced", "'y'"),
    (graph(f"z = {branches('t = Neg(x)')} y = Neg(t)"), "never-produced", "'t'"),
    (graph("y = Relu(x) y = Neg(x)"), "produced-twice", "Relu"),
    (graph("x = Constant<value_float = 1.0>() y = Neg(x)"), "produced-twice", "already an input"),
    (graph(f"y = {branches('i = Neg(x) t = Neg(i)')}"), "produced-twice", "outer"),
    (graph("y = Add(x, z) z = Relu(y)"), "cycle", "y <- z <- y"),
    (graph("y = Relu(y)"), "cycle", "y <- y"),
    (graph(f"y = {branches('t = Neg(z)')} z = Relu(y)"), "cycle", "y <- z <- y"),
    (graph("y = Relu(x)", "y, y"), "repeated-output", "'y'"),
    (graph("y, y = Split<axis = 1, num_outputs = 2>(x)"), "repeated-output", "'y'"),
    ("g (float[2] x, float[2] x) => (y) { y = Relu(x) }", "repeated-input", "'x'"),
    (
        graph("y = local.F(x)")
        + f"{FUNCTION} F (a) => (b) {{ b = local.G(a) }}"
        + f"{FUNCTION} G (a) => (b) {{ b = local.F(a) }}",
        "recursive-function",
        "F -> G -> F",
    ),
    (graph("y = Relu(x, x)"), "wrong-input-count", "needs 1 input"),
    (graph("y, z = Relu(x)"), "wrong-output-count", "needs 1 output"),
    (graph("y, z = BatchNormalization(x, x, x, x, x)"), "wrong-output-count", "2 outputs"),
    (graph('y = Add(x, "")'), "missing-input", "input 1 (B)"),
    (graph('y, "" = TopK(x, i)'), "missing-output", "output 1 (Indices)"),
    (graph("y = Softmax<axsi = 1>(x)"), "unknown-attribute", "did you mean 'axis'"),
    (graph("y = Squeeze<axes = [0]>(x)"), "unknown-attribute", "it is an input"),
    (graph("y = Softmax<axis = 1.0>(x)"), "wrong-attribute-type", "an integer, but it is a float"),
    (graph("y = Softmax<axis = 1, axis = 1>(x)"), "repeated-attribute", "'axis'"),
    (graph("y = Concat(x, x)"), "missing-attribute", "'axis'"),
    (graph("y = Sigmoid(i)"), "unsupported-type", "'i' is int64"),
    (graph("s = SequenceConstruct(x) y = Relu(s)"), "unsupported-type", "sequence of float32"),
    (graph("y = Add(x, i)"), "type-mismatch", "'x' is float32 and 'i' is int64"),
    (graph("y = Gelu(x)"), "operator-not-in-opset", "opset 20"),
    (graph("y = Upsample(x, x)"), "operator-removed", "opset 10"),
    (graph("y = Relu(x)", "int64[n, 4] y"), "declared-type-mismatch", "int64 [n, 4]"),
    (
        "g (float[3] x) => (y) <float[2] x = {1, 2}> { y = Relu(x) }",
        "default-mismatch",
        "float32 [2]",
    ),
]


@pytest.mark.parametrize(("text", "code", "words"), FAULTS, ids=[row[1] for row in FAULTS])
def test_a_fault_is_reported_once(text, code, words):
    outcome = shapes(text)
    assert (outcome.status, outcome.codes("error")) == (1, [code])
    assert words in outcome.message(code)


def test_independent_faults_are_all_reported():
    nodes = "a = Neg(b) b = Neg(a) p = Add(a, q) q = Neg(p) m = Neg(ghost) k = Neg(ghost)"
    codes = shapes(graph(f"{nodes} s = Sigmoid(i) y = Relu(x)")).codes("error")
    assert sorted(codes) == ["cycle", "cycle", "never-produced", "unsupported-type"]


@pytest.mark.parametrize(
    "text",
    [
        graph("y = Relu<__note = 1>(x)"),
        graph("s = Constant<value_floats = [1.0]>() y = LayerNormalization<z = 1>(x, s)"),
        graph(f"y = {branches('t = Neg(later)')} later = Relu(x)"),
        graph(f"y = {branches('h = Neg(x) t = Neg(h)', 'h = Abs(x) e = Neg(h)')}"),
        graph("y = local.F<k = 1>(x)")
        + f"{FUNCTION} F <k> (a) => (b) {{ b = Softmax<axis: int = @k>(a) }}",
    ],
)
def test_what_onnx_runtime_loads_is_accepted(text):
    outcome = shapes(text)
    assert (outcome.report["diagnostics"], outcome.shape("y")) == ([], ["n", 4])


def test_an_input_of_unknown_type_passes_its_schema():
    assert shapes(graph("u = local.Mystery(x) y = Add(u, i)")).codes("error") == []


def test_overloads_select_functions():
    model = parse(
        graph("y = local.F(x) z = local.F(x)", "y, z")
        + f"{FUNCTION} F (a) => (b) {{ b = Neg(a) }} {FUNCTION} F (a) => (b) {{ b = Transpose(a) }}"
    )
    model.functions[1].overload = model.graph.node[1].overload = "flipped"
    outcome = shapes(model)
    assert (outcome.shape("y"), outcome.shape("z")) == (["n", 4], [4, "n"])


def test_a_function_has_its_own_opset():
    function = FUNCTION.replace("18", "11") + "F (a) => (b) { b = Unsqueeze<axes = [0]>(a) }"
    outcome = shapes(graph("y = local.F(x)") + function)
    assert outcome.shape("y") == [1, "n", 4]
    assert outcome.codes("warning") == ["function-opset-differs"]


def test_an_old_opset_matters_only_where_the_operator_differs():
    outcome = shapes(parse(graph("r = Relu(x) y = Add<broadcast = 1>(r, x)"), opset=6))
    assert (outcome.status, outcome.shape("r"), outcome.shape("y")) == (0, ["n", 4], None)
    assert "differs at opset 6" in outcome.message("opset-too-old")


def test_a_newer_opset_gives_warnings_only():
    outcome = shapes(parse(graph("r = Relu(x) y = Neg<novelty = 1>(r)"), opset=99))
    assert (outcome.status, outcome.shape("r")) == (0, ["n", 4])
    assert outcome.codes("warning") == ["runtime-refuses", "opset-too-new", "unknown-attribute"]


def test_a_missing_import_is_a_warning():
    outcome = shapes(
        '<ir_version: 9, opset_import: ["" : 18]>' + graph("y = com.microsoft.Gelu(x)")
    )
    assert (outcome.codes("warning"), outcome.shape("y")) == (["opset-missing"], ["n", 4])


def test_a_sequence_lists_the_shape_that_all_its_items_have():
    outcome = shapes("""g (float[n] x, float[2] z) => (same, mixed) {
        same = SequenceConstruct(x, x)
        mixed = SequenceConstruct(x, z)
    }""")
    assert (outcome.shape("same"), outcome.shape("mixed")) == (["n"], None)
