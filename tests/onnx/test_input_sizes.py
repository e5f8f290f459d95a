"""Symbols and their names, cache axes, the options that bind inputs, and stored shapes."""

import keyword

import pytest
from model_files import parse, shapes, with_axes


@pytest.mark.parametrize("axis", [-1, None, "?", "*", "None", "-1", ""])
def test_each_anonymous_axis_is_a_symbol(axis):
    outcome = shapes(with_axes(x=[axis, axis], y=[axis]))
    assert outcome.shape("x_out") + outcome.shape("y_out") == ["x_dim0", "x_dim1", "y_dim0"]


@pytest.mark.parametrize(
    ("written", "name"),
    [
        ("batch size", "batch_size"),
        ("1", "dim_1"),
        ("_1", "dim_1"),
        ("unk__12", "unk__12"),
        ("input:0_dim0", "input_0_dim0"),
        ("高さ", "高さ"),
        ("max", "max_"),
        ("lambda", "lambda_"),
        ("%$", "dim"),
    ],
)
def test_equal_texts_are_one_symbol(written, name):
    model = with_axes(x=[written], y=[2, written])
    outcome = shapes(model)
    assert (outcome.shape("x_out"), outcome.shape("y_out")) == ([name], [2, name])
    assert name.isidentifier()
    assert not keyword.iskeyword(name)
    assert shapes(model, "--dim", f"{written}=5").shape("y_out") == [2, 5]


def test_a_valid_name_wins_a_collision():
    outcome = shapes(with_axes(x=[None, "a b", "a:b", "a_b", "x_dim0"]))
    assert outcome.shape("x") == ["x_dim0_2", "a_b_2", "a_b_3", "a_b", "x_dim0"]


def test_a_formula_as_a_name_suggests_an_assumption():
    model = with_axes(x=["past"], mask=["past + 1"])
    outcome = shapes(model)
    assert outcome.shape("mask") == ["past_plus_1"]
    assert "--assume 'past_plus_1 == past + 1'" in outcome.message("formula-as-name")
    assert shapes(model, "--assume", "past_plus_1 == past + 1").report["diagnostics"] == []


JOIN = "new = Constant<value = float[1, 2] {0, 0}>() y = Concat<axis = -2>(kept, new)"
INDEX = "Constant<value_int = 0>()"
AXES = "Constant<value_ints = [0]>()"


@pytest.mark.parametrize(
    ("axes", "nodes"),
    [
        ("past, w", "kept = Identity(x)"),
        ("past, w", "h = Cast<to = 10>(x) kept = Cast<to = 1>(h)"),
        ("w, past", "kept = Transpose(x)"),
        ("w, past", "kept = Transpose<perm = [1, 0]>(x)"),
        ("k, past, w", f"i = {INDEX} kept = Gather(x, i)"),
        ("past, w", "kept, other = Split<axis = 1, num_outputs = 2>(x)"),
        ("k, past, w", f"a = {AXES} b, c = Split<num_outputs = 2>(x) kept = Squeeze(b, a)"),
        ("w, past", "kept = local.Flip(x)"),
    ],
)
def test_a_cache_axis_is_followed_to_its_concat(axes, nodes):
    flip = '<domain: "local", opset_import: ["" : 18]> Flip (a) => (b) { b = Transpose(a) }'
    least = shapes(f"g (float[{axes}] x) => (y) {{ {nodes} {JOIN} }} {flip}").least_sizes()
    assert least.pop("past") == 0
    assert set(least.values()) == {1}


def test_a_cache_axis_is_followed_into_branches():
    text = f"""g (float[past, 2] kept, bool c) => (z) {{
        z = If<then_branch = a () => (y) {{ {JOIN} }},
               else_branch = b () => (e) {{ e = Neg(kept) }}>(c) }}"""
    assert shapes(text).least_sizes()["past"] == 0


def test_an_axis_that_is_split_is_no_cache():
    text = f"g (float[n, 2] x) => (y) {{ kept, other = Split<num_outputs = 2>(x) {JOIN} }}"
    assert shapes(text).least_sizes()["n"] == 1


@pytest.mark.parametrize(
    ("past", "node"),
    [
        (
            "b, 2, past, 8",
            'y, k, v = Attention<q_num_heads = 2, kv_num_heads = 2>(x, x, x, "", p, p)',
        ),
        (
            "b, 2, past, 8",
            'y = com.microsoft.MultiHeadAttention<num_heads = 2>(x, x, x, "", "", "", p, p)',
        ),
        ("2, b, 2, past, 8", 'y, k = com.microsoft.Attention<num_heads = 2>(x, w, "", "", p)'),
    ],
)
def test_the_past_of_attention_is_a_cache(past, node):
    text = f"g (float[b, s, 16] x, float[16, 48] w, float[{past}] p) => (y) {{ {node} }}"
    assert shapes(parse(text, opset=23)).least_sizes() == {"b": 1, "s": 1, "past": 0}


OPTIONS = """g (float[batch, seq, 4] x, int64[k] sizes, bool flag, float[] open) => (y, z) {
    y = ConstantOfShape(sizes)
    z = Relu(open)
}"""


def test_options_bind_inputs():
    assert shapes(OPTIONS, "--dim", "batch=3").shape("x") == [3, "seq", 4]
    assert shapes(OPTIONS, "--dim", "seq=0..9").least_sizes()["seq"] == 0
    assert shapes(OPTIONS, "--input-shape", "x:2,5,4").shape("x") == [2, 5, 4]
    assert shapes(OPTIONS, "--input-shape", "open:2,5").shape("z") == [2, 5]
    assert shapes(OPTIONS, "--value", "sizes=2,seq").shape("y") == [2, "seq"]
    assert shapes(OPTIONS, "--dim", "batch=3", "--assume", "seq <= batch").status == 0


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--dim", "bacth=1"], "did you mean 'batch'"),
        (["--assume", "sequence > 1"], "batch, seq and k"),
        (["--assume", "seq < 0"], "cannot hold"),
        (["--input-shape", "size:1"], "did you mean 'sizes'"),
        (["--input-shape", "x:1,2,4", "--dim", "seq=3"], "both 3 and 2"),
        (["--value", "flag=2"], "cannot hold 2"),
        (["--value", "flag=1,1"], "2 elements"),
        (["--value", "open=1"], "--input-shape"),
    ],
)
def test_an_option_that_does_not_fit_is_explained(flags, words):
    outcome = shapes(OPTIONS, *flags)
    assert outcome.status == 2
    assert words in outcome.report["diagnostics"][0]["message"]


def test_a_shape_that_the_input_does_not_have_is_a_refused_size():
    outcome = shapes(OPTIONS, "--input-shape", "x:1,2")
    assert outcome.status == 1
    assert "float32 [batch, seq, 4]" in outcome.message("input-shape-mismatch")


def test_a_default_is_a_constant_only_if_frozen_or_old():
    model = parse("g (int64[2] s) => (y) <int64[2] s = {2, 3}> { y = ConstantOfShape(s) }")
    assert shapes(model).shape("y") != [2, 3]
    assert "--freeze-initializers" in shapes(model).message("overridable-initializer")
    assert shapes(model, "--freeze-initializers").shape("y") == [2, 3]
    model.ir_version = 3
    assert (shapes(model).shape("y"), shapes(model).report["inputs"]) == ([2, 3], [])


@pytest.mark.parametrize("declared", ["seq(float[2])", "optional(float[2])", "float[]"])
def test_an_open_input_makes_the_report_incomplete(declared):
    outcome = shapes(f"g ({declared} x) => (y) {{ y = Identity(x) }}")
    assert (outcome.status, outcome.report["complete"]) == (0, False)


@pytest.mark.parametrize(
    ("declared", "is_stale"),
    [
        ("1, 4", True),
        ("n, 5", True),
        ("n", True),
        ("n, 4", False),
        ("rows, columns", False),
        ("m, ?", False),
    ],
)
def test_derived_shapes_win(declared, is_stale):
    outcome = shapes(f"""g (float[n, 4] x, float[m] u) => (float[{declared}] y)
                         <float[{declared}] r> {{ r = Relu(x) y = Neg(r) }}""")
    assert (outcome.status, outcome.shape("y")) == (0, ["n", 4])
    assert outcome.codes("warning") == (["stale-shape"] if is_stale else [])
