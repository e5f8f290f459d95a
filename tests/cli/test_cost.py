"""Memory and arithmetic: what `check` states, and `--max-memory`."""

import itertools

import numpy as np
import onnxruntime
import pytest

import onnx
from bench.graphs import ladder, varied_decoder
from bench.peak_truth import peak_bytes
from fuzz.oracle.formula import Formulas
from tests.cli.test_command_line import DECODER, ROOT, UNET, run
from tests.onnx.model_files import parse

CHAIN = """g (float[n] x) => (y) {
    a = Relu(x)
    [double] b = Concat<axis=0>(a, a)
    y = ReduceSum(b)
}"""
TWO_PEAKS = """g (float[n] x) => (y) <int64[1] many = {100}> {
    [first] a = Relu(x)
    s = ReduceSum(a)
    [second] b = Expand(s, many)
    y = ReduceSum(b)
}"""
# Holds the input and 100 floats for each element that it lacks to a multiple of 10.
SAWTOOTH = """g (float[n] x) => (y) <int64[1] ten = {10}, int64[1] hundred = {100}> {
    size = Shape(x)
    negated = Neg(size)
    lacking = Mod(negated, ten)
    count = Mul(lacking, hundred)
    padding = ConstantOfShape(count)
    y = Concat<axis=0>(x, padding)
}"""
NONZERO = "g (float[n] x) => (y) { y = NonZero(x) }"
UNBOUNDED = "g (int64[1] size) => (y) { [fill] y = ConstantOfShape(size) }"
BRANCHES = """g (float[n] x, bool c) => (y) {
    kept = Relu(x)
    y = If(c) <then_branch = a () => (t) { wide = Concat<axis=0>(kept, kept, kept)
                                           t = ReduceSum(wide) },
               else_branch = b () => (e) { e = ReduceSum(kept) }>
}"""
LOOP = """g (float[n, 4] x, float[4, 4] w) => (y) <int64 passes = {5}> {
    y = Loop(passes, , x) <body = b (int64 i, bool go, float[n, 4] h) => (on, next) {
        on = Identity(go)
        next = MatMul(h, w)
    }>
}"""
CALLS = """g (float[n, 4] x, float[4, 4] w) => (y) {
    a = local.Wide(x, w)
    y = local.Wide(a, w)
}
<domain: "local", opset_import: ["" : 18]>
Wide (v, m) => (r) { twice = Concat<axis=0>(v, v)  r = MatMul(twice, m) }"""


def cost(model, *flags):
    return run("check", model, "--json", *flags).report["cost"]


def at(formula, **sizes):
    return Formulas({}).evaluate(formula, sizes)


def dims(sizes):
    return [f"--dim={name}={size}" for name, size in sizes.items()]


def observed_peak(model, sizes):
    """By the definition, from the tensors that ONNX Runtime makes."""
    exposed = onnx.ModelProto()
    exposed.CopyFrom(model)
    names = [name for node in model.graph.node for name in node.output]
    del exposed.graph.output[:]
    exposed.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    feeds = {}
    for value in model.graph.input:
        tensor = value.type.tensor_type
        shape = [sizes.get(dim.dim_param, dim.dim_value) for dim in tensor.shape.dim]
        feeds[value.name] = np.zeros(shape, onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type))
    made = onnxruntime.InferenceSession(exposed.SerializeToString()).run(names, feeds)
    tensors = feeds | dict(zip(names, made, strict=True))
    return peak_bytes(model.graph, {name: tensor.nbytes for name, tensor in tensors.items()})


@pytest.mark.parametrize(
    ("model", "grid"),
    [
        (onnx.load(ROOT / UNET), {"batch": [1, 3], "height": [8, 40], "width": [16]}),
        (onnx.load(ROOT / DECODER), {"batch": [1, 2], "seq": [1, 60], "past": [0, 50]}),
        (ladder(1), {"batch": [1, 5], "length": [1, 2, 300]}),
        (parse(SAWTOOTH), {"n": [1, 10, 19, 500]}),
    ],
)
def test_the_peak_is_what_the_runtime_holds(model, grid):
    general = cost(model)
    assert general["upper_bounds"] == []
    for values in itertools.product(*grid.values()):
        sizes = dict(zip(grid, values, strict=True))
        particular = cost(model, *dims(sizes))
        assert particular["peak_bytes"] == observed_peak(model, sizes)
        for key in ("peak_bytes", "macs", "scratch_bytes", "total_bytes"):
            assert at(general[key], **sizes) == particular[key]


def test_only_undominated_candidates_remain():
    assert cost(CHAIN)["peaks"] == [{"bytes": "12*n", "node": "double", "op": "Concat"}]
    two = cost(TWO_PEAKS)
    assert [(one["bytes"], one["node"]) for one in two["peaks"]] == [
        ("8*n", "first"),
        (404, "second"),
    ]
    assert [at(two["peak_bytes"], n=n) for n in (50, 51)] == [404, 408]
    assert cost(TWO_PEAKS, "--dim=n=51..")["peak_bytes"] == "8*n"
    assert cost(TWO_PEAKS, "--dim=n=7")["peak_node"] == "second"


def test_too_many_candidates_give_a_bound():
    model = varied_decoder(100)
    general = cost(model)
    sizes = {"batch": 2, "seq": 9} | {f"past_{i}": i % 7 for i in range(100)}
    assert "peak_bytes" in general["upper_bounds"]
    assert at(general["peak_bytes"], **sizes) >= cost(model, *dims(sizes))["peak_bytes"]


def test_a_range_gives_a_formula_and_its_greatest_value():
    stated = cost(CHAIN, "--dim=n=1..100")
    assert (stated["peak_bytes"], stated["at_most"]["peak_bytes"]) == ("12*n", 1200)
    greatest = max(at(cost(SAWTOOTH)["peak_bytes"], n=n) for n in range(1, 21))
    assert cost(SAWTOOTH, "--dim=n=1..20")["at_most"]["peak_bytes"] >= greatest


def test_weights_are_initializers_and_constants():
    stated = cost("""g (float[2] x) => (y) <float[2] w = {1, 2}, int8[3] unused = {1, 2, 3}> {
        c = Constant<value_floats = [1.0, 2.0]>()
        y = Sum(x, w, c)
    }""")
    assert (stated["weight_bytes"], stated["parameters"], stated["peak_bytes"]) == (19, 7, 16)


def test_narrow_elements_are_packed():
    model = parse("g (int4[n] x) => (y) { y = Identity(x) }", opset=21)
    model.graph.initializer.append(
        onnx.helper.make_tensor("w", onnx.TensorProto.UINT4, [5], [1] * 5)
    )
    stated = cost(model)
    assert (stated["weight_bytes"], stated["parameters"]) == (3, 5)
    assert [at(stated["peak_bytes"], n=n) for n in (1, 2, 3)] == [2, 2, 4]


@pytest.mark.parametrize(
    ("node", "shapes", "macs", "scratch"),
    [
        ("MatMul(a, b)", ["2,3,5", "5,7"], 2 * 3 * 5 * 7, 0),
        ("Gemm<transA=1>(a, b)", ["5,3", "5,7"], 3 * 5 * 7, 0),
        ("com.microsoft.FusedMatMul<transA=1>(a, b)", ["5,3", "5,7"], 3 * 5 * 7, 0),
        ("Conv<group=2>(a, b)", ["2,4,7,7", "6,2,3,3"], 2 * 6 * 25 * 18, 4 * 18 * 25),
        ("Conv(a, b)", ["1,4,7,7", "6,4,1,1"], 6 * 49 * 4, 0),
        ("ConvTranspose<strides=[2]>(a, b)", ["1,4,7", "4,6,3"], 4 * 7 * 18, 4 * 18 * 7),
        ('Einsum<equation="...ik,...jk->...ij">(a, b)', ["2,3,5", "2,7,5"], 2 * 3 * 7 * 5, 0),
        ("LSTM<hidden_size=3>(a, b, c)", ["7,2,5", "1,12,5", "1,12,3"], 7 * 2 * 12 * 8, 0),
        ("Attention(a, b, c)", ["1,2,3,8", "1,2,5,8", "1,2,5,4"], 2 * 3 * 5 * 12, 4 * 2 * 3 * 5),
        (
            "com.microsoft.MultiHeadAttention<num_heads=2>(a, b, c)",
            ["1,3,16", "1,5,16", "1,5,8"],
            3 * 5 * 24,
            4 * 2 * 3 * 5,
        ),
        (
            "com.microsoft.Attention<num_heads=2>(a, b, c)",
            ["1,3,8", "8,24", "24"],
            3 * 8 * 24 + 3 * 3 * 16,
            4 * 2 * 3 * 3,
        ),
        ('Einsum<equation="ij,jk,kl->il">(a, b, c)', ["2,3", "3,4", "4,5"], None, 0),
        ("Add(a, b)", ["3", "3"], 0, 0),
    ],
)
def test_arithmetic_and_scratch(node, shapes, macs, scratch):
    inputs = ", ".join(f"float[{shape}] {name}" for shape, name in zip(shapes, "abc", strict=False))
    stated = cost(parse(f"g ({inputs}) => (y) {{ y = {node} }}", opset=23))
    assert (stated["macs"], stated["scratch_bytes"]) == (macs, scratch)


def test_the_total_counts_a_shared_weight_and_its_copy_once():
    stated = cost("""g (float[1, 2] x) => (y) <float[2, 2] w = {1, 2, 3, 4}> {
        h = MatMul(x, w)
        y = MatMul(h, w)
    }""")
    assert (stated["copied_bytes"], stated["total_bytes"]) == (16, 16 + 16 + 16)


def test_contents_give_a_bound():
    stated = cost(NONZERO)
    assert (stated["peak_bytes"], stated["upper_bounds"]) == ("12*n", ["peak_bytes", "total_bytes"])
    assert "peak    at most 12*n bytes" in run("check", NONZERO).out


def test_the_larger_branch_counts_unless_it_is_ruled_out():
    either = cost(BRANCHES)
    assert at(either["peak_bytes"], n=10) == 40 + 120 + 4 + 1
    assert "peak_bytes" in either["upper_bounds"]
    decided = cost(BRANCHES, "--value=c=0", "--dim=n=10")
    assert (decided["peak_bytes"], decided["upper_bounds"]) == (40 + 40 + 1, [])


def test_a_loop_repeats_its_arithmetic():
    stated = cost(LOOP)
    assert (stated["macs"], "macs" in stated["upper_bounds"]) == ("80*n", True)


def doubling_loop(name, given, result, step):
    """It fits no guess, so it is followed pass by pass."""
    return f"""{result} = Loop(passes, , {given})
        <body = b (int64 i{name}, bool go{name}, h{name}) => (on{name}, next{name}) {{
            on{name} = Identity(go{name})
            twice{name} = Concat<axis=0>(h{name}, h{name})
            {step}
        }}>"""


@pytest.mark.parametrize(
    ("step", "rows"),
    [
        ("next = MatMul(twice, w)", 2 + 4),
        ("next = local.Wide(twice, w)", 4 + 16),
        (doubling_loop("2", "twice", "next", "next2 = MatMul(twice2, w)"), 4 + 8 + 32 + 64),
    ],
)
def test_a_loop_that_is_followed_pass_by_pass_has_the_cost_of_its_passes(step, rows):
    loop = doubling_loop("", "x", "y", step)
    graph = f"g (float[n, 4] x, float[4, 4] w) => (y) <int64 passes = {{2}}> {{ {loop} }}"
    stated = cost(graph + CALLS[CALLS.index("<domain") :])
    assert (stated["macs"], "macs" in stated["upper_bounds"]) == (f"{16 * rows}*n", False)
    assert "peak_bytes" in stated["upper_bounds"]
    assert at(stated["peak_bytes"], n=1) > at(stated["macs"], n=1) // 2


def test_a_constant_passed_to_a_function_is_a_weight_even_in_a_branch_that_never_runs():
    model = """g (float[n] x) => (y) <bool never = {0}> {
        y = If(never) <then_branch = a () => (t) { t = local.Outer<table = [1, 2, 3], k = [4]>(x) },
                       else_branch = b () => (e) { e = Relu(x) }>
    }
    <domain: "local", opset_import: ["" : 18, "local" : 1]>
    Outer <table, k> (v) => (r) { r = local.Inner<given: ints = @table>(v) }
    <domain: "local", opset_import: ["" : 18]>
    Inner <given: ints = [1, 2]> (v) => (r) {
        c = Constant<value_ints: ints = @given>()
        r = Gather(v, c)
    }"""
    assert cost(model)["weight_bytes"] == 1 + 3 * 8 + 2 * 8


def test_the_inside_of_a_function_is_scratch():
    stated = cost(CALLS, "--dim=n=1")
    assert (stated["peak_bytes"], stated["scratch_bytes"]) == (64 + 32 + 64, 64)
    assert (stated["macs"], stated["upper_bounds"]) == (2 * 16 + 4 * 16, [])


def test_a_sequence_holds_its_items():
    uneven = cost("g (float[n, 3] x) => (y) <int64 two = {2}> { y = SplitToSequence(x, two) }")
    assert (uneven["peak_bytes"], uneven["upper_bounds"]) == ("24*n", [])
    assert cost("g (float[n] x) => (y) { y = SequenceConstruct(x, x) }")["peak_bytes"] == "12*n"


def test_a_long_formula_is_shown_at_sizes_that_run():
    text = run("check", DECODER, "--runtime=onnx").out
    (row,) = [row for row in text.splitlines() if " peak " in row]
    assert "188 KiB for batch = 1, seq = 64, past = 64, at Div /layers.1/attention/Div" in row
    assert round(at(cost(DECODER)["peak_bytes"], batch=1, seq=64, past=64) / 1024) == 188


@pytest.mark.parametrize(
    ("model", "why"),
    [
        (UNBOUNDED, "yields y, whose size has no bound that is known"),
        ("g (string[n] x) => (y) { y = Identity(x) }", "whose strings may have any length"),
        ("g (float[n] x) => (y) { y = local.Mystery(x) }", "has no rule"),
        ("g (float[n] x) => (float[n] y) { y = local.Mystery(x) }", "only what the file claims"),
        ("g (float[4294967296, 4294967296] x) => (y) { y = Relu(x) }", "does not fit 64 bits"),
    ],
)
def test_what_is_unknown_has_a_reason_and_fails_a_limit(model, why):
    stated = cost(model)
    assert (stated["peak_bytes"], stated["total_bytes"]) == (None, None)
    assert why in stated["unknown"]["peak_bytes"]["why"]
    limited = run("check", model, "--max-memory=1TiB")
    assert (limited.status, why in limited.err) == (1, True)


@pytest.mark.parametrize(
    ("model", "given", "free", "sizes", "limit"),
    [
        (UNET, {"batch": 1, "width": 64}, "height", range(8, 2000, 8), 3_000_000),
        (DECODER, {"batch": 1, "past": 20}, "seq", range(1, 109), 120_000),
        (DECODER, {"batch": 1, "past": 20}, "seq", range(1, 109), 10**9),
        (SAWTOOTH, {}, "n", range(1, 500), 1000),
        (NONZERO, {}, "n", range(1, 500), 1000),
    ],
)
def test_the_largest_size_that_fits_and_runs(model, given, free, sizes, limit):
    done = run("check", model, "--json", "--runtime=onnx", f"--max-memory={limit}", *dims(given))
    total = done.report["cost"]["total_bytes"]
    largest = max(size for size in sizes if at(total, **{free: size}) <= limit)
    assert (done.status, done.report["cost"]["largest"]) == (0, {free: largest})


def test_the_largest_size_holds_throughout_other_ranges():
    flags = ["--max-memory=1GiB", "--dim=batch=1..4", "--dim=seq=1..16"]
    assert cost(DECODER, *flags)["largest"] == {"past": 112}


@pytest.mark.parametrize(
    ("model", "flags", "error"),
    [
        (CHAIN, ["--dim=n=100"], ""),
        (CHAIN, ["--dim=n=1..100"], ""),
        (CHAIN, ["--dim=n=101"], "the model needs 1212 bytes, over the limit of 1.2 KiB"),
        (
            CHAIN,
            ["--dim=n=1..512"],
            "may need up to 6 KiB, over the limit of 1.2 KiB (try n <= 100)",
        ),
        (CHAIN, ["--strict"], "grows past the limit of 1.2 KiB (try n <= 100)"),
        (CHAIN, ["--dim=n=200.."], "no n both runs and fits in 1.2 KiB"),
        (UNET, [], "depends on batch, height, width: give a size or a range for all but one"),
    ],
)
def test_a_limit(model, flags, error):
    done = run("check", model, "--runtime=onnx", "--max-memory=1200", *flags)
    assert (done.status, error in done.err) == (1 if error else 0, True)


def test_units():
    for text, count in [("512MiB", 2**29), ("1.5 GB", 15 * 10**8), ("2kib", 2048), ("7", 7)]:
        assert cost(CHAIN, f"--max-memory={text}")["max_memory"] == count
    for text, count in [("512M", 512 * 10**6), ("2g", 2 * 10**9), ("2Gi", 2**31)]:
        assert cost(CHAIN, f"--max-memory={text}")["max_memory"] == count
    for text in ["MiB", "-1", "4X", "1.2.3MB", "9" * 30]:
        assert run("check", CHAIN, f"--max-memory={text}").status == 2
