"""What the program prints, word for word, and how it exits."""

import json
import os
import pty
import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

from tests.onnx.model_files import PROGRAM, parse, with_axes

UNET, DECODER = "examples/unet.onnx", "examples/decoder.onnx"
ROOT = Path(__file__).parents[2]

ONE_SIZE = """g (float[batch, side] x) => (y) <float[3, 1] w = {1, 2, 3}> {
    [head] y = MatMul(x, w)
}"""
MASKED = """g (bool[seq] keep) => (y) <float[4] table = {1, 2, 3, 4}, int64 zero = {0}> {
    ones = Cast<to=7>(keep)
    positions = CumSum(ones, zero)
    [lookup] y = Gather(table, positions)
}"""
NONZERO = """g (float[n] x) => (y) {
    [find] found = NonZero(x)
    y = Concat<axis=1>(found, found)
}"""
MYSTERY = """g (float[n] x) => (y) {
    [odd] hidden = local.Mystery(x)
    y = Relu(hidden)
}"""
NESTED = """g (float[n] x, bool c) => (y) {
    [call] twice = local.Double(x)
    [choose] y = If(c) <then_branch = a () => (t) { t = Relu(twice) },
                        else_branch = b () => (e) { e = Neg(twice) }>
}
<domain: "local", opset_import: ["" : 18]>
Double (v) => (w) { [join] w = Concat<axis=0>(v, v) }"""


@dataclass
class Run:
    status: int
    out: str
    err: str

    @property
    def report(self):
        return json.loads(self.out)


def run(command, model, *flags):
    """The model is a path, or goes through standard input as a ModelProto or its text."""
    if isinstance(model, str) and "=>" in model:
        model = parse(model)
    data = b"" if isinstance(model, str) else model.SerializeToString()
    return run_words(command, "-" if data else model, *flags, stdin=data)


def run_words(*words, stdin=b""):
    done = subprocess.run([PROGRAM, *words], input=stdin, capture_output=True, cwd=ROOT, timeout=60)
    return Run(done.returncode, done.stdout.decode(), done.stderr.decode())


def lines(*rows):
    return "".join(f"{row}\n" for row in rows)


def test_check_gives_the_signature_and_the_conditions():
    assert run("check", UNET) == Run(
        0,
        lines(
            "inputs   image  float32 [batch, 3, height, width]",
            "outputs  mask   float32 [batch, 2, height, width]",
            "use      height, width  a multiple of 8",
            "         batch          any size",
            "needs    height % 8 == 0  Concat /up.2/Concat needs its inputs to agree on axis 2",
            "         width % 8 == 0   Concat /up.2/Concat needs its inputs to agree on axis 3",
            "cost     memory   36.4 MiB for batch = 1, height = 256, width = 256"
            " in a default session of ONNX Runtime 1.32",
            "                  29 MiB with enable_mem_pattern off;"
            " 38.2 MiB if smaller requests come too; 256 KiB more for each thread",
            "         weights  54.1 KiB, 13,854 parameters",
            "         peak     96*batch*height*width bytes, at Concat /up.2/Concat",
            "         MACs     975*batch*height*width",
            "samples  independent along batch  axis 0 of mask",
            "assumes  batch, height, width >= 1",
        ),
        "",
    )


def test_check_as_json():
    report = run("check", DECODER, "--json", "--dim", "batch=1..8").report
    assert list(report) == [
        *("schema", "ok", "complete", "runtime", "inputs", "outputs", "symbols", "conditions"),
        *("cautions", "assumptions", "assumed_equal", "values", "everyday", "ties"),
        *("element_limits", "samples", "cost", "diagnostics"),
    ]
    assert list(report["values"]) == report["inputs"] + report["outputs"]
    assert report["values"]["logits"] == {"dtype": "float32", "shape": ["batch", "seq", 100]}
    assert report["symbols"]["batch"] == {"from": "input", "min": 1, "max": 8}
    assert report["conditions"] == [
        {
            "holds": "past + seq <= 128",
            "node": "/positions/Gather",
            "op": "Gather",
            "why": "needs its indices to lie on an axis of size 128",
            "cause": report["conditions"][0]["cause"],
        }
    ]
    assert report["conditions"][0]["cause"].startswith("128 is the size of axis 0 of the weight")
    assert report["assumptions"] == ["batch >= 1", "batch <= 8", "seq >= 1", "past >= 0"]


def test_a_series_of_inputs_takes_one_line():
    cache = {f"past.{i}.{part}": ["b", 8] for i in range(32) for part in ("key", "value")}
    out = run("check", with_axes(**cache, **{"past.40.key": ["b", 8]})).out
    assert out.splitlines()[:3] == [
        "inputs   past.{0..31}.key        float32 [b, 8]",
        "         past.{0..31}.value      float32 [b, 8]",
        "         past.40.key             float32 [b, 8]",
    ]


@pytest.mark.parametrize(
    ("model", "flags", "error", "nearest"),
    [
        (
            UNET,
            ["--dim", "height=100"],
            "height = 100 does not run: the model needs height % 8 == 0 (try 96 or 104)",
            {"below": {"height": 96}, "above": {"height": 104}},
        ),
        (
            UNET,
            ["--input-shape", "image:1x3x100x12"],
            "height = 100, width = 12 does not run: the model needs height % 8 == 0 and "
            "width % 8 == 0 (try height = 96 with width = 8, or height = 104 with width = 16)",
            {"below": {"height": 96, "width": 8}, "above": {"height": 104, "width": 16}},
        ),
        (
            UNET,
            ["--dim", "width=9..15"],
            "width = 9..15 does not run: the model needs width % 8 == 0 (try 8 or 16)",
            {"below": {"width": 8}, "above": {"width": 16}},
        ),
        (
            DECODER,
            ["--dim", "seq=200"],
            "seq = 200 does not run: the model needs past + seq <= 128 (try 128)",
            {"below": {"seq": 128}},
        ),
    ],
)
def test_refused_sizes(model, flags, error, nearest):
    text, report = run("check", model, *flags), run("check", model, *flags, "--json").report
    assert (text.status, text.out, text.err.splitlines()[0]) == (1, "", f"error: {error}")
    assert (report["ok"], report["nearest"]) == (False, nearest)
    assert [found["code"] for found in report["diagnostics"]] == ["size-refused"]


def test_a_refusal_shows_the_node_with_its_shapes():
    detail = run("check", UNET, "--input-shape", "image:1,3,100,32").err.splitlines()[1]
    assert detail.startswith("  Concat /up.0/Concat needs its inputs to agree on axis 2, but gets")
    assert ", 24, 8]" in detail and ", 25, 8]" in detail


def test_a_size_below_the_assumed_minimum_is_analysed():
    assert "mask   float32 [0, 2, " in run("check", UNET, "--dim", "batch=0").out
    refused = run("check", UNET, "--dim", "height=0", "--json").report
    assert refused["nearest"] == {"above": {"height": 8}}


def test_every_size_of_a_sweep_agrees_with_onnx_runtime():
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    session = onnxruntime.InferenceSession(ROOT / UNET, options)
    for height in range(1, 34):
        try:
            session.run(None, {"image": np.zeros((1, 3, height, 8), np.float32)})
            status = 0
        except Exception:  # ONNX Runtime's errors share no narrower base.
            status = 1
        assert run("check", UNET, "--input-shape", f"image:1,3,{height},8").status == status, height


@pytest.mark.parametrize(
    ("model", "flags", "first_line"),
    [
        (DECODER, ["--dim", "seq=1..28", "--dim", "past=0..100"], None),
        (
            DECODER,
            ["--dim", "seq=1..1024", "--dim", "past=0"],
            "seq = 129 does not run: the model needs seq <= 128",
        ),
        (
            DECODER,
            ["--dim", "seq=1..29", "--dim", "past=0..100"],
            "seq = 29, past = 100 does not run: the model needs past + seq <= 128",
        ),
        (UNET, ["--assume", "height % 16 == 0", "--dim", "width=64"], None),
        (MASKED, [], "seq = 4 may fail: the model is safe only with seq <= 3"),
        (NONZERO, [], "it cannot be proved that every size runs"),
        (MYSTERY, [], "it cannot be proved that every size runs"),
    ],
)
def test_strict(model, flags, first_line):
    assert run("check", model, *flags).status == 0
    strict = run("check", model, *flags, "--strict")
    errors = [line for line in strict.err.splitlines() if line.startswith("error: ")]
    assert (strict.status, errors) == ((1, [f"error: {first_line}"]) if first_line else (0, []))


def test_a_broken_caution_is_a_warning():
    result = run("check", MASKED, "--dim", "seq=100")
    assert result.status == 0
    assert result.err == lines(
        "warning: seq = 100 may fail: the model is safe only with seq <= 3 (try 3)",
        "  Gather lookup needs its indices to lie on an axis of size 4",
    )
    assert not run("check", MASKED, "--dim", "seq=100", "--json").report["complete"]
    assert run("check", MASKED, "--dim", "seq=100", "--strict").status == 1


def test_a_dynamic_axis_that_works_at_one_size():
    result = run("check", ONE_SIZE)
    assert result.status == 0
    assert result.err.startswith(
        "warning: side is declared dynamic, but the model runs only at side = 3\n  MatMul head"
    )
    assert run("check", ONE_SIZE, "--dim", "side=2..4").err == ""


def test_no_size_can_run():
    model = """g (float[n] x) => (y) {
        more = Constant<value = float[1] {0}>()
        longer = Concat<axis=0>(x, more)
        y = MatMul(x, longer)
    }"""
    result = run("check", model)
    assert result.status == 1
    assert result.err.splitlines()[-1] == "note: no input size can run"


def test_sizes_that_depend_on_contents_and_unknowns():
    assert "where    0 <= nonzero <= n  depends on contents at NonZero find\n" in (
        run("check", NONZERO).out
    )
    report = run("shapes", MYSTERY, "--json").report
    assert report["values"]["y"]["shape"] is None
    assert report["values"]["y"]["unknown"]["node"] == "odd"
    assert "\nunknown  y  Mystery odd " in run("check", MYSTERY).out


def test_values_inside_bodies_and_functions():
    assert list(run("shapes", NESTED, "--json").report["values"]) == ["x", "c", "twice", "y"]
    values = run("shapes", NESTED, "--json", "--bodies").report["values"]
    for name in ("choose.then_branch > t", "choose.else_branch > e", "call > w"):
        assert values[name]["shape"] == ["2*n"]
    assert "gives    call > w  float32 [2*n]" in run("explain", NESTED, "call > join").out


def test_explain_follows_only_the_nodes_that_change_an_axis():
    model = """g (float[1, 1, n] x, float[1, 1, m] z) => (y) {
        [same] a = Relu(x)
        [halve] b = AveragePool<kernel_shape=[1], strides=[2]>(a)
        [join] c = Concat<axis=2>(b, z)
        [last] y = Neg(c)
    }"""
    assert run("explain", model, "y").out.splitlines()[4:] == [
        "axis 2   n               axis 2 of x",
        "         (n + 1)//2      AveragePool halve",
        "         m               axis 2 of z",
        "         m + (n + 1)//2  Concat join",
    ]
    steps = run("explain", model, "y", "--json").report["axes"][2]
    assert [step["node"] for step in steps] == [None, "halve", None, "join"]


def test_explain_a_node_and_an_unknown():
    assert "\nneeds    side == 3" in run("explain", ONE_SIZE, "head").out
    assert "\nunknown  Mystery odd " in run("explain", MYSTERY, "y").out
    assert run("explain", UNET, "maks") == Run(
        2, "", "error: the model has no value or node named 'maks' (did you mean 'mask'?)\n"
    )


def test_several_models_give_one_object_and_the_worst_status():
    result = run_words("check", UNET, "absent.onnx", DECODER, "--json")
    assert (result.status, result.report["ok"]) == (2, False)
    assert [(one["model"], one["ok"]) for one in result.report["models"]] == [
        (UNET, True),
        ("absent.onnx", False),
        (DECODER, True),
    ]
    assert f"\n\n{DECODER}:\ninputs " in run_words("check", UNET, DECODER).out


@pytest.mark.parametrize(
    ("words", "code", "message"),
    [
        ([], "usage", "a command is needed, as in: dimwise check model.onnx"),
        (
            ["chekc", UNET],
            "usage",
            "'chekc' is not a command: use check, shapes, explain, report",
        ),
        (["check"], "usage", "MODEL is required"),
        (["check", UNET, "--dim", "batch"], "usage", "--dim batch: it should look like"),
        (["check", UNET, "--dim", "batch=-1"], "usage", "--dim batch=-1: '-1' is not a size"),
        (["check", UNET, "--dim", "batch=9..2"], "usage", "--dim batch=9..2: the range is empty"),
        (["check", UNET, "--dim", f"batch={2**64}"], "usage", "is too large"),
        (["check", UNET, "--dim", "batch=1", "--dim", "batch=2"], "usage", "batch is given twice"),
        (["check", UNET, "--input-shape", "image:1,,3"], "usage", "'' is not a size"),
        (["check", UNET, "--dim", "bacth=1"], "unknown-symbol", "did you mean 'batch'?"),
        (["check", UNET, "--assume", "height %"], "bad-formula", "height %"),
        (["check", "absent.onnx"], "file-not-found", "'absent.onnx' does not exist"),
    ],
)
def test_wrong_usage(words, code, message):
    text, as_json = run_words(*words), run_words(*words, "--json")
    assert (text.status, text.out, as_json.status, as_json.err) == (2, "", 2, "")
    assert text.err.startswith("error: ") and message in text.err
    assert [found["code"] for found in as_json.report["diagnostics"]] == [code]


def test_flags_may_come_before_the_model():
    report = run_words("check", "--dim", "batch=0..", "--dim", "height=8", UNET, "--json").report
    assert report["values"]["mask"]["shape"][:3] == ["batch", 2, 8]
    assert report["symbols"]["batch"]["min"] == 0


def test_version_and_help():
    version = run_words("--version", "--json").report["version"]
    assert run_words("--version") == Run(0, f"dimwise {version}\n", "")
    assert "--input-shape" in run_words("check", "--help").out


def test_text_from_the_model_stays_text():
    name = '\x1b[31m"\\\n\u202e高@@'
    data = with_axes(**{name: ["n"]}).SerializeToString().replace(b"@@", b"\xff\xc0")
    text = run_words("check", "-", stdin=data).out
    assert 'inputs   \\u001b[31m"\\\\n\\u202e高\\xff\\xc0 ' in text
    report = run_words("check", "-", "--json", stdin=data).report
    assert report["inputs"] == [name.replace("@@", "\\xff\\xc0")]


@pytest.mark.parametrize(("extra", "is_coloured"), [({}, True), ({"NO_COLOR": "1"}, False)])
def test_colour_only_on_a_terminal(extra, is_coloured):
    reader, terminal = pty.openpty()
    plain = {name: value for name, value in os.environ.items() if name != "NO_COLOR"}
    environment = {**plain, "TERM": "xterm", **extra}
    subprocess.run([PROGRAM, "check", UNET], stdout=terminal, cwd=ROOT, env=environment, check=True)
    shown = os.read(reader, 4096)
    os.close(reader)
    os.close(terminal)
    assert (b"\x1b[1minputs" in shown) == is_coloured


def test_conditions_split_from_one_demand_simplify_the_shapes():
    model = """g (float[height, width] x) => (y) <int64[2] eight = {8, 8}> {
        size = Shape(x)
        patches = Div(size, eight)
        whole = Mul(patches, eight)
        y = Reshape<allowzero=1>(x, whole)
    }"""
    report = run("check", model, "--json").report
    assert [one["holds"] for one in report["conditions"]] == ["height % 8 == 0", "width % 8 == 0"]
    assert report["values"]["y"]["shape"] == ["height", "width"]
