"""Text shows a model as it was meant, and JSON stays exact."""

import onnxruntime
import pytest

import onnx
from tests.cli.test_command_line import DECODER, ROOT, UNET, run, run_words
from tests.onnx.model_files import parse

# Halved twice with padding, and joined with the first half: 3 runs as well as 4.
PYRAMID = """g (float[unk__7, 1, unk__8, 4] x) => (y) <float[4] twice = {1, 1, 2, 1}> {
    a = MaxPool<kernel_shape=[3, 1], pads=[1, 0, 1, 0], strides=[2, 1]>(x)
    b = MaxPool<kernel_shape=[3, 1], pads=[1, 0, 1, 0], strides=[2, 1]>(a)
    up = Resize(b, "", twice)
    [join] y = Concat<axis=1>(a, up)
}"""
POSITIONS = """g (float[batch, 1, frames] x) => (y) <float[3] positions = {1, 2, 3}> {
    half = MaxPool<kernel_shape=[3], pads=[1, 1], strides=[2]>(x)
    [add] y = Add(half, positions)
}"""
TOKENS = """g (int64[batch_size, sequence_length] ids) => (y)
<float[3] words = {1, 2, 3}, float[4] places = {1, 2, 3, 4}, int64[1] zero = {0}> {
    rows = Gather(words, ids)
    length = Shape<start=1>(ids)
    first = Slice(places, zero, length)
    [add] y = Add(rows, first)
}"""
FLAGGED = """g (float[1, 1, samples] x, int64 sr) => (y) <int64 high = {16000}> {
    is_high = Equal(sr, high)
    y = If(is_high) <
        then_branch = a () => (t) <float[1, 1, 4] w = {1, 2, 3, 4}> { [long] t = Conv(x, w) },
        else_branch = b () => (e) <float[1, 1, 2] w = {1, 2}> { [short] e = Conv(x, w) }>
}"""


def rows(text, label):
    """The rows of one section, with single spaces."""
    found, current = [], ""
    for line in text.splitlines():
        current = line[:9].strip() or current
        if current == label and line:
            found.append(" ".join(line[9:].split()))
    return found


def decoder_with_own_names():
    model = onnx.load(ROOT / DECODER)
    for value in model.graph.input:
        for axis, dim in enumerate(value.type.tensor_type.shape.dim):
            if dim.dim_param:
                dim.dim_param = f"{value.name.replace('.', '_')}_dynamic_axes_{axis}"
    return model


def test_a_rounding_that_hides_a_remainder_is_an_accident():
    out = run("check", PYRAMID).out
    assert rows(out, "use") == ["height a multiple of 4", "batch any size"]
    assert rows(out, "needs")[0].startswith("height % 4 in (0, 3) ")
    assert rows(out, "names") == ["batch unk__7", "height unk__8"]
    assert "a multiple of 4 (try 8 or 12)\n" in run("check", PYRAMID, "--dim=height=10").err
    assert "(try 8 or 12)" in rows(run("check", PYRAMID, "--dim=height=11").out, "use")[0]
    report = run("check", PYRAMID, "--dim=height=10", "--json").report
    assert report["nearest"] == {"below": {"unk__8": 8}, "above": {"unk__8": 11}}
    assert report["suggestion"] == {"below": {"unk__8": 8}, "above": {"unk__8": 12}}
    assert report["everyday"] == ["unk__8 % 4 == 0"]


def test_a_broadcast_from_one_is_an_accident():
    out = run("check", POSITIONS).out
    assert rows(out, "use")[0] == "frames exactly 6"
    assert rows(out, "needs")[0].startswith("frames in (1, 2, 5, 6) ")
    assert "frames = 6 in a default session" in out
    assert "(try 6)\n" in run("check", POSITIONS, "--dim=frames=4").err


def test_a_rounding_that_nothing_depends_on_is_none():
    model = "g (float[b, 1, n] x) => (y) { y = MaxPool<kernel_shape=[1], strides=[2]>(x) }"
    assert rows(run("check", model).out, "use") == []


def test_a_bound_is_followed_to_its_weight_and_indices_have_a_range():
    cause = "4 is the size of axis 0 of the weight places"
    assert rows(run("explain", TOKENS, "add").out, "needs")[1] == cause
    use = ["sequence_length at most 4", "batch_size any size", "ids elements below 3"]
    assert rows(run("check", TOKENS).out, "use") == use
    (limit,) = run("check", TOKENS, "--json").report["element_limits"]
    assert (limit["input"], limit["min"], limit["max"]) == ("ids", -3, 2)


def test_own_names_read_as_shared_ones():
    own = run("check", decoder_with_own_names()).out
    assert own.startswith(run("check", DECODER).out)
    assert [row.split()[0] for row in rows(own, "names")] == ["batch", "seq", "past"]


def test_json_is_exact_unless_axes_are_tied():
    model = decoder_with_own_names()
    exact = run("check", model, "--json", "--dim=batch=2").report
    assert [len(members) for members in exact["ties"].values()] == [5, 4, 1]
    assert exact["values"]["past.1.key"]["shape"] == [2, 2, "past_1_key_dynamic_axes_2", 8]
    tied = run("check", model, "--json", "--tie-axes").report
    assert tied["values"]["past.1.key"]["shape"] == ["batch", 2, "past", 8]
    assert tied["ties"] == exact["ties"]


def test_the_status_rests_on_no_tie():
    model, flags = decoder_with_own_names(), ["--dim=batch=1..4,seq=1..8,past=0..8", "--strict"]
    apart = run("check", model, *flags)
    assert apart.status == run("check", model, *flags, "--json").status == 1
    assert "note: with --tie-axes" in apart.err
    assert run("check", model, *flags, "--tie-axes").status == 0


def test_sizes_that_belie_a_tie_are_shown_apart():
    model = "g (float[a1, 2] x, float[b1, 2] y) => (z) { z = Add(x, y) }"
    done = run("check", model, "--input-shape=x:1x2,y:5x2")
    assert (done.status, done.err) == (0, "")
    assert rows(done.out, "outputs") == ["z float32 [5, 2]"]


def test_a_short_name_in_a_formula_is_one_size():
    report = run("check", decoder_with_own_names(), "--json", "--assume=past + seq <= 9").report
    assert "past_1_key_dynamic_axes_2 == past_0_key_dynamic_axes_2" in report["assumptions"]


def test_each_value_of_a_flag_is_a_case():
    out = run("check", FLAGGED).out
    assert rows(out, "when") == ["sr == 16000", "sr != 16000"]
    assert rows(out, "outputs") == [
        "y float32 [1, 1, samples - 3]",
        "y float32 [1, 1, samples - 1]",
    ]
    assert rows(out, "use") == ["samples at least 4", "samples at least 2"]
    assert "branch" not in out
    short = run("check", FLAGGED, "--dim=samples=3").out
    assert rows(short, "fails")[0].startswith("samples = 3 does not run")
    assert rows(run("check", FLAGGED, "--value=sr=8000").out, "when") == []
    cases = run("check", FLAGGED, "--json").report["flag_cases"]
    assert [(x["complete"], x["conditions"][0]["holds"]) for x in cases] == [
        (True, "samples >= 4"),
        (True, "samples >= 2"),
    ]


def test_a_condition_that_divides_by_its_size_is_solved():
    model = """g (float[n] x) => (y)
        <float[12] table = {1,2,3,4,5,6,7,8,9,10,11,12}, int64[1] rest = {-1}> {
        count = Shape(x)
        target = Concat<axis=0>(count, rest)
        y = Reshape(table, target)
    }"""
    (condition,) = run("check", model, "--json").report["conditions"]
    assert condition["holds"] == "n in (1, 2, 3, 4, 6, 12)"


def test_minor_remarks_need_verbose():
    model = """g (float[b, 1, n] x) => (y, count) {
        y = MaxPool<kernel_shape=[2], strides=[2]>(x)
        size = Shape(x)
        narrow = Cast<to=6>(size)
        wide = Cast<to=7>(narrow)
        count = ConstantOfShape(wide)
    }"""
    plain, verbose = run("check", model), run("check", model, "--verbose")
    assert (plain.err, "2147483647" in plain.out) == ("", False)
    assert "here when n <= 1" in verbose.err
    assert "2147483647" in verbose.out
    assert run("check", model, "--json").report["diagnostics"] != []


def test_errors_come_first():
    model = "g (float[n, 0] x, float[3] w) => (y) { y = Add(x, w) }"
    words = [line.partition(":")[0] for line in run("check", model).err.splitlines()]
    assert words[:2] == ["error", "warning"]


@pytest.mark.parametrize(
    ("model", "code"),
    [
        ("g (float[n, 0, 3] x) => (y) { y = Relu(x) }", "zero-axis"),
        (
            "g (float[n, 4] x) => (float[n, k] y) <int64[2] to = {1, -1}> { y = Reshape(x, to) }",
            "batch-lost",
        ),
    ],
)
def test_slips_of_an_export_get_a_warning(model, code):
    assert [one["code"] for one in run("check", model, "--json").report["diagnostics"]] == [code]


@pytest.mark.parametrize("sizes", ["past=10,seq=1", "past=10,seq=1,past_plus_seq=1"])
def test_a_sum_that_is_right_gets_no_warning(sizes):
    model = """g (float[seq] x, float[past] cache, float["past + seq"] mask)
    => (float["past + seq"] all, y) {
        all = Concat<axis=0>(cache, x)
        again = Concat<axis=0>(cache, x)
        y = Add(again, mask)
    }"""
    report = run("check", model, "--json", "--dim", sizes).report
    assert [one for one in report["diagnostics"] if one["severity"] != "note"] == []


@pytest.mark.parametrize(
    "flags",
    [
        ["--dim", "batch=2, height=8,width=16"],
        ["--input-shape", "2,3,8,16"],
        ["--input-shape", "[2, 3, 8, 16]"],
        ["--input-shape", "image: (2, 3, 8, 16)"],
        ["--input-shape", "'image':2x3x8x16"],
        ["--input-shape", "-1,3,8,?", "--dim", "batch=2;width=16,"],
        ["--input-shape", "(None, 3, 8, 16)", "--dim", "batch=2"],
    ],
)
def test_sizes_as_people_type_them(flags):
    assert run("check", UNET, "--json", *flags).report["values"]["mask"]["shape"] == [2, 2, 8, 16]


@pytest.mark.parametrize("text", ["a:0:1x8,b:0:2x8", "a:0:1,8 b:0:2,8", "a:0:[1,8], b:0:[2,8]"])
def test_several_shapes_in_one_flag(text):
    model = 'g (float[n, k] "a:0", float[m, k] "b:0") => (y) { y = Concat<axis=0>("a:0", "b:0") }'
    assert run("check", model, "--json", "--input-shape", text).report["values"]["y"]["shape"] == [
        3,
        8,
    ]


@pytest.mark.parametrize(
    ("model", "shape", "status", "said"),
    [
        (DECODER, "1,8", 2, "needs a model with one input"),
        (UNET, "-1,4,8,8", 1, "it is float32 [batch, 3, height, width]"),
        (UNET, "1,3,-2,8", 2, "'-2' is not a size"),
    ],
)
def test_a_shape_that_cannot_be_meant_is_refused(model, shape, status, said):
    done = run("check", model, "--input-shape", shape)
    assert (done.status, said in done.err) == (status, True)


def test_a_folder_applies_a_size_to_the_models_that_have_it(tmp_path):
    for name, text in {"a.onnx": TOKENS, "sub/b.ONNX": PYRAMID, ".git/c.onnx": TOKENS}.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(parse(text).SerializeToString())
    done = run_words("check", tmp_path, "--dim=seq=5,height=8", "--json")
    assert (done.status, [one["ok"] for one in done.report["models"]]) == (1, [False, True])
    misspelt = run_words("check", tmp_path, "--dim=sqe=5")
    assert (misspelt.status, "'sqe'" in misspelt.err) == (2, True)
    (tmp_path / "empty").mkdir()
    assert run_words("check", tmp_path / "empty").status == 2


@pytest.mark.parametrize("command", ["annotate", "fold"])
def test_renaming_writes_names_and_keeps_behaviour(command, tmp_path):
    model, out = (
        "g (float[?, 2] x, float[unk__1, 2] y) => (z) { z = Add(x, y) }",
        tmp_path / "o.onnx",
    )
    assert run(command, model, "--rename=batch=rows", "-o", out).status == 0
    session = onnxruntime.InferenceSession(out)
    assert [one.shape for one in session.get_inputs()] == [["rows", 2]] * 2
    assert session.run(None, {"x": [[1, 2]], "y": [[1, 1], [2, 2]]})[0].tolist() == [[2, 3], [3, 4]]
    assert run(command, model, "--rename=nothing=rows", "-o", out).status == 2
    assert run(command, model, "--rename=batch=a b", "-o", out).status == 2


def test_fix_pins_what_is_forced_and_lists_the_rest(tmp_path):
    model = "g (float[a, b, c] x) => (y) <float[2, 1] w = {1, 2}> { y = MatMul(x, w) }"
    report = run("fix", model, "--dim=a=1", "--rename=a=n", "--json", "-o", tmp_path / "o").report
    assert (report["pinned"], report["dynamic"]) == ({"n": 1, "c": 2}, ["b"])


def test_a_header_passes_zero_only_where_it_runs():
    model = "g (float[b, 1, n] x) => (y) { y = ReduceMax<keepdims=0>(x) }"
    pooled = "g (float[b, 1, n] x) => (y) <float[1, 1, 1] w = {1}> { y = Conv(x, w) }"
    header = run("header", pooled, "-o", "-").out
    assert '" where n >= 1";' in header
    assert " or " not in run("header", model, "-o", "-").out.partition("FixedString inputs")[2]
